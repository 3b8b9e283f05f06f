"""Measures how far rows have moved from the training rows."""

import math
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from typing_extensions import TypedDict

from logitd.arrays import Array, Indices
from logitd.evaluation.profile import bins_of, sparse_bins
from logitd.features.kinds import FAR, NumberFeature
from logitd.features.schema import Schema
from logitd.model.report import Bins, Profile
from logitd.regression.blocks import Block
from logitd.regression.significance import chi_square_p

Level = Literal["none", "unknown", "moderate", "large"]
FEWEST_ROWS = 50
"""With fewer rows on either side even a large shift is mostly missed, so that finding none says nothing."""
_SEVERITY = {"none": 0, "unknown": 0, "moderate": 1, "large": 2}
_SIGNIFICANCE = 0.01
_MODERATE, _LARGE = 0.1, 0.25
_MODERATE_FAR_SHARE, _LARGE_FAR_SHARE = 0.002, 0.02
# A bin that expects fewer rows than this makes the chi-square test cry wolf, so it is pooled.
_FEWEST_EXPECTED = 5
_FAR_CELLS_KEPT = 10_000


class Shift(TypedDict):
    """How far one distribution has moved."""

    psi: float
    """The population stability index, less what chance alone would give at these sample sizes."""
    p_value: float
    level: Level
    """`unknown` if nothing was found but the rows are too few to tell."""


class FeatureShift(Shift):
    """How far one feature has moved."""

    feature: str


class Drift(TypedDict):
    """How far a table is from the training rows."""

    drifted: list[str]
    features: list[FeatureShift]
    score: Shift


class _Shares(NamedTuple):
    """A distribution over bins, and the independent rows that it is worth."""

    shares: Array
    rows: float
    are_ordered: bool = False

    def without(self, index: int) -> "_Shares":
        rest = np.delete(self.shares, index)
        return self._replace(shares=rest / (rest.sum() or 1.0), rows=self.rows * float(rest.sum()))


@dataclass(frozen=True, eq=False)
class BinCounts:
    """Rows by bin: for each number, then each category, then the score. They add up over pieces."""

    rows: int
    weight: float
    sampling: float
    """The sum of the weights times their sampling factors."""
    totals: list[Array]
    far: list[Array]
    """For each number, how far out its farthest cells lie, in widths of the training range."""
    far_cells: Array
    design_effects: list[float]

    @classmethod
    def of_histograms(cls, rows: int, totals: list[Array], distances: Array, far: list[Array]) -> "BinCounts":
        """Take unweighted rows, whose far cells were counted at a few `distances`."""
        farthest = [_farthest(distances.repeat(np.minimum(own.round(), _FAR_CELLS_KEPT).astype(int))) for own in far]
        return cls(rows, rows, rows, totals, farthest, np.array([own.sum() for own in far]), [1.0] * len(totals))

    def __add__(self, other: "BinCounts") -> "BinCounts":
        sums = self.rows + other.rows, self.weight + other.weight, self.sampling + other.sampling
        totals = [left + right for left, right in zip(self.totals, other.totals, strict=True)]
        far = [_farthest(np.append(left, right)) for left, right in zip(self.far, other.far, strict=True)]
        return BinCounts(*sums, totals, far, self.far_cells + other.far_cells, self.design_effects)


def _farthest(distances: Array) -> Array:
    return np.sort(distances)[::-1][:_FAR_CELLS_KEPT]


