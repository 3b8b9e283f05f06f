"""Where the likelihood has no maximum, and only there, the fit falls back to a weak penalty."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import logitd
from tests.support import oracles
from tests.support.data import draw, figures, gaussian, loans, warnings

COLUMNS = {
    "continuous": lambda random, shape: random.normal(size=shape),
    "tied": lambda random, shape: random.integers(-1, 2, shape).astype(float),
    "sparse": lambda random, shape: (random.random(shape) < 0.2).astype(float),
    "skewed": lambda random, shape: random.lognormal(0, 1.5, shape) - 1,
}


def is_reported(*table):
    return "separation" in warnings(logitd.train(*table, validation="none").report)


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_verdict_is_that_of_a_linear_program(kind):
    verdicts = []
    for seed in range(70):
        random = np.random.default_rng(seed)
        X = COLUMNS[kind](random, (random.integers(15, 70), random.integers(1, 6)))
        y = draw(random, X @ random.normal(0, 3, X.shape[1]))
        if 0 < y.mean() < 1 and X.std(axis=0).all():
            verdicts.append(oracles.is_separated(oracles.with_intercept(X), y))
            assert is_reported(X, y) == verdicts[-1], seed
    assert 10 < sum(verdicts) < len(verdicts) - 10


def test_the_verdict_on_categories_is_that_of_a_linear_program():
    verdicts = []
    for seed in range(70):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame({name: random.choice(list("abc"), 30) for name in ("first", "second")})
        design = oracles.with_intercept(pd.get_dummies(frame, drop_first=True))
        y = draw(random, design[:, 1:] @ random.normal(0, 1, design.shape[1] - 1))
        verdicts.append(oracles.is_separated(design, y))
        assert is_reported(frame, y) == verdicts[-1], seed
    assert 10 < sum(verdicts) < len(verdicts) - 10


def test_a_few_separated_rows_among_many_are_found():
    X, y = gaussian(50_000)
    flag = np.zeros(len(y))
    flag[np.flatnonzero(y)[:3]] = 1
    warning = warnings(logitd.train(np.column_stack([X, flag]), y, validation="none").report)["separation"]
    assert warning["columns"] == ["x4"]
    assert "3 rows" in warning["message"]


def test_one_overlapping_pair_is_enough_for_a_maximum():
    x = np.arange(1000.0)[:, None]
    y = (x[:, 0] >= 500).astype(int)
    assert is_reported(x, y)
    y[[499, 500]] = 1, 0
    assert not is_reported(x, y)


def test_a_one_class_level_is_named_and_the_inference_is_kept():
    frame = loans()
    frame.loc[frame.index[frame.defaulted == "yes"][:4], "region"] = "island"
    report = logitd.train(frame, target="defaulted").report
    warning = warnings(report)["separation"]
    assert warning["columns"] == ["region"]
    assert "region[island] (4 rows)" in warning["message"]
    assert (report["fit"]["l2"], report["fit"]["inference"]) == (0.16, "approximate")

    asked_for = logitd.train(frame, target="defaulted", l2=0.16).report
    assert "separation" not in warnings(asked_for)
    for key in ("estimate", "std_error"):
        assert figures(report, key) == approx(figures(asked_for, key))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("hidden_in", "columns"), [(0, {"x4"}), (1, {"x1", "x4"})], ids=["a flag", "a difference"])
def test_rows_that_one_long_step_throws_far_out_are_still_found(hidden_in, columns, seed):
    X, y = gaussian(400, seed=seed)
    flag = np.isin(np.arange(400), np.flatnonzero(y)[:5])
    X = np.column_stack([X, flag + hidden_in * X[:, 0]])
    warning = warnings(logitd.train(X, y, prevalence=0.001, validation="none").report)["separation"]
    assert set(warning["columns"]) == columns
    assert "predict 5 rows" in warning["message"]


def test_a_levels_rows_are_counted_without_their_sampling_weights():
    frame = loans().assign(copies=2)
    frame.loc[frame.index[frame.defaulted == "yes"][:4], "region"] = "island"
    report = logitd.train(frame, target="defaulted", weights="copies", prevalence=0.01).report
    assert "region[island] (8 rows)" in warnings(report)["separation"]["message"]
