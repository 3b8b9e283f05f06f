"""A regression problem: the rows, and what one pass over them shows before any fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from logitd.arrays import Array, Indices, Mask, broadcast
from logitd.regression.blocks import Block, Source, WidenedSource
from logitd.regression.constraints import Monotone
from logitd.regression.design import Design, Layout

_SAMPLED_SHARE = 1 / 8
_SAMPLED_ROWS_PER_LEVEL = 400
_SAMPLED_ROWS_PER_TERM = 30
# After a start on so many rows, three passes over all reach the maximum. A larger sample seldom spares one.
_AMPLE_ROWS_PER_TERM = 2500
_DWARFING = 300
# Sums of squares of a column that is within so many of its reaches of zero lose about one digit if it is not centred.
_NEAR_ZERO = 3


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted sums of the centred design."""

    gram: Array
    """Xᵀ W X."""
    events: Array
    """Xᵀ W y."""
    lightest: float
    """The smallest weight."""

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.gram + other.gram, self.events + other.events, min(self.lightest, other.lightest))


def centred(design: Design, centre: Array) -> Design:
    """Copy a design with its numeric columns centred."""
    return Design(broadcast(np.subtract, design.numbers, centre), design.codes, None, design.crossed)


def centred_sums(sums: Array, centre: Array) -> Array:
    """Centre Xᵀ v or Xᵀ W X in place, which spares a copy of the rows but loses digits if they are far from zero."""
    numbers = slice(1, 1 + len(centre))
    sums[numbers] -= np.multiply.outer(centre, sums[0])
    if sums.ndim == 2:
        sums[:, numbers] -= np.multiply.outer(sums[:, 0], centre)
    return sums


def _block_moments(layout: Layout, centre: Array | None, block: Block) -> Moments:
    design = block.design if centre is None else centred(block.design, centre)
    events = layout.transpose_times(design, block.weighted(block.outcomes))
    lightest = 1.0 if block.weights is None else float(block.weights.min())
    return Moments(layout.cross_product(design, block.weights), events, lightest)


