"""Reads CSV and its relatives. Polars reads the regular pieces; the csv module reads, or explains, the others."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from logitd.arrays import Indices
from logitd.errors import BadCell, InvalidCellsError, InvalidInputError, counted, quoted
from logitd.tables.formats import quoting
from logitd.tables.formats.grid import GridTable, refuse_totals
from logitd.tables.formats.header import HEAD_ROWS, Header, Line, find_header, looks_numeric
from logitd.tables.infer.numerals import MAY_BE_THOUSANDS
from logitd.tables.read import Reading
from logitd.tables.spelling import find_names, is_numeral, loose

_MOST_COLUMNS = 50_000
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\t,;]*\r?\n', re.IGNORECASE)
_NO_LINE = Line(1, 1, [])
_FENCE = re.compile(r"```\w*\s*")
_TRAILING_SPACES = re.compile(r"(?<! ) ++(?=\r?$)", re.MULTILINE)
# The allocator reuses the memory of pieces of this size, and asks the system anew for larger ones.
_PIECE_BYTES = 2**24
_EMPTY_LINE = re.compile(rb"(?:^|\n) *\r?\n")
_HEAD_BYTES = 2**15
_LONGEST_LINE = 2**22
_WELL_QUOTED = rb'(?:[^"]*+(?<![^\%s\n])"(?:[^"]++|"")*+"(?![^\%s\r\n]))*+[^"]*+'


class Dialect(NamedTuple):
    """What a file's first lines show."""

    separator: str
    header: Header
    types: list[type[pl.DataType]]
    has_single_quotes: bool
    has_odd_quotes: bool
    bare_gaps: list[str]
    """The words that mark a gap even among text, unless they are in quotes."""

    def standard(self, piece: bytes) -> bytes:
        """Rewrite some rows as standard CSV."""
        if self.has_single_quotes:
            piece = quoting.with_double_quotes(piece.decode(), self.separator).encode()
        if self.has_odd_quotes:
            piece = quoting.with_mended_quotes(piece.decode(), self.separator).encode()
        for word in self.bare_gaps:
            piece = quoting.without_bare(word, piece, self.separator, self.header.width)
        return piece


def split_rows(text: str, separator: str, first: int = 1, *, strict: bool = False) -> Iterator[Line]:
    """Split text that begins on line `first`. Unless `strict`, stop without a word where the quotes go wrong."""
    text = quoting.without_padding(text, separator)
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


def find_dialect(head: str, reading: Reading) -> Dialect:
    """Study a file's first lines."""
    separator: str | None = reading.options.separator
    if declared := _SEPARATOR_LINE.match(head):
        head = "\n" + head[declared.end() :]
        separator = separator or (declared[1] if declared[1] in ",;\t|: " else None)
    signature = reading.signature if reading.every_row else None
    if signature and len(next(split_rows(head, ","), _NO_LINE).cells) == len(signature.entries):
        separator = ","
    separator = separator or _likeliest_separator(head, reading)
    head = _TRAILING_SPACES.sub("", head) if separator == " " else head
    is_single = quoting.has_single_quotes(head, separator)
    head = quoting.with_double_quotes(head, separator) if is_single else head
    mended = quoting.with_mended_quotes(head, separator)
    lines = list(islice(split_rows(mended, separator), HEAD_ROWS))
    if max((len(line.cells) for line in lines), default=0) > _MOST_COLUMNS:
        raise InvalidInputError(f"The table has over {_MOST_COLUMNS:,} columns.", "invalid_table")
    if _has_quoted_row_names(mended, lines, reading):
        lines[0] = lines[0]._replace(cells=["", *lines[0].cells])
    header = find_header(lines, reading)
    if "\n" not in head and header.names and any(map(looks_numeric, header.names)):
        raise InvalidInputError(
            "The table is one line, with both names and numbers; send a file with curl --data-binary, since -d removes "
            "its line ends.",
            "invalid_table",
        )
    # R writes NA and PostgreSQL \N. A model that has learnt either as a level keeps it.
    is_from_r = quoting.quotes_all_text(mended.split("\n", header.last_line)[-1].encode())
    levels = reading.signature.levels_like_gaps if reading.signature else ()
    gaps = [word for word in ("\\N", *["NA"] * is_from_r) if word not in levels]
    return Dialect(separator, header, _types(header, separator, reading), is_single, mended != head, gaps)


