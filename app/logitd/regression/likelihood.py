"""The logit link, and the Bernoulli likelihood with its gradient and Hessian, summed over blocks."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from logitd.arrays import Array
from logitd.regression.blocks import Block
from logitd.regression.design import Layout
from logitd.regression.problem import Problem, centred, centred_sums

Scores = TypeVar("Scores", Array, float)
_FACTORS_OF_A_PRODUCT = 32
# exp overflows above these log-odds, where the other class's probability is zero for every purpose.
_SUREST = 709.0


def inverse_logit(log_odds: Scores) -> Scores:
    """Convert log-odds to probabilities."""
    if isinstance(log_odds, float):
        return 1.0 / (1.0 + float(np.exp(_SUREST if log_odds < -_SUREST else -log_odds)))
    probabilities: Scores = 1.0 / (1.0 + np.exp(np.minimum(-log_odds, _SUREST)))
    return probabilities


def logit(probability: float) -> float:
    """Convert a probability to log-odds."""
    if not 0 < probability < 1:
        return math.copysign(math.inf, probability - 0.5)
    return math.log(probability / (1 - probability))


@dataclass(frozen=True, eq=False)
class Point:
    """A function to minimise, seen from one θ."""

    value: float
    gradient: Array
    hessian: Array | None
    worst_miss: float
    """The largest log-odds that a row is given for the class that it is not in."""

    def __add__(self, other: "Point") -> "Point":
        hessian = None if self.hessian is None or other.hessian is None else self.hessian + other.hessian
        worst_miss = max(self.worst_miss, other.worst_miss)
        return Point(self.value + other.value, self.gradient + other.gradient, hessian, worst_miss)


@dataclass(frozen=True, eq=False)
class RowFit:
    """How well some log-odds fit their rows."""

    misses: Array
    """The log-odds of the class that the row is not in."""
    worst_miss: float
    signs: Array
    wrong: Array
    """The probability of the class that the row is not in. It keeps its digits where the other rounds to 1."""
    inverse_right: Array
    """One over the probability of the row's own class."""

    @classmethod
    def of(cls, log_odds: Array, outcomes: Array) -> "RowFit":
        """Compare log-odds with 0/1 outcomes."""
        signs = outcomes * -2.0
        signs += 1.0
        misses = log_odds * signs
        worst_miss = float(misses.max(initial=-math.inf))
        odds = np.exp(misses if worst_miss <= _SUREST else np.minimum(misses, _SUREST))
        inverse_right = odds + 1.0
        return cls(misses, worst_miss, signs, np.divide(odds, inverse_right, out=odds), inverse_right)

    def losses(self) -> Array:
        """Return each row's negative log-likelihood."""
        losses: Array = np.log(self.inverse_right)
        return losses if self.worst_miss <= _SUREST else np.maximum(losses, self.misses)

    def loss(self, weights: Array | None) -> float:
        """Add up `losses`."""
        if weights is not None:
            return float(np.dot(self.losses(), weights))
        if not self.worst_miss < _SUREST / _FACTORS_OF_A_PRODUCT:
            return float(self.losses().sum())
        # Products that cannot overflow spare nearly all the logarithms.
        starts = np.arange(0, len(self.misses), _FACTORS_OF_A_PRODUCT)
        return float(np.log(np.multiply.reduceat(self.inverse_right, starts)).sum())

    def residuals(self) -> Array:
        """Return p − y."""
        return self.wrong * self.signs

    def variances(self) -> Array:
        """Return p (1 − p)."""
        return self.wrong / self.inverse_right


def _block_point(layout: Layout, centre: Array | None, theta: Array, hessian: bool, block: Block) -> Point:
    design = block.design if centre is None else centred(block.design, centre)
    fit = RowFit.of(layout.times(design, theta), block.outcomes)
    gradient = layout.transpose_times(design, block.weighted(fit.residuals()))
    curvature = layout.cross_product(design, block.weighted(fit.variances())) if hessian else None
    return Point(fit.loss(block.weights), gradient, curvature, fit.worst_miss)


def negative_log_likelihood(problem: Problem, theta: Array, *, hessian: bool) -> Point:
    """Make one pass over the rows."""
    layout = problem.layout
    if hessian and problem.sample is not None:
        curvature = problem.sample.total(partial(_block_point, layout, problem.centre, theta, True)).hessian
        return replace(negative_log_likelihood(problem, theta, hessian=False), hessian=curvature)
    if problem.far_from_zero or (hessian and not problem.near_zero):
        return problem.source.total(partial(_block_point, layout, problem.centre, theta, hessian))
    point = problem.source.total(partial(_block_point, layout, None, problem.uncentred(theta), hessian))
    centred_sums(point.gradient, problem.centre)
    if point.hessian is not None:
        centred_sums(point.hessian, problem.centre)
    return point
