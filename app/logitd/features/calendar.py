"""The categories that a column of dates gives: its weekday, month and hour."""

from collections.abc import Sequence

import numpy as np

from logitd.arrays import Array
from logitd.errors import BadCell, quoted
from logitd.features.kinds import DatePart
from logitd.tables.datetimes import DAY, Way, not_a_date, readings_of
from logitd.tables.rows import Text

# With their numbers in front, they sort as the calendar has them.
LEVELS: dict[str, Sequence[str]] = {
    "weekday": [f"{at} {name}" for at, name in enumerate(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], start=1)],
    "month": [f"{month:02}" for month in range(1, 13)],
    "hour": [f"{hour:02}h" for hour in range(24)],
}
_WEEKDAY_OF_1970 = 3


def read_dates(text: Text) -> Array:
    """Read each distinct cell with the day first and with the month first, by its own clock."""
    return readings_of(text.values)[:, : Way.NUMBER]


def local_times(text: Text, column: str, day_first: bool | None, faults: list[BadCell]) -> Array:
    """Return each row's time, with NaN for a null. A cell that is no date, or that may be two, goes to `faults`."""
    readings, codes = read_dates(text), text.row_codes()
    times = readings[:, int(not day_first)].copy() if day_first is not None else np.fmin(*readings.T)
    is_doubtful = (np.abs(readings[:, 0] - readings[:, 1]) > 0) & (day_first is None)
    is_filled = np.array([bool(cell and cell.strip()) for cell in text.values], bool)
    for row in np.flatnonzero((is_doubtful | (np.isnan(times) & is_filled)).take(codes)).tolist():
        cell, message = text.cell(row), not_a_date(text.cell(row))
        if np.isfinite(readings[codes[row]]).any():
            message = (
                f"{quoted(cell)} may have its day and month in another order than in training; write it as 2026-03-31"
            )
        faults.append(BadCell(row, column, message))
    return times.take(codes)


def part_of(times: Array, date: DatePart) -> Text:
    """Return each row's level."""
    levels, seconds = LEVELS[date.part], np.floor(np.nan_to_num(times)).astype(np.int64)
    if date.part == "month":
        counts = seconds.astype("M8[s]").astype("M8[M]").astype(np.int64)
    else:
        counts = seconds // 3600 if date.part == "hour" else seconds // DAY + _WEEKDAY_OF_1970
    return Text([*levels, None], np.where(np.isnan(times), len(levels), counts % len(levels)))


def with_parts(texts: dict[str, Text], dates: dict[str, DatePart], faults: list[BadCell]) -> dict[str, Text]:
    """Add to some columns the parts that are made of them."""
    columns = {date.column: date.day_first for date in dates.values()}
    times = {column: local_times(texts[column], column, day_first, faults) for column, day_first in columns.items()}
    return texts | {name: part_of(times[date.column], date) for name, date in dates.items()}
