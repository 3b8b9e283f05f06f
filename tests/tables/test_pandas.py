"""A pandas frame's plain columns skip Polars, and must give the model that the same cells give as rows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import logitd
from tests.support.data import by_term, draw

RANDOM = np.random.default_rng(0)
CELLS = {
    "words": ["red", "Red ", "blue", None],
    "words with digits": ["9-11years", "12years", "16years", ">16years"],
    "codes": ["1", "2", "3"],
    "numerals": [f"{number / 7:.2f}" for number in range(40)],
    "a gap's sign": ["1.5", "2.5", "n/a", "4.25"],
    "dates": ["3 Jan 2020", "14 Feb 2021", "25 Mar 2022"],
    "days as numbers": [20200103, 20210214, 20220325],
    "flags": [True, False],
    "flags with gaps": [True, False, None],
    "whole": [1, 5, 30],
    "floats with gaps": [0.5, 2.25, None],
    "mixed": [1, "one", 2.5, "two", "three"],
    "empty": [None],
}
WAYS = {
    "as inferred": lambda cells: pd.Series(cells),
    "objects": lambda cells: pd.Series(cells, dtype=object),
    "nullable": lambda cells: pd.Series(cells).convert_dtypes(),
    "in two chunks": lambda cells: pd.concat([pd.Series(cells)[:7], pd.Series(cells)[7:]]),
}


@pytest.mark.parametrize("name", CELLS)
def test_a_column_trains_alike_however_pandas_holds_it(name):
    places, x = RANDOM.integers(len(CELLS[name]), size=300), RANDOM.normal(size=300)
    columns = {"x": x.tolist(), "c": [CELLS[name][at] for at in places], "y": draw(RANDOM, x + places % 2).tolist()}
    expected = logitd.train(columns, validation="none").report
    for way in WAYS.values():
        found = logitd.train(pd.DataFrame(columns | {"c": way(columns["c"])}), validation="none").report
        assert [own["type"] for own in found["features"]] == [own["type"] for own in expected["features"]]
        assert by_term(found) == approx(by_term(expected), rel=1e-9)
        assert found["data"] == expected["data"]


def test_text_that_is_no_unicode_is_refused():
    frame = pd.DataFrame({"c": pd.Series(["a\udce9", "b"] * 50, dtype=object), "y": [0, 0, 1, 1] * 25})
    with pytest.raises(logitd.LogitdError, match="not valid Unicode"):
        logitd.train(frame)
