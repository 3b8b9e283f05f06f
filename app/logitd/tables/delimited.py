"""Reads CSV and its relatives. Polars reads the regular pieces; the csv module reads, or explains, the others."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from logitd.arrays import Indices
from logitd.errors import BadCell, InvalidCellsError, InvalidInputError, quoted
from logitd.tables.grid import GridTable
from logitd.tables.header import HEAD_ROWS, Header, Line, find_header, looks_numeric
from logitd.tables.numerals import MAY_BE_THOUSANDS
from logitd.tables.reading import Reading
from logitd.tables.spelling import find_names, is_numeral
from logitd.tables.utf8 import BOM, not_text

_CHUNK_BYTES = 2**25
_HEAD_BYTES = 2**15
_LONGEST_LINE = 2**22
_MOST_COLUMNS = 50_000
_SEPARATOR_LINE = re.compile(r"""\"?sep=(.)\"?[\t,;]*\r?\n""", re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*")


class _Dialect(NamedTuple):
    separator: str
    header: Header
    types: list[type[pl.DataType]]


def read_delimited(file: IO[bytes], reading: Reading) -> Iterator[GridTable]:
    """Read a UTF-8 file in pieces."""
    start = file.seek(len(BOM) if file.read(len(BOM)) == BOM else 0)
    dialect = _dialect(_head(file), reading)
    file.seek(start)
    for _ in range(dialect.header.last_line):
        file.readline()
    line, rows, clues = dialect.header.last_line + 1, 0, None
    size = reading.chunk_bytes or _CHUNK_BYTES
    while True:
        chunk = _whole_rows(file, size)
        columns, lines, line = _by_polars(chunk, line, dialect) or _by_csv(chunk, line, rows, dialect, reading)
        table = GridTable.of_cells(columns, lines, dialect.header, reading)
        table.separator = dialect.separator
        table.clues = clues = clues or [column.head(1000) for column in table.columns]
        rows += table.height
        if len(chunk) < size:
            table.finish()
            yield table
            return
        yield table


def _text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise not_text("UTF-8") from None


