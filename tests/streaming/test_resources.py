"""Memory, size limits, scratch files, and the error of what is approximated."""

import gzip
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from logitd.errors import TooLargeError
from logitd.evaluation import ranking
from logitd.training.validation import held_out
from tests.streaming.support import OPTIONS, SMALL, train, was_in_pieces, write_parts
from tests.support.server import PATIENCE, environment


@pytest.fixture(scope="module")
def lopsided():
    """6 MB of cells, of which only the first few are hard to compress."""
    noise = pl.DataFrame({"x": np.random.default_rng(0).normal(size=400_000), "y": np.arange(400_000) % 2})
    return noise.with_columns(x=pl.when(pl.int_range(pl.len()) < 30_000).then("x").otherwise(1.0))


def stored(frame, form):
    if form == "gzip":
        return gzip.compress(frame.write_csv().encode())
    getattr(frame, f"write_{form}")(file := io.BytesIO(), compression="zstd")
    return file.getvalue()


@pytest.mark.parametrize("form", ["gzip", "parquet", "ipc", "ipc_stream"])
def test_compression_hides_no_rows(lopsided, tmp_path, form):
    budget, content = 10 * 2**20, stored(lopsided, form)
    assert len(content) < budget / 20
    assert was_in_pieces(train(io.BytesIO(content), budget))
    (tmp_path / "a").write_bytes(stored(lopsided[:30_000], form))
    assert not was_in_pieces(train(tmp_path, budget))
    (tmp_path / "b").write_bytes(stored(lopsided[30_000:], form))
    assert was_in_pieces(train(tmp_path, budget))


def test_long_text_counts(table, tmp_path):
    wordy = table.with_columns(note=pl.format("{} {}", pl.int_range(pl.len()), pl.lit("word " * 400)))
    assert was_in_pieces(train(write_parts([wordy], tmp_path, "parquet"), 8 * 2**20, **OPTIONS))


@pytest.mark.parametrize("form", ["gzip", "parquet", "ipc", "ipc_stream"])
def test_a_streamed_upload_meets_the_limit(lopsided, form):
    with pytest.raises(TooLargeError, match="LOGITD_MAX_TRAIN_BYTES"):
        train(io.BytesIO(stored(lopsided, form)), SMALL, settings={"max_train_bytes": 2**20})


def test_text_that_rows_share_counts_over_all_pieces(table):
    shared = table.with_columns(note=pl.lit("x" * 1000).cast(pl.Categorical))
    with pytest.raises(TooLargeError, match="LOGITD_MAX_TRAIN_BYTES"):
        train(io.BytesIO(stored(shared, "parquet")), SMALL, settings={"max_train_bytes": 2**21}, **OPTIONS)


def python(script, *arguments, **env):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, env=environment(env), text=True, **pipes)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """1 GB of cells, in row groups of a million rows."""
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("large") / "t.parquet"
    group = pl.DataFrame(random.integers(0, 200, (1_000_000, 20), np.int16)).with_columns(y=pl.int_range(10**6) % 2)
    pl.concat([group.lazy()] * 6).sink_parquet(path, row_group_size=1_000_000)
    yield path
    path.unlink()


@pytest.mark.parametrize("source", ["sys.argv[1]", "open(sys.argv[1], 'rb')"], ids=["path", "upload"])
def test_memory_stays_far_below_the_table(large, source):
    script = f"import sys, logitd; logitd.train({source}, validation='none'); print(open('/proc/self/status').read())"
    with python(script, large, LOGITD_TRAIN_MEMORY="256MiB", POLARS_MAX_THREADS=2, LOKY_MAX_CPU_COUNT=2) as process:
        status = process.communicate(timeout=PATIENCE)[0]
    assert int(status.partition("VmHWM:")[2].split()[0]) < 512 * 1024


def test_no_scratch_file_survives_sigkill(table, tmp_path):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(table.write_csv().encode()))
    (scratch := tmp_path / "scratch").mkdir()
    script = f"""
import sys
from tests.streaming.support import train
train(sys.argv[1], {SMALL}, target="bought", progress=lambda stage, share: stage == "fitting" and input("fitting\\n"))
"""
    with python(script, path, TMPDIR=scratch) as process:
        try:
            assert process.stdout.readline() == "fitting\n"
            held = [str(link.readlink()) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
        finally:
            process.kill()
    assert any(name.startswith(str(scratch)) for name in held)
    assert not list(scratch.iterdir())


def test_no_room_for_scratch_files(folder):
    script = f"""
import resource, sys
from tests.streaming.support import train
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
train(sys.argv[1], {SMALL}, target="bought")
"""
    with python(script, folder, PYTHONDONTWRITEBYTECODE=1) as process:
        assert "StoreError: The rows cannot be kept in TMPDIR" in process.communicate(timeout=PATIENCE)[0]


@pytest.mark.parametrize("l2", [0.0, 3e5], ids=["spread_scores", "crowded_scores"])
def test_the_auc_is_within_its_stated_bound(folder, monkeypatch, l2):
    found = train(folder, SMALL, l2=l2, **OPTIONS)["validation"]
    monkeypatch.setattr(held_out, "to_bins", lambda log_odds: log_odds)
    exact = train(folder, SMALL, l2=l2, **OPTIONS)["validation"]
    assert 0 < abs(found["auc"] - exact["auc"]) <= found["auc_error_bound"] < (0.05 if l2 else 0.001)


def test_the_bound_is_reached_when_a_bin_hides_all_the_order():
    outcomes, scores = np.arange(100.0) >= 50, np.linspace(0, 1e-5, 100)
    binned = ranking.Ranking.of(ranking.to_bins(scores), outcomes.astype(float), None, None)
    assert roc_auc_score(outcomes, scores) - binned.auc[0] == binned.tied_share() / 2 == 0.5


def test_a_threshold_policy_is_tuned_on_the_holdout(table, folder):
    found = train(folder, SMALL, threshold="recall:0.9", **OPTIONS)
    in_memory = train(table, threshold="recall:0.9", **OPTIONS)
    assert found["validation"]["scheme"] == "holdout"
    assert found["validation"]["recall"] == pytest.approx(0.9, abs=0.02)
    assert found["threshold"] == pytest.approx(in_memory["threshold"], abs=0.04)
