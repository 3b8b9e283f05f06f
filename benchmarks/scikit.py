"""scikit-learn at its best: no more iterations than it needs to reach logitd's loss."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.data import mean_loss
from benchmarks.harness import BenchmarkError, require_close
from logitd.arrays import Array

SAME_LOSS = 1e-8


def newton_cholesky(tolerance: float) -> LogisticRegression:
    """Return an unpenalised estimator."""
    return LogisticRegression(C=np.inf, solver="newton-cholesky", tol=tolerance)


def loosest_tolerance(features: Array, outcomes: Array, our_loss: float) -> float:
    """Find the loosest power of ten at which scikit-learn does as well as logitd, and check that it does no better."""
    for tolerance in (10.0**power for power in range(3, -11, -1)):
        probabilities = newton_cholesky(tolerance).fit(features, outcomes).predict_proba(features)[:, 1]
        if (loss := mean_loss(probabilities, outcomes)) <= our_loss + SAME_LOSS:
            require_close("logitd's mean loss", our_loss, loss, SAME_LOSS)
            return tolerance
    raise BenchmarkError("scikit-learn does not reach logitd's loss at any tolerance.")
