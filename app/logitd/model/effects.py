"""Each feature's whole effect and each pair's, whatever terms they are made of."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from logitd.arrays import Array, Indices
from logitd.features.algebra import columns_on_grid, corners
from logitd.features.kinds import CategoryFeature, NumberFeature, UsedFeature
from logitd.features.schema import Schema
from logitd.model.measures import figure, figures
from logitd.model.report import CoefficientReport, Effect, Interaction, Profile
from logitd.regression import linalg
from logitd.regression.significance import critical_value, wald_p

SHARES = np.linspace(0, 1, 21)
"""Those of the quantiles that effects are drawn over."""
_TWENTIETH, _QUARTILE, _MEDIAN = 1, 5, 10
_LINE, _CURVE = np.linspace(0, 1, 11), np.linspace(0, 1, 41)
_MOST_LEVELS_IN_A_GRID = 30


def with_basis_marked(schema: Schema, table: list[CoefficientReport]) -> list[CoefficientReport]:
    """Mark the coefficients that mean nothing alone: those of a curve, of a pair and of a product of terms."""
    if not schema.terms:
        return table
    positions: set[int] = set()
    for features, placed in schema.terms_of.items():
        own = [position for _, places in placed for position in places]
        if not features[1:] and (feature := schema.used[features[0]]).type == "number":
            own += schema.own_positions[feature.name][:1] * feature.plain
            is_alone = len(own) == 1 or (not feature.plain and [term.kind for term, _ in placed] == ["bin"])
            positions.update(() if is_alone else own)
        positions.update(at for term, places in placed if term.parts or term.kind == "pair" for at in places)
    names = {schema.by_position[position].name for position in positions}
    return [{**row, "basis": True} if row["term"] in names else row for row in table]


def profiled_quantiles(schema: Schema, profile: Profile | None) -> dict[str, Array]:
    """Read quantiles off a profile, for a model whose rows are gone. Without one, values are spread over the range."""
    quantiles = {}
    for feature in schema.numbers:
        low, high = (
            (0.0, 1.0) if feature.minimum is None or feature.maximum is None else (feature.minimum, feature.maximum)
        )
        bins = profile["numbers"][feature.name] if profile else {"edges": [], "shares": [1.0, 0.0]}
        below = np.cumsum(bins["shares"][:-1])
        values = np.interp(SHARES * below[-1], [0.0, *below], [low, *bins["edges"], high])
        quantiles[feature.name] = np.concatenate([[low], np.clip(values[1:-1], low, high), [high]])
        if feature.minimum is None:
            quantiles[feature.name] = np.where(SHARES < 0.5, low, high)
    return quantiles


@dataclass(frozen=True, eq=False)
class Effects:
    """A model's coefficients, with what is known of the rows that they were fitted to."""

    schema: Schema
    theta: Array
    means: Array
    covariance: Array | None
    """In the report's order, the intercept first."""
    quantiles: Mapping[str, Array]
    groups: int | None = None
    steps: Mapping[str, float] = field(default_factory=dict)
    prior: Array | None = None
    untestable: Collection[str] = ()
    """The features whose bins were chosen to differ, so that a test of that would find it in noise too."""

    @cached_property
    def _places(self) -> Indices:
        """Each position's place in the covariance, or 0 if it has no coefficient."""
        places, order = np.zeros(self.schema.layout.size, np.intp), self.schema.layout.order
        places[order] = np.arange(1, len(order) + 1)
        return places

    def of_features(self) -> list[Effect]:
        """Describe every feature in use."""
        partners: dict[str, list[str]] = {name: [] for name in self.schema.used}
        for features in self.schema.terms_of:
            for name in features:
                partners[name] += [other for other in features if other != name and other not in partners[name]]
        reach = critical_value(self.groups)
        with np.errstate(all="ignore"):
            described = [self._effect(own, reach, partners[name]) for name, own in self.schema.fitted.items()]
            statistics, freedoms = np.array([test for _, test in described]).reshape(-1, 2).T
            p_values = figures(wald_p(statistics, freedoms, self.groups))
        return [{**effect, "p_value": p_value} for (effect, _), p_value in zip(described, p_values, strict=True)]

    def _effect(self, feature: UsedFeature, reach: float, partners: list[str]) -> tuple[Effect, tuple[float, float]]:
        """The columns are computed at the grid, then at any gap, and last at the two ends of the contrast."""
        x: Any
        ends: Any
        if isinstance(feature, CategoryFeature):
            x, slots = feature.slots, [feature.reference_slot, self._commonest_other(feature)]
            ends, values = [x[slot] for slot in slots], np.array([*range(len(x)), *slots])
        else:
            x, ends = self._grid(feature), self._contrast_ends(feature)
            values = np.array([*x, *[math.nan] * feature.missing_effect, *ends])
        positions, columns = self._own_columns(feature, values)
        columns[-1] -= columns[-2]
        columns[:-1] -= self.means[positions]
        log_odds, statistic, freedom, used = columns @ self.theta[positions], math.nan, math.nan, math.nan
        margins = np.full(len(log_odds), math.nan)
        if self.covariance is not None:
            places = self._places[positions]
            covariance = self.covariance[places[:, None], places]
            margins = reach * np.sqrt(np.maximum((columns @ covariance * columns).sum(axis=1), 0.0))
            statistic, freedom, used = self._joint_test(positions, covariance)
        lines = np.array([log_odds, log_odds - margins, log_odds + margins])
        (middle, lower, upper), (ratio, *interval) = map(figures, lines[:, :-2]), figures(np.exp(lines[:, -1]))
        has_band, count = self.covariance is not None, len(x)
        effect: Effect = {
            "feature": feature.name,
            "x": x,
            "log_odds": middle[:count],
            "lower": lower[:count] if has_band else None,
            "upper": upper[:count] if has_band else None,
            "degrees_of_freedom": figure(used),
            "p_value": None,
            "contrast": {"from": ends[0], "to": ends[1], "odds_ratio": ratio, "ci": interval if has_band else None},
            "interacts_with": partners,
        }
        if isinstance(feature, CategoryFeature):
            effect["shares"] = feature.shares
        if len(middle) > count:
            effect["missing"] = {"log_odds": middle[-1], "lower": lower[-1], "upper": upper[-1]}
        is_testable = feature.name not in self.untestable and len(positions) < (self.groups or math.inf)
        return effect, (statistic if is_testable else math.nan, freedom)

    def _commonest_other(self, feature: CategoryFeature) -> int:
        """Find the commonest level that shares no bin with the reference."""
        shares = np.array(feature.shares)
        if not feature.plain:
            columns = self._own_columns(feature, np.arange(len(shares)))[1]
            shares -= (columns == columns[feature.reference_slot]).all(axis=1)
        shares[feature.reference_slot] = -2
        return int(shares.argmax())

    def _own_columns(self, feature: UsedFeature, values: Any) -> tuple[Indices, Array]:
        positions = np.array(self.schema.own_positions[feature.name], np.intp)
        if isinstance(feature, CategoryFeature):
            slots = [slot for slot in range(len(feature.shares)) if slot != feature.reference_slot]
            columns = np.equal.outer(values, slots).astype(float)
        elif feature.missing_effect:
            columns = np.column_stack([np.nan_to_num(values, nan=feature.fill), np.isnan(values)])
        else:
            columns = values[:, None].copy()
        if not feature.plain:
            positions, columns = positions[(kept := self._places[positions] > 0)], columns[:, kept]
        if (placed := self.schema.terms_of.get((feature.name,))) is None:
            return positions, columns
        further = columns_on_grid(self.schema, placed, {feature.name: values})
        return np.append(positions, further[0]), np.hstack([columns, further[1]])

    def _grid(self, feature: NumberFeature) -> list[float]:
        quantiles, placed = self.quantiles[feature.name], self.schema.terms_of.get((feature.name,), [])
        low, high = quantiles[0], quantiles[-1]
        if not placed:
            is_flag = ((quantiles == low) | (quantiles == high)).all()
            return [float(low), float(high)] if is_flag else (low + (high - low) * _LINE).tolist()
        return sorted(
            set(map(float, [*(low + (high - low) * _CURVE[:-1]), *quantiles, *corners(placed, feature.name)]))
        )

    def _contrast_ends(self, feature: NumberFeature) -> list[float]:
        """Go one step from the median, or from quartile to quartile; if those are equal, farther out."""
        quantiles = self.quantiles[feature.name].tolist()
        if (step := self.steps.get(feature.name)) is not None:
            start = max(min(quantiles[_MEDIAN], quantiles[-1] - step), quantiles[0])
            return [start, start + step]
        inner = next((at for at in (_QUARTILE, _TWENTIETH) if quantiles[at] < quantiles[-1 - at]), 0)
        return [quantiles[inner], quantiles[-1 - inner]]

    def _joint_test(self, positions: Indices, covariance: Array) -> tuple[float, float, float]:
        """Return Wald's chi-square, its degrees of freedom, and those that the terms use."""
        fitted = covariance.diagonal() > 0
        if not fitted.all():
            positions, covariance = positions[fitted], covariance[np.ix_(fitted, fitted)]
        theta, count = self.theta[positions], len(positions)
        if not count or not np.isfinite(covariance).all():
            return math.nan, math.nan, 0.0
        statistic = float(
            theta[0] ** 2 / covariance[0, 0] if count == 1 else theta @ linalg.solve(covariance, theta, 1e-13)
        )
        if self.prior is None:
            return statistic, count, count
        # A shrunk direction adds less than one chi-square, so the sum is matched to one by its mean and variance.
        unshrunk = np.eye(count) - self.prior[np.ix_(positions, positions)] @ covariance
        mean, squares = max(unshrunk.trace(), 1e-9), max((unshrunk * unshrunk.T).sum(), 1e-18)
        return statistic * mean / squares, mean**2 / squares, mean

    def of_pairs(self) -> Iterator[Interaction]:
        """Describe every two features that have terms together."""
        for features, placed in self.schema.terms_of.items():
            if len(features) != 2:
                continue
            axes = {name: self._pair_axis(self.schema.used[name], corners(placed, name)) for name in features}
            positions, columns = columns_on_grid(self.schema, placed, axes)
            with np.errstate(all="ignore"):
                log_odds = (columns - self.means[positions]) @ self.theta[positions]
            x, y = (self._labels(self.schema.used[name], values) for name, values in axes.items())
            yield {"features": list(features), "x": x, "y": y, "log_odds": list(map(figures, log_odds.T))}

    def _pair_axis(self, feature: UsedFeature, bends: list[float]) -> Array | Indices:
        if isinstance(feature, CategoryFeature):
            return np.sort(np.argsort(-np.array(feature.shares), kind="stable")[:_MOST_LEVELS_IN_A_GRID])
        quantiles = self.quantiles[feature.name]
        values = np.unique(bends or quantiles[::2])
        return np.append(values, [math.nan] * feature.missing_effect)

    @staticmethod
    def _labels(feature: UsedFeature, values: Any) -> list[Any]:
        return [feature.slots[slot] for slot in values] if isinstance(feature, CategoryFeature) else figures(values)
