"""What must not change a full-rank maximum-likelihood fit, over tables of many shapes."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import logitd
from tests.support.data import by_term, draw

pytestmark = [pytest.mark.parametrize("seed", range(10)), pytest.mark.filterwarnings("ignore:.*is null in")]


def random_table(seed):
    """Return numbers and categories, with no gaps, a few or many."""
    random = np.random.default_rng(seed)
    rows = random.integers(400, 900)
    numbers = random.normal(size=(rows, random.integers(1, 6))) + random.normal(size=(rows, 1))
    frame, log_odds = pd.DataFrame(numbers).add_prefix("n"), numbers @ random.normal(0, 0.3, numbers.shape[1])
    for index in range(random.integers(0, 4)):
        codes = random.integers(0, random.integers(2, 6), rows)
        frame[f"c{index}"] = np.array(list("abcde"))[codes]
        log_odds += random.normal(0, 0.3, 5)[codes]
    for name in frame:
        frame.loc[random.choice(rows, random.choice([0, 8, 50]), replace=False), name] = None
    return frame.assign(y=draw(random, log_odds))


def fit(frame, **options):
    model = logitd.train(frame, target="y", validation="none", **options)
    assert (model.report["fit"]["inference"], model.report["fit"]["aliased"]) == ("exact", [])
    return model


def assert_same_fit(left, right):
    for key in ("estimate", "std_error"):
        assert by_term(left.report, key) == approx(by_term(right.report, key), rel=1e-6)


def test_row_order(seed):
    frame = random_table(seed)
    assert_same_fit(fit(frame.sample(frac=1, random_state=seed)), fit(frame))


def test_column_order(seed):
    frame = random_table(seed)
    assert_same_fit(fit(frame.sample(frac=1, axis=1, random_state=seed)), fit(frame))


def test_a_change_of_units(seed):
    frame, random = random_table(seed), np.random.default_rng(seed)
    numbers = frame.filter(regex="^n")
    units = random.choice([-1, 1], numbers.shape[1]) * 10 ** random.uniform(-6, 6, numbers.shape[1])
    converted = frame.assign(**(numbers + random.uniform(-100, 100, numbers.shape[1])) * units)
    assert fit(converted).predict_proba(converted) == approx(fit(frame).predict_proba(frame), abs=1e-8)


def test_a_weight_of_k_equals_k_copies(seed):
    frame = random_table(seed)
    copies = np.random.default_rng(seed).integers(0, 4, len(frame))
    weighted, repeated = fit(frame.assign(k=copies), weights="k"), fit(frame.loc[frame.index.repeat(copies)])
    assert_same_fit(weighted, repeated)
    for key in ("rows", "events", "log_likelihood", "aic", "bic", "pseudo_r2"):
        assert weighted.report["fit"][key] == approx(repeated.report["fit"][key]), key
    assert by_term(weighted.report, "vif") == approx(by_term(repeated.report, "vif"))


def test_the_other_positive_class_gives_the_complement(seed):
    frame = random_table(seed)
    assert fit(frame, positive=0).predict_proba(frame) == approx(1 - fit(frame).predict_proba(frame), abs=1e-8)


def test_contributions_sum_to_the_log_odds(seed):
    frame = random_table(seed)
    for row in fit(frame, terms="n0^2").explain(frame):
        assert row["baseline"] + sum(row["contributions"].values()) == approx(row["log_odds"], abs=1e-10)


def test_a_probability_equal_to_the_threshold_is_negative(seed):
    frame = random_table(seed)
    model = fit(frame)
    for row, probability in enumerate(model.predict_proba(frame)[:5]):
        assert model.classify(frame, threshold=probability)[row] == 0
        assert model.classify(frame, threshold=np.nextafter(probability, 0))[row] == 1
