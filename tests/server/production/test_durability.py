"""Kills, full disks, read-only stores and damaged records."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

import httpx
import pytest

import logitd
from logitd.store.history import Event
from tests.support.data import LOAN
from tests.support.http import ok, problem
from tests.support.operating import (
    ASYNC,
    QUICK_STOP,
    live_version,
    log_lines,
    metric,
    probability_of,
    score,
    theta,
    train,
    upload,
)
from tests.support.processes import eventually
from tests.support.server import Server, run_logitd


class Writer:
    """Trains and releases without a pause, and remembers what the server acknowledged."""

    def __init__(self):
        self.reports = {}
        self.may_be_live = set()

    def write(self, client, chance):
        if self.reports and chance.random() < 0.5:
            version = chance.choice(list(self.reports))
            self.may_be_live.add(version)
            ok(client.put("/models/loans/release", json={"version": version}))
        else:
            self.may_be_live.add("new")
            report = ok(train(client, "loans"), 201)
            version = report["version"]
            assert version not in self.reports
            self.reports[version] = report
        self.may_be_live = {version}

    def check(self, client):
        versions = {entry["version"]: entry["live"] for entry in ok(client.get("/models/loans/versions"))["versions"]}
        assert list(versions) == list(range(1, len(versions) + 1))
        unacknowledged = versions.keys() - self.reports.keys()
        assert self.reports.keys() <= versions.keys()
        assert len(unacknowledged) <= ("new" in self.may_be_live)
        (live,) = (version for version, is_live in versions.items() if is_live)
        assert live in (unacknowledged or self.may_be_live)
        for version in versions:
            report = ok(client.get("/models/loans/report", params={"version": version}))
            assert report | {"live": True} == self.reports.setdefault(version, report | {"live": True})
            assert ok(client.post(f"/models/loans/explain?version={version}", json={"features": LOAN}))["interval"]
        self.may_be_live = {live}


def test_kills_at_random_moments_lose_nothing_acknowledged_and_leave_nothing_half_written(tmp_path, share):
    chance, writer = random.Random(0), Writer()
    with Server(tmp_path, env=QUICK_STOP) as server:
        for _ in range(round(50 * share)):
            # The first training starts the process that fits, and a kill during that wait would try nothing.
            ok(train(server.client, "warm"), 201)
            writer.write(server.client, chance)
            killer = threading.Timer(chance.uniform(0, 0.15), os.killpg, [server.process.pid, signal.SIGKILL])
            killer.start()
            with suppress(httpx.TransportError):
                while True:
                    writer.write(server.client, chance)
            killer.join()
            server.kill()
            writer.check(server.start().client)
    assert [line for line in log_lines(server) if line["level"] == "error"] == []


def mount(*arguments):
    return subprocess.run(["mount", *map(str, arguments)], capture_output=True).returncode == 0


@pytest.fixture
def disk(tmp_path):
    """A folder, which is a small file system of its own if this user may mount one."""
    mounted = mount("-t", "tmpfs", "-o", "size=512k", "tmpfs", tmp_path)
    yield tmp_path
    if mounted:
        subprocess.run(["umount", tmp_path], check=True)


@contextmanager
def nearly_full(disk, server, pages):
    if disk.is_mount():
        room = os.statvfs(disk)
        (disk / "filler").write_bytes(bytes((room.f_bavail - pages) * room.f_bsize))
        yield
        (disk / "filler").unlink()
    else:
        before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (pages * 100, before[1]))
        yield
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(disk):
    with Server(disk / "store", env=QUICK_STOP) as server:
        client = server.client
        upload(client, "kept", 1)
        ok(train(client, "loans"), 201)
        # An upload takes a page for each of its two files and for its event, so each of them fails in turn.
        for pages in (0, 1, 2):
            with nearly_full(disk, server, pages):
                refusals = [client.post("/models/kept/versions", json=theta(2)), train(client, "loans")]
                if not pages:
                    refusals.append(client.put("/models/kept/release", json={"threshold": 0.9}))
                for refusal in refusals:
                    reason = "No space left on device" if disk.is_mount() else "File too large"
                    assert reason in problem(refusal, 503)["detail"]
                assert ok(score(client, "kept"))["version"] == 1
        assert upload(client, "kept", 2) == 2
        assert ok(train(client, "loans"), 201)["version"] == 2
        client = server.restart().client
        for version in (1, 2):
            reply = ok(score(client, "kept", version=version))
            assert (reply["probability"], reply["threshold"]) == (pytest.approx(probability_of(version)), 0.5)


def test_a_read_only_store_serves(disk):
    logitd.save(logitd.train([[0], [1], [2], [3]], [0, 1, 0, 1]), "kept", disk)
    if disk.is_mount():
        assert mount("-o", "remount,ro", disk)
    elif os.geteuid() == 0:
        pytest.skip("Permissions do not bind root, and no file system can be mounted.")
    else:
        (disk / "log" / "kept").chmod(0o555)
    with Server(disk, env=QUICK_STOP) as server:
        refusal = problem(server.client.put("/models/kept/release", json={"threshold": 0.9}), 503)
        assert "cannot be written" in refusal["detail"]
        assert ok(score(server.client, "kept"))["threshold"] == 0.5


def _cut_short(path):
    path.write_bytes(path.read_bytes()[:40])


def _edited(path):
    path.write_bytes(path.read_bytes().replace(b'"version":2', b'"version":1'))


def _newer(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))


def _unreadable(path):
    path.unlink()
    path.symlink_to(path.name)


def _without_files(path):
    folder = Event.from_bytes(path.read_bytes(), "").folder
    (path.parents[2] / "versions" / path.parent.name / folder / "model.json").unlink()


DAMAGES = {
    "cut": (_cut_short, "damaged"),
    "edited": (_edited, "damaged"),
    "newer": (_newer, "upgrade"),
    "unreadable": (_unreadable, "cannot be read"),
    "bare": (_without_files, "missing"),
}


def faults(client):
    return {model["name"]: model["fault"] for model in ok(client.get("/models"))["models"] if "fault" in model}


def test_a_damaged_record_is_reported_and_neither_replaces_a_model_nor_stops_the_others(tmp_path):
    model = logitd.train([[0], [1], [2], [3]], [0, 1, 0, 1])
    for name in (*DAMAGES, "sound"):
        logitd.save(model, name, tmp_path)
    with Server(tmp_path, env=QUICK_STOP) as server:
        os.kill(server.process.pid, signal.SIGSTOP)
        for name, (damage, _) in DAMAGES.items():
            logitd.save(model, name, tmp_path)
            sound = (tmp_path / "log" / name / "00000002.json").read_bytes()
            (tmp_path / f"backup-{name}").write_bytes(sound)
            damage(tmp_path / "log" / name / "00000002.json")
        logitd.save(model, "sound", tmp_path)
        os.kill(server.process.pid, signal.SIGCONT)

        client = server.client
        eventually(lambda: live_version(client, "sound") == 2)
        for name, (_, words) in DAMAGES.items():
            assert words in faults(client)[name]
            assert ok(score(client, name))["version"] == 1
        assert metric(client, "model_damaged") == len(DAMAGES)
        assert sorted(line["model"] for line in log_lines(server) if line["level"] == "error") == sorted(DAMAGES)

        client = server.restart().client
        assert ok(score(client, "sound"))["version"] == 2
        for name in DAMAGES:
            assert problem(score(client, name), 503)["code"] == "damaged_record"

        assert [entry["version"] for entry in ok(client.get("/models/bare/versions"))["versions"]] == [1, 2]
        ok(client.post("/models/bare/rollback"))
        assert ok(score(client, "bare"))["version"] == 1
        for name in DAMAGES:
            (tmp_path / f"backup-{name}").replace(tmp_path / "log" / name / "00000002.json")
        eventually(lambda: not faults(client))
        assert ok(score(client, "cut"))["version"] == 2


@pytest.mark.parametrize("lost", [".", "log"])
def test_a_store_that_vanishes_takes_no_write_until_it_is_back(tmp_path, lost):
    store = tmp_path / "store"
    with Server(store, "--workers", 2, env=QUICK_STOP) as server:
        client = server.client
        upload(client, "kept", 1)
        (store / lost).rename(tmp_path / "elsewhere")
        for name in ("kept", "other"):
            writes = [client.post(f"/models/{name}/versions", json=theta(2)), train(client, name)]
            for refusal in (*writes, train(client, name, headers=ASYNC)):
                assert problem(refusal, 503)["code"] == "store_unavailable"
        assert (metric(client, "store_up"), (store / lost).exists()) == (0, False)
        assert ok(score(client, "kept"))["version"] == 1
        (tmp_path / "elsewhere").rename(store / lost)
        assert upload(client, "kept", 2) == 2
        eventually(lambda: metric(client, "store_up") == 1)


def test_a_log_that_loses_its_end_gives_out_no_number_again(tmp_path):
    with Server(tmp_path, env=QUICK_STOP) as server:
        for number in (1, 2):
            upload(server.client, "kept", number)
        (tmp_path / "log" / "kept" / "00000002.json").unlink()
        assert problem(server.client.post("/models/kept/versions", json=theta(3)), 503)["code"] == "damaged_record"
        assert ok(score(server.client, "kept"))["version"] == 2


@pytest.mark.parametrize("file", ["report.json", "covariance.npy"])
def test_a_lost_file_is_the_models_fault_but_it_still_scores(tmp_path, file):
    with Server(tmp_path, env=QUICK_STOP) as server:
        ok(train(server.client, "loans"), 201)
        next(tmp_path.rglob(file)).unlink()
        assert file in eventually(lambda: faults(server.client))["loans"]
        client = server.restart().client
        assert file in faults(client)["loans"]
        ok(client.post("/models/loans/classify", json={"features": LOAN}))
        assert file in run_logitd("models", "--store", tmp_path).stdout
        ok(train(client, "loans"), 201)
        assert not faults(client)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda store: shutil.rmtree(store / "versions"), "model.json is missing"),
        (lambda store: shutil.rmtree(store / "log"), "no log"),
        (lambda store: _cut_short(next(store.rglob("covariance.npy"))), "covariance.npy is damaged"),
        (lambda store: _edited(store / "log" / "kept" / "00000002.json"), "00000002.json is damaged"),
        (lambda store: (store / "log" / "kept" / "00000001.json").unlink(), "00000001.json is missing"),
        (shutil.rmtree, "no log"),
    ],
)
def test_verify_finds_what_a_backup_has_lost(tmp_path, damage, words):
    store = tmp_path / "backup"
    for _ in range(2):
        logitd.save(logitd.train([[0], [1], [2], [3]], [0, 1, 0, 1]), "kept", store)
    assert logitd.verify(store) == {"models": 1, "versions": 2, "files": 8, "faults": [], "unnamed": []}
    damage(store)
    done = run_logitd("verify", "--store", store)
    assert (done.returncode, words in done.stdout) == (1, True)
