"""Learns each feature's levels, reference and rule for nulls from a summary of the rows."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array
from logitd.features.kinds import CategoryFeature, NumberFeature, slot_names
from logitd.features.levels import LevelMatcher
from logitd.features.summary import NumberSummary, Summary
from logitd.tables.rows import Signature
from logitd.tables.spelling import loose, tidy

ROWS_FOR_MISSING_EFFECT = 20


@dataclass(frozen=True)
class Choices:
    """The user's say in a schema."""

    max_levels: int
    case_sensitive: Collection[str] = ()
    references: Mapping[str, str] = field(default_factory=dict)
    row_weight: float = 1.0
    """The weight that counts as one row: the mean sampling weight, since their scale is arbitrary."""

    @property
    def weight_for_missing_effect(self) -> float:
        """The weight of gaps from which they have an effect of their own, less an allowance for rounding."""
        return ROWS_FOR_MISSING_EFFECT * self.row_weight * (1 - 1e-9)


class Merged(NamedTuple):
    """A text column's values, with the spellings of one level counted together."""

    weights: dict[str, float]
    missing: float
    variants: dict[str, list[str]]
    """For a level that was written in several letter cases, all of them."""
    case_sensitive: bool


def merge_spellings(totals: Mapping[str | None, float], *, case_sensitive: bool = False) -> Merged:
    """Merge values that differ only in case, unless case is all that tells them apart. The commonest names each."""
    tidied: dict[str, float] = {}
    for value, weight in totals.items():
        level = tidy(value or "")
        tidied[level] = tidied.get(level, 0.0) + weight
    missing = tidied.pop("", 0.0)
    groups: dict[str, list[str]] = {}
    for level in sorted(tidied, key=lambda level: (-tidied[level], level)):
        groups.setdefault(loose(level), []).append(level)
    if case_sensitive or len(groups) == 1 < len(tidied):
        return Merged(tidied, missing, {}, True)
    weights = {group[0]: sum(map(tidied.__getitem__, group)) for group in groups.values()}
    return Merged(weights, missing, {group[0]: group for group in groups.values() if len(group) > 1}, False)


def learn_features(
    signature: Signature, summary: Summary, choices: Choices
) -> dict[str, NumberFeature | CategoryFeature]:
    """Learn the used features, by name. Those with gaps are nullable."""
    categories = [
        _category(name, totals, choices) for name, totals in zip(signature.texts, summary.levels, strict=True)
    ]
    numbers = _numbers(signature.numbers, summary.numbers, choices)
    features: list[NumberFeature | CategoryFeature] = [*numbers, *categories]
    return {feature.name: feature for feature in features}


def _numbers(names: tuple[str, ...], summary: NumberSummary, choices: Choices) -> list[NumberFeature]:
    empty = np.isnan(summary.low)
    lows, highs = np.where(empty, 0.0, summary.low), np.where(empty, 0.0, summary.high)
    # Rounding must not lift a constant column's mean off its one value.
    means = np.clip(summary.sums / np.where(empty, 1.0, summary.weight - summary.missing), lows, highs)
    effects = (summary.missing >= choices.weight_for_missing_effect) & ~empty
    facts = (values.tolist() for values in (summary.missing > 0, means, effects, lows, highs))
    return [
        NumberFeature(name=name, nullable=gaps, fill=mean, missing_effect=effect, minimum=low, maximum=high)
        for name, gaps, mean, effect, low, high in zip(names, *facts, strict=True)
    ]


def _category(name: str, totals: Counter[str | None], choices: Choices) -> CategoryFeature:
    merged = merge_spellings(totals, case_sensitive=name in choices.case_sensitive)
    commonest_first = sorted(merged.weights, key=lambda level: (-merged.weights[level], level))
    kept = len(commonest_first) if len(commonest_first) <= choices.max_levels else choices.max_levels - 1
    levels, pooled = sorted(commonest_first[:kept]), sorted(commonest_first[kept:])
    missing_effect = merged.missing >= choices.weight_for_missing_effect or not levels
    weights = [merged.weights[level] for level in levels]
    weights += [sum(map(merged.weights.__getitem__, pooled))] * bool(pooled) + [0.0] * missing_effect
    null_slot = len(weights) - 1 if missing_effect else levels.index(commonest_first[0])
    weights[null_slot] += merged.missing
    slots, total = slot_names(levels, pooled=bool(pooled), missing=missing_effect), sum(weights)
    feature = CategoryFeature(
        name=name,
        nullable=merged.missing > 0,
        levels=levels,
        pooled=pooled,
        missing_effect=missing_effect,
        shares=[weight / total for weight in weights],
        reference_slot=min(range(len(slots)), key=lambda slot: (-weights[slot], slots[slot])),
        null_slot=null_slot,
        matching="case_sensitive" if merged.case_sensitive else "loose",
        unseen="refuse" if len(levels) <= 2 and not pooled else "mean",
    )
    chosen = slot_of(feature, choices.references[name]) if name in choices.references else None
    return feature if chosen is None else feature.model_copy(update={"reference_slot": chosen})


def quantiles(columns: Array, weights: Array | None, shares: Array) -> Array:
    """Return a row for each share, as R's `quantile` gives it for rows repeated by their weights. Gaps are left out."""
    counts = np.count_nonzero(~np.isnan(columns), axis=0)
    if weights is None:
        ordered, ranks = np.sort(columns.T, axis=1).T, shares[:, None] * np.maximum(counts - 1, 0)
        places = [np.minimum(ranks.astype(np.intp) + step, np.maximum(counts - 1, 0)) for step in (0, 1)]
    else:
        order = np.argsort(columns, axis=0)
        ordered, ranks = np.take_along_axis(columns, order, axis=0), np.zeros((len(shares), len(counts)))
        places = list(np.zeros((2, *ranks.shape), np.intp))
        for column in np.flatnonzero(counts):
            ends = weights[order[: counts[column], column]].cumsum()
            ends *= max(len(ends) / ends[-1], 1.0)
            ranks[:, column] = shares * (ends[-1] - 1)
            for step, own in enumerate(places):
                own[:, column] = np.searchsorted(ends[:-1], np.floor(ranks[:, column]) + step, "right")
    below, above = (np.take_along_axis(ordered, own, axis=0) for own in places)
    between: Array = below + ranks % 1 * (above - below)
    return between


def spline_knots(values: Array, weights: Array | None, freedom: int) -> list[float]:
    """Return the extremes and evenly spaced quantiles, as R's `ns` places them."""
    inner = quantiles(values[:, None], weights, np.arange(1, freedom) / freedom)
    return sorted({float(values.min()), *inner.ravel().tolist(), float(values.max())})


def slot_of(feature: CategoryFeature, level: str) -> int | None:
    """Find the slot that an option names."""
    slot = feature.slots.index(level) if level in feature.slots else LevelMatcher(feature).nearest(level)
    return slot if slot >= 0 else None
