"""A solver sees only sums over blocks of rows. This is that protocol, and the source that holds its rows in memory."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from logitd.arrays import Array, Indices, stacked, taken
from logitd.parallel import map_blocks, row_blocks
from logitd.regression.design import Design

_FEW_CATEGORIES = 3


class Summable(Protocol):
    """What a block's work returns."""

    def __add__(self, other: Any, /) -> Self: ...


Sum = TypeVar("Sum", bound=Summable)


class Block(NamedTuple):
    """Encoded rows with their 0/1 outcomes and, unless all are 1, their weights."""

    design: Design
    outcomes: Array
    weights: Array | None = None
    factors: Array | None = None
    """The part of each weight that comes from sampling. The rest counts copies of the row."""

    def take(self, rows: slice | Indices) -> "Block":
        """Select rows."""
        return Block(self.design.take(rows), self.outcomes[rows], taken(self.weights, rows), taken(self.factors, rows))

    @staticmethod
    def joined(parts: Sequence["Block"]) -> "Block":
        """Put parts together."""
        designs, outcomes, weights, factors = zip(*parts, strict=True)
        return Block(Design.joined(designs), np.concatenate(outcomes), stacked(weights), stacked(factors))

    def copies(self) -> Array:
        """Return `copies` for every row."""
        return np.ones(len(self.outcomes)) if (own := copies(self.weights, self.factors)) is None else own

    def weighted(self, values: Array) -> Array:
        """Multiply a value per row by the row's weight."""
        return values if self.weights is None else values * self.weights


def copies(weights: Array | None, factors: Array | None) -> Array | None:
    """Return how many rows each stands for, unless all stand for one: its weight, less the part from sampling."""
    return weights if weights is None or factors is None else weights / factors


class Source(Protocol):
    """The training rows, wherever they are."""

    @property
    def rows(self) -> int:
        """The number of rows, unweighted."""

    def total(self, work: Callable[[Block], Sum]) -> Sum:
        """Add up `work` over all blocks, in a fixed order."""

    def map(self, change: Callable[[Block], Block]) -> "Source":
        """Make other rows out of these."""

    def typical(self) -> Design:
        """Return a few rows from all over the table."""


class MemorySource:
    """Rows in memory, walked on a thread per core."""

    def __init__(self, whole: Block) -> None:
        self.whole = whole
        self.rows, width = whole.design.numbers.shape
        # Each block has a table to fill for every two categories, however short it is.
        stretch = 1.5 if len(whole.design.codes) > _FEW_CATEGORIES else 1.0
        self._blocks = [whole.take(rows) for rows in row_blocks(self.rows, width, stretch)]

    def total(self, work: Callable[[Block], Sum]) -> Sum:
        """Add up `work` over all blocks, in a fixed order."""
        return reduce(lambda left, right: left + right, map_blocks(work, self._blocks))

    def map(self, change: Callable[[Block], Block]) -> "MemorySource":
        """Make other rows out of these."""
        return MemorySource(change(self.whole))

    def typical(self) -> Design:
        """Return a few rows from all over the table."""
        return self.whole.design.take(slice(None, None, max(self.rows // 64, 1)))


class WidenedSource:
    """Rows whose many further columns are made anew for each block, since they would fill the memory."""

    def __init__(self, narrow: Source, widen: Callable[[Design], Design]) -> None:
        self._narrow, self._widen, self.rows = narrow, widen, narrow.rows
        self._typical = widen(narrow.typical())

    def total(self, work: Callable[[Block], Sum]) -> Sum:
        """Add up `work` over all blocks, in a fixed order."""
        return self._narrow.total(partial(_widened_total, self._widen, self._typical.numbers.shape[1], work))

    def map(self, change: Callable[[Block], Block]) -> "WidenedSource":
        """Make other rows out of these. `change` sees them without the further columns."""
        return WidenedSource(self._narrow.map(change), self._widen)

    def typical(self) -> Design:
        """Return a few rows from all over the table."""
        return self._typical


def widened(widen: Callable[[Design], Design], block: Block) -> Block:
    """Give a block its further columns."""
    return block._replace(design=widen(block.design))


def _widened_total(widen: Callable[[Design], Design], width: int, work: Callable[[Block], Sum], block: Block) -> Sum:
    sums = (work(widened(widen, block.take(rows))) for rows in row_blocks(len(block.outcomes), width))
    return reduce(lambda left, right: left + right, sums)
