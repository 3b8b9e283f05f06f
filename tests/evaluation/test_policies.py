"""A tuned threshold does on new rows what its policy asks."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_curve

import logitd
from logitd.errors import InvalidInputError
from logitd.evaluation.policies import missed_goal, tune
from logitd.evaluation.ranking import Confusion, Ranking
from tests.support.data import gaussian, warnings

LOANS = Path(__file__).parents[2] / "examples" / "loans.csv"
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
    assert "goal_missed" not in warnings(model.report)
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


def ranked(outcomes, factor=1.0):
    """Rank rows from the highest score down, all with one sampling weight."""
    weights = np.full(len(outcomes), factor)
    return Ranking.of(np.linspace(3, -3, len(outcomes)), np.array(outcomes, float), weights, weights)


@pytest.mark.parametrize("factor", [1.0, 0.001, 700.0])
def test_a_precision_must_rest_on_ten_events(factor):
    rest = [0, 1] * 50
    enough = ranked([1] * 10 + rest, factor)
    assert enough.confusion(tune(enough, "precision:0.99"))[:2] == approx((10 * factor, 0))
    with pytest.raises(InvalidInputError, match=r"is 0\.909;"):
        tune(ranked([1] * 9 + rest, factor), "precision:0.99")


def test_half_of_a_few_events_are_enough():
    ranking = ranked([1, 1, 1, 0, 0, 1, 1, 1] + [0] * 30)
    assert ranking.confusion(tune(ranking, "precision:1"))[:2] == (3, 0)


@pytest.mark.parametrize("goal", [0.8, 0.999])
def test_lucky_top_rows_do_not_reach_a_precision(goal):
    with pytest.raises(InvalidInputError, match="No threshold reaches"):
        logitd.train(LOANS, target="defaulted", threshold=f"precision:{goal}")


def test_a_goal_that_only_the_tuning_rows_reach_is_a_warning():
    report = logitd.train(LOANS, target="defaulted", threshold="precision:0.6").report
    assert report["validation"]["precision"] < 0.5
    assert f"only {report['validation']['precision']:.3f}" in warnings(report)["goal_missed"]["message"]


@pytest.mark.parametrize("factor", [1.0, 700.0])
@pytest.mark.parametrize(
    ("policy", "counts", "achieved"),
    [
        ("precision:0.9", (86, 14, 500, 500), None),
        ("precision:0.9", (860, 140, 0, 500), 0.86),
        ("precision:0.9", (0, 0, 50, 500), 0.0),
        ("recall:0.9", (86, 500, 14, 500), None),
        ("recall:0.9", (860, 0, 140, 500), 0.86),
        ("recall:1", (199, 0, 1, 500), None),
        ("cost:5", (0, 0, 50, 500), None),
    ],
)
def test_a_goal_is_missed_only_beyond_chance(policy, counts, achieved, factor):
    confusion = Confusion(*np.multiply(counts, factor))
    assert missed_goal(policy, ranked([1, 0], factor), confusion) == approx(achieved)
