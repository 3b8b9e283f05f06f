"""Adds to a draft the steps and products that are too strong to be chance, given how many were looked at."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from logitd.arrays import Indices, totals_by
from logitd.features.factors import Factor, Factors
from logitd.parallel import map_blocks
from logitd.training.shaping.axes import Axis, NumberAxis
from logitd.training.shaping.candidates import (
    LEAST_INFORMATION,
    Product,
    Residuals,
    best_products,
    promising_pairs,
    sharp_steps,
)
from logitd.training.shaping.draft import Draft, Tryout
from logitd.training.shaping.sample import Sample

_ROUNDS, _MOST_IN_A_ROUND, _MOST_PAIRED_AXES = 4, 25, 60
# The chi-square that a first step needs among ten curves, and a further product of a pair; and the least that any does.
_FOR_A_STEP, _FOR_A_PRODUCT, _LEAST = 11.0, 11.5, 5.0
# The false pairs to put up with, for each one found; and the part of that for a feature that is idle by itself.
_FALSE_PAIRS, _IDLE_SHARE = 0.2, 0.2
# The share of the needed chi-square that is put down to luck, and shrunk away.
_LUCK = 0.5
_MOST_VARIANCE = 25.0
# A product's factors join their own curves, with this share of its variance.
_HEREDITY = 0.25


def add_sheet(draft: Draft, pair: Sequence[Axis]) -> Indices:
    """Let a pair's effect vary gently over both features."""
    first, second = (axis.sheet() for axis in pair)
    # A ramp's variance is at most that of an indicator with its mean.
    spread = math.prod(sum(own.centre * (1 - own.centre) for own in factors) for factors in (first, second))
    columns: list[Factors] = [(left, right) for left in first for right in second]
    return draft.add(columns, {"sheet": np.eye(len(columns)) / max(spread, 1e-2)})


def _features(column: Factors) -> tuple[str, ...]:
    return tuple(factor.feature for factor in column)


def _from_zero(factor: Factor) -> Factors:
    return (factor.model_copy(update={"centre": 0.0}),)


def _chi_square_for(chance: float) -> float:
    """Invert the tail of a chi-square on one degree of freedom, closely enough."""
    surprise = max(-math.log(chance), 2.0)
    return 2 * surprise - math.log(math.pi * surprise)


