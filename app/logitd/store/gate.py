"""Whether a new version would hurt today's callers. Each reason says what changed, and what to do."""

import math
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from logitd.errors import listed, quoted
from logitd.evaluation.comparison import SURE, Contest, comparison
from logitd.evaluation.profile import sparse_bins
from logitd.evaluation.units import changed_unit
from logitd.features.levels import LevelMatcher
from logitd.model.model import Model
from logitd.model.record import ModelRecord
from logitd.model.report import Comparison, describe_features
from logitd.regression.likelihood import inverse_logit, logit
from logitd.regression.significance import Estimate
from logitd.tables.spelling import find_names, loose

_FAIRLY_SURE, _LIKELY = 2.5, 2.0
"""In standard errors, for a sign that others support."""
_SMALL_FRACTION = 0.25
_ENOUGH_TO_RECALIBRATE = 100
"""Rows of the rarer class. One or two numbers need far fewer than a whole model does."""
_EVENT_RATE_FACTOR, _EVENT_ODDS_FACTOR = 2.8, 3.5
_AUC_DROP, _AUC_LEAP, _SLIGHT_AUC_RISE = 0.05, 0.1, 0.02
_LOSS_RISE = 0.05
"""As a share of the loss of always answering the event rate."""
_VANISHED_SHARE = 0.2
_SURELY_SEEN = 10
"""What should have been in so many rows is not absent by chance."""


class Verdict(NamedTuple):
    """What the gate found."""

    comparison: Comparison | None
    reason: str | None


def in_live_order(new: Model, live: Model) -> Model:
    """Give a retrain the order in which callers send arrays today, unless its options list the features."""
    names = {loose(feature.name): feature.name for feature in new.record.features}
    order = [names.get(loose(feature.name), "") for feature in live.record.features]
    if new.trial is None or new.details.report()["recipe"]["features"] is not None:
        return new
    is_shuffled = sorted(order) == sorted(own := new.schema.signature.entries) and tuple(order) != own
    return new.reordered(order) if is_shuffled else new


def judge(new: Model, live: Model, threshold: float) -> Verdict:
    """Compare a version, at the threshold that it would be served with, with the live one."""
    contest = Contest.between(new, live)
    reasons = list(_other_outcome(new.record, live.record))
    if not reasons:
        # The first of these explains those after it.
        signs = (
            _cut,
            _flipped,
            _leak,
            _other_unit,
            _other_levels,
            _other_terms,
            _emptied,
            _other_event_rate,
            _chance,
            _worse,
        )
        first_sign = islice(chain.from_iterable(sign(new, live, contest) for sign in signs), 1)
        reasons = [*_other_features(new, live), *first_sign]
    return Verdict(contest and comparison(contest, new, live, threshold), " Also, ".join(reasons) or None)


def why_no_challenger(new: Model, live: Model) -> str | None:
    """Say why a version cannot score the rows that callers send to the live one, if it cannot."""
    ours, theirs = new.inputs, live.inputs
    pairs = ((ours.numbers, theirs.numbers), (ours.texts, theirs.texts))
    lacking = [name for own, given in pairs for name, at in zip(own, find_names(own, given), strict=True) if at is None]
    if lacking or ours.vector != theirs.vector:
        return (
            f"it needs {listed(lacking) or 'rows of another width'}, which the live version does not take in that form."
        )
    if (set(new.record.missing), new.record.decimal) != (set(live.record.missing), live.record.decimal):
        return "it has another missing or decimal, and a row is read only once, as the live version reads it."
    return next(_other_outcome(new.record, live.record), None)


def _other_outcome(new: ModelRecord, live: ModelRecord) -> Iterator[str]:
    if not live.has_target(new.target):
        yield f"its target is {quoted(new.target)}, not {quoted(live.target)}. Check the option target."
    elif [(own, type(own) is bool) for own in new.classes] != [(old, type(old) is bool) for old in live.classes]:
        yield (
            f"its classes, the positive last, are {listed(new.classes)}, not {listed(live.classes)}. Spell the outcome "
            "as before, and check the option positive."
        )


