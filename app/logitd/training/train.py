"""The one way in to training."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from logitd.errors import InvalidCellsError, InvalidOptionError
from logitd.model.model import Model
from logitd.options import RecalibrateOptions
from logitd.tables.submission import plain_options
from logitd.training.columns import columns_set_aside, make_plan
from logitd.training.pipeline import fit_pieces
from logitd.training.recalibration import recalibrated
from logitd.training.recipe import inherit, inherited_meanings
from logitd.training.sources.opening import Context, OpenTable, with_table
from logitd.training.target import find_outcome


class Trained(NamedTuple):
    """A model, and what its options said about storing it."""

    model: Model
    promote: bool | None
    note: str | None


def train(data: Any, outcomes: Any, given: Mapping[str, Any], context: Context, cluster: Any = None) -> Trained:
    """Train on anything. `cluster` is a scheduler's address or a Dask client, and by default LOGITD_CLUSTER."""

    def fit(table: OpenTable, meanings: Collection[str]) -> Trained:
        survey, live = table.survey, context.live
        recipe = inherit(survey, table.options, live, any_target=context.any_target)
        recipe = replace(recipe, inherited=(*recipe.inherited, *meanings))
        with recipe.explaining():
            table.check_options(recipe.options)
            taken = columns_set_aside(survey, recipe.options, context.settings)
            outcome = find_outcome(survey, recipe.options, live.record if live else None, taken)
            plan = table.affordable(make_plan(survey, recipe.options, outcome.column))
            with table.examples(plan, outcome) as examples:
                return Trained(
                    fit_pieces(survey, outcome, plan, examples, recipe, context),
                    recipe.options.promote,
                    recipe.options.note,
                )

    return _as_live_reads(data, outcomes, given, context, cluster, fit)


def recalibrate(data: Any, outcomes: Any, given: Mapping[str, Any], context: Context, cluster: Any = None) -> Trained:
    """Give `context.live` a new intercept, and perhaps a new slope."""
    context = context._replace(kind=RecalibrateOptions, any_target=True)
    return _as_live_reads(
        data,
        outcomes,
        given,
        context,
        cluster,
        lambda table, _: Trained(recalibrated(table, context), table.options.promote, table.options.note),
    )


def _as_live_reads(
    data: Any,
    outcomes: Any,
    given: Mapping[str, Any],
    context: Context,
    cluster: Any,
    work: Callable[[OpenTable, Collection[str]], Trained],
) -> Trained:
    """Open a table with the live version's `missing` and `decimal`. `work` is told which of them were used."""
    options = context.kind.parse(plain_options(given)).for_training()
    if options.source is not None:
        raise InvalidOptionError("source=journal needs a server or the command, and takes no table.")
    stored = inherited_meanings(options, context.live, any_target=context.any_target)

    def attempt(meanings: dict[str, Any]) -> Trained:
        return with_table(data, outcomes, {**given, **meanings}, context, cluster, lambda table: work(table, meanings))

    try:
        return attempt({name: value for name, value in stored.items() if name != "decimal"})
    except InvalidCellsError as error:
        # The next file may come from another country, so the decimal mark only settles a doubt.
        is_pipe = hasattr(type(data), "seekable") and not data.seekable()
        if error.code != "ambiguous_number" or "decimal" not in stored or is_pipe:
            raise
    return attempt(stored)
