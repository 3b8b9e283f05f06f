"""The models in memory. Scoring reads a snapshot that is swapped whole, so it never waits for the store."""

import asyncio
import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from logitd.errors import DamagedRecordError, LogitdError, StoreError
from logitd.model.serialising import scoring_files
from logitd.parallel import map_waits
from logitd.server.process import logs
from logitd.server.process.shared import ANY_MODEL, Shared
from logitd.server.protocols.request import Served
from logitd.store.history import History, Release
from logitd.store.store import Store, check_name, find_release

_POLL_SECONDS = 0.25
_RESCAN_SECONDS = 30
_RETRY_SECONDS = _AUDIT_SECONDS = 1
_CATCH_UP_SECONDS = 2
_START_SECONDS = 5
_MOST_TERMS_FETCHED_AHEAD = 256
_OLD_VERSIONS_KEPT = 8
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """A model's history and those of its versions that are loaded."""

    history: History
    live: Served | None
    others: dict[int, Served] = field(default_factory=dict)


class Catalog:
    """Follows a store."""

    def __init__(self, store: Store, shared: Shared) -> None:
        self.entries: dict[str, Entry] = {}
        self.faults: dict[str, str] = {}
        """Which record of a model is damaged or missing."""
        self.ready = False
        self.store_up = True
        self._store, self._stamps = store, shared.stamps
        self._had_events = shared.had_events
        store.log.had_events = bool(shared.had_events[0])
        self._seen: dict[str, int] = {}
        """The stamp that each model had before it was last read."""
        self._marker: bytes | None = None
        self._asked = self._scanned = self._audited = 0.0
        self._audits = 0
        self._loading = threading.Lock()
        self._catching_up, self._asking, self._tried = asyncio.Lock(), asyncio.Lock(), asyncio.Event()

    def current(self, name: str) -> Served | None:
        """Return the live version, if that takes no waiting."""
        entry = self.entries.get(name)
        return entry.live if entry is not None and not self._is_behind(name) else None

    def _is_behind(self, name: str) -> bool:
        return self._seen.get(name) != self._stamps[name]

    async def up_to_date(self) -> dict[str, Entry]:
        """Catch up with this server's other workers, and return the snapshot."""
        self.require_ready()
        if self._is_behind(ANY_MODEL):
            await self._ask()
        return self.entries

    def require_ready(self) -> None:
        """Refuse to go on until the store has been read once."""
        if not self.ready:
            raise LogitdError("The store has not been read yet; try again shortly.", "not_ready")

    async def _catch_up(self, name: str) -> None:
        """Load what another worker wrote. If the store fails, serve what there is, and leave the rest to the poll."""
        stamp = self._stamps[name]
        try:
            async with asyncio.timeout(_CATCH_UP_SECONDS), self._catching_up:
                if self._is_behind(name):
                    await asyncio.to_thread(self._refresh, name)
        except (TimeoutError, StoreError):
            self._seen[name] = stamp

    async def _ask(self) -> None:
        """Poll now. One poll answers all who were waiting when it began."""
        arrived = time.monotonic()
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(_CATCH_UP_SECONDS), self._asking:
                if self.store_up and self._asked <= arrived:
                    self._asked = time.monotonic()
                    await asyncio.to_thread(self._poll)

    async def entry(self, name: str, version: int | None = None) -> Entry:
        """Return a model. Before saying that it or the version does not exist, ask whether the store has changed."""
        self.require_ready()
        if check_name(name) in self.entries and self._is_behind(name):
            await self._catch_up(name)
        entry = self.entries.get(name)
        if entry is None or (version or 0) > entry.history.last_version:
            await self._ask()
            entry = self.entries.get(name)
        if entry is None and name in self.faults:
            raise DamagedRecordError(self.faults[name])
        return entry or Entry(History(), None)

    async def find(self, name: str, version: int | None) -> Served:
        """Return a version, by default the live one."""
        entry = await self.entry(name, version)
        release = find_release(name, entry.history, version)
        served = entry.live if release == entry.history.live else entry.others.get(release.version)
        if served is None:
            served = await asyncio.to_thread(self._open, name, entry.history, release)
            entry.others[release.version] = served
            if len(entry.others) > _OLD_VERSIONS_KEPT:
                del entry.others[next(iter(entry.others))]
        return served

    def changed(self, name: str) -> None:
        """Tell the other workers of a change that this one made, and load it."""
        self._stamps.change(name)
        # The change is made whether or not it can be read back; the poll will find it once the store answers.
        with suppress(StoreError):
            self._refresh(name)

    async def started(self) -> None:
        """Wait for the first reading of the store, unless that would keep the probes waiting too long."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tried.wait(), _START_SECONDS)

    async def follow(self) -> None:
        """Read the store, and then poll for what other servers and the command line change."""
        while True:
            age = time.monotonic() - self._scanned
            due = not (self.ready and self.store_up) or age > (_RETRY_SECONDS if self.faults else _RESCAN_SECONDS)
            try:
                await asyncio.to_thread(self._scan if due else self._poll)
                self._note(None)
            except StoreError as error:
                self._note(error)
            except Exception:
                logs.log_crash()  # a server that stopped following would serve old versions without a sign
            self._tried.set()
            await asyncio.sleep(_POLL_SECONDS)

    def _note(self, error: StoreError | None) -> None:
        if error is not None and self.store_up:
            _log.error("%s", error, extra={"code": error.code})
        if error is None and not self.store_up:
            _log.info("The store answers again")
        self.store_up = error is None

    def _poll(self) -> None:
        if self._is_behind(ANY_MODEL) or self._store.log.marker() != self._marker:
            self._scan()
        if time.monotonic() - self._audited > _AUDIT_SECONDS:
            self._audit()

    def _audit(self) -> None:
        """Look for lost files in one live version after another, so that the cost does not grow with the store."""
        self._audited, self._audits = time.monotonic(), self._audits + 1
        if entries := list(self.entries.items()):
            name, entry = entries[self._audits % len(entries)]
            try:
                if entry.live is not None:
                    self._store.require_files(name, entry.history, entry.live.version)
            except DamagedRecordError:
                self._load(self._store.log.lengths(name), suspect=name)

    def _scan(self) -> None:
        stamps, marker = self._stamps.copy(), self._store.log.marker()
        # A model whose log has vanished gets a fault but keeps serving: only a delete event removes one.
        self._load(dict.fromkeys(self.entries, 0) | self._store.log.lengths())
        self._seen = {name: stamps[name] for name in (*self.entries, ANY_MODEL)}
        self._marker, self._scanned, self.ready = marker, time.monotonic(), True

    def _refresh(self, name: str) -> None:
        stamp = self._stamps[name]
        self._load(self._store.log.lengths(name))
        self._seen[name] = stamp

    def _load(self, lengths: dict[str, int], suspect: str | None = None) -> None:
        with self._loading:
            entries, faults = dict(self.entries), dict(self.faults)
            known = {name: len(entry.history.events) for name, entry in entries.items()}
            stale = [
                name for name, length in lengths.items() if known.get(name) != length or name in (suspect, *faults)
            ]

            def read(name: str) -> tuple[Entry | None, str | None]:
                # A listing that is behind the snapshot may only be older than it, so it is made again.
                return self._read(name, lengths[name] if lengths[name] > known.get(name, 0) else None)

            for name, (entry, fault) in zip(stale, map_waits(read, stale), strict=True):
                if entry is not None and entry is not entries.get(name):
                    entries[name] = entry
                    if self.ready:
                        _log.info("model loaded", extra={"model": name, "version": entry.live and entry.live.version})
                if fault is None:
                    faults.pop(name, None)
                elif faults.get(name) != fault:
                    _log.error("%s", fault, extra={"model": name, "code": DamagedRecordError.code})
                    faults[name] = fault
            self.entries, self.faults = entries, faults
            self._had_events[0] |= bool(entries)

    def _read(self, name: str, length: int | None) -> tuple[Entry | None, str | None]:
        """Return a model if it can score, and what is wrong with it."""
        entry = None
        try:
            history, known = self._store.history(name, length), self.entries.get(name)
            if known is not None and known.history.events[-1:] == history.events[-1:]:
                entry = known
            else:
                entry = Entry(history, self._open(name, history, history.live) if history.live else None)
            if entry.live is not None:
                if history.challenger is not None and entry.live.challenger is None:
                    tried = self._open(name, history, find_release(name, history, history.challenger.version))
                    entry.live.challenger, entry.live.share = tried, history.challenger.share
                self._store.require_files(name, history, entry.live.version)
                _ = entry.live.counts  # read now, so that counting too outlasts the store
                if len((model := entry.live.model).record.coefficients) <= _MOST_TERMS_FETCHED_AHEAD:
                    scoring_files(model, explains=True)  # read now, so that `explain` too outlasts the store
                    entry.live.can_explain_at_once = True
        except StoreError as error:
            self._store.log.marker()  # this fails too if the fault is the whole store's
            return entry, str(error)
        return entry, None

    def _open(self, name: str, history: History, release: Release) -> Served:
        is_in_use = release.version in (own.version for own in (history.live, history.challenger) if own)
        return Served(name, release.version, self._store.open(name, history, release), is_in_use=is_in_use)