def _other_features(new: Model, live: Model) -> Iterator[str]:
    names, before = ({loose(name): name for name in own.inputs.entries} for own in (new, live))
    changes, advice = [], []
    if added := [name for key, name in names.items() if key not in before]:
        changes.append(f"add {listed(added)}")
        advice.append("If a new column is no feature, name it in ignore, weights or groups.")
    if removed := [name for key, name in before.items() if key not in names]:
        changes.append(f"lack {listed(removed)}")
        advice.append("Put what is lacking back in the table.")
    if changes:
        yield f"its features {' and '.join(changes)}, so callers' rows would not fit. {' '.join(advice)}"
    elif list(names) != list(before):
        yield (
            f"its features are in another order, {listed(list(names.values()))}, so arrays would be misread. List "
            "them in the live version's order."
        )
    if live.record.points and not new.record.points:
        yield "it is no scorecard, so explain would give callers no points. Train with scorecard=true."
    widths = new.inputs.vector, live.inputs.vector
    if all(widths) and widths[0] != widths[1] and (live.record.first_index is None or widths[0] < widths[1]):
        yield "its rows have {:,} columns, not {:,}, so callers' would not fit. Check the matrix.".format(*widths)
    olds = {loose(own["name"]): own for own in describe_features(live.record.features)}
    pairs = [
        (own, olds[loose(own["name"])])
        for own in describe_features(new.record.features)
        if own["used"] and loose(own["name"]) in olds
    ]
    if needed := [feature["name"] for feature, old in pairs if not old["used"]]:
        yield f"it needs {listed(needed)}, which callers may leave out today. Have them send that first."
    for feature, old in pairs:
        if old["used"] and feature["type"] != old["type"]:
            yield (
                f"{quoted(feature['name'])} is a {feature['type']}, not a {old['type']}. Check the column's "
                "cells, and the option categorical."
            )


def _rows(model: Model) -> float:
    return model.details.report()["fit"].get("rows", math.nan)


def _claimed_auc(model: Model) -> Estimate | None:
    """Return the validated AUC or, without validation, what the fit's likelihood ratio implies for normal scores."""
    provenance, fit = model.record.provenance, model.details.report()["fit"]
    if provenance.auc is not None and provenance.auc_std_error is not None:
        return Estimate(provenance.auc, provenance.auc_std_error)
    if not (fit.get("events") and (others := fit["rows"] - fit["events"]) > 0):
        return None
    noise = 1 / fit["events"] + 1 / others
    signal = max((fit["likelihood_ratio"] or 0.0) - (fit["degrees_of_freedom"] or 0.0), 0.0)
    return Estimate((1 + math.erf(math.sqrt(signal * noise) / 2)) / 2, math.sqrt(noise / 12))


def _cut(new: Model, live: Model, _: Contest | None) -> Iterator[str]:
    report = new.details.report()
    if (
        "recalibration" in report
        and min(report["fit"]["events"], _rows(new) - report["fit"]["events"]) >= _ENOUGH_TO_RECALIBRATE
    ):
        return
    if _rows(new) < _SMALL_FRACTION * _rows(live):
        yield (
            f"it has only {_rows(new):,.0f} rows, where the live version had {_rows(live):,.0f}. Check that the "
            "extract is whole."
        )


def _flipped(new: Model, live: Model, contest: Contest | None) -> Iterator[str]:
    if contest is None:
        return
    area, claimed = contest.live.auc(), _claimed_auc(live)
    # A sample's own error is too small where it happens to be extreme, so that of pure chance is the floor.
    ranking = contest.live.ranking
    by_chance = math.sqrt((ranking.row_weights / [ranking.false_alarms[-1], ranking.caught[-1]]).sum() / 12)
    backwards = Estimate(1 - area.value, max(area.std_error, by_chance))
    worked = claimed is not None and claimed.exceeds(0.5, _LIKELY)
    mirrored = backwards.value - 0.5 > max(_AUC_DROP, (claimed.value - 0.5) / 2 if claimed else 0.0)
    if mirrored and backwards.exceeds(0.5, _LIKELY if worked else SURE):
        yield (
            f"the live version ranks its rows backwards (AUC {area.value:.3f}), so the labels look flipped. Check "
            f"that {quoted(new.classes[1])} means what it did."
        )


