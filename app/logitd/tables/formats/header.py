"""Finds the header among the first rows of a sheet or a text file, below any title and notes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from logitd.errors import InvalidInputError, listed
from logitd.tables.read import Reading
from logitd.tables.spelling import MISSING_NUMBERS, loose
from logitd.warning import DataWarning, warning

HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[-+]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s?[%$€£¥)]?|[-+]?inf(?:inity)?", re.I)


class Line(NamedTuple):
    """A row, with the first and the last of the lines that an editor shows it on."""

    first: int
    last: int
    cells: list[str]


class Header(NamedTuple):
    """Where the data begins."""

    names: list[str] | None
    width: int
    last_line: int
    """The data is all that follows this line."""
    sample: list[list[str]]
    warnings: list[DataWarning]


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number in some country's spelling."""
    return len(cell) < 64 and _NUMBER.fullmatch(cell) is not None


def clean_name(name: str) -> str:
    """Remove from a column's name what nobody can see."""
    return (name if name.isascii() else unicodedata.normalize("NFC", name).replace("\ufeff", "")).strip()


class _Body:
    """What the later rows show about each column."""

    def __init__(self, rows: Sequence[Line], missing: Sequence[str]) -> None:
        self._gaps = {*MISSING_NUMBERS, *map(str.lower, missing)}
        later = [row.cells for row in rows[len(rows) // 2 :]][-20:]
        self.width = Counter(map(len, later)).most_common(1)[0][0]
        columns = list(zip(*(cells for cells in later if len(cells) == self.width), strict=True))
        self.used = [at for at, cells in enumerate(columns) if any(cells)]
        known = {at: [cell for cell in columns[at] if cell.lower() not in self._gaps] for at in self.used}
        self.numeric = {at for at, cells in known.items() if 2 * sum(map(looks_numeric, cells)) > len(cells)}
        self._rows = rows

    def numbers_and_words(self, cells: list[str]) -> tuple[int, int]:
        """Count what a row holds in the numeric columns."""
        own = [cells[at] for at in self.numeric if at < len(cells) and cells[at].lower() not in self._gaps]
        numbers = sum(map(looks_numeric, own))
        return numbers, len(own) - numbers

    def is_data(self, row: Line) -> bool:
        numbers, words = self.numbers_and_words(row.cells)
        if (self.numeric and numbers <= words) or len(row.cells) != self.width:
            return False
        others = [other.cells for other in self._rows if other is not row and len(other.cells) == self.width]

        def recurs(at: int) -> bool:
            return bool(row.cells[at]) and any(cells[at] == row.cells[at] for cells in others)

        if not self.numeric:  # a header that is repeated recurs too, but only whole
            others = [cells for cells in others if cells != row.cells]
            return bool(self.used[1:]) and recurs(self.used[-1]) and 2 * sum(map(recurs, self.used)) > len(self.used)
        # A header may have years for names, but then its other names, and above all the outcome's, are no values.
        texts = [at for at in self.used if at not in self.numeric and row.cells[at]]
        return recurs(self.used[-1]) or (not words and (not texts or not others or any(map(recurs, texts))))

    def is_named_by(self, row: Line) -> bool:
        """Whether a row names the columns. An index, which comes first, needs no name."""
        needed = self.used[1:] if len(self.used) > 1 and len(row.cells) >= self.width else self.used
        named = sum(at < len(row.cells) and bool(row.cells[at]) for at in needed)
        return named >= 0.8 * len(needed)


def find_header(lines: Sequence[Line], reading: Reading) -> Header:
    """Find the header, or that there is none."""
    stripped = [line._replace(cells=[cell.strip() for cell in line.cells]) for line in lines]
    if reading.every_row and reading.signature and stripped:
        first, features = stripped[0].cells, set(map(loose, reading.signature.used))
        if len(first) == len(reading.signature.entries) and features.isdisjoint(map(loose, first)):
            return Header(None, len(first), 0, [line.cells for line in stripped], [])
    rows = [line for line in stripped if any(line.cells) and line.first not in reading.options.skip_lines]
    if not rows:
        raise InvalidInputError("The table is empty; send JSON, or a file with a header and rows.", "empty_table")
    body, asked = _Body(rows, reading.options.missing), reading.options.header
    _allow_for_row_names(rows, body)
    at, is_header = (_by_names(rows, reading) or _by_shape(rows, body, reading)) if asked is None else (0, asked)
    data = rows[at + is_header :]
    if is_header and len(data) > 2 and asked is None:
        _refuse_second_header(rows[at], data[0], body)
    warnings = []
    if at:
        message = f"The table begins on line {rows[at].first}; the lines above it were taken for a title and skipped."
        warnings.append(warning("skipped_lines", message))
    sample = [row.cells for row in data]
    if not (is_header or body.numeric or reading.signature) and asked is None:
        message = f"Line {rows[at].first} was taken for data, since its words recur; if it names the columns, say so"
        warnings.append(warning("no_header", f"{message} with header=true."))
    if not is_header:
        return Header(None, body.width, rows[at].first - 1, sample, warnings)
    names = [clean_name(cell) for cell in rows[at].cells]
    while len(names) > body.width and not names[-1]:
        names.pop()
    if len(names) > max(body.used, default=0):
        names += [""] * (body.width - len(names))
    return Header(names, len(names), rows[at].last, sample, warnings)


def _allow_for_row_names(rows: list[Line], body: _Body) -> None:
    """R's `write.table` gives no name to its first column, which holds a different name for each row."""
    first = next(at for at, row in enumerate(rows) if len(row.cells) == body.width)
    names, row_names = rows[first - 1].cells, [row.cells[0] for row in rows[first:]]
    if not first or len(names) != body.width - 1 or body.width < 3 or not all(names) or body.width - 1 not in body.used:
        return
    are_names = len(set(row_names)) == len(row_names) and not any(
        "." in own and looks_numeric(own) for own in row_names
    )
    if are_names and body.numeric and not body.numbers_and_words(rows[first].cells)[1]:
        rows[first - 1] = rows[first - 1]._replace(cells=["", *names])


def _refuse_second_header(header: Line, row: Line, body: _Body) -> None:
    numbers, words = body.numbers_and_words(row.cells)
    if not numbers and words >= min(2, len(body.numeric)) > 0:
        raise InvalidInputError(
            f"Line {row.first} holds words above columns of numbers ({listed(list(filter(None, row.cells)), 4)}), "
            f"as a row of units or a second header does; remove it, or drop it with skip_lines={row.first} "
            f"(or skip_lines={header.first}, if it is the real header).",
            "extra_header",
        )


def _by_names(rows: Sequence[Line], reading: Reading) -> tuple[int, bool] | None:
    """For a known model, the header is the row that has the most of its features' names."""
    names = {loose(name) for name in reading.signature.used} if reading.signature else set()
    most, best = 0, None
    for at, row in enumerate(rows if any(not looks_numeric(name) for name in names) else ()):
        found = len(names.intersection(map(loose, row.cells)))
        if found > most:
            most, best = found, (at, True)
        if most == len(names):
            break
    return best


def _by_shape(rows: Sequence[Line], body: _Body, reading: Reading) -> tuple[int, bool]:
    """Return the table's first row, and whether it is a header."""
    for at, row in enumerate(rows[: len(rows) // 2 + 1]):
        if body.is_data(row) or _fits_by_position(row, reading):
            if len(rows) > at + 1:
                _refuse_counting(row)
            above = rows[at - 1].cells if at else []
            has_header = len(above) >= body.width and 2 * sum(map(bool, above)) > len(body.used)
            return at - has_header, has_header
        if body.is_named_by(row) and not _is_note(rows[at:], body):
            return at, True
    return 0, True


def _refuse_counting(row: Line) -> None:
    counted = row.cells if row.cells[0] else row.cells[1:]
    if len(counted) >= 3 and counted == [str(number) for number in range(len(counted))]:
        raise InvalidInputError(
            f"Line {row.first} counts 0, 1, 2, ..., as pandas names columns; say whether it is a header with "
            "header=true or header=false.",
            "ambiguous_header",
        )


def _is_note(rows: Sequence[Line], body: _Body) -> bool:
    """Notes can be as wide as the table; then an empty line parts them from its header."""
    parted = next((at for at in range(1, len(rows)) if rows[at].first > rows[at - 1].last + 1), None)
    if parted is None or any(map(body.is_data, rows[: parted + 1])):
        return False
    return body.numbers_and_words(rows[parted].cells)[1] == len(body.numeric) > 0


def _fits_by_position(row: Line, reading: Reading) -> bool:
    signature = reading.signature
    if signature is None or not signature.numbers or len(row.cells) != len(signature.entries):
        return False
    if set(signature.used) <= set(row.cells):
        return False
    cells = [row.cells[position] for position in signature.positions[: len(signature.numbers)]]
    return any(map(looks_numeric, cells))
