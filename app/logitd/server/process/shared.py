"""The memory that one server's workers share. It is made before they are forked, and has no file to clean up."""

import mmap
import secrets
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import orjson

from logitd.arrays import Array

Key = tuple[str, ...]
_VALUES, _TRAFFIC_VALUES = 2**20, 2**24
_DIRECTORY_BYTES = 2**23
_MOST_PER_KEY = 64
_STAMPS = 4096
ANY_MODEL = ""


class Counters:
    """One worker's numbers, which it alone writes and any worker reads. Its successor carries them on."""

    def __init__(self, size: int = _VALUES) -> None:
        self._directory = mmap.mmap(-1, _DIRECTORY_BYTES)
        # The first number is the directory's length. The next few take what comes when all the rest are used up.
        self.values = memoryview(mmap.mmap(-1, 8 * size)).cast("d")
        self._places: dict[Key, int] = {}
        self._free = 1 + _MOST_PER_KEY
        self._lock = threading.Lock()

    def _entries(self) -> Iterator[tuple[Key, int, int]]:
        for key, start, size in map(orjson.loads, self._directory[: int(self.values[0])].splitlines()):
            yield tuple(key), start, size

    def take_over(self) -> None:
        """Become the writer."""
        for key, start, size in self._entries():
            self._places[key], self._free = start, start + size

    def place(self, key: Key, size: int = 1) -> int:
        """Return where a key's numbers begin in `values`."""
        if (known := self._places.get(key)) is not None:
            return known
        with self._lock:
            if key in self._places:
                return self._places[key]
            line, end = orjson.dumps([key, self._free, size]) + b"\n", int(self.values[0])
            if self._free + size > len(self.values) or end + len(line) > _DIRECTORY_BYTES:
                return 1
            self._directory[end : end + len(line)] = line
            self.values[0] = end + len(line)
            self._places[key], self._free = self._free, self._free + size
            return self._places[key]

    def array(self, key: Key, size: int) -> Array | None:
        """Return a key's numbers, to be changed in place; or None if there is no room for them."""
        start = self.place(key, size)
        return np.asarray(self.values[start : start + size]) if key in self._places else None

    def arrays(self) -> Iterator[tuple[Key, Array]]:
        """Give every key's numbers, without copying them."""
        return ((key, np.asarray(self.values[start : start + size])) for key, start, size in self._entries())

    def read(self) -> Iterator[tuple[Key, list[float]]]:
        """Give every key's numbers."""
        for key, start, size in self._entries():
            yield key, list(map(float, self.values[start : start + size]))


class Stamps:
    """A number for each model, which changes when a worker has written to it. Two models may share one."""

    def __init__(self, memory: mmap.mmap | bytearray) -> None:
        self._numbers = memoryview(memory).cast("Q")

    def __getitem__(self, name: str) -> int:
        # Workers are forks, so they hash alike.
        return self._numbers[hash(name) % _STAMPS]

    def change(self, name: str) -> None:
        """Tell every worker of a write. The number is random, since two that counted up at once would lose a step."""
        for changed in (name, ANY_MODEL):
            self._numbers[hash(changed) % _STAMPS] = secrets.randbits(64)

    def copy(self) -> "Stamps":
        """Return them as they are now."""
        return Stamps(bytearray(self._numbers))


@dataclass(frozen=True)
class Shared:
    """A worker's view of it."""

    stamps: Stamps
    counters: list[Counters]
    traffic: list[Counters]
    had_events: mmap.mmap
    """One byte, set once any worker has found events in the store. A worker that replaces another learns it here."""
    worker: int = 0

    @classmethod
    def among(cls, workers: int) -> "Shared":
        """Make it."""
        return cls(
            Stamps(mmap.mmap(-1, 8 * _STAMPS)),
            [Counters() for _ in range(workers)],
            [Counters(_TRAFFIC_VALUES) for _ in range(workers)],
            mmap.mmap(-1, 1),
        )
