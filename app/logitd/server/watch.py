"""One buffer behind scoring. A background task turns it into traffic counts, a challenger's scores and the journal."""

import asyncio
import logging
import math
import tempfile
import time
from collections import defaultdict, deque
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from logitd.arrays import Array
from logitd.errors import StoreError
from logitd.model.one_row import ScoredRow
from logitd.monitoring.observations import Digest, LoneRow, Observation, Rules, Watched, digest, gathered
from logitd.monitoring.traffic import VersionTraffic
from logitd.server.process import logs
from logitd.server.process.metrics import Metrics
from logitd.server.process.shared import Shared
from logitd.settings import Settings

if TYPE_CHECKING:  # it imports Arrow, which a server without a journal does without
    from logitd.monitoring.journal import Journal

# A row waits for both, and must be on disk within two seconds. Each write rewrites the open file, so fewer cost less.
_TICK_SECONDS, _WRITE_SECONDS = 0.5, 0.8
_SLOTS, _FEWEST_COUNTED = 6, 1000
_CELLS_OF_A_PIECE = 500_000
_BYTES_OF_A_REQUEST, _SMALL_FILE = 1000, 2**20
_Buffer = defaultdict[Rules, list[Observation | LoneRow]]
_log = logging.getLogger(__name__)


class _Unwritten(NamedTuple):
    """Rows on their way to the journal: a table, or a file that a child has made."""

    model: str
    day: str
    rows: int
    size: int
    content: Any
    file: str = ""


def sampled(observation: Observation, rows: int) -> Observation:
    """Keep so many rows of a large request, at random."""
    kept = np.sort(np.random.default_rng().choice(len(observation.probabilities), rows, replace=False))
    read = observation.read.take(kept)
    read = read._replace(texts=[text.compact() for text in read.texts])
    return observation._replace(read=read, probabilities=observation.probabilities[kept], keys=None)


def _key(watched: Watched) -> tuple[str, ...]:
    return watched.name, str(watched.version), str(watched.counts.size)


class HeavyRequest:
    """What a child makes of one request's pieces. It is handed over only if the whole request succeeds."""

    def __init__(self, settings: Settings) -> None:
        self.rows, self.failed, self.time = 0, 0, time.time()
        self._counts: dict[int, Array] = {}
        self._share, self._has_journal = 0.0, settings.journal is not None
        self._file: Any = None
        self._writer: Any = None

    def add(self, rules: Rules, observation: Observation, _: int) -> None:
        """Take a piece."""
        rows, observation = len(observation.probabilities), observation._replace(times=[self.time])
        self.rows += rows
        # Every piece gives the same share of its rows, or the first would outweigh the others.
        self._share = self._share or max(_CELLS_OF_A_PIECE / rules.watched.cells, _FEWEST_COUNTED) / rows
        affordable = math.ceil(self._share * rows)
        found = digest(
            rules,
            [observation if rows <= affordable else sampled(observation, affordable)],
            counts=True,
            for_journal=False,
        )
        self._counts = {version: own + self._counts.get(version, 0.0) for version, own in found.counts.items()}
        if self._has_journal:
            from logitd.monitoring.journal import parquet_writer

            found = digest(rules, [observation], counts=False, for_journal=True)
            if self._writer is None:
                self._writer = parquet_writer(file := tempfile.TemporaryFile(), found.table.schema)  # noqa: SIM115
                self._file = file
            self._writer.write_table(found.table)
        self.failed += found.failed

    def attachments(self) -> dict[str, Any]:
        """Return each version's counts, and any rows for the journal."""
        made: dict[str, Any] = {str(version): own.tobytes() for version, own in self._counts.items()}
        if self._writer is not None:
            self._writer.close()
            self._file.flush()
            made["journal"] = self._file
        return made


