"""Decoded rows: one float64 block and some text columns. Every format ends here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from logitd.arrays import Array, Indices, take_rows
from logitd.errors import listed
from logitd.sparse import Sparse, taken_rows
from logitd.tables.spelling import level_text

LIST_MARK = "\x1f"
"""What comes before each label of a list, once that is text."""
LISTS = (list, tuple, set, np.ndarray)
VECTOR = "x"
"""The name of the column that holds a sparse matrix's rows."""
NOT_A_ROW = "a row must be an object of named values, or an array of values by position"


class Text(NamedTuple):
    """A text column. Row i holds `values[codes[i]]`, or `values[i]` if there are no codes. None is a null."""

    values: Sequence[str | None]
    codes: Indices | None = None

    def per_row(self, per_value: Sequence[int] | Indices) -> Indices:
        """Spread one integer per entry of `values` over the rows."""
        integers = np.asarray(per_value, dtype=np.intp)
        return integers if self.codes is None else integers.take(self.codes)

    def row_codes(self) -> Indices:
        """Return each row's place among `values`."""
        return np.arange(len(self.values)) if self.codes is None else self.codes

    def take(self, rows: slice | Indices) -> "Text":
        """Select rows."""
        return Text(self.values, self.row_codes()[rows])

    def compact(self) -> "Text":
        """Forget the values that no row has."""
        used, codes = np.unique(self.row_codes(), return_inverse=True)
        return Text([self.values[place] for place in used.tolist()], codes)

    @staticmethod
    def joined(parts: Sequence["Text"]) -> "Text":
        """Put parts together, with each value once."""
        places: dict[str | None, int] = {}
        codes = [part.per_row([places.setdefault(value, len(places)) for value in part.values]) for part in parts]
        return Text(list(places), np.concatenate(codes))

    def cell(self, row: int) -> str | None:
        """Return one row's value."""
        return self.values[row if self.codes is None else int(self.codes[row])]

    def totals(self, weights: Array | None) -> dict[str | None, float]:
        """Add up the weight of each value that occurs."""
        codes = self.row_codes()
        totals: dict[str | None, float] = {}
        for value, total in zip(self.values, np.bincount(codes, weights, len(self.values)).tolist(), strict=True):
            if total:
                totals[value] = totals.get(value, 0) + total
        return totals


class Rows(NamedTuple):
    """The columns of a `Signature`, in its order. NaN is a null."""

    numbers: Array
    texts: Sequence[Text]
    bags: Sequence[Text] = ()
    """The cells of the sparse features."""
    sparse: Sparse | None = None
    """The sparse columns themselves: a matrix as it was given, or `bags` once training has encoded them."""

    def take(self, rows: slice | Indices) -> "Rows":
        """Select rows."""
        texts, bags = ([text.take(rows) for text in own] for own in (self.texts, self.bags))
        return Rows(take_rows(self.numbers, rows), texts, bags, taken_rows(self.sparse, rows))

    def gap_counts(self, copies: Array | None) -> Array:
        """Count the gaps in each number, and then in each text."""
        nulls, totals = np.isnan(self.numbers), (text.totals(copies) for text in self.texts)
        blanks = [sum(count for value, count in own.items() if not (value or "").strip()) for own in totals]
        return np.append(nulls.sum(axis=0) if copies is None else copies @ nulls, blanks)

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        """Put parts together."""
        texts = [Text.joined(own) for own in zip(*(part.texts for part in parts), strict=True)]
        bags = [Text.joined([*map(Text.compact, own)]) for own in zip(*(part.bags for part in parts), strict=True)]
        sparse = Sparse.joined([part.sparse for part in parts])
        return Rows(np.concatenate([part.numbers for part in parts]), texts, bags, sparse)


Getter = Callable[[Any], Sequence[Any]]


def joined_labels(labels: Iterable[Any]) -> str:
    """Write a list as one cell."""
    return "".join(LIST_MARK + (level_text(label) or "") for label in labels)


def _getter(keys: Sequence[str] | Sequence[int]) -> Getter:
    if len(keys) > 1:
        return itemgetter(*keys)
    return (lambda row: (row[keys[0]],)) if keys else (lambda row: ())


@dataclass(frozen=True)
class Signature:
    """The columns that a model reads, with their types, so that a reader never has to guess them."""

    entries: tuple[str, ...]
    """Every column of a row that is given by position, used or not."""
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    levels_like_gaps: frozenset[str] = frozenset()
    """The levels, of features that take no null, which a reader might otherwise take for one."""
    bags: tuple[str, ...] = ()
    """The sparse features that are made from text. A reader is asked for them among `texts`."""
    lists: frozenset[str] = frozenset()
    """The texts whose cells may be lists."""
    vector: int = 0
    """The width of the sparse matrix that a model takes in place of columns."""

    @cached_property
    def used(self) -> tuple[str, ...]:
        """The numbers, then the texts."""
        return self.numbers + self.texts

    @cached_property
    def names_used(self) -> frozenset[str]:
        """`used`, as a set."""
        return frozenset(self.used)

    @cached_property
    def positions(self) -> list[int]:
        """Where the used columns are among the entries."""
        position = {name: index for index, name in enumerate(self.entries)}
        return [position[name] for name in self.used]

    @cached_property
    def getters(self) -> dict[type, tuple[Getter, Getter]]:
        """For each type of row, the functions that pick its numbers and its texts."""
        count = len(self.numbers)
        by_position = _getter(self.positions[:count]), _getter(self.positions[count:])
        return {dict: (_getter(self.numbers), _getter(self.texts)), list: by_position}

    def wrong_length(self, length: int) -> str:
        """Describe a row by position that has the wrong length."""
        return f"it has {length} values but the model takes {len(self.entries)}: {listed(self.entries)}"
