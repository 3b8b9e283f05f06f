"""A score's parts, its interval and its distance to the boundary."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, logit
from scipy.stats import norm

import logitd
from tests.support import oracles
from tests.support.data import LOAN, loans

FRAME = loans()
DESIGN, Y = oracles.loans_design(FRAME)
THETA = oracles.newton(DESIGN, Y)


@pytest.fixture(scope="module")
def model():
    return logitd.train(FRAME, target="defaulted", threshold=0.3)


def column(explanations, key):
    return np.array([row[key] for row in explanations])


def test_contributions_are_measured_from_the_mean_training_row(model):
    explained, parts = model.explain(FRAME), (DESIGN - DESIGN.mean(axis=0)) * THETA
    expected = {"age": parts[:, 1], "income": parts[:, 2], "region": parts[:, 3] + parts[:, 4], "owner": parts[:, 5]}
    assert column(explained, "baseline") == approx((DESIGN @ THETA).mean())
    assert list(explained[0]["contributions"]) == list(expected)
    for name, values in expected.items():
        assert column(column(explained, "contributions"), name) == approx(values, abs=1e-7)


def test_the_interval_is_walds_on_the_log_odds(model):
    errors = np.sqrt((DESIGN @ np.linalg.inv(oracles.information(DESIGN, THETA)) * DESIGN).sum(axis=1))
    expected = expit((DESIGN @ THETA)[:, None] + np.outer(errors, norm.ppf([0.025, 0.975])))
    assert column(model.explain(FRAME), "interval") == approx(expected, rel=1e-5)


@pytest.mark.parametrize(("given", "in_force"), [(None, 0.3), (0.8, 0.8)])
def test_distance_is_to_the_boundary_at_the_threshold_in_force(model, given, in_force):
    expected = (DESIGN @ THETA - logit(in_force)) / np.linalg.norm(THETA[1:])
    assert column(model.explain(FRAME, threshold=given), "distance") == approx(expected, abs=1e-7)


def test_an_unseen_level_contributes_nothing(model):
    with pytest.warns(UserWarning, match="east"):
        (row,) = model.explain(LOAN | {"region": "east"})
    assert row["contributions"]["region"] == approx(0, abs=1e-12)
    assert row["interval"][0] < row["probability"] < row["interval"][1]


def test_the_baseline_is_weighted():
    weights = np.where(FRAME.age > 50, 5, 1)
    explained = logitd.train(FRAME, target="defaulted", weights=weights).explain(FRAME)
    assert explained[0]["baseline"] == approx(np.average(column(explained, "log_odds"), weights=weights))
