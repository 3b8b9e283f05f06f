"""Recognises data on which the likelihood has no maximum."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from logitd.arrays import Array, Indices
from logitd.regression import linear
from logitd.regression.blocks import Block
from logitd.regression.design import Layout
from logitd.regression.objective import Objective
from logitd.regression.problem import Problem, centred

# Under separation an exact Newton step moves some row's log-odds by about 1 for ever; near a maximum, by nothing.
_RUNAWAY_MOVE = 0.5
_VANISHED_SHARE = 1e-9


@dataclass(frozen=True, eq=False)
class Separation:
    """The terms that predict some rows perfectly."""

    positions: Indices
    rows: float | None
    """How many rows those are; None if each position is a level whose own rows are all of one class."""


def one_class_levels(problem: Problem, among: Indices | None = None) -> Separation | None:
    """Find, from counts alone, the levels whose rows all have the same outcome."""
    first = problem.layout.numbers.stop
    totals, events = problem.moments.gram[0, first:], problem.moments.events[first:]
    pure = (totals > 0) & (np.minimum(events, totals - events) < problem.moments.lightest / 2)
    if among is not None:
        for part in problem.layout.categories:
            pure[part.start - first : part.stop - first] &= ((part.start <= among) & (among < part.stop)).any()
    return Separation(np.flatnonzero(pure) + first, None) if pure.any() else None


def runaway(problem: Problem, step: Array) -> Separation | None:
    """Judge an exact Newton step, taken where the likelihood has all but stopped rising."""
    # The moves' sum of squares bounds the largest, which nearly always spares the pass over the rows.
    if step @ problem.moments.gram @ step < _RUNAWAY_MOVE**2 * problem.moments.lightest:
        return None
    rows = problem.source.total(partial(_moved_rows, problem.layout, problem.centre, step))
    if not rows:
        return None
    reach = np.abs(step) * problem.spreads
    largest_first = np.argsort(-reach)
    return Separation(largest_first[reach[largest_first] > 0.05 * reach.max()], rows)


def collapse(objective: Objective, hessian: Array) -> Separation | None:
    """Find rows that a long step threw so far out that the Hessian has lost them, and no later step moves them."""
    if not linear.is_singular(hessian):
        return None
    problem = objective.problem
    axes = linear.whitening(objective.restrict(problem.moments.gram) / problem.weight)
    variances, directions = np.linalg.eigh(axes.T @ hessian @ axes)
    vanished = variances <= _VANISHED_SHARE * variances[-1]
    return runaway(problem, objective.expand(axes @ directions[:, vanished].sum(axis=1)))


def _moved_rows(layout: Layout, centre: Array, step: Array, block: Block) -> float:
    moves = np.abs(layout.times(centred(block.design, centre), step))
    return float(block.copies() @ (moves > _RUNAWAY_MOVE))
