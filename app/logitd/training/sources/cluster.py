"""Datasets on a Dask cluster. Workers read and keep the rows; what travels is θ, sums and some MB of rows."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import distributed
import numpy as np

from logitd.errors import InvalidInputError, InvalidOptionError, LogitdError, UnavailableError
from logitd.parallel import on_this_thread, single_threaded_blas
from logitd.training.sources.dataset import Dataset, Reader, Result, same
from logitd.training.sources.extents import Piece

_PATIENCE_SECONDS = 6
_FIRST_WORKER_SECONDS = 6
_WORKERLESS_SECONDS = 60
_SCALING_SECONDS = 600
_GATHERED_AT_ONCE = 32
_TASKS_A_THREAD, _PIECES_A_TASK = 4, 4
_PIECES_A_KEPT_TASK = 32
# So many times the size of the cells: they are held twice while they are decoded, and shares can be uneven.
_AMPLE_MEMORY = 8


class LostRowsError(UnavailableError):
    """A worker died with rows that only the sender can give again."""

    code = "cluster_failed"


class _Partition(list[Any]):
    """One task's items, which can tell Dask how much memory they take."""

    def __sizeof__(self) -> int:
        return sum(map(_weight, self))


def _weight(item: Any, depth: int = 0) -> int:
    if isinstance(item, np.ndarray):
        return item.nbytes
    if hasattr(item, "estimated_size"):
        return int(item.estimated_size())
    members = item if isinstance(item, tuple | list) else getattr(item, "__dict__", {}).values()
    return sys.getsizeof(item) + sum(_weight(member, depth + 1) for member in members if depth < 5)


def _read(reader: Callable[..., Iterable[Any]], *arguments: Any) -> _Partition:
    return _Partition(reader(*arguments))


def _work(work: Callable[[Any], Any], items: Any, *, alone: bool) -> _Partition:
    with single_threaded_blas(), on_this_thread() if alone else nullcontext():
        return _Partition(result for result in map(work, items() if callable(items) else items) if result is not None)


@dataclass(frozen=True)
class ClusterDataset:
    """Each of `partitions` is a future of some items, or a function with which any worker can read them."""

    client: Any
    partitions: list[Any]
    fills_cluster: bool = False
    """Whether there is a partition for each of the workers' threads."""

    def _submit(self, work: Callable[[Any], Any]) -> list[Any]:
        works = [work] * len(self.partitions)
        return list(self.client.map(_work, works, self.partitions, pure=False, key="logitd", alone=self.fills_cluster))

    def each(self, work: Callable[[Any], Result]) -> Iterator[Result]:
        futures = self._submit(work)
        while futures:
            batch, futures = futures[:_GATHERED_AT_ONCE], futures[_GATHERED_AT_ONCE:]
            for future in batch:
                self._wait(future)
            for results in self.client.gather(batch):
                yield from results

    def _wait(self, future: Any) -> None:
        """Dask would wait for ever for a worker to come back, and report any fault rather than the table's first."""
        while not future.done():
            try:
                future.exception(timeout=_PATIENCE_SECONDS)
            except TimeoutError:
                _require_workers(self.client, _WORKERLESS_SECONDS)
        if future.status != "finished":
            future.result()

    def kept(self, change: Callable[[Any], Any]) -> Dataset:
        # The scheduler remembers how each was made, and makes it again if its worker dies.
        return replace(self, partitions=self._submit(change))


def _require_workers(client: Any, seconds: float) -> None:
    """Unlike `wait_for_workers`, this also gives up on a scheduler that has stopped answering."""
    if _has_workers(client):
        return
    # An adaptive cluster starts workers only while a task is waiting for one.
    demand, start = client.submit(int, pure=False), time.monotonic()
    try:
        while not _has_workers(client):
            waited = time.monotonic() - start
            if waited > seconds and (waited > _SCALING_SECONDS or not _may_grow(client)):
                raise UnavailableError("The Dask cluster has no workers; start some with dask worker.", "no_workers")
            time.sleep(0.1)
    finally:
        demand.release()


def _has_workers(client: Any) -> bool:
    return bool(client.sync(client.scheduler.ncores, callback_timeout=_WORKERLESS_SECONDS))


def _may_grow(client: Any) -> bool:
    """Whether a cluster manager may be starting workers, which takes minutes on Kubernetes or in a batch queue."""
    if isinstance(client.cluster, distributed.SpecCluster):
        return bool(client.cluster.plan or getattr(client.cluster, "_adaptive", None))
    # Dask's managers leave this note on their scheduler.
    note = {"keys": ["cluster-manager-info"], "default": None, "callback_timeout": _WORKERLESS_SECONDS}
    return client.cluster is not None or bool(client.sync(client.scheduler.get_metadata, **note))


def current_client() -> Any:
    """Return the client that the user has made, if there is one."""
    try:
        return distributed.default_client()  # type: ignore[no-untyped-call]
    except ValueError:
        return None


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs, with tracebacks, the faults that become one-line errors here."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado", "asyncio")]
    with ExitStack() as restore:
        for logger in loggers:
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


