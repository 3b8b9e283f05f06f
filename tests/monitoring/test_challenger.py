"""A version that scores beside the live one."""

import shutil
from pathlib import Path

import pytest

import logitd
from logitd.store.store import open_store
from tests.support.data import LOAN, loans
from tests.support.http import Endpoint, ok, problem
from tests.support.operating import QUICK_STOP, metric
from tests.support.processes import eventually
from tests.support.server import Server, run_logitd


def challenge(model, challenger):
    return model.client.put(f"{model.path}/release", json={"challenger": challenger})


def answering(model, keys, **changes):
    return [ok(model.post("classify", {"features": LOAN | changes | {"id": key}}, key="id"))["version"] for key in keys]


def test_a_share_goes_by_key_on_every_replica_until_a_rollback(model, journalled):
    model.train(loans(2000, seed=1), features="income,age", threshold=0.01, promote=False)
    assert ok(challenge(model, {"version": 2, "share": 0.3}))["challenger"] == {"version": 2, "share": 0.3}
    versions = answering(model, range(200))
    assert 40 < versions.count(2) < 80
    with Server(journalled.store, env=QUICK_STOP) as replica:
        follower = Endpoint(replica.client, model.name)
        assert answering(follower, range(40)) == versions[:40]
        assert ok(model.post("classify", {"instances": [LOAN] * 2}))["version"] == 1
        (kept,) = ok(model.get("predictions", key=versions.index(2)))["predictions"]
        own = [ok(model.post("classify", {"features": LOAN}, version=2)), *model.probabilities(loans(2).assign(**LOAN))]
        assert (kept["version"], kept["probability"], kept["label"], kept["other_probability"]) == (
            2,
            own[0]["probability"],
            "yes",
            own[1],
        )
        assert problem(model.client.delete(f"{model.path}/versions/2"), 409)["code"] == "live"
        assert ok(model.post("rollback", None)).items() >= {"version": 1, "challenger": None}.items()
        eventually(lambda: set(answering(follower, range(20))) == {1})


def test_a_challenge_that_is_sent_again_changes_nothing(model, journalled):
    model.train(loans(2000, seed=1), promote=False)
    for challenger in ({"version": 2, "share": 0.3}, None):
        assert ok(challenge(model, challenger)) == ok(challenge(model, challenger))
    events = open_store(journalled.store).history(model.name).events
    assert [event.kind for event in events].count("challenge") == 2


def test_every_protocol_names_the_version_that_answered(model):
    model.train(loans(2000, seed=1), promote=False)
    ok(challenge(model, {"version": 2, "share": 1}))
    tensors = [
        {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(cell, str) else "FP64", "data": [cell]}
        for name, cell in LOAN.items()
    ]
    assert ok(model.client.post(f"/v2{model.path}/infer", json={"inputs": tensors}))["model_version"] == "2"
    for reply in (model.post("invocations", {"instances": [LOAN]}), model.post("classify", loans(1))):
        assert reply.headers["logitd-version"] == "2"
    assert ok(model.post("classify", {"features": LOAN}, version=1))["version"] == 1


def test_a_row_that_the_challenger_cannot_score_is_the_live_versions(model):
    model.train(loans(2000), terms="log(income)", promote=False)
    ok(challenge(model, {"version": 2, "share": 1}))
    assert answering(model, [1], income=0) + answering(model, [2]) == [1, 2]
    assert ok(model.get("traffic"))["challenger"]["failed_share"] == 0.5
    assert metric(model.client, "challenger_failed_rows_total", model=model.name) == 1
    assert [own["scored_rows"] for own in ok(model.get("performance"))["versions"]] == [2, 1]


@pytest.mark.parametrize(
    ("changes", "options"),
    [({"debt": range(2000)}, {"features": "age,debt"}), ({}, {"positive": "no"}), ({}, {"missing": -999})],
)
def test_a_version_that_takes_other_rows_is_no_challenger(model, changes, options):
    model.train(loans(2000).assign(**changes), promote=False, **options)
    assert problem(challenge(model, {"version": 2}), 409)["code"] == "unfit_challenger"
    assert problem(challenge(model, {"version": 1}), 409)["code"] == "live"
    assert "share" in problem(challenge(model, {"version": 2, "share": 2}))["detail"]


def test_the_command_and_the_client(model, journalled):
    model.train(loans(2000, seed=1), promote=False)
    printed = run_logitd("challenge", 2, "--share", 0.25, "-m", model.name, "--store", journalled.store).stdout
    assert "version 2 challenges it, with a share of 0.25" in printed
    with logitd.Client(journalled.url, model=model.name, trust_env=False) as client:
        assert client.release(threshold=0.4)["challenger"]["version"] == 2
        assert client.challenge(None)["challenger"] is None
        assert client.traffic()["challenger"] is None


def test_a_stored_challenge_opens(tmp_path):
    """`log-format-2/` was written once. Never make it again."""
    store = open_store(shutil.copytree(Path(__file__).parents[1] / "store/log-format-2", tmp_path / "store"))
    assert store.history("default").challenger == (2, 0.1)
    assert store.roll_back("default").challenger is None