def _has_quoted_row_names(head: str, lines: list[Line], reading: Reading) -> bool:
    """R's `write.table` quotes its header, which is one cell short, and the different name that begins each row."""
    rows = [line.cells for line in lines if line.cells]
    if not (head.startswith('"') and rows[1:] and all(len(row) == len(rows[0]) + 1 for row in rows[1:])):
        return False
    # One name may be a title.
    is_header = len(rows[0]) > 1 or bool(reading.signature and set(reading.signature.used) == set(rows[0]))
    return is_header and head.count('\n"') >= len(rows) - 1 == len({row[0] for row in rows[1:]})


def _likeliest_separator(head: str, reading: Reading) -> str:
    """Choose the one that cuts most rows alike. On a tie the comma loses, since it may be a decimal mark."""
    scores = {separator: _agreement(head, separator, reading) for separator in "\t;|, " if separator in head}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _agreement(head: str, separator: str, reading: Reading) -> float:
    if separator == " ":
        head = _TRAILING_SPACES.sub("", head)
        head = quoting.with_double_quotes(head, " ") if quoting.has_single_quotes(head, " ") else head
    rows = [line.cells for line in islice(split_rows(head, separator), 40) if line.cells]
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0] if rows else 0
    share = sum(len(cells) == width for cells in rows) / len(rows) if width > 1 else 0.0
    if separator != " ":
        return share
    # Spaces part words too, so they lose to any other separator, and need proof where one column would do.
    if share == 1 and all(looks_numeric(cell) and cell[-1].isdigit() for cell in rows[-1]) and "," not in rows[0][0]:
        return 1.0  # the commas are decimal marks
    if head.startswith('"') and width > 1 and all(len(cells) == width for cells in rows[1:]):
        return 0.01
    used = reading.signature.used if reading.signature else ()
    if len(used) == 1 and not (rows and rows[0][1:] and loose(used[0]) in map(loose, rows[0])):
        return 0.01 * (share == 1 and all(map(looks_numeric, rows[-1])))
    return 0.01 * (share == 1 or (share >= 0.75 and any(map(looks_numeric, rows[-1]))))


def _types(header: Header, separator: str, reading: Reading) -> list[type[pl.DataType]]:
    """Polars may parse a column as numbers where the first rows prove it: they have a decimal point, and no doubt."""
    types: list[type[pl.DataType]] = [pl.String] * header.width
    if reading.verbatim or reading.options.decimal == "comma" or header.width == 1:
        return types
    allowed: range | list[int | None] = range(header.width)
    if signature := reading.signature:
        by_position = signature.positions[: len(signature.numbers)]
        allowed = find_names(signature.numbers, header.names) if header.names else [*by_position]
    rows = [row for row in header.sample[:30] if len(row) == header.width]
    # Where commas part the cells and are in none of them, a point is a decimal point.
    plain = separator == "," and not any("," in "".join(row) for row in header.sample)
    for at in (at for at in allowed if at is not None and at < header.width):
        cells = [row[at] for row in rows if row[at]]
        proved = any("." in cell and (plain or not re.fullmatch(MAY_BE_THOUSANDS, cell)) for cell in cells)
        if (proved or (plain and signature)) and all(map(is_numeral, cells)):
            types[at] = pl.Float64
    return types


def read_delimited(file: IO[bytes], reading: Reading) -> Iterator[GridTable]:
    """Read a UTF-8 file in pieces."""
    end = file.seek(0, os.SEEK_END)
    file.seek(0)
    dialect = find_dialect(_head(file), reading)
    file.seek(0)
    for _ in range(dialect.header.last_line):
        file.readline()
    line, rows, clues = dialect.header.last_line + 1, 0, None
    size = reading.piece_bytes or _PIECE_BYTES
    while True:
        # The last piece is never tiny, since a total is known by the rows above it.
        rest = end - file.tell()
        piece = dialect.standard(_whole_rows(file, size if rest > 2 * size else rest))
        # To Polars, an empty line and a row of nulls are alike.
        parsed = None if reading.every_row and _EMPTY_LINE.search(piece) else _by_polars(piece, line, dialect)
        columns, lines, line = parsed or _by_csv(piece, line, rows, dialect, reading)
        table = GridTable.of_cells(columns, lines, dialect.header, reading)
        table.separator = dialect.separator
        table.clues = clues = clues or [column.head(1000) for column in table.columns]
        rows += table.height
        if file.tell() >= end:
            refuse_totals(table)
            yield table
            return
        yield table


