"""A gap is filled, and from 20 rows on it has an effect of its own."""

import numpy as np
import pytest
from pytest import approx

import logitd
from tests.support.data import LOAN, by_term, loans, with_gaps


def estimates(frame, **options):
    return by_term(logitd.train(frame, target="defaulted", validation="none", **options).report)


def test_nineteen_gaps_become_the_mean_or_the_most_frequent_level():
    frame = with_gaps(loans(), income=19, region=19)
    assert estimates(frame) == approx(estimates(frame.fillna({"income": frame.income.mean(), "region": "north"})))


def test_twenty_missing_numbers_get_an_indicator():
    frame = with_gaps(loans(), income=20)
    by_hand = frame.fillna({"income": frame.income.mean()}).assign(**{"income[missing]": frame.income.isna() * 1})
    assert estimates(frame) == approx(estimates(by_hand))


def test_twenty_missing_levels_become_a_level():
    frame = with_gaps(loans(), region=20)
    assert estimates(frame) == approx(estimates(frame.fillna({"region": "missing"})))


def test_a_real_level_named_missing_stays_apart_from_the_gaps():
    frame = with_gaps(loans().replace({"region": {"west": "missing"}}), region=40)
    model = logitd.train(frame, target="defaulted")
    assert len(set(model.predict_proba([LOAN | {"region": "missing"}, LOAN | {"region": None}]))) == 2
    assert len(by_term(model.report)) == 7


def test_weights_count_towards_the_twenty():
    frame = with_gaps(loans(), income=10).assign(copies=np.full(600, 2))
    assert "income[missing]" in estimates(frame, weights="copies")


def test_python_warns_when_it_fills_a_gap():
    model = logitd.train(with_gaps(loans(), region=3), target="defaulted")
    with pytest.warns(UserWarning, match="'region' is null"):
        assert model.predict_proba(LOAN | {"region": None}) == model.predict_proba(LOAN | {"region": "north"})


@pytest.mark.parametrize("weight", [0.001, 0.1, 700])
@pytest.mark.parametrize("gaps", [19, 20])
def test_the_scale_of_sampling_weights_does_not_decide_which_gaps_have_an_effect(gaps, weight):
    frame = with_gaps(loans(), income=gaps, region=gaps)
    weighted = logitd.train(frame.assign(w=weight), target="defaulted", weights="w", weights_kind="sampling")
    assert by_term(weighted.report) == approx(by_term(logitd.train(frame, target="defaulted").report))
    assert ("income[missing]" in by_term(weighted.report)) == (gaps == 20)
