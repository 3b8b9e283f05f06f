"""What a column's cells say about its type. It adds up over pieces, so a type is the same however a table is cut."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.tables.infer.dates import holds_dates
from logitd.tables.infer.numerals import Numerals
from logitd.tables.spelling import MISSING_NUMBERS
from logitd.tables.table import Kind

_FEW_CODES = 10
_FEW_WORDS = 5
_SHORT_ROWS = 30_000
_NUMPY_NUMBERS = {
    pl.Float64,
    pl.Float32,
    pl.Int64,
    pl.Int32,
    pl.Int16,
    pl.Int8,
    pl.UInt64,
    pl.UInt32,
    pl.UInt16,
    pl.UInt8,
}


def as_array_if_short(column: pl.Series) -> NDArray[Any] | None:
    """Give a short column of plain numbers to NumPy, for which each step has a tenth of Polars' fixed cost."""
    is_plain = len(column) <= _SHORT_ROWS and column.dtype in _NUMPY_NUMBERS and not column.null_count()
    return column.to_numpy() if is_plain else None


def few_values(column: pl.Series, most: int) -> pl.Series:
    """Return the distinct values or, if there are more than `most`, just one more than that."""
    # Most columns are settled by their first cells.
    for cells in (column.head(2 * most + 2), column.head(20 * most), column):
        numbers = as_array_if_short(known := cells.drop_nulls() if cells.null_count() else cells)
        distinct = known.unique() if numbers is None else np.unique(numbers)
        if len(distinct) > most or len(cells) == len(column):
            break
    return pl.Series(distinct[: most + 1])


@dataclass(frozen=True)
class Evidence:
    """Counts of cells, and a few of their values."""

    cells: int = 0
    dates: int = 0
    numbers: int = 0
    words: int = 0
    missing_signs: int = 0
    values: frozenset[float] = frozenset()
    spellings: frozenset[str] = frozenset()
    """Of the words."""
    categorical: bool = False
    """Whether its type or its leading zeros say so."""
    quoted: bool = False
    """Whether its source chose to make it text."""
    measured: bool = False
    """Whether it has numbers that are no dates. Those of a piece can all look like dates when the column's do not."""

    @classmethod
    def of_words(cls, totals: Mapping[str | None, float], *, typed_on_purpose: bool) -> "Evidence":
        """Look at the counts of a column of text that has no digit, which spares trying each cell as a number."""
        counts = {value: int(count) for value, count in totals.items() if value is not None}
        words = {value: count for value, count in counts.items() if value.strip().lower() not in MISSING_NUMBERS}
        cells, spellings = sum(counts.values()), frozenset(islice(words, _FEW_WORDS + 1))
        missing_signs = cells - sum(words.values())
        quoted = typed_on_purpose and bool(cells)
        return cls(cells, words=cells - missing_signs, missing_signs=missing_signs, spellings=spellings, quoted=quoted)

    @classmethod
    def of(cls, column: pl.Series, numerals: Callable[[], Numerals], *, typed_on_purpose: bool) -> "Evidence":
        """Look at a column."""
        cells = column.count()
        dates = cells if cells and holds_dates(column) else 0
        if cells and column.dtype.is_numeric():
            values = frozenset(map(float, few_values(column, _FEW_CODES).to_list()))
            return cls(cells, dates, numbers=cells, values=values, measured=not dates)
        if dates or not cells:
            return cls(cells, dates)
        if column.dtype != pl.String:
            return cls(cells, categorical=True)
        tried = numerals()
        return cls(
            cells,
            numbers=int(tried.values.is_finite().sum()),
            words=len(tried.words),
            missing_signs=cells - tried.values.count() - len(tried.words),
            values=frozenset(few_values(tried.values, _FEW_CODES)),
            spellings=frozenset(few_values(tried.text.gather(tried.words), _FEW_WORDS)),
            categorical=tried.are_codes(),
            quoted=typed_on_purpose,
        )

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.cells + other.cells,
            self.dates + other.dates,
            self.numbers + other.numbers,
            self.words + other.words,
            self.missing_signs + other.missing_signs,
            self.values if len(self.values) > _FEW_CODES else self.values | other.values,
            self.spellings if len(self.spellings) > _FEW_WORDS else self.spellings | other.spellings,
            self.categorical or other.categorical,
            self.quoted or other.quoted,
            self.measured or other.measured,
        )

    @property
    def has_stray_words(self) -> bool:
        """Whether this looks like numbers with a few words in them, rather than like levels."""
        if self.kind == "date" or self.categorical or not 0 < self.words <= self.numbers:
            return False
        rare = self.words <= max(2, self.numbers // 50)
        return rare or (len(self.values) > _FEW_CODES and len(self.spellings) <= _FEW_WORDS)

    @property
    def kind(self) -> Kind:
        """The type."""
        if self.dates and not self.measured and self.dates >= 0.9 * (self.cells - self.missing_signs):
            return "date"
        if self.categorical or self.words or (self.missing_signs and not self.numbers):
            return "category"
        # A few whole numbers that their source typed as text are codes.
        few = self.quoted and 0 < len(self.values) <= _FEW_CODES
        return "category" if few and all(value % 1 == 0 for value in self.values) else "number"
