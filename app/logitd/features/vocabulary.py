"""The sparse columns of a wide model, held in a few arrays, and the encoding of cells by them."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from logitd.arrays import Array, Indices
from logitd.features.kinds import SparseFeature
from logitd.features.words import cutter
from logitd.sparse import Sparse
from logitd.tables.rows import Text

Keys = NDArray[np.uint64]
Cell = tuple[list[int], Mapping[str, float]]
"""The keys of a cell's terms, and what each term counts for."""
FEWEST_ROWS_OF_A_WORD = 2
LONGEST_CELL = 1_000_000
END = "\0"
"""What ends each of `Names`. No term holds it."""


class Names(NamedTuple):
    """Many strings, without an object for each."""

    text: NDArray[np.uint8]
    ends: Indices

    @classmethod
    def of(cls, names: Iterable[str]) -> "Names":
        """Take strings, each of which may be several that `END` parts."""
        return cls.of_bytes(np.frombuffer(END.join([*names, ""]).encode(), np.uint8))

    @classmethod
    def of_bytes(cls, text: NDArray[np.uint8]) -> "Names":
        """Take what `text` was."""
        return cls(text, np.flatnonzero(text == 0) + 1)

    def take(self, places: Indices) -> "Names":
        """Select some."""
        ends = self.ends[places]
        lengths = ends - np.where(places > 0, self.ends[places - 1], 0)
        new_ends = lengths.cumsum()
        return Names(self.text[(ends - new_ends).repeat(lengths) + np.arange(lengths.sum())], new_ends)

    def listed(self) -> list[str]:
        """Return them as strings."""
        return self.text.tobytes().decode().split(END)[:-1]


class Vocabulary(NamedTuple):
    """Every sparse feature's terms, in the order of their keys. A vector's are its columns, and have no keys."""

    keys: Keys
    """A 64-bit hash of each term with its feature's name."""
    names: Names
    owners: NDArray[np.int16]
    """Each term's feature, by its place among the sparse ones in the order of their names."""
    idf: Array
    shares: Array
    """The share of the training rows that have each term."""
    means: Array

    @classmethod
    def of_vector(cls, shares: Array, means: Array) -> "Vocabulary":
        """Describe the columns of a sparse matrix."""
        return cls(np.zeros(0, np.uint64), Names.of([]), np.zeros(len(means), np.int16), np.zeros(0), shares, means)

    @property
    def size(self) -> int:
        """The number of terms."""
        return len(self.owners)

    def terms(self, columns: Indices) -> list[str]:
        """Spell some terms. A vector's are x1, x2, ..., as an array's columns are."""
        return (
            self.names.take(columns).listed() if len(self.keys) else [f"x{column + 1}" for column in columns.tolist()]
        )


def keys_of(feature: str, terms: Iterable[str]) -> Keys:
    """Hash a feature's terms."""
    return np.array(_hashes(terms, _seed(feature)), np.uint64)


def _seed(feature: str) -> int:
    return xxh3_64_intdigest(feature.encode())


def _hashes(terms: Iterable[str], seed: int) -> list[int]:
    return [*map(xxh3_64_intdigest, map(str.encode, terms), repeat(seed))]


class Counted(NamedTuple):
    """The terms in each distinct cell of each sparse feature, end to end."""

    keys: Keys
    places: Indices | None
    """Each entry's place among `keys`, unless they are in step."""
    counts: Array
    lengths: Indices
    """How many entries each cell has."""
    owners: Indices
    """Each cell's feature."""
    cells: Indices | None
    """Each row's cell of each feature, unless the cells are in that order already."""

    def with_each_key_once(self) -> "Counted":
        """Sort the keys, which makes looking up many several times as fast."""
        keys, places = np.unique(self.keys, return_inverse=True)
        return self._replace(keys=keys, places=places)


