"""Scores every row with a model that never saw it: schema, penalty and coefficients are all learnt afresh."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from logitd.arrays import taken
from logitd.errors import InvalidInputError
from logitd.evaluation.ranking import Ranking, to_bins
from logitd.features.encoder import Encoder
from logitd.model.scorer import Scorer
from logitd.options import TrainOptions
from logitd.parallel import map_fits
from logitd.regression.fit import Fit
from logitd.regression.methods import Recipe
from logitd.training.examples import Examples, Tally, encode
from logitd.training.folds import FOLDS, Fold, make_folds
from logitd.training.parts import Parts
from logitd.training.preparing import Prepared, prepare
from logitd.training.selection import Selection
from logitd.training.tuning import choose_recipe

Scheme = Literal["cv", "holdout", "none"]
_FEWEST_IN_A_CLASS = 10
_MOST_ROWS_FOR_CV = 100_000


@dataclass(frozen=True, eq=False)
class Rankings:
    """Held-out scores: for the whole model and then for each with a feature left out, a ranking per fold."""

    by_model: list[list[Ranking]]

    def __add__(self, other: "Rankings") -> "Rankings":
        pairs = zip(self.by_model, other.by_model, strict=True)
        return Rankings([[left + right for left, right in zip(*pair, strict=True)] for pair in pairs])


def plan_folds(options: TrainOptions, data: Parts[Examples], counts: Tally) -> tuple[Scheme, list[Fold]]:
    """Settle `auto`, and deal the rows."""
    too_few = counts.copies.min() < _FEWEST_IN_A_CLASS
    many = counts.copies.sum() > _MOST_ROWS_FOR_CV or not data.in_memory
    by_size: Scheme = "none" if too_few else "holdout" if many else "cv"
    scheme = by_size if options.validation == "auto" else options.validation
    folds = [] if scheme == "none" else make_folds(data, options.seed)
    if not folds and options.validation in ("cv", "holdout"):
        raise InvalidInputError(
            f"A class has too few rows or groups for validation={scheme}; use validation=none.", "invalid_option"
        )
    return (scheme, folds[:1] if scheme == "holdout" else folds) if folds else ("none", [])


def without(feature: str, prepared: Prepared, recipe: Recipe, fit: Fit) -> Fit:
    """Refit without a feature and the terms that use it."""
    columns = prepared.schema.by_position
    among = np.array([at for at in fit.objective.free[1:].tolist() if feature not in columns[at].features], np.intp)
    return recipe.fit(prepared.problem, fit, among)


def validate(
    options: TrainOptions, selection: Selection, folds: list[Fold], whole: Prepared, near: Fit, done: Callable[[], None]
) -> list[list[Ranking]]:
    """Return the rankings of `Rankings`. A holdout is cut into folds too, so that a threshold can be tuned fairly."""

    def run(fold: Fold) -> Rankings:
        rows = fold.side(tested=False)
        prepared = prepare(selection, rows)
        recipe = replace(choose_recipe(options, selection, rows, prepared.problem), only_scores=True)
        fit = recipe.fit(prepared.problem, near if prepared.is_laid_out_like(whole) else None)
        features = list(prepared.schema.own_names) if options.importance else []
        thetas = [fit.theta, *(without(feature, prepared, recipe, fit).theta for feature in features)]
        scorers = [Scorer(prepared.schema, theta) for theta in thetas]
        cuts = 1 if folds[1:] else FOLDS
        rankings = fold.side(tested=True).total(partial(_rank, prepared.encoder, scorers, cuts, not rows.in_memory))
        done()
        return rankings

    by_model = zip(*(result.by_model for result in map_fits(run, folds, whole.problem.cells)), strict=True)
    return [[ranking for cuts in model for ranking in cuts if len(ranking.log_odds)] for model in by_model]


def _rank(encoder: Encoder, scorers: list[Scorer], cuts: int, binned: bool, examples: Examples) -> Rankings:
    design, outcomes, weights, factors = encode(encoder, examples)
    keys = np.arange(len(outcomes)) if examples.groups is None else np.unique(examples.groups, return_inverse=True)[1]
    pieces = [np.flatnonzero(keys % cuts == cut) for cut in range(cuts)]
    return Rankings(
        [
            [Ranking.of(scores[rows], outcomes[rows], taken(weights, rows), taken(factors, rows)) for rows in pieces]
            for scores in (to_bins(s.log_odds(design)) if binned else s.log_odds(design) for s in scorers)
        ]
    )
