"""Summaries of raw rows. They add up over blocks, and a schema is learnt from them alone."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce

import numpy as np

from logitd.arrays import Array, dot, taken
from logitd.parallel import map_blocks, map_columns, row_blocks
from logitd.tables.rows import Rows

_ROWS_SIDE_BY_SIDE = 32


@dataclass(frozen=True, eq=False)
class NumberSummary:
    """Per numeric column: the extremes (NaN if it is all null), the weighted sum, and the weight of its nulls."""

    weight: float
    low: Array
    high: Array
    sums: Array
    missing: Array

    def __add__(self, other: "NumberSummary") -> "NumberSummary":
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return NumberSummary(
            self.weight + other.weight, low, high, self.sums + other.sums, self.missing + other.missing
        )


@dataclass(frozen=True, eq=False)
class Summary:
    """All that a schema needs to know about some rows."""

    numbers: NumberSummary
    levels: list[Counter[str | None]]
    """Per text column, the weight of each value."""

    def __add__(self, other: "Summary") -> "Summary":
        levels = [left + right for left, right in zip(self.levels, other.levels, strict=True)]
        return Summary(self.numbers + other.numbers, levels)

    def narrowed(self, numbers: list[int], texts: list[int]) -> "Summary":
        """Keep some of the columns."""
        own = self.numbers
        columns = (values[numbers] for values in (own.low, own.high, own.sums, own.missing))
        return Summary(NumberSummary(own.weight, *columns), [self.levels[index] for index in texts])


def summarise(rows: Rows, weights: Array | None, uncounted: Collection[int] = ()) -> Summary:
    """Summarise rows in one pass. The texts in `uncounted` get no totals."""
    blocks = row_blocks(*rows.numbers.shape)
    parts = map_blocks(lambda block: summarise_block(rows.numbers[block], taken(weights, block)), blocks)
    levels = map_columns(
        lambda at: Counter({} if at in uncounted else rows.texts[at].totals(weights)),
        range(len(rows.texts)),
        len(rows.numbers),
    )
    return Summary(reduce(NumberSummary.__add__, parts), levels)


def summarise_block(block: Array, weights: Array | None) -> NumberSummary:
    """Summarise a block of numbers that fits in cache."""
    weights, missing = np.ones(len(block)) if weights is None else weights, np.zeros(block.shape[1])
    with np.errstate(all="ignore"):  # infinities show in the extremes, and are refused there
        sums = dot(weights, block)
        if (gappy := np.flatnonzero(np.isnan(sums))).size:
            columns = block[:, gappy]
            nulls = np.isnan(columns)
            missing[gappy] = np.dot(weights, nulls)
            sums[gappy] = np.dot(weights, np.where(nulls, 0.0, columns))
    return NumberSummary(float(weights.sum()), _extreme(np.fmin, block), _extreme(np.fmax, block), sums, missing)


def _extreme(which: np.ufunc, block: Array) -> Array:
    rows, width = block.shape
    whole = rows - rows % _ROWS_SIDE_BY_SIDE
    if whole and width and block.flags.c_contiguous:
        # NumPy's reduction is fast only along long rows, so many short ones are laid end to end.
        wide = which.reduce(block[:whole].reshape(-1, _ROWS_SIDE_BY_SIDE * width), axis=0)
        block = np.concatenate([wide.reshape(-1, width), block[whole:]])
    extremes: Array = which.reduce(block, axis=0, initial=np.nan)
    return extremes
