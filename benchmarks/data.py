"""Seeded tables, and the loss by which fits of them are compared."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from logitd.arrays import Array

_NEIGHBOUR_CORRELATION = 0.9


def correlated(rows: int, columns: int, seed: int, event_rate: float = 0.35) -> tuple[Array, Array]:
    """Draw correlated columns of very different scales and means, and 0/1 outcomes from a logistic model of them."""
    random = np.random.default_rng(seed)
    distances = np.abs(np.subtract.outer(np.arange(columns), np.arange(columns)))
    features = random.standard_normal((rows, columns)) @ np.linalg.cholesky(_NEIGHBOUR_CORRELATION**distances).T
    outcomes = _outcomes(features @ random.standard_normal(columns), random, event_rate)
    features += random.uniform(-3, 3, columns)
    features *= 10 ** random.uniform(-1, 3, columns)
    return features, outcomes


def independent(rows: int, columns: int, seed: int) -> tuple[Array, Array]:
    """Draw independent standard normal columns, and outcomes."""
    random = np.random.default_rng(seed)
    features = random.standard_normal((rows, columns))
    return features, _outcomes(features @ random.standard_normal(columns), random)


def mixed(rows: int, numbers: int, level_counts: Sequence[int], seed: int) -> tuple[pd.DataFrame, Array]:
    """Draw correlated numbers, then a category for each count of levels, and outcomes that depend on them all."""
    features, _ = correlated(rows, numbers, seed)
    random, frame = np.random.default_rng([seed, 1]), pd.DataFrame(features, columns=column_names(numbers))
    signal = features @ (random.standard_normal(numbers) / features.std(axis=0))
    for number, count in enumerate(level_counts, 1):
        codes = random.integers(count, size=rows)
        frame[f"c{number}"] = pd.Categorical.from_codes(codes, [f"level{level}" for level in range(count)])
        signal += random.normal(0, 0.5, count)[codes]
    return frame, _outcomes(signal, random)


def _outcomes(signal: Array, random: np.random.Generator, event_rate: float = 0.35) -> Array:
    latent = 2 * signal / signal.std() - random.logistic(size=len(signal))
    return (latent > np.quantile(latent, 1 - event_rate)).astype(float)


def column_names(columns: int) -> list[str]:
    """Name columns as logitd names those of an array."""
    return [f"x{number}" for number in range(1, columns + 1)]


def mean_loss(probabilities: Array, outcomes: Array) -> float:
    """Return the mean negative log-likelihood."""
    return float(-np.log(np.where(outcomes == 1, probabilities, 1 - probabilities)).mean())


def curved(rows: int, seed: int, pairs: int = 2) -> tuple[Array, Array]:
    """Draw 20 normal, skewed and uniform columns, and outcomes from curves, steps and products of most of them."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((20, rows))
    x[1::4], x[2::4] = np.exp(x[1::4]), random.uniform(-2, 2, (5, rows))
    signal = np.sin(2 * x[0]) + 0.6 * np.log(x[1]) + 0.4 * x[2] ** 2 + 0.5 * x[3] + 0.8 * (x[4] > 0.5) - 1.2
    signal += 0.6 * np.abs(x[6]) - 0.5 * np.minimum(x[5], 2) + 0.3 * x[12]
    for first in range(20 - 2 * pairs, 20, 2):
        left, right = x[first], x[first + 1]
        signal += 0.7 * left * right if first % 4 else 1.2 * (left > 0) * (right > 1)
    return np.ascontiguousarray(x.T), (random.logistic(size=rows) < signal).astype(float)
