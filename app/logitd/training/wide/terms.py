"""Learns a vocabulary from all the rows, and gives them their sparse columns. The outcomes play no part in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices, totals_by
from logitd.errors import InvalidCellsError, InvalidInputError, listed
from logitd.features.counting import Counted, count_terms, weigh
from logitd.features.encoder import Findings, check_cells
from logitd.features.kinds import SparseFeature
from logitd.features.vocabulary import FEWEST_ROWS_OF_A_WORD, Keys, Names, Vocabulary
from logitd.parallel import map_blocks
from logitd.settings import Settings
from logitd.sparse import Sparse
from logitd.training.examples import Examples, Pieces, Tally


class Encoded(NamedTuple):
    """Sparse features, and rows that have their columns."""

    features: list[SparseFeature]
    vocabulary: Vocabulary
    data: Pieces[Examples]


class _Cut(NamedTuple):
    """Rows whose cells have been cut into terms."""

    examples: Examples
    counted: Counted


def _cut(features: Sequence[SparseFeature], examples: Examples) -> _Cut:
    findings = Findings()
    for feature, text in zip(features, examples.rows.bags, strict=True):
        check_cells(feature, text, findings)
    if findings.faults:
        with examples.naming_rows():
            raise InvalidCellsError(findings.faults)
    return _Cut(examples, count_terms(features, examples.rows.bags))


@dataclass(frozen=True, eq=False)
class _Frequencies:
    """How many rows have each term. They add up over pieces."""

    keys: Keys
    owners: Indices
    rows: Array

    @classmethod
    def of(cls, cut: _Cut) -> "_Frequencies":
        counted, copies, cells = cut.counted, cut.examples.copies, cut.counted.cells
        by_cell = np.bincount(
            cells.ravel(), None if copies is None else copies.repeat(cells.shape[1]), len(counted.lengths)
        )
        rows = totals_by(counted.places, by_cell.astype(float).repeat(counted.lengths), len(counted.keys))
        owners = np.empty(len(counted.keys), np.intp)
        owners[counted.places] = counted.owners.repeat(counted.lengths)
        return cls(counted.keys, owners, rows)

    def __add__(self, other: "_Frequencies") -> "_Frequencies":
        keys, firsts, places = np.unique(np.append(self.keys, other.keys), return_index=True, return_inverse=True)
        return _Frequencies(
            keys, np.append(self.owners, other.owners)[firsts], totals_by(places, np.append(self.rows, other.rows))
        )


@dataclass(frozen=True, eq=False)
class _Spellings:
    """The names of some keys. They add up over pieces."""

    keys: Keys
    names: Names

    @classmethod
    def of(cls, wanted: Keys, cut: _Cut) -> "_Spellings":
        found = wanted.take(wanted.searchsorted(cut.counted.keys), mode="clip") == cut.counted.keys
        return cls(cut.counted.keys[found], cut.counted.names.take(cut.counted.named_at[found]))

    def __add__(self, other: "_Spellings") -> "_Spellings":
        keys, firsts = np.unique(np.append(self.keys, other.keys), return_index=True)
        return _Spellings(keys, Names.of_bytes(np.append(self.names.text, other.names.text)).take(firsts))


def with_sparse_columns(
    features: list[SparseFeature], data: Pieces[Examples], counts: Tally, settings: Settings, least_width: int
) -> Encoded:
    """Encode the rows once, for every fit to come. `features` are in the order of their names."""
    rows, weight = float(counts.copies.sum()), float(counts.weights.sum())
    if features[0].type == "vector":
        settings.check_vocabulary(width := max(least_width, *data.total(lambda examples: [_sparse(examples).width])))
        data = data.map(partial(_resized, width))
        vocabulary = Vocabulary.of_vector(data.total(partial(_column_sums, of_rows=True)) / rows, np.zeros(width))
    else:
        cuts = data.kept(partial(_cut, features))
        vocabulary = _vocabulary(features, cuts, rows, settings)
        data = cuts.kept(partial(_weighed, features, vocabulary))
    sizes = np.bincount(vocabulary.owners, minlength=len(features)).tolist()
    features = [feature.model_copy(update={"terms": size}) for feature, size in zip(features, sizes, strict=True)]
    return Encoded(features, vocabulary._replace(means=data.total(_column_sums) / weight), data)


def _vocabulary(features: list[SparseFeature], cuts: Pieces[_Cut], rows: float, settings: Settings) -> Vocabulary:
    found = cuts.total(_Frequencies.of)
    is_text = np.array([feature.type == "text" for feature in features])[found.owners]
    kept = np.flatnonzero(found.rows > is_text * (FEWEST_ROWS_OF_A_WORD - 0.5))
    settings.check_vocabulary(len(kept))
    if not len(kept):
        names = listed([feature.name for feature in features])
        raise InvalidInputError(
            f"In {names} there is no label, and no word that two rows share; leave it out.", "no_features"
        )
    keys, idf = found.keys[kept], np.where(is_text, np.log((1 + rows) / (1 + found.rows)) + 1, 1.0)[kept]
    names_found = cuts.total(partial(_Spellings.of, keys)).names
    return Vocabulary(keys, names_found, found.owners[kept].astype(np.int16), idf, found.rows[kept] / rows, np.zeros(0))


def _sparse(examples: Examples) -> Sparse:
    assert examples.rows.sparse is not None
    return examples.rows.sparse


def _resized(width: int, examples: Examples) -> Examples:
    return replace(examples, rows=examples.rows._replace(sparse=_sparse(examples).resized(width)))


def _weighed(features: Sequence[SparseFeature], vocabulary: Vocabulary, cut: _Cut) -> Examples:
    return replace(cut.examples, rows=cut.examples.rows._replace(sparse=weigh(features, vocabulary, cut.counted)[0]))


def _column_sums(examples: Examples, *, of_rows: bool = False) -> Array:
    """Add up each column's weighted values; or, `of_rows`, count the rows that have one."""
    weights = examples.copies if of_rows else examples.weights

    def of_block(rows: slice) -> Array:
        own = _sparse(examples).take(rows)
        values = np.broadcast_to(1.0, len(own.values)) if of_rows else None
        return own.transpose_times(np.ones(own.height) if weights is None else weights[rows], values)

    return np.asarray(sum(map_blocks(of_block, _sparse(examples).blocks())))
