"""`/inspect` says what training then does."""

import numpy as np
import pandas as pd
import pytest

from tests.support.data import features, loans, with_gaps
from tests.support.http import ok, problem, to_csv


def inspect(client, table, **options):
    return ok(client.post("/inspect", content=to_csv(table), params=options))


def awkward():
    table = loans(300)
    rows = table.index
    table = table.assign(
        customer_id=rows,
        shop_id=rows % 7,
        opened=pd.date_range("2020-01-01", periods=30).strftime("%Y-%m-%d")[rows % 30],
        remark=[f"note {row % 200}" for row in rows],
        one=1,
        word="same",
        empty=np.nan,
        cased=np.where(rows % 3, "a", "A"),
        few_gaps=1,
        many_gaps=1,
        few_blanks="same",
        many_blanks="same",
        copies=1,
    )
    return with_gaps(table, few_gaps=5, many_gaps=50, few_blanks=5, many_blanks=50)


@pytest.mark.parametrize(
    ("options", "reasons"),
    [
        ({}, {"identifier", "date", "free_text", "constant"}),
        ({"ignore": "age,remark", "weights": "copies", "categorical": "shop_id"}, {"identifier", "date", "constant"}),
        ({"features": "age,customer_id,remark,one"}, {"constant"}),
    ],
)
def test_it_leaves_out_what_training_does(client, endpoint, options, reasons):
    options = {"target": "defaulted", "validation": "none", "l2": 1, **options}
    trained = features(endpoint.train(awkward(), **options))
    assert {feature["reason"] for feature in trained.values() if not feature["used"]} == reasons
    columns = inspect(client, awkward(), **options)["columns"]
    entries = [column for column in columns if column["name"] != "defaulted" and column.get("reason") != "excluded"]
    assert {column["name"]: (column["type"], column.get("reason")) for column in entries} == {
        name: (feature["type"], feature.get("reason")) for name, feature in trained.items()
    }


@pytest.mark.parametrize("cell", ["forty", np.inf])
def test_it_finds_the_fault_that_training_does(client, endpoint, cell):
    table = loans().astype({"age": object})
    table.loc[7, "age"] = cell
    faults = [column["fault"] for column in inspect(client, table)["columns"] if "fault" in column]
    assert faults == [problem(endpoint.post("train", table, target="defaulted"))["detail"]]


def test_it_offers_the_outcomes_when_none_is_clear(client):
    found = inspect(client, loans().replace({"owner": {"yes": "own", "no": "rent"}}))
    assert found["target"] is None
    assert [(c["name"], c["classes"], c.get("positive")) for c in found["columns"] if "classes" in c] == [
        ("owner", ["own", "rent"], None),
        ("defaulted", ["no", "yes"], "yes"),
    ]
