"""What Parquet and Arrow share."""

from collections.abc import Iterator

import polars as pl

from logitd.tables.frame import FrameTable
from logitd.tables.header import clean_name
from logitd.tables.reading import Reading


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
    reading.limit.check(sum(map(_text_bytes, frame)))
    return FrameTable(frame.get_columns(), [clean_name(name) for name in frame.columns])


def _text_bytes(column: pl.Series) -> float:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return 0
    lengths = column.str.len_bytes() if column.dtype == pl.String else column.cat.len_bytes()
    return float(lengths.cast(pl.Int64).sum())
