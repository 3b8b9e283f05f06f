"""Fits a model's intercept, and perhaps a factor on all its slopes, to a new population.

The outcomes are trained on the model's own log-odds, as any table is. That small model's line is then put into the
coefficients, and its validation becomes theirs.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from logitd.arrays import Array
from logitd.errors import InvalidCellsError, InvalidInputError
from logitd.evaluation.evaluate import name_columns_like, outcome_for, with_usual_columns
from logitd.evaluation.outcomes import Outcome
from logitd.evaluation.profile import profile
from logitd.features.encoder import Encoder, Findings
from logitd.features.kinds import Feature, NumberFeature
from logitd.features.schema import Schema
from logitd.features.summary import NumberSummary
from logitd.model.effects import Effects, with_basis_marked
from logitd.model.model import Details, Model
from logitd.model.record import ModelRecord
from logitd.model.report import Recalibration, Report
from logitd.model.scorer import Scorer
from logitd.options import RecalibrateOptions, TrainOptions
from logitd.regression.estimator import Grid
from logitd.tables.rows import Rows
from logitd.tables.spelling import find_names, loose
from logitd.tables.table import Survey, absent
from logitd.training.columns import columns_set_aside, plan_without_features
from logitd.training.examples import Examples, Pieces, Plan, Tally, encode
from logitd.training.fingerprint import fingerprint
from logitd.training.pipeline import fit_pieces, weighted
from logitd.training.recipe import DEFAULTS, Recipe
from logitd.training.recovery import recovered_recipe
from logitd.training.report.assembly import feature_quantiles, report_samples
from logitd.training.report.coefficients import describe_terms, std_errors, wide_table
from logitd.training.report.scorecard import scorecard
from logitd.training.selection import summarise_examples
from logitd.training.sources.opening import Context, OpenTable
from logitd.training.validation.held_out import trial_chances, unvalidated_trial
from logitd.warning import warning

_SCORE, _HELD = "(score)", "(offset)"
# The other warnings of the small model would speak of terms that the user does not have.
_KEPT_WARNINGS = (
    "separation",
    "few_events",
    "few_groups",
    "goal_missed",
    "rare_class",
    "small_segment",
    "dropped_rows",
    "not_validated",
    "threshold_kept",
    "worse_than_constant",
)


def recalibrated(table: OpenTable, context: Context) -> Model:
    """Recalibrate `context.live` on a table that has its features and its outcome."""
    source, survey, asked = context.live, table.survey, table.asked
    assert source is not None and isinstance(asked, RecalibrateOptions)
    name_columns_like(survey, source)
    options = with_usual_columns(table.options, source, survey, weighted=True)
    table.check_options(options)
    columns_set_aside(survey, options, context.settings)
    outcome, plan = outcome_for(source, survey, options), _plan(survey, options, source)
    with table.examples(plan, outcome) as read:
        data = read.map(partial(_arranged, source.schema))
        summary = data.total(partial(summarise_examples, source.schema.signature.numbers))
        line = _fit_line(survey, outcome, plan, data, options, context, with_slope=asked.slope)
        checksum = fingerprint(data)
        data, counts = weighted(outcome, data, options)
        record = _moved(source, line, summary.numbers)
        covariance = _covariance(source, line)
        trial = unvalidated_trial(source.schema.signature, data, trial_chances(source.schema.signature, counts))
        model = Model(record, Details(lambda: report, lambda: covariance), context.settings.threshold, trial)
        report: Report = _report(source, line, model, data, counts)
    report["data"] = {**line.details.report()["data"], "fingerprint": checksum}
    return model


def _plan(table: Survey, options: TrainOptions, source: Model) -> Plan:
    inputs = source.inputs
    wanted = inputs.entries if inputs.vector else inputs.used
    found = find_names(wanted, table.names)
    if lacking := [name for name, column in zip(wanted, found, strict=True) if column is None]:
        raise InvalidCellsError((absent(None, name, table.names) for name in lacking), "absent_feature")
    columns, count = [column or 0 for column in found], len(inputs.numbers)
    plan = replace(plan_without_features(table, options), entries=columns)
    if inputs.vector:
        return replace(plan, vector=columns[0])
    tags: Any = {column: "tags" for name, column in zip(wanted, columns, strict=True) if name in inputs.lists}
    return replace(plan, numbers=columns[:count], texts=columns[count:], kinds=tags)


def _arranged(schema: Schema, examples: Examples) -> Examples:
    with examples.naming_rows():
        rows = schema.arranged(examples.rows)
    return replace(examples, rows=rows._replace(sparse=rows.sparse and rows.sparse.resized(schema.signature.vector)))


def _as_scores(encoder: Encoder, scorer: Scorer, offset: int | None, with_slope: bool, examples: Examples) -> Examples:
    """Give each row the part of its log-odds that is held, and any that gets a slope. An offset is always held."""
    design = encode(encoder, examples).design
    with examples.naming_rows():
        log_odds = scorer.log_odds(design)
    held = np.zeros(len(log_odds)) if offset is None else design.numbers[:, offset - 1]
    return replace(examples, rows=Rows(np.column_stack([held, log_odds - held] if with_slope else [log_odds]), ()))


def _fit_line(
    table: Survey,
    outcome: Outcome,
    plan: Plan,
    data: Pieces[Examples],
    options: TrainOptions,
    context: Context,
    *,
    with_slope: bool,
) -> Model:
    source = context.live
    assert source is not None
    names = [*plan.names, _HELD, *[_SCORE] * with_slope]
    columns = list(range(len(plan.names), len(names)))
    plan = replace(
        plan, names=names, entries=columns, numbers=columns, texts=[], offset=columns[0], kinds={}, vector=None
    )
    scores = data.map(partial(_as_scores, source.encoder, source.scorer, source.schema.layout.offset, with_slope))
    line = fit_pieces(table, outcome, plan, scores, Recipe(options, source), context)
    if with_slope and not _line_of(line)[1] > 0:
        raise InvalidInputError(
            "On these rows a higher score does not mean a likelier event, so there is no slope to fit. Check that the "
            "outcome means what it did, or train a new model.",
            "no_slope",
        )
    return line


def _line_of(line: Model) -> tuple[float, float]:
    """Return the intercept and the slope, which is 0 if the scores were all alike."""
    slopes = {entry.term: entry.estimate for entry in line.record.coefficients}
    return line.record.intercept, slopes.get(_SCORE, 0.0 if _SCORE in line.schema.signature.entries else 1.0)


def _moved(source: Model, line: Model, seen: NumberSummary) -> ModelRecord:
    record, layout, (shift, slope) = source.record, source.schema.layout, _line_of(line)
    theta = np.where(layout.held() == 1, 1.0, slope * source.theta[: layout.size])
    theta[0] += shift
    if record.points is not None:
        theta = Grid(*record.points.grid).nearest(theta, source.means)
    ranges = dict(
        zip(source.schema.signature.numbers, zip(seen.low.tolist(), seen.high.tolist(), strict=True), strict=True)
    )
    estimates = zip(record.coefficients, theta[layout.order].tolist(), strict=True)
    judged = {name: getattr(line.record, name) for name in ("threshold", "threshold_policy", "provenance")}
    return record.model_copy(
        update={
            "intercept": float(theta[0]),
            "coefficients": [entry.model_copy(update={"estimate": estimate}) for entry, estimate in estimates],
            "features": [_widened(feature, ranges) for feature in record.features],
            "sparse": record.sparse and replace(record.sparse, estimates=slope * record.sparse.estimates),
            **judged,
        }
    )


def _widened(feature: Feature, ranges: dict[str, tuple[float, float]]) -> Feature:
    """The new population's values are no longer out of range."""
    if not isinstance(feature, NumberFeature):
        return feature
    ends = np.array([*ranges[feature.name], feature.minimum, feature.maximum], dtype=float)
    if not len(ends := ends[np.isfinite(ends)]):
        return feature
    return feature.model_copy(update={"minimum": float(ends.min()), "maximum": float(ends.max())})


