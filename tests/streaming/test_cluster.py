"""Training on a real scheduler with two worker processes."""

import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import distributed
import numpy as np
import polars as pl
import pytest

from logitd.errors import InvalidCellsError, InvalidInputError, InvalidOptionError, UnavailableError
from tests.streaming.cluster import Cluster
from tests.streaming.support import LEARNT, OPTIONS, SMALL, assert_same, assert_same_effects, train, write_parts
from tests.support.data import figures, gaussian
from tests.support.http import Endpoint
from tests.support.server import PATIENCE, Server, free_port, run_logitd

FLAGS = ("--target", "bought", "--weights", "visits", "--json")


def test_the_command_line(cluster, folder, expected, tmp_path):
    done = run_logitd(
        "train", folder.name, *FLAGS, "--store", tmp_path, "--cluster", cluster.address, cwd=folder.parent
    )
    assert not done.stderr
    assert_same(json.loads(done.stdout), expected)


def test_both_workers_hold_rows(cluster, table, expected, tmp_path):
    write_parts(table.iter_slices(1000), tmp_path, "csv")
    held = []
    with cluster.client() as client:

        def look(stage, share):
            if stage == "fitting":
                held.extend(map(len, client.has_what().values()))

        assert_same(train(tmp_path, cluster=client, progress=look, **OPTIONS), expected)
        assert client.status == "running"
    assert len(held) == 2
    assert all(held)


def test_workers_keep_undecoded_parquet_only_if_their_memory_is_ample(table, expected, tmp_path):
    parts = write_parts(table.iter_slices(1000), tmp_path, "parquet")
    held = []

    def kinds_held(dask_worker):
        return {type(item).__name__ for partition in list(dask_worker.data.values()) for item in partition}

    (tmp_path / "_dask").mkdir()
    # Workers without a limit are taken to have the memory of the process that trains.
    with Cluster(tmp_path / "_dask", workers=1, memory="0") as unlimited, unlimited.client() as client:

        def look(stage, share):
            if stage == "decoding":
                held.append(any("Piece" in kinds for kinds in client.run(kinds_held).values()))

        for memory in (SMALL, "1GiB"):
            assert_same(train(parts, cluster=client, progress=look, memory=memory, **OPTIONS), expected)
        unlimited.add_worker("100GB")
        client.wait_for_workers(2, timeout=PATIENCE)
        assert_same(train(parts, cluster=client, progress=look, memory=SMALL, **OPTIONS), expected)
    assert held == [False, True, False]


@pytest.mark.parametrize(
    "options", [{}, {"ignore": "column_7"}, {"missing": "-999"}], ids=["all columns", "not one", "a code for gaps"]
)
def test_long_parquet_of_floats(cluster, tmp_path, options):
    X, y = gaussian(60_000, [0.2] * 20)
    X[::50, 3], X[::70, 5] = np.nan, -999
    table = pl.DataFrame(X).with_columns(y=y)
    options = {"target": "y", "validation": "none", **options}
    parts = write_parts(table.iter_slices(30_000), tmp_path, "parquet")
    found, expected = train(parts, cluster=cluster.address, **options), train(table.to_pandas(), **options)
    assert found["data"] == expected["data"]
    assert figures(found) == pytest.approx(figures(expected), rel=1e-6)


def test_s3(cluster, folder, expected, upload_to_s3):
    assert_same(train(upload_to_s3(folder), cluster=cluster.address, **OPTIONS), expected)


def test_a_dask_frame_goes_to_the_current_client(cluster, table, expected):
    pandas = table.to_pandas()
    frame = dd.concat([dd.from_pandas(own, npartitions=3) for own in (pandas[:0], pandas)])
    # Anywhere but on a worker, this raises.
    frame = frame.map_partitions(lambda own: distributed.get_worker() and own, meta=frame._meta)
    with cluster.client() as client, client.as_current():
        assert_same(train(frame, **OPTIONS), expected)


def test_the_servers_jobs(cluster, table, expected, tmp_path):
    with Server(tmp_path, env={"LOGITD_CLUSTER": cluster.address}) as server:
        assert_same(Endpoint(server.client).train(table.write_csv().encode(), **OPTIONS), expected)


