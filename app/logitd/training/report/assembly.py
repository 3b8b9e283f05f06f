"""Puts what training found into a model's record and its report."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from logitd.arrays import Array
from logitd.errors import quoted
from logitd.evaluation.policies import out_of_fold_confusion, tune
from logitd.evaluation.profile import profile
from logitd.evaluation.quality import AucError, quality
from logitd.evaluation.ranking import Confusion, Ranking
from logitd.features.kinds import Feature, UnusedFeature
from logitd.features.learning import quantiles
from logitd.features.summary import Summary, summarise_block
from logitd.model.effects import SHARES, Effects, with_basis_marked
from logitd.model.model import Details, Model
from logitd.model.record import Coefficient, ModelRecord, Provenance
from logitd.model.report import Importance, Report, Validation, describe_feature, figure
from logitd.model.trial import Trial
from logitd.options import RECIPE
from logitd.regression.blocks import Block
from logitd.regression.fit import Fit
from logitd.tables.spelling import loose
from logitd.tables.table import Survey
from logitd.training.columns import Selection
from logitd.training.examples import Examples, Pieces, Tally, encode, gather
from logitd.training.preparing import Prepared
from logitd.training.recipe import Recipe
from logitd.training.report import cells, checks
from logitd.training.report.coefficients import coefficient_table, correlations, term_means
from logitd.training.report.inference import Inference, fit_report
from logitd.training.report.scorecard import scorecard
from logitd.training.target import Outcome
from logitd.training.validation import Scheme, trial_chances
from logitd.warning import DataWarning, warning

_SAMPLED_ROWS = 4000
_CELLS_FOR_QUANTILES = 200_000
# A model that holds a feature which gives the outcome away explains at least this share of the deviance.
_SUSPICIOUS_PSEUDO_R2 = 0.5


@dataclass(frozen=True, eq=False)
class Training:
    """All that training found."""

    table: Survey
    outcome: Outcome
    recipe: Recipe
    data: Pieces[Examples]
    counts: Tally
    selection: Selection
    summary: Summary
    prepared: Prepared
    fit: Fit
    inference: Inference
    scheme: Scheme
    folds: list[Ranking]
    pooled: Ranking | None
    trial: Trial
    threshold: float | str | None
    importance: list[Importance] | None

    @cached_property
    def auc_error(self) -> AucError:
        """How sure the validated AUC is."""
        trial = self.trial
        if self.pooled is None or trial.held_out is None:
            return AucError(math.nan)
        return AucError.of(self.pooled, trial.held_out, trial.outcomes, trial.weights, trial.groups)


def assemble(training: Training, default_threshold: float, started: float) -> Model:
    """Make the model. Of the rows, it keeps only those of its trial."""
    covariance = training.inference.covariance
    trial = training.trial
    if trial.groups is not None:
        trial = trial.thinned(trial_chances(training.selection, training.counts), 0)
    model = Model(_record(training), Details(lambda: report, lambda: covariance), default_threshold, trial)
    report: Report = _report(training, model)
    report["fit"]["seconds"] = time.perf_counter() - started
    return model


def _record(training: Training) -> ModelRecord:
    schema, problem, rule = training.prepared.schema, training.prepared.problem, training.threshold
    theta, means = training.fit.theta.tolist(), term_means(problem).tolist()
    area, error = training.pooled and figure(training.pooled.auc[0]), figure(training.auc_error.std_error)
    inherited = training.recipe.options.inherits_threshold and not isinstance(rule, str)
    return ModelRecord(
        target=training.outcome.name,
        classes=training.outcome.classes,
        threshold=tune(training.pooled, rule) if isinstance(rule, str) and training.pooled else rule,
        threshold_policy=rule if isinstance(rule, str) else None,
        features=list(_with_nullable(training)),
        terms=schema.terms,
        intercept=theta[0],
        coefficients=[Coefficient(term=name, estimate=theta[at], mean=means[at]) for name, _, at in schema.columns],
        provenance=Provenance(
            event_rate=problem.event_rate, auc=area, auc_std_error=error, threshold_inherited=inherited
        ),
        decimal=training.recipe.options.decimal,
        missing=training.recipe.options.missing,
        points=training.selection.wishes.points,
    ).in_lowest_format()


def _with_nullable(training: Training) -> Iterator[Feature]:
    chosen, live = training.selection.nullable, training.recipe.live
    before = {loose(old.name) for old in (live.record.features if live else ()) if old.used is True and old.nullable}
    before |= set(map(loose, training.counts.dropped_gaps))
    for feature in training.prepared.schema.features:
        if isinstance(feature, UnusedFeature):
            yield feature
            continue
        by_default = feature.nullable or (bool(before) and loose(feature.name) in before)
        nullable = by_default if chosen is None else feature.name in chosen
        yield feature if nullable == feature.nullable else feature.model_copy(update={"nullable": nullable})


def _report(training: Training, model: Model) -> Report:
    schema, fit, counts = training.prepared.schema, training.fit, training.counts
    sample = gather(training.data, np.full(2, _SAMPLED_ROWS / counts.rows))
    block = encode(model.encoder, sample)
    probabilities, rows = model.scorer.probabilities(block.design), float(counts.copies.sum())
    validation: Validation = {"scheme": training.scheme}
    if training.pooled is None:
        decisions = (probabilities > model.threshold) * 2 + block.outcomes.astype(np.intp)
        cleared, missed, false_alarms, caught = np.bincount(decisions, block.weights, 4).tolist()
        confusion = Confusion(caught, false_alarms, missed, cleared)
    else:
        confusion = out_of_fold_confusion(training.folds, model.record.threshold_policy or model.threshold)
        binned = not training.data.in_memory
        measured = quality(training.pooled, model.threshold, confusion, training.auc_error, binned=binned)
        validation = {**validation, **measured}
    table = coefficient_table(
        schema, fit, training.inference.covariance, _ranges(training), training.inference.clusters
    )
    described = fit_report(training.recipe.options, training.prepared, fit, training.inference, counts)
    described["dropped_rows"] = max(training.table.height - counts.rows, 0)  # a proportion makes two rows
    effects = _effects(training, model, sample)
    suspicious = (described["pseudo_r2"] or 0) > _SUSPICIOUS_PSEUDO_R2
    return {
        "target": model.record.target,
        "classes": list(model.classes),
        "positive_class": model.classes[1],
        "threshold": model.threshold,
        "threshold_policy": model.record.threshold_policy,
        "recipe": _in_force(training),
        "inherited": _inherited(training),
        "comparison": None,
        "held_because": None,
        "features": [describe_feature(feature) for feature in model.record.features],
        "coefficients": with_basis_marked(schema, table),
        "effects": effects.of_features(),
        "interactions": list(effects.of_pairs()),
        "scorecard": model.record.points and scorecard(model, model.record.points, training.data),
        "fit": described,
        "validation": validation,
        "importance": training.importance,
        "correlations": correlations(schema, fit.problem, rows),
        "profile": profile(schema, sample.rows.numbers, probabilities, block, rows),
        "warnings": [
            *(checks.giveaways(model, _both_classes(training)) if suspicious else ()),
            *checks.worse_than_constant(validation),
            *checks.separation(schema, fit),
            *checks.extreme_values(schema, fit),
            *cells.gap_codes(training.selection, training.summary, sample),
            *cells.doubtful_text(training.selection, training.summary),
            *checks.aliased(schema, fit),
            *checks.collinearity(schema, table, fit),
            *checks.bent_lines(schema, fit, block, probabilities, sample.groups),
            *checks.few_events(counts, described["degrees_of_freedom"] or 0),
            *checks.few_groups(training.inference.clusters),
            *checks.threshold_goal(model.record.threshold_policy, training.pooled, confusion),
            *checks.rare_class(model, confusion),
            *_run_warnings(training),
            *checks.filled_gaps(schema, training.data),
            *checks.selection_warnings(training.selection, training.summary, sample),
        ],
    }


def _effects(training: Training, model: Model, sample: Examples) -> Effects:
    schema, inference, rows = model.schema, training.inference, training.counts.rows
    if len(sample.outcomes) < (affordable := min(_CELLS_FOR_QUANTILES / max(len(schema.numbers), 1), rows)):
        sample = gather(training.data, np.full(2, affordable / rows))
    table = quantiles(sample.rows.numbers, sample.weights, SHARES)
    ends = np.array([[feature.minimum, feature.maximum] for feature in schema.numbers]).reshape(-1, 2).T
    table = np.where(np.isnan(table), ends[0], table)
    table[[0, -1]] = ends
    wishes = training.selection.wishes
    return Effects(
        schema,
        model.theta,
        model.means,
        inference.covariance,
        quantiles=dict(zip(schema.signature.numbers, table.T, strict=True)),
        groups=inference.clusters,
        steps=wishes.steps,
        prior=inference.prior,
        untestable={term.features[0] for term in wishes.terms if term.kind == "bin" and not term.knots},
    )


def _in_force(training: Training) -> dict[str, Any]:
    outcome, options = training.outcome, training.recipe.options
    settled = {"target": outcome.name, "positive": outcome.classes[1], "threshold": training.threshold}
    return {name: getattr(options, name) for name in RECIPE} | settled


def _inherited(training: Training) -> list[str]:
    recipe = training.recipe
    has_live_threshold = recipe.options.inherits_threshold and training.threshold is not None
    return [*recipe.inherited, *["threshold"] * has_live_threshold]


def _both_classes(training: Training) -> Block:
    return encode(training.prepared.encoder, gather(training.data, _SAMPLED_ROWS / 4 / training.counts.class_rows))


def _ranges(training: Training) -> Array:
    schema, numbers = training.prepared.schema, training.summary.numbers
    ranges = np.ones(schema.layout.size)
    if schema.encoded_width > schema.plain_width:
        numbers = training.prepared.problem.source.total(lambda block: summarise_block(block.design.numbers, None))
    ranges[1 : 1 + len(numbers.low)] = numbers.high - numbers.low
    return ranges


def _run_warnings(training: Training) -> Iterator[DataWarning]:
    options, live = training.recipe.options, training.recipe.live
    yield from training.recipe.warnings
    yield from training.table.warnings
    if (dropped := training.table.height - training.counts.rows) > 0:
        target = training.outcome.name
        weightless = " or a weight of 0" if options.weights is not None else ""
        message = f"Dropped {dropped:,} of {training.table.height:,} rows, which have no {quoted(target)}{weightless}."
        yield warning("dropped_rows", message, [target])
    if training.pooled is not None:
        return
    if options.validation == "auto":
        yield warning("not_validated", "A class has too few rows or groups for validation, so the quality is unknown.")
    if options.inherits_threshold and live and (policy := live.record.threshold_policy):
        yield warning("threshold_kept", f"Without validation {policy} cannot be tuned, so the live threshold was kept.")
