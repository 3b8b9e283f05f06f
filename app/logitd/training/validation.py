"""Scores every row with a model that never saw it: schema, penalty and coefficients are all learnt afresh."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from logitd.arrays import Array, taken
from logitd.errors import InvalidOptionError
from logitd.evaluation.ranking import Ranking, to_bins
from logitd.features.encoder import Encoder
from logitd.model.scorer import Scorer
from logitd.model.trial import Trial
from logitd.options import MOST_ROWS_FOR_CV, TrainOptions
from logitd.parallel import map_fits
from logitd.regression.estimator import Estimator
from logitd.regression.fit import Fit
from logitd.training.columns import Selection
from logitd.training.examples import Examples, Pieces, Tally, encode
from logitd.training.folds import FOLDS, Fold, make_folds
from logitd.training.preparing import Prepared, prepare
from logitd.training.tuning import choose_estimator

Scheme = Literal["cv", "holdout", "none"]
_FEWEST_IN_A_CLASS = 10
_TRIAL_ROWS_PER_CLASS, _TRIAL_CELLS_PER_CLASS = 20_000, 1_000_000


@dataclass(frozen=True, eq=False)
class Rankings:
    """Held-out scores: for the whole model and then for each with a feature left out, a ranking per fold."""

    by_model: list[list[Ranking]]
    trials: list[Trial]

    def __add__(self, other: "Rankings") -> "Rankings":
        pairs = zip(self.by_model, other.by_model, strict=True)
        return Rankings(
            [[left + right for left, right in zip(*pair, strict=True)] for pair in pairs], self.trials + other.trials
        )


def plan_folds(options: TrainOptions, data: Pieces[Examples], counts: Tally) -> tuple[Scheme, list[Fold]]:
    """Settle `auto`, and deal the rows."""
    too_few = counts.copies.min() < _FEWEST_IN_A_CLASS
    many = counts.copies.sum() > MOST_ROWS_FOR_CV or not data.in_memory
    by_size: Scheme = "none" if too_few else "holdout" if many else "cv"
    scheme = by_size if options.validation == "auto" else options.validation
    folds = [] if scheme == "none" else make_folds(data, options.seed)
    if not folds and options.validation in ("cv", "holdout"):
        raise InvalidOptionError(f"A class has too few rows or groups for validation={scheme}; use validation=none.")
    return (scheme, folds[:1] if scheme == "holdout" else folds) if folds else ("none", [])


def without(feature: str, prepared: Prepared, estimator: Estimator, fit: Fit) -> Fit:
    """Refit without a feature and the terms that use it."""
    columns = prepared.schema.by_position
    among = np.array([at for at in fit.objective.free[1:].tolist() if feature not in columns[at].features], np.intp)
    return estimator.fit(prepared.problem, fit, among)


def trial_chances(selection: Selection, counts: Tally) -> Array:
    """Return each class's chance to be among the rows on which the model is compared with a live one."""
    rows = min(_TRIAL_ROWS_PER_CLASS, max(_TRIAL_CELLS_PER_CLASS // len(selection.signature.used), 500))
    return rows / counts.class_rows


def _trial(selection: Selection, examples: Examples, held_out: Array | None, chances: Array) -> Trial:
    """Grouped rows are all kept, since the AUC's interval is worked out from them."""
    columns = (examples.outcomes, examples.weights, examples.factors, examples.groups)
    whole = Trial(selection.signature, examples.rows, *columns, held_out)
    return whole if examples.groups is not None else whole.thinned(chances, examples.first_row)


def unvalidated_trial(selection: Selection, data: Pieces[Examples], chances: Array) -> Trial:
    """Draw rows that have no held-out scores."""
    return Trial.joined(data.total(lambda examples: [_trial(selection, examples, None, chances)]))


def validate(
    options: TrainOptions,
    selection: Selection,
    folds: list[Fold],
    whole: Prepared,
    near: Fit,
    chances: Array,
    done: Callable[[], None],
) -> tuple[list[list[Ranking]], Trial | None]:
    """Return what `Rankings` holds. A holdout is cut into folds too, so that a threshold can be tuned fairly."""

    def run(fold: Fold) -> Rankings:
        rows = fold.side(tested=False)
        prepared = prepare(selection, rows)
        estimator = replace(choose_estimator(options, selection, rows, prepared.problem), only_scores=True)
        fit = estimator.fit(prepared.problem, near if prepared.is_laid_out_like(whole) else None)
        features = list(prepared.schema.used) if options.importance else []
        thetas = [fit.theta, *(without(feature, prepared, estimator, fit).theta for feature in features)]
        scorers = [Scorer(prepared.schema, theta) for theta in thetas]
        cuts = 1 if folds[1:] else FOLDS
        draw = partial(_trial, selection, chances=chances * cuts)
        rank = partial(_rank, prepared.encoder, scorers, cuts, not rows.in_memory, draw)
        rankings = fold.side(tested=True).total(rank)
        done()
        return rankings

    results = map_fits(run, folds, whole.problem.cells)
    by_model = zip(*(result.by_model for result in results), strict=True)
    rankings = [[ranking for cuts in model for ranking in cuts if len(ranking.log_odds)] for model in by_model]
    return rankings, Trial.joined([trial for result in results for trial in result.trials]) if results else None


def _rank(
    encoder: Encoder,
    scorers: list[Scorer],
    cuts: int,
    binned: bool,
    draw: Callable[[Examples, Array], Trial],
    examples: Examples,
) -> Rankings:
    design, outcomes, weights, factors = encode(encoder, examples)
    keys = np.arange(len(outcomes)) if examples.groups is None else np.unique(examples.groups, return_inverse=True)[1]
    pieces = [np.flatnonzero(keys % cuts == cut) for cut in range(cuts)]
    by_model = [scorer.log_odds(design) for scorer in scorers]
    rankings = [
        [Ranking.of(scores[rows], outcomes[rows], taken(weights, rows), taken(factors, rows)) for rows in pieces]
        for scores in (map(to_bins, by_model) if binned else by_model)
    ]
    return Rankings(rankings, [draw(examples, by_model[0])])
