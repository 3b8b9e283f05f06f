"""What has no peer, at two sizes ten times apart."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import polars as pl
from sklearn.metrics import roc_auc_score

import logitd
from benchmarks.data import column_names, correlated
from benchmarks.harness import Figures, Run, in_turns, require_close, timed
from benchmarks.report import figure, verdict
from benchmarks.servers import logitd_command, serving
from logitd.exchange.export import export

COLUMNS = 20
# Ten times, with room for sorting and for leaving the processor's cache.
_MOST_GROWTH = 15
_Work = Callable[[], object]


def compare(run: Run) -> Iterator[Figures]:
    """Each case checks its answer at a size, and returns the work to time."""
    rows, seed = [["Work", "Sizes", "Small", "Large", "Growth", f"At most {_MOST_GROWTH}×"]], run.seed
    with TemporaryDirectory() as store, serving(logitd_command(store)) as server:
        splines = [f"spline({name})" for name in column_names(5)]
        cases: list[tuple[str, int, str, Callable[[int], _Work]]] = [
            ("Explain", 5_000, "rows", partial(_explain, seed)),
            ("Evaluate", 50_000, "rows", partial(_evaluate, seed)),
            ("Train with importance", 5_000, "rows", partial(_train, seed, importance=True)),
            ("Train by Firth's method", 10_000, "rows", partial(_train, seed, method="firth", validation="none")),
            ("Train with 5 splines", 20_000, "rows", partial(_train, seed, terms=splines, validation="none")),
            ("Train by time and segment", 20_000, "rows", partial(_dated, seed, time="day", by="branch")),
            ("Train on counts, with an offset", 20_000, "rows", partial(_dated, seed, trials="n", offset="x1")),
            ("Train with 20 resamples", 20_000, "rows", partial(_train, seed, validation="bootstrap", resamples=20)),
            ("Train with marginal effects", 20_000, "rows", partial(_train, seed, marginal_effects=True)),
            ("Recalibrate", 20_000, "rows", partial(_recalibrate, seed)),
            ("Train from Excel", 2_000, "rows", partial(_excel, seed, Path(store))),
            *((f"Export as {form}", 50, "features", partial(_export, seed, form)) for form in ("json", "onnx", "sql")),
            ("GET the report", 50, "features", partial(_report, seed, server)),
            ("GET the versions", 20, "versions", partial(_versions, seed, server)),
        ]
        for title, size, unit, prepare in cases:
            size = size // 5 if run.quick else size
            samples = in_turns({str(at): timed(prepare(at), 0.05) for at in (size, 10 * size)}, run.rounds)
            small, large = map(median, samples.values())
            times = [figure(small, "seconds"), figure(large, "seconds"), f"{large / small:.1f}×"]
            rows.append([title, f"{size:,} and {10 * size:,} {unit}", *times, verdict(large <= _MOST_GROWTH * small)])
    checked = (
        "contributions sum to the log-odds, the AUC is scikit-learn's, every fit converged on all its rows, "
        "exports name the last feature, and the report and the versions are complete."
    )
    yield Figures("Ten times the work", rows, checked)


def _fitted(seed: int, columns: int) -> logitd.Model:
    return logitd.train(*correlated(5_000, columns, seed), validation="holdout")


def _explain(seed: int, rows: int) -> _Work:
    work = partial(_fitted(seed, COLUMNS).explain, correlated(rows, COLUMNS, seed)[0])
    gaps = [row["baseline"] + sum(row["contributions"].values()) - row["log_odds"] for row in work()]
    require_close("A sum of contributions", gaps, 0, 1e-6)
    return work


def _evaluate(seed: int, rows: int) -> _Work:
    features, outcomes = correlated(rows, COLUMNS, seed)
    model = logitd.train(features, outcomes, validation="none")
    work = partial(logitd.evaluate, model, features, outcomes)
    require_close("The AUC", work()["auc"], roc_auc_score(outcomes, model.predict_proba(features)), 1e-9)
    return work


def _checked_fit(train: Callable[[], logitd.Model], rows: int) -> _Work:
    fit = train().report["fit"]
    require_close("The number of rows fitted to convergence", fit["rows"] * fit["converged"], rows, 0)
    return train


def _train(seed: int, rows: int, **options: Any) -> _Work:
    return _checked_fit(partial(logitd.train, *correlated(rows, COLUMNS, seed), **options), rows)


def _frame(seed: int, rows: int, columns: int) -> pl.DataFrame:
    features, outcomes = correlated(rows, columns, seed)
    return pl.DataFrame(features, schema=column_names(columns), orient="row").with_columns(y=outcomes.astype(int))


def _dated(seed: int, rows: int, **options: Any) -> _Work:
    row = pl.int_range(rows)
    day = (pl.date(2024, 1, 1) + pl.duration(days=row % 730)).dt.strftime("%d/%m/%Y")
    table = _frame(seed, rows, COLUMNS).with_columns(
        day=day, branch=row % 12, n=1, x1=pl.col("x1") / pl.col("x1").max()
    )
    return _checked_fit(partial(logitd.train, table, target="y", **options), rows)


def _recalibrate(seed: int, rows: int) -> _Work:
    features, outcomes = correlated(rows, COLUMNS, seed)
    model = logitd.train(features[:5000], outcomes[:5000], validation="none")
    return _checked_fit(partial(logitd.recalibrate, model, features, outcomes, slope=True), rows)


def _excel(seed: int, folder: Path, rows: int) -> _Work:
    _frame(seed, rows, COLUMNS).write_excel(workbook := folder / f"{rows}.xlsx")
    return _checked_fit(partial(logitd.train, workbook, target="y", validation="none"), rows)


def _export(seed: int, form: str, columns: int) -> _Work:
    work = partial(export, _fitted(seed, columns), form)
    require_close("The export's last feature", int(column_names(columns)[-1].encode() in work()), 1, 0)
    return work


def _get(server: httpx.Client, route: str, key: str, entries: int) -> _Work:
    require_close(f"The number of {key}", len(server.get(route).raise_for_status().json()[key]), entries, 0)
    return partial(server.get, route)


def _report(seed: int, server: httpx.Client, columns: int) -> _Work:
    _frame(seed, 5_000, columns).write_parquet(table := io.BytesIO())
    server.post(f"/models/report-{columns}/train", content=table.getvalue()).raise_for_status()
    return _get(server, f"/models/report-{columns}/report", "coefficients", columns + 1)


def _versions(seed: int, server: httpx.Client, count: int) -> _Work:
    route, document = f"/models/versions-{count}/versions", export(_fitted(seed, COLUMNS), "json")
    for _ in range(count):
        server.post(route, content=document).raise_for_status()
    return _get(server, route, "versions", count)