class Grower:
    """`axes` may be paired, and `curves` may gain steps."""

    def __init__(self, draft: Draft, sample: Sample, axes: Sequence[Axis], curves: Collection[NumberAxis]) -> None:
        self._draft, self._sample, self._curves = draft, sample, curves
        self._strengths = {axis: self._strength(axis) for axis in axes}
        strongest = set(sorted(axes, key=self._strengths.__getitem__)[-_MOST_PAIRED_AXES:])
        self._axes = [axis for axis in axes if axis in strongest]
        self._added: set[Factors] = set()
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._sheets: dict[tuple[Axis, Axis], Indices] = {}
        self._given_pairs = {frozenset(_features(column)) for column in draft.columns if column[1:]}

    def _strength(self, axis: Axis) -> float:
        """Return by how many standard deviations the event rate varies along an axis more than chance has it."""
        block = self._sample.block
        cells = axis.cells * 8 // len(axis.shares) if isinstance(axis, NumberAxis) else axis.cells
        weights, events = (totals_by(cells, block.weighted(own)) for own in (np.ones(len(cells)), block.outcomes))
        rate, freedom = events.sum() / weights.sum(), max(int(np.count_nonzero(weights)) - 1, 1)
        statistic = ((events - rate * weights) ** 2 / (rate * (1 - rate) * weights + LEAST_INFORMATION)).sum()
        return float((statistic - freedom) / math.sqrt(2 * freedom))

    def grow(self, most_pairs: int, most_columns: int) -> None:
        """Look, add and refit, until nothing is found. Then take out the sheets that did not earn their place."""
        for _ in range(_ROUNDS):
            if len(self._draft.theta) >= most_columns or not self._round(most_pairs):
                break
        for places in self._sheets.values():
            if self._draft.evidence(places) < 0:
                self._draft.prior.remove(places)

    def _round(self, most_pairs: int) -> bool:
        draft = self._draft
        residuals = self._sample.residuals(*draft.residuals())
        products: dict[Factors, Product] = {own.factors: own for own in self._products(residuals, most_pairs)}
        steps = [step for axis in self._curves for step in sharp_steps(axis, residuals)]
        columns = [own for own in dict.fromkeys([*map(_from_zero, steps), *products]) if own not in self._added]
        if not columns:
            return False
        tryout = draft.try_out(columns, 0.8 * _LEAST)
        chosen = self._choose([columns[index] for index in tryout.kept], tryout, residuals, products, most_pairs)
        for product in (products[column] for column in list(chosen) if column in products):
            for axis, factor in zip(product.axes, product.factors, strict=True):
                if axis in self._curves and len(axis.shares) > 11 and _from_zero(factor) not in self._added:
                    chosen.setdefault(_from_zero(factor), _HEREDITY * chosen[product.factors])
            if product.axes not in self._sheets and any(axis.sheet()[1:] for axis in product.axes):
                self._sheets[product.axes] = add_sheet(draft, product.axes)
        for place, variance in zip(draft.add(list(chosen)).tolist(), chosen.values(), strict=True):
            draft.prior.fix(place, variance)
        self._added.update(chosen)
        for _ in range(2 if chosen else 0):
            draft.step()
        return bool(chosen)

    def _products(self, residuals: Residuals, most_pairs: int) -> Iterator[Product]:
        if most_pairs and self._axes[1:]:
            pairs = promising_pairs(self._axes, residuals)
            new = [pair for pair in pairs if self._is_new(*(axis.feature for axis in pair))]
            for found in map_blocks(partial(best_products, residuals=residuals), new):
                yield from found

    def _is_new(self, first: str, second: str) -> bool:
        """A column named as a pair, as in R's model matrices, stands for that pair, and would share its name."""
        is_column = any(axis.feature in (f"{first}:{second}", f"{second}:{first}") for axis in self._axes)
        return not is_column and frozenset((first, second)) not in self._given_pairs

    def _choose(
        self,
        columns: list[Factors],
        tryout: Tryout,
        residuals: Residuals,
        products: dict[Factors, Product],
        most_pairs: int,
    ) -> dict[Factors, float]:
        """Take the strongest in turn, each allowing for those before it. Return the prior variance of each."""
        _, scores, information, unexplained = tryout
        # Rare events, weights and groups can give a score more variance than the model expects.
        expected = unexplained**2 @ self._sample.block.weighted(self._draft.residuals()[1]).astype(np.float32)
        inflation = np.maximum(self._sample.score_variances(unexplained, residuals) / (expected + 1e-12), 0.8)
        chosen: dict[Factors, float] = {}
        while columns and len(chosen) < _MOST_IN_A_ROUND:
            own, pairs = np.maximum(information.diagonal(), 1e-9), sum(len(key) == 2 for key in self._counts)
            needed = [self._needed(column, products.get(column), pairs, most_pairs) for column in columns]
            best = int((excess := scores**2 / (own * inflation + LEAST_INFORMATION) - needed).argmax())
            if not excess[best] > 0:
                break
            luck = _LUCK * needed[best] * inflation[best]
            variance = chosen[columns[best]] = min(
                (scores[best] ** 2 / own[best] / luck - 1) / own[best], _MOST_VARIANCE
            )
            gain = information[best] / (own[best] + 1 / variance)
            scores, information = scores - gain * scores[best], information - np.outer(gain, information[best])
            inflation[best] = np.inf
            self._counts[_features(columns[best])] += 1
        return chosen

    def _needed(self, column: Factors, product: Product | None, pairs: int, most_pairs: int) -> float:
        """The more that have been found, here and in all, the likelier the next one is real."""
        found = self._counts[_features(column)]
        if product is not None and not found:
            shares = (1.0 if self._strengths[axis] > 4 else _IDLE_SHARE for axis in product.axes)
            chance = _FALSE_PAIRS * (1 + pairs) * math.prod(shares) / math.comb(len(self._axes), 2) / product.rivals
            return _chi_square_for(chance) if pairs < most_pairs else math.inf
        first = _FOR_A_PRODUCT if product else _FOR_A_STEP + 2 * math.log(max(len(self._curves), 3) / 10)
        return max(first - math.log1p(self._counts.total()) - math.log1p(found), _LEAST)
