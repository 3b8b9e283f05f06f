"""Servers that share nothing but a bucket."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pytest

from tests.support.data import LOAN
from tests.support.http import fresh_name, ok, problem
from tests.support.operating import (
    QUICK_STOP,
    client_of,
    connections,
    job_when,
    live_version,
    metric,
    probability_of,
    score,
    submit,
    theta,
    train,
    upload,
)
from tests.support.processes import children, eventually
from tests.support.s3 import Relay, aws_variables, fresh_store
from tests.support.server import PATIENCE, Server, run_logitd


@pytest.fixture(scope="module")
def replicas(s3_port):
    store, settings = fresh_store(), aws_variables(s3_port) | QUICK_STOP | {"LOGITD_MAX_WAITING_JOBS": 7}
    with Server(store, env=settings) as first, Server(store, env=settings) as second:
        yield first, second


def test_concurrent_trainings_get_distinct_versions_or_a_429(replicas, share):
    name, calls = fresh_name(), round(20 * share)
    for replica in replicas:
        ok(train(replica.client, "warm"), 201)
    with ThreadPoolExecutor(calls) as pool:
        replies = list(pool.map(lambda call: train(replicas[call % 2].client, name), range(calls)))
    versions = sorted(ok(reply, 201)["version"] for reply in replies if reply.status_code != 429)
    assert versions == list(range(1, len(versions) + 1))
    assert len(versions) >= min(calls, 16)
    for replica in replicas:
        eventually(lambda client=replica.client: live_version(client, name) == versions[-1])


def test_racing_uploads_each_keep_their_own_model(replicas):
    name, clients = fresh_name(), [replica.client for replica in replicas]
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda number: upload(clients[number % 2], name, number), range(8)))
    assert sorted(versions) == list(range(1, 9))
    for number, version in enumerate(versions):
        reply = ok(score(clients[1 - number % 2], name, version=version))
        assert reply["probability"] == pytest.approx(probability_of(number))


def test_a_job_is_polled_and_cancelled_through_the_other_replica(replicas):
    (first, second), name = replicas, fresh_name()
    assert job_when(second.client, submit(first.client, name))["version"] == 1
    os.kill(*children(first.process.pid), signal.SIGSTOP)
    location = submit(first.client, name)
    job_when(second.client, location, "running")
    assert ok(second.client.delete(location))["status"] == "cancelled"
    assert len(ok(first.client.get(f"/models/{name}/versions"))["versions"]) == 1


class Load:
    """Scores without a pause or a retry, on each replica that a balancer would take to be ready."""

    def __init__(self, servers):
        self.servers, self.ready, self.replies = servers, list(servers), []
        self.over = threading.Event()

    def run(self):
        with ExitStack() as stack:
            clients = {server: stack.enter_context(client_of(server)) for server in self.servers}
            for turn in count():
                ready = self.ready
                self.replies.append(ok(score(clients[ready[turn % len(ready)]], "busy")))
                if self.over.wait(0.002):
                    return

    def restart(self, server):
        server.process.terminate()
        with client_of(server) as probe:
            eventually(lambda: probe.get("/readyz").status_code == 503)
            ok(score(probe, "busy"))
        self.ready = [other for other in self.servers if other is not server]
        assert server.process.wait(PATIENCE) == 0
        server.restart()
        self.ready = list(self.servers)


def test_no_request_fails_or_names_the_wrong_version_through_releases_and_a_rolling_restart(s3_port, share):
    store, settings, releases = fresh_store(), aws_variables(s3_port) | {"LOGITD_DRAIN_SECONDS": 3}, round(100 * share)
    with Server(store, env=settings) as first, Server(store, "--workers", 2, env=settings) as second:
        servers, load = [first, second], Load([first, second])
        upload(first.client, "busy", 1)
        with ThreadPoolExecutor(5) as pool:
            loads = [pool.submit(load.run) for _ in range(4)]

            def release(number, server):
                assert upload(server.client, "busy", number) == number
                eventually(lambda: load.replies[-1]["version"] == number or any(each.done() for each in loads))

            try:
                eventually(lambda: load.replies)
                numbers = iter(range(2, releases + 2))
                for leaving, staying in (servers, servers[::-1]):
                    restart = pool.submit(load.restart, leaving)
                    for _ in range(releases // 5):
                        release(next(numbers), staying)
                    restart.result()
                    for turn in range(releases // 2 - releases // 5):
                        release(next(numbers), servers[turn % 2])
            finally:
                load.over.set()
            for each in loads:
                each.result()
        for server in servers:
            eventually(lambda client=server.client: live_version(client, "busy") == releases + 1)
            server.kill()
    assert {reply["version"] for reply in load.replies} == set(range(1, releases + 2))
    for version, probability in {(reply["version"], reply["probability"]) for reply in load.replies}:
        assert probability == pytest.approx(probability_of(version))


@pytest.fixture(scope="module")
def _relayed(s3_port):
    with (
        Relay(s3_port) as relay,
        Server(fresh_store(), "--workers", 2, env=relay.variables | QUICK_STOP) as server,
    ):
        ok(train(server.client, "loans"), 201)
        eventually(lambda: server.log.count("model loaded") == 2)
        yield relay, server


@pytest.fixture
def relayed(_relayed):
    """A server of two workers, and the relay through which it reaches its store."""
    relay, server = _relayed
    yield relay, server
    relay.fault = None
    server.client.close()  # its worker may have been killed
    server.client = client_of(server)
    with connections(server, 2) as clients:
        eventually(lambda: all(metric(client, "store_up") for client in clients))


@pytest.mark.parametrize("fault", ["down", pytest.param("silent", marks=pytest.mark.slow)])
def test_while_the_store_is_out_scoring_and_the_probes_go_on_and_writes_get_a_503(relayed, fault):
    (relay, server), name = relayed, fresh_name()
    with connections(server, 2) as clients:
        upload(clients[0], name, 1)
        ok(score(clients[1], name))
        relay.fault = fault
        for client in clients:
            refusal = client.post(f"/models/{name}/versions", json=theta(2))
            assert problem(refusal, 503)["code"] == "store_unavailable"
            eventually(lambda client=client: metric(client, "store_up") == 0)
            for url in ("/healthz", "/readyz", "/models"):
                ok(client.get(url))
            assert ok(score(client, name))["version"] == 1
            assert ok(client.post("/models/loans/explain", json={"features": LOAN}))["interval"]
        problem(train(clients[0], name), 503)
        problem(clients[0].get("/jobs"), 503)
        relay.fault = None
        assert upload(clients[0], name, 2) == ok(score(clients[1], name))["version"] == 2


def test_a_worker_that_starts_while_the_store_is_down_gets_no_connections(relayed):
    relay, server = relayed
    relay.fault = "down"
    failures = server.log.count("store_unavailable")
    eventually(lambda: server.log.count("store_unavailable") == failures + 2)
    os.kill(children(server.process.pid)[-1], signal.SIGKILL)
    eventually(lambda: server.log.count("store_unavailable") == failures + 3)
    for _ in range(10):
        with connections(server, 2) as clients:
            assert [live_version(client, "loans") for client in clients] == [1, 1]


def test_a_read_only_bucket_serves(relayed):
    relay, server = relayed
    relay.fault = "read only"
    assert "cannot be written" in problem(server.client.post("/models/new/versions", json=theta(1)), 503)["detail"]
    assert (
        '"version":1' in run_logitd("report", "-m", "loans", "--json", "--store", server.store, env=server.env).stdout
    )


@pytest.mark.parametrize("fault", ["loses an answer", "goes down after an event"])
def test_a_version_that_was_stored_is_acknowledged_once(relayed, fault):
    (relay, server), name = relayed, fresh_name()
    relay.fault = fault
    assert upload(server.client, name, 1) == 1
    assert relay.fault != fault
    relay.fault = None
    eventually(lambda: live_version(server.client, name))
    assert len(ok(server.client.get(f"/models/{name}/versions"))["events"]) == 1


def test_a_server_that_ignores_conditional_writes_is_refused(relayed):
    relay, server = relayed
    relay.fault = "ignores conditions"
    result = run_logitd("promote", "--threshold", 0.9, "-m", "loans", "--store", server.store, env=server.env)
    assert result.returncode == 1
    assert "If-None-Match" in result.stderr
