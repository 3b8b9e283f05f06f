"""A table held by Polars, from a file or from a frame."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.arrays import Array, Indices
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError, InvalidInputError, Limit, quoted
from logitd.parallel import map_columns
from logitd.sparse import Sparse
from logitd.tables.infer.evidence import Evidence, as_array_if_short
from logitd.tables.infer.glance import are_mostly_words, shows_no_days
from logitd.tables.infer.numerals import Numerals, marks_shown, read_numerals
from logitd.tables.objects import number_label
from logitd.tables.records import not_a_number
from logitd.tables.rows import LISTS, Text, joined_labels
from logitd.tables.spelling import Gaps, is_numeral, level_text, loose, tidy
from logitd.tables.table import Kind, Label, Mark, Run, Table

HEAD_CELLS = 32
_WORTH_COMPARING = 10_000
_WORTH_A_FRAME = 500_000
_DIGIT = re.compile(r"\d|(?i:^\s*[+-]?inf(inity)?\s*$)")
_DECIMAL_COMMA = re.compile(r"\s*-?[0-9]+(?:,[0-9]+)?\s*")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-")
_ZONE = r"(:[0-9.]+) ?(?:Z|[+-][0-9:]+)$"
_VECTOR = pl.List(pl.Struct({"index": pl.Int32, "value": pl.Float64}))
_CALENDAR_DAYS = 250_000 * 365
_UNITS_PER_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def _has_digit(values: Iterable[str | None]) -> bool:
    return any(_DIGIT.search(value) for value in values if value)


def _factorised(series: pl.Series) -> tuple[pl.Series, Indices]:
    """Return the distinct values, and each row's place among them. A null's is one past the last."""
    if series.dtype in (pl.Categorical, pl.Enum):
        values = series.drop_nulls().unique()
        own = values.to_physical().to_numpy()
        places = np.full(int(own.max(initial=0)) + 2, len(values))
        places[own] = np.arange(len(values))
        return values, places.take(series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy())
    if not (series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.String)) or series.dtype == pl.Float32:
        series = series.cast(pl.String)
    if len(series) > _WORTH_COMPARING and (found := _of_two_values(series)):
        return found
    if (numbers := as_array_if_short(series)) is not None:
        distinct = np.unique(numbers)
        return pl.Series(distinct), distinct.searchsorted(numbers)
    values = series.drop_nulls().unique()
    if series.dtype == pl.String:
        codes = series.cast(pl.Enum(values)).to_physical()
    else:
        values = values.sort()
        codes = values.search_sorted(series).set(series.is_null(), None)
    return values, codes.cast(pl.Int64).fill_null(len(values)).to_numpy()


def _of_two_values(series: pl.Series) -> tuple[pl.Series, Indices] | None:
    """Factorise a column such as an outcome by comparing, which takes a quarter of the time of hashing."""
    if series.null_count() or len(values := series.head(_WORTH_COMPARING // 10).unique().sort()) != 2:
        return None
    is_first, is_second = (series == values[at : at + 1] for at in (0, 1))
    return (values, is_second.to_numpy().astype(np.intp)) if (is_first | is_second).all() else None


def _side_by_side(columns: Sequence[Any], height: int) -> Array:
    """Make a block of series or arrays, or a read-only view if they lie end to end.

    It stays in columns, which spares transposing it and is no slower to fit.
    """
    if height * len(columns) > _WORTH_A_FRAME and all(isinstance(column, pl.Series) for column in columns):
        frame = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
        return np.asarray(frame.to_numpy(), np.float64)
    block = np.empty((height, len(columns)), order="F")

    def fill(at: int) -> None:
        block[:, at] = own.to_numpy() if isinstance(own := columns[at], pl.Series) else own

    map_columns(fill, range(len(columns)), height)
    return block


def _blanked(column: pl.Series, gaps: Gaps) -> pl.Series:
    if column.dtype.is_numeric():
        found = column.cast(pl.Float64).is_in(gaps.numbers) if gaps.numbers else None
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String)
        numbers = text.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
        near = text.filter(text.str.contains(gaps.candidates()) | numbers.is_in(gaps.numbers or [np.inf])).unique()
        found = text.is_in([cell for cell in near if cell in gaps] or [""])
    else:
        return column
    return (
        column
        if found is None or not found.any()
        else column.zip_with(~found.fill_null(False), column.clear(len(column)))
    )


class FrameTable(Table):
    """Columns that have types of their own, as in JSON or a frame."""

    typed_on_purpose = True
    """Whether the source chose to make a column text."""
    gap_numbers: Sequence[float] = ()
    """Those of `missing`, which text such as `-9,999.00` shows only once it is read as a number."""
    separator = ""
    """What parted the cells, if they came from a text file. It hints at the decimal mark."""

    def __init__(self, columns: Sequence[pl.Series], names: Sequence[str] | None, height: int | None = None) -> None:
        super().__init__(names, len(columns), height or (len(columns[0]) if columns else 0))
        self.columns = self.as_given = columns
        self.clues: Sequence[pl.Series] = ()
        """The first rows of the file, if this is a piece of it."""
        self._numerals: dict[int, Numerals] = {}
        self._texts: dict[int, Text] = {}

    def blank(self, gaps: Gaps) -> None:
        self.columns, self.gap_numbers = [_blanked(column, gaps) for column in self.columns], gaps.numbers

    def append(self, name: str, column: pl.Series) -> None:
        """Add a column."""
        self.names.append(name)
        self.columns, self.as_given = [*self.columns, column], [*self.as_given, column]

    def dtype(self, column: int) -> pl.DataType:
        """Return the type that the source gave a column."""
        return self.columns[column].dtype

    def head(self, column: int) -> list[Any]:
        """Return the first cells, less any nulls. They settle most questions about a column."""
        return [cell for cell in self.columns[column].head(HEAD_CELLS).to_list() if cell is not None]

    def is_flat(self, column: int) -> bool:
        return not (self.dtype(column).is_nested() or isinstance(self.dtype(column), pl.Binary))

    def is_vector(self, column: int) -> bool:
        return self.dtype(column).is_nested() and self.dtype(column) == _VECTOR

    def vector(self, column: int) -> Sparse:
        cells = self.columns[column]
        entries = cells.explode(empty_as_null=False, keep_nulls=False).struct
        indices, values = entries["index"].to_numpy(), entries["value"].to_numpy()
        return Sparse.of_lengths(
            cells.list.len().fill_null(0).to_numpy(), indices, values, int(indices.max(initial=0)) + 1
        )

    def join_lists(self, column: int) -> None:
        if (series := self.columns[column]).dtype in (pl.List, pl.Array, pl.Object):
            cells = (joined_labels(cell) if isinstance(cell, LISTS) else level_text(cell) for cell in series.to_list())
            with suppress(TypeError):  # the cell is named when the column is read
                self.columns = [*self.columns[:column], pl.Series(cells, dtype=pl.String), *self.columns[column + 1 :]]

    def numerals(self, column: int) -> Numerals:
        """Try a text column as numbers."""
        if column not in self._numerals:
            text = self.columns[column].cast(pl.String)
            self._numerals[column] = read_numerals(text, self.decimal, partial(self._settle_mark, column))
        return self._numerals[column]

    def _settle_mark(self, column: int, cell: str) -> Mark:
        """Decide what `1,234` or `1.234` means by the other columns."""
        shown: set[Mark] = set()
        for columns in (self.clues or [own.head(1000) for own in self.columns], self.columns):
            shown = shown or set().union(*map(marks_shown, columns))
        if self.usual_decimal and len(shown) != 1:
            return self.usual_decimal
        # Among commas that part the cells a point is hardly ever a thousands mark; among semicolons it often is.
        if "." in cell and self.separator != ";" and "comma" not in shown:
            return "point"
        if len(shown) == 1 and not ("." in cell and self.separator == ","):
            return shown.pop()
        message = (
            f"{quoted(cell)} may have a decimal mark or a thousands separator; say which mark is the decimal one with "
            "decimal=point or decimal=comma"
        )
        row = (self.columns[column].cast(pl.String) == cell).arg_max()
        raise InvalidCellsError([BadCell(row, self.names[column], message)], "ambiguous_number")

    def evidence(self, column: int) -> Evidence:
        """Gather what a column's cells say about its type."""
        series = self._series(column)
        head = set(series.head(100).to_list()) if series.dtype == pl.String else None
        if head and len(head) <= 50 and not _has_digit(head) and not _has_digit(self.text(column).values):
            return Evidence.of_words(self.totals(column), typed_on_purpose=self.typed_on_purpose)
        return Evidence.of(series, partial(self.numerals, column), typed_on_purpose=self.typed_on_purpose)

    def stray_words(self, column: int) -> InvalidCellsError:
        """Describe the words in a column of numbers."""
        return self._not_numbers([column], "; correct it, or name the column in categorical or ignore")

    def _plain_kind(self, column: int) -> Kind | None:
        """Give the type if it is plain to see, as it is for most columns."""
        if (dtype := self.dtype(column)).is_numeric():
            return "number" if shows_no_days(self.head(column)) else None
        if not (isinstance(dtype, pl.String | pl.Categorical | pl.Enum | pl.Boolean) and (head := self.head(column))):
            return None
        if not isinstance(dtype, pl.String):
            return "category"
        is_likely = len(distinct := set(head)) < 0.9 * HEAD_CELLS and are_mostly_words(Text([*distinct]))
        return "category" if is_likely and are_mostly_words(self.text(column)) else None

    def kind(self, column: int, *, strict: bool = True) -> Kind:
        if plain := self._plain_kind(column):
            return plain
        try:
            evidence = self.evidence(column)
        except InvalidCellsError:
            if strict:
                raise
            return "category"
        if strict and evidence.has_stray_words:
            raise self.stray_words(column)
        return evidence.kind

    def _series(self, column: int) -> pl.Series:
        series = self.columns[column]
        if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object):
            row = next(
                (at for at, cell in enumerate(series) if isinstance(cell, Collection) and not isinstance(cell, str)), 0
            )
            raise InvalidCellsError([BadCell(row, self.names[column], "a cell must be a number, text or null")])
        return series

    def _not_numbers(self, columns: Sequence[int], advice: str = "") -> InvalidCellsError:
        return InvalidCellsError(
            BadCell(row, self.names[column], not_a_number(self.columns[column][row]) + advice)
            for column in columns
            for row in self.numerals(column).words.head(LISTED_CELLS)
        )

    def set_aside_words(self, columns: Sequence[int], faults: list[BadCell]) -> None:
        for column in (own for own in columns if not self._series(own).dtype.is_numeric()):
            tried = self.numerals(column)
            words = zip(tried.words, self.columns[column].gather(tried.words), strict=True)
            faults += [BadCell(row, self.names[column], not_a_number(word)) for row, word in words]
            self._numerals[column] = replace(tried, words=tried.words.clear())

    def floats(self, column: int) -> pl.Series | NDArray[Any]:
        """Return a numeric column in a form that NumPy can take as floats."""
        series = self.columns[column]
        return series if isinstance(series.dtype, pl.Float64 | pl.Int64) else series.cast(pl.Float64)

    def numbers(self, columns: Sequence[int]) -> Array:
        textual = [column for column in columns if not self.dtype(column).is_numeric()]
        for column in textual:
            self._series(column)  # which refuses lists and records
        if faulty := [column for column in textual if self.numerals(column).words.len()]:
            raise self._not_numbers(faulty)
        sources = [self.numerals(at).values if at in textual else self.floats(at) for at in columns]
        block = _side_by_side(sources, self.height)
        return np.where(np.isin(block, self.gap_numbers), np.nan, block) if self.gap_numbers else block

    def join_floats(self) -> None:
        """Lay floats end to end, so that `numbers` needs no copy. One column, such as the outcome, may be no float."""
        floats = [at for at, own in enumerate(self.columns) if own.dtype == pl.Float64 and not own.null_count()]
        is_as_read = self.columns is self.as_given  # or the cells as they were given would be held as well
        if len(floats) >= len(self.columns) - 1 and is_as_read:
            joined = dict(zip(floats, map(pl.Series, self.numbers(floats).T), strict=True))
            self.columns = self.as_given = [joined.get(at, own) for at, own in enumerate(self.columns)]

    def instants(self, column: int) -> Array | None:
        series = self._series(column)
        if series.dtype == pl.String and _ISO_DATE.match(series.first(ignore_nulls=True) or ""):  # type: ignore[arg-type]
            with suppress(pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
                series = series.str.replace(_ZONE, "$1").str.to_datetime()
        series = series.dt.replace_time_zone(None) if series.dtype == pl.Datetime else series
        return series.dt.epoch("ms").to_numpy() / 1000 if series.dtype in (pl.Date, pl.Datetime) else None

    def text(self, column: int) -> Text:
        if column not in self._texts:
            self._texts[column] = self._levels(self._series(column))
        return self._texts[column]

    def _levels(self, series: pl.Series) -> Text:
        values, codes = _factorised(series)
        levels = [level_text(value) for value in values.to_list()]
        spelt = [level for level in levels if level]
        if not self.typed_on_purpose and all(loose(level) in ("true", "false") for level in spelt):
            levels = [level and loose(level) for level in levels]
        elif (self.separator in ("\t", ";") or self.decimal == "comma") and all(map(_DECIMAL_COMMA.fullmatch, spelt)):
            levels = [level and level.replace(",", ".") for level in levels]
        return Text([*levels, None], codes)

    def distinct(self, column: int) -> int:
        series = self.columns[column]
        return series.len() if series.dtype == pl.Object else series.drop_nulls().n_unique()

    def run(self, column: int) -> Run | None:
        if not (self.dtype(column).is_numeric() or self.dtype(column) == pl.String):
            return None
        head = self.head(column)
        if len(set(head)) < len(head) - 3 or any(isinstance(cell, float) and cell % 1 for cell in head):
            return None
        return Run.of(self.numbers([column])[:, 0]) if self.kind(column, strict=False) == "number" else None

    def label(self, column: int, text: str) -> Label:
        dtype = self.dtype(column)
        untyped = dtype == pl.String and not self.typed_on_purpose
        if (untyped or dtype == pl.Boolean) and loose(text) in ("true", "false"):
            return loose(text) == "true"
        is_code = re.fullmatch(r"0[0-9]+", text)
        return (
            number_label(tidy(text)) if (untyped or dtype.is_numeric()) and is_numeral(text) and not is_code else text
        )

    def cells(self, column: int) -> list[Any]:
        self._series(column)
        series = self.as_given[column]
        plain = series.dtype.is_integer() or series.dtype.is_float() or series.dtype == pl.Boolean
        return (series if plain else series.cast(pl.String)).to_list()


def vector_series(sparse: Sparse) -> pl.Series:
    """Hold sparse rows as a column."""
    return pl.Series(sparse.to_arrow())


def concatenate(pieces: Sequence[Any]) -> FrameTable:
    """Join tables that Polars holds. A column that a piece lacks is null there."""
    first: FrameTable = pieces[0]
    keyed = [_keyed_columns(piece) for piece in pieces]
    if len({piece.has_header for piece in pieces}) > 1 or (not first.has_header and len(set(map(len, keyed))) > 1):
        raise InvalidInputError("The rows do not all have the same columns.", "ragged_row")
    keys = list({key: None for own in keyed for key in own})
    gaps = [pl.Series().clear(piece.height) for piece in pieces]
    columns = [_joined([own.get(key, gap) for own, gap in zip(keyed, gaps, strict=True)]) for key in keys]
    whole = type(first)(columns, [name for name, _ in keys] if first.has_header else None)
    whole.separator, whole.decimal, whole.gap_numbers = first.separator, first.decimal, first.gap_numbers
    whole.first_index = first.first_index
    whole.lines = None if first.lines is None else np.concatenate([piece.lines for piece in pieces])
    whole.warnings = list({entry["code"]: entry for piece in reversed(pieces) for entry in piece.warnings}.values())
    return whole


def _keyed_columns(table: FrameTable) -> dict[tuple[str, int], pl.Series]:
    """Key by name and occurrence, since names may repeat."""
    seen: Counter[str] = Counter()
    keyed = {}
    for name, column in zip(table.names, table.columns, strict=True):
        seen[name] += 1
        keyed[name, seen[name]] = column
    return keyed


def _joined(parts: Sequence[pl.Series]) -> pl.Series:
    """A column that is text in any piece is text in all."""
    if any(part.dtype == pl.Object for part in parts):
        return pl.Series([cell for part in parts for cell in part], dtype=pl.Object)
    types = {part.dtype for part in parts if part.count()} or {parts[0].dtype}
    common = types.pop() if len(types) == 1 else pl.Float64() if all(t.is_numeric() for t in types) else pl.String()
    return pl.concat([part.cast(common) for part in parts], rechunk=False)


def checked_table(frame: pl.DataFrame, names: list[str], limit: Limit) -> FrameTable:
    """Take a frame that a file held. Its rows may share one long text, which counts for each of them."""
    limit.check(frame.height * frame.width)
    limit.check(sum(map(text_bytes, frame)))
    return FrameTable(list(map(_without_impossible_times, frame)), names)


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
