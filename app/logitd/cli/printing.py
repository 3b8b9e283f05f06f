"""Reports as text for people. Users' names and levels are only ever text: no markup, no escape codes."""

from __future__ import annotations

import math
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from logitd.errors import counted, listed
from logitd.warning import DataWarning

if TYPE_CHECKING:
    from logitd.evaluation.evaluate import Evaluation
    from logitd.model.measures import Figure, Quality, Segment, Validation
    from logitd.model.report import CoefficientReport, Comparison, MarginalEffect, Report, Scorecard
    from logitd.store.verify import Verification


def plain(value: object) -> str:
    """Spell a value without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in str(value))


def number(value: Figure, digits: int = 4) -> str:
    """Round a figure."""
    return "-" if value is None else f"{value:.{digits}g}"


def _near_one(value: Figure) -> str:
    """Round a ratio, keeping two digits of its distance from 1."""
    return number(
        value, 4 if value is None or value == 1 else min(max(2 - math.floor(math.log10(abs(value - 1))), 4), 12)
    )


def _interval(ends: list[Figure] | None) -> str:
    return "-" if ends is None else f"{_near_one(ends[0])} to {_near_one(ends[1])}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print columns: the first to the left, the others to the right."""
    lines = [list(header), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        print("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))


def print_warnings(warnings: Sequence[DataWarning]) -> None:
    """Print warnings."""
    if warnings:
        print("\nWarnings")
    for entry in warnings:
        text = plain(f"{entry['code']}: {entry['message']}")
        print(textwrap.fill(text, shutil.get_terminal_size().columns, initial_indent="- ", subsequent_indent="  "))


def _with_interval(value: Figure, ends: list[Figure] | None) -> str:
    return number(value, 3) + (f" ({number(ends[0], 3)} to {number(ends[1], 3)})" if ends else "")


def quality(measured: Quality) -> None:
    """Print the main figures, and those of any periods and segments."""
    area, line = f"{number(measured['auc'], 3)} (95% {_interval(measured['auc_ci'])})", measured["calibration"]
    errors = f"log loss {number(measured['log_loss'])}, Brier {number(measured['brier'])}"
    print(f"AUC {area}, KS {number(measured['ks'], 3)}, {errors}")
    figures: Any = line
    names = {"slope": "slope", "intercept": "intercept", "observed_to_expected": "observed/expected"}
    print(
        "Calibration:",
        ", ".join(
            f"{name} {_with_interval(figures.get(key), figures.get(key + '_ci'))}" for key, name in names.items()
        ),
    )
    print(
        f"At the threshold {measured['threshold']:.4g}: accuracy {number(measured['accuracy'], 3)}, "
        f"precision {number(measured['precision'], 3)}, recall {number(measured['recall'], 3)}"
    )
    for column, segments in groupby(
        [*measured.get("periods", ()), *measured.get("segments", ())], itemgetter("column")
    ):
        print()
        table(
            (plain(column), "rows", "events", "AUC", "recall", "false alarms", "flagged", "obs/exp"),
            map(_segment, segments),
        )
    if gaps := measured.get("gaps"):
        print()
        rows = (
            (
                f"{own['column']}: {own['measure']}",
                own["highest"] or "(empty)",
                own["lowest"] or "(empty)",
                _with_interval(own["gap"], own["ci"]),
            )
            for own in gaps
        )
        table(("largest gaps", "highest", "lowest", "gap"), rows)


def _segment(segment: Segment) -> tuple[str, ...]:
    rates = segment["recall"], segment["false_positive_rate"], segment["positive_rate"], segment["observed_to_expected"]
    name = (segment["value"] or "(empty)") + " (too small)" * segment["too_small"]
    area = _with_interval(segment["auc"], segment["auc_ci"])
    return name, f"{segment['rows']:,.0f}", f"{segment['events']:,.0f}", area, *(number(rate, 3) for rate in rates)


def _validation(validation: Validation) -> None:
    how = {"cv": "5 folds", "holdout": "holdout of 20%", "time": "on later rows than were fitted"}
    if (bootstrap := validation.get("bootstrap")) is None:
        print(f"\nValidation ({how[validation['scheme']]})")
    else:
        print()
        rows = (
            (name, number(own["apparent"]), number(own["optimism"]), number(own["corrected"]))
            for name, own in bootstrap["figures"].items()
        )
        table((f"{bootstrap['resamples']} resamples", "apparent", "optimism", "corrected"), rows)
        print("\nValidation (corrected for optimism)")
    quality(validation)


def _option(value: Any) -> str:
    return (
        ",".join(map(_option, value))
        if isinstance(value, list)
        else f"{value:g}"
        if isinstance(value, float)
        else str(value)
    )


def _comparison(compared: Comparison) -> None:
    print()
    figures = {
        "AUC": compared["auc"],
        "log loss": compared["log_loss"],
        "mean probability": compared["mean_probability"],
        "share labelled positive": compared["positive_rate"],
    }
    table(
        (f"on the same {compared['rows']:,} rows", "this version", f"version {compared['live_version']}"),
        ((name, number(both["new"], 3), number(both["live"], 3)) for name, both in figures.items()),
    )
    print(f"{compared['labels_changed']:.1%} of the labels change. The earlier version may have seen these rows.")
    if compared["without"]:
        print(plain(f"It was scored without {', '.join(compared['without'])}, which this version does not use."))


def report(described: Report) -> None:
    """Print a report's summary."""
    fit, state = described["fit"], "live" if described["live"] else "not live"
    print(f"Model {described['model']}, version {described['version']} ({state})")
    rows = f", from {fit['rows']:,} rows with {fit['events']:,} events" if "rows" in fit else ""
    print(plain(f"Predicts {described['target']} = {described['positive_class']}{rows}"))
    if inherited := described.get("inherited"):
        options = (f"{name}={_option(described['recipe'][name])}" for name in inherited)
        print(plain(f"Inherited from the live version: {' '.join(options)} (--fresh inherits nothing)"))
    if line := described.get("recalibration"):
        shift, slope = (
            _with_interval(line["intercept"], line["intercept_ci"]),
            _with_interval(line["slope"], line["slope_ci"]),
        )
        print(f"Recalibrated: intercept {shift}, slope {slope}")
    print()
    heads = ("term", "estimate", "std error", "p", "odds ratio", "95% interval")
    if card := described.get("scorecard"):
        _scorecard(card)
    elif (alone := [row for row in described["coefficients"] if not row.get("basis")])[1:] or not described["effects"]:
        table(heads, map(_coefficient, alone))
    _effects(described)
    if marginal := described.get("marginal_effects"):
        print()
        table(("average marginal effect", "on the probability"), map(_marginal, marginal))
    if described["validation"]["scheme"] != "none":
        _validation(described["validation"])
    if compared := described.get("comparison"):
        _comparison(compared)
    if worth := described["importance"]:
        print()
        tests = (
            (e["feature"], number(e["likelihood_ratio"]), number(e["p_value"], 2), number(e["auc_change"], 2))
            for e in worth
        )
        table(("without", "likelihood ratio", "p", "AUC change"), tests)
    print_warnings(described["warnings"])


def _value(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.6g}"


def _marginal(effect: MarginalEffect) -> tuple[str, str]:
    start, end = effect["from"], effect["to"]
    step = "one unit more" if start is None or end is None else f"{_value(start)} to {_value(end)}"
    return f"{effect['feature']}, {step}", _with_interval(effect["estimate"], effect["ci"])


def _effects(described: Report) -> None:
    if not described["effects"]:
        return
    rows = (
        (
            own["feature"],
            *(_value(step[end]) for end in ("from", "to")),
            _near_one(step["odds_ratio"]),
            _interval(step["ci"]),
            number(own["p_value"], 2),
        )
        for own in described["effects"]
        for step in [own["contrast"]]
    )
    print()
    table(("feature", "from", "to", "odds ratio", "95% interval", "joint p"), rows)
    if pairs := [":".join(own["features"]) for own in described["interactions"]]:
        where = "They hold for an average row; beside a written product, where its other feature is 0 or the reference."
        text = plain(f"These leave out what the pairs add: {', '.join(pairs)}. {where}")
        print(textwrap.fill(text, shutil.get_terminal_size().columns))


def _scorecard(card: Scorecard) -> None:
    rows = (
        (
            own["feature"],
            textwrap.shorten(entry["bin"], 40),
            *(f"{entry[key]:,.0f}" for key in ("rows", "events")),
            f"{entry['woe']:.3f}",
            entry["points"],
        )
        for own in card["features"]
        for entry in own["bins"]
    )
    table(("feature", "bin", "rows", "events", "WoE", "points"), [("(base)", "", "", "", "", card["base"]), *rows])


def evaluation(found: Evaluation) -> None:
    """Print quality and drift."""
    print(f"Model {found['model']}, version {found['version']}, on {found['rows']:,} rows")
    if "auc" in found:
        quality(found)
    if drift := found["drift"]:
        print()
        shifts = [*((entry["feature"], entry) for entry in drift["features"]), ("(the score)", drift["score"])]
        rows = ((name, f"{shift['psi']:.3f}", number(shift["p_value"], 2), shift["level"]) for name, shift in shifts)
        table(("drift", "PSI", "p", "level"), rows)
    print_warnings(found["warnings"])


def models(listing: dict[str, list[dict[str, Any]]]) -> None:
    """Print the list of models."""
    if not listing["models"]:
        print("The store has no models; add one with logitd train.")
        return
    table(("model", "live", "versions", "target", "threshold", "AUC", "release"), map(_model, listing["models"]))
    for row in listing["models"]:
        if "fault" in row:
            print(plain(f"{row['name']}: {row['fault']}"))


def _model(row: dict[str, Any]) -> tuple[Any, ...]:
    facts = row["name"], row["version"] or "-", row.get("versions", "damaged"), row.get("target", "-")
    return *facts, number(row.get("threshold")), number(row.get("auc"), 3), row.get("release") or "-"


def _coefficient(row: CoefficientReport) -> tuple[str, ...]:
    figures = number(row["estimate"]), number(row["std_error"]), number(row["p_value"], 2)
    return row["term"], *figures, _near_one(row["odds_ratio"]), _interval(row["odds_ratio_ci"])


def verification(found: Verification) -> None:
    """Print what a check of the store found."""
    for fault in found["faults"]:
        print(plain(fault))
    if unnamed := found["unnamed"]:
        print(plain(f"No event names {listed(unnamed)}: a write failed, or the log has lost its last events."))
    counts = f"{counted(found['files'], 'file')} of {counted(found['versions'], 'version')}"
    verdict = "" if found["faults"] else " Every checksum holds."
    print(f"Checked {counts} of {counted(found['models'], 'model')}.{verdict}")
