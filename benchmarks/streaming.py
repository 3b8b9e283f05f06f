"""Training beyond memory: streamed from Parquet against the same in memory, and on a Dask cluster against its peers."""

import json
import os
import socket
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import polars as pl
import pyarrow.parquet as pq
from dask_glm import algorithms

import logitd
from benchmarks.data import column_names, correlated, mean_loss
from benchmarks.equal_loss import bare_sums
from benchmarks.harness import (
    FLOOR,
    OURS,
    BenchmarkError,
    Comparison,
    Figures,
    Lead,
    Over,
    Run,
    race,
    require_close,
    timed,
    within,
)
from benchmarks.peers import spark_mllib
from benchmarks.report import verdict
from logitd.arrays import Array
from logitd.regression.likelihood import inverse_logit

COLUMNS = 20
_Fitter = Callable[[Path, float], Array]
_STREAMED, _ROOMY = "512MiB", "64GiB"
_MOST_BYTES, _MOST_SLOWING, _MOST_GROWTH = 2**30, 3, 11
# Few and large, which suits dask-glm: it makes many tasks of each.
_FILES = 4
_SAME_LOSS, _PEER_SECONDS = 1e-8, 40
# Dask serves HTTP even without a dashboard, and by default on every interface.
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
# The peak that a parent is told of can be its own from before the fork, so the process reads its own.
_TRAIN = """
import json, sys, time, logitd.api, polars, scipy.special
started, cpu = time.perf_counter(), time.process_time()
report = logitd.train(sys.argv[1]).report
seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
peak = int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024
print(json.dumps([seconds, cpu, peak, report]))
"""


