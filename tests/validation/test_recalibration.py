"""A new intercept and slope, as an ordinary version."""

import json

import numpy as np
import pytest
from scipy.special import logit

import logitd
from logitd.errors import InvalidInputError
from tests.support.data import by_term, loans
from tests.support.http import ok, problem
from tests.support.server import run_logitd

LATER = loans(2000, seed=5, shift=0.6)


def rate(table):
    return (table.defaulted == "yes").mean()


def test_it_is_an_ordinary_version(endpoint):
    first = endpoint.train(loans(2000), target="defaulted", l2=2)
    second = ok(endpoint.post("recalibrate", LATER), 201)
    assert (second["version"], second["live"], second["recalibration"]["of_version"]) == (2, True, 1)
    assert list(by_term(second).items())[1:] == list(by_term(first).items())[1:]
    assert np.mean(endpoint.probabilities(LATER)) == pytest.approx(rate(LATER))
    assert endpoint.train(LATER)["fit"]["l2"] == 2
    assert ok(endpoint.post("rollback", None))["version"] == 2


def test_the_gate_holds_another_event_rate(endpoint):
    endpoint.train(loans(2000, shift=-2), target="defaulted")
    assert problem(endpoint.post("recalibrate", LATER), 409)["code"] == "held"
    assert ok(endpoint.post("recalibrate", LATER, promote=True), 201)["live"]


def test_the_command_the_client_and_python_agree(server, endpoint, tmp_path):
    model = logitd.train(loans(2000), target="defaulted")
    logitd.save(model, "default", tmp_path / "store")
    LATER.to_parquet(tmp_path / "later.parquet")
    done = run_logitd("recalibrate", tmp_path / "later.parquet", "--slope", "--json", "--store", tmp_path / "store")
    with logitd.Client(server.url, model=endpoint.name, trust_env=False) as client:
        client.train(loans(2000), target="defaulted")
        remote = client.recalibrate(LATER, slope=True)
    expected = by_term(logitd.recalibrate(model, LATER, slope=True).report)
    assert by_term(json.loads(done.stdout)) == pytest.approx(expected)
    assert by_term(remote) == pytest.approx(expected)


def test_learnt_curves_keep_their_shape():
    model = logitd.train(loans(2000), target="defaulted", terms="auto")
    moved = logitd.recalibrate(model, LATER, slope=True)
    line = moved.report["recalibration"]
    expected = line["intercept"] + line["slope"] * logit(model.predict_proba(LATER))
    assert logit(moved.predict_proba(LATER)) == pytest.approx(expected)


def test_a_scorecard_keeps_whole_points():
    card = logitd.train(loans(2000), target="defaulted", scorecard=True)
    moved = logitd.recalibrate(card, LATER)
    shifts = {new["points"] - old["points"] for old, new in zip(card.explain(LATER), moved.explain(LATER), strict=True)}
    assert len(shifts) == 1
    assert moved.predict_proba(LATER).mean() == pytest.approx(rate(LATER), abs=0.01)


def test_an_uploaded_model_can_be_recalibrated(endpoint):
    document = {"intercept": 1.5, "coefficients": {"age": -0.05}, "target": "defaulted", "classes": ["no", "yes"]}
    ok(endpoint.post("versions", document), 201)
    ok(endpoint.post("recalibrate", LATER), 201)
    assert np.mean(endpoint.probabilities(LATER)) == pytest.approx(rate(LATER))


def test_what_cannot_be_recalibrated_is_refused():
    model = logitd.train(loans(), target="defaulted")
    with pytest.raises(InvalidInputError, match="income"):
        logitd.recalibrate(model, LATER.drop(columns="income"))
    with pytest.raises(InvalidInputError, match="no slope"):
        logitd.recalibrate(model, LATER.assign(defaulted=np.where(LATER.defaulted == "no", "yes", "no")), slope=True)


def test_the_models_own_weights_count():
    table = loans(2000).assign(w=lambda own: np.where(own.defaulted == "no", 3.0, 1.0))
    model = logitd.train(table, target="defaulted", weights="w", weights_kind="sampling")
    assert logitd.recalibrate(model, table).report["recalibration"]["intercept"] == pytest.approx(0, abs=1e-6)


def test_nothing_stands_in_for_an_offset():
    model = logitd.train(loans().assign(known=np.linspace(0, 1, 600)), target="defaulted", offset="known")
    for use in (logitd.recalibrate, logitd.evaluate):
        with pytest.raises(InvalidInputError, match="every row needs an offset"):
            use(model, LATER.assign(known=np.where(LATER.index == 3, np.nan, 0.5)))