def _whole_rows(file: IO[bytes], size: int) -> bytes:
    """Read on to the end of a row: past a line feed that is in quotes, and through a short rest of the file."""
    start = file.tell()
    file.seek(start + size)
    if len(rest := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
        raise InvalidInputError(f"A line is longer than {_LONGEST_LINE:,} bytes; this is no table.", "invalid_table")
    file.seek(start)
    chunk = file.read(size + len(rest))
    if b'"' not in chunk or not chunk.count(b'"') % 2:
        return chunk
    more, balanced = bytearray(), False
    while not balanced and len(more) < 2**20 and (line := file.readline(_LONGEST_LINE)):
        more += line
        balanced = bool(line.count(b'"') % 2)
    return chunk + more


def _head(file: IO[bytes]) -> str:
    head = _whole_rows(file, _HEAD_BYTES)
    while head.count(b"\n") < 20 and len(head) < _LONGEST_LINE and (more := _whole_rows(file, _HEAD_BYTES)):
        head += more
    if head.count(0, 0, 1024) > 32:
        raise InvalidInputError("The file is binary, and in no format that logitd reads.", "unknown_format")
    return _text(head)


def _lines(text: str, separator: str, first: int = 1, *, strict: bool = False) -> Iterator[Line]:
    if '" ' in text:
        text = (
            re.sub(f'(?<=") +(?={re.escape(separator)}|\r?$)', "", text, flags=re.MULTILINE)
            if separator != " "
            else text
        )
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
    at = first
    try:
        for cells in reader:
            yield Line(at, first + reader.line_num - 1, [] if len(cells) == 1 and _FENCE.fullmatch(cells[0]) else cells)
            at = first + reader.line_num
    except csv.Error as error:
        if strict:
            raise InvalidInputError(
                f"The row that begins on line {at} has a quote that is not closed, or a cell that is too long "
                f"({error}); put a cell that holds quotes in quotes, and double its own.",
                "invalid_table",
            ) from None


def _dialect(head: str, reading: Reading) -> _Dialect:
    separator: str | None = reading.options.separator
    if declared := _SEPARATOR_LINE.match(head):
        head = "\n" + head[declared.end() :]
        separator = separator or (declared[1] if declared[1] in ",;\t|: " else None)
    separator = separator or _likeliest_separator(head)
    lines = list(islice(_lines(head, separator), HEAD_ROWS))
    if max((len(line.cells) for line in lines), default=0) > _MOST_COLUMNS:
        raise InvalidInputError(f"The table has over {_MOST_COLUMNS:,} columns.", "invalid_table")
    header = find_header(lines, reading)
    if "\n" not in head and header.names and any(map(looks_numeric, header.names)):
        raise InvalidInputError(
            "The table is one line, with both names and numbers; send a file with curl --data-binary, since -d removes "
            "its line ends.",
            "invalid_table",
        )
    return _Dialect(separator, header, _types(header, reading))


def _likeliest_separator(head: str) -> str:
    """Choose the one that cuts most rows alike. On a tie the comma loses, since it may be a decimal mark."""

    def agreement(separator: str) -> float:
        if separator not in head:
            return 0.0
        rows = [line.cells for line in islice(_lines(head, separator), 40) if line.cells]
        width, times = max(Counter(map(len, rows[len(rows) // 2 :])).items(), key=lambda pair: pair[1], default=(0, 0))
        share = sum(len(cells) == width for cells in rows) / len(rows) if width > 1 and times else 0.0
        is_matrix = share == 1 and all(map(looks_numeric, rows[-1]))
        return share if separator != " " else 0.01 * is_matrix

    best = max("\t;|, ", key=(scores := {separator: agreement(separator) for separator in "\t;|, "}).__getitem__)
    return best if scores[best] else ","


def _types(header: Header, reading: Reading) -> list[type[pl.DataType]]:
    """Polars may parse a column as numbers where the first rows prove it: they have a decimal point, and no doubt."""
    types: list[type[pl.DataType]] = [pl.String] * header.width
    if reading.verbatim or reading.options.decimal == "comma" or header.width == 1:
        return types
    allowed: range | list[int | None] = range(header.width)
    if wanted := reading.wanted:
        allowed = (
            find_names(wanted.numbers, header.names) if header.names else [*wanted.positions[: len(wanted.numbers)]]
        )
    rows = [row for row in header.sample[:30] if len(row) == header.width]
    for at in (at for at in allowed if at is not None and at < header.width):
        cells = [row[at] for row in rows if row[at]]
        proved = any("." in cell and not re.fullmatch(MAY_BE_THOUSANDS, cell) for cell in cells)
        if proved and all(map(is_numeral, cells)):
            types[at] = pl.Float64
    return types


_Parsed = tuple[list[pl.Series], Indices, int]
"""The columns, each row's line, and the line after the last."""


def _by_polars(chunk: bytes, line: int, dialect: _Dialect) -> _Parsed | None:
    separator, width, has_quotes = dialect.separator, dialect.header.width, b'"' in chunk
    if not chunk or (has_quotes and f'{separator} "'.encode() in chunk):
        return None
    # Polars would inflate text that happens to begin like a compressed stream.
    guard = chunk[:1] in b"x(\x1f"
    as_text: list[type[pl.DataType]] = [pl.String] * width
    for types in (dialect.types, as_text):
        try:
            frame = pl.read_csv(
                b"\n" + chunk if guard else chunk,
                has_header=False,
                separator=separator,
                schema={str(at): kind for at, kind in enumerate(types)},
                skip_lines=int(guard),
            )
            break
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            continue
    else:
        return None
    columns = frame.get_columns()
    quotable = [column for column in columns if has_quotes and column.dtype == pl.String]

    def inside(text: str) -> Indices:
        counts = (column.str.count_matches(text, literal=True).fill_null(0).to_numpy() for column in quotable)
        return sum(counts, start=np.zeros(frame.height, dtype=np.intp))

    # Polars pads a short row without a word, but then the separators do not add up.
    if (
        columns[-1].null_count()
        and chunk.count(separator.encode()) != frame.height * (width - 1) + inside(separator).sum()
    ):
        return None
    ends = line + np.arange(1, frame.height + 1) + (inside("\n").cumsum() if has_quotes else 0)
    return columns, np.append(line, ends)[:-1], int(ends[-1]) if len(ends) else line


def _by_csv(chunk: bytes, line: int, rows_before: int, dialect: _Dialect, reading: Reading) -> _Parsed:
    width, skipped = dialect.header.width, set(reading.options.skip_lines)
    names = dialect.header.names
    needed = max((at + 1 for at, name in enumerate(names) if name), default=width) if names else width
    frames, rows = [], []
    lines: list[int] = []
    schema = {str(at): pl.String for at in range(width)}
    for first, _, cells in _lines(_text(chunk), dialect.separator, line, strict=True):
        if first in skipped or not cells:
            continue
        if len(cells) != width:
            if not "".join(cells).strip():
                continue
            if len(cells) < needed or "".join(cells[width:]).strip():
                raise _ragged(cells, rows_before + len(lines), first, dialect)
            cells = [*cells, *[""] * width][:width]
        rows.append(cells)
        lines.append(first)
        if len(rows) == 20_000:
            frames.append(pl.DataFrame(rows, schema, orient="row"))
            rows = []
    frame = pl.concat([*frames, pl.DataFrame(rows, schema, orient="row")])
    frame = frame if width == 1 else frame.select(pl.all().replace("", None))
    return frame.get_columns(), np.array(lines, dtype=np.intp), line + chunk.count(b"\n")


def _ragged(cells: list[str], row: int, line: int, dialect: _Dialect) -> InvalidCellsError:
    message = (
        f"it has {len(cells)} cell{'s' * (len(cells) != 1)} but the table has {dialect.header.width} columns; put "
        f"cells that hold {quoted(dialect.separator)} in quotes, name the real separator with separator, or drop the "
        f"row with skip_lines={line}"
    )
    return InvalidCellsError([BadCell(row, None, message, line)], "ragged_row")