def _leak(new: Model, live: Model, contest: Contest | None) -> Iterator[str]:
    now, before = _claimed_auc(new), _claimed_auc(live) or (contest and contest.live.auc())
    if now is None or before is None or not (gain := now.less(before)).exceeds(0, SURE):
        return
    leaks, known = (
        [name for entry in own.details.report()["warnings"] if entry["code"] == "leakage" for name in entry["columns"]]
        for own in (new, live)
    )
    advice = "Check that every column is known at the time of scoring, and list any that is not in ignore."
    rise = f"the AUC has leapt from {before.value:.3f} to {now.value:.3f}"
    if (names := [name for name in leaks if name not in known]) and gain.value > _SLIGHT_AUC_RISE:
        yield f"{rise}, and {listed(names)} alone now gives the outcome away, which looks like a leak. {advice}"
    # The mending of a useless model leaps too.
    if not (_claimed_auc(live) and before.exceeds(0.5, SURE) and gain.value > _AUC_LEAP):
        return
    is_gross = gain.value > 2 / 3 * (1 - before.value)
    if contest is not None:
        # The AUC also leaps when better terms are asked for, on rows that the live version finds no different; and
        # when the population is easier to predict, but then the live version's rises too.
        if _asked_terms(new) - _asked_terms(live) and not contest.live.auc().less(before).exceeds(_AUC_DROP, SURE):
            return
        ranks_better = contest.held_out.auc_above(contest.live).exceeds(_AUC_DROP, SURE)
        is_gross = ranks_better or (is_gross and contest.live.loss_above(contest.held_out).exceeds(0, SURE))
    if is_gross:
        yield f"{rise}, which looks like a leak. {advice}"


def _asked_terms(model: Model) -> set[str]:
    """Learnt terms differ from one table to the next, so this goes by the recipe."""
    recipe = model.details.report().get("recipe") or {"terms": [term.name for term in model.record.terms]}
    return {*recipe.get("terms", ()), *["scorecard"] * bool(model.record.points)}


def _other_unit(new: Model, live: Model, contest: Contest | None) -> Iterator[str]:
    if change := changed_unit(new, live, contest):
        yield (
            f"{quoted(change.feature)} seems to be in another unit: {change}, so callers' rows would be misread. "
            "Convert it back, or change the callers first."
        )


def _other_levels(new: Model, live: Model, _: Contest | None) -> Iterator[str]:
    matchers = {loose(feature.name): LevelMatcher(feature) for feature in new.schema.categories}
    for feature in live.schema.categories:
        if (matcher := matchers.get(loose(feature.name))) is None:
            continue
        shares = zip(feature.levels, feature.shares, strict=False)
        gone = {own: share for own, share in shares if matcher.nearest(own) < 0 and share * _rows(new) > _SURELY_SEEN}
        if sum(gone.values()) >= _VANISHED_SHARE:
            yield (
                f"{quoted(feature.name)} has lost the levels {listed(list(gone))}, which {sum(gone.values()):.0%} of "
                "the rows had. Spell them as before, and check that the extract is whole."
            )


def _other_terms(new: Model, live: Model, contest: Contest | None) -> Iterator[str]:
    if contest is None or not live.schema.sparse or (profile := live.details.report()["profile"]) is None:
        return
    sparse = live.encoder.encode_examples(contest.live.trial.rows_for(live.schema.signature)).sparse
    assert sparse is not None
    for feature, bins in zip(live.schema.sparse, sparse_bins(live.schema, sparse, profile["rows"]), strict=True):
        known, expected = contest.live.mean((bins > 0).astype(float)), 1 - profile["unseen"][feature.name]
        if known < _VANISHED_SHARE * expected and expected > _VANISHED_SHARE:
            yield (
                f"only {known:.0%} of the rows have anything in {quoted(feature.name)} that the live version knows, "
                f"where {expected:.0%} should. Check the extract, and spell it as before."
            )


