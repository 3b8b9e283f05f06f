"""Seeded tables, and the loss by which fits of them are compared."""

import numpy as np

from logitd.arrays import Array

_NEIGHBOUR_CORRELATION = 0.9


def correlated(rows: int, columns: int, seed: int) -> tuple[Array, Array]:
    """Draw correlated columns of very different scales and means, and 0/1 outcomes from a logistic model of them."""
    random = np.random.default_rng(seed)
    distances = np.abs(np.subtract.outer(np.arange(columns), np.arange(columns)))
    features = random.standard_normal((rows, columns)) @ np.linalg.cholesky(_NEIGHBOUR_CORRELATION**distances).T
    signal = features @ random.standard_normal(columns)
    outcomes = random.logistic(size=rows) < 2 * signal / signal.std() - 1
    features += random.uniform(-3, 3, columns)
    features *= 10 ** random.uniform(-1, 3, columns)
    return features, outcomes.astype(float)


def column_names(columns: int) -> list[str]:
    """Name columns as logitd names those of an array."""
    return [f"x{number}" for number in range(1, columns + 1)]


def mean_loss(probabilities: Array, outcomes: Array) -> float:
    """Return the mean negative log-likelihood."""
    return float(-np.log(np.where(outcomes == 1, probabilities, 1 - probabilities)).mean())
