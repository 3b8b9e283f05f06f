"""Scores rows with a model that never saw them: schema, penalty and coefficients are all learnt afresh."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array
from logitd.errors import InvalidOptionError
from logitd.evaluation.intervals import Clustering
from logitd.evaluation.periods import Timeline
from logitd.evaluation.policies import fold_thresholds, out_of_fold_confusion
from logitd.evaluation.quality import quality
from logitd.evaluation.ranking import Confusion, Ranking, to_bins
from logitd.evaluation.segments import Breakdown, Ranked
from logitd.features.encoder import Encoder
from logitd.model.measures import Quality, Scheme
from logitd.model.scorer import Scorer
from logitd.model.trial import Trial
from logitd.options import MOST_ROWS_FOR_CV, TrainOptions
from logitd.parallel import map_fits
from logitd.regression.estimator import Estimator
from logitd.regression.fit import Fit
from logitd.tables.rows import Rows, Signature
from logitd.training.examples import Examples, Pieces, Tally, encode
from logitd.training.preparing import Prepared, prepare
from logitd.training.selection import Selection
from logitd.training.validation.folds import FOLDS, Fold, forward_folds, make_folds
from logitd.training.validation.tuning import choose_estimator

_FEWEST_IN_A_CLASS = 10
_TRIAL_ROWS_PER_CLASS, _TRIAL_CELLS_PER_CLASS = 20_000, 1_000_000


class Splits(NamedTuple):
    """How the rows are validated."""

    scheme: Scheme
    folds: list[Fold]


def plan_folds(options: TrainOptions, data: Pieces[Examples], counts: Tally) -> Splits:
    """Settle `auto`, and deal the rows. The bootstrap has folds too, for the curves and the threshold."""
    asked = options.validation
    if asked == "time" and options.time is None:
        raise InvalidOptionError("validation=time needs time, the name of its column.")
    if options.resamples is not None and asked != "bootstrap":
        raise InvalidOptionError("resamples needs validation=bootstrap.")
    if asked == "none":
        if options.by:
            raise InvalidOptionError("by is measured on held-out rows, so it cannot be used with validation=none.")
        return Splits("none", [])
    if options.is_by_time:
        if not (folds := forward_folds(data)):
            raise InvalidOptionError(
                "time cannot split the rows: it needs two times at least, with a few rows of each class before the "
                "later. Check the column, or use validation=cv."
            )
        return Splits("time", folds)
    is_too_few = asked == "auto" and counts.copies.min() < _FEWEST_IN_A_CLASS
    if is_too_few or not (folds := make_folds(data, options.seed)):
        if asked == "auto":
            return Splits("none", [])
        raise InvalidOptionError(f"A class has too few rows or groups for validation={asked}; use validation=none.")
    is_large = counts.copies.sum() > MOST_ROWS_FOR_CV or not data.in_memory
    if asked == "holdout" or (is_large and asked != "cv"):
        return Splits("holdout" if asked == "auto" else asked, folds[:1])
    return Splits("cv" if asked == "auto" else asked, folds)


def without(feature: str, prepared: Prepared, estimator: Estimator, fit: Fit) -> Fit:
    """Refit without a feature and the terms that use it."""
    columns = prepared.schema.by_position
    among = np.array([at for at in fit.objective.free[1:].tolist() if feature not in columns[at].features], np.intp)
    return estimator.fit(prepared.problem, fit, among)


def trial_chances(signature: Signature, counts: Tally) -> Array:
    """Return each class's chance to be among the rows on which the model is compared with a live one."""
    rows = min(_TRIAL_ROWS_PER_CLASS, max(_TRIAL_CELLS_PER_CLASS // max(len(signature.used), 1), 500))
    return rows / counts.class_rows


def _trial(signature: Signature, examples: Examples, held_out: Array | None, chances: Array) -> Trial:
    """Grouped rows are all kept, since the intervals are worked out from them."""
    columns = (examples.outcomes, examples.weights, examples.factors, examples.groups)
    rows = examples.rows if signature.vector else examples.rows._replace(sparse=None)  # a vocabulary is one model's own
    whole = Trial(signature, rows, *columns, held_out)
    return whole if examples.groups is not None else whole.thinned(chances, examples.first_row)


def unvalidated_trial(signature: Signature, data: Pieces[Examples], chances: Array) -> Trial:
    """Draw rows that have no held-out scores."""
    return Trial.joined(data.total(lambda examples: [_trial(signature, examples, None, chances)]))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The held-out scores of all folds."""

    folds: list[Ranked]
    reduced: list[list[Ranking]]
    """For each feature, if its importance is asked for, the folds' rankings without it."""
    past: Ranking | None
    """By time, the scores of the rows before the first fold."""
    trial: Trial
    is_binned: bool

    @cached_property
    def pooled(self) -> Ranking:
        """All folds together."""
        return Ranking.pooled([fold.whole for fold in self.folds])

    @cached_property
    def clustering(self) -> Clustering:
        """What groups do to the intervals."""
        assert self.trial.held_out is not None
        return Clustering.of(self.trial.held_out, self.trial, self.trial.groups)

    def confusion(self, rule: float | str, rankings: list[Ranking]) -> Confusion:
        """Count the decisions that one model's folds take under a threshold or a policy."""
        return out_of_fold_confusion(rankings, fold_thresholds(rankings, rule, self.past))

    def measures(self, rule: float | str, threshold: float, by: list[str], timeline: Timeline | None) -> Quality:
        """Describe them. `threshold` is what the rule comes to on all rows."""
        rankings = [fold.whole for fold in self.folds]
        thresholds = fold_thresholds(rankings, rule, self.past)
        confusion = out_of_fold_confusion(rankings, thresholds)
        parts = Breakdown(self.folds, thresholds, self.clustering).measures(by, timeline)
        return quality(self.pooled, threshold, confusion, self.clustering, binned=self.is_binned) | parts


@dataclass(frozen=True, eq=False)
class _Tested:
    """A fold's scores, in parts: by the whole model, then by each that lacks a feature. They add up over pieces."""

    by_model: list[list[Ranked]]
    trials: list[Trial]

    def __add__(self, other: "_Tested") -> "_Tested":
        pairs = zip(self.by_model, other.by_model, strict=True)
        return _Tested([list(map(Ranked.__add__, *pair)) for pair in pairs], self.trials + other.trials)


@dataclass(frozen=True, eq=False)
class _Examiner:
    """Scores rows by one fold's models."""

    encoder: Encoder
    scorers: list[Scorer]
    timeline: Timeline | None
    parts: int
    is_binned: bool
    draw: Callable[[Examples, Array], Trial]

    def test(self, examples: Examples) -> _Tested:
        design = encode(self.encoder, examples).design
        by_model = [scorer.log_odds(design) for scorer in self.scorers]
        trial = self.draw(examples, by_model[0])
        by_model = list(map(to_bins, by_model)) if self.is_binned else by_model
        if self.parts == 1:
            return _Tested([[self._ranked(scores, examples)] for scores in by_model], [trial])
        keys = (
            np.arange(len(design.numbers))
            if examples.groups is None
            else np.unique(examples.groups, return_inverse=True)[1]
        )
        parts = [np.flatnonzero(keys % self.parts == part) for part in range(self.parts)]
        bare = replace(examples, rows=Rows(design.numbers[:, :0], ()))
        return _Tested(
            [[self._ranked(scores[rows], bare.take(rows)) for rows in parts] for scores in by_model], [trial]
        )

    def _ranked(self, log_odds: Array, examples: Examples) -> Ranked:
        starts = None if self.timeline is None or examples.times is None else self.timeline.starts(examples.times)
        return Ranked.of(log_odds, examples, examples.segments, starts)


FoldFitter = Callable[[Fold], tuple[Prepared, list[Array]]]
"""Gives θ for the rows outside a fold: with every feature and, if their importance is asked for, without each."""


def fit_fold(
    options: TrainOptions, selection: Selection, whole: Prepared, near: Fit, fold: Fold
) -> tuple[Prepared, list[Array]]:
    """The `FoldFitter` of a model that is not wide."""
    prepared = prepare(selection, rows := fold.side(tested=False))
    estimator = replace(choose_estimator(options, selection, rows, prepared.problem), only_scores=True)
    # Even a starting point must not come from the future.
    fit = estimator.fit(prepared.problem, near if prepared.is_laid_out_like(whole) and fold.begins is None else None)
    features = list(whole.schema.fitted) if options.importance else []
    return prepared, [fit.theta, *(without(feature, prepared, estimator, fit).theta for feature in features)]


def validate(
    selection: Selection,
    folds: list[Fold],
    timeline: Timeline | None,
    fitter: FoldFitter,
    cells: int,
    chances: Array,
    done: Callable[[], None],
) -> HeldOut:
    """Fit and test each fold. A holdout is cut into parts, so that a threshold can be tuned fairly."""
    is_forward, is_binned, pasts = folds[0].begins is not None, not folds[0].folded.in_memory, list[Ranking]()
    parts = 1 if folds[1:] or is_forward else FOLDS

    def run(fold: Fold) -> _Tested:
        prepared, thetas = fitter(fold)
        scorers = [Scorer(prepared.schema, theta) for theta in thetas]
        draw = partial(_trial, selection.signature, chances=chances * parts)
        examiner = _Examiner(prepared.encoder, scorers, timeline, parts, is_binned, draw)
        if is_forward and fold is folds[0]:
            pasts.append(fold.side(tested=False).total(examiner.test).by_model[0][0].whole)
        tested = fold.side(tested=True).total(examiner.test)
        done()
        return tested

    results = map_fits(run, folds, cells)
    by_model = zip(*(result.by_model for result in results), strict=True)
    own, *reduced = ([part for fold in model for part in fold if len(part.whole.log_odds)] for model in by_model)
    trial = Trial.joined([trial for result in results for trial in result.trials])
    rankings = [[part.whole for part in model] for model in reduced]
    return HeldOut(own, rankings, pasts[0] if pasts else None, trial, is_binned)