def _whole_rows(file: IO[bytes], size: int) -> bytes:
    """Read so many bytes and on to the end of the row, past any line feed that is in quotes."""
    start = file.tell()
    file.seek(start + size)
    if len(rest := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
        raise InvalidInputError(f"A line is longer than {_LONGEST_LINE:,} bytes; this is no table.", "invalid_table")
    file.seek(start)
    piece = file.read(size + len(rest))
    if b'"' not in piece or not piece.count(b'"') % 2:
        return piece
    more, balanced = bytearray(), False
    while not balanced and len(more) < 2**20 and (line := file.readline(_LONGEST_LINE)):
        more += line
        balanced = bool(line.count(b'"') % 2)
    return piece + more


def _head(file: IO[bytes]) -> str:
    head = _whole_rows(file, _HEAD_BYTES)
    while head.count(b"\n") < 20 and len(head) < _LONGEST_LINE and (more := _whole_rows(file, _HEAD_BYTES)):
        head += more
    if head.count(0, 0, 1024) > 32:
        raise InvalidInputError(
            "The file is in no format that logitd reads; if it is text, name its encoding with the option encoding.",
            "unknown_format",
        )
    return head.decode()


_Parsed = tuple[list[pl.Series], Indices, int]
"""The columns, each row's line, and the line after the last."""


def _by_polars(piece: bytes, line: int, dialect: Dialect) -> _Parsed | None:
    """Give None unless Polars is sure to have read each row as it stands."""
    separator, has_quotes = dialect.separator.encode(), b'"' in piece
    has_padded_quotes = has_quotes and b' "' in piece and re.search(b'(?<![^\\%s\n]) +"' % separator, piece)
    if not piece or has_padded_quotes or (frame := _parse(piece, dialect)) is None:
        return None
    columns = frame.get_columns()

    def inside_cells(text: str) -> Indices:
        quotable = (column for column in columns if has_quotes and column.dtype == pl.String)
        counts = (column.str.count_matches(text, literal=True).fill_null(0).to_numpy() for column in quotable)
        return sum(counts, start=np.zeros(frame.height, dtype=np.intp))

    breaks = inside_cells("\n")
    # Two quotes that were left open would make one cell of all the rows between them.
    if breaks.any() and not re.fullmatch(_WELL_QUOTED % (separator, separator), piece):
        return None
    # Polars pads a short row without a word, but then the separators do not add up.
    if columns[-1].null_count():
        empty_lines = 0 if breaks.any() else len(re.findall(rb"\n(?=\r?\n)", b"\n" + piece))
        expected = (frame.height - empty_lines) * (frame.width - 1) + inside_cells(dialect.separator).sum()
        if piece.count(separator) != expected:
            return None
    starts = np.append(line, line + (breaks + 1).cumsum())
    return columns, starts[:-1], int(starts[-1])


def _parse(piece: bytes, dialect: Dialect) -> pl.DataFrame | None:
    # Polars would inflate text that happens to begin like a compressed stream.
    guard = b"\n" if piece[:1] in b"x(\x1f" else b""
    as_text: list[type[pl.DataType]] = [pl.String] * len(dialect.types)
    for types in (dialect.types, as_text):
        schema = {str(at): kind for at, kind in enumerate(types)}
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return pl.read_csv(
                guard + piece, has_header=False, separator=dialect.separator, schema=schema, skip_lines=len(guard)
            )
    return None


def _by_csv(piece: bytes, line: int, rows_before: int, dialect: Dialect, reading: Reading) -> _Parsed:
    width, skipped = dialect.header.width, set(reading.options.skip_lines)
    names = dialect.header.names
    needed = max((at + 1 for at, name in enumerate(names) if name), default=width) if names else width
    frames, rows = [], []
    lines: list[int] = []
    schema = {str(at): pl.String for at in range(width)}
    text = quoting.with_mended_quotes(piece.decode(), dialect.separator)
    for first, _, cells in split_rows(text, dialect.separator, line, strict=True):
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
    return frame.get_columns(), np.array(lines, dtype=np.intp), line + piece.count(b"\n")


def _ragged(cells: list[str], row: int, line: int, dialect: Dialect) -> InvalidCellsError:
    message = (
        f"it has {counted(len(cells), 'cell')} but the table has {dialect.header.width} columns; put "
        f"cells that hold {quoted(dialect.separator)} in quotes, name the real separator with separator, or drop the "
        f"row with skip_lines={line}"
    )
    return InvalidCellsError([BadCell(row, None, message, line)], "ragged_row")
