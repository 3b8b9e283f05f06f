"""A feature seen as a few cells, with the factors that its curve and its pairs can be made of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitd.arrays import Array, Indices, totals_by
from logitd.features.factors import Factor

_CELLS = 48
_SHEET_PIECES, _SHEET_LEVELS = 5, 8
_LONE_LEVELS, _LEVEL_SETS = 12, 8
# The ramps that are tried, as their widths and the steps between their starts, in cells.
_SCALES = ((1, 1), (3, 2), (8, 4), (16, 4), (24, 6), (36, 6))
# Slopes are alike over about this share of the rows; and in a `smooth`, whose slope changes smoothly too.
_BEND_LENGTH, _GENTLE_LENGTH = 0.18, 0.25


@dataclass(frozen=True, eq=False)
class Axis:
    """A feature cut into cells. This base class is a missing-indicator; numbers and categories override it."""

    feature: str
    cells: Indices
    """The cell that each row is in."""
    shares: Array
    """Each cell's share of the population."""

    @cached_property
    def table(self) -> Array:
        """The value in each cell of each factor to try."""
        return np.array([[0.0], [1.0]])

    def factor(self, index: int) -> Factor:
        """Return the factor in a column of `table`, measured from its mean."""
        return Factor(feature=self.feature, kind="gap", centre=self._mean(self.table[:, index]))

    def rivals(self, index: int) -> int:
        """Count how many independent tries a search among factors like this one is worth."""
        return len(self.table.T)

    @cached_property
    def coarse(self) -> Array:
        """A few columns like those of `table`, with which all pairs can be tried."""
        return self.table

    def sheet(self) -> list[Factor]:
        """Return the factors whose products with another axis's give a pair its overall shape."""
        return [self.factor(0)]

    def _mean(self, values: Array) -> float:
        return min(round(float(self.shares @ values), 6), 1.0)