def _emptied(new: Model, live: Model, _: Contest | None) -> Iterator[str]:
    """Find a feature that mattered, and that has one value in more rows than chance would give."""
    report = live.details.report()
    constant = {loose(own.name) for own in new.record.features if own.used is False and own.reason == "constant"}
    if not constant or (profile := report["profile"]) is None:
        return
    effects = live.with_effects()["effects"]
    strong = {
        own["feature"] for own in effects if own["p_value"] is not None and own["p_value"] < math.erfc(SURE / 2**0.5)
    }
    shares = {name: bins["shares"] for name, bins in profile["numbers"].items()}
    shares |= {feature.name: feature.shares for feature in live.schema.categories}
    for name in live.schema.used:
        would_have_varied = loose(name) in constant and (1 - max(shares[name])) * _rows(new) > _SURELY_SEEN
        if would_have_varied and name in strong:
            yield f"{quoted(name)}, on which the live version relies, is now constant or empty. Check the extract."


def _other_event_rate(new: Model, live: Model, contest: Contest | None) -> Iterator[str]:
    now, before = new.record.provenance.event_rate, live.record.provenance.event_rate
    if before is None and contest is not None:
        before = contest.live.mean(inverse_logit(contest.live.log_odds))
    if not (now and before and max(now, before) < 1):
        return
    fits = [fit for model in (new, live) if (fit := model.details.report()["fit"]).get("events")]
    noise = math.sqrt(sum(1 / fit["events"] + 1 / max(fit["rows"] - fit["events"], 1e-9) for fit in fits))
    shift = abs(logit(now) - logit(before))
    # A rate that is high already cannot treble, but its odds can.
    is_several_times = max(now / before, before / now) > _EVENT_RATE_FACTOR or shift > math.log(_EVENT_ODDS_FACTOR)
    if is_several_times and shift > SURE * noise:
        yield (
            f"the event rate has gone from {before:.3g} to {now:.3g}, and the probabilities with it. Check that the "
            "season explains it and that the threshold still suits; for a downsampled extract, give prevalence."
        )


def _chance(new: Model, live: Model, contest: Contest | None) -> Iterator[str]:
    now, before = _claimed_auc(new), _claimed_auc(live)
    if now is None or now.exceeds(0.5, _FAIRLY_SURE):
        return
    # Few rows can fail to prove a model that is as good as the live one, which they do prove.
    if contest and all(own.auc().exceeds(0.5, _FAIRLY_SURE) for own in (contest.live, contest.new)):
        return
    if before is None:  # a model from elsewhere has no record, and is taken to work
        has_fallen = _FAIRLY_SURE * now.std_error < _AUC_LEAP
    else:
        # Validation can put a useless model well below a half, which is no further fall.
        fall = before.less(now._replace(value=max(now.value, 0.5)))
        has_fallen = before.exceeds(0.5, SURE) and fall.exceeds(0, _FAIRLY_SURE)
    if has_fallen:
        was = "" if before is None else f", where the live version's was {before.value:.3f}"
        yield (
            f"it is no better than chance: its AUC is {now.value:.3f}{was}. Check that the outcomes belong to their "
            "rows, and that no penalty is too strong."
        )


def _worse(new: Model, live: Model, contest: Contest | None) -> Iterator[str]:
    """The live version may have been fitted to these very rows, so it gets no credit for what that would gain it."""
    if contest is None:
        return
    report, advice = live.details.report(), "Check the table and the options; the report has the comparison."
    if (drop := contest.live.auc_above(contest.new)).value > _AUC_DROP and drop.exceeds(0, SURE):
        areas = (own.ranking.auc[0] for own in (contest.new, contest.live))
        yield "on the same rows its AUC is {:.3f}, and the live version's {:.3f}. ".format(*areas) + advice
    validated, pseudo_r2 = report["validation"].get("log_loss"), report["fit"].get("pseudo_r2")
    rate, baseline = live.record.provenance.event_rate, contest.live.ranking.baseline_log_loss()
    rival, optimism = contest.new, 0.0
    if validated is not None and pseudo_r2 is not None and rate and rate < 1:
        fitted = (pseudo_r2 - 1) * (rate * math.log(rate) + (1 - rate) * math.log1p(-rate))
        rival, optimism = contest.held_out, max(validated - fitted, 0.0)
    if (rise := rival.loss_above(contest.live)).value > optimism + _LOSS_RISE * baseline and rise.exceeds(
        optimism, SURE
    ):
        losses = (own.ranking.log_loss() for own in (rival, contest.live))
        yield "on the same rows its log loss is {:.4g}, and the live version's {:.4g}. ".format(*losses) + advice