def count_bins(
    schema: Schema, then: Profile, numbers: Array, probabilities: Array, now: Block, groups: Indices | None
) -> BinCounts:
    """Count rows in the profile's bins."""
    edges = [np.array(bins["edges"]) for bins in _numeric_bins(schema, then)]
    sparse = () if now.design.sparse is None else sparse_bins(schema, now.design.sparse, then["rows"])
    lows, highs = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    columns = chain(map(bins_of, numbers.T, edges), now.design.codes, sparse, [bins_of(probabilities, edges[-1])])
    totals, effects, far, far_cells = [], [], [], []
    for bins, before in zip(columns, _training_shares(schema, then), strict=True):
        totals.append(np.bincount(bins, now.weights, len(before.shares)).astype(float))
        effects.append(1.0 if groups is None else _design_effect(bins, groups))
    for feature, values, ends in zip(schema.numbers, numbers.T, np.column_stack([lows, highs]), strict=True):
        distances = feature.ranges_outside(values if (feature.ranges_outside(ends) > FAR / 2).any() else values[:0])
        far_cells.append(len(rows := np.flatnonzero(distances > FAR / 2)))
        far.append(
            _farthest(distances[rows if groups is None else rows[np.unique(groups[rows], return_index=True)[1]]])
        )
    weights = now.weighted(np.ones(len(numbers)))
    sampling = float(weights.sum() if now.factors is None else weights @ now.factors)
    return BinCounts(len(numbers), float(weights.sum()), sampling, totals, far, np.array(far_cells), effects)


def bin_sizes(schema: Schema, then: Profile) -> list[int]:
    """Return the length of each of the `totals` that `count_bins` gives."""
    return [len(own.shares) for own in _training_shares(schema, then)]


def _numeric_bins(schema: Schema, then: Profile) -> list[Bins]:
    return [*(_with_ends(then["numbers"][feature.name], feature) for feature in schema.numbers), then["score"]]


def _training_shares(schema: Schema, then: Profile) -> list[_Shares]:
    *numbers, score = (
        _Shares(np.array(own["shares"]), then["sampled_rows"], True) for own in _numeric_bins(schema, then)
    )
    levels = (then.get("levels", {}).get(own.name, [*own.shares, 0.0]) for own in schema.categories)
    sparse = (_Shares(np.array(then["sparse"][own.name]), then["sampled_rows"]) for own in schema.sparse)
    return [*numbers, *(_Shares(np.array(shares), then["rows"]) for shares in levels), *sparse, score]


def drift(schema: Schema, then: Profile, now: BinCounts) -> Drift:
    """Compare rows with the profile. Only a shift that is both sizeable and beyond chance counts."""
    rows, alpha = now.weight**2 / now.sampling, _SIGNIFICANCE / (len(schema.in_use) + 1)
    expected, names = _training_shares(schema, then), [*schema.signature.used, *(own.name for own in schema.sparse)]
    for column, feature in enumerate(schema.sparse, start=len(schema.used)):
        _allow_for_new_terms(expected[column].shares, now.totals[column] / now.weight, then["unseen"][feature.name])
    *found, score = (
        _shift(before._replace(rows=before.rows / repeats), _Shares(totals / totals.sum(), rows / repeats), alpha)
        for before, totals, repeats in zip(expected, now.totals, now.design_effects, strict=True)
    )
    for column, distances in enumerate(now.far):
        share, in_bins = now.far_cells[column] / now.rows, found[column]
        if share >= _MODERATE_FAR_SHARE and (p_value := _chance_of_tail(distances, now.rows, then["rows"])) <= alpha:
            level: Level = "large" if share >= _LARGE_FAR_SHARE else "moderate"
            found[column] = _worse(in_bins, {"psi": in_bins["psi"], "p_value": p_value, "level": level})
    shifts = dict(zip(names, found, strict=True))
    drifted = [name for name in schema.in_use if _SEVERITY[shifts[name]["level"]]]
    features: list[FeatureShift] = [{"feature": name, **shifts[name]} for name in schema.in_use]
    return {"drifted": drifted, "features": features, "score": score}


def _allow_for_new_terms(before: Array, now: Array, unseen: float) -> None:
    """Up to the share `unseen` of new rows have no known term, where the training rows had a rare one."""
    moved = min(max(min(now[0], unseen) - before[0], 0.0), before[1])
    before[:2] += moved, -moved


def _with_ends(bins: Bins, feature: NumberFeature) -> Bins:
    """Add a bin on each side for what lies outside the training range."""
    edges, (*inside, nulls) = bins["edges"], bins["shares"]
    if not edges or feature.minimum is None or feature.maximum is None:
        return bins
    below = min(math.nextafter(feature.minimum, -math.inf), edges[0])
    return {"edges": [below, *edges, max(feature.maximum, edges[-1])], "shares": [0.0, *inside, 0.0, nulls]}


