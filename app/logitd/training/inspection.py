"""How training would understand a table, without fitting it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NotRequired

from typing_extensions import TypedDict

from logitd.errors import InvalidCellsError, InvalidInputError
from logitd.evaluation.outcomes import Outcome
from logitd.features.kinds import UnusedFeature
from logitd.settings import Settings
from logitd.tables.table import Kind, Survey
from logitd.training.columns import columns_set_aside, make_plan
from logitd.training.examples import Plan, tally
from logitd.training.recipe import Recipe
from logitd.training.selection import screen
from logitd.training.sources.opening import Context, OpenTable, with_table
from logitd.training.target import find_classes, find_target, two_values
from logitd.warning import DataWarning


class ColumnInspection(TypedDict):
    """One column."""

    name: str
    type: Kind
    distinct: int
    missing: int
    examples: list[str]
    reason: NotRequired[str]
    """Why training would leave it out: as in a report, or `excluded` by an option."""
    fault: NotRequired[str]
    """Why training would refuse it."""
    classes: NotRequired[list[str]]
    """Its two values, if it can be the outcome."""
    positive: NotRequired[str]


class Inspection(TypedDict):
    """A table as training would read it."""

    rows: int
    has_header: bool
    sheets: list[str]
    """A workbook's sheets: first the one that was read."""
    target: str | None
    columns: list[ColumnInspection]
    warnings: list[DataWarning]


def inspect(data: Any, given: Mapping[str, Any], settings: Settings) -> Inspection:
    """Describe each column by training's own verdict, and name the outcome if it is clear."""
    context = Context(settings.model_copy(update={"cluster": None}), fits=False)
    return with_table(data, None, given, context, None, lambda table: _inspect(table, settings))


def _inspect(table: OpenTable, settings: Settings) -> Inspection:
    survey, options, faults = table.survey, table.options, dict[str, str]()
    taken = columns_set_aside(survey, options, settings)
    try:
        target = find_target(survey, options.outcome, None, taken)
    except InvalidInputError:
        if options.outcome is not None:
            raise
        target = None
    outcome = None
    if target is not None and options.trials is None and (values := two_values(survey, target)):
        outcome = Outcome(target, survey.names[target], find_classes(survey, target, values[1], None))
    plan = table.affordable(make_plan(survey, options, target, faults))
    unused = _unused(table, plan, outcome, settings, faults)
    columns = []
    for column, name in enumerate(survey.names):
        described = _column(survey, column, "category" if column in plan.texts else survey.kind(column, strict=False))
        if column not in plan.entries and column != target:
            described["reason"] = "excluded"
        elif name in faults:
            described["fault"] = faults[name]
        elif name in unused:
            described["reason"] = unused[name].reason
        columns.append(described)
    return {
        "rows": survey.height,
        "has_header": survey.has_header,
        "sheets": survey.sheets,
        "target": None if target is None else survey.names[target],
        "columns": columns,
        "warnings": survey.warnings,
    }


def _unused(
    table: OpenTable, plan: Plan, outcome: Outcome | None, settings: Settings, faults: dict[str, str]
) -> dict[str, UnusedFeature]:
    """Screen the values. A column that training would refuse is set aside, so that it hides no other's verdict."""
    while True:
        try:
            with table.naming_cells(), table.examples(plan, outcome) as data:
                return screen(plan, data, Recipe(table.options), settings, data.total(tally)).unused
        except InvalidCellsError as error:
            if (name := error.cells[0].column) not in plan.signature.used:
                raise
            faults[name or ""] = str(InvalidCellsError(cell for cell in error.cells if cell.column == name))
            numbers, texts = ([at for at in own if plan.names[at] != name] for own in (plan.numbers, plan.texts))
            plan = replace(plan, numbers=numbers, texts=texts)


def _column(survey: Survey, column: int, kind: Kind) -> ColumnInspection:
    distinct, missing, examples = 0, 0, list[str]()
    with suppress(InvalidCellsError):  # its fault says why
        distinct, missing, examples = survey.sketch(column, kind)
    described: ColumnInspection = {
        "name": survey.names[column],
        "type": kind,
        "distinct": distinct,
        "missing": missing,
        "examples": [text[:60] for text in examples],
    }
    with suppress(InvalidInputError):
        if values := two_values(survey, column):
            described["classes"] = values
            _, positive = find_classes(survey, column, None, None)
            described["positive"] = values[survey.label(column, values[1]) == positive]
    return described
