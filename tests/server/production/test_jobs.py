"""Training jobs. A test holds a job where it wants it by stopping the process that fits."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.support.data import LOAN, loans
from tests.support.http import fresh_name, ok, problem, to_csv
from tests.support.operating import QUICK_STOP, job_when, live_version, metric, submit, train
from tests.support.processes import children, eventually, is_alive
from tests.support.server import PATIENCE, Server


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    # joblib takes the variable as it takes a container's CPU quota.
    with Server(tmp_path_factory.mktemp("jobs"), env=QUICK_STOP | {"LOKY_MAX_CPU_COUNT": 1}) as server:
        yield server


def stuck_job(server, name):
    """Store version 1, and return the address and the process of a job that will not get to store version 2."""
    ok(train(server.client, name), 201)
    (fitter,) = children(server.process.pid)
    os.kill(fitter, signal.SIGSTOP)
    location = submit(server.client, name)
    job_when(server.client, location, "running")
    return location, fitter


def test_a_job_ends_with_its_report_or_its_error(own):
    client, name = own.client, fresh_name()
    location = submit(client, name)
    done = job_when(client, location)
    assert (done["status"], done["progress"], done["version"]) == ("succeeded", 1, 1)
    assert done["report"] == ok(client.get(f"/models/{name}/report"))
    assert problem(client.delete(location), 409)["code"] == "job_over"

    wrong = job_when(client, submit(client, name, b"age,income\n1,2\n"))
    assert (wrong["status"], wrong["error"]["status"]) == ("failed", 422)
    held = job_when(client, submit(client, name, to_csv(loans().drop(columns="age"))))
    assert (held["status"], held["error"]["code"], held["version"]) == ("failed", "held", 2)


def test_a_job_keeps_to_the_cpu_quota_and_gives_way_to_scoring(own):
    ok(train(own.client, fresh_name()), 201)
    (fitter,) = children(own.process.pid)
    variables = Path(f"/proc/{fitter}/environ").read_bytes().split(b"\0")
    assert {b"POLARS_MAX_THREADS=1", b"OPENBLAS_NUM_THREADS=1"} <= set(variables)
    threads = [int(path.name) for path in Path(f"/proc/{fitter}/task").iterdir()]
    assert {os.getpriority(os.PRIO_PROCESS, thread) for thread in threads} == {19}


@pytest.mark.parametrize("job", ["0" * 24, "nonsense", "..%5Clog"])
def test_an_unknown_job_is_not_found(own, job):
    for method in ("GET", "DELETE"):
        assert problem(own.client.request(method, f"/jobs/{job}"), 404)["code"] == "job_not_found"


def test_a_cancelled_job_stores_nothing_and_the_queue_moves_on(own):
    client, name = own.client, fresh_name()
    running, fitter = stuck_job(own, name)
    unwanted, wanted = submit(client, name), submit(client, name)
    assert [metric(client, "jobs", status=status) for status in ("running", "waiting")] == [1, 2]
    assert ok(client.delete(unwanted))["status"] == "cancelled"
    assert is_alive(fitter)
    assert ok(client.delete(running))["status"] == "cancelled"
    assert not is_alive(fitter)
    assert job_when(client, wanted)["version"] == live_version(client, name) == 2
    assert (metric(client, "jobs"), metric(client, "jobs_finished_total", status="cancelled")) == (0, 2)


def test_a_killed_job_fails_with_the_reason_and_the_server_carries_on(own):
    client, name = own.client, fresh_name()
    location, fitter = stuck_job(own, name)
    os.kill(fitter, signal.SIGKILL)
    record = job_when(client, location)
    assert (record["status"], record["error"]["code"]) == ("failed", "job_crashed")
    assert "signal 9" in record["error"]["detail"]
    assert ok(client.post(f"/models/{name}/classify", json={"features": LOAN}))["version"] == 1
    assert ok(train(client, name), 201)["version"] == 2


def test_the_job_of_a_killed_server_fails_once_its_heartbeat_is_old(tmp_path):
    with Server(tmp_path, env=QUICK_STOP) as server:
        # The process that fits has yet to start, so the kill comes first.
        location = submit(server.client, "loans")
        server.kill()
        path = tmp_path / f"{location[1:]}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"updated": "2020-01-01T00:00:00+00:00"}))
        record = ok(server.start().client.get(location))
        assert (record["status"], record["error"]["code"]) == ("failed", "job_lost")
        path.write_text('{"updated": "2020-01-01T00:00:00+00:00"}')
        assert problem(server.client.get(location), 503)["code"] == "damaged_record"


def test_sigterm_to_the_whole_group_lets_a_job_finish(tmp_path):
    with Server(tmp_path, env={"LOGITD_DRAIN_SECONDS": 2}) as server:
        location, fitter = stuck_job(server, "loans")
        os.killpg(server.process.pid, signal.SIGTERM)
        eventually(lambda: server.client.get("/readyz").status_code == 503)
        os.kill(fitter, signal.SIGCONT)
        assert server.process.wait(PATIENCE) == 0
    assert json.loads((tmp_path / f"{location[1:]}.json").read_text())["version"] == 2


@pytest.mark.slow
def test_sigterm_fails_a_job_that_would_outlast_the_drain(tmp_path):
    with Server(tmp_path) as server:
        location, fitter = stuck_job(server, "loans")
        server.process.terminate()
        # The last resort, 24 s after the signal, would exit with 1.
        assert server.process.wait(PATIENCE) == 0
        assert not is_alive(fitter)
    assert json.loads((tmp_path / f"{location[1:]}.json").read_text())["error"]["code"] == "shutting_down"