class TermCounter:
    """Cuts up the cells of some features."""

    def __init__(self, features: Sequence[SparseFeature]) -> None:
        self._cutters = [(cutter(feature), _seed(feature.name)) for feature in features]

    def cut(self, owner: int, cell: str | None) -> Cell:
        """Cut up one cell. One that is too long has no terms."""
        cut, seed = self._cutters[owner]
        terms = cut(cell.replace(END, " ") if cell and len(cell) <= LONGEST_CELL else "")
        return _hashes(terms, seed), terms

    def count(self, texts: Sequence[Text], names: list[str] | None = None) -> Counted:
        """Count the terms. Each cell's are added to any `names`."""
        keys, counts, lengths, owners = array("Q"), array("d"), array("q"), array("q")
        for owner, text in enumerate(texts):
            owners.extend([owner] * len(text.values))
            for cell in text.values:
                hashes, terms = self.cut(owner, cell)
                keys.fromlist(hashes)
                counts.fromlist([*terms.values()])
                lengths.append(len(terms))
                if names is not None and terms:
                    names.append(END.join(terms))
        cells = None
        if any(text.codes is not None for text in texts) or len(lengths) > len(texts) > 1:
            firsts = accumulate((len(text.values) for text in texts), initial=0)
            cells = np.column_stack([first + text.row_codes() for first, text in zip(firsts, texts, strict=False)])
        return Counted(np.asarray(keys), None, np.asarray(counts), np.asarray(lengths), np.asarray(owners), cells)


class TermWeigher:
    """Turns counted terms into a model's sparse columns."""

    def __init__(self, features: Sequence[SparseFeature], vocabulary: Vocabulary) -> None:
        self._vocabulary, self._unit_length = vocabulary, [feature.unit_length for feature in features]

    def weigh(self, counted: Counted) -> tuple[Sparse, Indices]:
        """Return the rows, and how many of each cell's terms are known."""
        vocabulary, cells = self._vocabulary, len(counted.lengths)
        columns = vocabulary.keys.searchsorted(counted.keys)
        known = vocabulary.keys.take(columns, mode="clip") == counted.keys
        if counted.places is not None:
            columns, known = columns.take(counted.places), known.take(counted.places)
        columns, cell_of = columns[known], np.arange(cells).repeat(counted.lengths)[known]
        values = counted.counts[known] * vocabulary.idf.take(columns)
        if any(self._unit_length):
            squares = np.bincount(cell_of, values * values, cells)
            values /= np.sqrt(np.where(np.take(self._unit_length, counted.owners), squares, 1.0)).take(cell_of)
        by_cell = Sparse.of_lengths(lengths := np.bincount(cell_of, minlength=cells), columns, values, vocabulary.size)
        by_row = by_cell if counted.cells is None else by_cell.take(counted.cells.ravel())
        return Sparse(by_row.starts[:: len(self._unit_length)].copy(), *by_row[1:]), lengths

    def weigh_row(self, cells: Sequence[Cell]) -> tuple[Sparse, list[int]]:
        """The same for one row, in plain floats, which round alike and cost a fraction of arrays."""
        vocabulary = self._vocabulary
        keys, idf, last = vocabulary.keys.data, vocabulary.idf.data, len(vocabulary.keys) - 1
        columns, values, known = [], [], []
        for (hashes, terms), unit_length in zip(cells, self._unit_length, strict=True):
            own, squares = [], 0.0
            if len(hashes) == 1:  # a level, for which a call of NumPy costs more than the search
                places = [bisect_left(keys, hashes[0])]
            else:
                places = vocabulary.keys.searchsorted(np.array(hashes, np.uint64)).tolist()
            for count, key, column in zip(terms.values(), hashes, places, strict=True):
                if column <= last and keys[column] == key:
                    columns.append(column)
                    own.append(value := count * idf[column])
                    squares += value * value
            length = math.sqrt(squares) if unit_length else 1.0
            values += [value / length for value in own]
            known.append(len(own))
        return Sparse(np.array([0, len(values)]), np.array(columns, np.intp), np.array(values), vocabulary.size), known
