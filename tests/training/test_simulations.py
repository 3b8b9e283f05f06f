"""Seeded simulations: the report's claims hold where the truth is known."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit

import logitd
from tests.support.data import draw, figures, gaussian

TRUTH = np.array([-0.3, 1.0, -0.5, 0.25])


def coverage(reports, truth):
    intervals = np.array([figures(report, "ci") for report in reports])
    return ((intervals[..., 0] < truth) & (truth < intervals[..., 1])).mean()


def test_95_percent_intervals_cover_about_95_percent():
    models = [logitd.train(*gaussian(400, seed=seed), validation="none") for seed in range(400)]
    assert coverage([model.report for model in models], TRUTH) == approx(0.95, abs=0.015)
    row = np.array([[0.5, -1.0, 1.0]])
    low, high = np.array([model.explain(row)[0]["interval"] for model in models]).T
    truth = expit(TRUTH[0] + row @ TRUTH[1:])
    assert ((low < truth) & (truth < high)).mean() == approx(0.95, abs=0.03)


def test_clustered_rows_need_groups_for_their_intervals_to_cover():
    groups = np.repeat(np.arange(200), 4)
    tables = [[part[groups] for part in gaussian(200, seed=seed)] for seed in range(150)]
    clustered, naive = (
        [logitd.train(*table, groups=by, validation="none").report for table in tables] for by in (groups, None)
    )
    assert coverage(clustered, TRUTH) == approx(0.95, abs=0.025)
    assert coverage(naive, TRUTH) < 0.8


@pytest.mark.parametrize(("options", "repeats"), [({}, 20), ({"l1": "auto"}, 6)], ids=["plain", "l1=auto"])
def test_on_pure_noise_the_validated_auc_is_near_a_half(options, repeats):
    tables = [gaussian(300, [0.0] * 30, seed=seed) for seed in range(repeats)]
    areas = [logitd.train(*table, **options).report["validation"]["auc"] for table in tables]
    assert np.mean(areas) == approx(0.5, abs=0.04)


def test_a_fit_to_one_percent_of_the_negatives_holds_on_the_population():
    random = np.random.default_rng(0)
    X = random.normal(size=(2_000_000, 2))
    y = draw(random, -6 + X @ [1.5, -1])
    kept = (y == 1) | (random.random(len(y)) < 0.01)
    model = logitd.train(X[kept], y[kept], prevalence=y.mean(), threshold="precision:0.1")
    probabilities = model.predict_proba(X)
    flagged = probabilities > model.threshold
    assert probabilities.mean() == approx(y.mean(), rel=0.05)
    assert y[flagged].mean() == approx(0.1, rel=0.1)
    assert flagged[y == 1].mean() == approx(model.report["validation"]["recall"], abs=0.03)
