"""A client that is slow, greedy or gone costs the server little, and keeps no other client waiting."""

import json
import os
import re
import signal
import socket
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPResponse
from pathlib import Path

import pytest

from tests.support.http import ok
from tests.support.operating import QUICK_STOP, connections
from tests.support.processes import children, eventually, sockets
from tests.support.server import PATIENCE, Server, copy_shipped_store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
MIB = 2**20


def serving(folder, **settings):
    env = {f"LOGITD_{name.upper()}": value for name, value in settings.items()}
    return Server(copy_shipped_store(folder / "models"), env=QUICK_STOP | env)


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    """It outwaits any test, so no timeout can be what lets one pass."""
    with serving(tmp_path_factory.mktemp("patient"), upload_timeout=20 * PATIENCE) as server:
        yield server


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("hasty"), upload_timeout=1, max_score_bytes="4MiB") as server:
        yield server


def batch(rows, padding=0):
    return b'{"instances":[' + b",".join([b"[120,0.16]"] * rows) + b"]" + b" " * padding + b"}"


def request(body, route=b"/predict_proba"):
    return b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (route, len(body), body)


def sending(server, data):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=PATIENCE)
    connection.sendall(data)
    return connection


def reply_on(connection):
    with HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, json.loads(reply.read())


@contextmanager
def growing_by_under(most, server):
    process = Path(f"/proc/{server.process.pid}")

    def peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1])

    before = peak()
    yield
    assert peak() - before < most


def test_slow_chunked_uploads_do_not_block_a_large_batch(patient):
    head, body = (
        b"POST /predict_proba HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n",
        batch(1, 2 * MIB),
    )
    unfinished = head + b"%x\r\n%s\r\n" % (len(body), body)
    with sending(patient, unfinished) as first, sending(patient, unfinished) as second:
        assert len(ok(patient.client.post("/predict_proba", content=batch(200_000)))["probabilities"]) == 200_000
        for slow in (first, second):
            slow.sendall(b"0\r\n\r\n")
            assert reply_on(slow)[0] == 200


def test_unread_replies_hold_little_and_are_dropped(hasty):
    asking = request(batch(60_000), b"/explain")
    with sending(hasty, asking) as reader:
        assert len(json.dumps(reply_on(reader)[1])) > 12 * MIB
    before = sockets(hasty.process.pid)
    with growing_by_under(24 * MIB, hasty), ExitStack() as stack:
        deaf = [stack.enter_context(sending(hasty, asking)) for _ in range(6)]
        for connection in deaf:
            assert connection.recv(12) == b"HTTP/1.1 200"
        # A second scoring child may have started, and has a socket too.
        eventually(lambda: len(sockets(hasty.process.pid) - before) <= len(children(hasty.process.pid)) - 1)
        for connection in deaf:
            with suppress(ConnectionResetError), connection.makefile("rb") as rest:
                assert len(rest.read()) < 12 * MIB


def test_many_large_bodies_at_once_keep_the_server_small(patient):
    asking = request(batch(1, 8 * MIB))

    def ask(_):
        with sending(patient, asking) as connection:
            return reply_on(connection)[0]

    with growing_by_under(64 * MIB, patient), ThreadPoolExecutor(40) as pool:
        assert list(pool.map(ask, range(40))) == [200] * 40


def test_a_pipelining_client_takes_turns_with_another(patient):
    """Both have sent before the server can read, and its request ids tell how soon the second had its turn."""
    one, count = request(batch(1)), 600
    with sending(patient, one) as greedy, sending(patient, one) as modest:
        assert reply_on(greedy)[0] == reply_on(modest)[0] == 200
        before = int(patient.client.get("/healthz").headers["x-request-id"].split("-")[-1], 16)
        os.kill(patient.process.pid, signal.SIGSTOP)
        try:
            greedy.sendall(one * count)
            modest.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        finally:
            os.kill(patient.process.pid, signal.SIGCONT)
        with HTTPResponse(modest) as reply:
            reply.begin()
            turn = int(reply.headers["x-request-id"].split("-")[-1], 16)
        assert 0 < turn - before < count / 2
        greedy.shutdown(socket.SHUT_WR)
        with greedy.makefile("rb") as replies:
            assert replies.read().count(b"HTTP/1.1 200") == count


@pytest.mark.parametrize(
    ("rest", "status", "code"),
    [(b"a" * 2**17 + b"\r\n\r\n", 431, "headers_too_large"), (b"a", 408, "upload_timeout")],
    ids=["size", "time"],
)
def test_headers_are_limited(rest, status, code, hasty):
    with sending(hasty, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX-Note: " + rest) as connection:
        answered, refusal = reply_on(connection)
        assert (answered, refusal["code"], connection.recv(1)) == (status, code, b"")


def test_a_client_that_half_closes_gets_a_slow_reply(patient):
    with sending(patient, request(batch(200_000))) as connection:
        connection.shutdown(socket.SHUT_WR)
        status, reply = reply_on(connection)
    assert (status, len(reply["probabilities"])) == (200, 200_000)


def test_urllib_which_sends_all_before_it_reads_sees_the_413(patient):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        opener.open(f"{patient.url}/predict_proba", batch(1, 65 * MIB), PATIENCE)
    with refusal.value as reply:
        assert (reply.status, json.load(reply)["code"]) == (413, "too_large")


def test_a_frozen_worker_is_passed_over_until_it_thaws(tmp_path):
    with serving(tmp_path, workers=2) as server:
        frozen, _ = workers = children(server.process.pid)
        os.kill(frozen, signal.SIGSTOP)
        try:
            with connections(server, 6):
                # They were not answered by a replacement.
                assert children(server.process.pid) == workers
        finally:
            os.kill(frozen, signal.SIGCONT)

        def is_dealt_one():
            before = sockets(frozen)
            with connections(server, 2):
                return sockets(frozen) - before

        eventually(is_dealt_one)
