"""Chooses an `auto` penalty by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from logitd.arrays import Array
from logitd.errors import InvalidInputError
from logitd.features.encoder import Encoder
from logitd.model.scorer import Scorer
from logitd.options import TrainOptions
from logitd.parallel import map_fits
from logitd.regression.estimator import Estimator, Grid
from logitd.regression.fit import penalty_path
from logitd.regression.likelihood import RowFit
from logitd.regression.objective import Penalty
from logitd.regression.problem import Problem
from logitd.training.examples import Examples, Pieces, encode
from logitd.training.preparing import prepare
from logitd.training.selection import Selection
from logitd.training.validation.folds import Fold, forward_folds, make_folds

_CANDIDATES = 25


def choose_estimator(
    options: TrainOptions, selection: Selection, data: Pieces[Examples], problem: Problem
) -> Estimator:
    """Turn the options into an estimator for these rows. If both penalties are `auto`, l1 is chosen first."""
    l1, l2 = (0.0 if strength == "auto" else strength for strength in (options.l1, options.l2))
    penalty = Penalty(l1, l2, options.standardize)
    if "auto" in (options.l1, options.l2):
        best = partial(_best, selection, tuning_folds(options, data), problem)
        if options.l1 == "auto":
            penalty = best([replace(penalty, l1=strength) for strength in _lasso_strengths(problem, penalty)])
        if options.l2 == "auto":
            penalty = best([replace(penalty, l2=strength) for strength in _ridge_strengths(problem)])
    points = selection.wishes.points
    grid = points and Grid(*points.grid)
    sampled = options.weights_kind == "sampling"
    return Estimator(options.method, options.solver, penalty, options.seed, sampled, grid=grid)


def tuning_folds(options: TrainOptions, data: Pieces[Examples]) -> list[Fold]:
    """Deal the folds that choose a penalty."""
    if not (folds := (options.is_by_time and forward_folds(data)) or make_folds(data, options.seed + 1)):
        raise InvalidInputError("A class has too few rows or groups to choose a penalty; give it as a number.")
    return folds


def _lasso_strengths(problem: Problem, penalty: Penalty) -> list[float]:
    """Go down four decades from the weakest penalty under which every coefficient is zero."""
    scales = penalty.scales(problem)
    pull = np.abs(problem.moments.events - problem.event_rate * problem.moments.gram[0])
    penalised = problem.varying & (scales > 0) & (problem.layout.held() == 0)
    strongest = max(float((pull[penalised] / scales[penalised]).max(initial=0)), 1e-6 * problem.mean_weight)
    return list((strongest * 1.000001 * np.logspace(0, -4, _CANDIDATES)).tolist())


def _ridge_strengths(problem: Problem) -> list[float]:
    """Go from a penalty far above the information in all rows to one far below that in a single row."""
    return list(np.geomspace(10 * problem.weight, 0.01 * problem.mean_weight, _CANDIDATES).tolist())


def _best(selection: Selection, folds: Sequence[Fold], problem: Problem, candidates: list[Penalty]) -> Penalty:
    losses = np.sum(map_fits(partial(_along_the_path, selection, candidates), folds, problem.cells), axis=0)
    return candidates[int(losses.argmin())]


def _along_the_path(selection: Selection, candidates: list[Penalty], fold: Fold) -> Array:
    prepared = prepare(selection, fold.side(tested=False))
    scorers = [Scorer(prepared.schema, theta) for theta in penalty_path(prepared.problem, candidates)]
    losses = np.full(len(candidates), np.inf)
    losses[: len(scorers)] = fold.side(tested=True).total(partial(held_out_losses, prepared.encoder, scorers))
    return losses


def held_out_losses(encoder: Encoder, scorers: list[Scorer], examples: Examples) -> Array:
    """Add up each scorer's log loss."""
    block = encode(encoder, examples)
    fits = (RowFit.of(scorer.log_odds(block.design), block.outcomes) for scorer in scorers)
    return np.array([block.weighted(fit.losses()).sum() for fit in fits])
