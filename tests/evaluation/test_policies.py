"""A tuned threshold does on new rows what its policy asks."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_curve

import logitd
from logitd.errors import InvalidInputError
from tests.support.data import gaussian

TRUTH = {"slopes": [1.5, -1.0], "intercept": -2}
TRAINING = gaussian(20_000, **TRUTH)
NEW_X, NEW_Y = gaussian(100_000, **TRUTH, seed=1)
RATE = NEW_Y.mean()
MERITS = {
    "f1": lambda recall, alarms: 2 * recall * RATE / (recall * RATE + alarms * (1 - RATE) + RATE),
    "youden": lambda recall, alarms: recall - alarms,
    "cost:5": lambda recall, alarms: 5 * recall * RATE - alarms * (1 - RATE),
}


@pytest.mark.parametrize("policy", MERITS)
def test_a_policy_comes_close_to_the_best_threshold(policy):
    model = logitd.train(*TRAINING, threshold=policy)
    flagged = model.classify(NEW_X)
    alarms, recalls, _ = roc_curve(NEW_Y, model.predict_proba(NEW_X))
    achieved = MERITS[policy](flagged[NEW_Y == 1].mean(), flagged[NEW_Y == 0].mean())
    assert achieved == approx(MERITS[policy](recalls, alarms).max(), abs=0.006)


@pytest.mark.parametrize("validation", ["cv", "holdout"])
@pytest.mark.parametrize(("measure", "goal"), [("recall", 0.9), ("precision", 0.6)])
def test_a_goal_is_met_as_the_report_expects(measure, goal, validation):
    model = logitd.train(*TRAINING, threshold=f"{measure}:{goal}", validation=validation)
    later = logitd.evaluate(model, NEW_X, NEW_Y)
    assert later[measure] == approx(goal, abs=0.03)
    for key in ("precision", "recall"):
        assert model.report["validation"][key] == approx(later[key], abs=0.04)


def test_a_threshold_lies_between_two_scores():
    x = np.repeat([0, 1], 200)
    y = np.where(x, np.arange(400) % 10 > 0, np.arange(400) % 10 == 0)
    assert logitd.train(x[:, None], y, threshold="youden").threshold == approx(0.5, abs=0.03)


def test_a_threshold_is_not_scored_on_the_rows_that_tuned_it():
    tables = (gaussian(100, [0.0], 0, seed) for seed in range(40))
    reports = (logitd.train(*table, threshold="youden").report["validation"] for table in tables)
    assert np.mean([report["accuracy"] for report in reports]) < 0.52


def test_a_goal_that_no_threshold_reaches_is_an_error():
    x = np.arange(400) % 2
    with pytest.raises(InvalidInputError, match=r"No threshold reaches precision:0\.99"):
        logitd.train(x[:, None], np.arange(400) % 5 <= x, threshold="precision:0.99")


def test_a_policy_needs_validation():
    with pytest.raises(InvalidInputError, match="validation"):
        logitd.train(*gaussian(200), threshold="f1", validation="none")