class _Client(distributed.Client):
    def start(self, **arguments: Any) -> None:
        try:
            # Dask's timeout leaves out the handshake, so it would wait for ever at a port that accepts and is silent.
            super().start(callback_timeout=_PATIENCE_SECONDS + 1, **arguments)  # type: ignore[no-untyped-call]
        except Exception:
            self.leave()
            raise

    def leave(self) -> None:
        """Close, without the long wait and the traceback that Dask has for a client that never connected."""
        with suppress(OSError):
            self.close(timeout=1)  # type: ignore[no-untyped-call]
        self.status = "closed"


@contextmanager
def _own_client(cluster: Any) -> Iterator[Any]:
    address = getattr(cluster, "scheduler_address", cluster)
    if not isinstance(address, str):
        raise InvalidOptionError(
            f"cluster must be a scheduler's address, a Dask cluster or a Dask client, not {type(cluster).__name__}."
        )
    with _quiet():
        try:
            client: Any = _Client(cluster, timeout=_PATIENCE_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, RuntimeError) as error:
            message = f"Cannot reach the Dask scheduler at {address}: {_brief(error)}."
            raise UnavailableError(message, "cluster_unreachable") from None
        try:
            yield client
        finally:
            client.leave()


def _brief(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200].rstrip(".") or "it does not answer"


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """Give a client for an address or a cluster, or pass one through. What goes wrong there gets a plain message."""
    with nullcontext(cluster) if isinstance(cluster, distributed.Client) else _own_client(cluster) as client:
        try:
            _require_workers(client, _FIRST_WORKER_SECONDS)
            yield client
        except LogitdError as error:
            if error.code != "unreadable_file":
                raise
            raise InvalidInputError(f"{error} Each Dask worker must find it at that path.", error.code) from None
        except ModuleNotFoundError as error:
            message = f"The Dask workers lack {error.name}; install the same logitd on each."
            raise LogitdError(message, "cluster_failed") from None
        except Exception as error:
            if client.status != "running":
                message = "The Dask scheduler went away during the fit; start it, and train again."
                raise UnavailableError(message, "cluster_failed") from None
            if isinstance(error, CancelledError | distributed.KilledWorker):
                raise LostRowsError(f"The Dask cluster lost part of the job: {_brief(error)}.") from None
            if isinstance(error, OSError | RuntimeError):
                raise UnavailableError(f"The Dask cluster failed: {_brief(error)}.", "cluster_failed") from error
            raise


def read_on_workers(client: Any, readers: Sequence[Reader]) -> Dataset:
    """Have the workers read, and keep what they read."""
    return ClusterDataset(client, list(readers)).kept(same)


def read_ranges_on_workers(client: Any, readers: Sequence[Reader], size: float, budget: int) -> Dataset:
    """Have the workers read pieces that can be read again cheaply, whose cells take `size` bytes in all.

    They keep them only if they have ample memory, since that holds the unused columns too. Workers without a limit
    are taken to have `budget` between them.
    """
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    threads = sum(worker["nthreads"] for worker in workers) or 1
    # Tasks are dealt by threads, however little memory a worker has.
    by_thread = (worker["memory_limit"] / worker["nthreads"] or budget / threads for worker in workers)
    is_ample = size * _AMPLE_MEMORY < threads * min(by_thread, default=0)
    most = _PIECES_A_KEPT_TASK if is_ample else min(max(len(readers) // (_TASKS_A_THREAD * threads), 1), _PIECES_A_TASK)
    tasks = _in_even_tasks(readers, most, threads)
    dataset = ClusterDataset(client, tasks, fills_cluster=len(tasks) >= threads)
    return dataset.kept(_with_floats_joined) if is_ample else dataset


def _in_even_tasks(readers: Sequence[Reader], most: int, threads: int) -> list[Reader]:
    """Put up to `most` readers together, since a task takes the scheduler about as long as a pass over a piece."""
    tasks = min(threads * math.ceil(len(readers) / most / threads), len(readers))
    cuts = pairwise(len(readers) * task // tasks for task in range(tasks + 1))
    return [partial(_in_turn, readers[first:end]) for first, end in cuts]


def _with_floats_joined(piece: Piece) -> Piece:
    """Join a piece's floats as soon as it is read, so that it and its decoded rows share their memory."""
    piece.table.join_floats()
    return piece


def _in_turn(readers: Sequence[Reader]) -> Iterator[Any]:
    return (item for read in readers for item in read())


def send_to_workers(client: Any, readers: Sequence[Reader]) -> Dataset:
    """Deal out what only this process can read."""
    partitions = []
    for number, item in enumerate(item for read in readers for item in read()):
        # An adaptive cluster may have retired its idle workers while the item was read.
        _require_workers(client, _WORKERLESS_SECONDS)
        # Left to itself, Dask gives every lone item to the same worker.
        workers = sorted(client.nthreads())
        turn = [workers[number % len(workers)]] if workers else None
        partitions += client.scatter([_Partition([item])], workers=turn, hash=False)
    return ClusterDataset(client, partitions)


def adopt_partitions(client: Any, partitions: list[Any], readers: Sequence[Callable[[Any], Iterable[Any]]]) -> Dataset:
    """Read each partition of a Dask frame on the worker that computes it."""
    return ClusterDataset(
        client, list(client.map(_read, readers, client.compute(partitions), pure=False, key="logitd"))
    )
