"""Describes the training rows' distributions, against which drift and a retrain are judged."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from logitd.arrays import Array, Indices, Mask
from logitd.features.schema import Schema
from logitd.features.vocabulary import FEWEST_ROWS_OF_A_WORD
from logitd.model.report import Bins, Profile
from logitd.regression.blocks import Block
from logitd.sparse import Sparse

_TENTHS = np.arange(1, 10) / 10
_TENTHS_AND_TAILS = np.array([0.02, *_TENTHS, 0.98])
_FEWEST_FOR_TAILS = 500
_FENCE = 1.0
SPARSE_BINS, _COMMON_ROWS = 32, 50
# A value that fills this share of the rows, and a few of them at least, gets a bin of its own.
_POINT_MASS, _FEWEST_IN_A_MASS = 0.05, 5


def _effective_rows(weights: Array | None, factors: Array | None, rows: int) -> float:
    """Count the unweighted rows that would be as informative."""
    if weights is None:
        return rows
    return float(weights.sum() if factors is None else weights.sum() ** 2 / (weights @ factors))


def bins_of(values: Array, edges: Array) -> Indices:
    """Return each value's place among the shares of `Bins`."""
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))


def profile(schema: Schema, numbers: Array, probabilities: Array, sample: Block, rows: float) -> Profile:
    """Describe a sample of the training rows. The shares of a category's levels are in its feature."""
    columns = np.vstack([numbers.T, probabilities])
    *features, score = (_bins(*pair, sample.weights) for pair in zip(columns, np.sort(columns, axis=1), strict=True))
    by_name = dict(zip(schema.signature.numbers, features, strict=True))
    sampled = _effective_rows(sample.weights, sample.factors, len(numbers))
    described: Profile = {"rows": rows, "sampled_rows": sampled, "numbers": by_name, "score": score}
    if (sparse := sample.design.sparse) is not None and schema.vocabulary is not None:
        weights = sample.weighted(np.ones(sparse.height))
        weights, names = weights / weights.sum(), [feature.name for feature in schema.sparse]
        shares = (np.bincount(own, weights, SPARSE_BINS).tolist() for own in sparse_bins(schema, sparse, rows))
        # Good and Turing: a new row lacks known terms about as often as one here has only the rarest.
        is_text = np.array([feature.type == "text" for feature in schema.sparse]).take(schema.vocabulary.owners)
        alone = (
            sparse_bins(
                schema,
                sparse,
                rows,
                schema.vocabulary.shares * rows > 0.5 + np.where(is_text, FEWEST_ROWS_OF_A_WORD, 1),
            )
            == 0
        )
        described["sparse"] = dict(zip(names, shares, strict=True))
        described["unseen"] = dict(zip(names, (alone @ weights).tolist(), strict=True))
    return described


def sparse_bins(schema: Schema, sparse: Sparse, training_rows: float, counting: Mask | bool = True) -> Indices:
    """Bin rows for each sparse feature: 0 with no known term, 1 with no common one, else by the rarest of those."""
    assert schema.vocabulary is not None
    bins = np.zeros((len(schema.sparse), sparse.height), np.intp)
    cells = schema.vocabulary.owners.take(sparse.indices).astype(np.intp) * sparse.height + sparse.entry_rows()
    np.maximum.at(
        bins.ravel(), cells, (_term_bins(schema, training_rows) * counting).take(sparse.indices).astype(np.intp)
    )
    return bins


@lru_cache(maxsize=4)
def _term_bins(schema: Schema, training_rows: float) -> NDArray[np.int8]:
    vocabulary = schema.vocabulary
    assert vocabulary is not None
    bins, common = np.ones(vocabulary.size, np.int8), SPARSE_BINS - 2
    for owner in range(len(schema.sparse)):
        # Among rarer terms the commonest are the luckiest, and would be less common in any other rows.
        columns = np.flatnonzero((vocabulary.owners == owner) & (vocabulary.shares * training_rows >= _COMMON_ROWS))
        columns = columns[np.argsort(-vocabulary.shares[columns], kind="stable")[:common]]
        bins[columns] = np.arange(len(columns)) + 2
    return bins


def distribution(values: Array, weights: Array | None) -> Bins:
    """Describe one column."""
    return _bins(values, np.sort(values), weights)


def _bins(column: Array, ordered: Array, weights: Array | None) -> Bins:
    known = ordered[: ordered.searchsorted(np.nan)]
    edges = _edges(known)
    if weights is None:
        ends = [0, *known.searchsorted(edges, "right").tolist(), len(known), len(column)]
        return {"edges": edges, "shares": [(end - start) / len(column) for start, end in pairwise(ends)]}
    totals = np.bincount(bins_of(column, np.array(edges)), weights, len(edges) + 2)
    return {"edges": edges, "shares": (totals / totals.sum()).tolist()}


def _edges(ordered: Array) -> list[float]:
    """Give each point mass a bin, and cut the other values at their own quantiles, which a mass would swallow."""
    span = max(int(_POINT_MASS * len(ordered)), _FEWEST_IN_A_MASS) - 1
    edges: list[float] = []
    if (repeats := ordered[span:] == ordered[:-span]).any():
        repeated = ordered[span:][repeats]
        masses = repeated[np.append(True, repeated[1:] != repeated[:-1])]
        edges = [*masses.tolist(), *np.nextafter(masses, -np.inf).tolist()]
        starts, ends = [0, *ordered.searchsorted(masses, "right").tolist()], ordered.searchsorted(masses).tolist()
        ordered = np.concatenate([ordered[start:end] for start, end in zip(starts, [*ends, None], strict=True)])
    if len(ordered):
        cuts = _TENTHS_AND_TAILS if len(ordered) >= _FEWEST_FOR_TAILS else _TENTHS
        edges += (quantiles := ordered[(cuts * len(ordered)).astype(np.intp)].tolist())
        # A stray code in training stretches the range, and would hide many more of its kind in the outer bin.
        reach = _FENCE * (quantiles[-1] - quantiles[0])
        edges += [fence for fence in (quantiles[0] - reach, quantiles[-1] + reach) if ordered[0] < fence < ordered[-1]]
    return sorted(set(edges))
