"""Scores in the format that `Accept` names."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.data import TUMOUR
from tests.support.http import ok, problem
from tests.tables.forms import CLEAN, as_csv, saved

READERS = {
    "text/csv": lambda body: pd.read_csv(
        io.BytesIO(body), converters={"branch": str, "probability": float, "contribution:age": float}
    ),
    "application/vnd.apache.arrow.stream": lambda body: pa.ipc.open_stream(body).read_pandas(),
    "application/vnd.apache.arrow.file": lambda body: pa.ipc.open_file(body).read_pandas(),
}


def ask(clean, route, accept, **query):
    return clean.client.post(f"{clean.path}/{route}", content=as_csv(CLEAN), headers={"Accept": accept}, params=query)


@pytest.mark.parametrize("media", READERS)
def test_a_table_holds_what_the_json_does(media, clean):
    expected, reply = ok(clean.post("classify", CLEAN)), ask(clean, "classify", media, keep="branch")
    assert reply.headers["content-type"].startswith(media)
    assert json.loads(reply.headers["logitd-warnings"]) == expected["warnings"]
    columns = {"branch": CLEAN.branch.tolist(), "probability": expected["probabilities"], "label": expected["labels"]}
    assert READERS[media](reply.content).to_dict("list") == columns


@pytest.mark.parametrize("media", READERS)
def test_explanations_are_columns(media, clean):
    table = READERS[media](ask(clean, "explain", media).content)
    expected = ok(clean.post("explain", CLEAN))["explanations"]
    assert table["contribution:age"].tolist() == [row["contributions"]["age"] for row in expected]


@pytest.mark.parametrize(("route", "key"), [("predict_proba", "probabilities"), ("classify", "labels")])
def test_npy_is_one_array(route, key, clean):
    array = np.load(io.BytesIO(ask(clean, route, "application/x-npy").content))
    assert array.tolist() == ok(clean.post(route, CLEAN))[key]
    assert "kept" in problem(ask(clean, route, "application/x-npy", keep="age"))["detail"]


@pytest.mark.parametrize(
    ("accept", "media"),
    [
        ("text/html,application/xml;q=0.9,*/*;q=0.8", "application/json"),
        ("*/*, text/csv", "text/csv"),
        ("text/csv;q=0.5, application/json", "application/json"),
        ("TEXT/CSV; charset=utf-8", "text/csv"),
    ],
)
def test_the_best_liked_format_is_chosen(accept, media, clean):
    assert ask(clean, "classify", accept).headers["content-type"].startswith(media)


def test_a_format_that_is_not_offered_is_a_406(clean):
    assert "text/csv" in problem(ask(clean, "classify", "application/xml"), 406)["detail"]


def echoed(client, name, cells):
    body = {"instances": [TUMOUR | {name: cell} for cell in cells], "keep": [name]}
    reply = client.post("/predict_proba", json=body, headers={"Accept": "text/csv"})
    assert reply.status_code == 200, reply.text
    return [row[0] for row in csv.reader(io.StringIO(reply.text, newline=""))]


def test_text_cannot_run_as_a_formula_and_negative_numbers_stay(client):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "\uff1d1", "-1e5+A1"]
    harmless = ["-5", "-1.5e-3", "-1,5", "+7", "a=b"]
    assert echoed(client, "=name", formulas + harmless) == [f"'{cell}" for cell in ["=name", *formulas]] + harmless


@pytest.mark.parametrize("cells", [[1, "a"], [10**40, 1], [2**63, -1], ["a", True], [0.5, "x"]])
def test_kept_cells_of_mixed_types_are_not_lost(cells, client):
    assert [cell.lower() for cell in echoed(client, "id", cells)[1:]] == [str(cell).lower() for cell in cells]


def test_a_date_of_infinity_is_echoed_as_empty(client):
    columns = {name: [value] * 2 for name, value in TUMOUR.items()}
    days, moments = pa.array([0, 2**31 - 1], pa.date32()), pa.array([0, 2**63 - 1], pa.timestamp("us", "UTC"))
    body = saved(lambda file: pq.write_table(pa.table({**columns, "day": days, "moment": moments}), file))
    kept = ok(client.post("/predict_proba?keep=day,moment", content=body))["keep"]
    assert (kept["day"], kept["moment"][1]) == (["1970-01-01", None], None)


def test_a_nested_cell_is_echoed_as_json(client):
    cells = [{"tags": ["a", None]}, [True]]
    assert list(map(json.loads, echoed(client, "extra", cells)[1:])) == cells
