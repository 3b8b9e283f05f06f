"""Every way to fit, behind one call."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from logitd.arrays import Array, Indices
from logitd.errors import NotConvergedError
from logitd.regression.fit import Fit, maximum_likelihood
from logitd.regression.objective import Penalty
from logitd.regression.problem import Problem
from logitd.regression.solvers.descent import gradient_descent
from logitd.regression.solvers.firth import firth
from logitd.regression.solvers.fisher import fisher
from logitd.regression.solvers.perceptron import perceptron
from logitd.regression.solvers.swarm import swarm

_SAME_MEAN_LOSS = 1e-8


class Grid(NamedTuple):
    """The log-odds that a scorecard can give: `origin` plus any whole number of `step`."""

    origin: float
    step: float

    def nearest(self, exact: Array, means: Array) -> Array:
        """Round each coefficient, and then the intercept that keeps the mean log-odds."""
        theta = np.rint(exact / self.step) * self.step + 0.0
        intercept = exact[0] + means[1:] @ (exact - theta)[1:]
        theta[0] = round((intercept - self.origin) / self.step) * self.step + self.origin
        return theta

    def rounded(self, fit: Fit) -> Fit:
        """Move a fit onto the grid."""
        problem = fit.problem
        theta = self.nearest(fit.theta, problem.term_means)
        theta[0] += problem.centre @ theta[problem.layout.numbers]
        return Fit.at(fit.objective, theta[fit.objective.free], fit.solution.iterations)


@dataclass(frozen=True)
class Estimator:
    """How to fit."""

    method: Literal["mle", "firth", "fisher", "perceptron"] = "mle"
    solver: Literal["newton", "gradient_descent", "swarm"] = "newton"
    penalty: Penalty = field(default_factory=Penalty)
    seed: int = 0
    sampled: bool = False
    """Whether the weights are sampling weights, so that their sum is no count of observations."""
    only_scores: bool = False
    """Whether the fit is only for scoring held-out rows."""
    grid: Grid | None = None

    def fit(self, problem: Problem, near: Fit | None = None, among: Indices | None = None) -> Fit:
        """Fit the positions `among`, by default all. `near` is a fit of much the same rows in the same layout."""
        match self.method:
            case "firth":
                return firth(problem, among)
            case "fisher":
                return fisher(problem, problem.source.rows if self.sampled else problem.weight, among)
            case "perceptron":
                return perceptron(problem, among)
        exact = maximum_likelihood(
            problem, self.penalty, near, among, only_scores=self.only_scores and self.solver == "newton"
        )
        if self.grid is not None:
            return self.grid.rounded(exact)
        return exact if self.solver == "newton" else self._solve_again(exact)

    def _solve_again(self, exact: Fit) -> Fit:
        """Newton's method settles whether a maximum exists, and checks the answer. The solver gets nothing from it."""
        objective = exact.objective
        coefficients, steps = swarm(objective, self.seed) if self.solver == "swarm" else gradient_descent(objective)
        own = Fit.at(objective, coefficients, steps)
        losses = [fit.solution.value + objective.l1_penalty(fit.solution.coefficients) for fit in (own, exact)]
        if not (losses[0] - losses[1]) / objective.problem.weight <= _SAME_MEAN_LOSS:
            raise NotConvergedError(
                f"solver={self.solver} stopped short of the optimum after {steps:,} steps; use solver=newton."
            )
        return replace(own, separation=exact.separation)
