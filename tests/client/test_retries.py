"""What is repeated and what is not, against a server that fails to a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from logitd import errors
from tests.support.server import free_port

HANG_UP = None
CHANGES = {"train": [b"a,y\n1,0\n"], "upload": [{"intercept": 0}], "rollback": []}


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        if (status := self.server.script.pop(0)) is HANG_UP:
            return
        problem = {"code": "scripted", "detail": "As the server put it."}
        text = {200: '{"probabilities": [0.25]}', 502: "<h1>Bad gateway</h1>", 504: "{}"}.get(
            status, json.dumps(problem)
        )
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def flaky():
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.bodies, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("failure", [HANG_UP, 429, 502, 503, 504])
def test_scoring_is_repeated_with_the_whole_body(connect, flaky, failure, tmp_path):
    (tmp_path / "rows.csv").write_bytes(b"a\n1\n")
    flaky.script = [failure, 200]
    assert connect(flaky.url).predict_proba(tmp_path / "rows.csv").tolist() == [0.25]
    assert flaky.bodies == [b"a\n1\n"] * 2


@pytest.mark.parametrize("call", CHANGES)
def test_a_change_is_repeated_only_if_it_never_began(connect, flaky, call):
    change = getattr(connect(flaky.url), call)
    flaky.script = [429, 200, 503, HANG_UP]
    change(*CHANGES[call])
    for hint in ("As the server put it", "check whether the change was made"):
        with pytest.raises(errors.UnavailableError, match=hint):
            change(*CHANGES[call])
    assert len(flaky.bodies) == 4


@pytest.mark.parametrize(
    ("status", "kind", "hint", "attempts"),
    [
        (422, errors.InvalidInputError, "As the server put it", 1),
        (500, errors.LogitdError, "As the server put it", 1),
        (429, errors.BusyError, "As the server put it", 3),
        (502, errors.UnavailableError, "Bad gateway", 3),
        (504, errors.UnavailableError, "504", 3),
    ],
)
def test_the_last_failure_is_raised(connect, flaky, status, kind, hint, attempts):
    flaky.script = [status] * 5
    with pytest.raises(kind, match=hint) as caught:
        connect(flaky.url, retries=2).predict_proba({"a": 1})
    assert (type(caught.value), len(flaky.bodies)) == (kind, attempts)


def test_a_change_that_could_not_connect_was_not_made(connect):
    with pytest.raises(errors.UnavailableError, match="ConnectError") as caught:
        connect(f"http://127.0.0.1:{free_port()}", retries=1).rollback()
    assert "check whether" not in str(caught.value)