def _is_near_zero(centre: Array, reach: Array) -> bool:
    return bool((np.abs(centre) <= _NEAR_ZERO * reach).all())


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows to fit. Throughout this package θ belongs to numeric columns from which `centre` is taken away."""

    source: Source
    layout: Layout
    centre: Array
    moments: Moments
    typical_reach: Array
    """How far from its centre each numeric column goes in all but its most extreme rows, roughly."""
    off_centre: float
    """The share of rows in which the sparsest numeric column is not at its centre, roughly."""
    prior: Array | None = None
    """The precision of a normal prior on θ, under which learnt terms are fitted whatever the penalty."""
    guess: Array | None = None
    """A θ near the maximum under that prior, with the mean log-odds in the intercept's place."""
    constraints: Sequence[Monotone] = ()
    sample: Source | None = None
    """Weighted rows that stand for all in sums of squares, where those of all rows would take too long."""

    @classmethod
    def of(cls, source: Source, layout: Layout) -> "Problem":
        """Make the first pass."""
        # A median, since one wild value drags a mean away from all the other rows and takes their digits with it.
        typical = np.sort(source.typical().numbers, axis=0)
        centre = typical[len(typical) // 2]
        off_centre = np.count_nonzero(typical != centre, axis=0).min(initial=len(typical)) / len(typical)
        trimmed = min(len(typical) // 8, max(len(typical) // 16, 2))
        reach = np.maximum(centre - typical[trimmed], typical[-1 - trimmed] - centre)
        if _is_near_zero(centre, reach):
            moments = source.total(partial(_block_moments, layout, None))
            moments = Moments(
                centred_sums(moments.gram, centre), centred_sums(moments.events, centre), moments.lightest
            )
        else:
            moments = source.total(partial(_block_moments, layout, centre))
        return cls(source, layout, centre, moments, reach, float(off_centre))

    def widened_by_sample(self, widen: Callable[[Design], Design], layout: Layout, rows: int) -> "Problem":
        """Add columns, whose sums of squares come from about so many rows. Their means are exact."""
        shares = np.array([1 - self.event_rate, self.event_rate])
        chances = partial(_chances, rows / 2 / shares / self.source.rows, self._level_chances())
        # A row far out in some column, as one with a rare flag is, says much about that column.
        reach = np.where(self.varying, self.spreads, np.inf)[self.layout.numbers] * np.sqrt(self.source.rows)
        drawn = self.source.map(partial(_sample, partial(_by_leverage, chances, self.centre, reach)))
        sample, source = Problem.of(WidenedSource(drawn, widen), layout), WidenedSource(self.source, widen)
        sums, events = source.total(partial(_block_sums, layout, sample.centre))
        gram = sample.covariance * sums[0] + np.outer(sums, sums / sums[0])
        return replace(
            sample, source=source, moments=Moments(gram, events, self.moments.lightest), sample=sample.source
        )

    @property
    def is_restrained(self) -> bool:
        """Whether a prior or a constraint keeps the fit from the likelihood's maximum."""
        return self.prior is not None or bool(self.constraints)

    @cached_property
    def is_shrunk(self) -> bool:
        """Whether the prior covers every term, so that there is a maximum for sure."""
        return self.prior is not None and bool(self.prior.diagonal()[self.layout.fitted].all())

    @cached_property
    def weight(self) -> float:
        """The total weight."""
        return float(self.moments.gram[0, 0])

    @property
    def event_rate(self) -> float:
        """The positive class's share of the weight."""
        return float(self.moments.events[0]) / self.weight

    @property
    def cells(self) -> int:
        """The size of the design as it is held."""
        return self.source.rows * (self.layout.number_count + len(self.layout.level_counts))

    @property
    def mean_weight(self) -> float:
        """One row's weight, the unit of the solver's tolerances."""
        return self.weight / self.source.rows

    @cached_property
    def means(self) -> Array:
        """Each position's mean in the centred design."""
        return self.moments.gram[0, :] / self.weight

    @property
    def term_means(self) -> Array:
        """Each position's mean as it was given."""
        means = self.means.copy()
        means[self.layout.numbers] += self.centre
        return means

    @cached_property
    def covariance(self) -> Array:
        """The population covariance of the design's columns."""
        return self.moments.gram / self.weight - np.outer(self.means, self.means)

    @cached_property
    def spreads(self) -> Array:
        """Each position's population standard deviation."""
        return np.sqrt(np.maximum(self.covariance.diagonal(), 0.0))

    @cached_property
    def varying(self) -> Mask:
        """The positions that are not constant."""
        return self.spreads**2 > 1e-14 * self.moments.gram.diagonal() / self.weight

    @property
    def thinnest_support(self) -> float:
        """The information behind the sparsest term, in rows with even odds."""
        share = self.means[self.layout.numbers.stop :].min(initial=self.off_centre)
        return float(self.source.rows * share * 4 * self.event_rate * (1 - self.event_rate))

    @cached_property
    def near_zero(self) -> bool:
        """Whether even sums of squares can be taken of the columns as they are."""
        return _is_near_zero(self.centre, self.typical_reach)

    @cached_property
    def far_from_zero(self) -> bool:
        """Whether a column, such as a timestamp, would lose digits in a product unless it is centred first."""
        return bool((np.abs(self.centre) > 1e4 * self.spreads[self.layout.numbers]).any())

    @cached_property
    def dwarfed(self) -> Indices:
        """The positions of the numeric columns whose standard deviation comes from a few extreme cells alone."""
        reach = self.typical_reach
        return 1 + np.flatnonzero((reach > 0) & (self.spreads[self.layout.numbers] > _DWARFING * reach))

    def uncentred(self, theta: Array) -> Array:
        """Return the same hyperplane for the columns as they were given."""
        shifted = theta.copy()
        shifted[0] -= self.centre @ theta[self.layout.numbers]
        return shifted

    def base_rate(self) -> Array:
        """Return the θ that gives every row the event rate, apart from any offset."""
        theta = self.layout.held()
        theta[0] = np.log(self.event_rate / (1 - self.event_rate)) - self.means @ theta
        return theta

    def on_a_sample(self) -> "Problem | None":
        """Sample up to an eighth of the rows, and more of rare levels and of a rare class; None if that is too few."""
        needed = max(_SAMPLED_ROWS_PER_TERM * self.layout.size, 2500)
        rows = self.source.rows
        if rows * _SAMPLED_SHARE < needed:
            return None
        class_rows = np.array([1 - self.event_rate, self.event_rate]) * rows
        share = _AMPLE_ROWS_PER_TERM * self.layout.size / max(self.thinnest_support, 1.0)
        by_class = np.maximum(needed / 2 / class_rows, min(share, _SAMPLED_SHARE))
        source = self.source.map(partial(_sample, partial(_chances, by_class, self._level_chances())))
        return replace(self, source=source) if source.rows < rows / 2 else None

    def _level_chances(self) -> list[Array]:
        return [_SAMPLED_ROWS_PER_LEVEL / (self.means[part] * self.source.rows + 1) for part in self.layout.categories]


def _block_sums(layout: Layout, centre: Array, block: Block) -> Array:
    """Return Xᵀ W 1 and Xᵀ W y."""
    values = (np.ones(len(block.outcomes)), block.outcomes)
    sums = np.array([layout.transpose_times(block.design, block.weighted(own)) for own in values])
    sums[:, layout.numbers] -= sums[:, :1] * centre
    return sums


def _chances(by_class: Array, by_level: list[Array], block: Block) -> Array:
    chances: Array = block.outcomes * (by_class[1] - by_class[0])
    chances += by_class[0]
    for codes, level_chances in zip(block.design.codes, by_level, strict=True):
        if level_chances.max() > by_class.min():
            np.maximum(chances, level_chances.take(codes), out=chances)
    return chances


def _by_leverage(least: Callable[[Block], Array], centre: Array, reach: Array, block: Block) -> Array:
    chances = least(block)
    for column, middle, unit in zip(block.design.numbers.T, centre, reach, strict=True):
        np.maximum(chances, _SAMPLED_ROWS_PER_LEVEL * ((column - middle) / unit) ** 2, out=chances)
    return chances


def _sample(chances_of: Callable[[Block], Array], block: Block) -> Block:
    """Keep each row with its chance, weighted so that the sample's sums estimate the whole's."""
    chances = chances_of(block)
    # The sample only steers the solver, so it needs no seed of the user's.
    kept = np.flatnonzero(np.random.default_rng(0).random(len(chances), np.float32) < chances)
    sample = block.take(kept)
    return sample._replace(weights=sample.weighted(1 / np.minimum(chances[kept], 1.0)))
