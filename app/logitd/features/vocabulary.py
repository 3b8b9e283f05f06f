"""The sparse columns of a wide model, held in a few arrays."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from logitd.arrays import Array, Indices, places_of_runs

Keys = NDArray[np.uint64]
FEWEST_ROWS_OF_A_WORD = 2
LONGEST_CELL = 1_000_000
END = "\0"
"""What ends each of `Names`. No term holds it."""
term_key = xxh3_64_intdigest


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
        return Names(self.text[places_of_runs(ends, lengths)], lengths.cumsum())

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


def seed_of(feature: str) -> int:
    """Return what sets a feature's keys apart from those of the same terms in another."""
    return term_key(feature.encode())


def hashed(terms: Iterable[bytes], seed: int) -> Iterator[int]:
    """Give each term's key."""
    return map(term_key, terms, repeat(seed))


def term_keys(feature: str, terms: Iterable[str]) -> Keys:
    """Return the keys of a feature's terms."""
    return np.fromiter(hashed(map(str.encode, terms), seed_of(feature)), np.uint64)
