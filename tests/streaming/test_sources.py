"""However a table is cut and stored, it gives the model that it gives in memory."""

import gzip
import json
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

from logitd.errors import InvalidInputError
from tests.streaming.support import LEARNT, OPTIONS, SMALL, assert_same, assert_same_effects, train, write_parts
from tests.support.http import Endpoint
from tests.support.server import PATIENCE, Server, environment

both_ways = pytest.mark.parametrize("memory", [SMALL, None], ids=["streamed", "in_memory"])


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "ipc", "ipc_stream", "ndjson"])
def test_one_file(table, expected, tmp_path, suffix, packed):
    (path,) = write_parts([table], tmp_path, suffix).iterdir()
    if packed:
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert_same(train(path, SMALL, **OPTIONS), expected)
    assert_same(train(path, **OPTIONS), expected, in_pieces=False)


@pytest.mark.parametrize(
    "options",
    [
        {"l2": 30.0},
        {"weights_kind": "sampling"},
        {"prevalence": 0.05},
        {"terms": ["age^2", "log(spend)", "age:member"], "reference": ["region:west"]},
        {"categorical": ["items"], "l2": 1.0},
    ],
    ids=lambda options: next(iter(options)),
)
def test_options(table, folder, options):
    assert_same(train(folder, SMALL, **OPTIONS, **options), train(table, **OPTIONS, **options))


@both_ways
@pytest.mark.parametrize("pattern", ["", "/", "/*.parquet", "/**/part-?.parquet"])
def test_folders_and_globs(folder, expected, pattern, memory):
    assert_same(train(f"{folder}{pattern}", memory, **OPTIONS), expected, in_pieces=bool(memory))


def test_files_that_fit_take_every_option(table, folder):
    options = {"target": "bought", "groups": "items", "terms": ["spline(spend)"], "validation": "cv"}
    found, expected = train(folder, **options), train(table, **options)
    assert_same(found, expected, in_pieces=False)
    assert found["validation"]["auc"] == pytest.approx(expected["validation"]["auc"])


def test_a_linked_folder_is_read_and_a_broken_link_refused(table, expected, tmp_path):
    write_parts([table[:3000]], tmp_path / "all" / "a", "csv")
    (tmp_path / "all" / "b").symlink_to(write_parts([table[3000:]], tmp_path / "elsewhere", "csv"))
    assert_same(train(tmp_path / "all", **OPTIONS), expected, in_pieces=False)
    (tmp_path / "all" / "c").symlink_to(tmp_path / "gone")
    with pytest.raises(InvalidInputError, match=r"Cannot read .*all/c"):
        train(tmp_path / "all", **OPTIONS)


@both_ways
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_hive_folders_give_typed_columns(table, tmp_path, suffix, memory):
    keys = ["region", "member", "bought"]
    for values, part in table.group_by(keys):
        names = (
            f"{key}={'__HIVE_DEFAULT_PARTITION__' if value is None else value}"
            for key, value in zip(keys, values, strict=True)
        )
        write_parts([part.drop(keys)], tmp_path.joinpath(*names), suffix)
    expected = train(table.select(pl.exclude(keys), *keys), **OPTIONS)
    assert_same(train(tmp_path, memory, **OPTIONS), expected, in_pieces=bool(memory))


@both_ways
def test_files_that_differ_in_format_types_and_order(table, tmp_path, memory):
    table = table.with_columns(age=pl.when(pl.int_range(pl.len()) >= 500).then("age"))
    table[:500].with_columns(age=None).write_parquet(tmp_path / "a.parquet")
    retyped = {"items": pl.String, "region": pl.Categorical, "visits": pl.Float32, "bought": pl.Float64}
    table[500:2000].cast(retyped).write_parquet(tmp_path / "b.parquet")
    table[2000:4000].rename(str.upper).write_csv(tmp_path / "c.csv", separator=";", decimal_comma=True)
    table[4000:].select(reversed(table.columns)).cast({"items": pl.Int8}).write_ipc(tmp_path / "d.arrow")
    assert_same(train(tmp_path, memory, **OPTIONS), train(table, **OPTIONS), in_pieces=bool(memory))


@pytest.mark.parametrize(
    ("most", "last"),
    [(["1", "2"], "other"), (["1", "2"], "007"), (["True", "False"], "Unknown"), (["1,5", "2,5"], "other")],
)
def test_the_last_rows_can_change_what_a_column_is(table, tmp_path, most, last):
    values = [most[row % 2] for row in range(len(table) - 400)] + [last, most[0]] * 200
    shuffled = table.sample(fraction=1, shuffle=True, seed=0).with_columns(kind=pl.Series(values))
    shuffled.write_csv(path := tmp_path / "t.csv", separator=";")
    assert_same(train(path, SMALL, **OPTIONS), train(path, **OPTIONS))


