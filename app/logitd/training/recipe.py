"""A recipe is the options that shaped a model. A retrain of the same target inherits the live version's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from logitd.errors import InvalidInputError, listed
from logitd.features.notation import is_auto
from logitd.model.model import Model
from logitd.options import MEANINGS, RECIPE, TrainOptions
from logitd.tables.spelling import find_names, loose
from logitd.tables.table import Survey, default_names
from logitd.training.recovery import recovered_for, recovered_recipe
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
        stored = recovered_for(table, options, live)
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
        table.name_columns(names)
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
