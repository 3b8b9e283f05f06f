"""Puts what training found into a model's record and its report."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitd.arrays import Array, Mask
from logitd.errors import quoted
from logitd.evaluation.outcomes import Outcome
from logitd.evaluation.periods import Timeline
from logitd.evaluation.policies import tune
from logitd.evaluation.profile import distribution, profile
from logitd.evaluation.ranking import Confusion
from logitd.evaluation.segments import small_segments
from logitd.features.kinds import Feature, UnusedFeature
from logitd.features.learning import quantiles
from logitd.features.schema import Schema
from logitd.features.summary import Summary, summarise_block
from logitd.model.effects import SHARES, Effects, with_basis_marked
from logitd.model.measures import Bootstrap, Validation, figure
from logitd.model.model import Details, Model
from logitd.model.record import Coefficient, ModelRecord, Provenance
from logitd.model.report import Importance, Report, describe_features
from logitd.model.sparse_terms import SparseTerms
from logitd.model.trial import Trial
from logitd.options import RECIPE
from logitd.regression.blocks import Block
from logitd.regression.fit import Fit
from logitd.regression.likelihood import inverse_logit
from logitd.tables.spelling import loose
from logitd.tables.table import Survey
from logitd.training.examples import Examples, Pieces, Tally, Whole, encode, gather
from logitd.training.preparing import Prepared
from logitd.training.recipe import Recipe
from logitd.training.report import cells, checks
from logitd.training.report.coefficients import coefficient_table, correlations, wide_table
from logitd.training.report.inference import Inference, fit_report
from logitd.training.report.marginal import marginal_effects
from logitd.training.report.scorecard import scorecard
from logitd.training.selection import Selection
from logitd.training.validation.bootstrap import corrected
from logitd.training.validation.held_out import HeldOut, Splits, trial_chances
from logitd.training.wide.fitting import WideFit
from logitd.warning import DataWarning, warning

_SAMPLED_ROWS = 4000
_CELLS_FOR_QUANTILES = 200_000
# A model that holds a feature which gives the outcome away explains at least this share of the deviance.
_SUSPICIOUS_PSEUDO_R2 = 0.5


@dataclass(frozen=True, eq=False)
class Training:
    """All that training found."""

    table: Survey
    fingerprint: str
    outcome: Outcome
    recipe: Recipe
    data: Pieces[Examples]
    counts: Tally
    selection: Selection
    summary: Summary
    prepared: Prepared
    fit: Fit | WideFit
    inference: Inference
    splits: Splits
    segments: list[str]
    timeline: Timeline | None
    held_out: HeldOut | None
    optimism: Bootstrap | None
    trial: Trial
    threshold: float | str | None
    importance: list[Importance] | None


def assemble(training: Training, default_threshold: float, started: float) -> Model:
    """Make the model. Of the rows, it keeps only those of its trial."""
    covariance = training.inference.covariance
    trial = training.trial
    if trial.groups is not None:
        trial = trial.thinned(trial_chances(training.selection.signature, training.counts), 0)
    model = Model(_record(training), Details(lambda: report, lambda: covariance), default_threshold, trial)
    report: Report = _report(training, model)
    report["fit"]["seconds"] = time.perf_counter() - started
    return model


def _record(training: Training) -> ModelRecord:
    schema, problem, rule = training.prepared.schema, training.prepared.problem, training.threshold
    (dense, sparse), vocabulary = np.split(training.fit.theta, [schema.layout.size]), schema.vocabulary
    theta, means = dense.tolist(), problem.term_means.tolist()
    held_out, optimism = training.held_out, training.optimism
    area, error = map(figure, held_out.clustering.auc(held_out.pooled)) if held_out else (None, None)
    if optimism and (corrected_area := optimism["figures"]["auc"]["corrected"]) is not None:
        area = min(max(corrected_area, 0.0), 1.0)
    inherited = training.recipe.options.inherits_threshold and not isinstance(rule, str)
    return ModelRecord(
        target=training.outcome.name,
        classes=training.outcome.classes,
        threshold=tune(held_out.pooled, rule) if isinstance(rule, str) and held_out else rule,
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
        first_index=training.table.first_index,
        sparse=vocabulary and SparseTerms(vocabulary, sparse),
    ).in_lowest_format()


def _with_nullable(training: Training) -> Iterator[Feature]:
    chosen, live, dates = training.selection.nullable, training.recipe.live, training.selection.dates
    before = {loose(old.name) for old in (live.record.features if live else ()) if old.used is True and old.nullable}
    before |= set(map(loose, training.counts.dropped.gaps))
    for feature in training.prepared.schema.features:
        if isinstance(feature, UnusedFeature):
            yield feature
            continue
        column = dates[feature.name].column if feature.name in dates else feature.name
        by_default = feature.nullable or (bool(before) and not before.isdisjoint(map(loose, (column, feature.name))))
        nullable = (by_default if chosen is None else column in chosen) or feature.type in ("text", "tags")
        nullable &= feature.name != training.selection.offset
        yield feature if nullable == feature.nullable else feature.model_copy(update={"nullable": nullable})


def _report(training: Training, model: Model) -> Report:
    schema, fit, counts, held_out = training.prepared.schema, training.fit, training.counts, training.held_out
    sample, larger_sample = report_samples(schema, training.data, counts)
    block = encode(model.encoder, sample)
    probabilities, rows = model.scorer.probabilities(block.design), float(counts.copies.sum())
    validation = _validation(training, model)
    confusion = _confusion(validation, probabilities > model.threshold, block)
    if isinstance(fit, WideFit):
        table, of_fit = wide_table(model), [*checks.chosen_penalty(training.recipe.options, model, fit.penalty)]
    else:
        table = coefficient_table(
            schema, fit, training.inference.covariance, _ranges(training), training.inference.clusters
        )
        of_fit = [
            *checks.separation(schema, fit),
            *checks.extreme_values(schema, fit),
            *checks.aliased(schema, fit),
            *checks.collinearity(schema, table, fit),
            *checks.bent_lines(schema, fit, block, probabilities, sample.groups),
        ]
    described = fit_report(training.recipe.options, training.prepared, fit, training.inference, counts)
    effects = _effects(training, model, larger_sample)
    by_feature, marginal = effects.of_features(), None
    if training.recipe.options.marginal_effects:
        marginal = marginal_effects(model, by_feature, training.data, training.inference.clusters)
    suspicious = (described["pseudo_r2"] or 0) > _SUSPICIOUS_PSEUDO_R2
    distributions = profile(schema, sample.rows.numbers, probabilities, block, rows)
    if schema.sparse and (trial := training.trial).held_out is not None:
        # A wide model is far surer of the rows that it was fitted to than it will be of new ones.
        distributions["score"] = distribution(inverse_logit(trial.held_out), trial.weights)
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
        "features": describe_features(model.record.features),
        "coefficients": with_basis_marked(schema, table),
        "effects": by_feature,
        "interactions": list(effects.of_pairs()),
        "strongest": model.strongest,
        "marginal_effects": marginal,
        "scorecard": model.record.points and scorecard(model, model.record.points, training.data),
        "data": {
            "rows": training.table.height,
            "columns": len(training.table.names),
            "fingerprint": training.fingerprint,
        },
        "fit": described,
        "validation": validation,
        "importance": training.importance,
        "correlations": correlations(schema, training.prepared.problem, rows),
        "profile": distributions,
        "warnings": [
            *(checks.giveaways(model, _both_classes(training), validation.get("auc")) if suspicious else ()),
            *checks.worse_than_constant(validation, has_features=bool(schema.fitted or schema.sparse)),
            *small_segments(validation),
            *of_fit,
            *cells.gap_codes(training.selection, training.summary, sample),
            *cells.doubtful_text(training.selection, training.summary),
            *checks.few_events(counts, described["degrees_of_freedom"] or 0),
            *checks.few_groups(training.inference.clusters),
            *checks.threshold_goal(model.record.threshold_policy, held_out.pooled if held_out else None, confusion),
            *checks.rare_class(model, confusion),
            *_run_warnings(training),
            *checks.filled_gaps(schema, training.data),
            *checks.selection_warnings(training.selection, training.summary, sample, training.recipe.options.time),
        ],
    }


def _validation(training: Training, model: Model) -> Validation:
    validation: Validation = {"scheme": training.splits.scheme}
    if training.held_out is None:
        return validation
    rule, timeline = model.record.threshold_policy or model.threshold, training.timeline
    validation = {**validation, **training.held_out.measures(rule, model.threshold, training.segments, timeline)}
    if timeline is not None and training.splits.scheme == "time":
        validation["splits"] = [timeline.moment(fold.begins or 0.0) for fold in training.splits.folds]
    return corrected(validation, training.optimism) if training.optimism else validation


def _confusion(validation: Validation, labels: Mask, sample: Block) -> Confusion:
    """Take the held-out decisions or, without any, those on a sample of the training rows."""
    if "confusion" in validation:
        return Confusion(**validation["confusion"])
    cleared, missed, false_alarms, caught = np.bincount(
        labels * 2 + sample.outcomes.astype(np.intp), sample.weights, 4
    ).tolist()
    return Confusion(caught, false_alarms, missed, cleared)


def report_samples(schema: Schema, data: Pieces[Examples], counts: Tally) -> tuple[Examples, Examples]:
    """Draw the few thousand rows that the profile and the checks need, and more for quantiles where that is cheap."""
    affordable = min(max(_CELLS_FOR_QUANTILES / max(len(schema.numbers), 1), _SAMPLED_ROWS), counts.rows)
    larger = gather(data, np.full(2, affordable / counts.rows))
    return gather(Whole(larger), np.full(2, _SAMPLED_ROWS / affordable)), larger


def feature_quantiles(schema: Schema, sample: Examples) -> dict[str, Array]:
    """Give each number's quantiles."""
    table = quantiles(sample.rows.numbers, sample.weights, SHARES)
    ends = np.array([[feature.minimum, feature.maximum] for feature in schema.numbers]).reshape(-1, 2).T
    table = np.where(np.isnan(table), ends[0], table)
    table[[0, -1]] = ends
    return dict(zip(schema.signature.numbers, table.T, strict=True))


def _effects(training: Training, model: Model, sample: Examples) -> Effects:
    schema, inference, wishes = model.schema, training.inference, training.selection.wishes
    return Effects(
        schema,
        model.theta,
        model.means,
        inference.covariance,
        quantiles=feature_quantiles(schema, sample),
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
    if dropped := training.counts.dropped.rows:
        target = training.outcome.name
        weightless = " or a weight of 0" if options.weights or options.trials else ""
        message = f"Dropped {dropped:,} of {training.table.height:,} rows, which have no {quoted(target)}{weightless}."
        yield warning("dropped_rows", message, [target])
    if training.held_out is not None:
        return
    if options.validation == "auto":
        yield warning("not_validated", "A class has too few rows or groups for validation, so the quality is unknown.")
    if options.inherits_threshold and live and (policy := live.record.threshold_policy):
        yield warning("threshold_kept", f"Without validation {policy} cannot be tuned, so the live threshold was kept.")
