"""/train: the shapes of a table, and what is refused."""

import json

import pytest
from pytest import approx

from tests.support.data import LOAN, by_term, features, figures, gaussian, loans, warnings
from tests.support.http import bad_cells, ok, problem, to_csv, to_records

FRAME = loans()
NAMES = list(FRAME.columns[:-1])
RECORDS = to_records(FRAME)
ARRAYS = [list(row.values()) for row in RECORDS]
X_AND_Y = {"X": [row[:-1] for row in ARRAYS], "y": [row[-1] for row in ARRAYS]}
TARGET = {"target": "defaulted"}
SHAPES = {
    "csv without a type": {"content": to_csv(FRAME), "params": TARGET},
    "csv as curl sends it": {
        "content": to_csv(FRAME),
        "params": TARGET,
        "headers": {"Content-Type": "application/x-www-form-urlencoded"},
    },
    "multipart": {"files": {"file": ("loans.csv", to_csv(FRAME), "text/csv")}, "params": TARGET},
    "objects": {"json": {"rows": RECORDS}, "params": TARGET},
    "objects, options beside": {"json": {"rows": RECORDS, **TARGET}},
    "json without a type": {"content": json.dumps({"rows": RECORDS, **TARGET})},
    "arrays": {"json": {"rows": ARRAYS, "feature_names": NAMES}},
    "X and y": {"json": {**X_AND_Y, "feature_names": NAMES}},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_model(client, endpoint, scorer, shape):
    report, expected = ok(client.post(f"{endpoint.path}/train", **SHAPES[shape]), 201), ok(scorer.get("report"))
    assert by_term(report) == approx(by_term(expected), rel=1e-9)
    assert report["features"] == expected["features"]
    assert report["validation"]["auc"] == approx(expected["validation"]["auc"])


def test_a_chunked_upload_is_read_whole(client, endpoint):
    chunks = iter(to_csv(FRAME).splitlines(keepends=True))
    assert ok(client.post(f"{endpoint.path}/train", content=chunks, params=TARGET), 201)["fit"]["rows"] == len(FRAME)


@pytest.mark.parametrize("body", [X_AND_Y, {"rows": ARRAYS}], ids=["X and y", "arrays"])
def test_columns_without_names_are_numbered(endpoint, body):
    assert list(features(endpoint.train(body))) == ["x1", "x2", "x3", "x4"]


def test_a_list_is_comma_separated_in_a_query_and_an_array_in_json(endpoint):
    in_query = endpoint.train(FRAME, features="region,age", **TARGET)
    in_json = endpoint.train({"rows": RECORDS, "features": ["region", "age"], **TARGET})
    assert list(features(in_query)) == list(features(in_json)) == ["region", "age"]


def test_the_reply_is_the_stored_report(endpoint):
    response = endpoint.post("train", FRAME, **TARGET)
    report = ok(response, 201)
    assert response.headers["Logitd-Version"] == "1"
    assert report == ok(endpoint.get("report"))
    head = {
        key: report[key] for key in ("model", "version", "live", "target", "classes", "positive_class", "threshold")
    }
    assert list(head.values()) == [endpoint.name, 1, True, "defaulted", ["no", "yes"], "yes", 0.5]
    fit = {
        key: report["fit"][key] for key in ("method", "solver", "l1", "l2", "converged", "inference", "rows", "events")
    }
    assert list(fit.values()) == ["mle", "newton", 0, 0, True, "exact", 600, (FRAME.defaulted == "yes").sum()]
    assert report["validation"]["scheme"] == "cv"
    assert all(0.5 < report["validation"][key] < 0.9 for key in ("accuracy", "precision", "recall", "auc", "log_loss"))
    assert report["warnings"] == []


def test_a_figure_that_overflows_is_null(endpoint):
    X, y = gaussian(200, [2.0])
    slope = endpoint.train({"X": (X / 1e6).tolist(), "y": y.tolist()})["coefficients"][1]
    assert slope["estimate"] > 1e6
    assert slope["odds_ratio"] is None


def test_rows_without_an_outcome_are_dropped_and_counted(endpoint):
    report = endpoint.train(FRAME.assign(defaulted=FRAME.defaulted.mask(FRAME.index < 7)), **TARGET)
    assert (report["fit"]["rows"], report["fit"]["dropped_rows"]) == (593, 7)
    assert "dropped_rows" in warnings(report)
    assert figures(report) == approx(figures(endpoint.train(FRAME[7:])))


def spoilt(column, value, row=3):
    frame = FRAME.assign(weight=1.0).astype({column: object})
    frame.loc[row, column] = value
    return frame


@pytest.mark.parametrize("row", [3, 599])
@pytest.mark.parametrize(
    ("column", "value"),
    [("income", "12 000 EUR"), ("income", "inf"), ("income", 1e300), ("weight", -1), ("weight", "x")],
)
def test_a_bad_cell_is_named_by_row_line_and_column(endpoint, column, value, row):
    (fault,) = problem(endpoint.post("train", spoilt(column, value, row), weights="weight", **TARGET))["errors"]
    assert (fault["row"], fault["line"], fault["column"]) == (row, row + 2, column)


def test_a_bad_cell_in_json_is_named_by_row_and_column(endpoint):
    assert bad_cells(endpoint.post("train", {"rows": to_records(spoilt("income", "lots"))}, **TARGET)) == [
        (3, "income")
    ]
    assert bad_cells(endpoint.post("train", {"X": [[1, 2], [3], [5, 6]], "y": [0, 1, 0]})) == [(1, None)]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"lambda": 1}, "lambda"),
        ({"target": "default"}, "defaulted"),
        ({"ignore": "height"}, "height"),
        ({"features": "age,defaulted"}, "defaulted"),
        ({"positive": "maybe"}, "maybe"),
        ({"l2": -1}, "l2"),
        ({"l1": "nan"}, "l1"),
        ({"method": "probit"}, "method"),
        ({"method": "firth", "l1": 1}, "firth"),
        ({"threshold": "recall:2"}, "threshold"),
        ({"prevalence": 1}, "prevalence"),
        ({"seed": -1}, "seed"),
        ({"reference": "region:east"}, "east"),
        ({"terms": "sqrt(age)"}, "sqrt(age)"),
    ],
    ids=str,
)
def test_a_bad_option_is_named(endpoint, options, named):
    assert named in problem(endpoint.post("train", FRAME, **TARGET | options))["detail"]
    problem(endpoint.get(), 404)