class _Training(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    report: dict[str, Any]


def compare(run: Run) -> Iterator[Comparison | Figures]:
    """The full sizes need 18 GB in TMPDIR."""
    features, outcomes = correlated(100_000 if run.quick else 5_000_000, COLUMNS, run.seed)
    frame = pl.DataFrame(features, schema=column_names(COLUMNS), orient="row").with_columns(y=outcomes.astype(np.int8))
    with TemporaryDirectory() as folder:
        yield _streamed(frame, Path(folder), run)
    with TemporaryDirectory() as folder, _cluster(folder) as client:
        yield _on_cluster(frame, client, Path(folder) / "table", run)


def _streamed(frame: pl.DataFrame, folder: Path, run: Run) -> Figures:
    """The large table is the small one ten times over, so the two must give the same coefficients."""
    small, large, memory = folder / "small.parquet", folder / "large.parquet", "32MiB" if run.quick else _STREAMED
    table = frame.to_arrow()
    for path, copies in ((small, 1), (large, 10)):
        with pq.ParquetWriter(path, table.schema, use_dictionary=False) as writer:
            for _ in range(copies):
                writer.write_table(table, row_group_size=1_000_000)
    turns = [(_train(small, _ROOMY), _train(small, memory)) for _ in range(run.rounds)]
    whole, streamed = (sorted(own, key=lambda one: one.seconds)[len(own) // 2] for own in zip(*turns, strict=True))
    tenfold = _train(large, memory)
    if ["auc_error_bound" in own.report["validation"] for own in (whole, streamed, tenfold)] != [False, True, True]:
        raise BenchmarkError("A table was not trained on in the way that it was meant to be.")
    for own, copies in ((streamed, 1), (tenfold, 10)):
        for key, scale in (("estimate", 1), ("std_error", copies**0.5)):
            found, expected = ([row[key] for row in one.report["coefficients"]] for one in (own, whole))
            require_close(f"A streamed {key}", scale * np.divide(found, expected), 1, 1e-6)

    def row(name: str, own: _Training, targets: str = "") -> list[str]:
        rows = own.report["fit"]["rows"]
        per_row = [f"{1e6 * seconds / rows:.2f}" for seconds in (own.seconds, own.cpu_seconds)]
        return [name, f"{rows:,}", f"{own.seconds:.1f}", *per_row, f"{own.peak_bytes / 2**20:,.0f}", targets]

    growth, slowing = tenfold.seconds / streamed.seconds, tenfold.seconds / 10 / whole.seconds
    targets = (
        f"under 1 GiB: {verdict(tenfold.peak_bytes < _MOST_BYTES)}; "
        f"{slowing:.1f}× a row in memory, at most {_MOST_SLOWING}×: {verdict(slowing <= _MOST_SLOWING)}; "
        f"{growth:.1f}× a tenth of the rows, at most {_MOST_GROWTH}×: {verdict(growth <= _MOST_GROWTH)}"
    )
    return Figures(
        f"Read, fit and validate {COLUMNS} columns of Parquet, streamed with LOGITD_TRAIN_MEMORY={memory}",
        [
            ["", "Rows", "Seconds", "µs a row", "CPU µs a row", "Peak MiB", "Targets"],
            row("In memory", whole),
            row("Streamed", streamed),
            row("Streamed", tenfold, targets),
        ],
        "coefficients and standard errors agree with those in memory to 1e-6 relative.",
    )


def _train(table: Path, memory: str) -> _Training:
    env = os.environ | {"LOGITD_TRAIN_MEMORY": memory, "LOGITD_CLUSTER": "", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", _TRAIN, table], env=env, stdout=subprocess.PIPE, check=True)
    return _Training(*json.loads(done.stdout))


@contextmanager
def _cluster(folder: str) -> Iterator[Any]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    env = os.environ | {"DASK_TEMPORARY_DIRECTORY": folder, "OPENBLAS_NUM_THREADS": "1"}
    worker = ("worker", address, "--no-nanny", "--nthreads", "1", "--memory-limit", "0")
    with ExitStack() as stack:
        for arguments in (("scheduler", "--port", str(port)), worker, worker):
            command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK]
            stack.callback(stack.enter_context(subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL)).kill)
        client = stack.enter_context(distributed.Client(address, timeout=60))
        client.wait_for_workers(2, timeout=60)
        yield client


def _on_cluster(frame: pl.DataFrame, client: Any, folder: Path, run: Run) -> Comparison:
    """Both start from the files. Only logitd checks its input, and gives standard errors and a report."""
    folder.mkdir()
    for number, part in enumerate(frame.iter_slices(len(frame) // _FILES)):
        part.write_parquet(folder / f"{number:02}.parquet", compression="snappy")
    frame.head(len(frame) // 50).write_parquet(sample := folder.with_name("sample.parquet"))
    train = partial(logitd.train, cluster=client, validation="none")
    whole, rehearsal = (_Course(path, train(path)) for path in (folder, sample))
    measures, first = {OURS: timed(partial(train, folder))}, {}

    def enter(peer: str, fit: _Fitter, tolerance: float) -> None:
        tolerance, seconds = whole.loosest(fit, rehearsal.loosest(fit, tolerance)[0])
        name = f"{peer} (tol {tolerance:g})"
        measures[name], first[name] = timed(partial(fit, folder, tolerance)), [seconds]

    for solver in ("newton", "lbfgs"):
        enter(f"dask-glm {solver}", partial(_dask_glm, solver), 1.0)
    _bare_sums_on(client, folder)  # the workers import what it needs
    measures[f"{FLOOR}reading and the bare sums, on the workers"] = timed(partial(_bare_sums_on, client, folder))
    samples = race(measures, run.rounds, "seconds", first)
    # Spark comes last, since its JVM slows the others even while it waits.
    with spark_mllib.session() as spark:
        enter("Spark MLlib", partial(spark_mllib.fit, spark), 1e-4)
    samples = first | samples
    return Comparison(
        f"Read and fit {len(frame):,} × {COLUMNS} from Parquet on two workers",
        "seconds",
        samples,
        f"each solver has the loosest tolerance at which its mean loss is within {_SAME_LOSS:g} of logitd's.",
        [Lead(2, peer, [name for name in first if name.startswith(peer)]) for peer in ("dask-glm", "Spark")],
    )


def _bare_sums_on(client: Any, folder: Path) -> None:
    """Read each file once into rows, on a worker, and make its sums there."""

    def work(path: Path) -> None:
        bare_sums(pl.read_parquet(path).drop("y").to_numpy(order="c"))

    client.gather(client.map(work, sorted(folder.iterdir()), pure=False))


def _dask_glm(solver: str, path: Path, tolerance: float) -> Array:
    """The rows are standardised once and kept; dask-glm's own `normalize` would redo that on every pass."""
    table = dd.read_parquet(path).map_partitions(np.asarray, dtype=float).persist().compute_chunk_sizes()
    features, outcomes = table[:, :-1], table[:, -1].persist()
    mean, spread = da.compute(features.mean(axis=0), features.std(axis=0))
    design = features.map_blocks(
        lambda block: np.c_[np.ones(len(block)), (block - mean) / spread], chunks=table.chunks, dtype=float
    ).persist()
    # The tolerance of L-BFGS is on a sum over the rows.
    tolerance *= len(outcomes) if solver == "lbfgs" else 1
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        theta = getattr(algorithms, solver)(design, outcomes, tol=tolerance, normalize=False)
    return np.append(theta[0] - theta[1:] @ (mean / spread), theta[1:] / spread)


class _Course:
    """Files for a peer to fit, and the loss that it has to reach."""

    def __init__(self, path: Path, ours: logitd.Model) -> None:
        frame = pl.read_parquet(path)
        self._path, self._features, self._outcomes = path, frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
        self._loss = mean_loss(ours.predict_proba(self._features), self._outcomes)

    def loosest(self, fit: _Fitter, tolerance: float) -> tuple[float, float]:
        """Tighten a tolerance until it suffices or the time runs out, and return it with the fit's seconds."""
        while tolerance > 1e-13:
            fits: list[Array] = []
            seconds = within(_PEER_SECONDS, timed(partial(self._fit_into, fits, fit, tolerance)))
            if isinstance(seconds, Over) or self._loss_of(fits[0]) <= self._loss + _SAME_LOSS:
                return tolerance, seconds
            tolerance /= 10
        raise BenchmarkError("A peer does not reach logitd's loss at any tolerance.")

    def _fit_into(self, fits: list[Array], fit: _Fitter, tolerance: float) -> None:
        fits.append(fit(self._path, tolerance))

    def _loss_of(self, theta: Array) -> float:
        loss = mean_loss(inverse_logit(theta[0] + self._features @ theta[1:]), self._outcomes)
        if loss < self._loss - 1e-12:
            raise BenchmarkError("A peer found a lower loss than logitd.")
        return loss
