"""`monotone` holds for every row, over the whole range."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression

import logitd
from tests.shaping.support import borrowers, log_odds
from tests.support.data import by_term, draw
from tests.support.server import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def steepest_fall(model, frame, name, values, sign=1):
    """Move one feature through `values` in each of some rows."""
    rows = frame.loc[frame.index.repeat(len(values))].assign(**{name: np.tile(values, len(frame))})
    probabilities = model.predict_proba(rows, strict=False).reshape(len(frame), -1)
    return -(sign * np.diff(probabilities)).min()


def twisted(seed):
    """Each number's effect goes both ways, and depends on the others."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"a": random.uniform(1, 5, 3000), "b": random.normal(size=3000), "c": random.choice(list("xyz"), 3000)}
    )
    a, b = frame.a - 3, frame.b
    signal = 0.5 * a + np.sin(3 * a) + 0.8 * a * b - 0.6 * b + 0.5 * b**2 - 1.5 * a * (frame.c == "x")
    return frame.assign(b=b.mask(frame.index < 60), y=draw(random, signal))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("options", "a_range"),
    [
        ({"terms": "auto"}, (-20, 20)),
        ({"scorecard": True}, (-20, 20)),
        ({"terms": "smooth(a),smooth(b),smooth(a):smooth(b),smooth(a):c"}, (-20, 20)),
        ({"terms": "bin(a,1.5,2,2.5,3,3.5,4),bin(b),a:c"}, (-20, 20)),
        ({"terms": "spline(a,7),spline(b),spline(a):c"}, (-20, 20)),
        ({"terms": "a^2,a^3,log(a),bin(a,3)", "l2": 1}, (1.01, 4.99)),
    ],
    ids=str,
)
def test_no_row_goes_the_wrong_way(options, a_range, seed):
    frame = twisted(seed)
    free = logitd.train(frame, target="y", validation="none", **options)
    held = logitd.train(frame, target="y", monotone="a:up,b:down", validation="holdout", **options)
    rows = pd.concat([frame[50:90], frame.head(3).assign(c="unseen")], ignore_index=True)
    a = np.union1d(np.linspace(*a_range, 200), np.linspace(1.01, 4.99, 1500))
    assert steepest_fall(free, rows, "a", a) > 1e-4
    assert steepest_fall(held, rows, "a", a) < 1e-12
    assert steepest_fall(held, rows, "b", np.linspace(-9, 9, 1500), -1) < 1e-12
    assert held.report["validation"]["auc"] > 0.55


def test_a_line_that_goes_the_wrong_way_is_the_fit_without_it():
    held = logitd.train(borrowers(), target="bad", monotone="income:up,debt:up").report
    without = logitd.train(borrowers(), target="bad", ignore="income").report
    assert by_term(held) == pytest.approx(by_term(without) | {"income": 0}, rel=1e-6, abs=1e-9)
    assert by_term(held)["income"] == 0 and held["fit"]["inference"] == "approximate"


def test_bins_are_the_isotonic_regression():
    frame = twisted(0)[["a", "y"]]
    cuts = np.arange(1.25, 5, 0.25)
    model = logitd.train(frame, target="y", terms=[f"bin(a,{','.join(map(str, cuts))})", "-a"], monotone={"a": "up"})
    rates = frame.groupby(np.searchsorted(cuts, frame.a, "right")).y.agg(["mean", "size"])
    expected = isotonic_regression(rates["mean"], weights=rates["size"]).x
    assert model.predict_proba([[value] for value in [1, *cuts]]) == pytest.approx(expected, abs=1e-7)


def test_a_direction_that_the_rows_share_costs_nothing():
    free, held = (
        logitd.train(borrowers(), target="bad", terms="log(income),-income", **own)
        for own in ({}, {"monotone": "income:down"})
    )
    assert log_odds(held, borrowers(50)) == pytest.approx(log_odds(free, borrowers(50)), abs=1e-7)


@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize(
    ("terms", "name"),
    [
        ("bin(age,25,40,60)", "age"),
        ("bin(debt_ratio,0.2,0.4)", "debt_ratio"),
        ("bin(income,30000,60000)", "income"),
        ("spline(age):region", "age"),
        ("spline(debt_ratio):housing", "debt_ratio"),
        ("log(income):bin(age,40)", "age"),
    ],
)
def test_a_line_beside_jumps_or_in_a_product_keeps_its_direction(terms, name, direction):
    frame = pd.read_csv(ROOT / "examples" / "loans.csv")
    model = logitd.train(frame, target="defaulted", terms=terms, monotone=f"{name}:{direction}")
    rows, grid = frame.dropna().head(40), np.linspace(frame[name].min(), frame[name].max(), 60)
    scores = np.array([log_odds(model, rows.assign(**{name: value})) for value in grid])
    assert (np.diff(scores, axis=0) * (1 if direction == "up" else -1)).min() > -1e-9
