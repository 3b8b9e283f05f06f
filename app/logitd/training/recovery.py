"""Recovers the options of a version that has no recipe: an imported one, or one that 0.1.0 stored."""

import math
from typing import Any

from logitd.features.terms import Term
from logitd.model.model import Model
from logitd.model.report import Report
from logitd.options import MOST_ROWS_FOR_CV, RECIPE, TrainOptions
from logitd.tables.spelling import find_names, is_numeral
from logitd.tables.table import Survey

DEFAULTS = {name: TrainOptions.model_fields[name].default for name in RECIPE}


def recovered_recipe(model: Model) -> dict[str, Any]:
    """Work out the options of a version that was stored without them, as far as its record and report show."""
    report, categories = model.details.report(), model.schema.categories
    recipe: dict[str, Any] = {
        "terms": list(dict.fromkeys(map(_spelt, model.record.terms))),
        "categorical": [feature.name for feature in categories if all(map(is_numeral, feature.levels))],
        "case_sensitive": [feature.name for feature in categories if feature.matching == "case_sensitive"],
    }
    if "rows" not in (fit := report["fit"]):
        return recipe
    chosen = (own for own in categories if own.shares[own.reference_slot] < max(own.shares))
    recipe["reference"] = [f"{feature.name}:{feature.slots[feature.reference_slot]}" for feature in chosen]
    recipe |= {name: dict(fit)[name] for name in ("method", "solver", "l1", "l2", "standardize")}
    if "separation" in _codes(report):  # that penalty was a fallback, and no choice
        recipe["l2"] = 0.0
    return recipe | {"prevalence": _prevalence(model), "validation": _validation(report)}


def recovered_for(table: Survey, options: TrainOptions, live: Model) -> dict[str, Any]:
    """Add what only the next table and its options show."""
    recipe: dict[str, Any] = recovered_recipe(live) | {"ignore": _surely_ignored(table, options, live)}
    if options.weights is not None and not _looks_typed(recipe.get("prevalence")):
        recipe["prevalence"] = None
    return recipe


def _codes(report: Report) -> set[str]:
    return {entry["code"] for entry in report["warnings"]}


def _spelt(term: Term) -> str:
    """scikit-learn names products and powers in its own way, and a pair is only ever learnt."""
    spellings = {"product": ":".join(term.features), "power": f"{term.features[0]}^{term.exponent:g}", "pair": "auto"}
    return term.name if term.parts else spellings.get(term.kind, term.name)


def _prevalence(model: Model) -> float | None:
    """Under `prevalence` the fitted rate is not the table's, and yet the weights add up to the number of rows."""
    fit, rate = model.details.report()["fit"], model.record.provenance.event_rate
    if not rate or math.isclose(rate, fit["events"] / fit["rows"]):
        return None
    weight = (fit["null_log_likelihood"] or 0.0) / (rate * math.log(rate) + (1 - rate) * math.log1p(-rate))
    return float(f"{rate:.12g}") if _looks_typed(rate) or math.isclose(weight, fit["rows"]) else None


def _looks_typed(rate: float | None) -> bool:
    """Sampling weights with a mean of 1 leave the same traces as `prevalence`, but hardly a rate of few digits."""
    return rate is not None and math.isclose(rate, float(f"{rate:.6g}"))


def _validation(report: Report) -> str:
    validation = report["validation"]
    is_large = report["fit"]["rows"] > MOST_ROWS_FOR_CV or "auc_error_bound" in validation
    by_size = "none" if "not_validated" in _codes(report) else "holdout" if is_large else "cv"
    return "auto" if validation["scheme"] == by_size else validation["scheme"]


def _surely_ignored(table: Survey, options: TrainOptions, live: Model) -> list[str]:
    """Name the columns that the live version lacks, unless one may have been its weights or groups.

    Such a column then stays a feature, and the gate holds the version and asks what the column is.
    """
    report = live.details.report()
    if (profile := report["profile"]) is None or not table.has_header or options.promote:
        return []
    if report["fit"].get("standard_errors") == "cluster" and options.groups is None:
        return []
    # Only rows without any weight were counted in a whole number.
    unweighted = isinstance(profile["sampled_rows"], int) or options.weights is not None
    unweighted |= _looks_typed(_prevalence(live)) and table.height == profile["rows"] + report["fit"]["dropped_rows"]
    roles = filter(None, [live.record.target, options.weights, options.groups])
    known = find_names([*live.schema.signature.entries, *roles], table.names)
    others = (column for column in range(len(table.names)) if column not in known)
    return [table.names[at] for at in others if unweighted or table.kind(at, strict=False) != "number"]
