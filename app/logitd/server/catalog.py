"""The models in memory. Scoring reads a snapshot that is swapped whole, so it never waits for the store."""

import asyncio
import logging
import mmap
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from logitd.errors import DamagedRecordError, LogitdError, StoreError
from logitd.parallel import map_waits
from logitd.server.metrics import Metrics
from logitd.server.served import Served
from logitd.store.history import History, Release
from logitd.store.store import Store, check_name, find_release

_POLL_SECONDS = 0.25
_RESCAN_SECONDS = 30
_CATCH_UP_SECONDS = 2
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

    def __init__(self, store: Store, signal: mmap.mmap, metrics: Metrics) -> None:
        self.entries: dict[str, Entry] = {}
        self.faults: dict[str, str] = {}
        """Why a model's latest change could not be loaded."""
        self.ready = False
        self.store_up = True
        self._store, self._signal, self._metrics, self._lock = store, signal, metrics, threading.Lock()
        self._signalled = signal[:]
        self._marker: bytes | None = None
        self._catching_up = asyncio.Lock()

    def current(self, name: str) -> Served | None:
        """Return the live version, if that takes no waiting."""
        entry = self.entries.get(name)
        return entry.live if entry is not None and self._signal[:] == self._signalled else None

    async def up_to_date(self) -> dict[str, Entry]:
        """Catch up with this server's other workers, and return the snapshot."""
        if self._signal[:] != self._signalled:
            async with self._catching_up:
                if (signalled := self._signal[:]) != self._signalled:
                    await self._briefly(self._scan)
                    self._signalled = signalled
        self.require_ready()
        return self.entries

    def require_ready(self) -> None:
        """Refuse to go on until the store has been read once."""
        if not self.ready:
            raise LogitdError("The store has not been read yet; try again shortly.", "not_ready")

    async def _briefly(self, work: Callable[[], None]) -> None:
        with suppress(TimeoutError, StoreError):
            await asyncio.wait_for(asyncio.to_thread(work), _CATCH_UP_SECONDS)

    async def entry(self, name: str, version: int | None = None) -> Entry:
        """Return a model. Before saying that it or the version does not exist, ask whether the store has changed."""
        entry = (await self.up_to_date()).get(check_name(name))
        if (entry is None or (version or 0) > entry.history.last_version) and self.store_up:
            await self._briefly(self._poll)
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
        """Load a change that this process made, and tell the other workers."""
        # The change is made whether or not it can be read back; the poll will find it once the store answers.
        with suppress(StoreError), self._lock:
            self._load(self._store.log_lengths(f"log/{name}"))
        self._signal[:] = os.urandom(8)

    async def start(self) -> None:
        """Read the store for the first time."""
        await self._try(self._scan)

    async def follow(self) -> None:
        """Poll for what other servers and the command line change."""
        scanned = time.monotonic()
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            due = time.monotonic() - scanned > _RESCAN_SECONDS or not self.store_up
            await self._try(self._scan if due else self._poll)
            scanned = time.monotonic() if due else scanned

    async def _try(self, work: Callable[[], None]) -> None:
        try:
            await asyncio.to_thread(work)
        except StoreError as error:
            if self.store_up:
                _log.error("%s", error)
            self.store_up = False
        else:
            self.store_up = True

    def _poll(self) -> None:
        if self._store.marker() != self._marker:
            self._scan()

    def _scan(self) -> None:
        with self._lock:
            marker = self._store.marker()
            # A model whose log has vanished keeps serving: only a delete event removes one.
            self._load(self._store.log_lengths())
            self._marker, self.ready = marker, True

    def _load(self, lengths: dict[str, int]) -> None:
        entries, faults = dict(self.entries), dict(self.faults)
        known = {name: len(entry.history.events) for name, entry in entries.items() if name not in faults}
        stale = [name for name, length in lengths.items() if known.get(name) != length]
        for name, loaded in zip(stale, map_waits(lambda name: self._read(name, lengths[name]), stale), strict=True):
            if isinstance(loaded, Entry):
                entries[name] = loaded
                faults.pop(name, None)
            elif faults.get(name) != loaded:
                _log.error("%s", loaded, extra={"model": name})
                faults[name] = loaded
        self.entries, self.faults = entries, faults

    def _read(self, name: str, length: int) -> Entry | str:
        """Return a model, or what is wrong with it."""
        try:
            history = self._store.history(name, length)
            return Entry(history, self._open(name, history, history.live) if history.live else None)
        except DamagedRecordError as error:
            return str(error)

    def _open(self, name: str, history: History, release: Release) -> Served:
        return Served(name, release.version, self._store.open(name, history, release), self._metrics)