def test_columns_that_are_left_out(table, tmp_path):
    rows = pl.int_range(pl.len())
    table = table.with_columns(
        id=rows,
        note=pl.format("note {}", rows),
        one=1,
        day=pl.date(2020, 1, 1 + rows % 28),
        # Only the first rows of this one are no dates.
        serial=pl.when(rows < 60).then(rows * 300_000).otherwise(20200101 + rows % 28),
    )
    table.write_parquet(path := tmp_path / "t.parquet")
    found = train(path, SMALL, **OPTIONS)
    assert_same(found, train(table, **OPTIONS))
    assert [own["name"] for own in found["features"] if not own["used"]] == ["id", "note", "one", "day"]


def test_pieces_with_no_outcomes_or_nothing_held_out(table, tmp_path):
    parts = [table[:1500].with_columns(bought=None), table[1500:-12], *table[-12:].iter_slices(1)]
    expected = train(pl.concat(parts, how="vertical_relaxed"), **OPTIONS)
    assert_same(train(write_parts(parts, tmp_path, "parquet"), SMALL, **OPTIONS), expected)


def test_separation(table, tmp_path):
    table = table.with_columns(region=pl.when(pl.int_range(pl.len()) < 30).then(pl.lit("moon")).otherwise("region"))
    found = train(write_parts([table], tmp_path, "parquet"), SMALL, **OPTIONS)
    assert_same(found, train(table, **OPTIONS))
    assert "separation" in [entry["code"] for entry in found["warnings"]]


def test_a_file_without_a_header(table, tmp_path):
    table.select("spend", "items", "bought").write_csv(path := tmp_path / "t.csv", include_header=False)
    assert_same(train(path, SMALL), train(path))
    assert_same(train(path, SMALL, feature_names=["a", "b"]), train(path, feature_names=["a", "b"]))


def test_a_dask_frame_without_a_cluster(table, expected):
    pandas = table.to_pandas()
    frame = dd.concat([dd.from_pandas(own, npartitions=3) for own in (pandas[:0], pandas)])
    assert_same(train(frame, **OPTIONS), expected)


def test_s3(table, expected, tmp_path, upload_to_s3):
    write_parts([table[:0], table[:2000], table[2000:]], tmp_path / "clicks", "parquet")
    write_parts([table], tmp_path / "clicks-old", "parquet")
    write_parts([table], tmp_path, "csv")
    url = upload_to_s3(tmp_path)
    for below in ("clicks", "clicks/**/*.parquet", "c?icks", "*.csv", "part-0.csv"):
        assert_same(train(f"{url}/{below}", SMALL, **OPTIONS), expected)
    assert_same(train(f"{url}/clicks/", **OPTIONS), expected, in_pieces=False)
    for below in ("*.parquet", "nothing.csv"):
        with pytest.raises(InvalidInputError, match="No such file"):
            train(f"{url}/{below}", **OPTIONS)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_standard_input(table, expected, tmp_path, name):
    command = [sys.executable, "-m", "logitd", "train", name, "--json", "--store", tmp_path]
    done = subprocess.run(
        [*command, "--target", "bought", "--weights", "visits"],
        input=gzip.compress(table.write_csv().encode()),
        env=environment({"LOGITD_TRAIN_MEMORY": SMALL}),
        capture_output=True,
        timeout=PATIENCE,
    )
    assert not done.stderr
    assert_same(json.loads(done.stdout), expected)


def test_uploads(table, expected, tmp_path):
    (parquet,) = write_parts([table], tmp_path / "t", "parquet").iterdir()
    with Server(tmp_path / "store", env={"LOGITD_TRAIN_MEMORY": SMALL}) as server:
        assert_same(Endpoint(server.client).train(table.write_csv().encode(), **OPTIONS), expected)
        reply = server.client.post("/train", params=OPTIONS, files={"file": parquet.read_bytes()})
        assert_same(reply.json(), expected)
        # Its outcomes lie beside its rows, so it is read whole.
        body = {"X": np.c_[table["spend"]].tolist(), "y": table["bought"].to_list()}
        assert Endpoint(server.client).train(body)["validation"]["scheme"] == "cv"


@pytest.mark.parametrize("options", LEARNT, ids=str)
def test_learnt_terms_are_those_of_the_table_in_memory(table, folder, options):
    assert_same_effects(train(folder, SMALL, **OPTIONS, **options), train(table, **OPTIONS, **options))
