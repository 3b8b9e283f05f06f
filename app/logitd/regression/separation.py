"""Recognises data on which the likelihood has no maximum."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices
from logitd.regression import linalg
from logitd.regression.blocks import Block
from logitd.regression.design import Layout
from logitd.regression.likelihood import RowFit
from logitd.regression.objective import Objective
from logitd.regression.problem import Problem, centred

# Under separation an exact Newton step moves some row's log-odds by about 1 for ever; near a maximum, by nothing.
_RUNAWAY_MOVE = 0.5
_VANISHED_SHARE = 1e-9
_VANISHED_VARIANCE = 1e-6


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
    if not pure.any():
        return None
    among = problem.layout.fitted if among is None else among
    if problem.prior is not None:
        among = among[problem.prior.diagonal()[among] == 0]
    for part in problem.layout.categories:
        pure[part.start - first : part.stop - first] &= ((part.start <= among) & (among < part.stop)).any()
    return Separation(np.flatnonzero(pure) + first, None) if pure.any() else None


def _moves_no_row(problem: Problem, step: Array) -> bool:
    """The moves' sum of squares bounds the largest, which nearly always spares a pass over the rows."""
    return bool(step @ problem.moments.gram @ step < _RUNAWAY_MOVE**2 * problem.moments.lightest)


def runaway(problem: Problem, step: Array) -> Separation | None:
    """Describe the rows that a step moves far, if there are any."""
    if _moves_no_row(problem, step):
        return None
    rows = problem.source.total(partial(_moved_rows, problem.layout, problem.centre, step))
    if not rows:
        return None
    reach = np.abs(step) * problem.spreads
    largest_first = np.argsort(-reach)
    return Separation(largest_first[reach[largest_first] > 0.05 * reach.max()], rows)


class Outlook(NamedTuple):
    """What an exact Newton step shows, where the likelihood has all but stopped rising."""

    separation: Separation | None = None
    is_held_back: bool = False
    """Whether rows with extreme values keep the step short, so that its small gain is no sign of convergence."""


def outlook(objective: Objective, coefficients: Array, step: Array) -> Outlook:
    """Tell separation from extreme values.

    A row with an extreme value holds back every step until it is predicted all but perfectly, which looks like
    separation. But then the other rows determine every coefficient, and under separation they cannot.
    """
    problem, theta, move = objective.problem, objective.expand(coefficients), objective.expand_step(step)
    if _moves_no_row(problem, move) or (objective.penalty and not len(problem.dwarfed)):
        return Outlook()
    moving, others = problem.source.total(partial(_split_by_move, problem.layout, problem.centre, theta, move))
    if not objective.penalty and linalg.is_singular(objective.restrict(others) + objective.ridge):
        return Outlook(runaway(problem, move))
    return Outlook(is_held_back=bool((moving.diagonal() > 1e-3 * others.diagonal())[objective.free].any()))


def _split_by_move(layout: Layout, centre: Array, theta: Array, step: Array, block: Block) -> Array:
    """Return the information in the rows that a step moves far, and in the others that are still in doubt."""
    design = centred(block.design, centre)
    variances = RowFit.of(layout.times(design, theta), block.outcomes).variances()
    moves = np.abs(layout.times(design, step)) > _RUNAWAY_MOVE / 100
    shares = (moves, ~moves & (variances > _VANISHED_VARIANCE))
    return np.array([layout.cross_product(design, block.weighted(variances * own)) for own in shares])


def collapse(objective: Objective, hessian: Array) -> Separation | None:
    """Find rows that a long step threw so far out that the Hessian has lost them, and no later step moves them."""
    if not linalg.is_singular(hessian):
        return None
    problem = objective.problem
    axes = linalg.whitening(objective.restrict(problem.moments.gram) / problem.weight)
    variances, directions = np.linalg.eigh(axes.T @ hessian @ axes)
    vanished = variances <= _VANISHED_SHARE * variances[-1]
    return runaway(problem, objective.expand_step(axes @ directions[:, vanished].sum(axis=1)))


def _moved_rows(layout: Layout, centre: Array, step: Array, block: Block) -> float:
    moves = np.abs(layout.times(centred(block.design, centre), step))
    return float(block.copies() @ (moves > _RUNAWAY_MOVE))
