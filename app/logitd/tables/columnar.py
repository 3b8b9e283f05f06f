"""What Parquet and Arrow share."""

from collections.abc import Iterator

import polars as pl

from logitd.tables.frame import FrameTable
from logitd.tables.header import clean_name
from logitd.tables.reading import Reading

_CALENDAR_DAYS = 250_000 * 365
_UNITS_PER_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def scanned_tables(query: pl.LazyFrame, reading: Reading) -> Iterator[FrameTable]:
    """Read a file whole, or in pieces if the reading asks for that."""
    if reading.chunk_bytes is None:
        yield checked_table(query.collect(), reading)
        return
    rows, row_bytes = query.select(pl.len()).collect().item(), 8 * max(query.collect_schema().len(), 1)
    reading.limit.check(rows * row_bytes)
    step = max(reading.chunk_bytes // row_bytes, 1)
    for first in range(0, rows or 1, step):
        yield checked_table(query.slice(first, step).collect(), reading)


def checked_table(frame: pl.DataFrame, reading: Reading) -> FrameTable:
    """Take a frame that a file held. Its rows may share one long text, which counts for each of them."""
    reading.limit.check(frame.height * frame.width)
    reading.limit.check(sum(map(text_bytes, frame)))
    return FrameTable(list(map(_without_impossible_times, frame)), [clean_name(name) for name in frame.columns])


def text_bytes(column: pl.Series) -> float:
    """Add up the lengths of a column's text."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return 0
    lengths = column.str.len_bytes() if column.dtype == pl.String else column.cat.len_bytes()
    return float(lengths.cast(pl.Int64).sum())


def _without_impossible_times(column: pl.Series) -> pl.Series:
    """Databases store the date `infinity` as the largest integer, and Polars panics when it has to spell one."""
    if column.dtype == pl.Time:
        low, high = 0, _UNITS_PER_DAY["ns"] - 1
    elif column.dtype.is_temporal():
        per_day = _UNITS_PER_DAY.get(getattr(column.dtype, "time_unit", ""), 1)
        high = min(_CALENDAR_DAYS * per_day, 2**63 - 1)
        low = -high
    else:
        return column
    impossible = (~column.to_physical().is_between(low, high)).arg_true()
    return column.clone().scatter(impossible, None) if len(impossible) else column
