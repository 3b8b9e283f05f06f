"""Counts the terms in the cells of sparse features, and weighs them by a vocabulary."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices
from logitd.features.kinds import SparseFeature
from logitd.features.vocabulary import END, LONGEST_CELL, Keys, Names, Vocabulary, hashed, seed_of, term_key
from logitd.features.words import Cutter
from logitd.sparse import Sparse
from logitd.tables.rows import Text

_BUCKET_BITS = 16


class Counted(NamedTuple):
    """The terms in each distinct cell of each sparse feature: one entry for each, as they first occur."""

    keys: Keys
    """Sorted, and each once."""
    names: Names
    named_at: Indices
    """Each key's place among `names`."""
    places: Indices
    """Each entry's place among `keys`."""
    counts: Array
    lengths: Indices
    """How many entries each cell has."""
    owners: Indices
    """Each cell's feature."""
    cells: Indices
    """Each row's cell of each feature."""


class _Runs(NamedTuple):
    """Every run of one length in one feature's cells."""

    spellings: list[bytes]
    places: Indices
    """Each run's place among `spellings`."""
    cells: Indices


def _tokens(cutter: Cutter, cell: str | None) -> list[str]:
    """A cell that is too long has none."""
    return cutter.tokens(cell.replace(END, " ") if cell and len(cell) <= LONGEST_CELL else "")


def _runs(cutter: Cutter, cells: Sequence[str | None]) -> Iterator[_Runs]:
    """Tokens are numbered, so that a run is spelt once however often it occurs."""
    numbers, lengths, found = defaultdict[str, int](count().__next__), [], list[int]()
    for cell in cells:
        found += map(numbers.__getitem__, own := _tokens(cutter, cell))
        lengths.append(len(own))
    tokens, words = np.fromiter(found, np.intp), [*map(str.encode, numbers)]
    runs = _Runs(words, tokens, cell_of := np.arange(len(cells)).repeat(lengths))
    ends, goes_on = np.arange(len(tokens)), np.append(cell_of[1:] == cell_of[:-1], False)
    for length in range(1, cutter.run_lengths.stop):
        if length > 1:
            ends = ends[grows := goes_on[ends]] + 1
            codes, places = np.unique(runs.places[grows] * len(words) + tokens[ends], return_inverse=True)
            heads, tails = np.divmod(codes, max(len(words), 1))
            parts = np.array(runs.spellings, object)[heads].tolist(), np.array(words, object)[tails].tolist()
            runs = _Runs([*map(b" ".join, zip(*parts, strict=True))], places, cell_of[ends])
        if length in cutter.run_lengths:
            yield runs


def _each_once(cells: Indices, terms: Indices) -> tuple[Indices, Indices, Indices]:
    """Order occurrences by cell, and keep the first of each term in a cell, with how many there were."""
    order = cells.argsort(kind="stable")
    cells, terms, repeats = cells[order], terms[order], np.zeros(len(order), np.intp)
    _, firsts, counts = np.unique(cells << 32 | terms, return_index=True, return_counts=True)
    repeats[firsts] = counts
    kept = np.flatnonzero(repeats)
    return cells[kept], terms[kept], repeats[kept]


def count_terms(features: Sequence[SparseFeature], texts: Sequence[Text]) -> Counted:
    """Count the terms in a column of cells for each feature."""
    cutters, firsts = [*map(Cutter.of, features)], [*accumulate((len(text.values) for text in texts), initial=0)]
    spellings, hashes, places, cells = list[bytes](), [], [], []
    for feature, cutter, text, first in zip(features, cutters, texts, firsts, strict=False):
        for runs in _runs(cutter, text.values):
            hashes.append(np.fromiter(hashed(runs.spellings, seed_of(feature.name)), np.uint64))
            places.append(runs.places + len(spellings))
            cells.append(runs.cells + first)
            spellings += runs.spellings
    keys, ranks = np.unique(np.concatenate(hashes), return_inverse=True)
    cell_of, found, repeats = _each_once(np.concatenate(cells), ranks[np.concatenate(places)])
    counts = np.empty(len(found))
    ends = cell_of.searchsorted(firsts).tolist()
    for cutter, own in zip(cutters, map(slice, ends, ends[1:]), strict=True):
        counts[own] = np.fromiter(map(cutter.worth, range(1, repeats[own].max(initial=1) + 1)), float)[repeats[own] - 1]
    named_at = np.empty(len(keys), np.intp)
    named_at[ranks] = np.arange(len(ranks))
    return Counted(
        keys=keys,
        names=Names.of_bytes(np.frombuffer(END.encode().join([*spellings, b""]), np.uint8)),
        named_at=named_at,
        places=found,
        counts=counts,
        lengths=np.bincount(cell_of, minlength=firsts[-1]),
        owners=np.arange(len(texts)).repeat(np.diff(firsts)),
        cells=np.column_stack([first + text.row_codes() for first, text in zip(firsts, texts, strict=False)]),
    )


