"""The store: what can be done to a model's versions and releases."""

import getpass
import os
import re
import secrets
from collections.abc import Callable
from copy import copy
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from logitd.errors import (
    ConflictError,
    DamagedRecordError,
    HeldError,
    InvalidInputError,
    NotFoundError,
    quoted,
)
from logitd.model.foreign import foreign_model
from logitd.model.model import Model
from logitd.model.report import Report
from logitd.model.serialising import lazy_details, read_record, to_files
from logitd.options import ReleaseOptions
from logitd.parallel import single_threaded_blas
from logitd.settings import MODEL_NAME_PATTERN
from logitd.store.blobs import Blobs, open_blobs
from logitd.store.event_log import Log
from logitd.store.gate import Verdict, in_live_order, judge, why_no_challenger
from logitd.store.history import Challenger, Event, History, Release, Synopsis
from logitd.store.version_files import VersionFiles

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


class LiveChallenger(TypedDict):
    """The version that is being tried."""

    version: int
    share: float


class EarlierRelease(TypedDict):
    """The one before the live release."""

    version: int
    threshold: float


class LiveRelease(TypedDict):
    """What is live."""

    model: str
    release: int
    """Its number, which `expected_release` takes."""
    version: int
    threshold: float
    since: datetime | None
    can_roll_back: bool
    earlier: EarlierRelease | None
    challenger: LiveChallenger | None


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
    return Release(version, history.thresholds[version])


def _require_release(name: str, history: History, expected: int | None) -> None:
    if expected not in (None, history.release_number):
        version = f", with version {history.live.version}" if history.live else ""
        raise ConflictError(
            f"The live release of {quoted(name)} is number {history.release_number}{version}, and not {expected}; "
            "see what has changed before you try again.",
            "release_changed",
        )


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"


class _Candidate(NamedTuple):
    """A version as it would be stored after one live release."""

    files: dict[str, bytes]
    threshold: float | None
    held_because: str | None


