"""Computes terms from arrays: of encoded rows, or of a grid over a few features."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from logitd.arrays import Array, Indices
from logitd.features.factors import Factor
from logitd.features.kinds import CategoryFeature
from logitd.features.schema import Schema
from logitd.features.terms import Algebra, Term

Encoded = Callable[[str], Sequence[Any]]
"""Gives a number with its gaps filled and then any missing-indicator, or a category's codes."""


def array_algebra(schema: Schema, encoded: Encoded) -> Algebra:
    """Work in NumPy."""
    columns, factor = partial(_own_columns, schema, encoded), cache(partial(_factor, schema, encoded))
    return Algebra(columns, np.log, partial(np.maximum, 0.0), np.power, factor)


def _own_columns(schema: Schema, encoded: Encoded, name: str) -> Sequence[Array]:
    """An unseen level is each level by its share."""
    if not isinstance(feature := schema.used[name], CategoryFeature):
        return encoded(name)
    (codes,) = encoded(name)
    unseen = codes == len(feature.shares)
    slots = (slot for slot in range(len(feature.shares)) if slot != feature.reference_slot)
    return [np.where(unseen, feature.shares[slot], codes == slot) for slot in slots]


def _factor(schema: Schema, encoded: Encoded, factor: Factor) -> Array:
    feature, values = schema.used[factor.feature], encoded(factor.feature)[factor.kind == "gap"]
    if isinstance(feature, CategoryFeature):
        values = np.take(factor.by_slot(feature), values)
    elif factor.kind == "bin":
        values = (factor.ends[0] <= values) & (values < factor.ends[1])
    low, high, origin, slope = factor.line
    result: Array = (np.minimum(np.maximum(values, low), high) - origin) * slope
    return result


def columns_on_grid(
    schema: Schema, placed: Sequence[tuple[Term, range]], axes: Mapping[str, Array | Indices]
) -> tuple[Indices, Array]:
    """Compute terms at every combination of some numbers, of which NaN is a gap, and slots.

    Return the columns' places in θ, and their values: an axis for each feature, and a last one for the columns.
    """
    grid = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij", sparse=True), strict=True))

    def encoded(name: str) -> list[Any]:
        if isinstance(feature := schema.used[name], CategoryFeature):
            return [grid[name]]
        gaps = np.isnan(grid[name])
        return [np.where(gaps, feature.fill, grid[name]), gaps * 1.0][: 1 + feature.missing_effect]

    algebra = array_algebra(schema, encoded)
    positions = np.array([position for _, own in placed for position in own], dtype=np.intp)
    values = np.empty((*map(len, axes.values()), len(positions)))
    with np.errstate(all="ignore"):
        for index, column in enumerate(column for term, _ in placed for column in term.values(algebra)):
            values[..., index] = column
    return positions, values


def corners(placed: Sequence[tuple[Term, range]], name: str) -> list[float]:
    """List the values of a number at which its piecewise terms bend or jump. A jump has one on each side."""
    parts = [part for term, _ in placed for part in term.multiplied()]
    factors = {own for part in parts for column in part.basis for own in column if own.feature == name}
    ends = [(own.kind, end) for own in factors for end in (own.low, own.high) if end is not None]
    return sorted({end for _, end in ends} | {float(np.nextafter(end, -np.inf)) for kind, end in ends if kind == "bin"})
