"""Finds a number that a new table holds in another unit than the live version's did."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array
from logitd.evaluation.comparison import SURE, Contest, Scored
from logitd.features.kinds import FAR, NumberFeature
from logitd.model.model import Model
from logitd.model.report import Bins, Profile
from logitd.tables.spelling import find_names

# Miles to kilometres is about the smallest change of unit. A population seldom spreads eight times as wide by itself.
_SMALLEST_FACTOR, _GROSS_FACTOR = 1.4, 8.0
_GROSS_OFFSET = 5.0
"""In widths of the old range."""
# As shares of the baseline's log loss. Effects do turn round from month to month, so a mirrored one must matter more.
_WORTHWHILE_GAIN, _WORTHWHILE_IF_MIRRORED = 0.01, 0.05
_MOVED_SHARE = 0.25
_MOST_TRIED = 20


class Rescaling(NamedTuple):
    """How a feature's values have changed: `(new − new_middle) = factor × (old − old_middle)`, roughly."""

    feature: str
    factor: float
    old_middle: float
    new_middle: float
    is_gross: bool
    """Whether it is too large for any real shift."""

    def __str__(self) -> str:
        if self.factor < 0:
            return "its effect has turned round"
        if self.factor == 1:
            return f"its median has gone from {self.old_middle:.4g} to {self.new_middle:.4g}"
        return f"its values spread about {float(f'{self.factor:.2g}'):g} times as wide as before"


class _Distribution(NamedTuple):
    """Rising values, with the share of the rows up to each."""

    values: Array
    shares: Array
    rows: float

    @classmethod
    def of(cls, feature: NumberFeature, profile: Profile) -> "_Distribution | None":
        bins: Bins = profile["numbers"][feature.name]
        present = 1 - bins["shares"][-1]
        if feature.minimum is None or feature.maximum is None or present <= 0:
            return None
        values = np.clip([feature.minimum, *bins["edges"], feature.maximum], feature.minimum, feature.maximum)
        return cls(values, np.cumsum([0.0, *bins["shares"][:-1]]) / present, profile["sampled_rows"] * present)

    @property
    def varied_rows(self) -> float:
        """The rows outside the fullest bin, which may be a point mass that says nothing of the unit."""
        return max(self.rows * (1 - float(np.diff(self.shares).max())), 1.0)

    def quantiles(self, shares: Array | float) -> Array:
        return np.asarray(np.interp(shares, self.shares, self.values))

    def distance(self, other: "_Distribution") -> float:
        """Return the largest gap between the two cumulative shares."""
        points = np.append(self.values, other.values)
        return float(np.abs(np.subtract(*(np.interp(points, own.values, own.shares) for own in (self, other)))).max())

    def log_chance_outside(self, other: "_Distribution") -> float:
        """Return the log of the chance that as many of these rows lie outside the other's range, were they alike."""
        outside = self.shares[self.values < other.values[0]].max(initial=0.0)
        outside += 1 - self.shares[self.values > other.values[-1]].min(initial=1.0)
        return float(outside * self.rows * math.log(self.rows / (self.rows + other.rows)))


def changed_unit(new: Model, live: Model, contest: Contest | None) -> Rescaling | None:
    """Tell a change of unit from a real shift by whether the live version does better once the change is undone."""
    for change in sorted(_rescalings(new, live), key=lambda own: not own.is_gross)[:_MOST_TRIED]:
        if contest is None:
            return change if change.is_gross else None
        gain = contest.live.loss_above(_undone(change, live, contest))
        worthwhile = _WORTHWHILE_GAIN if change.factor > 0 else _WORTHWHILE_IF_MIRRORED
        helps = gain.value > worthwhile * contest.live.ranking.baseline_log_loss() and gain.exceeds(0, SURE)
        hurts = gain.value < -SURE * gain.std_error
        if helps or (change.is_gross and not hurts):
            return change
    return None


def _rescalings(new: Model, live: Model) -> Iterator[Rescaling]:
    now, then = new.details.report()["profile"], live.details.report()["profile"]
    if now is None or then is None:
        return
    for column, place in enumerate(find_names(live.schema.signature.numbers, new.schema.signature.numbers)):
        feature = live.schema.numbers[column]
        before = _Distribution.of(feature, then)
        if place is None or before is None or (after := _Distribution.of(new.schema.numbers[place], now)) is None:
            continue
        middles, factor = (float(before.quantiles(0.5)), float(after.quantiles(0.5))), _spread_ratio(before, after)
        offset = float(feature.ranges_outside(np.array(middles[1:]))[0])
        parted = min(before.log_chance_outside(after), after.log_chance_outside(before)) < math.log(1e-4)
        if factor != 1 or (parted and offset > FAR):
            is_gross = parted and (max(factor, 1 / factor) >= _GROSS_FACTOR or offset > _GROSS_OFFSET)
            yield Rescaling(feature.name, factor, *middles, is_gross)
        if before.distance(after) > _MOVED_SHARE and _trend(live, column) * _trend(new, place) < 0:
            yield Rescaling(feature.name, -factor, *middles, is_gross=False)


def _trend(model: Model, column: int) -> float:
    """Return a number's slope; or, if it has a curve, how much that rises across the middle of its values."""
    name = model.schema.signature.numbers[column]
    if (name,) not in model.schema.terms_of:
        return float(model.scorer.slopes[column])
    effect = next(own for own in model.with_effects()["effects"] if own["feature"] == name)
    return (effect["contrast"]["odds_ratio"] or 1.0) - 1


def _spread_ratio(before: _Distribution, after: _Distribution) -> float:
    """Compare how far each quantile lies from the median, and give 1 unless they clearly differ."""
    shares = np.unique(before.shares)
    old, new = (own.quantiles((shares[1:] + shares[:-1]) / 2) - own.quantiles(0.5) for own in (before, after))
    apart = (np.abs(old) > 1e-9 * np.ptp(before.values)) & (np.abs(new) > 1e-9 * np.ptp(after.values))
    # The median of the ratios shrugs off wild cells.
    factor = float(np.median(new[apart] / old[apart])) if apart.sum() > 2 else _range_ratio(before, after)
    noise = 1.5 * math.sqrt(1 / before.varied_rows + 1 / after.varied_rows)
    return factor if abs(math.log(factor)) >= max(math.log(_SMALLEST_FACTOR), SURE * noise) else 1.0


def _range_ratio(before: _Distribution, after: _Distribution) -> float:
    old, new = float(np.ptp(before.values)), float(np.ptp(after.values))
    return new / old if old and new else 1.0


def _undone(change: Rescaling, live: Model, contest: Contest) -> Scored:
    signature = live.schema.signature
    rows, column = contest.live.trial.rows_for(signature), signature.numbers.index(change.feature)
    feature = live.schema.numbers[column]
    restored = change.old_middle + (rows.numbers[:, column] - change.new_middle) / change.factor
    # Inside the training range every term is defined.
    rows.numbers[:, column] = np.clip(restored, feature.minimum, feature.maximum)
    return Scored.by(live, contest.live.trial, rows)
