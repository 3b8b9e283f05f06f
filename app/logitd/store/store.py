"""The store: what can be done to a model's versions and releases."""

import os
import re
import secrets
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
    needing_extra,
    quoted,
)
from logitd.model.files import RECORD, lazy_details, parse_record, to_files
from logitd.model.model import Model
from logitd.model.record import ModelRecord
from logitd.model.report import Report
from logitd.settings import MODEL_NAME_PATTERN
from logitd.store.blobs import Blobs, Folder
from logitd.store.files import VersionFiles
from logitd.store.history import Event, History, Release, Synopsis
from logitd.store.holding import harm
from logitd.store.log import Log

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


def require_model(name: str, history: History) -> History:
    """Refuse a model that never was, or that has been deleted."""
    if not history.versions:
        raise NotFoundError(f"No model is named {quoted(name)}; train it first.", "model_not_found")
    return history


def find_release(name: str, history: History, version: int | None) -> Release:
    """Return the live release, or a version with the threshold that it is served with."""
    require_model(name, history)
    if history.live and version in (None, history.live.version):
        return history.live
    if version is None:
        raise NotFoundError(f"The model {quoted(name)} has no live version; release one.", "no_live_version")
    if version not in history.versions:
        raise NotFoundError(f"The model {quoted(name)} has no version {version}.", "version_not_found")
    return Release(version, history.versions[version].threshold)


class Store:
    """Safe to use from many threads, processes and machines at once."""

    def __init__(self, blobs: Blobs, default_threshold: float = 0.5) -> None:
        self.blobs = blobs
        self.log = Log(blobs)
        self._default_threshold = default_threshold

    def log_lengths(self) -> dict[str, int]:
        """Return the number of each model's last event."""
        return self.log.lengths()

    def history(self, name: str, length: int | None = None) -> History:
        """Read a model's log."""
        return self.log.read(check_name(name), length)

    def load(self, name: str, version: int | None = None) -> Model:
        """Return a version, by default the live one."""
        history = self.history(name)
        return self.open(name, history, find_release(name, history, version))

    def open(self, name: str, history: History, release: Release) -> Model:
        """Return the model of a release."""
        added = history.versions[release.version]
        read = partial(VersionFiles(self.blobs, name, added.folder).read, added.checksums)
        return self._model(name, release, history.live, read)

    def _model(self, name: str, release: Release, live: Release | None, read: Callable[[str], bytes | None]) -> Model:
        details = lazy_details(read)

        def report() -> Report:
            is_live = live is not None and live.version == release.version
            return {"model": name, "version": release.version, "live": is_live, **details.report()}

        try:
            record = parse_record(read(RECORD) or b"")
            policy = record.threshold_policy if release.threshold == record.threshold else None
            record = record.model_copy(update={"threshold": release.threshold, "threshold_policy": policy})
            return Model(record, details._replace(report=report), self._default_threshold)
        except InvalidInputError as error:
            raise DamagedRecordError(f"Version {release.version} of {quoted(name)} cannot be read. {error}") from None

    def _threshold(self, release: Release) -> float:
        return self._default_threshold if release.threshold is None else release.threshold

    def versions(self, history: History) -> list[VersionSummary]:
        """Describe each version, with the threshold that it is served with."""
        described: list[VersionSummary] = []
        for number, added in history.versions.items():
            release = find_release("", history, number)
            synopsis: Any = added.synopsis.model_dump() if added.synopsis else {}
            facts = {"version": number, "live": release is history.live, "created": added.time}
            described.append(facts | {"threshold": self._threshold(release)} | synopsis)
        return described

    def live_release(self, name: str, history: History) -> LiveRelease:
        """Describe the release in force."""
        release = find_release(name, history, None)
        return {
            "model": name,
            "version": release.version,
            "threshold": self._threshold(release),
            "since": history.live_since,
            "can_roll_back": len(history.releases) > 1,
        }

    def live_record(self, name: str, history: History | None = None) -> ModelRecord | None:
        """Return the version that a new one follows. The shipped sample is followed by none."""
        history = history or self.history(name)
        if history.live is None or history.versions[history.live.version].folder == _SAMPLE:
            return None
        with suppress(DamagedRecordError):  # retraining is the way to mend it
            return self.open(name, history, history.live).record
        return None

    def add(self, name: str, model: Model, promote: bool | None = None, *, sample: bool = False) -> Report:
        """Store a new version, and release it unless that would hurt callers. Return its report."""
        self.history(name)  # a log that cannot be extended must not gather files
        folder, files, record = _SAMPLE if sample else secrets.token_hex(8), to_files(model), model.record
        synopsis = Synopsis.of(model)
        checksums = VersionFiles(self.blobs, name, folder).write(files)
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

        # If this fails the files stay, since the event may have been written all the same.
        history = self.log.append(name, decide)
        version = history.last_version
        # From memory: a store that fails now must not make a stored version look lost.
        report = self._model(name, Release(version, history.events[-1].threshold), history.live, files.get).report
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

        return self.log.append(check_name(name), decide)

    def roll_back(self, name: str) -> History:
        """Make the release before the live one live again."""

        def decide(history: History) -> Event:
            find_release(name, history, None)
            if len(history.releases) < 2:
                raise ConflictError(f"The model {quoted(name)} has no earlier release.", "no_earlier_release")
            self.open(name, history, history.releases[-2])
            return Event(kind="rollback", **history.releases[-2]._asdict())

        return self.log.append(check_name(name), decide)

    def delete(self, name: str, version: int | None = None) -> None:
        """Remove a version that is not live, or the whole model. The log stays, so numbers are never reused."""
        doomed: list[Event] = []

        def decide(history: History) -> Event:
            require_model(name, history)
            if version is not None:
                find_release(name, history, version)
            if history.live and version == history.live.version:
                raise ConflictError(f"Version {version} of {quoted(name)} is live; release another first.", "live")
            doomed[:] = [added for number, added in history.versions.items() if version in (None, number)]
            return Event(kind="delete", version=version)

        self.log.append(check_name(name), decide)
        for added in doomed:
            VersionFiles(self.blobs, name, added.folder).remove()


def open_store(location: str | os.PathLike[str], default_threshold: float = 0.5) -> Store:
    """Open `s3://bucket/prefix`, or a folder, which need not exist yet."""
    if isinstance(location, str) and location.startswith("s3://"):
        with needing_extra("s3", "A store in S3"):
            from logitd.store.bucket import Bucket
        return Store(Bucket(location), default_threshold)
    if "://" in os.fspath(location):
        raise InvalidInputError("The store must be a folder or s3://bucket/prefix.", "invalid_option")
    return Store(Folder(Path(location).absolute()), default_threshold)
