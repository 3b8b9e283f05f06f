"""Ridge, lasso and elastic net minimise the stated objective."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import logitd
from tests.support import oracles
from tests.support.data import by_term, figures, gaussian, loans

SPARSE = [1.5, -1.0, 0.5] + [0.0] * 17


def unscaled(rows):
    X, y = gaussian(rows, SPARSE)
    X[:, 1:] += 0.5 * X[:, :-1]
    return X * np.logspace(-1, 1, 20), y


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_l2_without_standardising_is_scikit_learns_c(C):
    X, y = unscaled(400)
    peer = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X, y)
    report = logitd.train(X, y, l2=1 / C, standardize=False).report
    assert figures(report) == approx([*peer.intercept_, *peer.coef_[0]], rel=1e-6)


def test_l2_is_per_population_standard_deviation_with_errors_from_the_penalised_hessian():
    X, y = unscaled(400)
    design, ridge = oracles.with_intercept(X), 5 * np.append(0, X.var(axis=0))
    theta = oracles.newton(design, y, ridge=ridge)
    covariance = np.linalg.inv(oracles.information(design, theta) + np.diag(ridge))
    report = logitd.train(X, y, l2=5).report
    assert figures(report) == approx(theta, rel=1e-6)
    assert figures(report, "std_error") == approx(np.sqrt(covariance.diagonal()), rel=1e-5)
    assert report["fit"]["inference"] == "approximate"


@pytest.mark.parametrize("rows", [15, 400, 30_000])
@pytest.mark.parametrize(("l2", "standardize"), [(0, True), (0, False), (3, True)])
def test_l1_meets_the_optimality_conditions_with_exact_zeros(rows, l2, standardize):
    X, y = unscaled(rows)
    l1, scales = 0.4 * np.sqrt(rows), X.std(axis=0) if standardize else np.ones(20)
    model = logitd.train(X, y, l1=l1, l2=l2, standardize=standardize, validation="none")
    theta, residuals = figures(model.report)[1:] * scales, y - model.predict_proba(X)
    pull, active = residuals @ X / scales - l2 * theta, theta != 0
    assert 0 < active.sum() < 20
    assert residuals.sum() == approx(0, abs=1e-5)
    assert pull[active] == approx(l1 * np.sign(theta[active]), rel=1e-5)
    assert np.abs(pull[~active]).max() <= l1


def test_an_overwhelming_l1_leaves_the_base_rate():
    X, y = gaussian(300)
    model = logitd.train(X, y, l1=1e6)
    assert figures(model.report).tolist() == [approx(logit(y.mean())), 0, 0, 0]
    assert model.explain(X[:1])[0]["distance"] is None


@pytest.mark.parametrize("penalty", [{"l2": 10}, {"l1": 2, "l2": 1}, {"l1": 2}], ids=str)
def test_a_penalised_fit_does_not_depend_on_the_reference_level(penalty):
    frame = loans()
    usual, other = (logitd.train(frame, target="defaulted", reference=at, **penalty) for at in (None, "region:west"))
    assert other.predict_proba(frame) == approx(usual.predict_proba(frame), abs=1e-7)
    assert by_term(other.report)["region[north]"] == approx(-by_term(usual.report)["region[west]"])


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_on_average_auto_predicts_new_rows_better_than_no_penalty(penalty):
    tables, new = [gaussian(120, SPARSE, seed=seed) for seed in range(8)], gaussian(5000, SPARSE, seed=100)

    def mean_loss(strength):
        models = (logitd.train(*table, validation="none", **{penalty: strength}) for table in tables)
        return np.mean([logitd.evaluate(model, *new)["log_loss"] for model in models])

    assert mean_loss("auto") < min(mean_loss(0), mean_loss(1000)) - 0.05


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_auto_reports_the_penalty_that_it_used(penalty):
    table = gaussian(120, SPARSE)
    tuned = logitd.train(*table, validation="none", **{penalty: "auto"}).report
    again = logitd.train(*table, validation="none", **{penalty: tuned["fit"][penalty]}).report
    assert figures(again) == approx(figures(tuned))
