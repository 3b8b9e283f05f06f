"""What is known about the columns of a table that is in pieces, from facts that add up over them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.errors import InvalidCellsError, InvalidInputError, listed, quoted
from logitd.tables.frame import FrameTable
from logitd.tables.infer.evidence import Evidence, few_values
from logitd.tables.rows import Text
from logitd.tables.spelling import find_names, level_text, loose, tidy
from logitd.tables.table import EXAMPLES, Kind, Label, Run, Sketch, Survey
from logitd.training.sources.extents import Piece
from logitd.training.sources.inputs import in_file
from logitd.warning import DataWarning

_COUNTED_VALUES = 128
"""Enough to tell an identifier, which has over 100 values, and to list an outcome's."""
_LABELLED_VALUES = 20
_SKETCHED_HASHES = 4096


@dataclass
class ColumnFacts:
    """One column. It can take in another piece's."""

    evidence: Evidence = field(default_factory=Evidence)
    totals: Counter[str | None] = field(default_factory=Counter)
    has_many: bool = False
    """Whether there are too many values for `totals`."""
    labels: dict[str, Label] = field(default_factory=dict)
    hashes: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The smallest of its levels', from whose size the number of levels follows."""
    examples: list[str] = field(default_factory=list)
    run: Run | None = None
    """Its numbers, as long as those of each piece are whole and hardly repeat."""
    has_serial_dates: bool = False
    unreadable: InvalidCellsError | None = None
    strays: InvalidCellsError | None = None
    is_flat: bool = True
    is_vector: bool = False

    def absorb(self, other: "ColumnFacts", first_row: int) -> None:
        """Add a later piece, which begins at `first_row`."""
        if other.evidence.cells:
            self.run = self.run and other.run and self.run.joined(other.run) if self.evidence.cells else other.run
        if other.evidence.numbers:
            self.has_serial_dates = other.has_serial_dates and (self.has_serial_dates or not self.evidence.numbers)
        self.evidence += other.evidence
        self.is_flat &= other.is_flat
        self.is_vector |= other.is_vector
        self.examples = self.examples or other.examples
        self.has_many = self.has_many or other.has_many or len(self.totals) > _COUNTED_VALUES
        if not self.has_many:
            self.totals += other.totals
            # A label that is text in any piece is text.
            self.labels = other.labels | self.labels | {k: v for k, v in other.labels.items() if isinstance(v, str)}
        self.hashes = np.union1d(self.hashes, other.hashes)[:_SKETCHED_HASHES]
        for error in filter(None, (other.unreadable, other.strays)):
            error.renumber(first_row.__add__)
        if self.strays and other.strays:
            self.strays = InvalidCellsError(self.strays.cells + other.strays.cells, self.strays.code)
        self.unreadable, self.strays = self.unreadable or other.unreadable, self.strays or other.strays

    def distinct(self) -> int:
        """Count the values: exactly if they are few, and to about 2% if they are levels."""
        if len(self.hashes) == _SKETCHED_HASHES:
            return min(round((_SKETCHED_HASHES - 1) * 2.0**64 / float(self.hashes[-1])), self.evidence.cells)
        counted = _COUNTED_VALUES if self.has_many else sum(value is not None for value in self.totals)
        return max(len(self.hashes), counted)


class PieceFacts(NamedTuple):
    """One piece, without its rows."""

    key: tuple[int, int]
    file: str
    height: int
    names: list[str]
    has_header: bool
    warnings: list[DataWarning]
    columns: list[ColumnFacts]
    first_index: int | None


def look_at(counted: frozenset[str] | None, piece: Piece) -> PieceFacts:
    """Gather a piece's facts. Besides text, the values of the columns in `counted` are counted, or with None of all."""
    table = piece.table
    columns = [
        _column_facts(table, at, counted is None or loose(name) in counted) for at, name in enumerate(table.names)
    ]
    return PieceFacts(
        piece.key, piece.file, table.height, table.names, table.has_header, table.warnings, columns, table.first_index
    )


def _column_facts(table: FrameTable, column: int, is_counted: bool) -> ColumnFacts:
    facts, series = ColumnFacts(is_flat=table.is_flat(column), is_vector=table.is_vector(column)), table.columns[column]
    try:
        with table.naming_lines():
            facts.evidence = table.evidence(column)
    except InvalidCellsError as error:
        facts.unreadable, facts.evidence = error, Evidence(table.height, categorical=True)
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        return facts
    if facts.evidence.words:
        facts.strays = table.stray_words(column)
        facts.strays.add_lines(table.line_of)
    few = few_values(series, _COUNTED_VALUES)
    facts.has_many = len(few) > _COUNTED_VALUES
    if not facts.has_many:
        facts.totals = Counter(table.totals(column))
    if len(few) <= _LABELLED_VALUES:
        facts.labels = {value: table.label(column, value) for value in facts.totals if value}
    facts.run, facts.examples = table.run(column), list(filter(None, map(level_text, few.head(EXAMPLES).to_list())))
    facts.has_serial_dates = table.has_serial_dates(column)
    if is_counted or facts.evidence.kind == "category" or facts.run:
        hashes = series.drop_nulls().unique().cast(pl.String).hash().bottom_k(_SKETCHED_HASHES)
        facts.hashes = hashes.sort().to_numpy()
    return facts


class Outline(NamedTuple):
    """The whole table's columns."""

    names: list[str]
    sample_cells: list[list[str]]
    """For each, a few cells that show what else it holds."""


