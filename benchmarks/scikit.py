"""scikit-learn at its best: no more iterations than it needs to reach logitd's loss."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.data import mean_loss
from benchmarks.tolerance import SAME_LOSS, loosest, reaches
from logitd.arrays import Array

__all__ = ["SAME_LOSS", "loosest_tolerance", "newton_cholesky"]


def newton_cholesky(tolerance: float) -> LogisticRegression:
    """Return an unpenalised estimator."""
    return LogisticRegression(C=np.inf, solver="newton-cholesky", tol=tolerance)


def loosest_tolerance(features: Array, outcomes: Array, our_loss: float) -> float:
    """Find the loosest power of ten at which scikit-learn does as well as logitd."""

    def suffices(tolerance: float) -> bool:
        probabilities = newton_cholesky(tolerance).fit(features, outcomes).predict_proba(features)[:, 1]
        return reaches(mean_loss(probabilities, outcomes), our_loss)

    return loosest(suffices)
