"""Named tokens, and who did what."""

import getpass
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from logitd.tokens import new_entry
from tests.support.data import loans
from tests.support.http import ok, problem, to_csv
from tests.support.operating import ASYNC, QUICK_STOP, client_of, job_when, log_lines, metric, score, theta, upload
from tests.support.processes import eventually
from tests.support.server import ADMIN, Server, run_logitd


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def teams(tmp_path_factory):
    """A server with the models `risk` and `default`, a journal, and tokens for `risk` alone."""
    folder, tokens, entries = tmp_path_factory.mktemp("teams"), {}, ""
    for name, role in (("risk-team", "admin"), ("risk app", "score")):
        tokens[role], entry = run_logitd("token", "--new", name, "--role", role, "--models", "risk").stdout.split(
            "\n", 1
        )
        entries += entry
    (folder / "tokens.toml").write_text(entries)
    env = {"LOGITD_TOKENS_FILE": folder / "tokens.toml", "LOGITD_JOURNAL": folder / "journal", **QUICK_STOP}
    with Server(folder / "store", env=env) as server:
        server.client.headers.update(ADMIN)
        for name in ("risk", "default"):
            upload(server.client, name, 1)
            ok(score(server.client, name))
        server.tokens = {role: bearer(token) for role, token in tokens.items()}
        yield server


def test_a_token_for_one_model_reaches_no_route_of_another(teams):
    client, team, reached = teams.client, teams.tokens["admin"], set()
    for path, methods in ok(client.get("/openapi.json"))["paths"].items():
        for method in (method for method, operation in methods.items() if "security" in operation):
            url = path.replace("{name}", "default").replace("{version}", "1")
            if client.request(method, url, headers=team, json={"features": [1]}).status_code != 403:
                reached.add(path)
    assert reached == {"/models", "/v1/models", "/metrics", "/inspect", "/jobs", "/jobs/{id}"}
    job = client.post("/train?target=defaulted&promote=false", content=to_csv(loans()), headers=ASYNC).headers[
        "location"
    ]
    job_when(client, job)
    for method in ("GET", "DELETE"):
        problem(client.request(method, job, headers=team), 404)
    for path in ("/models", "/v1/models", "/metrics", "/jobs"):
        assert '"default"' in client.get(path).text
        assert '"default"' not in client.get(path, headers=team).text
    assert 'model="risk"' in client.get("/metrics", headers=team).text


def test_roles(teams):
    client = teams.client
    ok(client.post("/models/risk/classify", json={"features": [1]}, headers=teams.tokens["score"]))
    assert "may only score" in problem(client.get("/models/risk/report", headers=teams.tokens["score"]), 403)["detail"]
    ok(client.get("/models/risk/report", headers=teams.tokens["admin"]))
    problem(client.post("/models/risk/classify", json={"features": [1]}, headers={"Authorization": ""}), 401)


def test_a_model_of_another_team_cannot_be_probed(teams):
    for path in ("/v1/models/default", "/v2/models/default/ready", "/v2/models/none/ready"):
        assert teams.client.get(path, headers=teams.tokens["admin"]).status_code == 403
    assert ok(teams.client.get("/whoami", headers=teams.tokens["score"])) == {"name": "risk app", "role": "score"}


def test_an_idle_server_keeps_a_revocation_when_the_file_goes(tmp_path):
    token, entry = new_entry("app", "score", None)
    (file := tmp_path / "tokens.toml").write_text(entry)
    with Server(tmp_path / "store", env={"LOGITD_TOKENS_FILE": file, **QUICK_STOP}) as server:
        ok(server.client.get("/models", headers=bearer(token)))
        file.write_text("")
        time.sleep(2)
        file.unlink()
        problem(server.client.get("/models", headers=bearer(token)), 401)


@pytest.mark.parametrize("flags", [("--new", "team", "--models", ""), ("--new", "admin")])
def test_a_token_that_would_mislead_is_not_made(flags):
    done = run_logitd("token", *flags)
    assert (done.returncode, done.stdout) == (1, "")