class AlignedTable(FrameTable):
    """A piece with the whole table's columns, in their order, under `names`. One that it lacks is null."""

    def __init__(self, piece: FrameTable, outline: Outline, names: list[str]) -> None:
        columns, gap = piece.columns, pl.Series().clear(piece.height)
        if piece.names != outline.names:
            columns = [gap if at is None else columns[at] for at in find_names(outline.names, piece.names)]
        super().__init__(columns, None)
        self.names, self.lines, self.typed_on_purpose = names, piece.lines, piece.typed_on_purpose
        self.separator, self.decimal, self.clues = piece.separator, piece.decimal, piece.clues
        self.gap_numbers, self._sample_cells = piece.gap_numbers, outline.sample_cells

    def text(self, column: int) -> Text:
        """`True` and `1,5` are respelt in a column of nothing else, which a piece alone cannot know."""
        series, sample_cells = self.columns[column], self._sample_cells[column]
        if series.dtype != pl.String or not sample_cells:
            return super().text(column)
        return self._levels(pl.concat([series, pl.Series(sample_cells)])).take(slice(self.height))


class MergedSurvey(Survey):
    """A survey of a table that is in pieces."""

    def __init__(self, pieces: Iterable[PieceFacts]) -> None:
        super().__init__([], 0, 0)
        self.first_rows: dict[tuple[int, int], int] = {}
        self._columns: list[ColumnFacts] = []
        self._files: dict[str, int] = {}
        columns_of: dict[str, set[int]] = {}
        for piece in (piece for piece in pieces if piece.height):
            columns_of.setdefault(piece.file, set()).update(self._add(piece))
        for file, present in columns_of.items():
            # That is seldom a column of missing values.
            if lacking := [name for at, name in enumerate(self.names) if at not in present]:
                message = f"{file} lacks the column {listed(lacking)}, which other files have."
                raise InvalidInputError(message, "absent_feature")
        self._names_as_read = list(self.names)

    def _add(self, piece: PieceFacts) -> list[int]:
        """Take the next piece, and return where its columns are among the table's."""
        if self.names and piece.has_header != self.has_header:
            files = f"{piece.file} and the files before it" if piece.file else "The rows"
            raise InvalidInputError(f"{files} do not all have a header.", "ragged_row")
        if self.names and piece.first_index != self.first_index:
            message = f"{piece.file} and the files before it do not all show the same first index; give first_index."
            raise InvalidInputError(message, "ambiguous_index")
        self.first_index = piece.first_index
        self.has_header, self.first_rows[piece.key] = piece.has_header, self.height
        self._files.setdefault(piece.file, self.height)
        self.names = self.names or list(piece.names)
        places = list(range(len(self.names)))
        if piece.names != self.names:
            found = find_names(piece.names, self.names)
            self.names += [name for name, at in zip(piece.names, found, strict=True) if at is None]
            places = [at or 0 for at in find_names(piece.names, self.names)]
        self._columns += [ColumnFacts() for _ in self.names[len(self._columns) :]]
        for place, facts in zip(places, piece.columns, strict=True):
            self._columns[place].absorb(facts, self.height)
        self.warnings += [own for own in piece.warnings if all(own["code"] != old["code"] for old in self.warnings)]
        self.height += piece.height
        return places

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

    def outline(self) -> Outline:
        """Return what a piece must know of the whole to be read as a part of it."""
        evidence = (facts.evidence for facts in self._columns)
        return Outline(self._names_as_read, [[*own.spellings, *["0"] * bool(own.numbers)] for own in evidence])

    def kind(self, column: int, *, strict: bool = True) -> Kind:
        facts = self._columns[column]
        if strict and (error := facts.unreadable or (facts.strays if facts.evidence.has_stray_words else None)):
            raise error
        return facts.evidence.kind

    def totals(self, column: int) -> dict[str | None, float]:
        facts = self._columns[column]
        if facts.unreadable and not (facts.totals or facts.has_many):
            raise facts.unreadable
        if facts.has_many:
            # Only an outcome is counted without knowing that it has few values, and the counting has stopped.
            raise InvalidInputError(
                f"The outcome {quoted(self.names[column])} must have exactly two values but has over 100; "
                "name another column with target.",
                "not_binary",
            )
        return dict(facts.totals)

    def distinct(self, column: int) -> int:
        return self._columns[column].distinct()

    def run(self, column: int) -> Run | None:
        facts = self._columns[column]
        # Whether pieces share numbers shows only in the count of values, which is an estimate if they are many.
        return facts.run if facts.run and facts.distinct() >= 0.9 * facts.run.cells else None

    def has_serial_dates(self, column: int) -> bool:
        return self._columns[column].has_serial_dates

    def sketch(self, column: int, kind: Kind) -> Sketch:
        facts = self._columns[column]
        signs = facts.evidence.missing_signs if kind == "number" else 0
        return Sketch(facts.distinct() - bool(signs), self.height - facts.evidence.cells + signs, facts.examples)

    def is_flat(self, column: int) -> bool:
        return self._columns[column].is_flat

    def is_vector(self, column: int) -> bool:
        return self._columns[column].is_vector

    def filled(self, column: int) -> int:
        """Count a column's cells that are not null."""
        return self._columns[column].evidence.cells

    def label(self, column: int, text: str) -> Label:
        return next((label for value, label in self._columns[column].labels.items() if tidy(value) == text), text)
