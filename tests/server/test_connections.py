"""A small request that arrives whole is answered early. However its bytes arrive, the answer must be the same."""

import json
import random
import socket
import time
from http.client import HTTPResponse
from itertools import pairwise

import pytest

from tests.support.server import PATIENCE, Server, copy_shipped_store

TOKEN = "secret"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    store = copy_shipped_store(tmp_path_factory.mktemp("connections") / "models")
    with Server(store, env={"LOGITD_API_TOKEN": TOKEN, "LOGITD_MAX_SCORE_BYTES": 2000}) as server:
        first = server.client.post(
            "/classify", json={"features": [90, 0.1]}, headers={"Authorization": f"Bearer {TOKEN}"}
        )
        assert first.status_code == 200
        yield server


def request(body, *headers, path="/classify", token=TOKEN, chunked=False):
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(body)}"
    if chunked:
        body = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:5], body[5:], b""))
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {token}", framing, *headers, "", ""]
    return "\r\n".join(lines).encode() + body


def row(perimeter):
    return json.dumps({"features": [perimeter, 0.1]}).encode()


class Connection:
    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def makefile(self, *_):
        return self.socket.makefile("rb", buffering=0)

    def reply(self):
        response = HTTPResponse(self)
        response.begin()
        body = b""
        while part := response.read(65536):
            body += part
        return response.status, response.getheader("Logitd-Version"), json.loads(body)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()


REQUESTS = [
    request(row(100)),
    request(row(110), chunked=True),
    request(b"worst perimeter,worst concave points\n120,0.1\n"),
    request(row(130), path="/classify?threshold=0.999"),
    request(row(140), token="wrong"),
    request(row("text")),
    request(row(150), path="/classify?version=7"),
    request(row(160), path="/classify?version=1"),
    request(row(170), path="/models/absent/classify"),
    request(b""),
]


def test_requests_get_the_same_answers_in_order_however_they_are_cut(guarded):
    with Connection(guarded) as connection:
        expected = []
        for whole in REQUESTS:
            connection.socket.sendall(whole)
            expected.append(connection.reply())
    assert [status for status, _, _ in expected] == [200, 200, 200, 200, 401, 422, 404, 200, 404, 422]
    for seed in range(20):
        chance = random.Random(seed)
        order = chance.sample(range(len(REQUESTS)), len(REQUESTS))
        stream = b"".join(REQUESTS[index] for index in order)
        cuts = [0, *sorted(chance.sample(range(1, len(stream)), seed)), len(stream)]
        with Connection(guarded) as connection:
            for start, end in pairwise(cuts):
                connection.socket.sendall(stream[start:end])
                time.sleep(0.002)  # so that the pieces tend to arrive apart
            assert [connection.reply() for _ in order] == [expected[index] for index in order]


def test_a_caller_that_asks_to_close_is_answered_and_closed(guarded):
    with Connection(guarded) as connection:
        connection.socket.sendall(request(row(100), "Connection: close"))
        assert connection.reply()[0] == 200
        assert connection.socket.recv(1) == b""


def test_a_caller_that_closes_its_side_after_sending_is_answered(guarded):
    for _ in range(20):
        with Connection(guarded) as connection:
            connection.socket.sendall(request(row(100)))
            connection.socket.shutdown(socket.SHUT_WR)
            assert connection.reply()[0] == 200


def test_the_limit_holds_for_a_body_that_arrives_whole(guarded):
    with Connection(guarded) as connection:
        connection.socket.sendall(request(row(100) + b" " * 2000))
        assert connection.reply()[0] == 413


def test_an_offer_to_upgrade_to_http_2_is_declined_and_the_body_is_read(guarded):
    """Java's HttpClient makes this offer by default."""
    offer = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAAAAIAAAAB")
    with Connection(guarded) as connection:
        replies = []
        for whole in (request(row(100), *offer), request(row(100)), request(row(100), *offer, chunked=True)):
            connection.socket.sendall(whole)
            replies.append(connection.reply())
    assert replies[0][0] == 200
    assert replies == [replies[0]] * 3
