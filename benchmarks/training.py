"""`POST /train` with default options, against scikit-learn's cross-validation and final fit of the same CSV bytes."""

import io
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import pandas as pd
import polars as pl
from sklearn.model_selection import cross_validate

import logitd
from benchmarks.data import column_names, correlated, mean_loss
from benchmarks.harness import OURS, Comparison, Lead, Run, in_turns, require_close, timed
from benchmarks.scikit import SAME_LOSS, loosest_tolerance, newton_cholesky
from benchmarks.servers import logitd_command, serving
from logitd.arrays import Array

COLUMNS = 50
_METRICS = ("accuracy", "precision", "recall", "roc_auc", "neg_log_loss")
# The two deal their folds differently.
_SAME_AUC = 0.005


def compare(run: Run) -> Iterator[Comparison]:
    """Time from the bytes to a validated model; for logitd, to the reply that says it is stored."""
    rows = 10_000 if run.quick else 100_000
    table = _csv(*correlated(rows, COLUMNS, run.seed))
    features, outcomes = _read(table)
    with TemporaryDirectory() as store, serving(logitd_command(store)) as server:
        train = partial(_train_over_http, server, table)
        auc = train()["validation"]["auc"]
        loss = mean_loss(logitd.load("default", store).predict_proba(features), outcomes)
        tolerance = loosest_tolerance(features, outcomes, loss)
        measures = {OURS: timed(train)}
        for jobs in (1, -1):
            peer = partial(_validate_and_fit, table, tolerance, jobs)
            require_close("The cross-validated AUC", auc, peer(), _SAME_AUC)
            measures[f"pandas + scikit-learn, tol={tolerance:g}, n_jobs={jobs}"] = timed(peer)
        measures["Floor: parsing the CSV with Polars"] = timed(partial(pl.read_csv, table))
        samples = in_turns(measures, run.rounds)
    yield Comparison(
        f"Read, cross-validate and fit {rows:,} × {COLUMNS} from {len(table) / 1e6:.0f} MB of CSV",
        "seconds",
        samples,
        f"the final fits' mean losses agree within {SAME_LOSS:g}, and the AUCs ({auc:.3f}) within {_SAME_AUC:g}.",
        [Lead(2)],
    )


def _csv(features: Array, outcomes: Array) -> bytes:
    frame = pl.DataFrame(features, schema=column_names(COLUMNS), orient="row").with_columns(y=outcomes.astype(int))
    return frame.write_csv(float_precision=4).encode()


def _read(table: bytes) -> tuple[Array, Array]:
    frame = pd.read_csv(io.BytesIO(table), engine="pyarrow")
    return frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()


def _train_over_http(server: httpx.Client, table: bytes) -> Any:
    return server.post("/train", content=table, headers={"Content-Type": "text/csv"}).raise_for_status().json()


def _validate_and_fit(table: bytes, tolerance: float, jobs: int) -> float:
    features, outcomes = _read(table)
    scores = cross_validate(newton_cholesky(tolerance), features, outcomes, cv=5, scoring=_METRICS, n_jobs=jobs)
    newton_cholesky(tolerance).fit(features, outcomes)
    return float(scores["test_roc_auc"].mean())
