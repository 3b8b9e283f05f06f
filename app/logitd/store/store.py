"""The store: reads and changes models' logs, and keeps each version's files."""

import os
import re
import secrets
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from logitd.errors import (
    ConflictError,
    DamagedRecordError,
    HeldError,
    InvalidInputError,
    NotFoundError,
    StoreError,
    needing_extra,
    quoted,
)
from logitd.model.files import RECORD, lazy_details, parse_record, to_files
from logitd.model.model import Model
from logitd.model.record import ModelRecord
from logitd.model.report import Report
from logitd.parallel import map_waits
from logitd.settings import MODEL_NAME_PATTERN
from logitd.store.blobs import Blobs, Folder
from logitd.store.history import Event, History, Release, Synopsis, damaged
from logitd.store.holding import harm

_EVENT_KEY = re.compile(r"log/([a-z0-9_-]{1,64})/(\d{8})\.json")
_MARKER = "changed"
_SAMPLE = "sample"


class VersionSummary(TypedDict):
    """One version."""

    version: int
    live: bool
    created: datetime
    threshold: float
    target: str
    method: str
    rows: int | float | None
    coefficients: int
    auc: float | None
    log_loss: float | None
    warnings: int


class LiveRelease(TypedDict):
    """What is live."""

    model: str
    version: int
    threshold: float
    since: datetime | None
    can_roll_back: bool


def check_name(name: str) -> str:
    """Refuse what cannot be a model's name."""
    if not re.fullmatch(MODEL_NAME_PATTERN, name):
        raise InvalidInputError(f"A model's name is 1 to 64 of a-z, 0-9, - and _, not {quoted(name)}.", "invalid_name")
    return name


def find_release(name: str, history: History, version: int | None) -> Release:
    """Return the live release, or a version with the threshold that it is served with."""
    if not history.versions:
        raise NotFoundError(f"No model is named {quoted(name)}; train it first.", "model_not_found")
    if history.live and version in (None, history.live.version):
        return history.live
    if version is None:
        raise NotFoundError(f"The model {quoted(name)} has no live version; release one.", "no_live_version")
    if version not in history.versions:
        raise NotFoundError(f"The model {quoted(name)} has no version {version}.", "version_not_found")
    return Release(version, history.versions[version].threshold)


def _event_key(name: str, number: int) -> str:
    return f"log/{name}/{number:08}.json"


