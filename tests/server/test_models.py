"""Listing models, their names, and routes that lead nowhere."""

import pytest

from tests.support.data import LOAN, loans
from tests.support.http import Endpoint, ok, problem


def test_a_model_describes_what_a_caller_needs(scorer):
    described = ok(scorer.get())
    assert (described["version"], described["threshold"], described["classes"]) == (1, 0.5, ["no", "yes"])
    assert [(feature["name"], feature["type"]) for feature in described["features"]] == [
        ("age", "number"),
        ("income", "number"),
        ("region", "category"),
        ("owner", "category"),
    ]
    assert "coefficients" not in described


def test_the_list_holds_every_model(client, scorer):
    listed = ok(client.get("/models"))["models"]
    assert ok(scorer.get()) in listed
    assert ok(client.get("/models/default")) in listed


@pytest.mark.parametrize("route", ["predict_proba", "classify", "explain", "evaluate"])
def test_an_unknown_model_or_version_is_a_404(endpoint, scorer, route):
    assert endpoint.name in problem(endpoint.post(route, loans(5)), 404)["detail"]
    assert "99" in problem(scorer.post(route, loans(5), version=99), 404)["detail"]


@pytest.mark.parametrize("version", ["latest", "1.5", "²"])
def test_a_version_must_be_a_whole_number(scorer, version):
    assert "version" in problem(scorer.post("predict_proba", {"features": LOAN}, version=version))["detail"]
    assert "version" in problem(scorer.get("report", version=version))["detail"]


@pytest.mark.parametrize("name", ["Loans", "a.b", "a%20b", "a%0A", "é", "x" * 65])
def test_a_bad_name_is_refused(client, name):
    assert "name" in problem(Endpoint(client, name).post("train", loans(), target="defaulted"))["detail"]


def test_the_longest_name_is_accepted(client):
    name = "a-0_" * 16
    assert Endpoint(client, name).train(loans(), target="defaulted")["model"] == name


def test_a_wrong_path_or_method_is_a_problem_too(client):
    problem(client.get("/nothing"), 404)
    problem(client.get("/predict_proba"), 405)
