"""Drift names the features that have moved, and no others."""

import pytest

import logitd
from tests.support.data import loans, with_gaps

NEW = loans(1000, seed=1)


@pytest.fixture(scope="module")
def model():
    return logitd.train(loans(2000), target="defaulted")


@pytest.mark.parametrize("rows", [1, 30, 200, 5000])
def test_rows_like_the_training_rows_have_not_drifted(model, rows):
    assert [logitd.evaluate(model, loans(rows, seed))["drift"]["drifted"] for seed in range(1, 9)] == [[]] * 8


@pytest.mark.parametrize(
    ("frame", "feature"),
    [
        (NEW.assign(income=NEW.income * 1.5), "income"),
        (NEW.replace({"region": {"south": "east"}}), "region"),
        (NEW.assign(owner="yes"), "owner"),
        (with_gaps(NEW, age=300), "age"),
    ],
    ids=["scale", "new level", "shares", "gaps"],
)
def test_a_moved_feature_is_named(model, frame, feature):
    assert logitd.evaluate(model, frame)["drift"]["drifted"] == [feature]
