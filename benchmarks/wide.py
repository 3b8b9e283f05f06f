"""Wide fits, beside LIBLINEAR, scikit-learn and skglm at the loosest tolerance that reaches the same loss."""

import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from liblinear import liblinearutil
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

import logitd
from benchmarks.harness import OURS, BenchmarkError, Ceiling, Comparison, Lead, Over, Run, race, timed
from logitd.arrays import Array

_SAME_LOSS = 1e-6
Fitter = Callable[[float], Array]
"""From a tolerance to the intercept and the slopes."""


def _zipf(random: np.random.Generator, levels: int, count: int) -> Any:
    chances = 1 / np.arange(1, levels + 1)
    return np.searchsorted((chances / chances.sum()).cumsum()[:-1], random.random(count))


def _outcomes(matrix: Any, random: np.random.Generator, shift: float) -> Array:
    signal = matrix @ (random.normal(size=matrix.shape[1]) * (random.random(matrix.shape[1]) < 0.3))
    return (random.logistic(size=len(signal)) < 1.5 * (signal - signal.mean()) / signal.std() + shift).astype(float)


def clicks(rows: int, seed: int) -> tuple[Any, Array]:
    """Draw twelve categories whose levels follow Zipf's law, and half as many levels in all as rows."""
    random, shares = np.random.default_rng(seed), 0.55 ** np.arange(12)
    counts = np.maximum(rows / 2 * shares / shares.sum(), 5).astype(int)
    codes = np.column_stack([random.permutation(count)[_zipf(random, count, rows)] for count in counts])
    indices = (codes + counts.cumsum() - counts).ravel().astype(np.int32)
    matrix = sparse.csr_matrix((np.ones(len(indices)), indices, np.arange(rows + 1) * 12), (rows, counts.sum()))
    return matrix, _outcomes(matrix, random, -2)


def documents(rows: int, seed: int) -> tuple[Any, Array]:
    """Draw the tf-idf rows of texts of 80 words, from as many words as there are rows."""
    random = np.random.default_rng(seed)
    words = random.permutation(rows)[_zipf(random, rows, 80 * rows)]
    counts = sparse.csr_matrix((np.ones(len(words)), (np.arange(rows).repeat(80), words)), (rows, rows))
    matrix = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    return matrix, _outcomes(matrix, random, 0)


def compare(run: Run) -> Iterator[Comparison]:
    """Every contender starts from the same CSR matrix."""
    warnings.simplefilter("ignore")
    shrink = 50 if run.quick else 1
    for name, (matrix, outcomes), l2, l1 in (
        ("clicks", clicks(1_000_000 // shrink, run.seed), 3.0, 3.0),
        ("tf-idf", documents(100_000 // shrink, run.seed), 1.0, 1.0),
    ):
        title = f"{matrix.shape[0]:,} × {matrix.shape[1]:,} {name}"
        yield _race(f"Ridge, {title}", matrix, outcomes, 0.0, l2, run, Lead(3))
        yield _race(f"Lasso, {title}", matrix, outcomes, l1, 0.0, run, Lead(1.5))
        tracemalloc.start()
        _ours(matrix, outcomes, 0.0, l2)
        peak, own = tracemalloc.get_traced_memory()[1] / 1e6, (matrix.data.nbytes + matrix.indices.nbytes) / 1e6
        tracemalloc.stop()
        checked = "the peak of what the fit allocates; the limit is twice the matrix."
        yield Comparison(f"Memory, {title}", "MB", {OURS: [peak]}, checked, [Ceiling(round(2 * own))])


def _ours(matrix: Any, outcomes: Array, l1: float, l2: float) -> Array:
    return logitd.train(matrix, outcomes, l1=l1, l2=l2, validation="none").theta


def _liblinear(matrix: Any, outcomes: Array, l1: float, l2: float, tolerance: float) -> Array:
    flags = f"-q -s {6 if l1 else 0} -c {1 / (l1 or l2)} -B 1 -R -e {tolerance:.20f}"
    model = liblinearutil.train(outcomes, matrix, flags)
    theta = np.ctypeslib.as_array(model.w, (matrix.shape[1] + 1,))
    return np.roll(theta, 1) * (1 if model.get_labels()[0] == 1 else -1)


def _scikit(solver: str, matrix: Any, outcomes: Array, l2: float, tolerance: float) -> Array:
    fitted = LogisticRegression(C=1 / l2, solver=solver, tol=tolerance / 100, max_iter=1000).fit(matrix, outcomes)
    return np.append(fitted.intercept_, fitted.coef_)


def _skglm(matrix: Any, outcomes: Array, l1: float, tolerance: float) -> Array:
    from skglm import SparseLogisticRegression

    fitted = SparseLogisticRegression(alpha=l1 / len(outcomes), tol=tolerance / 1000, max_iter=100).fit(
        matrix, outcomes
    )
    return np.append(fitted.intercept_, fitted.coef_)


def _race(title: str, matrix: Any, outcomes: Array, l1: float, l2: float, run: Run, lead: Lead) -> Comparison:
    def loss(theta: Array) -> float:
        misses = (theta[0] + matrix @ theta[1:]) * (1 - 2 * outcomes)
        return float(np.logaddexp(0, misses).sum() + l1 * np.abs(theta[1:]).sum() + l2 / 2 * theta[1:] @ theta[1:])

    ours = partial(_ours, matrix, outcomes, l1, l2)
    least, peers = loss(ours()), dict[str, Fitter]()
    best = 2 * lead.ratio * timed(ours)()
    if l1:
        _skglm(matrix[:500], outcomes[:500], l1, 0.1)  # which compiles it
        peers = {
            "LIBLINEAR": partial(_liblinear, matrix, outcomes, l1, l2),
            "skglm": partial(_skglm, matrix, outcomes, l1),
        }
    else:
        peers["scikit-learn, newton-cg"] = partial(_scikit, "newton-cg", matrix, outcomes, l2)
        peers["LIBLINEAR"] = partial(_liblinear, matrix, outcomes, l1, l2)
        peers["scikit-learn, lbfgs"] = partial(_scikit, "lbfgs", matrix, outcomes, l2)
    measures, first = {OURS: timed(ours)}, {}
    for name, fit in peers.items():
        for tolerance in 10.0 ** -np.arange(1, 9):
            found: list[Array] = []
            seconds = timed(lambda: found.append(fit(tolerance)))()  # noqa: B023 - it is called at once
            if (excess := loss(found[0]) / least - 1) < -_SAME_LOSS:
                raise BenchmarkError(f"{name} reaches a lower loss than logitd, by {-excess:.2g}.")
            if excess <= _SAME_LOSS or seconds > best:
                break
        best = min(best, seconds) if excess <= _SAME_LOSS else best
        measures[name], first[name] = (
            timed(partial(fit, tolerance)),
            [seconds if excess <= _SAME_LOSS else Over(seconds)],
        )
    checked = f"the penalised losses agree to {_SAME_LOSS:g}; a peer far behind is stopped."
    return Comparison(title, "seconds", race(measures, run.rounds, "seconds", first), checked, [lead])
