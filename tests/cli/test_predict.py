"""`logitd predict`."""

import csv
import io
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import logitd
from tests.support.data import gaussian
from tests.support.server import PATIENCE, environment, run_logitd
from tests.tables.forms import CLEAN, FORMATS, TEXT_FORMS, arrow_stream, as_csv, saved, text

pytestmark = pytest.mark.filterwarnings("ignore:.*is null in")
PREDICT = [sys.executable, "-m", "logitd", "predict"]
# The command itself, with pieces so small that a small file has many. It ends by printing its peak memory in kB.
IN_PIECES = """
import atexit, sys
from logitd.cli import main, predicting
predicting._PIECE_BYTES = int(sys.argv.pop(1))
if sys.platform == "linux":
    atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
main()
"""


def predict_in_pieces(size, *arguments):
    command = [sys.executable, "-c", IN_PIECES, str(size), "predict", *map(str, arguments)]
    env = environment({"POLARS_MAX_THREADS": 2})
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)


def test_standard_input_is_scored_with_its_cells_as_they_were(store, model):
    frame = CLEAN.assign(code="1.50", note="=1+1", debt=-5)
    body = FORMATS["gzip"](frame)
    result = subprocess.run([*PREDICT, "-", "--store", store], input=body, env=environment(), capture_output=True)
    header, *rows = csv.reader(io.StringIO(result.stdout.decode()))
    assert header == [*frame.columns, "probability", "label"]
    assert [row[:-2] for row in rows] == list(csv.reader(io.StringIO(text(frame.assign(note="'=1+1")))))[1:]
    assert [float(row[-2]) for row in rows] == model.predict_proba(CLEAN).tolist()
    assert [row[-1] for row in rows] == model.classify(CLEAN).tolist()
    (warning,) = result.stderr.decode().splitlines()
    assert "größe" in warning


@pytest.mark.parametrize(
    ("form", "output", "read"),
    [
        ("thousands points", "out.tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("jsonl", "out.parquet", pl.read_parquet),
        ("parquet with an index", "out.jsonl", pl.read_ndjson),
        ("arrow stream", "out.arrow", pl.read_ipc),
        ("feather", "out.csv", pl.read_csv),
        ("npy", "out.csv", pl.read_csv),
        ("xlsx with a title", "out.csv", pl.read_csv),
    ],
)
def test_pieces_of_any_format_give_the_same_scores(form, output, read, store, model, tmp_path):
    (tmp_path / "in").write_bytes((FORMATS | TEXT_FORMS)[form](CLEAN))
    flags = ["-o", tmp_path / output, "--keep", "age", "--threshold", 0.2, "--store", store]
    result = predict_in_pieces(1500, tmp_path / "in", *flags)
    assert result.returncode == 0, result.stderr
    scored = read(tmp_path / output).cast({"age": int})
    assert scored.to_dict(as_series=False) == {
        "age": CLEAN.age.tolist(),
        "probability": model.predict_proba(CLEAN).tolist(),
        "label": model.classify(CLEAN, 0.2).tolist(),
    }


def test_a_late_fault_names_its_line_and_leaves_the_old_output(store, tmp_path):
    table, output = tmp_path / "in.csv", tmp_path / "out.csv"
    table.write_bytes(as_csv(CLEAN.assign(age=CLEAN.age.astype(object).mask(CLEAN.index == 140, "old"))))
    output.write_text("before")
    result = predict_in_pieces(1500, table, "-o", output, "--store", store)
    assert result.returncode == 1
    assert result.stderr == "logitd: In row 140 (line 142), column 'age': 'old' is not a number.\n"
    assert (output.read_text(), sorted(tmp_path.iterdir())) == ("before", [table, output])


def test_a_reader_that_stops_early_gets_no_complaint(store, tmp_path):
    (tmp_path / "in.csv").write_bytes(as_csv(CLEAN.sample(20_000, replace=True, random_state=0)))
    command = [*PREDICT, tmp_path / "in.csv", "--store", store]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"opened,")
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait(PATIENCE) != 0


@pytest.mark.parametrize("output", ["out.xlsx", "out.csv.zst", "absent/out.csv"])
def test_an_output_that_cannot_be_written_is_one_line(output, store, tmp_path):
    (tmp_path / "in.csv").write_bytes(as_csv(CLEAN))
    result = run_logitd("predict", "in.csv", "-o", output, "--store", store, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "Cannot write" in result.stderr


def test_a_private_output_stays_private(store, tmp_path):
    (tmp_path / "in.csv").write_bytes(as_csv(CLEAN))
    (output := tmp_path / "out.csv").touch(0o600)
    assert run_logitd("predict", "in.csv", "-o", output, "--store", store, cwd=tmp_path).returncode == 0
    assert (output.stat().st_mode & 0o777, b"probability" in output.read_bytes()) == (0o600, True)


WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": lambda frame, path: frame.write_parquet(path, compression="uncompressed", row_group_size=2000),
    "arrow": lambda frame, path: frame.write_ipc(path, record_batch_size=2000),
    "arrow stream": lambda frame, path: path.write_bytes(arrow_stream(frame.to_pandas(), rows=2000)),
    "npy": lambda frame, path: path.write_bytes(saved(lambda file: np.save(file, frame.to_numpy(structured=True)))),
}


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
@pytest.mark.parametrize("form", WRITERS)
def test_memory_does_not_grow_with_the_file(form, tmp_path):
    X, y = gaussian(200)
    logitd.save(logitd.train(X, y), "default", tmp_path)
    rows, path, peaks = 240_000, tmp_path / "in", []
    random = np.random.default_rng(0)
    frame = pl.DataFrame({f"x{at}": random.random(rows) for at in (1, 2, 3)})
    # Long texts make a large file of few cells. NumPy takes four bytes for a character.
    frame = frame.with_columns(note=pl.col("x1").cast(pl.String).str.pad_end(125 if form == "npy" else 500, "x"))
    for part in (frame.head(rows // 6), frame):
        WRITERS[form](part, path)
        result = predict_in_pieces(2**20, path, "-o", tmp_path / "out.csv", "--keep", "x1", "--store", tmp_path)
        assert result.returncode == 0, result.stderr
        peaks.append(int(result.stdout) * 1024)
    assert pl.read_csv(tmp_path / "out.csv").height == rows
    assert peaks[1] - peaks[0] < path.stat().st_size / 2
    path.unlink()
