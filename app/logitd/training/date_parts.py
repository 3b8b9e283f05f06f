"""Replaces each column that `dates` names by its weekday, month and hour."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from logitd.errors import BadCell, InvalidCellsError, InvalidOptionError, quoted
from logitd.features.calendar import LEVELS, read_dates, with_parts
from logitd.features.kinds import DatePart
from logitd.tables.datetimes import Clues, Way
from logitd.tables.rows import Signature
from logitd.training.examples import Examples, Pieces, Plan


def with_date_parts(
    plan: Plan, data: Pieces[Examples], day_first: bool | None
) -> tuple[Signature, Pieces[Examples], dict[str, DatePart]]:
    """Return the features' names, rows that have them, and where each part comes from."""
    signature, dates = plan.signature, dict[str, DatePart]()
    for column in (plan.names[at] for at, kind in plan.kinds.items() if kind == "date"):
        clues = data.total(partial(_clues, signature.texts.index(column)))
        way = clues.way(column, day_first)
        is_settled = day_first is not None or not clues.possible[: Way.NUMBER].all()
        parts: Any = LEVELS
        dates |= {
            f"{column}.{part}": DatePart(
                column=column, part=part, day_first=way is Way.DAY_FIRST if is_settled else None
            )
            for part in parts
        }
    if not dates:
        return signature, data, dates
    if taken := dates.keys() & set(plan.names):
        raise InvalidOptionError(
            f"dates would make a feature {quoted(min(taken))}, but a column has that name; rename it."
        )

    def expanded(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(
            own for name in names for own in [part for part, date in dates.items() if date.column == name] or [name]
        )

    after = replace(signature, entries=expanded(signature.entries), texts=expanded(signature.texts))
    return after, data.kept(partial(_with_parts, signature.texts, after.texts, dates)), dates


def _clues(column: int, examples: Examples) -> Clues:
    readings = read_dates(examples.rows.texts[column].compact())
    readings = readings[np.isfinite(readings).any(axis=1)]
    return Clues.of(np.column_stack([readings, np.full(len(readings), np.nan)]))


def _with_parts(
    before: Sequence[str], after: Sequence[str], dates: dict[str, DatePart], examples: Examples
) -> Examples:
    faults: list[BadCell] = []
    texts = with_parts(dict(zip(before, examples.rows.texts, strict=True)), dates, faults)
    if faults:
        with examples.naming_rows():
            raise InvalidCellsError(faults)
    return replace(examples, rows=examples.rows._replace(texts=[texts[name] for name in after]))
