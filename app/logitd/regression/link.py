"""The logit and its inverse."""

import math

import numpy as np

from logitd.arrays import Array


def inverse_logit(log_odds: Array) -> Array:
    """Convert log-odds to probabilities."""
    # exp overflows above 709, where the probability is zero for every purpose.
    return 1.0 / (1.0 + np.exp(np.minimum(-log_odds, 709.0)))


def logit(probability: float) -> float:
    """Convert a probability to log-odds."""
    if not 0 < probability < 1:
        return math.copysign(math.inf, probability - 0.5)
    return math.log(probability / (1 - probability))
