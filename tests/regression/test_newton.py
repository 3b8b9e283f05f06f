"""The blocked Newton solver reaches the textbook optimum, on easy columns and awkward ones."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit

import logitd
from logitd.errors import NotConvergedError
from logitd.regression.likelihood import RowFit
from logitd.regression.solvers import newton
from tests.support import oracles
from tests.support.data import by_term, draw, figures, gaussian, loans, warnings


def assert_textbook(report, design, y):
    theta = oracles.newton(design, y)
    errors = oracles.std_errors(design, theta)
    assert np.abs((figures(report) - theta) / errors).max() < 1e-5
    assert figures(report, "std_error") == approx(errors, rel=1e-5)
    assert report["fit"]["log_likelihood"] == approx(oracles.log_likelihood(design, y, theta), rel=1e-9)


def test_many_correlated_unscaled_columns():
    random = np.random.default_rng(0)
    X = random.normal(size=(60_000, 20)) + 2 * random.normal(size=(60_000, 1))
    y = draw(random, X @ random.normal(0, 0.3, 20))
    X = (X + 3) * np.logspace(-2, 4, 20)
    assert_textbook(logitd.train(X, y, validation="none").report, oracles.with_intercept(X), y)


def test_a_sorted_table_with_rare_events_and_rare_levels():
    random, rows = np.random.default_rng(1), 80_000
    shares = 1 / np.arange(1, 31) ** 1.3
    codes, x = random.choice(30, rows, p=shares / shares.sum()), random.normal(size=rows)
    frame = pd.DataFrame({"x": x, "shop": [f"s{code:02}" for code in codes]})
    frame = frame.assign(y=draw(random, -4 + x + random.normal(0, 0.3, 30)[codes])).sort_values(["y", "shop"])
    design = oracles.with_intercept(frame.x, pd.get_dummies(frame.shop, drop_first=True))
    assert_textbook(logitd.train(frame, validation="none").report, design, frame.y.to_numpy())


@pytest.mark.parametrize("numbers", [0, 2, 9])
def test_a_long_table_of_many_categories(numbers):
    random, rows = np.random.default_rng(numbers), 80_000
    frame = pd.DataFrame(random.normal(size=(rows, numbers))).add_prefix("x")
    log_odds = frame.sum(axis=1).to_numpy() / 3
    for count in (3, 20, 2, 9, 15):
        shares = 1 / np.arange(1, count + 1)
        codes = random.choice(count, rows, p=shares / shares.sum())
        frame[f"of{count}"] = np.array([f"level {code:02}" for code in range(count)])[codes]
        log_odds = log_odds + random.normal(0, 0.3, count)[codes]
    y, design = draw(random, log_odds), oracles.with_intercept(pd.get_dummies(frame, drop_first=True, dtype=float))
    assert_textbook(logitd.train(frame, y, validation="none").report, design, y)


@pytest.mark.parametrize(
    "convert", [np.asarray, np.asfortranarray, pd.DataFrame, pl.DataFrame], ids=["rows", "columns", "pandas", "Polars"]
)
def test_a_table_of_several_blocks_in_any_layout(convert):
    X, y = gaussian(200_000)
    assert_textbook(logitd.train(convert(X), y, validation="none").report, oracles.with_intercept(X), y)


@pytest.mark.parametrize("miss", [-900, -30, 3, 21, 30, 700, 900, 1e6])
def test_the_likelihood_keeps_its_digits_at_any_log_odds(miss):
    outcomes = np.arange(70.0) % 2
    signs = 1 - 2 * outcomes
    misses = np.append(np.full(64, miss), np.linspace(-2, 2, 6))
    fit = RowFit.of(misses * signs, outcomes)
    assert fit.loss(None) == approx(np.logaddexp(0, misses).sum(), rel=1e-12)
    assert fit.loss(outcomes) == approx(np.logaddexp(0, misses) @ outcomes, rel=1e-12)
    assert fit.residuals() == approx(expit(misses) * signs, rel=1e-12, abs=1e-300)
    assert fit.variances() == approx(expit(misses) * expit(-misses), rel=1e-12, abs=1e-300)


@pytest.mark.parametrize("rows", [400, 40_000])
@pytest.mark.parametrize(
    ("offset", "unit"),
    [(1.7e9, 3600), (1.7e12, 1), (1000, 0.01), (0, 1e-12), (0, 1e40)],
    ids=["epoch seconds", "epoch milliseconds", "1000.00 and 1000.01", "tiny", "huge"],
)
def test_a_columns_origin_and_unit_do_not_matter(offset, unit, rows):
    X, y = gaussian(rows)
    X[:, 0] = X[:, 0] > 0
    moved = X * [unit, 1, 1] + [offset, 0, 0]
    plain, awkward = logitd.train(X, y), logitd.train(moved, y)
    assert awkward.report["warnings"] == []
    for key in ("estimate", "std_error"):
        assert figures(awkward.report, key)[1:] * [unit, 1, 1] == approx(figures(plain.report, key)[1:], rel=1e-6)
    # Near 1.7e12 a float's own spacing is 2e-4.
    assert awkward.predict_proba(moved) == approx(plain.predict_proba(X), abs=1e-8 + np.spacing(offset / unit))


def test_one_wild_value_on_the_right_side_changes_nothing():
    X, y = gaussian(500)
    report = logitd.train(np.vstack([X, [1e9, 0, 0]]), np.append(y, 1), validation="none").report
    assert "separation" not in warnings(report)
    assert figures(report) == approx(oracles.newton(oracles.with_intercept(X), y), rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_heavy_tails_still_solve_the_score_equations(seed):
    random = np.random.default_rng(seed)
    X = random.standard_cauchy((2000, 4))
    y = draw(random, np.tanh(X).sum(axis=1))
    residuals = y - logitd.train(X, y).predict_proba(X)
    assert residuals @ oracles.with_intercept(X / X.std(axis=0)) == approx(0, abs=1e-5)


def test_nearly_identical_columns_are_both_fitted():
    X, y = gaussian(2000)
    twins = np.column_stack([X[:, 0], X[:, 0] + 1e-4 * X[:, 1]])
    expected = expit(oracles.with_intercept(X[:, :2]) @ oracles.newton(oracles.with_intercept(X[:, :2]), y))
    assert logitd.train(twins, y).predict_proba(twins) == approx(expected, abs=1e-6)


def test_the_later_of_aliased_columns_is_dropped():
    frame = loans()
    padded = frame.assign(total=frame.age + 2 * frame.income, coast=np.where(frame.region == "west", "sea", "land"))
    report = logitd.train(padded, target="defaulted").report
    assert report["fit"]["aliased"] == ["total", "coast[sea]"]
    assert warnings(report)["aliased"]["columns"] == ["total", "coast"]
    assert_textbook(report, *oracles.loans_design(frame))


def test_a_penalty_shares_the_effect_among_aliased_columns():
    X, y = gaussian(300, [1.0])
    theta = by_term(logitd.train(np.hstack([X, X]), y, l2=1).report)
    assert theta["x1"] == approx(theta["x2"])
    assert theta["x1"] > 0.3


def test_a_fit_that_did_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(newton, "_MOST_ITERATIONS", 2)
    with pytest.raises(NotConvergedError, match="did not converge"):
        logitd.train(*gaussian(200))


def test_a_spline_of_a_heavy_tailed_column_converges():
    for seed in range(60):
        random = np.random.default_rng(seed)
        x = random.standard_cauchy((60, 1))
        y = draw(random, 3 * np.tanh(x[:, 0]))
        model = logitd.train(x, y, terms="spline(x1)", validation="cv")
        assert model.predict_proba(x).mean() == approx(y.mean(), abs=1e-6), seed
