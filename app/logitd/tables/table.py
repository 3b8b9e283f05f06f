"""A table whose columns are typed and converted only on request, so that a fault in an unused one does no harm."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np

from logitd.arrays import Array, Indices
from logitd.errors import BadCell, InvalidCellsError, listed
from logitd.options import ReadOptions
from logitd.sparse import Sparse
from logitd.tables.infer.glance import are_mostly_days, names_a_date
from logitd.tables.rows import Rows, Signature, Text
from logitd.tables.spelling import Gaps, find_names, level_text, require_names
from logitd.warning import DataWarning

Kind = Literal["number", "category", "date"]
Mark = Literal["point", "comma"]
Label = bool | int | float | str
EXAMPLES = 4


def default_names(count: int) -> list[str]:
    """Name the columns of a table that has no header."""
    return [f"x{number}" for number in range(1, count + 1)]


def absent(row: int | None, name: str, available: Sequence[str]) -> BadCell:
    """Describe a feature that a table or a row lacks."""
    return BadCell(row, name, f"this feature is absent; the columns given are {listed(available) or 'none'}")


class Run(NamedTuple):
    """Whole numbers that hardly ever repeat. Runs add up over the pieces of a table."""

    cells: int
    repeats: int
    pairs: int
    """How many pairs of cells were looked at for repeats."""
    low: float
    high: float

    @classmethod
    def of(cls, values: Array) -> "Run | None":
        """Describe a column, unless it has fractions or many repeats."""
        for part in (values[:64], values):  # nearly every column is settled by its first cells
            known = np.sort(part[np.isfinite(part)])
            repeats = int(np.count_nonzero(known[1:] == known[:-1]))
            if (known != known.round()).any() or repeats > len(part) // 20:
                return None
        cells = len(known)
        return cls(cells, repeats, cells * (cells - 1) // 2, float(known[0]), float(known[-1])) if cells else None

    def joined(self, other: "Run") -> "Run":
        """Add another piece's."""
        counts = (self.cells + other.cells, self.repeats + other.repeats, self.pairs + other.pairs)
        return Run(*counts, min(self.low, other.low), max(self.high, other.high))


class Sketch(NamedTuple):
    """A column at a glance."""

    distinct: int
    missing: int
    examples: list[str]


class Survey(ABC):
    """What can be known about columns, addressed by index, without holding their rows."""

    def __init__(self, names: Sequence[str] | None, width: int, height: int) -> None:
        self.has_header = names is not None
        self.names = default_names(width) if names is None else list(names)
        self.height = height
        self.warnings: list[DataWarning] = []
        self.lines: Indices | None = None
        self.sheets: list[str] = []
        """A workbook's sheets: first the one that was read."""
        self.first_index: int | None = None
        """What a LIBSVM file called its first column."""

    @abstractmethod
    def kind(self, column: int, *, strict: bool = True) -> Kind:
        """Infer a column's type from all its cells. If that is ambiguous, raise if `strict`, else say category."""

    @abstractmethod
    def totals(self, column: int) -> dict[str | None, float]:
        """Count each of a column's values, as levels."""

    @abstractmethod
    def distinct(self, column: int) -> int:
        """Count a column's different values, leaving out nulls."""

    @abstractmethod
    def run(self, column: int) -> Run | None:
        """Describe a column if it holds whole numbers that hardly ever repeat."""

    @abstractmethod
    def has_serial_dates(self, column: int) -> bool:
        """Whether a column of numbers is named as a date, and holds a spreadsheet's numbers for days."""

    @abstractmethod
    def sketch(self, column: int, kind: Kind) -> Sketch:
        """Describe a column, read as a type."""

    @abstractmethod
    def label(self, column: int, text: str) -> Label:
        """Give one of a column's levels the type that it had in the source."""

    def is_flat(self, column: int) -> bool:
        """Whether a column's type is one that a feature can have, unlike bytes or lists."""
        return True

    def is_vector(self, column: int) -> bool:
        """Whether a column holds the rows of a sparse matrix."""
        return False

    def name_columns(self, names: Sequence[str], outcome: str = "y") -> None:
        """Name the first columns. A table without a header may have one more, which is the outcome."""
        if not self.has_header and len(self.names) == len(names) + 1:
            names = [*names, outcome]
        self.names[: len(names)], self.has_header = names, True

    def line_of(self, row: int) -> int | None:
        """Return the line on which an editor shows a row, if the table came from a file that has lines."""
        return int(self.lines[row]) if self.lines is not None and row < len(self.lines) else None

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Add line numbers to any error about this table's cells."""
        try:
            yield
        except InvalidCellsError as error:
            error.add_lines(self.line_of)
            raise

    @contextmanager
    def naming_rows(self, first_row: int) -> Iterator[None]:
        """Make an error about cells name their lines, and their rows in the whole table."""
        try:
            with self.naming_lines():
                yield
        except InvalidCellsError as error:
            error.renumber(first_row.__add__)
            raise