def test_every_event_says_who_and_why(teams):
    client, team = teams.client, teams.tokens["admin"]
    ok(client.post("/models/risk/versions?note=new%20slope", json=theta(2), headers=team), 201)
    table = {"rows": [[0, 0], [0, 1], [1, 1], [1, 0], [1, 1]], "note": "März", "promote": False}
    ok(client.post("/models/risk/train", json=table, headers=team), 201)
    ok(client.put("/models/risk/release", json={"threshold": 0.2, "note": "fewer misses"}, headers=team))
    assert client.delete("/models/risk/versions/3?note=a%20mistake", headers=team).status_code == 204
    assert run_logitd("rollback", "-m", "risk", "--store", teams.store, "--note", "too many alarms").returncode == 0
    events = eventually(lambda: (own := ok(client.get("/models/risk/versions"))["events"])[5:] and own)
    notes = ["new slope", "März", "fewer misses", "a mistake"]
    assert [(own["by"], own["note"]) for own in events] == [
        ("admin", None),
        *(("risk-team", note) for note in notes),
        (getpass.getuser(), "too many alarms"),
    ]


def test_a_token_is_rotated_under_load_and_a_broken_file_opens_nothing(tmp_path):
    (old, first), (new, second) = new_entry("app", "score", None), new_entry("app", "score", None)
    (file := tmp_path / "tokens.toml").write_text(first)
    with Server(tmp_path / "store", "--workers", 2, env={"LOGITD_TOKENS_FILE": file, **QUICK_STOP}) as server:
        server.client.headers.update(ADMIN)
        upload(server.client, "m", 1)
        in_use, statuses, done = [old], [], threading.Event()

        def status(client, token):
            return client.post("/models/m/classify", json={"features": [1]}, headers=bearer(token)).status_code

        def call():
            with client_of(server) as client:
                while not done.is_set():
                    statuses.append(status(client, in_use[-1]))

        def let_calls_pass():
            count, until = len(statuses), time.monotonic() + 0.6
            eventually(lambda: len(statuses) > count + 50 and time.monotonic() > until)

        with ThreadPoolExecutor(4) as pool:
            calls = [pool.submit(call) for _ in range(4)]
            try:
                digests = re.findall(r'"[0-9a-f]{64}"', first + second)
                file.write_text(first.replace(digests[0], f"[{', '.join(digests)}]"))
                in_use.append(new)
                let_calls_pass()
                for spoil in (lambda: file.write_text(second), lambda: file.write_text(f"[app]\n{old}"), file.unlink):
                    spoil()
                    let_calls_pass()
                    assert [status(server.client, token) for token in (old, "other", new)] == [401, 401, 200]
            finally:
                done.set()
        assert ([own.result() for own in calls], set(statuses)) == ([None] * 4, {200})
        assert metric(server.client, "tokens_file_up") == 0
    assert "tokens_file" in server.log
    assert old not in server.log


@pytest.mark.parametrize(
    "content",
    [
        None,
        "[a",
        '[a]\nsha256 = "secret"\nrole = "score"',
        f'[a]\nsha256 = "{"0" * 64}"\nrole = "score"\nmodel = ["m"]',
    ],
)
def test_a_server_does_not_start_on_a_bad_file(tmp_path, content):
    if content:
        (tmp_path / "tokens.toml").write_text(content)
    done = run_logitd("serve", "--port", 0, "--store", tmp_path, env={"LOGITD_TOKENS_FILE": tmp_path / "tokens.toml"})
    assert (done.returncode, "secret" in done.stderr, len(done.stderr.splitlines())) == (1, False, 1)


def test_every_line_of_a_request_and_its_job_has_its_ids(teams):
    trace, before = "4bf92f3577b34da6a3ce929d0e0e4736", len(log_lines(teams))
    ids = {"traceparent": f"00-{trace}-00f067aa0ba902b7-01", "X-Request-Id": "r-1"}
    reply = teams.client.post("/models/traced/train?target=defaulted", content=to_csv(loans()), headers=ASYNC | ids)
    job_when(teams.client, reply.headers["location"])
    problem(teams.client.post("/models/traced/classify", json={"features": []}, headers=ids))
    lines = [line for line in log_lines(teams)[before:] if line["message"] != "model loaded" or "request_id" in line]
    assert {line["message"] for line in lines} >= {"request", "job succeeded"}
    assert {(line["request_id"], line["trace_id"]) for line in lines} == {("r-1", trace)}, json.dumps(lines)
