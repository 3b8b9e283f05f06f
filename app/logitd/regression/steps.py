"""The parts of a Newton-like iteration: the step, the search along it, and the update of the curvature."""

import math

import numpy as np

from logitd.arrays import Array
from logitd.regression import linear
from logitd.regression.lasso import minimise_quadratic
from logitd.regression.likelihood import Point
from logitd.regression.objective import Objective


def model_step(objective: Objective, coefficients: Array, gradient: Array, curvature: Array) -> tuple[Array, float]:
    """Minimise the quadratic model. The decrement, twice the gain it promises, is NaN if the matrix is singular."""
    try:
        if objective.penalty.l1:
            step = minimise_quadratic(coefficients, gradient, curvature, objective.lasso) - coefficients
            return step, float(step @ curvature @ step)
        step = linear.solve(curvature, -gradient, objective.damping)
    except np.linalg.LinAlgError:
        return np.zeros_like(gradient), math.nan
    return step, -float(gradient @ step)


def search(
    objective: Objective, coefficients: Array, point: Point, step: Array, decrement: float, *, hessian: bool
) -> tuple[Array, Point] | None:
    """Shorten the step until the loss falls."""
    if math.isnan(decrement):
        return None
    ceiling = point.value + objective.kink(coefficients) + 1e-13 * objective.problem.weight + 1e-12 * abs(point.value)
    # A step can lower the total yet throw a rare level so far out that its variances, and the Hessian, vanish.
    allowed_miss = 2 * max(point.worst_miss, 0.0) + 8
    length = 1.0
    for _ in range(40):
        trial = coefficients + length * step
        reached = objective.at(trial, hessian=hessian)
        if reached.worst_miss > allowed_miss:
            # Cutting in proportion would crawl, when the row that crosses over starts far out on its own side.
            length *= 0.25 if reached.worst_miss > 2 * allowed_miss else 0.5
        elif reached.value + objective.kink(trial) <= ceiling - 1e-4 * length * decrement:
            return trial, reached
        else:
            length /= 2
    return None


def bfgs(curvature: Array, step: Array, gradient_change: Array) -> Array:
    """Correct a guess at the Hessian by what one step showed."""
    image = curvature @ step
    seen, expected = float(gradient_change @ step), float(image @ step)
    if not (seen > 1e-8 * expected > 0):
        return curvature
    return curvature + np.outer(gradient_change / seen, gradient_change) - np.outer(image / expected, image)
