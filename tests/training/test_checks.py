"""Warnings about the model's assumptions. Each names its columns and says what to do."""

import numpy as np
import pytest

import logitd
from tests.support.data import gaussian, loans, warnings

FRAME = loans()
NOISE = np.random.default_rng(1).normal(size=600)


def warned(frame, **options):
    return warnings(logitd.train(frame, target="defaulted", **options).report)


@pytest.mark.parametrize("terms", [None, "age^2,log(income)"])
def test_a_sound_table_has_no_warning(terms):
    assert warned(FRAME, terms=terms) == {}


def test_collinearity():
    warning = warned(FRAME.assign(experience=FRAME.age - 20 + NOISE))["collinearity"]
    assert warning["columns"] == ["age", "experience"]
    assert "ignore" in warning["message"]


def test_too_few_events():
    assert "method=firth" in warned(loans(60))["few_events"]["message"]


@pytest.mark.parametrize(
    "column",
    [(FRAME.defaulted == "yes") + NOISE / 5, FRAME.defaulted.map({"yes": "sent", "no": "none"})],
    ids=["number", "category"],
)
def test_a_feature_that_gives_the_outcome_away(column):
    warning = warned(FRAME.assign(reminder=column))["leakage"]
    assert warning["columns"] == ["reminder"]
    assert "ignore" in warning["message"]


@pytest.mark.parametrize("validation", ["cv", "none"])
@pytest.mark.parametrize("intercept", [-3.5, 3.5])
def test_a_threshold_at_which_the_rare_class_is_hardly_predicted(intercept, validation):
    table = gaussian(3000, [0.7], intercept)
    usual, moved = (
        warnings(logitd.train(*table, validation=validation, threshold=cut).report) for cut in (0.5, table[1].mean())
    )
    assert "threshold=" in usual["rare_class"]["message"]
    assert "rare_class" not in moved


@pytest.mark.parametrize(("groups", "too_few"), [(4, True), (29, True), (30, False)])
def test_too_few_groups_for_robust_errors(groups, too_few):
    found = warned(FRAME.assign(branch=FRAME.index % groups), groups="branch")
    assert (f"{groups} groups" in found.get("few_groups", {}).get("message", "")) is too_few
