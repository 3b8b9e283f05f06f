"""How uncertain a fit is: the covariance of its coefficients, from the information or from a sandwich."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from logitd.arrays import Array, Indices
from logitd.parallel import row_blocks
from logitd.regression import linalg
from logitd.regression.blocks import Block, widened
from logitd.regression.design import Design, Layout
from logitd.regression.fit import Fit
from logitd.regression.likelihood import RowFit
from logitd.regression.problem import Problem, centred

_CLUSTER_CELLS = 2**21


def covariance_of(fit: Fit, meat: Array | None = None) -> Array:
    """Return the covariance of θ, with the mean log-odds in the intercept's place, where it loses no digits."""
    objective = fit.objective
    free = linalg.invert(fit.solution.hessian, objective.damping)
    if meat is not None:
        # The prior's share keeps a penalised term's error from vanishing where its rows are predicted perfectly.
        spread = objective.restrict(meat) + objective.ridge * (meat[0, 0] / fit.solution.hessian[0, 0])
        free = free @ spread @ free
    means = fit.problem.means[objective.free]
    free[0] = means @ free
    free[:, 0] = free @ means
    whole = np.zeros((fit.problem.layout.size,) * 2)
    whole[np.ix_(objective.free, objective.free)] = free
    return whole


def effective_coefficients(fit: Fit) -> float:
    """Count the degrees of freedom that a fit uses: fewer than its coefficients, under a penalty."""
    objective, solution = fit.objective, fit.solution
    used = (solution.coefficients != 0) | (objective.lasso == 0)
    if not objective.has_ridge:
        return float(used.sum())
    kept = np.ix_(used, used)
    return float(used.sum() - (linalg.invert(solution.hessian[kept], 1e-10) * objective.ridge[kept]).sum())


def variance_inflation(problem: Problem, positions: Indices) -> Array:
    """Return 1 / (1 − R²) of each position on the others; infinite where they explain it wholly."""
    covariance = problem.covariance[np.ix_(positions, positions)]
    inflation = linalg.invert(covariance, 1e-14).diagonal() * covariance.diagonal()
    return np.where((inflation > 0) & (inflation < 1e11), np.maximum(inflation, 1.0), np.inf)


def _residuals(layout: Layout, centre: Array, theta: Array, block: Block) -> tuple[Design, Array]:
    design = centred(block.design, centre)
    return design, RowFit.of(layout.times(design, theta), block.outcomes).residuals()


def row_meat(fit: Fit) -> Array:
    """Return the variance of the score over independent rows: the middle of the HC0 sandwich."""
    theta = fit.objective.expand(fit.solution.coefficients)
    return fit.problem.source.total(partial(_block_meat, fit.problem.layout, fit.problem.centre, theta))


def _block_meat(layout: Layout, centre: Array, theta: Array, block: Block) -> Array:
    design, residuals = _residuals(layout, centre, theta, block)
    squares = block.weighted(residuals**2)
    return layout.cross_product(design, squares if block.factors is None else squares * block.factors)


def cluster_meat(fit: Fit, rows: Block, groups: Indices, widen: Callable[[Design], Design]) -> Array:
    """Return the variance of the score over independent groups, times G / (G − 1) as R's `vcovCL` has it."""
    layout, theta = fit.problem.layout, fit.objective.expand(fit.solution.coefficients)
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    meat = np.zeros((layout.size, layout.size))
    for first, last in pairwise([*starts[:: max(_CLUSTER_CELLS // layout.size, 1)], len(order)]):
        _, members = np.unique(groups[order[first:last]], return_inverse=True)
        scores = np.zeros((members[-1] + 1, layout.size))
        for part in row_blocks(last - first, layout.number_count):
            block, own = widened(widen, rows.take(order[first:last][part])), members[part]
            design, residuals = _residuals(layout, fit.problem.centre, theta, block)
            scores[own[0] : own[-1] + 1] += _group_scores(layout, design, block.weighted(residuals), own - own[0])
        meat += scores.T @ scores
    return meat * len(starts) / (len(starts) - 1)


def _group_scores(layout: Layout, design: Design, residuals: Array, members: Indices) -> Array:
    count = int(members.max()) + 1
    parts = [np.bincount(members, residuals), *(np.bincount(members, residuals * x) for x in design.numbers.T)]
    for codes, levels in zip(design.codes, layout.level_counts, strict=True):
        parts.append(np.bincount(members * levels + codes, residuals, count * levels).reshape(count, levels))
    return np.column_stack(parts)
