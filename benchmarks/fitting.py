"""`logitd.train` on an array, against scikit-learn at equal loss."""

from collections.abc import Iterator
from functools import partial

import logitd
from benchmarks.data import correlated, mean_loss
from benchmarks.harness import OURS, Comparison, Run, in_turns, timed
from benchmarks.scikit import SAME_LOSS, loosest_tolerance, newton_cholesky

COLUMNS = 50


def compare(run: Run) -> Iterator[Comparison]:
    """Time one fit. Checking the answers first also warms both contenders up."""
    rows = 10_000 if run.quick else 1_000_000
    features, outcomes = correlated(rows, COLUMNS, run.seed)
    train = partial(logitd.train, features, outcomes, validation="none")
    loss = mean_loss(train().predict_proba(features), outcomes)
    tolerance = loosest_tolerance(features, outcomes, loss)
    measures = {
        OURS: timed(train),
        f"scikit-learn newton-cholesky, tol={tolerance:g}": timed(
            lambda: newton_cholesky(tolerance).fit(features, outcomes)
        ),
        "Floor: one pass over the array": timed(lambda: outcomes @ features),
    }
    yield Comparison(
        f"Fit {rows:,} × {COLUMNS}, correlated and unscaled",
        "seconds",
        in_turns(measures, run.rounds),
        f"both reach the mean loss {loss:.8f}, within {SAME_LOSS:g}.",
    )
