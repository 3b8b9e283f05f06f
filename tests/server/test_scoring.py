"""/predict_proba and /classify: the shapes of requests and replies."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

from tests.support.data import LOAN, TUMOUR, by_term, gaussian, loans
from tests.support.http import CSV, ok, problem, to_csv, to_records


def probability(endpoint, row, **query):
    return ok(endpoint.post("predict_proba", {"features": row}, **query))["probability"]


def test_one_row_is_scored_by_the_reported_coefficients(scorer):
    theta = by_term(ok(scorer.get("report")))
    log_odds = (
        theta["intercept"] + 41 * theta["age"] + 52.5 * theta["income"] + theta["region[west]"] + theta["owner[yes]"]
    )
    assert ok(scorer.post("predict_proba", {"features": LOAN})) == {
        "model": scorer.name,
        "version": 1,
        "positive_class": "yes",
        "probability": approx(expit(log_odds), rel=1e-12),
    }


def test_classify_answers_one_row_in_the_singular_and_many_in_the_plural(scorer):
    young, old = LOAN | {"age": 20}, LOAN | {"age": 69}
    common = {"model": scorer.name, "version": 1, "positive_class": "yes", "threshold": 0.5}
    high, low = probability(scorer, young), probability(scorer, old)
    assert ok(scorer.post("classify", {"features": young})) == common | {"probability": high, "label": "yes"}
    assert ok(scorer.post("classify", {"instances": [old]})) == common | {"probabilities": [low], "labels": ["no"]}
    assert ok(scorer.post("classify", {"instances": [young, old]}))["labels"] == ["yes", "no"]


@pytest.mark.parametrize("route", ["predict_proba", "classify", "explain"])
def test_root_routes_mean_the_default_model(client, route):
    at_root = client.post(f"/{route}", json={"features": TUMOUR})
    assert ok(at_root) == ok(client.post(f"/models/default/{route}", json={"features": TUMOUR}))
    assert at_root.json()["model"] == "default"
    assert at_root.headers["Logitd-Version"] == str(at_root.json()["version"])


def test_the_shipped_model_tells_tumours_apart(client):
    reply = ok(client.post("/classify", json={"instances": [[70, 0.03], [160, 0.22]]}))
    assert (reply["labels"], reply["positive_class"]) == (["benign", "malignant"], "malignant")


@pytest.mark.parametrize(
    "row",
    [
        [41, 52.5, "west", "yes"],
        dict(reversed(LOAN.items())),
        LOAN | {"note": "extra", "nested": {"a": [1]}},
        {" AGE ": 41, "Income": 52.5, "region": " West ", "owner": "YES"},
        LOAN | {"age": 41.0},
    ],
    ids=["by position", "another order", "extra columns", "case and spaces", "float"],
)
def test_spellings_of_a_row_score_alike(scorer, row):
    assert probability(scorer, row) == probability(scorer, LOAN)


@pytest.mark.parametrize("headers", [{}, {"Content-Type": "application/x-www-form-urlencoded"}], ids=["none", "curl's"])
def test_json_needs_no_content_type(client, scorer, headers):
    reply = client.post(f"{scorer.path}/predict_proba", content=json.dumps({"features": LOAN}), headers=headers)
    assert ok(reply)["probability"] == probability(scorer, LOAN)


def wide_table():
    X, y = gaussian(3000, np.linspace(-0.4, 0.4, 37))
    return pd.DataFrame(X * np.logspace(-3, 4, 37)).add_prefix("x").assign(y=y)


@pytest.mark.parametrize(
    ("frame", "options"),
    [(wide_table(), {}), (loans(3000), {"target": "defaulted", "terms": "log(income),spline(age),age:region"})],
    ids=["numbers", "categories and terms"],
)
def test_a_row_has_the_same_bits_alone_in_any_batch_and_in_any_format(client, endpoint, frame, options):
    endpoint.train(frame, validation="none", **options)
    rows, url = frame.iloc[:, :-1], f"{endpoint.path}/predict_proba"
    named = to_records(rows)
    by_position = [list(row.values()) for row in named]
    whole = endpoint.probabilities(rows)

    assert [probability(endpoint, row) for row in named[:40]] == whole[:40]
    assert [probability(endpoint, row) for row in by_position[-40:]] == whole[-40:]
    assert endpoint.probabilities(rows[5:12]) == whole[5:12]
    assert endpoint.probabilities(rows[::-1]) == whole[::-1]
    assert ok(client.post(url, json={"instances": by_position}))["probabilities"] == whole
    assert ok(client.post(url, content=to_csv(rows.iloc[:, ::-1]), headers=CSV))["probabilities"] == whole
    assert ok(client.post(url, files={"file": ("rows.csv", to_csv(rows))}))["probabilities"] == whole
    assert ok(endpoint.post("classify", rows))["probabilities"] == whole
    assert [entry["probability"] for entry in ok(endpoint.post("explain", rows[:50]))["explanations"]] == whole[:50]


def test_a_probability_equal_to_the_threshold_is_negative(scorer):
    score = probability(scorer, LOAN)
    for threshold, label in [(score, "no"), (float(np.nextafter(score, 0)), "yes")]:
        in_body = ok(scorer.post("classify", {"features": LOAN, "threshold": threshold}))
        assert (in_body["label"], in_body["threshold"]) == (label, threshold)
        assert ok(scorer.post("classify", {"features": LOAN}, threshold=threshold)) == in_body


def test_the_requests_threshold_wins_over_the_models(endpoint):
    endpoint.train(loans(), target="defaulted", threshold=0.01)
    own, given = (ok(endpoint.post("classify", {"features": LOAN}, **query)) for query in ({}, {"threshold": 0.99}))
    assert (own["threshold"], own["label"]) == (0.01, "yes")
    assert (given["threshold"], given["label"]) == (0.99, "no")


def test_a_threshold_of_zero_is_not_taken_for_none(scorer):
    reply = ok(scorer.post("classify", {"features": LOAN | {"age": 200}, "threshold": 0}))
    assert (reply["threshold"], reply["label"]) == (0, "yes")


@pytest.mark.parametrize("threshold", [-0.1, 1.5, "high", "nan", True])
def test_a_threshold_must_be_a_probability(scorer, threshold):
    assert "threshold" in problem(scorer.post("classify", {"features": LOAN, "threshold": threshold}))["detail"]
    assert "threshold" in problem(scorer.post("classify", {"features": LOAN}, threshold=threshold))["detail"]


@pytest.mark.parametrize("classes", [(0, 1), (False, True), ("no", "yes"), ("0", "1"), (-1, 1)], ids=repr)
def test_labels_keep_their_type(endpoint, classes):
    X, y = gaussian(100, [2.0])
    endpoint.train({"X": X.tolist(), "y": [classes[outcome] for outcome in y]})
    labels = ok(endpoint.post("classify", {"instances": [[-9], [9]]}))["labels"]
    assert [(label, type(label)) for label in labels] == [(label, type(label)) for label in classes]


def test_extreme_log_odds_do_not_overflow(scorer):
    assert probability(scorer, LOAN | {"age": -1e30}) == 1
    assert probability(scorer, LOAN | {"age": 1e30}) == approx(0, abs=1e-300)


def test_version_picks_an_earlier_model(endpoint):
    endpoint.train(loans(), target="defaulted")
    first = probability(endpoint, LOAN)
    endpoint.train(loans(seed=1))
    assert probability(endpoint, LOAN) == probability(endpoint, LOAN, version=2) != first
    earlier = endpoint.post("predict_proba", {"features": LOAN}, version=1)
    assert (ok(earlier)["probability"], ok(earlier)["version"], earlier.headers["Logitd-Version"]) == (first, 1, "1")
    assert [ok(endpoint.get("report", version=version))["live"] for version in (1, 2)] == [False, True]


@pytest.mark.parametrize("rows", [1, 500])
def test_an_integer_of_any_length_is_echoed_to_the_digit(client, rows):
    row = {"worst perimeter": 100.5, "worst concave points": 0.1, "id": 10**30 + 1}
    reply = ok(client.post("/predict_proba?keep=id", json={"instances": [row] * rows}))
    assert reply["keep"]["id"] == [10**30 + 1] * rows


def test_a_boolean_is_no_number_in_a_large_batch_either(client):
    rows = [{"worst perimeter": 100.5, "worst concave points": 0.1} for _ in range(500)]
    rows[321]["worst concave points"] = True
    (cell,) = problem(client.post("/predict_proba", json={"instances": rows}), 422)["errors"]
    assert (cell["row"], cell["column"]) == (321, "worst concave points")
