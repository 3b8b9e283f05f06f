"""The logit and its inverse."""

import math
from typing import TypeVar

import numpy as np

from logitd.arrays import Array

Scores = TypeVar("Scores", Array, float)


def inverse_logit(log_odds: Scores) -> Scores:
    """Convert log-odds to probabilities."""
    # exp overflows above 709, where the probability is zero for every purpose.
    against = min(-log_odds, 709.0) if isinstance(log_odds, float) else np.minimum(-log_odds, 709.0)
    probabilities: Scores = 1.0 / (1.0 + np.exp(against))
    return probabilities


def logit(probability: float) -> float:
    """Convert a probability to log-odds."""
    if not 0 < probability < 1:
        return math.copysign(math.inf, probability - 0.5)
    return math.log(probability / (1 - probability))
