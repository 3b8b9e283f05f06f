"""The steps from a table to a model, in order."""

import time
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from logitd.errors import InvalidInputError, InvalidOptionError, quoted
from logitd.evaluation.outcomes import Outcome
from logitd.evaluation.periods import Timeline, TimeSurvey
from logitd.model.model import Model
from logitd.options import TrainOptions
from logitd.regression.fit import Fit
from logitd.tables.datetimes import Way
from logitd.tables.table import Survey
from logitd.training.examples import Examples, Pieces, Plan, Tally, reweigh, tally
from logitd.training.fingerprint import fingerprint
from logitd.training.preparing import prepare
from logitd.training.recipe import Recipe
from logitd.training.report.assembly import Training, assemble
from logitd.training.report.importance import importance
from logitd.training.report.inference import NO_INFERENCE, infer
from logitd.training.selection import select
from logitd.training.sources.opening import Context
from logitd.training.validation.bootstrap import bootstrap
from logitd.training.validation.held_out import (
    FoldFitter,
    fit_fold,
    plan_folds,
    trial_chances,
    unvalidated_trial,
    validate,
)
from logitd.training.validation.tuning import choose_estimator
from logitd.training.wide.fitting import WideFit, WideFits


def fit_pieces(
    table: Survey, outcome: Outcome, plan: Plan, data: Pieces[Examples], recipe: Recipe, context: Context
) -> Model:
    """Fit, validate and describe, wherever the rows are."""
    started, options, settings, progress = time.perf_counter(), recipe.options, context.settings, context.progress
    progress("preparing", 0.2)
    checksum = fingerprint(data)
    data, counts = weighted(outcome, data, options)
    data, timeline = _in_time(plan, data, options)
    selection, data, summary = select(plan, data, recipe, settings, counts)
    splits = plan_folds(options, data, counts)
    threshold = _threshold(recipe, validated=bool(splits.folds))

    progress("fitting", 0.3)
    optimism = None
    if selection.vocabulary is None:
        prepared = prepare(selection, data, summary)
        estimator = choose_estimator(options, selection, data, prepared.problem)
        fit: Fit | WideFit = (dense := estimator.fit(prepared.problem))
        inference, cells = infer(options, prepared, data, dense), prepared.problem.cells
        fitter: FoldFitter = partial(fit_fold, options, selection, prepared, dense)
    else:
        fits = WideFits(options, selection, data, splits.folds, summary)
        fit, prepared, inference, cells, fitter = (
            fits.whole,
            fits.whole.prepared,
            NO_INFERENCE,
            fits.values,
            fits.of_fold,
        )

    progress("validating", 0.5)
    chances, held_out = trial_chances(selection.signature, counts), None
    if splits.scheme == "bootstrap":
        optimism = bootstrap(
            options,
            selection,
            data,
            prepared,
            estimator,
            dense,
            lambda share: progress("validating", 0.5 + 0.3 * share),
        )
    if splits.folds:
        shares = count(0.82, 0.02) if optimism else count(0.58, 0.08)
        held_out = validate(
            selection, splits.folds, timeline, fitter, cells, chances, lambda: progress("validating", next(shares))
        )

    progress("reporting", 0.9)
    worth = None
    if options.importance:
        rule = settings.threshold if threshold is None else threshold
        worth = importance(prepared, estimator, dense, held_out, rule, test="p_value" not in inference.undefined)
    training = Training(
        table=table,
        fingerprint=checksum,
        outcome=outcome,
        recipe=recipe,
        data=data,
        counts=counts,
        selection=selection,
        summary=summary,
        prepared=prepared,
        fit=fit,
        inference=inference,
        splits=splits,
        segments=[plan.names[column] for column in plan.segments],
        timeline=timeline,
        held_out=held_out,
        optimism=optimism,
        trial=held_out.trial if held_out else unvalidated_trial(selection.signature, data, chances),
        threshold=threshold,
        importance=worth,
    )
    return assemble(training, settings.threshold, started)


def _in_time(plan: Plan, data: Pieces[Examples], options: TrainOptions) -> tuple[Pieces[Examples], Timeline | None]:
    if plan.time is None:
        return data, None
    timeline = data.total(_time_survey).timeline(plan.names[plan.time], options.day_first)
    return data.map(partial(_read_one_way, timeline.way)), timeline


def _time_survey(examples: Examples) -> TimeSurvey:
    assert examples.times is not None
    return TimeSurvey.of(examples.times)


def _read_one_way(way: Way, examples: Examples) -> Examples:
    assert examples.times is not None
    return replace(examples, times=examples.times[:, way])


def weighted(outcome: Outcome, data: Pieces[Examples], options: TrainOptions) -> tuple[Pieces[Examples], Tally]:
    """Count the classes, and weigh them for any `prevalence`."""
    counts = data.total(tally)
    if not counts.weights.all():
        absent = quoted(outcome.classes[int(counts.weights.argmin())])
        raise InvalidInputError(f"The class {absent} has no row, or only rows with the weight 0.", "not_binary")
    if options.prevalence is None:
        return data, counts
    by_class = np.array([1 - options.prevalence, options.prevalence]) * counts.weights.sum() / counts.weights
    return data.map(partial(reweigh, by_class)), replace(counts, weights=counts.weights * by_class)


def _threshold(recipe: Recipe, *, validated: bool) -> float | str | None:
    """Return the number or the policy: the options', else the live version's."""
    options = recipe.options
    if isinstance(options.threshold, str) and not validated:
        raise InvalidOptionError(
            f"threshold={options.threshold} is tuned on held-out rows, so it needs validation=cv or holdout."
        )
    if recipe.live is None or not options.inherits_threshold:
        return options.threshold
    live = recipe.live.record
    return live.threshold_policy if live.threshold_policy and validated else live.threshold
