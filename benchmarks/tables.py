"""A large CSV file to a stored model, and to a file of scores, against pandas and scikit-learn."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import joblib
import numpy as np
import pandas as pd
import polars as pl

import logitd
from benchmarks.data import column_names, correlated, mean_loss
from benchmarks.harness import OURS, Comparison, Lead, Run, in_turns, require_close, timed
from benchmarks.scikit import SAME_LOSS, loosest_tolerance, newton_cholesky

COLUMNS = 20
_ENGINES: tuple[Literal["c", "pyarrow"], ...] = ("c", "pyarrow")
_SAME_PROBABILITY = 1e-3
_PEER_PREDICT = """
import sys, joblib, pandas
model, table, output, engine = sys.argv[1:]
estimator, frame = joblib.load(model), pandas.read_csv(table, engine=engine)
frame["probability"] = estimator.predict_proba(frame[estimator.feature_names_in_])[:, 1]
frame["label"] = (frame["probability"] > 0.5).astype(int)
frame.to_csv(output, index=False)
"""


def compare(run: Run) -> Iterator[Comparison]:
    """Train on one file, then score it."""
    rows = 10_000 if run.quick else 1_000_000
    with TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        features, outcomes = correlated(rows, COLUMNS, run.seed)
        frame = pl.DataFrame(features, schema=column_names(COLUMNS), orient="row")
        frame.with_columns(y=outcomes.astype(int)).write_csv(table, float_precision=4)
        size = f"{rows:,} × {COLUMNS} from {table.stat().st_size / 1e6:.0f} MB of CSV"
        yield _training(table, size, run)
        yield _predicting(table, size, run)


def _training(table: Path, size: str, run: Run) -> Comparison:
    """All run in this process, with their libraries loaded."""
    _train(table, validation="none")
    frame = pd.read_csv(table, engine="pyarrow")
    features, outcomes = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
    loss = mean_loss(logitd.load("default", table.parent).predict_proba(features), outcomes)
    tolerance = loosest_tolerance(features, outcomes, loss)
    measures = {OURS: timed(partial(_train, table, validation="none"))}
    measures["logitd with its default validation"] = timed(partial(_train, table, validation="auto"))
    for engine in _ENGINES:
        name = f"pandas (engine={engine}) + scikit-learn, tol={tolerance:g}"
        measures[name] = timed(partial(_peer_train, table, engine, tolerance))
    measures["Floor: parsing the CSV with Polars"] = timed(partial(pl.read_csv, table))
    measures["Floor: fitting them in memory"] = timed(
        partial(logitd.train, np.ascontiguousarray(features), outcomes, validation="none")
    )
    checked = f"the fits' mean losses agree within {SAME_LOSS:g}."
    return Comparison(f"Read, fit and store {size}", "seconds", in_turns(measures, run.rounds), checked, [Lead(2)])


def _train(table: Path, validation: str) -> None:
    logitd.save(logitd.train(table, target="y", validation=validation), "default", table.parent)


def _peer_train(table: Path, engine: Literal["c", "pyarrow"], tolerance: float) -> None:
    frame = pd.read_csv(table, engine=engine)
    joblib.dump(newton_cholesky(tolerance).fit(frame.drop(columns="y"), frame["y"]), table.with_name("peer.joblib"))


def _predicting(table: Path, size: str, run: Run) -> Comparison:
    """Each is a new process, as a command is."""
    ours, theirs = table.with_name("ours.csv"), table.with_name("theirs.csv")
    measures = {OURS: timed(partial(_python, "-m", "logitd", "predict", table, "-o", ours, "--store", table.parent))}
    for engine in _ENGINES:
        peer = partial(_python, "-c", _PEER_PREDICT, table.with_name("peer.joblib"), table, theirs, engine)
        measures[f"pandas (engine={engine}) + scikit-learn"] = timed(peer)
    samples = in_turns(measures, run.rounds)
    found, expected = (pl.read_csv(path, columns=["probability"]).to_numpy() for path in (ours, theirs))
    require_close("A probability", found, expected, _SAME_PROBABILITY)
    checked = f"the two models' probabilities agree within {_SAME_PROBABILITY:g}."
    return Comparison(f"Score {size}, and write its columns with the scores", "seconds", samples, checked, [Lead(3)])


def _python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True)