def test_errors_come_back_whole(cluster, table, tmp_path):
    spoilt = table.with_columns(visits=pl.when(pl.int_range(pl.len()) % 1000 == 700).then(-1).otherwise(1))
    write_parts([table[:100], *spoilt.iter_slices(1000)], tmp_path, "csv")
    with pytest.raises(InvalidCellsError, match=r"row 700 \(line 702\), column 'visits'.*part-1\.csv"):
        train(tmp_path, cluster=cluster.address, **OPTIONS)
    with pytest.raises(InvalidInputError, match="on a cluster, which rules out method=firth"):
        train(tmp_path, cluster=cluster.address, method="firth", **OPTIONS)


def killing(process, when):
    def progress(stage, share):
        if stage == when and process.poll() is None:
            process.kill()
            process.wait()

    return progress


@pytest.mark.parametrize("is_upload", [False, True], ids=["read_by_workers", "sent_to_workers"])
def test_a_worker_that_dies_changes_nothing(cluster, table, folder, expected, is_upload):
    cluster.fill()
    data, victim = io.BytesIO(table.write_csv().encode()) if is_upload else folder, cluster.workers[0]
    found = train(data, SMALL, cluster.address, killing(victim, "fitting"), **OPTIONS)
    assert victim.poll() is not None
    assert_same(found, expected)


def test_a_scheduler_that_dies(folder, tmp_path):
    with Cluster(tmp_path, workers=1) as own, pytest.raises(UnavailableError, match="Dask scheduler"):
        train(folder, SMALL, own.address, killing(own.scheduler, "fitting"), **OPTIONS)


def test_a_scheduler_without_workers(folder, tmp_path):
    with Cluster(tmp_path, workers=0) as own, pytest.raises(UnavailableError, match="has no workers"):
        train(folder, cluster=own.address, **OPTIONS)


@pytest.fixture
def empty_cluster(tmp_path):
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, processes=False, local_directory=tmp_path, **loopback) as own:
        assert not own.workers
        yield own


@pytest.mark.parametrize("by_address", [False, True], ids=["object", "address"])
def test_an_adaptive_cluster_starts_a_worker(empty_cluster, table, folder, expected, monkeypatch, by_address):
    # So the worker comes later than a cluster that cannot grow is waited for.
    monkeypatch.setattr("logitd.training.sources.cluster._FIRST_WORKER_SECONDS", 0)
    empty_cluster.adapt(minimum=0, maximum=1, interval="200ms")
    data = io.BytesIO(table.write_csv().encode()) if by_address else folder
    cluster = empty_cluster.scheduler_address if by_address else empty_cluster
    assert_same(train(data, cluster=cluster, **OPTIONS), expected)
    assert empty_cluster.status.name == "running"


def test_what_is_no_cluster(folder):
    with pytest.raises(InvalidOptionError, match="a Dask cluster or a Dask client, not int"):
        train(folder, cluster=8786, **OPTIONS)


def test_an_unreachable_scheduler_is_one_line(folder, tmp_path):
    """One port is closed, and the other accepts a connection and says nothing."""

    def attempt(port):
        return run_logitd("train", folder, *FLAGS, "--store", tmp_path, "--cluster", f"tcp://127.0.0.1:{port}")

    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        ports = free_port(), silent.getsockname()[1]
        for port, done in zip(ports, pool.map(attempt, ports), strict=True):
            assert done.returncode == 1
            (line,) = done.stderr.splitlines()
            assert line.startswith(f"logitd: Cannot reach the Dask scheduler at tcp://127.0.0.1:{port}")


def test_a_cluster_that_will_not_grow_is_not_waited_for(empty_cluster, folder, monkeypatch):
    monkeypatch.setattr("logitd.training.sources.cluster._FIRST_WORKER_SECONDS", 0)
    with pytest.raises(UnavailableError, match="has no workers"):
        train(folder, cluster=empty_cluster, **OPTIONS)


@pytest.mark.parametrize("options", LEARNT[:2], ids=str)
def test_learnt_terms_are_those_of_the_table_in_memory(cluster, table, folder, options):
    assert_same_effects(
        train(folder, cluster=cluster.address, **OPTIONS, **options), train(table, **OPTIONS, **options)
    )
