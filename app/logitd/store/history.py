"""A model is a log: numbered, create-only events, from which its versions and releases follow."""

import secrets
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple

import orjson
from pydantic import Field

from logitd.errors import DamagedRecordError
from logitd.features.kinds import Record
from logitd.model.model import Model

FORMATS = (1, 2)
"""An event is in format 2 only if it is a challenge."""


class Synopsis(Record):
    """Enough of a version to list it without opening its files."""

    target: str
    method: str
    rows: Annotated[int, Field(gt=-(2**63), lt=2**63)] | float | None = None
    coefficients: int
    auc: float | None = None
    log_loss: float | None = None
    warnings: int = 0

    @classmethod
    def of(cls, model: Model) -> "Synopsis":
        """Summarise a model."""
        report = model.details.report()
        return cls(
            target=model.record.target,
            method=report["fit"]["method"],
            rows=report["fit"].get("rows"),
            coefficients=len(model.theta) if model.record.sparse else len(report["coefficients"]),
            auc=report["validation"].get("auc"),
            log_loss=report["validation"].get("log_loss"),
            warnings=len(report["warnings"]),
        )


class Event(Record):
    """One change. `add` stores a version and may release it; `delete` without a version removes them all.

    `challenge` without a version ends one.
    """

    kind: Literal["add", "release", "rollback", "delete", "challenge"]
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    version: int | None = None
    threshold: float | None = None
    live: bool = False
    folder: str = Field("", pattern=r"^[a-z0-9]*$")
    checksums: dict[str, int] = {}
    """The CRC-32 of each of the version's files."""
    synopsis: Synopsis | None = None
    share: float | None = Field(None, exclude_if=lambda share: share is None)

    by: str | None = Field(None, exclude=True)
    note: str | None = Field(None, exclude=True)
    """With `by`, stored beside the event, where an older logitd passes over it."""

    def to_bytes(self) -> bytes:
        """Write the event with its format and its checksum."""
        content, signed = self.model_dump(mode="json"), {"by": self.by, "note": self.note}
        stored = {"format": 1 + (self.kind == "challenge"), "checksum": _checksum(content), "event": content}
        return orjson.dumps(stored | signed | {"by_checksum": _checksum(signed)}) + b"\n"

    @classmethod
    def from_bytes(cls, data: bytes | None, key: str) -> "Event":
        """Read an event."""
        try:
            stored = orjson.loads(data or b"")
            if stored["format"] not in FORMATS:
                raise DamagedRecordError(f"The record {key} is in a newer format; upgrade logitd to read it.")
            signed = {name: stored[name] for name in ("by", "note") if name in stored}
            if stored["checksum"] == _checksum(stored["event"]) and stored.get(
                "by_checksum", _checksum({})
            ) == _checksum(signed):
                return cls.model_validate(stored["event"] | signed)
        except (ValueError, LookupError, TypeError):
            pass
        raise damaged(key, data)


def damaged(key: str, data: bytes | None) -> DamagedRecordError:
    """Describe a record that cannot be trusted."""
    return DamagedRecordError(
        f"The record {key} is {'missing' if data is None else 'damaged'}; restore it from a backup."
    )


def _checksum(content: object) -> int:
    return zlib.crc32(orjson.dumps(content, option=orjson.OPT_SORT_KEYS))


class Release(NamedTuple):
    """A version and the threshold that it is served with. None leaves that to the server's setting."""

    version: int
    threshold: float | None


class Challenger(NamedTuple):
    """A version that scores beside the live one, and the share of one-row requests that it answers."""

    version: int
    share: float


@dataclass(frozen=True)
class History:
    """A model after some events."""

    events: tuple[Event, ...] = ()
    versions: dict[int, Event] = field(default_factory=dict)
    """The event that added each version that still exists."""
    releases: tuple[Release, ...] = ()
    """The live one last. A rollback takes it off."""
    thresholds: dict[int, float | None] = field(default_factory=dict)
    """The threshold that each version was last served with, or else stored with."""
    live_since: datetime | None = None
    release_number: int = 0
    """The number of the event that last changed what is live."""
    last_version: int = 0
    challenger: Challenger | None = None

    @property
    def live(self) -> Release | None:
        """The release in force."""
        return self.releases[-1] if self.releases else None

    def after(self, event: Event) -> "History":
        """Apply an event."""
        versions, releases, last = self.versions, self.releases, self.last_version
        if event.kind == "add" and event.version is not None:
            versions, last = {**versions, event.version: event}, event.version
        if event.live and event.version is not None:
            releases = (*releases, Release(event.version, event.threshold))
        if event.kind == "rollback":
            releases = releases[:-1]
        if event.kind == "delete":
            versions = {number: added for number, added in versions.items() if event.version not in (None, number)}
            left = [release for release in releases if release.version in versions]
            releases = tuple(release for at, release in enumerate(left) if not at or release != left[at - 1])
        thresholds = self.thresholds
        if event.kind not in ("delete", "challenge") and event.version is not None:
            thresholds = {**thresholds, event.version: event.threshold}
        unchanged = releases[-1:] == self.releases[-1:]
        challenger = (
            self.challenger
            if [own.version for own in releases[-1:]] == [own.version for own in self.releases[-1:]]
            else None
        )
        if event.kind == "challenge":
            challenger = None if event.version is None else Challenger(event.version, event.share or 0.0)
        return History(
            events=(*self.events, event),
            versions=versions,
            releases=releases,
            thresholds=thresholds,
            live_since=self.live_since if unchanged else event.time,
            release_number=self.release_number if unchanged and challenger == self.challenger else len(self.events) + 1,
            last_version=last,
            challenger=challenger,
        )
