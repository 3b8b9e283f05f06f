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
from logitd.model.model import Model
from logitd.server.call import version_header
from logitd.store.history import History, Release
from logitd.store.store import Store, check_name, find_release

_POLL_SECONDS = 0.25
_RESCAN_SECONDS = 30
_CATCH_UP_SECONDS = 2
_OLD_VERSIONS_KEPT = 8
_log = logging.getLogger(__name__)


class Served:
    """One version of a model."""

    def __init__(self, name: str, release: Release, model: Model) -> None:
        self.name, self.release, self.model = name, release, model
        self.version = release.version
        self.header = version_header(release.version)


@dataclass(frozen=True)
class Entry:
    """A model's history and those of its versions that are loaded."""

    history: History
    live: Served | None
    others: dict[int, Served] = field(default_factory=dict)


def new_signal() -> mmap.mmap:
    """Make the shared memory through which one server's workers tell each other of a change."""
    return mmap.mmap(-1, 8)


class Catalog:
    """Follows a store."""

    def __init__(self, store: Store, signal: mmap.mmap) -> None:
        self.entries: dict[str, Entry] = {}
        self.faults: dict[str, str] = {}
        """Why a model's latest change could not be loaded."""
        self.ready = False
        self.store_up = True
        self._store, self._signal, self._lock = store, signal, threading.Lock()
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
            served = Served(name, release, await asyncio.to_thread(self._store.open, name, entry.history, release))
            entry.others[release.version] = served
            if len(entry.others) > _OLD_VERSIONS_KEPT:
                del entry.others[next(iter(entry.others))]
        return served

    def changed(self, name: str) -> None:
        """Load a change that this process made, and tell the other workers."""
        try:
            with self._lock:
                self._load({name: self._store.log_lengths(f"log/{name}").get(name, 0)})
        finally:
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
        for name, length in lengths.items():
            if name in entries and len(entries[name].history.events) == length and name not in faults:
                continue
            try:
                history = self._store.history(name, length)
                live = history.live and Served(name, history.live, self._store.open(name, history, history.live))
            except DamagedRecordError as error:
                if faults.get(name) != str(error):
                    _log.error("%s", error, extra={"model": name})
                faults[name] = str(error)
            else:
                entries[name] = Entry(history, live or None)
                faults.pop(name, None)
        self.entries, self.faults = entries, faults