def _design_effect(bins: Indices, groups: Indices) -> float:
    """Return how many grouped rows tell as much about the bins' shares as one independent row (Rao and Scott)."""
    sizes, counts = np.bincount(groups).astype(float), np.bincount(bins)
    cells, shared = np.unique(groups * len(counts) + bins, return_counts=True)
    group, own = np.divmod(cells, len(counts))
    shares = counts[own] / len(bins)
    spread = (shared * (shared - 2 * shares * sizes[group]) / counts[own]).sum() + sizes @ sizes / len(bins)
    return max(float(spread) / max(int(np.count_nonzero(counts)) - 1, 1), 1.0)


def _worse(first: Shift, second: Shift) -> Shift:
    """Take the second only if it finds more drift than the first."""
    return second if _SEVERITY[second["level"]] > _SEVERITY[first["level"]] else first


def _chance_of_tail(farthest_first: Array, rows: int, training_rows: float) -> float:
    """Test values far out of range. A few can ruin the scores, yet hardly move the bins."""
    # Even a tail as heavy as Cauchy's puts a row d ranges out only 1 / (1 + d) times as often as just outside.
    each = rows / (rows + training_rows * (1 + np.minimum(farthest_first, 1e100)))
    return float(np.exp((np.log(each) * np.arange(1, len(each) + 1)).min()))


def _shift(then: _Shares, now: _Shares, alpha: float) -> Shift:
    """Where one bin, such as the zeros, holds most rows, the others are also compared among themselves."""
    whole, fullest = _stability(then, now, alpha), int(then.shares.argmax())
    rest = then.without(fullest), now.without(fullest)
    if then.shares[fullest] <= 0.5 or min(rest[0].rows, rest[1].rows) < 2 * _FEWEST_EXPECTED:
        return whole
    return _worse(whole, _stability(*rest, alpha))


def _pooled(then: _Shares, now: _Shares) -> tuple[Array, Array]:
    """Join bins until each expects enough rows: numbers' with their neighbours, and levels from the rarest up."""
    overall, rows = (then.shares * then.rows + now.shares * now.rows) / (then.rows + now.rows), min(then.rows, now.rows)
    order = np.arange(len(overall)) if then.are_ordered else np.argsort(overall)
    expected, excess = (overall[order] * rows).tolist(), ((now.shares - then.shares)[order] * rows).tolist()
    ends: list[int] = []
    filled = 0.0
    for index, (own, extra) in enumerate(zip(expected, excess, strict=True), start=1):
        filled += own
        # A bin that has plainly filled up must not hide in a larger one.
        if filled >= _FEWEST_EXPECTED or extra > 2 * _FEWEST_EXPECTED:
            ends, filled = [*ends, index], 0.0
    starts = [0, *ends[:-1]]
    return np.add.reduceat(then.shares[order], starts), np.add.reduceat(now.shares[order], starts)


def _stability(then: _Shares, now: _Shares, alpha: float) -> Shift:
    before, after = _pooled(then, now)
    overall = (before * then.rows + after * now.rows) / (then.rows + now.rows)
    freedom, noise = len(before) - 1, 1 / then.rows + 1 / now.rows
    p_value = chi_square_p(float(((after - before) ** 2 / overall).sum()) / noise, freedom) if freedom else 1.0
    before, after = np.maximum(before, 0.5 / max(then.rows, 1)), np.maximum(after, 0.5 / max(now.rows, 1))
    psi = max(float((after - before) @ np.log(after / before)) - freedom * noise, 0.0)
    level: Level = "large" if psi >= _LARGE else "moderate"
    if psi < _MODERATE or not p_value <= alpha:
        level = "unknown" if min(then.rows, now.rows) < FEWEST_ROWS else "none"
    return {"psi": psi, "p_value": p_value, "level": level}