class Watch:
    """One worker's. Only the event loop changes the shared counts."""

    def __init__(self, settings: Settings, shared: Shared, metrics: Metrics) -> None:
        self._metrics, self._most_bytes, self.window = metrics, int(settings.journal_buffer), settings.traffic_window
        self._everyone, self._own = shared.traffic, shared.traffic[shared.worker]
        self._own.take_over()
        self._journal: Journal | None = None
        if settings.journal is not None:
            from logitd.monitoring import journal

            self._journal = journal.Journal(settings)
        self._to_count, self._to_keep = _Buffer(list), _Buffer(list)
        self.rows = defaultdict[Watched, int](int)
        """How many each version has scored since the buffer was emptied."""
        self._buffered = 0
        self._unwritten, self._unwritten_bytes = deque[_Unwritten](), 0
        self._draining, self._writing, self._is_up = asyncio.Lock(), asyncio.Lock(), True

    def wants(self, watched: Watched) -> bool:
        """Whether a version's next rows are to be looked at, and not only added to `rows`."""
        return self._journal is not None or time.time() >= watched.counted_until

    def add(self, rules: Rules, observation: Observation, size: int) -> None:
        """Take a request's rows, whose body had `size` bytes. This is all that scoring waits for."""
        watched, rows, (now,) = rules.watched, len(observation.probabilities), observation.times
        self.rows[watched] += rows
        if now >= watched.counted_until:
            affordable = watched.afford(rows, now)
            self._to_count[rules].append(observation if rows == affordable else sampled(observation, affordable))
        if self._journal is not None:
            self._keep(rules, observation, rows, size + observation.read.numbers.nbytes)

    def add_row(self, rules: Rules, scored: ScoredRow, key: str | None, request_id: bytes, size: int) -> None:
        """Take a request's only row."""
        watched, now = rules.watched, time.time()
        self.rows[watched] += 1
        if now >= watched.counted_until:
            watched.afford(1, now)
            self._to_count[rules].append((scored, key, request_id, now))
        if self._journal is not None:
            self._keep(rules, (scored, key, request_id, now), 1, size)

    def _keep(self, rules: Rules, observation: Observation | LoneRow, rows: int, size: int) -> None:
        if (buffered := self._buffered + _BYTES_OF_A_REQUEST + size) > self._most_bytes:
            self._metrics.add("journal_dropped", rules.watched.name, amount=rows)
        else:
            self._buffered = buffered
            self._to_keep[rules].append(observation)

    def absorb(self, watched: Watched, rows: int, found: Digest, started: float) -> None:
        """Take what a child made of a heavy request. Its table is a Parquet file."""
        self.rows[watched] += rows
        self._note(watched, found)
        if found.table and self._journal is not None:
            from logitd.monitoring.journal import day_of, from_parquet

            day, size = day_of(started), len(found.table)
            if size < _SMALL_FILE:
                self._queue(watched.name, from_parquet(found.table))
            else:
                file = self._journal.new_file("predictions", watched.name, day)
                self._hold(_Unwritten(watched.name, day, rows, size, found.table, file))

    async def run(self) -> None:
        """Keep counting and writing. Each goes at its own pace, so that a journal that hangs stops no counts."""

        async def every(seconds: float, work: Any) -> None:
            while True:
                await asyncio.sleep(seconds)
                try:
                    # What has been taken out of the buffer must not be lost to the server's shutting down.
                    await asyncio.shield(work())
                except Exception:
                    logs.log_crash()

        await asyncio.gather(every(_TICK_SECONDS, self.drain), every(_WRITE_SECONDS, self._write))

    async def drain(self, *, everyones: bool = False) -> None:
        """Empty the buffer, and perhaps give this server's other workers the time to empty theirs."""
        if everyones and self._everyone[1:]:
            await asyncio.sleep(1.5 * _TICK_SECONDS)
        async with self._draining:
            rows, to_count, to_keep = self.rows, self._to_count, self._to_keep
            if not rows:
                return
            self.rows, self._to_count, self._to_keep, self._buffered = (
                defaultdict(int),
                _Buffer(list),
                _Buffer(list),
                0,
            )
            for watched, found in await asyncio.to_thread(self._digested, rows, to_count, to_keep):
                self._note(watched, found)
                if found.table is not None:
                    self._queue(watched.name, found.table)

    def _digested(self, rows: dict[Watched, int], to_count: _Buffer, to_keep: _Buffer) -> list[tuple[Watched, Digest]]:
        found = []
        for rules, own in zip(to_keep, map(gathered, to_keep.values()), strict=True):
            try:
                found.append((rules.watched, digest(rules, own, counts=False, for_journal=True)))
            except Exception:  # which must cost no other model its rows
                logs.log_crash()
                self._metrics.add(
                    "journal_dropped", rules.watched.name, amount=sum(len(each.probabilities) for each in own)
                )
        with suppress(StoreError):  # a version's report may be out of reach
            for watched, count in rows.items():
                versions = filter(None, (watched, watched.challenger))
                found.append((watched, Digest({own.version: own.counts.of_rows(count) for own in versions}, 0, None)))
            for rules, own in zip(to_count, map(gathered, to_count.values()), strict=True):
                counted = digest(rules, own, counts=True, for_journal=False)
                found.append((rules.watched, counted if self._journal is None else counted._replace(failed=0)))
        return found

    def _note(self, watched: Watched, found: Digest) -> None:
        if found.failed:
            self._metrics.add("challenger_failed", watched.name, amount=found.failed)
        slot = self._slot()
        for version, counts in found.counts.items():
            if (
                ring := self._own.array((watched.name, str(version), str(len(counts))), _SLOTS * (1 + len(counts)))
            ) is not None:
                own = ring.reshape(_SLOTS, -1)[slot % _SLOTS]
                if own[0] != slot:
                    own[1:], own[0] = 0.0, slot
                own[1:] += counts

    def _slot(self) -> int:
        return int(time.time() * _SLOTS / self.window)

    def traffic(self, versions: list[Watched], *, is_challenger: bool = False) -> list[VersionTraffic]:
        """Add up the window over all workers."""
        sums: dict[tuple[str, ...], Array] = {_key(own): np.zeros(own.counts.size) for own in versions}
        for key, ring in (entry for counters in self._everyone for entry in counters.arrays() if entry[0] in sums):
            slots = ring.reshape(_SLOTS, -1)
            sums[key] += slots[slots[:, 0] > self._slot() - _SLOTS, 1:].sum(axis=0)
        return [own.counts.described(own.version, sums[_key(own)], is_challenger=is_challenger) for own in versions]

    def _queue(self, model: str, table: Any) -> None:
        from logitd.monitoring.journal import by_day

        for day, rows in by_day(table):
            self._hold(_Unwritten(model, day, len(rows), rows.nbytes, rows))

    def _hold(self, rows: _Unwritten) -> None:
        if self._unwritten and self._unwritten_bytes + rows.size > self._most_bytes:
            self._metrics.add("journal_dropped", rows.model, amount=rows.rows)
        else:
            self._unwritten.append(rows)
            self._unwritten_bytes += rows.size

    async def _write(self) -> None:
        async with self._writing:
            waiting = sorted(self._unwritten, key=lambda own: own.model)
            for _, group in groupby(waiting, lambda own: (own.model, own.day, own.file or own.content.schema)):
                parts = list(group)
                try:
                    await asyncio.to_thread(self._put, parts)
                except StoreError as error:
                    self._metrics.add("journal_failures")
                    if self._is_up:
                        _log.error("%s", error, extra={"code": "journal_unavailable"})
                    self._is_up = False
                    return
                written = set(map(id, parts))
                self._unwritten = deque(own for own in self._unwritten if id(own) not in written)
                self._is_up, self._unwritten_bytes = True, self._unwritten_bytes - sum(own.size for own in parts)
                self._metrics.add("journal_rows", parts[0].model, amount=sum(own.rows for own in parts))

    def _put(self, parts: list[_Unwritten]) -> None:
        assert self._journal is not None
        first = parts[0]
        if first.file:
            self._journal.write(first.file, first.content)
        else:
            self._journal.append(first.model, first.day, [own.content for own in parts])

    @property
    def unwritten_rows(self) -> int:
        """How many rows wait for the journal."""
        return sum(own.rows for own in self._unwritten)

    async def flush(self, *, everyones: bool = False) -> None:
        """Bring the journal up to date with this worker's rows, or with those of all this server's workers."""
        if everyones and self._everyone[1:]:
            await asyncio.sleep(1.5 * (_TICK_SECONDS + _WRITE_SECONDS))
        await self.drain()
        await self._write()

    async def close(self) -> None:
        """Write what is left."""
        await self.flush()
        if self._unwritten:
            _log.error(
                "%d rows could not be written to the journal",
                self.unwritten_rows,
                extra={"code": "journal_unavailable"},
            )