def weigh(features: Sequence[SparseFeature], vocabulary: Vocabulary, counted: Counted) -> tuple[Sparse, Indices]:
    """Return the rows of a model's sparse columns, and how many of each cell's terms are known."""
    cells, unit_length = len(counted.lengths), [feature.unit_length for feature in features]
    columns = vocabulary.keys.searchsorted(counted.keys)
    known = (vocabulary.keys.take(columns, mode="clip") == counted.keys).take(counted.places)
    columns, cell_of = columns.take(counted.places[known]), np.arange(cells).repeat(counted.lengths)[known]
    values = counted.counts[known] * vocabulary.idf.take(columns)
    if any(unit_length):
        squares = np.bincount(cell_of, values * values, cells)
        values /= np.sqrt(np.where(np.take(unit_length, counted.owners), squares, 1.0)).take(cell_of)
    by_cell = Sparse.of_lengths(lengths := np.bincount(cell_of, minlength=cells), columns, values, vocabulary.size)
    by_row = by_cell.take(counted.cells.ravel())
    return Sparse(by_row.starts[:: len(features)].copy(), *by_row[1:]), lengths


class CellWeigher:
    """Counts and weighs one cell in plain floats, which round as arrays do and cost a fraction of them."""

    def __init__(self, feature: SparseFeature, vocabulary: Vocabulary) -> None:
        self._cutter, self._seed, self._unit_length = Cutter.of(feature), seed_of(feature.name), feature.unit_length
        self._array, self._keys, self._idf = vocabulary.keys, vocabulary.keys.data, vocabulary.idf.data
        # Keys are spread evenly, so their first bits say where to look.
        self._shift = 64 - min(len(vocabulary.keys).bit_length(), _BUCKET_BITS)
        firsts = np.arange(2 ** (64 - self._shift), dtype=np.uint64) << np.uint64(self._shift)
        self._buckets = np.append(vocabulary.keys.searchsorted(firsts), len(vocabulary.keys)).astype(np.int32).data

    def level(self, cell: str) -> int:
        """Return the column of a category's level, or raise KeyError."""
        (token,) = self._cutter.tokens(cell)
        bucket = (key := term_key(token.encode(), self._seed)) >> self._shift
        column = bisect_left(self._keys, key, self._buckets[bucket], end := self._buckets[bucket + 1])
        if column == end or self._keys[column] != key:
            raise KeyError(cell)
        return column

    def terms(self, cell: str | None) -> dict[int, float]:
        """Return the value in the column of each known term."""
        cutter, keys, idf = self._cutter, self._keys, self._idf
        tokens, terms = [*map(str.encode, _tokens(cutter, cell))], list[bytes]()
        for length in cutter.run_lengths:
            terms += map(b" ".join, zip(*[tokens[at:] for at in range(length)], strict=False)) if length > 1 else tokens
        hashes, end = [*hashed(terms, self._seed)], len(keys)
        values, repeats = dict[int, float](), dict[int, int]()
        for key, column in zip(hashes, self._array.searchsorted(np.array(hashes, np.uint64)).tolist(), strict=True):
            if column in values and keys[column] == key:
                repeats[column] = repeats.get(column, 1) + 1
                values[column] = cutter.worth(repeats[column]) * idf[column]
            elif column < end and keys[column] == key:
                values[column] = idf[column]
        if not self._unit_length:
            return values
        squares = 0.0
        for value in values.values():
            squares += value * value
        length_of_row = math.sqrt(squares)
        return {column: value / length_of_row for column, value in values.items()}