class Store:
    """Safe to use from many threads, processes and machines at once."""

    def __init__(self, blobs: Blobs, default_threshold: float = 0.5) -> None:
        self.blobs = blobs
        self.log = Log(blobs)
        self._default_threshold = default_threshold
        self._by: str | None = None
        self._note: str | None = None

    def signed(self, note: str | None, *, by: str | None = None) -> "Store":
        """Return the same store, whose changes say who made them, by default this process's user, and why."""
        store = copy(self)
        store._by, store._note = by, note and note.encode(errors="replace").decode()
        return store

    def _append(self, name: str, decide: Callable[[History], Event | None]) -> History:
        signature = {"by": self._by or _user(), "note": self._note or None}
        return self.log.append(
            check_name(name), lambda history: (event := decide(history)) and event.model_copy(update=signature)
        )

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

    def require_files(self, name: str, history: History, version: int) -> None:
        """Refuse a version that has lost a file."""
        added = history.versions[version]
        VersionFiles(self.blobs, name, added.folder).require_present(added.checksums)

    def _model(self, name: str, release: Release, live: Release | None, read: Callable[[str], bytes | None]) -> Model:
        details = lazy_details(read)

        def report() -> Report:
            is_live = live is not None and live.version == release.version
            return {"model": name, "version": release.version, "live": is_live, **details.report()}

        try:
            record = read_record(read)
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
        release, earlier = find_release(name, history, None), history.releases[-2:-1]
        return {
            "model": name,
            "release": history.release_number,
            "version": release.version,
            "threshold": self._threshold(release),
            "since": history.live_since,
            "can_roll_back": len(history.releases) > 1 or history.challenger is not None,
            "earlier": {"version": earlier[0].version, "threshold": self._threshold(earlier[0])} if earlier else None,
            "challenger": None if (own := history.challenger) is None else {"version": own.version, "share": own.share},
        }

    def predecessor(self, name: str, history: History | None = None) -> Model | None:
        """Return the version that a new one follows. The shipped sample is followed by none."""
        history = history or self.history(name)
        if history.live is None or history.versions[history.live.version].folder == _SAMPLE:
            return None
        try:
            live = self.open(name, history, history.live)
        except DamagedRecordError:  # retraining is the way to mend it
            return None
        try:
            report = live.details.report()
        except DamagedRecordError:
            report = foreign_model(live.record, "damaged", 0.5).details.report() | {"version": history.live.version}
        return Model(live.record, live.details._replace(report=lambda: report), self._default_threshold)

    def add(self, name: str, model: Model, promote: bool | None = None, *, sample: bool = False) -> Report:
        """Store a new version, and release it unless that would hurt callers. Return its report."""
        version_files = VersionFiles(self.blobs, name, folder := _SAMPLE if sample else secrets.token_hex(8))
        judged: dict[Release | None, _Candidate] = {}

        def decide(history: History) -> Event:
            # A writer that loses a race is judged again, against whatever the winner made live.
            if history.live not in judged:
                judged.clear()
                judged[history.live] = self._judged(model, self.predecessor(name, history), promote)
            candidate = judged[history.live]
            checksums = version_files.write(candidate.files)
            return Event(
                kind="add",
                version=history.last_version + 1,
                threshold=candidate.threshold,
                live=candidate.held_because is None and promote is not False,
                folder=folder,
                checksums=checksums,
                synopsis=Synopsis.of(model),
            )

        # If the event fails the files stay, since it may have been written all the same.
        history = self._append(name, decide)
        version, (candidate,) = history.last_version, judged.values()
        # From memory: a store that fails now must not make a stored version look lost.
        report = self._model(name, Release(version, candidate.threshold), history.live, candidate.files.get).report
        if candidate.held_because is not None:
            raise HeldError(
                f"Version {version} of {quoted(name)} is stored but not live, since {candidate.held_because} If the "
                "change is meant, release the version, ask for promote=true (--promote), or use another model name.",
                report,
            )
        return report

    def _judged(self, model: Model, live: Model | None, promote: bool | None) -> _Candidate:
        record, threshold, verdict = model.record, model.record.threshold, Verdict(None, None)
        additions: Any = {}
        if live is not None:
            model = in_live_order(model, live)
            described = model.details.report()
            follows = record.provenance.threshold_inherited or (threshold is None and "recipe" not in described)
            if follows and live.record.has_target(record.target) and live.record.threshold is not None:
                threshold = live.record.threshold
                if "recipe" in described:
                    additions["recipe"] = described["recipe"] | {"threshold": threshold}
                    additions["inherited"] = list(dict.fromkeys([*described["inherited"], "threshold"]))
            with single_threaded_blas():  # whose threads would spin for a tenth of a second after a long sum
                verdict = judge(model, live, self._default_threshold if threshold is None else threshold)
        reason = verdict.reason if promote is None else None
        stored = model.with_report(additions | {"comparison": verdict.comparison, "held_because": reason})
        return _Candidate(to_files(stored), threshold, reason)

    def release(self, name: str, version: int | None, threshold: float | None, expected: int | None = None) -> History:
        """Make a version live, with the threshold that it last had unless one is given; or change the live one."""

        def decide(history: History) -> Event | None:
            wanted = find_release(name, history, version)
            _require_release(name, history, expected)
            wanted = wanted if threshold is None else wanted._replace(threshold=threshold)
            self.open(name, history, wanted)  # what cannot be loaded must not go live
            return None if wanted == history.live else Event(kind="release", live=True, **wanted._asdict())

        return self._append(name, decide)

    def challenge(self, name: str, challenger: Challenger | None, expected: int | None = None) -> History:
        """Try a version beside the live one, or end that."""

        def decide(history: History) -> Event | None:
            live = find_release(name, history, None)
            _require_release(name, history, expected)
            if challenger is None or challenger == history.challenger:
                return None if challenger == history.challenger else Event(kind="challenge")
            if (release := find_release(name, history, challenger.version)) is live:
                raise ConflictError(
                    f"Version {live.version} of {quoted(name)} is live; challenge it with another.", "live"
                )
            if why := why_no_challenger(self.open(name, history, release), self.open(name, history, live)):
                message = f"Version {release.version} of {quoted(name)} cannot be a challenger, since {why}"
                raise ConflictError(message, "unfit_challenger")
            return Event(kind="challenge", **challenger._asdict())

        return self._append(name, decide)

    def change_release(self, name: str, wanted: ReleaseOptions) -> History:
        """Release or challenge, as the options say."""
        if not wanted.is_about_challenger:
            return self.release(name, wanted.version, wanted.threshold, wanted.expected_release)
        asked = wanted.challenger
        return self.challenge(
            name, None if asked is None else Challenger(asked.version, asked.share), wanted.expected_release
        )

    def roll_back(self, name: str, expected: int | None = None) -> History:
        """End a challenge; or, without one, make the release before the live one live again."""

        def decide(history: History) -> Event:
            find_release(name, history, None)
            _require_release(name, history, expected)
            if history.challenger is not None:
                return Event(kind="challenge")
            if len(history.releases) < 2:
                raise ConflictError(f"The model {quoted(name)} has no earlier release.", "no_earlier_release")
            self.open(name, history, history.releases[-2])
            return Event(kind="rollback", **history.releases[-2]._asdict())

        return self._append(name, decide)

    def delete(self, name: str, version: int | None = None) -> None:
        """Remove a version that is not live, or the whole model. The log stays, so numbers are never reused."""
        doomed: list[Event] = []

        def decide(history: History) -> Event:
            require_model(name, history)
            if version is not None:
                find_release(name, history, version)
            if history.live and version == history.live.version:
                raise ConflictError(f"Version {version} of {quoted(name)} is live; release another first.", "live")
            if history.challenger and version == history.challenger.version:
                raise ConflictError(f"Version {version} of {quoted(name)} is the challenger; end that first.", "live")
            doomed[:] = [added for number, added in history.versions.items() if version in (None, number)]
            return Event(kind="delete", version=version)

        self._append(name, decide)
        for added in doomed:
            VersionFiles(self.blobs, name, added.folder).remove()


def open_store(location: str | os.PathLike[str], default_threshold: float = 0.5) -> Store:
    """Open `s3://bucket/prefix`, or a folder, which need not exist yet."""
    return Store(open_blobs(location, "store"), default_threshold)
