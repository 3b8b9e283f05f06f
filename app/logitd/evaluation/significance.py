"""Tail probabilities. SciPy is imported on first use, so that a server that only scores never loads it."""

import numpy as np

from logitd.arrays import Array


def normal_p(z: Array) -> Array:
    """Return two-sided p-values."""
    from scipy.special import ndtr

    return np.asarray(2 * ndtr(-np.abs(z)))


def chi_square_p(statistic: float, freedom: float) -> float:
    """Return the upper tail."""
    from scipy.special import chdtrc

    return float(chdtrc(freedom, max(statistic, 0.0)))


def correlation_p(r: Array, rows: float) -> Array:
    """Return the two-sided p-values of a matrix of Pearson's r."""
    from scipy.special import betainc

    upper = betainc((rows - 2) / 2, 0.5, 1 - r**2, out=np.zeros_like(r), where=~np.tri(len(r), dtype=bool))
    return np.asarray(upper + upper.T)
