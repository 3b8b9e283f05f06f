"""Reads the columns that are not features: the outcome, the weights, the groups and the segments."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices, taken
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError, InvalidOptionError, listed, quoted
from logitd.features.levels import class_of
from logitd.tables.rows import Text
from logitd.tables.spelling import MISSING_NUMBERS, is_numeral, loose
from logitd.tables.table import Label, Survey, Table

_NOT_A_CLASS = 3
_LARGEST_WEIGHT = 1e15


class Outcome(NamedTuple):
    """The column to predict."""

    column: int
    name: str
    classes: tuple[Label, Label]
    is_proportion: bool = False
    """Whether it holds the share of each row's weight that is positive."""
    trials: int | None = None
    """If it counts events, the column that counts the cases."""


class Cases(NamedTuple):
    """Rows of one class each, with a weight above zero."""

    rows: Indices | None
    """Where each is in the table, unless they are all its rows."""
    outcomes: Array
    weights: Array | None
    factors: Array | None
    """The part of each weight that comes from sampling."""

    @classmethod
    def of(cls, shares: Array, weights: Array | None, factors: Array | None) -> "Cases":
        """Leave out rows that cannot count, and make two of each that holds both classes: its events, and the rest."""
        if weights is None or not ((shares > 0) & (shares < 1)).any():
            kept = ~np.isnan(shares) if weights is None else ~np.isnan(shares) & (weights > 0)
            if kept.all():
                return cls(None, shares, weights, factors)
            return cls(rows := np.flatnonzero(kept), shares[rows], taken(weights, rows), taken(factors, rows))
        by_class = (weights[:, None] * np.column_stack([1 - shares, shares])).ravel()
        # A count must not lose its last bit on the way through a share.
        by_class = np.where(np.abs(by_class - by_class.round()) < 1e-11 * by_class.round(), by_class.round(), by_class)
        places = np.flatnonzero(by_class > 0)
        return cls(places // 2, (places % 2).astype(float), by_class[places], taken(factors, places // 2))


def lacking_trials() -> InvalidOptionError:
    """Refuse a count of events that has nothing to be a share of."""
    return InvalidOptionError("successes needs trials, the column that counts each row's cases.")


def holds_proportions(table: Survey, column: int) -> bool:
    """Whether an outcome that comes with weights is a share of them."""
    if table.kind(column, strict=False) != "number" or table.distinct(column) > 100:
        return table.kind(column, strict=False) == "number"
    shares = [float(key) for value in table.totals(column) if is_numeral(key := loose(value or ""))]
    return any(0 < share < 1 for share in shares) and all(0 <= share <= 1 for share in shares)


def read_shares(table: Table, outcome: Outcome, trials: Array | None) -> Array:
    """Return each row's share of events: 1 for the positive class, 0 for the negative, and NaN without an outcome."""
    if trials is not None:
        events = _read_within(
            table, outcome.column, trials, "it must be a count from 0 to the row's trials", blanks=True
        )
        if bad := np.flatnonzero(events % 1 > 0)[:LISTED_CELLS].tolist():
            message = "it must be a whole count; for a proportion, give it as target and the trials as weights"
            raise InvalidCellsError(BadCell(row, table.names[outcome.column], message) for row in bad)
        return events / np.where(trials > 0, trials, 1.0)
    if outcome.is_proportion:
        message = "with weights, an outcome of many values must be a proportion from 0 to 1"
        return _read_within(table, outcome.column, 1, message)
    return _read_classes(table, outcome.column, outcome.classes)


def _read_classes(table: Table, column: int, classes: Sequence[Label]) -> Array:
    blanks = ("",) if isinstance(classes[0], str) else MISSING_NUMBERS

    def code(value: str | None) -> int:
        index = class_of(value or "", classes)
        return index if index is not None else 2 if loose(value or "") in blanks else _NOT_A_CLASS

    text = table.text(column)
    codes = text.per_row([code(value) for value in text.values])
    if codes.max(initial=0) == _NOT_A_CLASS:
        raise InvalidCellsError(
            BadCell(row, table.names[column], f"{quoted(text.cell(row))} is not one of the classes {listed(classes)}")
            for row in np.flatnonzero(codes == _NOT_A_CLASS)[:LISTED_CELLS].tolist()
        )
    return np.array([0.0, 1.0, np.nan]).take(codes)


class Weighing(NamedTuple):
    """What each row stands for. None is 1 for all."""

    weights: Array | None
    """Its weight times its trials."""
    factors: Array | None
    """The part of that which comes from sampling."""
    trials: Array | None

    @classmethod
    def read(cls, table: Table, weights: int | None, trials: int | None, *, sampled: bool) -> "Weighing":
        """Read the columns that there are."""
        given, cases = (
            None
            if column is None
            else _read_within(table, column, _LARGEST_WEIGHT, f"{what} must be a number from 0 to {_LARGEST_WEIGHT:g}")
            for column, what in ((weights, "a weight"), (trials, "the trials"))
        )
        both = cases if given is None else given if cases is None else given * cases
        return cls(both, given if sampled else None, cases)


def _read_within(table: Table, column: int, most: float | Array, message: str, *, blanks: bool = False) -> Array:
    values = np.ascontiguousarray(table.numbers([column])[:, 0])
    fits = ((values >= 0) & (values <= most)) | (blanks and np.isnan(values))
    if bad := np.flatnonzero(~fits)[:LISTED_CELLS].tolist():
        raise InvalidCellsError(BadCell(row, table.names[column], message) for row in bad)
    return values


def read_groups(text: Text, name: str) -> Indices:
    """Return a number for each row's group."""
    keys = [loose(value or "") for value in text.values]
    numbers = {key: number for number, key in enumerate(sorted({"", *keys}))}
    groups = text.per_row([numbers[key] for key in keys])
    if blank := np.flatnonzero(groups == 0)[:LISTED_CELLS].tolist():
        raise InvalidCellsError(BadCell(row, name, "every row needs a group") for row in blank)
    return groups
