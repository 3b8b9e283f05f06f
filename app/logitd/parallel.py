"""Spreads blocks of rows over the cores that this process may use."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# About 5 MB: a block stays in cache through all its steps, and Python's cost per call stays small beside them.
_BLOCK_CELLS = 600_000
_LONG_COLUMN = 70_000
# Whether this thread does its blocks by itself. The pool's do, or all could be waiting for work that none is free for.
_is_alone = ContextVar("is_alone", default=False)


@cache
def core_count() -> int:
    """Count the usable cores, allowing for affinity and a container's CPU quota."""
    import joblib

    return int(joblib.cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "logitd-block", _is_alone.set, (True,))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def row_blocks(rows: int, width: int, stretch: float = 1.0) -> list[slice]:
    """Cut rows into even, cache-sized blocks. The cuts ignore the core count, so sums do not depend on it."""
    count = -(-rows // int(stretch * min(max(_BLOCK_CELLS // max(width, 1), 2048), 65_536)))
    if count <= 1:
        return [slice(0, rows)]
    size = -(-rows // (count + count % 2))
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def map_blocks(work: Callable[[Item], Result], blocks: Sequence[Item]) -> Iterator[Result]:
    """Work on each block, on a thread per core, and give the results in order."""
    return map(work, blocks) if len(blocks) == 1 or _is_alone.get() else _pool().map(work, blocks)


@contextmanager
def on_this_thread() -> Iterator[None]:
    """Spread no blocks, since the other cores have such work of their own."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


def map_columns(work: Callable[[Item], Result], columns: Sequence[Item], rows: int) -> list[Result]:
    """Work on each of some columns, on threads if they are long enough to be worth it."""
    return list(map_blocks(work, columns) if rows > _LONG_COLUMN else map(work, columns))


def map_waits(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Do work that mostly waits for a store, many items at a time."""
    if len(items) < 4:
        return [work(item) for item in items]
    with ThreadPoolExecutor(8, thread_name_prefix="logitd-wait") as pool:
        return list(pool.map(work, items))


def map_fits(work: Callable[[Item], Result], items: Sequence[Item], cells: int) -> list[Result]:
    """Run fits of so many cells each on a thread per core. Tiny ones gain nothing, and huge ones fill the cores."""
    if len(items) < 2 or not 200_000 < cells < 20_000_000:
        return [work(item) for item in items]
    with ThreadPoolExecutor(core_count(), thread_name_prefix="logitd-fit") as pool:
        return list(pool.map(work, items))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The limit is process-wide, so fits that overlap share it and the last one out lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._restore.enter_context(_blas().limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


single_threaded_blas = _BlasLimit()