def test_an_unknown_option_beside_the_data_is_named(endpoint):
    assert "penalty" in problem(endpoint.post("train", {**X_AND_Y, "penalty": 1}))["detail"]


BAD_TABLES = {
    "empty": b"",
    "header alone": b"age,defaulted\n",
    "outcome alone": b"defaulted\nyes\nno\n",
    "repeated name": b"age,age,defaulted\n1,2,yes\n3,4,no\n",
    "ragged": b"age,defaulted\n1,yes\n2,no,3,4\n",
    "binary": bytes(range(256)),
    "one class": FRAME.assign(defaulted="no"),
    "three classes": spoilt("defaulted", "maybe"),
    "no data key": {},
    "no rows": {"rows": []},
    "rows of another kind": {"rows": "loans.csv"},
    "short y": {"X": [[1], [2], [3]], "y": [0, 1]},
    "nested y": {"X": [[1], [2]], "y": [[0, 1], [1, 0]]},
    "too few names": {"X": [[1, 2], [2, 1]], "y": [0, 1], "feature_names": ["a"]},
}


@pytest.mark.parametrize("fault", BAD_TABLES)
def test_a_bad_table_leaves_the_live_model_as_it_was(endpoint, fault):
    endpoint.train(FRAME, validation="none", **TARGET)
    before = ok(endpoint.post("predict_proba", {"features": LOAN}))
    problem(endpoint.post("train", BAD_TABLES[fault], promote=True))
    assert ok(endpoint.post("predict_proba", {"features": LOAN})) == before
    problem(endpoint.get("report", version=2), 404)


def test_multipart_needs_the_field_file(client, endpoint):
    reply = client.post(f"{endpoint.path}/train", data={"target": "defaulted"}, files={"note": (None, "no table")})
    assert "file" in problem(reply)["detail"]


def test_a_path_in_a_request_is_not_opened(endpoint, tmp_path):
    path = tmp_path / "loans.csv"
    path.write_bytes(to_csv(FRAME))
    for body in (str(path), {"rows": str(path)}, {"X": str(path), "y": X_AND_Y["y"]}):
        problem(endpoint.post("train", body, **TARGET))
