"""How a text file is laid out: its separator, its header, and the columns that are sure to be numbers."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import polars as pl

from logitd.errors import InvalidInputError
from logitd.tables.header import HEAD_ROWS, Header, Line, find_header, looks_numeric
from logitd.tables.numerals import MAY_BE_THOUSANDS
from logitd.tables.reading import Reading
from logitd.tables.spelling import find_names, is_numeral

_MOST_COLUMNS = 50_000
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\t,;]*\r?\n', re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*")


class Dialect(NamedTuple):
    """What a file's first lines show."""

    separator: str
    header: Header
    types: list[type[pl.DataType]]


def split_rows(text: str, separator: str, first: int = 1, *, strict: bool = False) -> Iterator[Line]:
    """Split text that begins on line `first`. Unless `strict`, stop without a word where the quotes go wrong."""
    if '" ' in text and separator != " ":
        # The csv module skips padding before a quoted cell, but not after it.
        mark = re.escape(separator)
        text = re.sub(rf'((?<![^{mark}\n]) *+"(?:[^"]++|"")*+") *+', r"\1", text)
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
    separator = separator or _likeliest_separator(head)
    lines = list(islice(split_rows(head, separator), HEAD_ROWS))
    if max((len(line.cells) for line in lines), default=0) > _MOST_COLUMNS:
        raise InvalidInputError(f"The table has over {_MOST_COLUMNS:,} columns.", "invalid_table")
    header = find_header(lines, reading)
    if "\n" not in head and header.names and any(map(looks_numeric, header.names)):
        raise InvalidInputError(
            "The table is one line, with both names and numbers; send a file with curl --data-binary, since -d removes "
            "its line ends.",
            "invalid_table",
        )
    return Dialect(separator, header, _types(header, separator, reading))


def _likeliest_separator(head: str) -> str:
    """Choose the one that cuts most rows alike. On a tie the comma loses, since it may be a decimal mark."""
    scores = {separator: _agreement(head, separator) for separator in "\t;|, " if separator in head}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _agreement(head: str, separator: str) -> float:
    rows = [line.cells for line in islice(split_rows(head, separator), 40) if line.cells]
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0] if rows else 0
    share = sum(len(cells) == width for cells in rows) / len(rows) if width > 1 else 0.0
    if separator != " ":
        return share
    # Spaces part words too, so they count only in a matrix of numbers, and lose to any other separator.
    return 0.01 * (share == 1 and all(map(looks_numeric, rows[-1])))


def _types(header: Header, separator: str, reading: Reading) -> list[type[pl.DataType]]:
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
    # Where commas part the cells and are in none of them, a point is a decimal point.
    plain = separator == "," and not any("," in "".join(row) for row in header.sample)
    for at in (at for at in allowed if at is not None and at < header.width):
        cells = [row[at] for row in rows if row[at]]
        proved = any("." in cell and (plain or not re.fullmatch(MAY_BE_THOUSANDS, cell)) for cell in cells)
        if (proved or (plain and wanted)) and all(map(is_numeral, cells)):
            types[at] = pl.Float64
    return types