class Store:
    """Safe to use from many threads, processes and machines at once."""

    def __init__(self, blobs: Blobs, default_threshold: float = 0.5) -> None:
        self.blobs = blobs
        self._default_threshold = default_threshold
        self._known: dict[str, History] = {}

    def log_lengths(self, prefix: str = "log") -> dict[str, int]:
        """Return the number of each model's last event."""
        lengths: Counter[str] = Counter()
        for found in filter(None, map(_EVENT_KEY.fullmatch, self.blobs.keys(prefix))):
            lengths[found[1]] = max(lengths[found[1]], int(found[2]))
        return lengths

    def marker(self) -> bytes | None:
        """Return something that differs after every change."""
        return self.blobs.read(_MARKER)

    def history(self, name: str, length: int | None = None) -> History:
        """Read a model's log, or as much of it as is new."""
        length = self.log_lengths(f"log/{check_name(name)}")[name] if length is None else length
        history = self._known.get(name, History())
        known = len(history.events)
        # A store that was restored from a backup has another log under the same numbers.
        if known and (known > length or self._event(name, known).id != history.events[-1].id):
            history = History()
        # In steps, so that a stray file with a huge number is found out at the first gap.
        for first in range(len(history.events) + 1, length + 1, 256):
            for event in map_waits(partial(self._event, name), range(first, min(first + 256, length + 1))):
                history = history.after(event)
        if history.events:
            self._known[name] = history
        return history

    def _event(self, name: str, number: int) -> Event:
        key = _event_key(name, number)
        return Event.from_bytes(self.blobs.read(key), key)

    def load(self, name: str, version: int | None = None) -> Model:
        """Return a version, by default the live one."""
        history = self.history(name)
        return self.open(name, history, find_release(name, history, version))

    def open(self, name: str, history: History, release: Release) -> Model:
        """Return the model of a release."""
        added = history.versions[release.version]
        details = lazy_details(partial(self._file, name, added))

        def report() -> Report:
            live = history.live is not None and history.live.version == release.version
            return {"model": name, "version": release.version, "live": live, **details.report()}

        return Model(self._record(name, history, release), details._replace(report=report), self._default_threshold)

    def versions(self, history: History) -> list[VersionSummary]:
        """Describe each version, with the threshold that it is served with."""
        described: list[VersionSummary] = []
        for number, added in history.versions.items():
            release = find_release("", history, number)
            threshold = self._default_threshold if release.threshold is None else release.threshold
            synopsis: Any = added.synopsis.model_dump() if added.synopsis else {}
            facts = {"version": number, "live": release is history.live, "created": added.time, "threshold": threshold}
            described.append(facts | synopsis)
        return described

    def live_release(self, name: str, history: History) -> LiveRelease:
        """Describe the release in force."""
        version, threshold = find_release(name, history, None)
        return {
            "model": name,
            "version": version,
            "threshold": self._default_threshold if threshold is None else threshold,
            "since": history.live_since,
            "can_roll_back": len(history.releases) > 1,
        }

    def live_record(self, name: str, history: History | None = None) -> ModelRecord | None:
        """Return the version that a new one follows. The shipped sample is followed by none."""
        history = history or self.history(name)
        if history.live is None or history.versions[history.live.version].folder == _SAMPLE:
            return None
        with suppress(DamagedRecordError):  # retraining is the way to mend it
            return self._record(name, history, history.live)
        return None

    def _record(self, name: str, history: History, release: Release) -> ModelRecord:
        added = history.versions[release.version]
        try:
            record = parse_record(self._file(name, added, RECORD) or b"")
        except InvalidInputError as error:
            raise DamagedRecordError(f"Version {release.version} of {quoted(name)} cannot be read. {error}") from None
        policy = record.threshold_policy if release.threshold == record.threshold else None
        return record.model_copy(update={"threshold": release.threshold, "threshold_policy": policy})

    def _file(self, name: str, added: Event, file: str) -> bytes | None:
        if file not in added.checksums:
            return None
        key = f"versions/{name}/{added.folder}/{file}"
        data = self.blobs.read(key)
        if data is None or zlib.crc32(data) != added.checksums[file]:
            raise damaged(key, data)
        return data

    def add(self, name: str, model: Model, promote: bool | None = None, *, sample: bool = False) -> Report:
        """Store a new version, and release it unless that would hurt callers. Return its report."""
        check_name(name)
        folder, files, record = _SAMPLE if sample else secrets.token_hex(8), to_files(model), model.record
        checksums, synopsis = {file: zlib.crc32(data) for file, data in files.items()}, _synopsis(model)
        reason = None

        def decide(history: History) -> Event:
            nonlocal reason
            live, threshold = self.live_record(name, history), record.threshold
            inherits = threshold is None or record.provenance.threshold_inherited
            inherits = inherits and live is not None and live.has_target(record.target) and live.threshold is not None
            reason = harm(record, live, inherits_threshold=inherits) if live and promote is None else None
            return Event(
                kind="add",
                version=history.last_version + 1,
                threshold=live.threshold if inherits and live else threshold,
                live=reason is None and promote is not False,
                folder=folder,
                checksums=checksums,
                synopsis=synopsis,
            )

        try:
            for file, data in files.items():
                self.blobs.replace(f"versions/{name}/{folder}/{file}", data)
        except StoreError:
            self._remove_files(name, folder)
            raise
        history = self._commit(name, decide)
        version, added = history.last_version, history.events[-1]
        report = self.open(name, history, Release(version, added.threshold)).report
        if reason is not None:
            raise HeldError(
                f"Version {version} of {quoted(name)} is stored but not live, since {reason}; ask for promote=true "
                "(--promote) to release it all the same, or use another model name.",
                report,
            )
        return report

    def release(self, name: str, version: int | None, threshold: float | None) -> History:
        """Make a version live, with its own threshold unless one is given; or change the live threshold."""

        def decide(history: History) -> Event | None:
            number = find_release(name, history, version).version
            wanted = Release(number, history.versions[number].threshold if threshold is None else threshold)
            self.open(name, history, wanted)  # what cannot be loaded must not go live
            return None if wanted == history.live else Event(kind="release", live=True, **wanted._asdict())

        return self._commit(name, decide)

    def roll_back(self, name: str) -> History:
        """Make the release before the live one live again."""

        def decide(history: History) -> Event:
            find_release(name, history, None)
            if len(history.releases) < 2:
                raise ConflictError(f"The model {quoted(name)} has no earlier release.", "no_earlier_release")
            self.open(name, history, history.releases[-2])
            return Event(kind="rollback", **history.releases[-2]._asdict())

        return self._commit(name, decide)

    def delete(self, name: str, version: int | None = None) -> None:
        """Remove a version that is not live, or the whole model. The log stays, so numbers are never reused."""
        doomed: list[Event] = []

        def decide(history: History) -> Event:
            find_release(name, history, next(iter(history.versions), None) if version is None else version)
            if history.live and version == history.live.version:
                raise ConflictError(f"Version {version} of {quoted(name)} is live; release another first.", "live")
            doomed[:] = [added for number, added in history.versions.items() if version in (None, number)]
            return Event(kind="delete", version=version)

        self._commit(name, decide)
        for added in doomed:
            self._remove_files(name, added.folder)

    def _remove_files(self, name: str, folder: str) -> None:
        with suppress(StoreError):  # files that no event names are harmless
            for key in self.blobs.keys(f"versions/{name}/{folder}"):
                self.blobs.delete(key)

    def _commit(self, name: str, decide: Callable[[History], Event | None]) -> History:
        """Append an event. Whoever loses the race for a number decides again on what the winner left."""
        while True:
            history = self.history(name)
            if (event := decide(history)) is None:
                return history
            if self.blobs.create(_event_key(name, len(history.events) + 1), event.to_bytes()):
                with suppress(StoreError):  # the change is made, and readers rescan from time to time anyway
                    self.blobs.replace(_MARKER, event.id.encode())
                return history.after(event)


def _synopsis(model: Model) -> Synopsis:
    report = model.details.report()
    return Synopsis(
        target=model.record.target,
        method=report["fit"]["method"],
        rows=report["fit"].get("rows"),
        coefficients=len(report["coefficients"]),
        auc=report["validation"].get("auc"),
        log_loss=report["validation"].get("log_loss"),
        warnings=len(report["warnings"]),
    )


def open_store(location: str | os.PathLike[str], default_threshold: float = 0.5) -> Store:
    """Open `s3://bucket/prefix`, or a folder, which need not exist yet."""
    if isinstance(location, str) and location.startswith("s3://"):
        with needing_extra("s3", "A store in S3"):
            from logitd.store.bucket import Bucket
        return Store(Bucket(location), default_threshold)
    if "://" in os.fspath(location):
        raise InvalidInputError("The store must be a folder or s3://bucket/prefix.", "invalid_option")
    return Store(Folder(Path(location).absolute()), default_threshold)