class Table(Survey):
    """Columns in memory."""

    decimal: Mark | None = None
    """The decimal mark of numbers that are written as text, if the user named it."""
    usual_decimal: Mark | None = None
    """The one that the model was trained with, which settles what the table leaves in doubt."""

    def meaning(self, options: ReadOptions) -> "Table":
        """Apply the options that say what a cell means."""
        self.decimal = options.decimal
        if options.missing:
            self.blank(Gaps(options.missing))
        return self

    def blank(self, gaps: Gaps) -> None:
        """Read some cells as nulls from now on. They are still echoed as they were given."""

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> Array:
        """Read columns as a block of numbers, with NaN for a null."""

    @abstractmethod
    def text(self, column: int) -> Text:
        """Read a column as levels."""

    @abstractmethod
    def cells(self, column: int) -> list[Any]:
        """Return a column as it was given."""

    def vector(self, column: int) -> Sparse:
        """Read a column that `is_vector`."""
        raise NotImplementedError

    def join_lists(self, column: int) -> None:
        """Read any lists in a column as text from now on."""

    def instants(self, column: int) -> Array | None:
        """Read a column as seconds since 1970, if it is typed as times or is all in one ISO spelling."""
        return None

    def totals(self, column: int) -> dict[str | None, float]:
        return self.text(column).totals(None)

    def has_serial_dates(self, column: int) -> bool:
        is_named = names_a_date(self.names[column]) and self.kind(column, strict=False) == "number"
        return is_named and are_mostly_days(self.numbers([column]))

    def sketch(self, column: int, kind: Kind) -> Sketch:
        if kind == "number":
            values = self.numbers([column])[:, 0]
            known = values[~np.isnan(values)]
            first = [level_text(value) or "" for value in dict.fromkeys(known[:100].tolist())]
            return Sketch(len(np.unique(known)), self.height - len(known), first[:EXAMPLES])
        totals = {value: rows for value, rows in self.totals(column).items() if value and value.strip()}
        commonest = sorted(totals, key=totals.__getitem__, reverse=True)[:EXAMPLES]
        return Sketch(len(totals), self.height - round(sum(totals.values())), commonest)

    def read(self, numbers: Sequence[int], texts: Sequence[int]) -> Rows:
        """Read some columns as numbers and some as levels."""
        return Rows(self.numbers(numbers), [self.text(column) for column in texts])

    def set_aside_words(self, columns: Sequence[int], faults: list[BadCell]) -> None:
        """Note every cell of some columns that is no number, and read it as a null from now on."""

    def column(self, name: str, signature: Signature, option: str = "keep") -> list[Any]:
        """Return a column that is to be echoed."""
        return self.cells(require_names([name], self.names, option)[0])

    def select(self, signature: Signature, faults: list[BadCell] | None = None) -> Rows:
        """Read a model's columns: by name, or by position if there is no header. Bad cells go to any `faults`."""
        if self.has_header:
            found = find_names(signature.used, self.names)
            columns = [column for column in found if column is not None]
            if len(columns) < len(found):
                lacking = (name for name, column in zip(signature.used, found, strict=True) if column is None)
                raise InvalidCellsError((absent(None, name, self.names) for name in lacking), "absent_feature")
        elif len(self.names) == len(signature.entries):
            self.names, columns = list(signature.entries), signature.positions
        else:
            raise InvalidCellsError([BadCell(0, None, signature.wrong_length(len(self.names)))], "wrong_length")
        for column in (at for name, at in zip(signature.used, columns, strict=True) if name in signature.lists):
            self.join_lists(column)
        if faults is not None:
            self.set_aside_words(columns[: len(signature.numbers)], faults)
        return self.read(columns[: len(signature.numbers)], columns[len(signature.numbers) :])
