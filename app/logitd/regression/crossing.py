"""Categories of few levels, crossed into one. A sum over rows then costs the same for all of them as for one."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitd.arrays import Array, Indices
from logitd.sparse import Sparse

# The table of two crossings' combinations should stay small beside a block of rows.
_MOST_COMBINATIONS = 128
_MANY_CELLS, _MANY_COLUMNS = 50_000, 30


class Crossing:
    """One or more categories. Each combination of their levels has a code."""

    def __init__(self, members: Sequence[int], parts: Sequence[slice], first: int) -> None:
        """`members` are places among the categories, whose `parts` of θ are given. `first` begins its `span`."""
        self._members, self._counts = members, [parts[at].stop - parts[at].start for at in members]
        self.size = math.prod(self._counts)
        self.positions = np.concatenate([np.arange(parts[at].start, parts[at].stop) for at in members])
        self.span = slice(first, first + len(self.positions))
        """Where its levels would be, if θ had them crossing by crossing."""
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

    def within(self, weights: Array) -> Array:
        """Turn each combination's weight into that of each two levels together."""
        return np.diag(weights) if self._indicators is None else np.dot(self._indicators * weights, self._indicators.T)

    def sums(self, codes: Indices, factors: Array, numbers: Array) -> Array:
        """Add up rows of numbers, each times its factor, for each combination."""
        if numbers.shape[1] > _MANY_COLUMNS or (numbers.size > _MANY_CELLS and not numbers.flags.f_contiguous):
            return Sparse(np.arange(len(codes) + 1), codes, factors, self.size).transpose_times(numbers)
        columns = [np.bincount(codes, column * factors, self.size) for column in numbers.T]
        return np.array(columns, float).reshape(-1, self.size).T


def crossings(parts: Sequence[slice]) -> list[Crossing]:
    """Pack the categories into few crossings, the largest first."""
    counts, groups = [part.stop - part.start for part in parts], list[list[int]]()
    for category in sorted(range(len(parts)), key=counts.__getitem__, reverse=True):
        roomy = (own for own in groups if math.prod(counts[at] for at in (*own, category)) <= _MOST_COMBINATIONS)
        if (group := next(roomy, None)) is None or counts[category] == 1:
            groups.append([category])
        else:
            group.append(category)
    firsts = accumulate((sum(counts[at] for at in group) for group in groups), initial=parts[0].start if parts else 0)
    return [Crossing(group, parts, first) for group, first in zip(groups, firsts, strict=False)]
