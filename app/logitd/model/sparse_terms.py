"""A wide model's sparse coefficients: how they are stored, and which of them are worth naming."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitd.arrays import Array, Indices
from logitd.errors import InvalidInputError
from logitd.features.kinds import SparseFeature
from logitd.features.vocabulary import END, Names, Vocabulary, term_keys
from logitd.model.report import StrongestTerms

_STRONGEST = 25


@dataclass(frozen=True, eq=False)
class SparseTerms:
    """A vocabulary, with a coefficient for each of its terms."""

    vocabulary: Vocabulary
    estimates: Array

    def to_bytes(self) -> bytes:
        """Write them as NumPy's arrays."""
        arrays: Any = self.vocabulary._asdict() | {"names": self.vocabulary.names.text, "estimates": self.estimates}
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "SparseTerms":
        """Read what `to_bytes` wrote."""
        try:
            arrays: Any = dict(np.load(io.BytesIO(data), allow_pickle=False))
            estimates = arrays.pop("estimates")
            return cls(Vocabulary(**arrays | {"names": Names.of_bytes(arrays["names"])}), estimates)
        except (ValueError, EOFError, LookupError, TypeError, zipfile.BadZipFile):
            raise InvalidInputError("The model's sparse terms cannot be read.", "invalid_model") from None

    @classmethod
    def of_lists(
        cls, features: Sequence[SparseFeature], terms: Sequence[Sequence[str]], figures: Array
    ) -> "SparseTerms":
        """Take each feature's terms, and rows of all their estimates, idfs, shares and means."""
        if features[0].type == "vector":
            return cls(Vocabulary.of_vector(figures[2], figures[3]), figures[0])
        keys = np.concatenate([term_keys(feature.name, own) for feature, own in zip(features, terms, strict=True)])
        names, order = Names.of(END.join(own) for own in terms if own), np.argsort(keys)
        if not 0 < len(keys) == len(names.ends) or not np.diff(keys[order]).all():
            raise InvalidInputError("A feature's terms must be there, differ, and hold no null byte.", "invalid_model")
        owners = np.arange(len(terms), dtype=np.int16).repeat([len(own) for own in terms])
        estimates, idf, shares, means = (own[order] for own in figures)
        return cls(Vocabulary(keys[order], names.take(order), owners[order], idf, shares, means), estimates)

    def of_feature(self, owner: int) -> Indices:
        """Return one feature's columns."""
        return np.flatnonzero(self.vocabulary.owners == owner)

    def strongest(self, features: Sequence[SparseFeature]) -> Iterator[StrongestTerms]:
        """Give each feature's highest coefficients and then its lowest, in falling order."""
        for owner, feature in enumerate(features):
            columns = self.of_feature(owner)
            estimates = self.estimates[columns]
            if len(columns) > 2 * _STRONGEST:
                ends = np.argpartition(estimates, [_STRONGEST, -_STRONGEST])
                columns = columns[np.append(ends[:_STRONGEST], ends[-_STRONGEST:])]
            columns = columns[np.argsort(-self.estimates[columns], kind="stable")]
            columns = columns[self.estimates[columns] != 0]
            figures = (own[columns].tolist() for own in (self.estimates, self.vocabulary.shares))
            rows = zip(self.vocabulary.terms(columns), *figures, strict=True)
            yield {
                "feature": feature.name,
                "nonzero": int(np.count_nonzero(estimates)),
                "terms": [{"term": term, "estimate": estimate, "share": share} for term, estimate, share in rows],
            }


def named_estimates(strongest: Sequence[StrongestTerms], *, is_vector: bool) -> list[tuple[str, float]]:
    """Name the strongest terms as a table of coefficients has them."""
    return [
        (row["term"] if is_vector else f"{own['feature']}[{row['term']}]", row["estimate"])
        for own in strongest
        for row in own["terms"]
    ]
