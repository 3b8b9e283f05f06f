"""Looks in a model's residuals for what it lacks: sharp steps in its curves, and products of two features' factors.

All pairs are ranked on a coarse grid, and the best are searched on a fine one. These score tests allow only for the two
factors themselves, which is quick; the few columns that they put forward are then tested against the whole model.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from logitd.arrays import Array, totals_by
from logitd.features.factors import Factor
from logitd.parallel import map_blocks, row_blocks
from logitd.training.shaping.axes import Axis, NumberAxis

LEAST_INFORMATION = 0.3
"""Added to a column's information, so that a handful of rows cannot make it look strong."""
_PAIRS_SEARCHED, _PRODUCTS_PER_PAIR, _STEPS_PER_CURVE = 20, 6, 2
_LEAST_STATISTIC = 4.0
_ALIKE = 0.8


class Residuals(NamedTuple):
    """Each row's share of a score, and of that score's variance."""

    scores: Array
    variances: Array


class Product(NamedTuple):
    """A column to try."""

    axes: tuple[Axis, Axis]
    factors: tuple[Factor, Factor]
    rivals: int
    """About how many unlike products of the pair could have been found in its place."""


class _Sums(NamedTuple):
    """Over the rows, for centred factors a and b: of r a b, and of v a² b², v a² b, v a b² and v a b."""

    score: Any
    squares: Any
    left: Any
    right: Any
    cross: Any


def _statistics(sums: _Sums, variances: tuple[Array, Array], scores: tuple[Array, Array], weight: float) -> Array:
    """Test each product a b in a model that has an intercept, a and b."""
    of_a, of_b = variances[0][:, None], variances[1]
    determinant = of_a * of_b - sums.cross**2
    distinct = determinant > 1e-3 * of_a * of_b
    determinant = np.where(distinct, determinant, np.inf)
    on_a = (of_b * sums.left - sums.cross * sums.right) / determinant
    on_b = (of_a * sums.right - sums.cross * sums.left) / determinant
    score = sums.score - on_a * scores[0][:, None] - on_b * scores[1]
    information = sums.squares - sums.cross**2 / weight - on_a * sums.left - on_b * sums.right
    statistics: Array = distinct * score**2 / (np.maximum(information, 0.0) + LEAST_INFORMATION)
    return statistics


def _centred(table: Array, weights: Array) -> Array:
    centred: Array = table - weights @ table / weights.sum()
    return centred


def promising_pairs(axes: Sequence[Axis], residuals: Residuals) -> list[tuple[Axis, Axis]]:
    """Rank every pair of features."""
    weights = [totals_by(axis.cells, residuals.variances, len(axis.shares)) for axis in axes]
    tables = [_centred(axis.coarse, own).T.astype(np.float32) for axis, own in zip(axes, weights, strict=True)]
    starts = np.cumsum([0, *map(len, tables)])

    def block_sums(rows: slice) -> Array:
        factors = np.concatenate([own.take(axis.cells[rows], axis=1) for axis, own in zip(axes, tables, strict=True)])
        scores, roots = residuals.scores[rows].astype(np.float32), np.sqrt(residuals.variances[rows], dtype=np.float32)
        rooted = factors * roots
        squares = rooted * factors
        return np.array([factors * scores @ factors.T, squares @ squares.T, squares @ rooted.T, rooted @ rooted.T])

    score, squares, left, cross = np.sum(
        list(map_blocks(block_sums, row_blocks(len(axes[0].cells), starts[-1]))), 0, float
    )
    variances, unmoved = cross.diagonal(), np.zeros(len(cross))
    sums = _Sums(score, squares, left, left.T, cross)
    statistics = _statistics(sums, (variances, variances), (unmoved, unmoved), float(residuals.variances.sum()))
    best = np.triu(np.maximum.reduceat(np.maximum.reduceat(statistics, starts[:-1], 0), starts[:-1], 1), 1)
    ranked = (divmod(at, len(axes)) for at in np.argsort(-best.ravel(), kind="stable")[:_PAIRS_SEARCHED].tolist())
    return [(axes[a], axes[b]) for a, b in ranked if a < b and axes[a].feature != axes[b].feature]


def best_products(pair: tuple[Axis, Axis], residuals: Residuals) -> list[Product]:
    """Find a pair's strongest products, of which no two are much alike."""
    shape = len(pair[0].shares), len(pair[1].shares)
    cells = pair[0].cells * shape[1] + pair[1].cells
    scores, weights = (totals_by(cells, own, shape[0] * shape[1]).reshape(shape) for own in residuals)
    margins = weights.sum(axis=1), weights.sum(axis=0)
    a, b = _centred(pair[0].table, margins[0]), _centred(pair[1].table, margins[1])
    grams = a.T * margins[0] @ a, b.T * margins[1] @ b
    plain, squared = a.T @ weights, (a * a).T @ weights
    sums = _Sums(a.T @ scores @ b, squared @ (b * b), squared @ b, plain @ (b * b), plain @ b)
    variances = grams[0].diagonal(), grams[1].diagonal()
    statistics = _statistics(sums, variances, (scores.sum(axis=1) @ a, scores.sum(axis=0) @ b), float(weights.sum()))
    likeness = [np.abs(gram) / np.sqrt(np.outer(own, own) + 1e-300) for gram, own in zip(grams, variances, strict=True)]
    found: list[Product] = []
    while len(found) < _PRODUCTS_PER_PAIR and statistics.max() > _LEAST_STATISTIC:
        first, second = divmod(int(statistics.argmax()), b.shape[1])
        found.append(
            Product(
                pair, (pair[0].factor(first), pair[1].factor(second)), pair[0].rivals(first) * pair[1].rivals(second)
            )
        )
        statistics[np.outer(likeness[0][first], likeness[1][second]) > _ALIKE] = statistics[first, second] = 0.0
    return found


def sharp_steps(axis: NumberAxis, residuals: Residuals) -> Iterator[Factor]:
    """Find the ramps that best match what a gentle curve cannot."""
    count = len(axis.knots)
    if count <= 3:
        return
    scores, weights = (totals_by(axis.cells, own, count) for own in residuals)
    gentle = np.clip(np.linspace(0, 4, count)[:, None] - np.arange(-1, 4), 0, 1)
    roots = np.sqrt(weights)[:, None]
    rest = axis.table - gentle @ np.linalg.lstsq(gentle * roots, axis.table * roots)[0]
    statistics = (scores @ rest) ** 2 / (weights @ rest**2 + 0.1)
    for index in np.argsort(-statistics, kind="stable")[:_STEPS_PER_CURVE].tolist():
        if statistics[index] > _LEAST_STATISTIC:
            yield axis.factor(index)
