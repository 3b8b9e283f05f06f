"""Turns a learnt effect into the few bins, none of them small, that are closest to it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices, totals_by
from logitd.features.factors import Factor, Factors
from logitd.features.kinds import CategoryFeature
from logitd.training.shaping.axes import spread_evenly

_CELLS, _MOST_BINS, _LEAST_SHARE = 40, 10, 0.05
# A further bin must be worth this much deviance, and this share of the information, so that large tables stay brief.
_WORTH, _WORTH_PER_INFORMATION = 0.5, 1e-4
# Where one value fills nearly all rows, as with a flag for bankruptcy, the others may have a bin that is smaller.
_WORTH_OF_A_SMALL_BIN = 4.0


class Weights(NamedTuple):
    """Of rows or cells: their share of the population, and their information."""

    shares: Array
    information: Array


class Binned(NamedTuple):
    """The columns of all bins but the first, and each one's coefficient as a combination of the effect's."""

    columns: list[Factors]
    projection: Array


def bin_columns(feature: str, cuts: Sequence[float]) -> list[Factors]:
    """Give the columns of the bins that begin at each cut."""
    return [(Factor(feature=feature, kind="bin", low=low, high=high),) for low, high in pairwise([*cuts, None])]


def candidate_cuts(values: Array, shares: Array) -> Array:
    """Give round numbers near evenly spaced quantiles."""
    distinct, places = np.unique(values, return_inverse=True)
    edges = spread_evenly(distinct, totals_by(places, shares) / shares.sum(), _CELLS)
    at = np.searchsorted(distinct, edges)
    lows = distinct[at[1:] - np.maximum(np.diff(at) * 2 // 5, 1)]
    return np.unique([_roundest(low, high) for low, high in zip(lows.tolist(), edges[1:].tolist(), strict=True)])


def _roundest(low: float, high: float) -> float:
    """Return the number with the fewest digits that is above `low` and at most `high`."""
    first = -math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(first, first + 17):
        if low < (number := round(math.floor(high * 10.0**digits) / 10.0**digits, digits) + 0.0) <= high:
            return number
    return high


def number_bins(
    feature: str, cuts: Array, values: Array, ramps: Array, theta: Array, rows: Weights, direction: int | None
) -> Binned:
    """`ramps` holds the curve's columns for each row. `direction` is ±1, 0 for either, or None to keep every cut."""
    cells = np.searchsorted(cuts, values, "right")
    weights = Weights(*(totals_by(cells, own, len(cuts) + 1) for own in rows))
    sums = np.array([totals_by(cells, rows.information * ramp, len(cuts) + 1) for ramp in ramps.T]).T
    means = sums.reshape(len(cuts) + 1, -1) / (weights.information[:, None] + 1e-300)
    starts = list(range(len(cuts) + 1))
    if direction is not None:
        starts = _partition(_held_to(direction, means @ theta, weights.information), weights)
    members = np.searchsorted(starts, np.arange(len(cuts) + 1), "right") - 1
    chosen = [float(cuts[start - 1]) for start in starts[1:]]
    return Binned(bin_columns(feature, chosen), _contrasts(members, means, weights.information))


def level_bins(feature: CategoryFeature, theta: Array, weights: Weights) -> Binned:
    """Group levels of like effect. Nulls keep a bin of their own, and an unseen level joins the most ordinary."""
    indicators = np.delete(np.eye(len(feature.shares)), feature.reference_slot, axis=1)
    effects, count = indicators @ theta, len(feature.shares) - feature.missing_effect
    rising = np.argsort(effects[:count], kind="stable")
    starts = _partition(effects[rising], Weights(weights.shares[rising], weights.information[rising]))
    members = np.full(len(effects), len(starts) if count else 0)
    members[rising] = np.searchsorted(starts, np.arange(count), "right") - 1
    ordinary = members[np.abs(effects[: count or None] - weights.shares @ effects).argmin()]
    slots = [tuple(np.flatnonzero(np.append(members, ordinary) == own).tolist()) for own in range(1, members.max() + 1)]
    columns: list[Factors] = [(Factor(feature=feature.name, kind="levels", slots=own),) for own in slots]
    return Binned(columns, _contrasts(members, indicators, weights.information))


def _held_to(direction: int, effects: Array, information: Array) -> Array:
    if not direction:
        return effects
    from scipy.optimize import isotonic_regression

    return np.asarray(isotonic_regression(effects, weights=information + 1e-12, increasing=direction > 0).x)


def _contrasts(members: Indices, means: Array, information: Array) -> Array:
    weights = (members == np.arange(members.max() + 1)[:, None]) * (information + 1e-12)
    by_bin = weights @ means / weights.sum(axis=1, keepdims=True)
    contrasts: Array = by_bin[1:] - by_bin[0]
    return contrasts


def _partition(effects: Array, weights: Weights) -> list[int]:
    """Cut cells that are in order so as to lose the least, by dynamic programming. Return each bin's first cell."""
    shares, information, sums = (np.append(0, own.cumsum()) for own in (*weights, weights.information * effects))
    share, weight, total = (own - own[:, None] for own in (shares, information, sums))
    worth = max(_WORTH, _WORTH_PER_INFORMATION * information[-1])
    least_share = min(_LEAST_SHARE, (1 - weights.shares.max(initial=0)) / 2 + 1e-12)
    gains = total**2 / np.maximum(weight, 1e-12) - worth - _WORTH_OF_A_SMALL_BIN * (share < _LEAST_SHARE)
    gains[share < least_share] = -np.inf
    best, previous = [gains[0]], []
    for _ in range(_MOST_BINS - 1):
        options = best[-1][:, None] + gains
        best.append(options.max(axis=0))
        previous.append(options.argmax(axis=0))
    starts = [len(effects)]
    for before in reversed(previous[: int(np.argmax([own[-1] for own in best]))]):
        starts.append(int(before[starts[-1]]))
    return [0, *reversed(starts[1:])]
