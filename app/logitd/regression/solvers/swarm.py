"""Particle swarm optimisation, which sees the loss and never its gradient."""

from functools import partial

import numpy as np

from logitd.arrays import Array
from logitd.errors import InvalidOptionError
from logitd.regression.blocks import Block
from logitd.regression.design import Layout
from logitd.regression.objective import Objective

MOST_COEFFICIENTS = 20
_PARTICLES = 40
_MOST_ITERATIONS = 20_000
_PATIENCE = 100
# Clerc and Kennedy's constriction, under which the swarm contracts without a limit on its speed.
_INERTIA, _ATTRACTION = 0.7298, 1.4962


def swarm(objective: Objective, seed: int) -> tuple[Array, int]:
    """Fly until the best loss stops falling. Return the coefficients and the steps taken."""
    problem = objective.problem
    if (count := 1 + len(problem.layout.order)) > MOST_COEFFICIENTS:
        raise InvalidOptionError(
            f"solver=swarm takes at most {MOST_COEFFICIENTS} coefficients, not {count}; use solver=newton."
        )
    axes, random = objective.natural_axes(), np.random.default_rng(seed)
    positions = random.normal(size=(len(axes), _PARTICLES))
    velocities, bests, best_losses = np.zeros_like(positions), positions.copy(), np.full(_PARTICLES, np.inf)
    record, improved = np.inf, 0
    for iteration in range(1, _MOST_ITERATIONS + 1):
        losses = _losses(objective, axes @ positions)
        better = losses < best_losses
        bests[:, better], best_losses[better] = positions[:, better], losses[better]
        leader = bests[:, [best_losses.argmin()]]
        if best_losses.min() < record - 1e-13 * problem.weight:
            record, improved = best_losses.min(), iteration
        elif iteration - improved > _PATIENCE:
            break
        own, social = _ATTRACTION * random.random((2, *positions.shape))
        velocities = _INERTIA * velocities + own * (bests - positions) + social * (leader - positions)
        positions = positions + velocities
    # A particle never lands on the lasso's kink exactly, so one that has all but reached it is put there.
    resting = (objective.lasso > 0) & (np.abs(leader[:, 0]) < 1e-7)
    return axes @ np.where(resting, 0.0, leader[:, 0]), iteration


def _losses(objective: Objective, candidates: Array) -> Array:
    problem = objective.problem
    thetas = np.outer(problem.layout.held(), np.ones(candidates.shape[1]))
    thetas[objective.free] = candidates
    losses = problem.source.total(partial(_block_losses, problem.layout, problem.uncentred(thetas)))
    penalties: Array = (candidates * (objective.ridge @ candidates)).sum(axis=0) / 2 + objective.lasso @ abs(candidates)
    return losses + penalties


def _block_losses(layout: Layout, thetas: Array, block: Block) -> Array:
    misses = layout.times(block.design, thetas) * (1 - 2 * block.outcomes)[:, None]
    losses: Array = block.weighted(np.ones(len(misses))) @ np.logaddexp(0.0, misses)
    return losses
