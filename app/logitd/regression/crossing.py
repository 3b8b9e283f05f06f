"""Categories of few levels, crossed into one. A sum over rows then costs the same for all of them as for one."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitd.arrays import Array, Indices, spans, totals_by
from logitd.parallel import map_blocks, row_blocks
from logitd.sparse import Sparse

Crossed = NDArray[np.signedinteger[Any]]
"""A column for each crossing, with each row's combination of levels. The numbering runs on through the crossings."""

# The table of two crossings' combinations should stay small beside a block of rows.
_MOST_COMBINATIONS = 128
_MANY_CELLS, _MANY_COLUMNS = 50_000, 30
# From here on SciPy's one pass along the rows beats NumPy's pass for each crossing, and is worth its import.
_MANY_CODES = 100_000


class _Crossing:
    """One or more categories. Each combination of their levels has a code."""

    def __init__(self, members: Sequence[int], parts: Sequence[slice]) -> None:
        """`members` are places among the categories, whose `parts` of θ are given."""
        self._members, self._counts = members, [parts[at].stop - parts[at].start for at in members]
        self.size = math.prod(self._counts)
        self.positions = np.concatenate([np.arange(parts[at].start, parts[at].stop) for at in members])
        self._indicators = None
        """A row for each level, and a column for each combination."""
        if members[1:]:
            levels = np.indices(self._counts).reshape(len(members), -1).repeat(self._counts, axis=0)
            self._indicators = 1.0 * (levels == np.array([[own] for count in self._counts for own in range(count)]))

    def codes(self, categories: Sequence[Indices]) -> Indices:
        """Give each row its combination."""
        codes = categories[self._members[0]]
        for member, count in zip(self._members[1:], self._counts[1:], strict=True):
            codes = codes * count
            codes += categories[member]
        return codes

    def spread(self, theta: Array) -> Array:
        """Add up each combination's coefficients."""
        own = theta.take(self.positions, axis=0)
        return own if self._indicators is None else np.dot(self._indicators.T, own)

    def by_level(self, sums: NDArray[Any]) -> Array:
        """Turn sums for each combination into sums for each level."""
        return sums if self._indicators is None else np.dot(self._indicators, sums)

    def within(self, weights: NDArray[Any]) -> Array:
        """Turn each combination's weight into that of each two levels together."""
        return np.diag(weights) if self._indicators is None else np.dot(self._indicators * weights, self._indicators.T)


class Crossings:
    """The categories' part of the design, whose levels are in the order of `positions`.

    Rows must have no unseen level: it would count as another combination, and SciPy checks no bounds.
    """

    def __init__(self, parts: Sequence[slice]) -> None:
        """Take each category's part of θ."""
        self._crossings = [_Crossing(members, parts) for members in _packed([own.stop - own.start for own in parts])]
        self.positions = np.concatenate([own.positions for own in self._crossings])
        self._combinations = spans(own.size for own in self._crossings)
        self._levels = spans(len(own.positions) for own in self._crossings)
        self._size = self._combinations[-1].stop

    def crossed(self, categories: Sequence[Indices]) -> Crossed:
        """Cross the categories' codes: into rows of 32 bits for SciPy if they are many, else into columns for NumPy."""
        rows, count = len(categories[0]), len(self._crossings)
        if count == 1:
            return self._crossings[0].codes(categories)[:, None]
        are_many = rows * count > _MANY_CODES
        crossed: Crossed = np.empty((rows, count), np.int32) if are_many else np.empty((rows, count), np.intp, "F")

        def fill(block: slice) -> None:
            codes = [own[block] for own in categories]
            for column, crossing, span in zip(crossed[block].T, self._crossings, self._combinations, strict=True):
                column[:] = crossing.codes(codes) + span.start

        list(map_blocks(fill, row_blocks(rows, count)))
        return crossed

    def add_times(self, crossed: Crossed, theta: Array, product: Array) -> None:
        """Add X θ to a product."""
        effects = np.concatenate([own.spread(theta) for own in self._crossings])
        if _is_for_scipy(crossed):
            product += self._as_sparse(crossed).matrix() @ effects
            return
        for codes in crossed.T:
            product += effects.take(codes, axis=0)

    def transpose_times(self, crossed: Crossed, values: Array) -> Array:
        """Return Xᵀ v."""
        return self._by_level(self._totals(crossed, values))

    def sums_of_rows(self, crossed: Crossed, factors: Array, numbers: Array) -> Array:
        """Add up rows of numbers, each times its factor, for each level."""
        goes_by_rows = _is_for_scipy(crossed) or not numbers.flags.f_contiguous
        if numbers.shape[1] > _MANY_COLUMNS or (numbers.size > _MANY_CELLS and goes_by_rows):
            return self._by_level(self._as_sparse(crossed, factors).transpose_times(numbers))
        columns = [self._totals(crossed, column * factors) for column in numbers.T]
        return self._by_level(np.array(columns, float).reshape(-1, self._size).T)

    def write_cross_product(self, crossed: Crossed, weights: Array | None, product: Array) -> None:
        """Write Xᵀ W X into a matrix."""
        firsts = np.array([[span.start] for span in self._combinations])
        each = list(zip(self._crossings, self._levels, np.subtract(crossed.T, firsts, order="C"), strict=True))
        both = np.empty(len(crossed), np.intp)
        for index, (crossing, own, codes) in enumerate(each):
            pairs = None
            for other, span, others in each[:index]:
                np.add(np.multiply(others, crossing.size, out=both), codes, out=both)
                pairs = np.bincount(both, weights, other.size * crossing.size).reshape(other.size, -1)
                product[own, span] = by_pair = crossing.by_level(other.by_level(pairs).T)
                product[span, own] = by_pair.T
            # Any table of pairs has the crossing's own totals in its margin.
            totals = np.bincount(codes, weights, crossing.size) if pairs is None else pairs.sum(axis=0)
            product[own, own] = crossing.within(totals)

    def _as_sparse(self, crossed: Crossed, factors: Array | None = None) -> Sparse:
        """Return a column for each combination, in which a row has its factor or 1."""
        count = crossed.shape[1]
        values = _ones(crossed.size.bit_length())[: crossed.size] if factors is None else factors.repeat(count)
        return Sparse(np.arange(0, crossed.size + 1, count, dtype=crossed.dtype), crossed.ravel(), values, self._size)

    def _totals(self, crossed: Crossed, values: Array) -> Array:
        if _is_for_scipy(crossed):
            return self._as_sparse(crossed).transpose_times(values)
        first, *others = (totals_by(codes, values, self._size) for codes in crossed.T)
        return sum(others, first)

    def _by_level(self, sums: Array) -> Array:
        each = zip(self._crossings, self._combinations, strict=True)
        return np.concatenate([crossing.by_level(sums[span]) for crossing, span in each])


def _is_for_scipy(crossed: Crossed) -> bool:
    return crossed.dtype == np.int32


@lru_cache(maxsize=2)
def _ones(bits: int) -> Array:
    """Return 2 ** bits ones to share. Filling them for each block would take as long as the product with them."""
    ones = np.ones(2**bits)
    ones.flags.writeable = False
    return ones


def _packed(counts: Sequence[int]) -> list[list[int]]:
    """Pack categories of so many levels into few crossings, the largest first."""
    groups: list[list[int]] = []
    for category in sorted(range(len(counts)), key=counts.__getitem__, reverse=True):
        roomy = (own for own in groups if math.prod(counts[at] for at in (*own, category)) <= _MOST_COMBINATIONS)
        if (group := next(roomy, None)) is None or counts[category] == 1:
            groups.append([category])
        else:
            group.append(category)
    return groups
