"""What the solvers minimise: the negative log-likelihood plus a penalty, over the coefficients that are free."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from logitd.arrays import Array, Indices
from logitd.regression import linalg
from logitd.regression.likelihood import Point, negative_log_likelihood
from logitd.regression.problem import Problem


@dataclass(frozen=True)
class Penalty:
    """`l2/2 Σ(s θ)² + l1 Σ|s θ|`, where s is a measurement's standard deviation if `standardize`, and else 1."""

    l1: float = 0.0
    l2: float = 0.0
    standardize: bool = True
    robust: bool = False
    """Whether a column that a few cells dwarf is scaled by the others, so that it keeps its effect."""

    def __bool__(self) -> bool:
        return self.l1 > 0 or self.l2 > 0

    def scales(self, problem: Problem) -> Array:
        """Return s for each position. The intercept's is 0."""
        scales = np.where(problem.layout.measured & self.standardize, problem.spreads, 1.0)
        if self.robust:
            scales[problem.dwarfed] = problem.typical_reach[problem.dwarfed - 1] / 2
        scales[0] = 0.0
        return scales

    def ridge(self, problem: Problem) -> Array:
        """Return the Hessian of the l2 part."""
        ridge = np.diag(self.l2 * self.scales(problem) ** 2)
        if not self.l1:
            # Every level is penalised, the reference too. Their common shift has a closed form, which leaves a
            # penalty on the contrasts and a Hessian that stays well conditioned however small l2 is.
            for part, count in zip(problem.layout.categories, problem.layout.level_counts, strict=True):
                ridge[part, part] -= self.l2 / count
        return ridge


@dataclass(frozen=True, eq=False)
class Objective:
    """A function of the free coefficients; the others are zero."""

    problem: Problem
    free: Indices
    penalty: Penalty

    @classmethod
    def of(cls, problem: Problem, penalty: Penalty, among: Indices | None = None) -> Self:
        """Free the intercept and the positions `among` (by default all), except the constant and the aliased."""
        layout = problem.layout
        if among is None:
            among = np.append(layout.fitted, layout.references_in_use()) if penalty.l1 else layout.fitted
        free = among[problem.varying[among]]
        if not (penalty or problem.is_shrunk):
            spread = (
                problem.covariance if problem.prior is None else problem.covariance + problem.prior / problem.weight
            )
            free = linalg.independent(spread, free)
        return cls(problem, np.concatenate([[0], free]), penalty)

    @cached_property
    def ridge(self) -> Array:
        """The Hessian of the l2 penalty and the prior."""
        ridge, prior = self.penalty.ridge(self.problem), self.problem.prior
        return self.restrict(ridge if prior is None else ridge + prior)

    @property
    def has_ridge(self) -> bool:
        """Whether `ridge` is anything but zeros."""
        return self.penalty.l2 > 0 or self.problem.prior is not None

    def broken_constraints(self, coefficients: Array) -> Iterator[Array]:
        """Give a row c with c · coefficients < 0 for each inequality that is broken."""
        theta = self.expand(coefficients)
        return (row for constraint in self.problem.constraints for row in constraint.broken(theta)[:, self.free])

    @cached_property
    def lasso(self) -> Array:
        """The l1 penalty on each coefficient."""
        return self.penalty.l1 * self.penalty.scales(self.problem)[self.free]

    def l1_penalty(self, coefficients: Array) -> float:
        """Return the l1 penalty: the part of the objective that is not smooth."""
        return float(self.lasso @ np.abs(coefficients)) if self.penalty.l1 else 0.0

    @property
    def damping(self) -> float:
        """A penalised fit keeps aliased terms, so a tiny penalty can leave the Hessian singular but for this."""
        return 1e-13 if self.penalty else 0.0

    def expand(self, coefficients: Array) -> Array:
        """Turn the free coefficients into a whole θ."""
        theta = self.problem.layout.held()
        theta[self.free] = coefficients
        return theta

    def expand_step(self, step: Array) -> Array:
        """Turn a change of the free coefficients into one of θ."""
        return self.expand(step) - self.problem.layout.held()

    def contrasts(self, coefficients: Array) -> Array:
        """Turn the free coefficients into a θ whose references are zero. Only an l1 penalty leaves them free."""
        theta, layout = self.expand(coefficients), self.problem.layout
        for part, reference in zip(layout.categories, layout.references, strict=True):
            baseline = theta[part.start + reference]
            theta[0] += baseline
            theta[part] -= baseline
        return theta

    def restrict(self, matrix: Array) -> Array:
        """Keep the free coefficients' rows and columns."""
        return matrix.take(self.free, axis=0).take(self.free, axis=1)

    def at(self, coefficients: Array, *, hessian: bool) -> Point:
        """Evaluate the smooth part: all but the l1 penalty."""
        point = negative_log_likelihood(self.problem, self.expand(coefficients), hessian=hessian)
        value, gradient = point.value, point.gradient[self.free]
        curvature = None if point.hessian is None else self.restrict(point.hessian)
        if self.has_ridge:
            pull = self.ridge @ coefficients
            value, gradient = value + float(pull @ coefficients) / 2, gradient + pull
            curvature = None if curvature is None else curvature + self.ridge
        return Point(value, gradient, curvature, point.worst_miss)

    def hessian_at(self, coefficients: Array) -> Array:
        """Return the Hessian alone, which takes no pass over all the rows if a sample stands for them."""
        problem = self.problem
        own = (
            self
            if problem.sample is None
            else replace(self, problem=replace(problem, source=problem.sample, sample=None))
        )
        hessian = own.at(coefficients, hessian=True).hessian
        assert hessian is not None
        return hessian

    def natural_axes(self) -> Array:
        """Return axes along which the columns have unit size and, unless l1 ties them down, no correlation."""
        problem = self.problem
        terms = self.free[1:]
        spread = problem.covariance[np.ix_(terms, terms)] + self.ridge[1:, 1:] / problem.weight
        axes = np.eye(len(self.free))
        axes[1:, 1:] = linalg.whitening(np.diag(spread.diagonal()) if self.penalty.l1 else spread)
        axes[0, 1:] = -problem.means[terms] @ axes[1:, 1:]
        return axes

    def on_a_sample(self) -> "Objective | None":
        """Return nearly the same function on a sample of the rows, or None if they are too few."""
        problem = self.problem.on_a_sample()
        if problem is None:
            return None
        # A sample can be separated where the whole is not, so it gets a faint penalty.
        faint = Penalty(l2=0.002 * problem.mean_weight, robust=True)
        return replace(self, problem=problem, penalty=self.penalty or faint)
