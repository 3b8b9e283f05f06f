"""A recipe is the options that shaped a model. A retrain of the same target inherits the live version's."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from logitd.errors import InvalidInputError, listed
from logitd.features.notation import is_auto
from logitd.features.terms import Term
from logitd.model.model import Model
from logitd.model.report import Report
from logitd.options import MEANINGS, MOST_ROWS_FOR_CV, RECIPE, TrainOptions
from logitd.tables.spelling import find_names, is_numeral, loose
from logitd.tables.table import Survey, default_names
from logitd.warning import DataWarning, warning

DEFAULTS = {name: TrainOptions.model_fields[name].default for name in RECIPE}
# These follow from the live version's record and release, which can differ from the options that it was trained with.
_FROM_THE_RECORD = ("target", "positive", "threshold")
_WAYS_TO_READ = {"ignore", "categorical", "text", "tags", "dates"}
_CAUSED_BY_OPTIONS = ("invalid_option", "unknown_column", "invalid_term", "needs_memory", "unreachable_threshold")


@dataclass(frozen=True)
class Recipe:
    """The options in force, and where they came from."""

    options: TrainOptions
    live: Model | None = None
    """The version that this follows."""
    inherited: tuple[str, ...] = ()
    warnings: list[DataWarning] = field(default_factory=list)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Make an error about an option say which options the user did not give."""
        try:
            yield
        except InvalidInputError as error:
            if not self.inherited or error.code not in _CAUSED_BY_OPTIONS:
                raise
            named = next((name for name in self.inherited if name in str(error)), self.inherited[0])
            raise InvalidInputError(
                f"{error} Inherited from the live version: {', '.join(self.inherited)}. An empty option, as in "
                f"{named}=, clears one, and fresh=true all.",
                error.code,
            ) from None


def inherit(table: Survey, options: TrainOptions, live: Model | None, *, any_target: bool = False) -> Recipe:
    """Fill in the options that were not given from the live version's recipe."""
    if live is None or not (any_target or _has_same_target(table, options, live)):
        return Recipe(options)
    if options.fresh:
        return Recipe(options, live)
    report, warnings = live.details.report(), []
    if (stored := report.get("recipe")) is None:
        stored = recovered_recipe(live) | {"ignore": _surely_ignored(table, options, live)}
        if options.weights is not None and not _looks_typed(stored.get("prevalence")):
            stored["prevalence"] = None
    offered = {name: stored[name] for name in RECIPE if stored.get(name, DEFAULTS[name]) != DEFAULTS[name]}
    taken = _fitting(offered, table, options)
    if "recipe" not in report and taken:
        message = (
            f"The live version was stored without a recipe, so {', '.join(taken)} came from its record and report, "
            "where a penalty of auto shows as the number that it chose. Check the recipe, and give what differs."
        )
        left_out = f" It has no feature {listed(taken['ignore'])}, so neither has this." if "ignore" in taken else ""
        warnings.append(warning("recovered_recipe", message + left_out, taken.get("ignore", ())))
    with Recipe(options, live, tuple(taken)).explaining():
        merged = TrainOptions.parse(taken)
    if (names := taken.get("feature_names")) is not None:
        _name_columns(table, names)
    update = {name: getattr(merged, name) for name in taken}
    return Recipe(options.model_copy(update=update), live, tuple(taken), warnings)


def inherited_meanings(options: TrainOptions, live: Model | None, *, any_target: bool) -> dict[str, Any]:
    """Return the live version's `decimal` and `missing`, which are needed before the table is read."""
    if live is None or options.fresh:
        return {}
    stored = {name: getattr(live.record, name) for name in MEANINGS if name not in options.model_fields_set}
    is_same = any_target or options.outcome is None or live.record.has_target(options.outcome)
    return {name: value for name, value in stored.items() if value and is_same}


def lost_options(model: Model, live: Model) -> list[str]:
    """Name the options of the live version that a model which was trained apart from it has not."""
    report, before = model.details.report(), live.details.report().get("recipe") or recovered_recipe(live)
    if (
        model.trial is None
        or report["inherited"]
        or "recalibration" in report
        or not live.record.has_target(model.record.target)
    ):
        return []
    shaping = (name for name in RECIPE if name not in _FROM_THE_RECORD and name != "ignore")
    return [name for name in shaping if report["recipe"][name] == DEFAULTS[name] != before.get(name, DEFAULTS[name])]


def _name_columns(table: Survey, names: list[str]) -> None:
    if not table.has_header and len(table.names) == len(names) + 1:
        names = [*names, "y"]
    table.names[: len(names)], table.has_header = names, True


def _has_same_target(table: Survey, options: TrainOptions, live: Model) -> bool:
    if options.outcome is not None:
        return live.record.has_target(options.outcome)
    return find_names([live.record.target], table.names if table.has_header else ["y"]) != [None]


def _fitting(offered: dict[str, Any], table: Survey, options: TrainOptions) -> dict[str, Any]:
    """Leave out what a given option replaces or contradicts, and what is about columns that the table lacks."""
    given = options.model_fields_set
    replaced = {*given, *_FROM_THE_RECORD, *MEANINGS}
    if options.method != "mle":
        replaced |= {"l1", "l2", "solver"}
    if options.l1 or options.l2 or options.solver != "newton":
        replaced.add("method")
    learns = options.is_scorecard or any(map(is_auto, options.terms))
    if learns or options.monotone:
        replaced |= {"method", "solver", "l1", *["l2"] * learns}
    if options.is_scorecard and not (offered.get("scorecard") or offered.get("points")):
        replaced |= {"terms", "pairs"}
    if "terms" in given and not learns:
        replaced.add("pairs")
    if any(map(is_auto, options.terms)) or ("scorecard" in given and not options.scorecard):
        replaced |= {"scorecard", "points"}
    if "weights" in given and options.weights is None:
        replaced.add("weights_kind")
    if "trials" in given and options.trials is None:
        replaced.add("successes")
    if "time" in given:
        replaced |= {"day_first", *["validation"] * (options.time is not None or offered.get("validation") == "time")}
    if "validation" in replaced:
        replaced.add("resamples")
    if options.features is not None:
        replaced |= {"ignore", *["terms"] * (offered.get("terms") == ["1"])}
    names = offered.get("feature_names", ())
    if not names or table.names[: len(names)] != default_names(len(names)):
        replaced.add("feature_names")
    taken = {name: value for name, value in offered.items() if name not in replaced}
    moved = {loose(name) for option in _WAYS_TO_READ if option in given for name in getattr(options, option)}
    for option in taken.keys() & _WAYS_TO_READ:
        taken[option] = [name for name in taken[option] if loose(name) not in moved]
    columns = [*table.names, *taken.get("feature_names", ())]
    for option in ("ignore", "by"):
        if present := [name for name in taken.pop(option, ()) if find_names([name], columns) != [None]]:
            taken[option] = present
    return taken


def recovered_recipe(model: Model) -> dict[str, Any]:
    """Work out the options of a version that was stored without them, as far as its record and report show."""
    report, categories = model.details.report(), model.schema.categories
    recipe: dict[str, Any] = {
        "terms": [_spelt(term) for term in model.record.terms],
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


def _codes(report: Report) -> set[str]:
    return {entry["code"] for entry in report["warnings"]}


def _spelt(term: Term) -> str:
    """An imported model names its terms in its own way."""
    spellings = {"product": ":".join(term.features), "power": f"{term.features[0]}^{term.exponent:g}"}
    return spellings.get(term.kind, f"{term.kind}({term.features[0]})")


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
