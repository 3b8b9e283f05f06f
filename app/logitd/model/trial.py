"""Some of a new model's training rows, on which it can be compared with a live one. They are never stored."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from logitd.arrays import Array, Indices, drawn_rows, stacked, taken
from logitd.sparse import Sparse
from logitd.tables.rows import Rows, Signature, Text
from logitd.tables.spelling import find_names

_COLUMNS = ("outcomes", "weights", "factors", "groups", "held_out")
_SPARSE = ("starts", "indices", "values")


class Trial(NamedTuple):
    """Rows with their outcomes."""

    signature: Signature
    rows: Rows
    outcomes: Array
    weights: Array | None
    factors: Array | None
    """The part of each weight that comes from sampling."""
    groups: Indices | None
    held_out: Array | None
    """Each row's log-odds from a fit that did not see it, if there was validation."""

    @classmethod
    def joined(cls, parts: Sequence["Trial"]) -> "Trial":
        """Put parts together, as a copy if they are a view of the caller's array."""
        if not parts[1:] and parts[0].rows.numbers.flags.owndata and not (parts[0].rows.bags or parts[0].rows.sparse):
            return parts[0]
        columns: dict[str, Any] = {name: stacked([getattr(part, name) for part in parts]) for name in _COLUMNS}
        return cls(parts[0].signature, Rows.joined([part.rows for part in parts]), **columns)

    def thinned(self, chances: Array, seed: int) -> "Trial":
        """Keep each row with its class's chance, weighted so that the rest stand for all."""
        if chances.min() >= 1:
            return self
        kept = drawn_rows(chances, self.outcomes, seed)
        own = np.minimum(chances, 1.0).take(self.outcomes[kept].astype(np.intp))
        weights, factors = ((1.0 if given is None else given[kept]) / own for given in (self.weights, self.factors))
        groups, held_out = taken(self.groups, kept), taken(self.held_out, kept)
        return Trial(self.signature, self.rows.take(kept), self.outcomes[kept], weights, factors, groups, held_out)

    def rows_for(self, signature: Signature) -> Rows:
        """Give the rows as another model reads them. A column that these lack is null."""
        height = len(self.outcomes)
        numbers = np.full((height, len(signature.numbers)), np.nan)
        for column, found in enumerate(find_names(signature.numbers, self.signature.numbers)):
            if found is not None:
                numbers[:, column] = self.rows.numbers[:, found]
        nulls, columns = Text([None], np.zeros(height, np.intp)), [*self.rows.texts, *self.rows.bags]
        texts, bags = (
            [
                nulls if at is None else columns[at]
                for at in find_names(names, self.signature.texts + self.signature.bags)
            ]
            for names in (signature.texts, signature.bags)
        )
        sparse = self.rows.sparse or Sparse.of_lengths(np.zeros(height), [], [], 0)
        return Rows(numbers, texts, bags, sparse.resized(signature.vector) if signature.vector else None)

    def to_bytes(self) -> bytes:
        """Write the rows for another process."""
        signature, texts, sparse = self.signature, [*self.rows.texts, *self.rows.bags], self.rows.sparse
        names = [signature.entries, signature.numbers, signature.texts, signature.bags]
        words = orjson.dumps([names, [text.values for text in texts], signature.vector])
        arrays = {name: column for name in _COLUMNS if (column := getattr(self, name)) is not None}
        arrays |= {"codes": np.array([text.row_codes() for text in texts])}
        arrays |= dict(zip(_SPARSE, sparse or (), strict=False))
        np.savez(buffer := io.BytesIO(), words=np.frombuffer(words, np.uint8), numbers=self.rows.numbers, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Trial":
        """Read what `to_bytes` wrote."""
        arrays = np.load(io.BytesIO(data), allow_pickle=False)
        names, values, vector = orjson.loads(arrays["words"].tobytes())
        (entries, numbers, texts, bags), columns = map(tuple, names), list(map(Text, values, arrays["codes"]))
        sparse = Sparse._make([*map(arrays.get, _SPARSE), vector]) if vector else None
        rows = Rows(arrays["numbers"], columns[: len(texts)], columns[len(texts) :], sparse)
        return cls(Signature(entries, numbers, texts, bags=bags, vector=vector), rows, *map(arrays.get, _COLUMNS))