def _covariance(source: Model, line: Model) -> Array | None:
    """The shape is as uncertain as it was, times the slope. The level is as uncertain as the new rows leave it."""
    before, of_line = source.details.covariance(), line.details.covariance()
    if before is None or of_line is None:
        return None
    covariance = before * _line_of(line)[1] ** 2
    covariance[0] = covariance[:, 0] = 0.0
    covariance[0, 0] = of_line[0, 0]
    return covariance


def _report(source: Model, line: Model, model: Model, data: Pieces[Examples], counts: Tally) -> Report:
    before, found, schema, points = source.with_effects(), line.details.report(), model.schema, model.record.points
    (sample, larger_sample), findings = report_samples(schema, data, counts), Findings(strict=False)
    block = encode(model.encoder, sample)
    source.encoder.encode(sample.rows, findings)
    notes = [*(own for own in found["warnings"] if own["code"] in _KEPT_WARNINGS), *findings.warnings()]
    rows, groups = float(counts.copies.sum()), before["fit"].get("groups")
    new_profile = profile(schema, sample.rows.numbers, model.scorer.probabilities(block.design), block, rows)
    new_profile["levels"] = {
        feature.name: ((totals := np.bincount(codes, block.weights, len(feature.shares) + 1)) / totals.sum()).tolist()
        for feature, codes in zip(schema.categories, block.design.codes, strict=True)
    }
    recipe = DEFAULTS | (before.get("recipe") or recovered_recipe(source)) | {"threshold": found["recipe"]["threshold"]}
    stepped = {loose(entry.rpartition(":")[0]) for entry in recipe["per"]}
    if recipe["prevalence"] and not found["recipe"]["prevalence"]:
        message = (
            "The model was trained with prevalence, but this table's own event rate was taken as the true one. "
            "If it is downsampled too, give prevalence."
        )
        notes.append(warning("prevalence_dropped", message))
    steps = {
        own["feature"]: float(own["contrast"]["to"]) - float(own["contrast"]["from"])
        for own in before["effects"]
        if loose(own["feature"]) in stepped
    }
    quantiles = feature_quantiles(schema, larger_sample)
    effects = Effects(schema, model.theta, model.means, model.details.covariance(), quantiles, groups, steps)
    tests: Any = {
        own["feature"]: {key: dict(own)[key] for key in ("p_value", "degrees_of_freedom")} for own in before["effects"]
    }
    return {
        **found,
        "recipe": recipe,
        "features": before["features"],
        "coefficients": with_basis_marked(
            schema, wide_table(model) if schema.sparse else _coefficients(before, model, groups)
        ),
        "strongest": model.strongest,
        "effects": [effect | tests[effect["feature"]] for effect in effects.of_features()],
        "interactions": list(effects.of_pairs()),
        "scorecard": points and scorecard(model, points, data),
        "recalibration": _recalibration(line, before.get("version")),
        "fit": {
            **found["fit"],
            "method": "recalibrated",
            "inference": "none" if model.details.covariance() is None else "approximate",
        },
        "correlations": before["correlations"],
        "profile": new_profile,
        "warnings": notes,
    }


def _coefficients(before: Report, model: Model, groups: int | None) -> Any:
    rows, names = before["coefficients"], ["intercept", *(column.name for column in model.schema.columns)]
    place = {name: index for index, name in enumerate(names)}
    kept, order = [0, *(place[row["term"]] for row in rows[1:])], np.append(0, model.schema.layout.order)
    estimates, errors = model.theta[order][kept], std_errors(model.details.covariance(), model.means[order])[kept]
    ranges = np.array([row["impact"] / row["estimate"] if row["impact"] else np.nan for row in rows])
    inflation = np.array([row["vif"] for row in rows], dtype=float)
    return describe_terms([row["term"] for row in rows], estimates, errors, estimates * ranges, inflation, groups)


def _recalibration(line: Model, version: int | None) -> Recalibration:
    intervals = {row["term"]: row["ci"] for row in line.details.report()["coefficients"]}
    shift, slope = _line_of(line)
    return {
        "of_version": version,
        "intercept": shift,
        "intercept_ci": intervals["intercept"],
        "slope": slope,
        "slope_ci": intervals.get(_SCORE),
    }
