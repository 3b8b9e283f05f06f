"""Turns the direction that a feature's whole effect must have into inequalities on θ."""

from collections.abc import Sequence

import numpy as np

from logitd.arrays import Array, Indices
from logitd.features.algebra import columns_on_grid, corners
from logitd.features.kinds import CategoryFeature, NumberFeature
from logitd.features.schema import Schema
from logitd.features.terms import Term
from logitd.regression.constraints import Monotone, Rises

Placed = Sequence[tuple[Term, range]]
_STRETCHES, _ROUNDING = 48, 1e-14
# From a cubic's values at four evenly spaced points, the differences of its Bernstein coefficients. If none of those
# is negative, the cubic does not fall anywhere between the points.
_BERNSTEIN = np.array([[-11, 18, -9, 2], [7, -27, 27, -7], [-2, 9, -18, 11]]) / 6


def monotone(schema: Schema, name: str, direction: int) -> Monotone:
    """Hold a number to a direction, whatever the features that it is multiplied with."""
    feature = schema.numbers[schema.signature.numbers.index(name)]
    groups = {features: placed for features, placed in schema.terms_of.items() if name in features}
    every = [own for placed in groups.values() for own in placed]
    is_curved = bool(_kinds(every, name) - {"plain", "smooth", "bin", "pair"})
    points = _points(feature, every, beyond=not _kinds(every, name) & {"log", "log1p", "power"})
    values = np.linspace(points[:-1], points[1:], 4 if is_curved else 2, axis=1)
    is_jump = np.nextafter(points[:-1], np.inf) >= points[1:]

    def rises(positions: Indices, columns: Array) -> Rises:
        columns = columns.reshape(*values.shape, -1, len(positions))
        noise = _ROUNDING * np.abs(np.where(np.isfinite(columns), columns, 0.0)).max(axis=(0, 1))
        columns = np.nan_to_num(columns - columns[:, :1], nan=0.0, posinf=0.0, neginf=0.0)
        if is_curved:
            steps = np.einsum("ab,sbgk->sagk", _BERNSTEIN, columns)
            steps[is_jump] = columns[is_jump, -1:]
            columns = steps
        # Across a jump a line rises by its last bit, which must not pass for a constraint on its slope.
        columns[np.abs(columns) < noise] = 0.0
        return Rises(positions, direction * columns[:, 0 if is_curved else 1 :].reshape(-1, *columns.shape[2:]))

    parts = [rises(np.array(schema.own_positions[name][:1]), values)] if feature.plain else []
    for features, placed in groups.items():
        settings = {other: _settings(schema, other, placed) for other in features if other != name}
        if any(len(positions) for _, positions in placed):
            parts.append(rises(*columns_on_grid(schema, placed, {name: values.ravel(), **settings})))
    return Monotone(parts)


def _kinds(placed: Placed, name: str) -> set[str]:
    return {part.kind for term, _ in placed for part in term.multiplied() if name in part.features}


def _points(feature: NumberFeature, placed: Placed, *, beyond: bool = False) -> Array:
    """Give the values between which every term is straight, or all but cubic. Past the range, it is straight."""
    low, high, parts = feature.minimum or 0.0, feature.maximum or 0.0, [term.multiplied() for term, _ in placed]
    knots = [knot for own in parts for part in own if part.features == [feature.name] for knot in part.knots]
    points = np.unique([low, high, *corners(placed, feature.name), *knots])
    if _kinds(placed, feature.name) & {"spline", "log", "log1p", "power"}:
        spaced = np.geomspace(1e-6, 1, _STRETCHES // 2), np.linspace(0, 1, _STRETCHES)
        points = np.union1d(points, np.minimum(low + (high - low) * np.concatenate(spaced), high))
    reach = (points[-1] - points[0] or 1.0) * beyond
    return np.unique([points[0] - reach, *points, points[-1] + reach])


def _settings(schema: Schema, name: str, placed: Placed) -> Array | Indices:
    feature = schema.used[name]
    if isinstance(feature, CategoryFeature):
        return np.arange(len(feature.shares) + 1)
    return np.append(_points(feature, placed), np.nan)
