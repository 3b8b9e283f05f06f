"""The report's figures, against their textbook formulas."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import logit

import logitd
from logitd.errors import InvalidCellsError, InvalidInputError
from tests.support import oracles
from tests.support.data import by_term, figures, loans

FRAME = loans()
DESIGN, Y = oracles.loans_design(FRAME)
THETA = oracles.newton(DESIGN, Y)


def report_of(frame=FRAME, **options):
    return logitd.train(frame, target="defaulted", **options).report


def test_wald_figures():
    report, errors = report_of(), oracles.std_errors(DESIGN, THETA)
    intervals = THETA[:, None] + np.outer(errors, stats.norm.ppf([0.025, 0.975]))
    expected = {
        "z": THETA / errors,
        "p_value": 2 * stats.norm.sf(np.abs(THETA / errors)),
        "ci": intervals,
        "odds_ratio": np.exp(THETA),
        "odds_ratio_ci": np.exp(intervals),
    }
    for key, values in expected.items():
        assert figures(report, key) == approx(values, rel=1e-4, abs=0), key


def test_figures_of_the_whole_fit():
    fitted, null = oracles.log_likelihood(DESIGN, Y, THETA), stats.bernoulli.logpmf(Y, Y.mean()).sum()
    expected = {
        "null_log_likelihood": null,
        "degrees_of_freedom": 5,
        "likelihood_ratio": 2 * (fitted - null),
        "p_value": stats.chi2.sf(2 * (fitted - null), 5),
        "aic": 12 - 2 * fitted,
        "bic": 6 * np.log(600) - 2 * fitted,
        "pseudo_r2": 1 - fitted / null,
    }
    fit = report_of()["fit"]
    assert {key: fit[key] for key in expected} == approx(expected, rel=1e-6, abs=0)


def test_impact_is_the_coefficient_of_a_column_scaled_to_the_unit_interval():
    intercept, *impacts = by_term(report_of(terms="age^2"), "impact").values()
    columns = np.column_stack([DESIGN[:, 1:], FRAME.age**2])
    scaled = oracles.with_intercept((columns - columns.min(axis=0)) / np.ptp(columns, axis=0))
    assert intercept is None
    assert impacts == approx(oracles.newton(scaled, Y)[1:], rel=1e-5)


def test_correlations_come_with_their_tests():
    correlations, columns = report_of()["correlations"], DESIGN[:, 1:].T
    assert correlations["terms"] == ["age", "income", "region[south]", "region[west]", "owner[yes]"]
    assert np.array(correlations["r"]) == approx(np.corrcoef(columns))
    assert correlations["p_value"][0][1:] == approx([stats.pearsonr(columns[0], other).pvalue for other in columns[1:]])


def test_the_boundary_is_the_hyperplane_at_the_threshold():
    boundary = report_of(threshold=0.3)["boundary"]
    assert [boundary["offset"], *boundary["normal"].values()] == approx([THETA[0] - logit(0.3), *THETA[1:]])


@pytest.mark.parametrize("scale", [1, 1e-3, 1e4])
def test_sampling_weights_give_hc0_errors_whatever_their_scale(scale):
    weights = np.random.default_rng(0).uniform(0.2, 5, 600)
    report = report_of(FRAME.assign(w=weights * scale), weights="w", weights_kind="sampling")
    theta = oracles.newton(DESIGN, Y, weights)
    assert figures(report) == approx(theta, rel=1e-6)
    assert figures(report, "std_error") == approx(oracles.sandwich_errors(DESIGN, Y, theta, weights), rel=1e-5)
    assert (report["fit"]["rows"], report["validation"]["scheme"]) == (600, "cv")


def test_prevalence_is_a_sampling_weight_by_class():
    weights = np.where(Y, 0.02 / Y.mean(), 0.98 / (1 - Y.mean()))
    report, theta = report_of(prevalence=0.02), oracles.newton(DESIGN, Y, weights)
    assert figures(report) == approx(theta, rel=1e-6)
    assert figures(report, "std_error") == approx(oracles.sandwich_errors(DESIGN, Y, theta, weights), rel=1e-5)


@pytest.mark.parametrize("kind", [None, "frequency", "sampling"])
def test_groups_give_cluster_robust_errors(kind):
    random = np.random.default_rng(0)
    groups, weights = random.integers(0, 40, 600), random.integers(1, 4, 600) if kind else 1.0
    frame = FRAME.assign(branch=[f"b{group}" for group in groups], **{"w": weights} if kind else {})
    report = report_of(frame, groups="branch", weights=kind and "w", weights_kind=kind)
    theta = oracles.newton(DESIGN, Y, weights)
    assert figures(report) == approx(theta, rel=1e-6)
    assert figures(report, "std_error") == approx(oracles.sandwich_errors(DESIGN, Y, theta, weights, groups), rel=1e-5)
    assert report["fit"]["standard_errors"] == "cluster"


def test_groups_must_be_complete_and_more_than_one():
    with pytest.raises(InvalidInputError, match="one group"):
        report_of(FRAME.assign(branch="a"), groups="branch")
    with pytest.raises(InvalidCellsError, match="row 599, column 'branch'"):
        report_of(FRAME.assign(branch=[*range(599), None]), groups="branch")


@pytest.mark.parametrize("options", [{"l1": 1}, {"method": "fisher"}, {"method": "perceptron"}], ids=str)
def test_errors_that_a_method_cannot_give_are_null_with_the_reason(options):
    model = logitd.train(FRAME, target="defaulted", validation="none", **options)
    for key in ("std_error", "z", "p_value", "ci", "odds_ratio_ci"):
        assert set(by_term(model.report, key).values()) == {None}
    assert model.report["fit"]["inference"] == "none"
    assert next(iter(options)) in model.report["fit"]["undefined"]["std_error"]
    assert model.explain(FRAME[:1])[0]["interval"] is None


def test_sampling_weights_have_no_likelihood_to_test():
    fit = report_of(prevalence=0.1)["fit"]
    assert (fit["p_value"], fit["aic"], fit["bic"]) == (None, None, None)
    assert set(fit["undefined"]) == {"p_value", "aic", "bic"}


def test_importance_is_what_a_refit_without_the_feature_loses():
    report = report_of(importance=True)
    assert sorted(entry["feature"] for entry in report["importance"]) == ["age", "income", "owner", "region"]
    for entry in report["importance"]:
        reduced = report_of(ignore=entry["feature"])
        ratio = 2 * (report["fit"]["log_likelihood"] - reduced["fit"]["log_likelihood"])
        assert entry["likelihood_ratio"] == approx(ratio)
        assert entry["p_value"] == approx(stats.chi2.sf(ratio, 2 if entry["feature"] == "region" else 1), rel=1e-5)
        for key in ("accuracy", "precision", "recall", "auc"):
            assert entry[f"{key}_change"] == approx(reduced["validation"][key] - report["validation"][key], abs=1e-9)


def test_importance_drops_a_feature_with_its_terms():
    report = report_of(importance=True, terms="age^2,age:owner", validation="none")
    (age,) = (entry for entry in report["importance"] if entry["feature"] == "age")
    ratio = 2 * (report["fit"]["log_likelihood"] - report_of(ignore="age")["fit"]["log_likelihood"])
    assert (age["likelihood_ratio"], age["degrees_of_freedom"], age["auc_change"]) == (approx(ratio), 3, None)
