"""Shelves on a Dask cluster. Workers read and keep the rows; only θ and sums travel."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import distributed
import numpy as np

from logitd.errors import LogitdError, UnavailableError
from logitd.parallel import single_threaded_blas
from logitd.streaming.scattered import Result, Shelf, same

_PATIENCE_SECONDS = 8
_WORKERLESS_SECONDS = 60
_GATHERED_AT_ONCE = 128


class LostRowsError(UnavailableError):
    """A worker died with rows that only the sender can give again."""


class _Bundle(list[Any]):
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


def _read(reader: Callable[..., Iterable[Any]], *arguments: Any) -> _Bundle:
    return _Bundle(reader(*arguments))


def _work(work: Callable[[Any], Any], items: Any) -> _Bundle:
    with single_threaded_blas():
        return _Bundle(result for result in map(work, items() if callable(items) else items) if result is not None)


@dataclass(frozen=True)
class ClusterShelf:
    """Each of `bundles` is a future of some items, or a function with which any worker can read them."""

    client: Any
    bundles: list[Any]

    def _submit(self, work: Callable[[Any], Any]) -> list[Any]:
        return list(self.client.map(_work, [work] * len(self.bundles), self.bundles, pure=False, key="logitd"))

    def each(self, work: Callable[[Any], Result]) -> Iterator[Result]:
        futures = self._submit(work)
        while futures:
            batch, futures = futures[:_GATHERED_AT_ONCE], futures[_GATHERED_AT_ONCE:]
            self._wait(batch)
            for results in self.client.gather(batch):
                yield from results

    def _wait(self, futures: list[Any]) -> None:
        """Dask would wait for ever for a worker to come back."""
        for future in futures:
            while not future.done():
                try:
                    future.exception(timeout=_PATIENCE_SECONDS)
                except TimeoutError:
                    _require_workers(self.client, _WORKERLESS_SECONDS)

    def kept(self, change: Callable[[Any], Any]) -> Shelf:
        # The scheduler remembers how each was made, and makes it again if its worker dies.
        return ClusterShelf(self.client, self._submit(change))


def _require_workers(client: Any, seconds: float) -> None:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError:
        raise UnavailableError("The Dask cluster has no workers; start some with dask worker.", "no_workers") from None


def current_client() -> Any:
    """Return the client that the user has made, if there is one."""
    try:
        return distributed.default_client()  # type: ignore[no-untyped-call]
    except ValueError:
        return None


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """Give a client for a scheduler's address, or pass one through. What goes wrong there gets a plain message."""
    try:
        own = isinstance(cluster, str)
        client: Any = distributed.Client(cluster, timeout=_PATIENCE_SECONDS, set_as_default=False) if own else cluster  # type: ignore[no-untyped-call]
    except (OSError, ValueError, RuntimeError) as error:
        raise UnavailableError(
            f"Cannot reach the Dask scheduler at {cluster}: {error}", "cluster_unreachable"
        ) from None
    try:
        _require_workers(client, _PATIENCE_SECONDS / 2)
        yield client
    except (CancelledError, distributed.KilledWorker) as error:
        raise LostRowsError(f"The Dask cluster lost part of the job: {str(error)[:200]}", "cluster_failed") from None
    except ModuleNotFoundError as error:
        raise LogitdError(
            f"The Dask workers lack {error.name}; install the same logitd on each.", "cluster_failed"
        ) from None
    except (OSError, RuntimeError) as error:
        raise UnavailableError(f"The Dask cluster failed: {str(error)[:200]}", "cluster_failed") from error
    finally:
        if own:
            client.close()


def read_on_workers(client: Any, readers: list[Callable[[], Iterator[Any]]], *, again: bool) -> Shelf:
    """Have the workers read. Unless reading `again` is cheap, they keep what they read."""
    shelf = ClusterShelf(client, readers)
    return shelf if again else shelf.kept(same)


def send_to_workers(client: Any, items: Iterable[Any]) -> Shelf:
    """Deal out what only this process can read."""
    bundles = []
    for number, item in enumerate(items):
        workers = sorted(client.nthreads())
        bundles += client.scatter(
            [_Bundle([item])], workers=[workers[number % len(workers)]] if workers else None, hash=False
        )
    return ClusterShelf(client, bundles)


def adopt_partitions(client: Any, partitions: list[Any], readers: list[Callable[[Any], Iterable[Any]]]) -> Shelf:
    """Read each partition of a Dask frame on the worker that computes it."""
    return ClusterShelf(client, list(client.map(_read, readers, client.compute(partitions), pure=False, key="logitd")))
