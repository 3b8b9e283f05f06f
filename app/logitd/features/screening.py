"""Decides which columns are numbers, which are categories, and which say nothing about a new row."""

import math
import re
from collections.abc import Mapping

import numpy as np

from logitd.arrays import Array
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError, quoted
from logitd.features.encoder import INFINITE, LARGEST
from logitd.features.kinds import CategoryFeature, NumberFeature, UnusedFeature
from logitd.features.summary import NumberSummary
from logitd.tables.table import Survey

_IDENTIFIER_NAME = re.compile(
    r"(?i:|id|index|idx|uuid|row[ _.]?(names?|numbers?|id)|unnamed: ?\d+|__index_level_\d+__"
    r"|id[ _.-].*|.*[ _.-](uu)?id)|.*[a-z0-9](ID|Id)"
)
_MANY_IDENTIFIERS = 100
_SPARSEST_SEQUENCE = 100
_CHANCE_OF_SO_FEW_REPEATS = 1e-4


def is_identifier(table: Survey, column: int) -> bool:
    """Whether a column's name says that it identifies rows, and its values agree."""
    if not _IDENTIFIER_NAME.fullmatch(table.names[column].strip()):
        return False
    distinct = table.distinct(column)
    return distinct == table.height or distinct > _MANY_IDENTIFIERS


def is_record_number(table: Survey, column: int) -> bool:
    """Whether so many measurements in so narrow a span would surely have repeated far more, as birthdays do."""
    if (run := table.run(column)) is None or run.cells < 0.9 * table.height:
        return False
    span = run.high - run.low + 1
    expected = run.pairs / span
    if span > _SPARSEST_SEQUENCE * run.cells or run.repeats > expected / 4:
        return False
    # Chernoff's bound on a Poisson count.
    log_chance = run.repeats * (1 + math.log(expected / run.repeats)) - expected if run.repeats else -expected
    return log_chance < math.log(_CHANCE_OF_SO_FEW_REPEATS)


def is_free_text(totals: Mapping[str | None, float], rows_per_weight: float) -> bool:
    """Whether a text column's values hardly repeat, or are many and as long as sentences."""
    counts = {value: count for value, count in totals.items() if value}
    if len(counts) >= 10 and len(counts) > sum(counts.values()) * rows_per_weight / 2:
        return True
    return len(counts) > 100 and sum(value.count(" ") for value in counts) >= 6 * len(counts)


def is_constant(feature: NumberFeature | CategoryFeature) -> bool:
    """Whether a feature is the same in every row."""
    if isinstance(feature, CategoryFeature):
        return len(feature.shares) < 2
    return feature.minimum == feature.maximum and not feature.missing_effect


def why_unused(feature: UnusedFeature) -> str:
    """Explain why a column was left out, and what to do if it should count."""
    reasons = {
        "constant": "it has one value at most in the rows that were fitted",
        "date": "it holds dates; list it in dates to use its weekday, month and hour, or in features as it is",
        "dropped": "the live version does not use it, so callers may omit it; to use it, train with fresh=true",
        "free_text": "its values hardly repeat; list it in text to use its words, or in categorical to use its values",
        "unusable": "it holds bytes, lists or records; if they are lists of labels, list it in tags",
        "identifier": "it identifies rows; list it in features to use it all the same",
    }
    return f"The column {quoted(feature.name)} was left out: {reasons[feature.reason]}."


def check_magnitudes(numbers: Array, names: tuple[str, ...], summary: NumberSummary) -> None:
    """Refuse infinities, and numbers whose squares would overflow or vanish."""
    faults = []
    for index in np.flatnonzero(np.fmax(-summary.low, summary.high) > LARGEST).tolist():
        for row in np.flatnonzero(np.abs(numbers[:, index]) > LARGEST)[:LISTED_CELLS].tolist():
            value = float(numbers[row, index])
            message = INFINITE if np.isinf(value) else f"{value:g} is beyond ±{LARGEST:g}; correct or rescale it"
            faults.append(BadCell(row, names[index], message))
    if not faults:
        tiny = np.flatnonzero((summary.high > summary.low) & (summary.high - summary.low < 1 / LARGEST))
        faults = [BadCell(None, names[i], f"its values differ by under {1 / LARGEST:g}; rescale it") for i in tiny]
    if faults:
        raise InvalidCellsError(faults)
