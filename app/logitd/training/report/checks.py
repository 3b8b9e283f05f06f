"""Checks a fit against the model's assumptions. Each warning says what to do."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from logitd.arrays import Array, Indices
from logitd.errors import InvalidInputError, counted, listed, quoted
from logitd.evaluation.policies import missed_goal
from logitd.evaluation.ranking import Confusion, Ranking
from logitd.features.kinds import CategoryFeature, NumberFeature
from logitd.features.learning import merge_spellings
from logitd.features.schema import Schema
from logitd.features.screening import why_unused
from logitd.features.summary import Summary
from logitd.model.measures import Validation
from logitd.model.model import Model
from logitd.model.report import CoefficientReport
from logitd.options import TrainOptions
from logitd.regression.blocks import Block
from logitd.regression.design import Layout
from logitd.regression.fit import SEPARATION_PENALTY, Fit
from logitd.regression.objective import Penalty
from logitd.tables.spelling import loose
from logitd.training.examples import Examples, Pieces, Tally
from logitd.training.selection import Selection
from logitd.warning import DataWarning, warning

_HIGH_VIF = 10
_EVENTS_PER_COEFFICIENT = 10
_ENOUGH_GROUPS = 30
_GIVEAWAY_AUC = 0.99
_ALMOST_NEVER = 0.1
_LISTED_GAPS = 30
_EIGHTHS = 8
# A chi-square on six degrees of freedom that chance gives once in a thousand; and the least that matters, per row.
_BENT, _BENT_PER_ROW = 22.5, 0.002


def worse_than_constant(validation: Validation, *, has_features: bool) -> Iterator[DataWarning]:
    """Warn of a model that knowing nothing would beat."""
    loss, baseline = validation.get("log_loss"), validation.get("baseline_log_loss")
    if loss is not None and baseline is not None and loss > baseline and has_features:
        yield warning(
            "worse_than_constant",
            f"On held-out rows the model is worse than always answering the event rate (log loss {loss:.4g} against "
            f"{baseline:.4g}), so do not rely on its probabilities. Use fewer features or l2=auto, or find features "
            "that predict the outcome.",
        )


def chosen_penalty(options: TrainOptions, model: Model, penalty: Penalty) -> Iterator[DataWarning]:
    """Say that a wide model got a penalty which was not asked for."""
    if not (options.l1 or options.l2):
        yield warning(
            "wide_model",
            f"A model of {len(model.theta):,} coefficients needs a penalty, so it got l2=auto, which chose "
            f"{penalty.l2:.3g}. It has no standard errors. Give l2 or l1 to choose for yourself.",
            (feature.name for feature in model.schema.sparse),
        )


def filled_gaps(schema: Schema, data: Pieces[Examples]) -> Iterator[DataWarning]:
    """Say which gaps were filled, how often and with what."""
    features: list[NumberFeature | CategoryFeature] = [*schema.numbers, *schema.categories]
    if not any(feature.nullable for feature in features):
        return
    gaps = data.total(lambda examples: examples.rows.gap_counts(examples.copies)).tolist()
    filled = {
        own.name: f"{quoted(own.name)} in {counted(rows, 'row')}, {_filling(own)}"
        for own, rows in zip(features, gaps, strict=True)
        if rows
    }
    more = f"; and {len(filled) - _LISTED_GAPS:,} more columns" if len(filled) > _LISTED_GAPS else ""
    yield warning("imputed", f"Gaps were filled: {'; '.join(islice(filled.values(), _LISTED_GAPS))}{more}.", filled)


def _filling(feature: NumberFeature | CategoryFeature) -> str:
    if isinstance(feature, NumberFeature):
        return f"with the mean {feature.fill:.6g}" + " and an effect of their own" * feature.missing_effect
    if feature.missing_effect:
        return "as a level of their own"
    return f"with the commonest level {quoted(feature.slots[feature.null_slot])}"


def extreme_values(schema: Schema, fit: Fit) -> Iterator[DataWarning]:
    """Name the numbers in which a few cells dwarf the rest. Where that makes two terms look alike, refuse."""
    positions = [
        at
        for at in fit.problem.dwarfed.tolist()
        if at <= len(schema.numbers) and schema.numbers[at - 1].plain and at != schema.layout.offset
    ]
    features = [schema.numbers[position - 1] for position in positions]
    if not features:
        return
    extremes = [max(own.minimum or 0.0, own.maximum or 0.0, key=abs) for own in features]
    cells = ", ".join(f"{quoted(own.name)} ({value:g})" for own, value in zip(features[:8], extremes, strict=False))
    if len(positions) > 1 and np.isin(positions, fit.aliased).any():
        raise InvalidInputError(
            f"Extreme values in the same rows make {cells} look like one column; correct those cells, or leave a "
            "column out with ignore.",
            "extreme_values",
        )
    yield warning(
        "extreme_values",
        f"A few cells dwarf all the others in {cells}. They can decide the coefficient, a penalty's strength and the "
        "value that fills a gap; correct them if they are mistakes or codes.",
        (feature.name for feature in features),
    )


def separation(schema: Schema, fit: Fit) -> Iterator[DataWarning]:
    """Say where the likelihood has no maximum."""
    if fit.separation is None:
        return
    positions = [position for position in fit.separation.positions.tolist() if position]
    columns = [schema.by_position[position] for position in positions]
    if fit.separation.rows is None:
        weights = fit.problem.source.total(partial(_level_rows, schema.layout))[positions].tolist()
        levels = [f"{column.name} ({counted(weight, 'row')})" for column, weight in zip(columns, weights, strict=True)]
        more = f" and {len(levels) - 20:,} more" if len(levels) > 20 else ""
        cause, advice = f"only one class occurs in {', '.join(levels[:20])}{more}", "Merge rare levels"
    else:
        cause = (
            f"{listed([column.name for column in columns])} can predict {counted(fit.separation.rows, 'row')} perfectly"
        )
        advice = "Check that no column is known only after the outcome"
    yield warning(
        "separation",
        f"The likelihood has no maximum, since {cause}. The fit used l2={SEPARATION_PENALTY.l2}, and its standard "
        f"errors are approximate. {advice}, or use method=firth.",
        (feature for column in columns for feature in column.features),
    )


def _level_rows(layout: Layout, block: Block) -> Array:
    return layout.transpose_times(block.design, block.copies())


def aliased(schema: Schema, fit: Fit) -> Iterator[DataWarning]:
    """Say which terms were dropped."""
    if not fit.problem.is_shrunk and (columns := [schema.by_position[position] for position in fit.aliased.tolist()]):
        yield warning(
            "aliased",
            f"Dropped as linear combinations of earlier terms: {listed([column.name for column in columns], 50)}. "
            "The probabilities are unaffected; to choose which term stays, list the others in ignore.",
            (feature for column in columns for feature in column.features),
        )


def collinearity(schema: Schema, table: list[CoefficientReport], fit: Fit) -> Iterator[DataWarning]:
    """Name the terms that others nearly explain, except where extra terms make that so by design."""
    if fit.problem.is_shrunk:
        return
    derived = {feature for term in schema.terms for feature in term.features}
    features = {column.name: column.features for column in schema.columns}
    high = [row["term"] for row in table[1:] if row["vif"] is None or row["vif"] > _HIGH_VIF]
    if high := [term for term in high if derived.isdisjoint(features[term])]:
        yield warning(
            "collinearity",
            f"Other terms nearly determine {listed(high)} (VIF above {_HIGH_VIF}), so these coefficients are unstable, "
            "though the probabilities are not. Leave one out with ignore, or add l2=auto.",
            (feature for term in high for feature in features[term]),
        )


def bent_lines(
    schema: Schema, fit: Fit, sample: Block, probabilities: Array, groups: Indices | None
) -> Iterator[DataWarning]:
    """Name the numbers whose residuals, by eighths of the rows, stray from a line by far more than chance."""
    lines = [
        index
        for index, own in enumerate(schema.numbers)
        if own.plain and not own.offset and (own.name,) not in schema.terms_of
    ]
    if not lines or fit.separation or fit.problem.is_shrunk:
        return
    values = sample.design.numbers.T[lines]
    edges = np.sort(values[:, :: max(len(probabilities) // 500, 1)], axis=1)
    cells = np.zeros(values.shape, np.int8)
    for place in np.arange(1, _EIGHTHS) * edges.shape[1] // _EIGHTHS:
        cells += values > edges[:, [place]]
    flat, errors = (cells + _EIGHTHS * np.arange(len(lines))[:, None]).ravel(), sample.outcomes - probabilities
    spread = np.maximum(errors**2, probabilities * (1 - probabilities)) * (
        1 if sample.factors is None else sample.factors
    )
    scores, variances, sums = (
        np.bincount(flat, np.broadcast_to(own, values.shape).ravel(), len(lines) * _EIGHTHS).reshape(-1, _EIGHTHS)
        for own in (
            sample.weighted(errors),
            sample.weighted(spread),
            (values - edges[:, [0]]) * sample.weighted(spread),
        )
    )
    with np.errstate(all="ignore"):
        # A penalty leaves a slope in the residuals, and that is no bend.
        means = np.nan_to_num(sums / variances) - sums.sum(axis=1, keepdims=True) / variances.sum(axis=1, keepdims=True)
        sloping = (scores * means).sum(axis=1) ** 2 / (variances * means**2).sum(axis=1)
        statistics = (
            np.nansum(scores**2 / variances, axis=1) - scores.sum(axis=1) ** 2 / variances.sum(axis=1) - sloping
        )
    # At worst, all the rows of a group are one.
    statistics /= 1 if groups is None else (sizes := np.bincount(groups)) @ sizes / len(groups)
    least = max(_BENT + 2.5 * math.log(len(lines)), _BENT_PER_ROW * sample.copies().sum())
    if names := [schema.numbers[lines[at]].name for at in np.argsort(-statistics) if statistics[at] > least]:
        yield warning(
            "not_linear",
            f"A straight line clearly does not fit {listed(names)}. terms=auto learns the curves; for this one alone, "
            f"use terms=smooth({names[0]}).",
            names,
        )


def few_events(counts: Tally, coefficients: float) -> Iterator[DataWarning]:
    """Warn of a model that is too large for its rarer class."""
    if (rarer := float(counts.copies.min())) < _EVENTS_PER_COEFFICIENT * coefficients:
        yield warning(
            "few_events",
            f"The rarer class has {counted(rarer, 'row')} for {coefficients:.0f} coefficients, under "
            f"{_EVENTS_PER_COEFFICIENT} each, so the estimates may be too extreme. Use fewer features, l2=auto or "
            "method=firth.",
        )


def few_groups(clusters: int | None) -> Iterator[DataWarning]:
    """Warn of cluster-robust errors that rest on too few groups."""
    if clusters is not None and clusters < _ENOUGH_GROUPS:
        yield warning(
            "few_groups",
            f"The standard errors rest on {clusters} groups, and with under {_ENOUGH_GROUPS} they are often too small. "
            "Treat the intervals and p-values as optimistic, or use the column as a feature instead.",
        )


def giveaways(model: Model, sample: Block, validated_auc: float | None) -> Iterator[DataWarning]:
    """Name each feature that ranks the rows all but perfectly by itself."""
    contributions = model.explainer.contributions(sample.design)
    # A sparse feature can learn its own training rows by heart.
    names = model.schema.in_use if (validated_auc or 0) >= _GIVEAWAY_AUC else model.schema.used
    for name, scores in (pair for pair in zip(model.schema.in_use, contributions.T, strict=False) if pair[0] in names):
        area = Ranking.of(scores, sample.outcomes, sample.weights, sample.factors).auc[0]
        if max(area, 1 - area) >= _GIVEAWAY_AUC:
            yield warning(
                "leakage",
                f"{quoted(name)} alone all but gives the outcome away (AUC {max(area, 1 - area):.3f}). If it is not "
                "known when a row is scored, list it in ignore.",
                [name],
            )


def rare_class(model: Model, confusion: Confusion) -> Iterator[DataWarning]:
    """Warn of a threshold that hardly ever gives the rarer label."""
    caught, false_alarms, missed, cleared = confusion
    by_class = [(cleared + false_alarms, cleared), (caught + missed, caught)]
    rarer = int(by_class[1] <= by_class[0])
    rows, found = by_class[rarer]
    if found < _ALMOST_NEVER * rows:
        yield warning(
            "rare_class",
            f"At the threshold {model.threshold:.3g}, only {found / rows:.1%} of the rows of the class "
            f"{quoted(model.classes[rarer])} are given that label. Choose a threshold, or a policy such as "
            "threshold=f1 or threshold=recall:0.8.",
        )


def threshold_goal(policy: str | None, held_out: Ranking | None, confusion: Confusion) -> Iterator[DataWarning]:
    """Warn of a precision or recall that the rows which tuned the threshold reach, and other rows do not."""
    if policy and held_out and (achieved := missed_goal(policy, held_out, confusion)) is not None:
        yield warning(
            "goal_missed",
            f"The threshold was tuned for {policy}, but rows that took no part in the tuning reach only "
            f"{achieved:.3f}, so expect that on new rows. Train on more rows, add features, or choose another goal.",
        )


def selection_warnings(selection: Selection, summary: Summary, sample: Examples, time: str | None) -> list[DataWarning]:
    """Say what was left out, merged or pooled, and which numbers may be codes."""
    warnings = [
        warning(feature.reason, why_unused(feature), [feature.name])
        for feature in selection.unused
        if time is None or loose(feature.name) != loose(time)
    ]
    signature, choices = selection.signature, selection.choices
    for name, totals in zip(signature.texts, summary.levels, strict=True):
        merged = merge_spellings(totals, case_sensitive=name in choices.case_sensitive)
        if merged.variants:
            spellings = listed([" = ".join(group) for group in merged.variants.values()], 5)
            message = (
                f"In {quoted(name)}, levels that differ only in letter case were merged: {spellings}. "
                "List the column in case_sensitive to keep them apart."
            )
            warnings.append(warning("merged_levels", message, [name]))
        if (rarest := len(merged.weights) - choices.max_levels + 1) > 1:
            message = (
                f"{quoted(name)} has more levels than LOGITD_MAX_LEVELS, so its {rarest:,} rarest share an effect. "
                "With a penalty, such as l2=auto, each has its own."
            )
            warnings.append(warning("pooled_levels", message, [name]))
    whole = np.flatnonzero((summary.numbers.low % 1 == 0) & (summary.numbers.high % 1 == 0)).tolist()
    if codes := [
        signature.numbers[index]
        for index in whole
        if signature.numbers[index] != selection.offset and _may_be_codes(sample.rows.numbers[:, index])
    ]:
        message = (
            f"Treated as numbers, though their few whole values may be codes: {listed(codes)}. "
            "List any that is a code in categorical."
        )
        warnings.append(warning("possible_codes", message, codes))
    return warnings


def _may_be_codes(values: Array) -> bool:
    if len({value for value in values[:40].tolist() if value == value}) > 10:  # which settles most, and spares a sort
        return False
    distinct = np.unique(values[~np.isnan(values)])
    return 3 <= len(distinct) <= 10 and not (distinct % 1).any()
