"""The journal under load, with two workers: signals, and a place that cannot be written."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from threading import Event

import httpx
import polars as pl
import pytest

from logitd.store.blobs import open_blobs
from tests.support.alerts import assert_fired, scrape
from tests.support.operating import QUICK_STOP, connections, metric, upload
from tests.support.processes import eventually
from tests.support.s3 import Relay, aws_variables, fresh_store
from tests.support.server import Server


@pytest.fixture(params=["folder", "s3"])
def journal(request, tmp_path, monkeypatch):
    """Its address, and the variables that reach it."""
    if request.param == "folder":
        return str(tmp_path / "journal"), {}
    variables = aws_variables(request.getfixturevalue("s3_port"))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return fresh_store(), variables


def keys_in(address):
    blobs = open_blobs(address, "journal")
    return [key for file in blobs.keys("predictions") for key in pl.read_parquet(io.BytesIO(blobs.read(file)))["key"]]


@contextmanager
def loaded(server):
    """Score from four connections, and give when each key was answered."""
    answered, numbers, stop = {}, count(), Event()

    def call(client):
        with suppress(httpx.TransportError):
            while not stop.is_set():
                key = str(next(numbers))
                client.post("/models/m/classify?key=id", json={"features": {"x": 1, "id": key}}).raise_for_status()
                answered[key] = time.monotonic()

    upload(server.client, "m", 1)
    with connections(server, 4) as clients, ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(call, client) for client in clients]
        try:
            yield answered
        finally:
            stop.set()
        for own in calls:
            own.result()


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_signal_loses_no_row_or_only_the_last(journal, ending, tmp_path):
    address, variables = journal
    with (
        Server(
            tmp_path / "store", "--workers", 2, env={"LOGITD_JOURNAL": address, **variables, **QUICK_STOP}
        ) as server,
        loaded(server) as answered,
    ):
        eventually(lambda: metric(server.client, "journal_rows_total") and time.monotonic() - answered["0"] > 3)
        ended = time.monotonic()
        getattr(server, ending)()
    kept = keys_in(address)
    assert len(kept) == len(set(kept))
    assert {key for key, when in answered.items() if ending == "stop" or when < ended - 2} <= set(kept)


@pytest.mark.parametrize("fault", ["no room", "down", "silent"])
def test_a_journal_that_cannot_be_written_costs_only_counted_rows(fault, s3_port, tmp_path, monkeypatch):
    folder = tmp_path / "journal"
    address = str(folder) if fault == "no room" else fresh_store()
    for name, value in aws_variables(s3_port).items():
        monkeypatch.setenv(name, value)
    folder.write_text("A file in the folder's place fails every write.")
    with Relay(s3_port) as relay:
        relay.fault = fault
        env = {"LOGITD_JOURNAL": address, "LOGITD_JOURNAL_BUFFER": "50kB", **aws_variables(relay.server_address[1])}
        with Server(tmp_path / "store", "--workers", 2, env=env | QUICK_STOP) as server:
            upload(server.client, "m", 1)
            start = scrape(server.client)
            with loaded(server) as answered:
                eventually(lambda: len(answered) > 2000 and metric(server.client, "journal_dropped_rows_total"))
            exposed = scrape(server.client) | {"logitd_journal_failures_total{}": 0}
            assert_fired(tmp_path, start, exposed, ["LogitdJournalDropsRows"])
            relay.fault = None
            folder.unlink()
            counts = ("journal_rows_total", "journal_dropped_rows_total")
            eventually(lambda: sum(metric(server.client, name) for name in counts) == len(answered))
            kept = keys_in(address)
            assert len(kept) == len(set(kept)) == metric(server.client, counts[0]) > 0
