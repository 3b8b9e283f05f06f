"""How training would understand a table, without fitting it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NotRequired

import numpy as np
from typing_extensions import TypedDict

from logitd.errors import InvalidCellsError, InvalidInputError
from logitd.features.learning import merge_spellings
from logitd.features.screening import is_free_text, is_identifier
from logitd.notices import Notice
from logitd.options import TrainOptions
from logitd.settings import Settings
from logitd.tables.reading import Reading
from logitd.tables.spelling import level_text
from logitd.tables.submission import plain_options, read_submission
from logitd.tables.table import Kind, Label, Table
from logitd.training.target import find_classes, find_target, two_values

_EXAMPLES = 4


class ColumnInspection(TypedDict):
    """One column."""

    name: str
    type: Kind
    distinct: int
    missing: int
    examples: list[str]
    reason: NotRequired[str]
    """Why training would leave it out."""
    fault: NotRequired[str]
    """Why training would refuse it."""
    classes: NotRequired[list[str]]
    """Its two values, if it can be the outcome."""
    positive: NotRequired[str]


class Inspection(TypedDict):
    """A table as training would read it."""

    rows: int
    has_header: bool
    target: str | None
    columns: list[ColumnInspection]
    warnings: list[Notice]


def inspect(data: Any, given: Mapping[str, Any], settings: Settings) -> Inspection:
    """Describe each column, and name the outcome if it is clear."""
    reading = Reading.of(TrainOptions.parse(plain_options(given)), settings)
    table, options = read_submission(data, None, given, TrainOptions, reading)
    if not (table.height and table.names):
        raise InvalidInputError("The table has no rows.", "empty_table")
    settings.check_coefficients(len(table.names) // 2)
    columns, target = [_column(table, column) for column in range(len(table.names))], None
    with suppress(InvalidInputError):
        target = table.names[find_target(table, options.target, None, ())]
    return {
        "rows": table.height,
        "has_header": table.has_header,
        "target": target,
        "columns": columns,
        "warnings": table.notices,
    }


def _column(table: Table, column: int) -> ColumnInspection:
    described: ColumnInspection = {
        "name": table.names[column],
        "type": "category",
        "distinct": 0,
        "missing": 0,
        "examples": [],
    }
    try:
        with table.naming_lines():
            described["type"] = kind = table.kind(column, strict=False)
            is_free = _count(table, column, described)
            if is_identifier(table, column):
                described["reason"] = "identifier"
            elif table.kind(column) == "date" or is_free or described["distinct"] + bool(described["missing"]) < 2:
                described["reason"] = "date" if kind == "date" else "free_text" if is_free else "constant"
    except InvalidCellsError as error:
        return described | {"fault": str(error)}
    if values := two_values(table, column):
        described["classes"] = values
        with suppress(InvalidInputError):
            positive: Label = find_classes(table, column, None, None)[1]
            described["positive"] = values[table.label(column, values[1]) == positive]
    return described


def _count(table: Table, column: int, described: ColumnInspection) -> bool:
    """Fill in the counts and examples, and say whether the column is free text."""
    if described["type"] == "number":
        values = table.numbers([column])[:, 0]
        known = values[~np.isnan(values)]
        described["distinct"], described["missing"] = len(np.unique(known)), len(values) - len(known)
        described["examples"] = [level_text(value) or "" for value in dict.fromkeys(known[:100].tolist())][:_EXAMPLES]
        return False
    totals = table.totals(column)
    merged = merge_spellings(totals)
    described["distinct"], described["missing"] = len(merged.weights), round(merged.missing)
    described["examples"] = [level[:60] for level in list(merged.weights)[:_EXAMPLES]]
    return described["type"] == "category" and is_free_text(totals, 1)
