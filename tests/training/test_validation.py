"""Validation scores rows that the model never saw."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import logitd
from logitd.errors import InvalidInputError
from tests.support.data import figures, gaussian, loans, warnings, with_gaps
from tests.support.reference import CASES, table


def validation(*data, **options):
    return logitd.train(*data, **options).report["validation"]


@pytest.mark.parametrize(("events", "scheme"), [(9, "none"), (10, "cv")])
def test_auto_needs_ten_rows_in_each_class(events, scheme):
    report = logitd.train(gaussian(100)[0], np.arange(100) < events).report
    assert report["validation"]["scheme"] == scheme
    assert ("auc" in report["validation"]) == (scheme == "cv") != ("not_validated" in warnings(report))


@pytest.mark.parametrize(("rows", "scheme"), [(100_000, "cv"), (100_001, "holdout")])
def test_auto_holds_out_above_100_000_rows(rows, scheme):
    assert validation(*gaussian(rows, [1.0]))["scheme"] == scheme


@pytest.mark.parametrize(("scheme", "share"), [("cv", 1), ("holdout", 0.2)])
def test_the_tested_rows_are_stratified_and_the_model_is_fitted_to_all(scheme, share):
    X, y = gaussian(1000)
    report = logitd.train(X, y, validation=scheme).report
    confusion = report["validation"]["confusion"]
    assert sum(confusion.values()) == 1000 * share
    assert confusion["true_positive"] + confusion["false_negative"] == approx(y.sum() * share, abs=1)
    assert figures(report).tolist() == figures(logitd.train(X, y, validation="none").report).tolist()


@pytest.mark.parametrize("scheme", ["cv", "holdout"])
def test_validated_figures_foretell_those_on_new_rows(scheme):
    model = logitd.train(*gaussian(20_000), validation=scheme)
    later = logitd.evaluate(model, *gaussian(100_000, seed=1))
    for key in ("accuracy", "precision", "recall", "auc", "log_loss", "brier"):
        assert model.report["validation"][key] == approx(later[key], abs=0.025), key


def test_the_seed_settles_the_folds():
    first, again, other = (logitd.train(loans(), target="defaulted", l2="auto", seed=seed).report for seed in (3, 3, 4))
    assert (first["coefficients"], first["validation"]) == (again["coefficients"], again["validation"])
    assert first["validation"]["log_loss"] != other["validation"]["log_loss"]


@pytest.mark.parametrize("scheme", ["cv", "holdout"])
def test_a_groups_rows_stay_together(scheme):
    patients = np.repeat(np.arange(100), 6)
    X, y = (part[patients] for part in gaussian(100, [0.0] * 60))
    assert validation(X, y, l2=1, validation=scheme)["auc"] > 0.9
    assert validation(X, y, l2=1, validation=scheme, groups=patients)["auc"] < 0.7


def test_levels_that_only_memorise_rows_earn_nothing():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"shop": [f"s{code}" for code in random.integers(0, 150, 600)], "y": random.integers(0, 2, 600)}
    )
    model = logitd.train(frame)
    assert logitd.evaluate(model, frame)["auc"] > 0.75
    assert model.report["validation"]["auc"] == approx(0.5, abs=0.07)


def test_folds_refuse_no_null_or_level_that_they_did_not_train_on():
    frame = with_gaps(loans(), income=1).assign(owner=["yes"] + ["no"] * 599)
    frame.loc[1, "region"] = "island"
    assert sum(validation(frame, target="defaulted")["confusion"].values()) == 600


@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_counts_validates_like_its_expanded_rows(seed):
    name = "admissions: frequency weights"
    counts, options = table(name), CASES[name]["options"] | {"seed": seed}
    expanded = counts.loc[counts.index.repeat(counts.Freq)].drop(columns="Freq")
    weighted = validation(counts, **options)
    assert weighted["auc"] == approx(validation(expanded, **options | {"weights": None})["auc"], abs=0.02)
    assert sum(weighted["confusion"].values()) == len(expanded)


def test_validation_that_cannot_be_done_is_refused():
    with pytest.raises(InvalidInputError, match="validation=none"):
        logitd.train(gaussian(30)[0], np.arange(30) == 0, validation="cv")
