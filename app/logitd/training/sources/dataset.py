"""Training rows in a dataset: in scratch files or on workers. Changes to them are put off until a sum is wanted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from logitd.regression.blocks import Block, MemorySource, Source, Sum
from logitd.regression.design import Design
from logitd.training.examples import Changed, Piece, Pieces

Result = TypeVar("Result")
Reader = Callable[[], Iterator[Any]]
# A pass over so few takes less time than asking for it does.
_GATHERED_CELLS = 2**21


class Dataset(Protocol):
    """Items in a fixed order, too many for this process's memory."""

    def each(self, work: Callable[[Any], Result]) -> Iterator[Result]:
        """Work on each item where it lies, and give the results in order."""

    def kept(self, change: Callable[[Any], Any]) -> "Dataset":
        """Change each item once, and keep what comes of it, unless that is None."""


def same(item: Result) -> Result:
    """Change nothing."""
    return item


def _through(changes: tuple[Callable[[Any], Any], ...], item: Any) -> Any:
    return reduce(lambda value, change: change(value), changes, item)


@dataclass(frozen=True)
class DatasetPieces(Pieces[Piece]):
    """Pieces in a dataset."""

    dataset: Dataset
    changes: tuple[Callable[[Any], Any], ...] = ()
    in_memory = False

    def map(self, change: Callable[[Piece], Changed]) -> Pieces[Changed]:
        return DatasetPieces(self.dataset, (*self.changes, change))

    def total(self, work: Callable[[Piece], Sum]) -> Sum:
        sums = self.dataset.each(partial(_through, (*self.changes, work)))
        total: Sum = reduce(lambda left, right: left + right, (own for own in sums if own is not None))
        return total

    def kept(self, change: Callable[[Piece], Changed]) -> Pieces[Changed]:
        return DatasetPieces(self.dataset.kept(partial(_through, (*self.changes, change))))

    def source(self, encode: Callable[[Piece], Block]) -> Source:
        return _DatasetSource(DatasetPieces(self.dataset, (*self.changes, encode)))


def _over_blocks(work: Callable[[Block], Sum], piece: Block) -> Any:
    return MemorySource(piece).total(work) if len(piece.outcomes) else None


def _listed(piece: Block) -> list[Block]:
    return [piece]


def _glimpse(piece: Block) -> list[tuple[int, Design]]:
    rows = len(piece.outcomes)
    return [(rows, piece.design.take(np.arange(0, rows, max(rows // 8, 1))))]


class _DatasetSource:
    def __init__(self, blocks: Pieces[Block]) -> None:
        self._blocks = blocks
        counts, glimpses = zip(*blocks.total(_glimpse), strict=True)
        self.rows, self._typical = sum(counts), Design.joined(glimpses)

    def total(self, work: Callable[[Block], Sum]) -> Sum:
        total: Sum = self._blocks.total(partial(_over_blocks, work))
        return total

    def map(self, change: Callable[[Block], Block]) -> Source:
        # They are kept, or each pass over a sample would read all the rows.
        changed = _DatasetSource(blocks := self._blocks.kept(change))
        if changed.rows * (changed.typical().numbers.shape[1] + len(changed.typical().codes)) > _GATHERED_CELLS:
            return changed
        return MemorySource(Block.joined(blocks.total(_listed)))

    def typical(self) -> Design:
        return self._typical
