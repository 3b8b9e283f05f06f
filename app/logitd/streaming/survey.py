"""What the planner needs to know about columns, gathered piece by piece."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.errors import InvalidCellsError, InvalidInputError, listed
from logitd.notices import Notice
from logitd.streaming.units import Piece, in_file
from logitd.tables.evidence import Evidence, few_values
from logitd.tables.frame import FrameTable
from logitd.tables.spelling import find_names, tidy
from logitd.tables.table import Kind, Label, Survey

# Enough to tell an identifier, which has over 100 values, and to list an outcome's.
_COUNTED_VALUES = 128
_SKETCHED_HASHES = 4096


@dataclass
class ColumnFacts:
    """One column. It can take in another piece's."""

    evidence: Evidence = field(default_factory=Evidence)
    totals: Counter[str | None] = field(default_factory=Counter)
    """Exact as long as there are few values."""
    labels: dict[str, Label] = field(default_factory=dict)
    hashes: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The smallest of its text's, from whose size the number of values follows."""
    unreadable: InvalidInputError | None = None
    strays: InvalidInputError | None = None

    def absorb(self, other: "ColumnFacts") -> None:
        """Add a later piece."""
        self.evidence += other.evidence
        if len(self.totals) <= _COUNTED_VALUES:
            self.totals += other.totals
            self.labels = other.labels | self.labels | {k: v for k, v in other.labels.items() if isinstance(v, str)}
        self.hashes = np.union1d(self.hashes, other.hashes)[:_SKETCHED_HASHES]
        self.unreadable, self.strays = self.unreadable or other.unreadable, self.strays or other.strays


class PieceFacts(NamedTuple):
    """One piece, without its rows."""

    key: tuple[int, int]
    file: str
    height: int
    empty: FrameTable
    columns: list[ColumnFacts]


def look_at(piece: Piece) -> PieceFacts:
    """Gather a piece's facts."""
    table = piece.table
    empty = FrameTable([pl.Series() for _ in table.names], table.names if table.has_header else None)
    empty.notices = table.notices
    columns = [_column_facts(table, column) for column in range(len(table.names))]
    return PieceFacts(piece.key, piece.file, table.height, empty, columns)


def _column_facts(table: FrameTable, column: int) -> ColumnFacts:
    facts, series = ColumnFacts(), table.columns[column]
    try:
        with table.naming_lines():
            facts.evidence = table.evidence(column)
    except InvalidCellsError as error:
        facts.unreadable, facts.evidence = error, Evidence(table.height, categorical=True)
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        return facts
    if facts.evidence.words:
        facts.strays = strays = table.stray_words(column)
        strays.add_lines(table.line_of)
    few = few_values(series, _COUNTED_VALUES)
    counted = table if len(few) <= _COUNTED_VALUES else type(table)([few], None)
    facts.totals = Counter(counted.totals(column if counted is table else 0))
    if len(few) <= 20:
        facts.labels = {value: table.label(column, value) for value in facts.totals if value}
    if not series.dtype.is_numeric() and not facts.evidence.dates and (facts.evidence.kind == "category"):
        hashes = series.drop_nulls().cast(pl.String).hash().unique().bottom_k(_SKETCHED_HASHES)
        facts.hashes = hashes.sort().to_numpy()
    return facts


class Atlas:
    """Which columns a table of many pieces has, and where each piece's rows fall."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.has_header = True
        self.height = 0
        self.first_rows: dict[tuple[int, int], int] = {}
        self._files: dict[str, int] = {}
        self._columns_of: dict[str, set[int]] = {}

    def add(self, key: tuple[int, int], file: str, table: FrameTable, height: int) -> list[int]:
        """Take the next piece, and return where its columns are among the table's."""
        if self.names and table.has_header != self.has_header:
            raise InvalidInputError(f"{file} and the files before it do not all have a header.", "ragged_row")
        self.has_header, self.first_rows[key] = table.has_header, self.height
        self._files.setdefault(file, self.height)
        self.height += height
        self.names = self.names or list(table.names)
        places = list(range(len(self.names)))
        if table.names != self.names:
            self.names += [
                name for name, at in zip(table.names, find_names(table.names, self.names), strict=True) if at is None
            ]
            places = [at or 0 for at in find_names(table.names, self.names)]
        self._columns_of.setdefault(file, set()).update(places)
        return places

    def check_complete(self) -> None:
        """Refuse a file that lacks a column altogether, since that is seldom a column of missing values."""
        for file, present in self._columns_of.items():
            if lacking := [name for at, name in enumerate(self.names) if at not in present]:
                raise InvalidInputError(
                    f"{file} lacks the column {listed(lacking)}, which other files have.", "absent_feature"
                )

    @contextmanager
    def naming_files(self) -> Iterator[None]:
        """Add the file to an error about cells, if there are several."""
        try:
            yield
        except InvalidCellsError as error:
            row = error.cells[0].row
            if row is None or len(self._files) < 2:
                raise
            file, first = [(file, first) for file, first in self._files.items() if first <= row][-1]
            end = min((start for start in self._files.values() if start > first), default=self.height)
            own = InvalidCellsError((cell for cell in error.cells if (cell.row or 0) < end), error.code)
            own.renumber(lambda row: row - first)
            raise in_file(own, file) from None


class MergedSurvey(Survey):
    """A survey of a table that is in pieces."""

    def __init__(self, pieces: Iterator[PieceFacts], atlas: Atlas) -> None:
        self._columns: list[ColumnFacts] = []
        notices: dict[str, Notice] = {}
        for piece in (piece for piece in pieces if piece.height):
            first_row = atlas.height
            places = atlas.add(piece.key, piece.file, piece.empty, piece.height)
            self._columns += [ColumnFacts() for _ in atlas.names[len(self._columns) :]]
            for place, facts in zip(places, piece.columns, strict=True):
                for error in (facts.unreadable, facts.strays):
                    if isinstance(error, InvalidCellsError):
                        error.renumber(first_row.__add__)
                self._columns[place].absorb(facts)
            notices |= {entry["code"]: entry for entry in piece.empty.notices if entry["code"] not in notices}
        atlas.check_complete()
        super().__init__(atlas.names if atlas.has_header else None, len(atlas.names), atlas.height)
        self.notices = list(notices.values())

    def kind(self, column: int, *, strict: bool = True) -> Kind:
        facts = self._columns[column]
        if strict and (error := facts.unreadable or (facts.strays if facts.evidence.has_stray_words else None)):
            raise error
        return facts.evidence.kind

    def totals(self, column: int) -> dict[str | None, float]:
        return dict(self._columns[column].totals)

    def distinct(self, column: int) -> int:
        facts = self._columns[column]
        if len(facts.hashes) == _SKETCHED_HASHES:
            return min(round((_SKETCHED_HASHES - 1) * 2.0**64 / float(facts.hashes[-1])), self.height)
        return max(len(facts.hashes), sum(value is not None for value in facts.totals))

    def filled(self, column: int) -> int:
        """Count a column's cells that are not null."""
        return self._columns[column].evidence.cells

    def label(self, column: int, text: str) -> Label:
        return next((label for value, label in self._columns[column].labels.items() if tidy(value) == text), text)
