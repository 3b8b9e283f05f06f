"""Tail probabilities. SciPy is imported on first use, so that a server that only scores never loads it."""

import math
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices

Z_95 = 1.959963984540054


class Estimate(NamedTuple):
    """A figure and its standard error."""

    value: float
    std_error: float

    def exceeds(self, level: float, std_errors: float) -> bool:
        """Whether it is above a level by so many standard errors."""
        return self.value - level > std_errors * self.std_error

    def less(self, other: "Estimate") -> "Estimate":
        """Subtract an independent figure."""
        return Estimate(self.value - other.value, math.hypot(self.std_error, other.std_error))

    def interval(self, std_errors: float) -> list[float | None] | None:
        """Reach so many standard errors to each side."""
        reach = std_errors * self.std_error
        return [self.value - reach, self.value + reach] if math.isfinite(self.value + reach) else None


def two_sided_p(z: Array, groups: int | None) -> Array:
    """Return p-values: normal, or by Student's t if the errors are clustered in so many groups."""
    from scipy.special import ndtr, stdtr

    return np.asarray(2 * (ndtr(-np.abs(z)) if groups is None else stdtr(groups - 1, -np.abs(z))))


def critical_value(groups: int | None) -> float:
    """Return the standard errors in half a 95% interval, likewise."""
    from scipy.special import stdtrit

    return Z_95 if groups is None else float(stdtrit(groups - 1, 0.975))


def std_error_of(influence: Array, weights: Array | None, factors: Array | None, groups: Indices | None) -> float:
    """Return the standard error of a figure, from how far a unit of each row's weight moves it."""
    moves = influence if weights is None else influence * weights
    if groups is None:
        return math.sqrt(moves @ (influence if factors is None else influence * factors))
    sums, count = np.bincount(groups, moves), group_count(groups)
    return math.sqrt(sums @ sums * count / (count - 1)) if count > 1 else math.nan


def group_count(groups: Indices) -> int:
    """Count the groups that have rows."""
    return int(np.count_nonzero(np.bincount(groups)))


def chi_square_p(statistic: float, freedom: float) -> float:
    """Return the upper tail."""
    from scipy.special import chdtrc

    return float(chdtrc(freedom, max(statistic, 0.0)))


def wald_p(statistics: Array, freedoms: Array, groups: int | None) -> Array:
    """Return the p-values of joint tests: by chi-square, or by F if the errors are clustered in so many groups."""
    from scipy.special import chdtrc, fdtrc

    return np.asarray(
        chdtrc(freedoms, statistics) if groups is None else fdtrc(freedoms, groups - 1, statistics / freedoms)
    )


def correlation_p(r: Array, rows: float) -> Array:
    """Return the two-sided p-values of a matrix of Pearson's r."""
    from scipy.special import betainc

    upper = betainc((rows - 2) / 2, 0.5, 1 - r**2, out=np.zeros_like(r), where=~np.tri(len(r), dtype=bool))
    return np.asarray(upper + upper.T)
