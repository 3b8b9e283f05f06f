"""`--workers`, and the metrics and logs of all the workers together."""

import os
import signal

import pytest

import logitd
from tests.support.data import LOAN, loans
from tests.support.http import fresh_name, ok, problem
from tests.support.operating import QUICK_STOP, connections, job_when, log_lines, metric, score, submit, upload
from tests.support.processes import children, eventually, is_alive, sockets
from tests.support.server import Server


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    store = tmp_path_factory.mktemp("workers")
    logitd.save(logitd.train(loans(), target="defaulted"), "loans", store)
    with Server(store, "--workers", 2, env=QUICK_STOP) as server:
        yield server


def spread(server, count):
    """Return how many of some new connections each worker gets."""
    before = {worker: sockets(worker) for worker in children(server.process.pid)}
    with connections(server, count):
        return [len(sockets(worker) - earlier) for worker, earlier in before.items()]


@pytest.fixture
def both(pair):
    """A client of each worker."""
    eventually(lambda: spread(pair, 2) == [1, 1])
    with connections(pair, 2) as clients:
        yield clients


def test_connections_are_spread_evenly(pair, both):
    assert spread(pair, 16) == [8, 8]


def test_once_a_write_has_answered_every_worker_follows_it(both):
    name = fresh_name()
    for number in range(1, 21):
        writer, reader = both if number % 2 else both[::-1]
        upload(writer, name, number)
        assert ok(score(reader, name))["version"] == number
        ok(writer.put(f"/models/{name}/release", json={"threshold": number / 100}))
        listed = {model["name"]: model for model in ok(reader.get("/models"))["models"]}
        assert listed[name]["threshold"] == number / 100
    writer.delete(f"/models/{name}", params={"confirm": name})
    problem(score(reader, name), 404)


def test_a_job_is_polled_through_the_other_worker(both):
    assert job_when(both[1], submit(both[0], fresh_name()))["version"] == 1


def test_metrics_add_up_over_the_workers(both):
    rows = [LOAN, LOAN | {"age": 20, "income": 20}, LOAN | {"region": "moon"}, LOAN | {"age": 500}]
    one = ok(both[0].post("/models/loans/classify", json={"features": rows[2]}))["probability"]
    many = ok(both[1].post("/models/loans/classify", json={"instances": rows}))["probabilities"]
    scores = [one, *many]
    assert 0 < sum(score > 0.5 for score in scores) < 5
    for client in both:
        assert metric(client, "rows_total", model="loans") == 5
        assert metric(client, "positive_rows_total", model="loans") == sum(score > 0.5 for score in scores)
        assert metric(client, "score_sum", model="loans") == pytest.approx(sum(scores))
        assert metric(client, "score_bucket", model="loans", le="0.3") == sum(score <= 0.3 for score in scores)
        assert metric(client, "unseen_levels_total", model="loans", feature="region") == 2
        assert metric(client, "out_of_range_total", model="loans", feature="age") == 1
        assert metric(client, "live_version", model="loans") == 1
        route = {"route": "/models/{name}/classify"}
        assert metric(client, "request_duration_seconds_count", **route) == metric(client, "requests_total", **route)


def test_neither_labels_nor_logs_hold_a_callers_text(pair):
    client, headers = pair.client, {"X-Request-Id": "traced", "Authorization": "Bearer private-token"}
    refused = client.post("/models/loans/explain", json={"features": LOAN | {"age": "private-cell"}}, headers=headers)
    assert "private-cell" in problem(refused)["detail"]
    problem(client.post("/models/private-name/classify?keep=private-option", json={"features": LOAN}), 404)
    problem(client.get("/private-path"), 404)
    problem(client.post("/models/loans/train?target=y", content=b"x,y\n1,private-a\n2,private-b\n"))
    assert "private" not in client.get("/metrics").text + pair.log
    (line,) = (line for line in log_lines(pair) if line.get("request_id") == refused.headers["x-request-id"])
    assert line.items() >= {"request_id": "traced", "status": 422, "model": "loans"}.items()


def test_a_killed_worker_is_replaced_and_its_counts_carry_on(pair, both):
    name, workers = fresh_name(), children(pair.process.pid)
    upload(both[0], name, 1)
    for client in both:
        ok(score(client, name))
    os.kill(workers[0], signal.SIGKILL)
    eventually(lambda: len(set(children(pair.process.pid)) - {workers[0]}) == 2)
    eventually(lambda: spread(pair, 2) == [1, 1])
    with connections(pair, 2) as clients:
        for client in clients:
            ok(score(client, name))
        assert metric(clients[0], "rows_total", model=name) == 4


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_no_worker_outlives_its_server(tmp_path, ending, status):
    with Server(tmp_path, "--workers", 2, env=QUICK_STOP) as server:
        workers = children(server.process.pid)
        assert len(workers) == 2
        server.process.send_signal(ending)
        eventually(lambda: server.process.poll() is not None and not any(map(is_alive, workers)))
        assert server.process.returncode == status
    assert [line for line in log_lines(server) if line["level"] == "error"] == []
