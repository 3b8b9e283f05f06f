"""Newton's method, made cheap: a sample's Hessian, carried by BFGS updates, steers; only an exact one decides."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array
from logitd.errors import NotConvergedError
from logitd.regression import linalg
from logitd.regression.constraints import nearest_within
from logitd.regression.likelihood import Point
from logitd.regression.objective import Objective
from logitd.regression.separation import Separation, outlook
from logitd.regression.solvers.lasso import minimise_quadratic

_MOST_ITERATIONS = 300
# Below this many multiplications, an exact Hessian costs less than the extra steps without one.
_CHEAP_HESSIAN = 1e5
# Near a maximum, steps shrink quadratically; this many in a row that do not shrink show that there is none.
_RUNAWAY_STEPS = 3
# If the step that was meant to be the last falls just short, a second exact Hessian is needed.
_MARGIN = 3


class Stop(Enum):
    """Why a solver stopped."""

    CONVERGED = "it converged"
    SEPARATED = "the likelihood has no maximum"
    STUCK = "no step lowered the loss"
    OUT_OF_ITERATIONS = "it ran out of iterations"


@dataclass(frozen=True, eq=False)
class Solution:
    """The free coefficients where a solver stopped."""

    stop: Stop
    coefficients: Array
    iterations: int
    value: float
    """The smooth part of the objective."""
    hessian: Array
    """Exact if the solver converged."""
    separation: Separation | None = None

    def converged(self) -> "Solution":
        """Return this solution, or raise if it is none."""
        if self.stop is not Stop.CONVERGED:
            raise NotConvergedError(
                f"The fit did not converge: after {self.iterations} steps {self.stop.value}. "
                "Look for extreme values or nearly identical columns, or add a penalty such as l2=1."
            )
        return self


class Start(NamedTuple):
    """Where to begin, and a guess at the Hessian there."""

    coefficients: Array
    curvature: Array


def newton(objective: Objective, start: Start | None = None) -> Solution:
    """Minimise until the last step moves no row by more than a millionth, so its Hessian serves for the result."""
    problem = objective.problem
    # The fewer rows a term rests on, the farther they move for the same gain.
    tolerance = 1e-12 * problem.mean_weight * max(problem.thinnest_support, 0.1)
    return _minimise(objective, start or _rough_start(objective), tolerance, _MOST_ITERATIONS)


def rough_newton(
    objective: Objective, start: Start | None, std_errors: float, most_iterations: int = _MOST_ITERATIONS
) -> Solution:
    """Stop after a step of so many standard errors, without the exact Hessian that would prove it."""
    tolerance = std_errors**2 * objective.problem.mean_weight
    return _minimise(objective, start or _rough_start(objective), tolerance, most_iterations, prove=False)


def _rough_start(objective: Objective) -> Start:
    problem, sample = objective.problem, objective.on_a_sample()
    if sample is not None:
        # The sample's optimum is several standard errors from the whole's in any case.
        solution = rough_newton(sample, None, std_errors=2 * math.sqrt(len(sample.free)))
        if solution.stop is Stop.CONVERGED:
            return Start(solution.coefficients, sample.hessian_at(solution.coefficients))
    # At the base rate all rows have the same variance, so the Hessian is known without a pass.
    information = objective.restrict(problem.moments.gram) * problem.event_rate * (1 - problem.event_rate)
    return Start(
        problem.base_rate()[objective.free], information + objective.ridge if objective.has_ridge else information
    )


def _minimise(
    objective: Objective, start: Start, tolerance: float, most_iterations: int, *, prove: bool = True
) -> Solution:
    problem = objective.problem
    always_exact = problem.source.rows * len(objective.free) ** 2 < _CHEAP_HESSIAN
    flat = max(1e-10 * problem.weight, tolerance)
    coefficients, guess = start
    if problem.constraints:
        coefficients = nearest_within(coefficients, guess, objective.broken_constraints)
    point = objective.at(coefficients, hessian=always_exact)
    curvature = guess if point.hessian is None else point.hessian
    previous, runaway_steps = math.inf, 0

    def stopped(stop: Stop, separation: Separation | None = None) -> Solution:
        return Solution(stop, coefficients, iteration, point.value, curvature, separation)

    for iteration in range(1, most_iterations + 1):  # noqa: B007 - stopped() reads it
        exact = point.hessian is not None
        step, decrement = model_step(objective, coefficients, point.gradient, curvature)
        if exact and not decrement >= -flat:
            # The design has full rank, so only vanishing variances can have made the Hessian singular.
            return stopped(Stop.STUCK if objective.penalty else Stop.SEPARATED)
        if not prove and decrement <= tolerance:
            coefficients = coefficients + step
            return stopped(Stop.CONVERGED)
        if exact and decrement <= flat:
            separation, is_held_back = outlook(objective, coefficients, step)
            runaway_steps = runaway_steps + 1 if separation else 0
            if runaway_steps == _RUNAWAY_STEPS:
                return stopped(Stop.SEPARATED, separation)
            # A tiny decrement that has stopped falling is rounding error.
            if not (separation or is_held_back) and (decrement <= tolerance or decrement > previous / 2):
                coefficients = coefficients + step
                return stopped(Stop.CONVERGED)
        rate = decrement / previous
        stalled = not exact and rate > 0.25
        last = prove and (decrement * (rate or 1.0) <= tolerance / _MARGIN or (exact and decrement <= flat))
        found = search(objective, coefficients, point, step, decrement, hessian=always_exact or stalled or last)
        if found is None and exact:
            return stopped(Stop.STUCK)
        moved, reached = found or (coefficients, objective.at(coefficients, hessian=True))
        if reached.hessian is None:
            curvature = bfgs(curvature, moved - coefficients, reached.gradient - point.gradient)
        else:
            curvature = reached.hessian
        # Decrements under different Hessians are not comparable, so a fresh exact one starts a new run.
        previous = decrement if found and (exact or reached.hessian is None) and decrement > 0 else math.inf
        coefficients, point = moved, reached
    return stopped(Stop.OUT_OF_ITERATIONS)


def model_step(objective: Objective, coefficients: Array, gradient: Array, curvature: Array) -> tuple[Array, float]:
    """Minimise the quadratic model. The decrement, twice the gain it promises, is NaN if the matrix is singular."""
    try:
        if objective.penalty.l1:
            step = minimise_quadratic(coefficients, gradient, curvature, objective.lasso) - coefficients
            return step, float(step @ curvature @ step)
        step = linalg.solve(curvature, -gradient, objective.damping)
        if objective.problem.constraints:
            step = nearest_within(coefficients + step, curvature, objective.broken_constraints) - coefficients
            return step, float(step @ curvature @ step)
    except np.linalg.LinAlgError:
        return np.zeros_like(gradient), math.nan
    return step, -float(gradient @ step)


def search(
    objective: Objective, coefficients: Array, point: Point, step: Array, decrement: float, *, hessian: bool
) -> tuple[Array, Point] | None:
    """Shorten the step until the loss falls."""
    if math.isnan(decrement):
        return None
    ceiling = (
        point.value + objective.l1_penalty(coefficients) + 1e-13 * objective.problem.weight + 1e-12 * abs(point.value)
    )
    # A step can lower the total yet throw a rare level so far out that its variances, and the Hessian, vanish.
    allowed_miss = 2 * max(point.worst_miss, 0.0) + 8
    length = 1.0
    for _ in range(40):
        trial = coefficients + length * step
        reached = objective.at(trial, hessian=hessian)
        if reached.worst_miss > allowed_miss:
            # Cutting in proportion would crawl, when the row that crosses over starts far out on its own side.
            length *= 0.25 if reached.worst_miss > 2 * allowed_miss else 0.5
        elif reached.value + objective.l1_penalty(trial) <= ceiling - 1e-4 * length * decrement:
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
