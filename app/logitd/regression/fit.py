"""From a problem to a fit: drops aliased terms, solves, and falls back to a weak penalty under separation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from logitd.arrays import Array, Indices
from logitd.regression import linalg
from logitd.regression.objective import Objective, Penalty
from logitd.regression.problem import Problem
from logitd.regression.separation import Separation, collapse, one_class_levels
from logitd.regression.solvers.newton import Solution, Start, Stop, newton, rough_newton

SEPARATION_PENALTY = Penalty(l2=0.16, robust=True)
"""A normal prior with a standard deviation of 2.5."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A converged fit."""

    objective: Objective
    solution: Solution
    separation: Separation | None = None

    @classmethod
    def at(cls, objective: Objective, coefficients: Array, iterations: int) -> "Fit":
        """Describe coefficients that were found without the likelihood's Hessian."""
        point = objective.at(coefficients, hessian=True)
        assert point.hessian is not None
        return cls(objective, Solution(Stop.CONVERGED, coefficients, iterations, point.value, point.hessian))

    @property
    def problem(self) -> Problem:
        """The rows that were fitted."""
        return self.objective.problem

    @property
    def theta(self) -> Array:
        """θ for the columns as they were given."""
        return self.problem.uncentred(self.objective.contrasts(self.solution.coefficients))

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood, without the penalty."""
        coefficients = self.solution.coefficients
        penalty = coefficients @ self.objective.ridge @ coefficients / 2 if self.objective.has_ridge else 0.0
        return float(penalty - self.solution.value)

    @property
    def aliased(self) -> Indices:
        """The positions that were dropped."""
        order = self.problem.layout.fitted
        dropped = np.ones(self.problem.layout.size, dtype=bool)
        dropped[self.objective.free] = False
        return order[dropped[order]]


def maximum_likelihood(
    problem: Problem,
    penalty: Penalty,
    near: Fit | None = None,
    among: Indices | None = None,
    *,
    only_scores: bool = False,
) -> Fit:
    """Fit the positions `among`, beginning at `near`: a fit of much the same rows in the same layout.

    A fit that `only_scores` held-out rows needs no standard errors, and is done if it settles within a few steps,
    which under separation it cannot.
    """
    if problem.is_shrunk:
        return _shrunk_fit(Objective.of(problem, penalty, among), only_scores=only_scores)
    separation = None if penalty else one_class_levels(problem, among)
    if separation is None:
        objective = Objective.of(problem, penalty, among)
        start = _warm_start(objective, near)
        if only_scores and start is not None:
            solution = rough_newton(objective, start, std_errors=0.01, most_iterations=5)
            if solution.stop is Stop.CONVERGED:
                return Fit(objective, solution)
        solution = _solve(objective, start)
        if start is not None and solution.stop is not Stop.CONVERGED:
            solution = _solve(objective, None)  # a far start can look like separation
        if solution.stop is not Stop.SEPARATED:
            return Fit(objective, solution.converged())
        separation = solution.separation or Separation(objective.free[1:], problem.weight)
    return replace(
        maximum_likelihood(problem, SEPARATION_PENALTY, near, among, only_scores=only_scores), separation=separation
    )


def _shrunk_fit(objective: Objective, *, only_scores: bool) -> Fit:
    """With no separation to rule out, one Hessian at the guess steers every step."""
    problem = objective.problem
    assert problem.guess is not None
    guess = problem.guess[objective.free]
    guess[0] -= problem.means[1:] @ objective.expand(guess)[1:]
    start = Start(guess, objective.hessian_at(guess))
    # Each pass over a large table is dear, and what the last step leaves is a small part of its length.
    std_errors = 2.0 if problem.sample is not None else 0.1 if only_scores else 1e-4
    solution = rough_newton(objective, start, std_errors).converged()
    return Fit(
        objective, solution if only_scores else replace(solution, hessian=objective.hessian_at(solution.coefficients))
    )


def _solve(objective: Objective, start: Start | None) -> Solution:
    solution = newton(objective, start)
    if objective.penalty or solution.separation:
        return solution
    # On a singular Hessian the steps are noise, so the solver can stop for any reason, convergence included.
    separation = collapse(objective, solution.hessian)
    return solution if separation is None else replace(solution, stop=Stop.SEPARATED, separation=separation)


def penalty_path(problem: Problem, penalties: Iterable[Penalty]) -> Iterator[Array]:
    """Give a rough θ for each of a series of ever weaker penalties, for as long as the fits converge."""
    start: tuple[Array, Array] | None = None
    for penalty in penalties:
        objective = Objective.of(problem, penalty)
        solution = rough_newton(objective, start and Start(start[0], start[1] + objective.ridge), std_errors=0.3)
        if solution.stop is not Stop.CONVERGED:
            return
        yield Fit(objective, solution).theta
        start = (solution.coefficients, solution.hessian - objective.ridge)


def _warm_start(objective: Objective, near: Fit | None) -> Start | None:
    if near is None or bool(near.objective.penalty) != bool(objective.penalty):
        return None
    problem, earlier = objective.problem, near.problem
    place = np.full(problem.layout.size, -1)
    place[near.objective.free] = np.arange(len(near.objective.free))
    shared = place[objective.free]
    if (shared < 0).any():
        return None
    coefficients, hessian = near.solution.coefficients[shared], near.solution.hessian
    curvature = hessian[np.ix_(shared, shared)]
    if len(shared) < len(hessian) and not objective.penalty.l1:
        # The terms that stay take over what they can of those that go.
        coefficients = linalg.solve(curvature, hessian[shared] @ near.solution.coefficients, 1e-10)
    # Moving the centre is a linear change of θ that touches the intercept alone.
    shift = np.zeros(problem.layout.size)
    shift[problem.layout.numbers] = problem.centre - earlier.centre
    shift, offset_shift = shift[objective.free], shift @ problem.layout.held()
    coefficients[0] += shift @ coefficients + offset_shift
    curvature *= problem.weight / earlier.weight
    curvature -= np.outer(shift, curvature[0])
    curvature -= np.outer(curvature[:, 0], shift)
    return Start(coefficients, curvature)
