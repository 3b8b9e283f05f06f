"""Reads dates and times. Each cell is read in every way that it can be, and the whole column decides between those."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import lru_cache

import numpy as np

from logitd.arrays import Array, Mask
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError, InvalidInputError, quoted
from logitd.tables.spelling import is_numeral, loose
from logitd.tables.table import Table

DAY = 86_400
_EPOCH, _NO_YEAR = datetime(1970, 1, 1), datetime(4, 1, 1)
_LONGEST = 80
_CLOCK = re.compile(r"(?:(?<=\d)t|[ ,]+(?:at )?)(?=\d{1,2}:\d\d)")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.-])(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+'?(?:\d{4}|\d\d)$")
_ALL_SHORT, _MOST_YEARS = re.compile(r"(\d\d)[-/.]\d\d?[-/.](\d\d)\b"), 20
_QUARTER = re.compile(r"(\d{4})[- ]?q([1-4])")
# How each month's name begins in English, Dutch, French, German, Italian, Portuguese and Spanish.
_MONTHS = (
    "jan|ene|gen f[eé][bv] m[aä]r|mrt a[pbv]r ma[yigj]|mei jun|juin|giu "
    "jul|juil|lug aug|ago|ao[uû] se[pt] o[ckut]t nov d[eéi][czs]"
)
_MONTH_NAME = re.compile(rf"(?<![^\W\d])(?:({_MONTHS.replace(' ', ')|(')}))[^\W\d]*\.?")
_ENGLISH_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Spreadsheets count days from here. Serials are taken for the years 1954 to 2119, and Unix times for 1979 to 2096.
_SERIAL_OF_1970, _SERIALS, _UNIX_TIMES = 25_569, (20_000, 80_000), (3e8, 4e9)


class Way(IntEnum):
    """A way to read a cell. The first two give seconds since 1970."""

    DAY_FIRST = 0
    MONTH_FIRST = 1
    NUMBER = 2


def read_times(table: Table, column: int) -> Array:
    """Return a row for each cell, with a column for each `Way`. NaN is where it cannot be read that way."""
    if (instants := table.instants(column)) is not None:
        readings = np.column_stack([instants, instants, np.full(len(instants), np.nan)])
    elif table.kind(column, strict=False) == "number":
        readings = _of_numbers(table.numbers([column])[:, 0])
    else:
        text = table.text(column)
        _check_year_is_last(text.values, table.names[column])
        readings = readings_of(text.values).take(text.per_row(range(len(text.values))), axis=0)
    if bad := np.flatnonzero(~np.isfinite(readings).any(axis=1))[:LISTED_CELLS].tolist():
        cells = map(table.text(column).cell, bad)
        raise InvalidCellsError(
            BadCell(row, table.names[column], not_a_date(cell)) for row, cell in zip(bad, cells, strict=True)
        )
    return readings


def _check_year_is_last(cells: Sequence[str | None], name: str) -> None:
    """In 23/09/11 the year may be first. It is, if the last place runs over a month's days and the first does not."""
    found = [own for cell in cells[:: len(cells) // 2000 + 1] if (own := _ALL_SHORT.match(cell or ""))]
    firsts, lasts = ({int(own[place]) for own in found} for place in (1, 2))
    if len(lasts) > max(_MOST_YEARS, len(firsts)) and lasts <= set(range(1, 32)):
        message = (
            f"The dates in {quoted(name)}, such as {found[0][0]}, seem to begin with the year; give it four digits."
        )
        raise InvalidInputError(message, "ambiguous_date")


def not_a_date(cell: str | None) -> str:
    """Describe a cell that should have been a date."""
    return (
        f"{quoted(cell)} is not a date with a year, such as 2026-03-31"
        if (cell or "").strip()
        else "every row needs a time"
    )


def readings_of(cells: Sequence[str | None]) -> Array:
    """Read text in each `Way`. A time with a zone keeps its own clock, or midnight would fall on another day."""
    keys = [loose(cell or "")[:_LONGEST] for cell in cells]
    readings = _of_numbers(np.array([float(key) if is_numeral(key) else math.nan for key in keys]))
    for index in np.flatnonzero(np.isnan(readings[:, Way.NUMBER])).tolist():
        readings[index, : Way.NUMBER] = [_seconds(moment) for moment in _moments(keys[index])]
    return readings


def _seconds(moment: datetime | None) -> float:
    return math.nan if moment is None else (moment.replace(tzinfo=None) - _EPOCH).total_seconds()


def _of_numbers(numbers: Array) -> Array:
    """Take a number for a date if it is a spreadsheet's serial, a Unix time, 20260331, 202603 or 31032026."""
    seconds = np.where((_SERIALS[0] <= numbers) & (numbers < _SERIALS[1]), (numbers - _SERIAL_OF_1970) * DAY, np.nan)
    for per_second in (1, 1000):
        is_unix = (_UNIX_TIMES[0] * per_second <= numbers) & (numbers < _UNIX_TIMES[1] * per_second)
        seconds[is_unix] = numbers[is_unix] / per_second
    digits = np.where((numbers > 190_000) & (numbers < 210_000), numbers * 100 + 1, numbers)
    rows = np.flatnonzero((digits > 19_000_000) & (digits < 21_000_000) & (numbers == np.floor(numbers)))
    distinct, places = np.unique(digits[rows], return_inverse=True)
    seconds[rows] = np.array([_seconds(_iso(f"{value:.0f}")) for value in distinct]).take(places)
    readings = np.column_stack([seconds.round(3), seconds.round(3), numbers])
    whole = np.where((numbers > 1e6) & (numbers < 32e6), numbers, 0.0)
    rows = np.flatnonzero((np.abs(whole % 10_000 - 2000) < 100) & (whole == np.floor(whole)))
    distinct, places = np.unique(whole[rows], return_inverse=True)
    days = [_days(f"{value // 1e6:.0f}/{value // 1e4 % 100:.0f}/{value % 1e4:.0f}") for value in distinct.tolist()]
    readings[rows, : Way.NUMBER] = np.array([list(map(_seconds, both)) for both in days]).reshape(-1, 2)[places]
    return readings


def _iso(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    return None


def _moments(text: str) -> list[datetime | None]:
    """Read text with the day first, and with the month first. Days and clock times repeat, so each is parsed apart."""
    if (moment := _iso(text)) is not None:
        return [moment, moment]
    day, *clock = _CLOCK.split(text, maxsplit=1)
    if clock and (_days(day) == (None, None) or _parsed(clock[0]) is None):  # the year may follow the time
        return list(_days(text))
    time = (_parsed(clock[0]) if clock else None) or _NO_YEAR
    return [date and datetime.combine(date, time.timetz()) for date in _days(day)]


@lru_cache(maxsize=2**15)
def _days(text: str) -> tuple[datetime | None, datetime | None]:
    text = re.sub(r"^(q[1-4])[- /]?(\d{4})$", r"\2\1", text)
    text = _QUARTER.sub(
        lambda found: f"{found[1]}-{3 * int(found[2]) - 2}", re.sub(r" ?[年년月월] ?", "-", text).rstrip("日일")
    )
    text = _MONTH_NAME.sub(lambda found: _ENGLISH_MONTHS[(found.lastindex or 0) - 1], text.replace(" de ", " "))
    if (numbers := _DAY_AND_MONTH.search(text)) is None:
        date = _parsed(text)
        return (None, None) if date is None or date.year == _NO_YEAR.year else (date, date)
    # dateutil swaps the two where it must, which would hide that a way is impossible.
    day_first, month_first, first = _parsed(numbers[0], day_first=True), _parsed(numbers[0]), int(numbers[1])
    return (
        day_first if day_first and (day_first.day, day_first.month) == (first, int(numbers[2])) else None,
        month_first if month_first and (month_first.month, month_first.day) == (first, int(numbers[2])) else None,
    )


@lru_cache(maxsize=2**17)
def _parsed(text: str, *, day_first: bool = False) -> datetime | None:
    from dateutil import parser

    with suppress(ValueError, OverflowError):
        # A zone's name, unlike its offset, says too little to act on.
        moment = parser.parse(text.upper(), default=_NO_YEAR, dayfirst=day_first, tzinfos=lambda _, offset: offset or 0)
        moment.utcoffset()  # which refuses one of a day or more
        return moment
    return None


def spelt(seconds: float) -> str:
    """Write a moment as ISO text, without a time if it is midnight."""
    return str(np.datetime64(round(seconds), "s").astype("M8[s]" if seconds % DAY else "M8[D]"))


@dataclass(frozen=True, eq=False)
class Clues:
    """What cells show of the way to read their column. They add up over pieces."""

    possible: Mask
    doubt: Array
    """Both dates that one cell may mean, or nothing."""

    @classmethod
    def of(cls, readings: Array) -> "Clues":
        """Look at what `read_times` gave."""
        dates = readings[:, : Way.NUMBER]
        doubtful = np.abs(dates[:, Way.DAY_FIRST] - dates[:, Way.MONTH_FIRST]) > 0
        return cls(np.asarray(np.isfinite(readings).all(axis=0)), dates[np.flatnonzero(doubtful)[:1]].ravel())

    def __add__(self, other: "Clues") -> "Clues":
        return Clues(self.possible & other.possible, self.doubt if len(self.doubt) else other.doubt)

    def way(self, name: str, day_first: bool | None) -> Way:
        """Choose, or say why the column cannot be read."""
        ways = [way for way in Way if self.possible[way]]
        if not ways:
            message = "has the day first in some dates and the month in others, or has numbers among its dates"
            raise InvalidInputError(f"The column {quoted(name)} {message}; write all in one way.", "ambiguous_date")
        if day_first is not None and ways != [Way.NUMBER]:
            if (wanted := Way.DAY_FIRST if day_first else Way.MONTH_FIRST) in ways:
                return wanted
            message = (
                f"The column {quoted(name)} has dates that day_first={str(day_first).lower()} rules out; clear it."
            )
            raise InvalidInputError(message, "ambiguous_date")
        if len(self.doubt) and self.possible[: Way.NUMBER].all():
            raise InvalidInputError(
                f"The dates in {quoted(name)} may have the day or the month first: one is {spelt(self.doubt[0])} with "
                f"day_first=true, and {spelt(self.doubt[1])} with day_first=false. Give one of the two.",
                "ambiguous_date",
            )
        return ways[0]
