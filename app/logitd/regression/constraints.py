"""Keeps effects monotone: linear inequalities on θ, and the least of a quadratic within them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices
from logitd.regression import linalg

_ROUNDING = 1e-13
_MOST_ROUNDS = 200


class Rises(NamedTuple):
    """How far some terms lift the log-odds along each stretch of a feature, in each setting of their other features."""

    positions: Indices
    per_coefficient: Array
    """By stretch, setting and position."""


class Monotone(NamedTuple):
    """Along no stretch may the rises add up to less than zero, whichever setting each of them has."""

    parts: Sequence[Rises]

    def broken(self, theta: Array) -> Array:
        """Return a row c with c · θ < 0 for each stretch that falls: that of its worst settings."""
        stretches = np.arange(len(self.parts[0].per_coefficient))
        rows = np.zeros((len(stretches), len(theta)))
        for positions, per_coefficient in self.parts:
            rows[:, positions] = per_coefficient[stretches, (per_coefficient @ theta[positions]).argmin(axis=1)]
        falling: Array = rows[rows @ theta < -_ROUNDING]
        return falling


def nearest_within(target: Array, curvature: Array, broken: Callable[[Array], Iterator[Array]]) -> Array:
    """Return the point nearest to `target`, as `curvature` measures distance, that breaks no inequality.

    They are too many to list, so each round takes in those that the last answer breaks, and solves the dual problem.
    """
    from scipy.optimize import nnls

    point, rows, axes = target, dict[bytes, Array](), None
    for _ in range(_MOST_ROUNDS):
        known = len(rows)
        rows |= {row.tobytes(): row for row in broken(point)}
        if len(rows) == known:
            return point
        axes = linalg.whitening(curvature, 1e-14) if axes is None else axes
        normals = np.array(list(rows.values()))
        normals /= np.linalg.norm(normals @ axes, axis=1, keepdims=True)
        forces = nnls((normals @ axes).T, -axes.T @ (curvature @ target), maxiter=50 * len(rows))[0]
        point = _onto(normals[forces > 0], axes, target + axes @ (forces @ normals @ axes))
    raise np.linalg.LinAlgError("the inequalities did not settle")


def _onto(normals: Array, axes: Array, point: Array) -> Array:
    """Remove the rounding error, so that a flat stretch is flat and a coefficient at its bound is zero."""
    if not len(normals):
        return point
    polished: Array = point - axes @ np.linalg.lstsq(normals @ axes, normals @ point, rcond=1e-7)[0]
    polished[normals[np.count_nonzero(normals, axis=1) == 1].any(axis=0)] = 0.0
    return polished
