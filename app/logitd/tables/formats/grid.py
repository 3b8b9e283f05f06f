"""A table from a sheet or a text file: cells under a header, with empty rows and columns, and perhaps totals."""

import re
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np
import polars as pl

from logitd.arrays import Indices, Mask
from logitd.errors import InvalidInputError
from logitd.tables.formats.header import Header, clean_name, looks_numeric
from logitd.tables.frame import FrameTable
from logitd.tables.infer.numerals import read_numerals
from logitd.tables.read import Reading
from logitd.tables.spelling import MISSING_NUMBERS
from logitd.warning import DataWarning, warning

_TOTAL = r"(?:grand |sub-?|zwischen)?(?:totals?|totaal|totale|sum|summe|gesamt|ergebnis)"
_LAST_LABEL = re.compile(rf"{_TOTAL}[\W\d]{{0,20}}", re.IGNORECASE)
_ANY_LABEL = rf"(?i)^\s*(?:{_TOTAL}\b.{{0,40}}|.{{1,40}} {_TOTAL}:?)\s*$"
_IN_EVERY_LABEL = ["tota", "sum", "gesamt", "ergebnis"]
_LISTED_LINES = 50


def _blank(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()


def _empty_rows(columns: Sequence[pl.Series]) -> Mask:
    if len(columns) == 1:
        # Writers put a lone missing value in quotes, to tell it from an empty line.
        return np.asarray((_blank(columns[0]) & (columns[0].cast(pl.String) != "").fill_null(value=True)).to_numpy())
    empty = np.ones(len(columns[0]), dtype=bool)
    # The cheapest columns come first, and usually settle it.
    for column in sorted(columns, key=lambda column: (column.dtype == pl.String, column.null_count())):
        empty &= _blank(column).to_numpy()
        if not empty.any():
            break
    return empty


class GridTable(FrameTable):
    """Cells whose types have to be inferred, since people type numbers as text."""

    typed_on_purpose = False

    @classmethod
    def of_cells(cls, columns: Sequence[pl.Series], lines: Indices, header: Header, reading: Reading) -> Self:
        """Drop empty rows, the lines that the options name, and columns that have neither a name nor a value."""
        skipped, empty = np.isin(lines, reading.options.skip_lines), _empty_rows(columns) & (not reading.every_row)
        warnings = list(header.warnings)
        if repeats := [row for row in _repeated_headers(columns, header.names) if not skipped[row]]:
            skipped[repeats] = True
            message = f"The header comes again on line {lines[repeats[0]]}; each such line was skipped."
            warnings.append(warning("repeated_header", message))
        if (dropped := skipped | empty).any():
            if reading.signature is not None:
                warnings += _unscored(lines[empty & ~skipped], lines[~dropped])
            columns, lines = [column.filter(~dropped) for column in columns], lines[~dropped]
        kept = _real_columns(columns, header, reading)
        table = cls([columns[at] for at in kept], header.names and [header.names[at] for at in kept])
        table.lines, table.warnings = lines, warnings
        _refuse_subtotals(table, lines, reading.options.skip_lines)
        return table


def _repeated_headers(columns: Sequence[pl.Series], names: list[str] | None) -> list[int]:
    """Files that were joined end to end each bring theirs."""
    if not names or len(names) < 2 or not names[-1] or any(column.dtype != pl.String for column in columns):
        return []
    rows = (columns[-1].str.strip_chars() == names[-1]).arg_true() if len(columns) == len(names) else ()
    return [row for row in rows if [clean_name(column[row] or "") for column in columns] == names]


def _unscored(empty_lines: Indices, data_lines: Indices) -> list[DataWarning]:
    """Empty rows between others matter to someone who pastes the scores beside the file."""
    inside = empty_lines[(empty_lines > data_lines.min(initial=2**62)) & (empty_lines < data_lines.max(initial=0))]
    if not len(inside):
        return []
    return [warning("empty_rows", f"Empty rows get no score: {len(inside):,} skipped, the first on line {inside[0]}.")]


def _real_columns(columns: Sequence[pl.Series], header: Header, reading: Reading) -> list[int]:
    if header.names is None and reading.signature and len(columns) == len(reading.signature.entries):
        return list(range(len(columns)))
    # A value in the file's first rows counts for every piece, so that all have the same columns.
    return [
        at
        for at, name in enumerate(header.names or [""] * len(columns))
        if name or any(any(row[at : at + 1]) for row in header.sample) or not _blank(columns[at]).all()
    ]


def refuse_totals(table: FrameTable) -> None:
    """Any two signs are enough: a label such as Total, an empty cell, a sum. Unlabelled, it takes two sums."""
    if table.height < 3:
        return
    last = [(column, column[-1]) for column in table.columns]
    labelled = any(_LAST_LABEL.fullmatch(str(cell).strip()) and (column == cell).sum() == 1 for column, cell in last)
    has_gaps = any(cell is None or not str(cell).strip() for _, cell in last)
    end = np.array([table.height - 1])
    sums = sum(_are_sums(column, end) for column in table.columns) if labelled != has_gaps else 0
    if (labelled and (has_gaps or sums)) or sums >= 2:
        line = table.line_of(table.height - 1)
        raise InvalidInputError(
            f"Line {line} is a row of totals, not data; remove it, or drop it with skip_lines={line}.", "totals_row"
        )


def _refuse_subtotals(table: FrameTable, lines: Indices, skipped: Collection[int]) -> None:
    """A level may well be called Total, so it takes the label, sums in a column, and empty cells or more sums."""
    for column in (own for own in table.columns if own.dtype == pl.String and (own.str.len_bytes() > 2).any()):
        if not column.str.contains_any(_IN_EVERY_LABEL, ascii_case_insensitive=True).any():
            continue
        if not len(rows := np.flatnonzero(column.str.contains(_ANY_LABEL).fill_null(value=False).to_numpy())):
            continue
        # A pivot table may have each subtotal above its rows.
        from_the_end = table.height - 1 - rows[::-1]
        sums = sum(_are_sums(own, rows) or _are_sums(own.reverse(), from_the_end) for own in table.columns)
        if sums > 1 or (sums and any(_is_blank_only_in(own, rows) for own in table.columns)):
            # Without some of them, the rest would no longer be sums, and would pass.
            is_short = len(rows) + len(skipped) <= _LISTED_LINES
            places = ",".join(map(str, sorted([*lines[rows], *skipped]))) if is_short else ""
            advice = f", or drop them with skip_lines={places}" if places else ""
            raise InvalidInputError(
                f"Line {lines[rows[0]]} is a row of totals, not data; remove all such rows{advice}.", "totals_row"
            )


def _is_blank_only_in(column: pl.Series, rows: Indices) -> bool:
    """Whether some rows are all empty in a column where most others are not."""
    blank = column.is_null().to_numpy()
    if column.dtype == pl.String:
        blank = column.str.strip_chars().str.to_lowercase().fill_null("").is_in(MISSING_NUMBERS).to_numpy()
    return bool(blank[rows].all() and 2 * np.delete(blank, rows).sum() < len(blank) - len(rows))


def _are_sums(column: pl.Series, rows: Indices) -> bool:
    """Whether at least half of some rows hold the sum of those since the one before, by two additions or more."""
    if column.dtype == pl.String and looks_numeric((column[int(rows[-1])] or "").strip()):
        column = read_numerals(column, None, lambda cell: "point").values
    if not column.dtype.is_numeric():
        return False
    values, starts = column.cast(pl.Float64).to_numpy()[: rows[-1] + 1], np.append(0, rows[:-1] + 1)
    others = np.where(np.isnan(values), 0.0, values)
    others[rows] = 0.0
    with np.errstate(all="ignore"):
        above, terms = np.add.reduceat(others, starts), np.add.reduceat(others > 0, starts, dtype=np.intp)
        agree = np.abs(values[rows] - above) < 1e-3 * np.abs(above)
    return bool(agree.mean() >= 0.5 and (terms[agree] - 1).sum() >= 2)