@dataclass(frozen=True, eq=False)
class CategoryAxis(Axis):
    """A category, whose cells are its slots."""

    effects: Array

    @cached_property
    def _sets(self) -> list[tuple[int, ...]]:
        """Each common level alone, and the levels up to each of some effects."""
        count, commonest, rising = len(self.shares), np.argsort(-self.shares, kind="stable"), np.argsort(self.effects)
        if count <= 2:
            return [(int(commonest[-1]),)]
        sizes = np.unique(np.linspace(2, count - 2, _LEVEL_SETS).astype(int)) if count > 3 else ()
        alone = [(slot,) for slot in commonest[:_LONE_LEVELS].tolist()]
        return alone + [tuple(sorted(rising[:size].tolist())) for size in sizes]

    @cached_property
    def table(self) -> Array:
        table = np.zeros((len(self.shares), len(self._sets)))
        for index, slots in enumerate(self._sets):
            table[slots, index] = 1.0
        return table

    def factor(self, index: int) -> Factor:
        centre = self._mean(self.table[:, index])
        return Factor(feature=self.feature, kind="levels", slots=self._sets[index], centre=centre)

    @cached_property
    def coarse(self) -> Array:
        return self.table[:, :: max(len(self._sets) // 6, 1)]

    def sheet(self) -> list[Factor]:
        return [self.factor(index) for index, slots in enumerate(self._sets[:_SHEET_LEVELS]) if not slots[1:]]


@dataclass(frozen=True, eq=False)
class NumberAxis(Axis):
    """A number. A row's cell is its nearest knot."""

    knots: Array
    ranks: Array
    """The share of the rows below each knot."""

    @classmethod
    def of(cls, feature: str, values: Array, weights: Array) -> "NumberAxis":
        """Put knots at quantiles, and the outer two no farther out than ordinary rows go."""
        distinct, places = np.unique(values, return_inverse=True)
        masses = totals_by(places, weights) / weights.sum()
        knots, below = spread_evenly(distinct, masses, _CELLS), masses.cumsum()
        low, high = distinct[np.searchsorted(below, [0.05, 0.95])]
        if len(knots) > 0.5 * _CELLS and (reach := 2 * (high - low)):
            knots = np.unique([max(knots[0], low - reach), *knots[1:-1], min(knots[-1], high + reach)])
        nearest = np.rint(np.interp(distinct, knots, np.arange(len(knots)))).astype(np.intp)
        ranks = np.interp(knots, distinct, below - masses / 2)
        return cls(feature, nearest[places], totals_by(nearest, masses, len(knots)), knots, ranks)

    def _evenly(self, pieces: int) -> Indices:
        last = len(self.knots) - 1
        return np.unique(np.rint(np.linspace(0, last, min(pieces, last) + 1)).astype(np.intp))

    def _ramps(self, starts: Indices, ends: Indices) -> Array:
        low, high = self.knots[starts], self.knots[ends]
        ramps: Array = (np.clip(self.knots[:, None], low, high) - low) / (high - low)
        return ramps

    def _ramp(self, start: int, end: int, centre: float = 0.0) -> Factor:
        low, high = self.knots[[start, end]].tolist()
        return Factor(feature=self.feature, kind="ramp", low=low, high=high, centre=centre)

    @cached_property
    def _spans(self) -> Indices:
        last, spans = len(self.knots) - 1, {(0, len(self.knots) - 1)}
        for width, step in (scale for scale in _SCALES if scale[0] < last):
            spans |= {(start, start + width) for start in (*range(0, last - width, step), last - width)}
        return np.array(sorted(spans))

    @cached_property
    def table(self) -> Array:
        return self._ramps(*self._spans.T)

    def factor(self, index: int) -> Factor:
        start, end = self._spans[index]
        return self._ramp(start, end, self._mean(self.table[:, index]))

    def rivals(self, index: int) -> int:
        start, end = self._spans[index]
        return min(len(self.knots) - 1, 3 if 2 * (end - start) >= len(self.knots) - 1 else 20)

    @cached_property
    def coarse(self) -> Array:
        if len(self.knots) <= _SHEET_PIECES:
            return self.table
        ends = self._evenly(_SHEET_PIECES)
        return np.column_stack([self._ramps(ends[:-1], ends[1:]), np.linspace(0, 1, len(self.knots))])

    def sheet(self) -> list[Factor]:
        ends = self._evenly(_SHEET_PIECES)
        means = map(self._mean, self._ramps(ends[:-1], ends[1:]).T)
        return list(map(self._ramp, ends[:-1], ends[1:], means))

    def curve(self, pieces: int, *, with_line: bool) -> tuple[list[Factor], dict[str, Array]]:
        """Return a curve's ramps, and the kernels of their rises: each gives the curve a variance of 1.

        Beside a plain column, which has the trend, it is only to bend.
        """
        ends, last = self._evenly(pieces), len(self.knots) - 1
        if last > pieces > 3:
            ends = np.union1d(ends, [1, last - 1])  # a tail is long, and often unlike the rest
        table = self._ramps(ends[:-1], ends[1:])
        table -= self.shares @ table
        covariance = table.T * self.shares @ table
        widths, masses = np.diff(self.knots[ends]), np.maximum(np.diff(self.ranks[ends]), 1e-6)
        widths, masses = widths / widths.sum(), masses / masses.sum()
        middles = masses.cumsum() - masses / 2
        apart = np.abs(middles[:, None] - middles)
        kernels = {
            "trend": np.outer(widths, widths),
            "rank": np.outer(masses, masses),
            "bends": np.outer(masses, masses) * np.exp(-apart / _BEND_LENGTH),
            "steps": np.diag(masses),
        }
        if not with_line:
            kernels = {
                "bends": np.outer(masses, masses) * (1 + apart / _GENTLE_LENGTH) * np.exp(-apart / _GENTLE_LENGTH)
            }
        # A rare value's effect is no likelier to be huge than a common one's.
        scaled = {kind: own / max((own * covariance).sum(), 1e-4) for kind, own in kernels.items()}
        return list(map(self._ramp, ends[:-1], ends[1:])), scaled if widths[1:].size else {"trend": FLAG_KERNEL}


FLAG_KERNEL = np.array([[4.0]])
"""That of a 0/1 column: it gives an effect of variance 1 if half the rows are 1."""


def spread_evenly(distinct: Array, masses: Array, pieces: int) -> Array:
    """Choose values that cut the rows into even pieces. A value that many rows share counts for one piece at most."""
    if len(distinct) <= pieces + 1:
        return distinct
    capped = np.minimum(masses, 1 / pieces)
    below = capped.cumsum() - capped / 2
    places = np.searchsorted(below, np.linspace(below[0], below[-1], pieces + 1) - 1e-12)
    return distinct.take(np.unique(np.minimum(places, len(distinct) - 1)))
