"""A retrain inherits the live version's options."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import logitd
from tests.support.data import by_term, gaussian, loans, warnings
from tests.support.http import ok, problem
from tests.support.server import ROOT, run_logitd

LOANS = ROOT / "examples" / "loans.csv"
RECIPE = {"prevalence": 0.02, "terms": ["spline(age)"], "l2": 1}
FRAME = loans().assign(w=np.arange(600) % 3 + 1, person=np.arange(600) // 4, code=np.arange(600) % 4)
OLD_STORE = Path(__file__).parents[1] / "store" / "format-1" / "without-recipes"


def test_the_command_inherits_and_says_so(tmp_path):
    flags = ["--target", "defaulted", "--prevalence", 0.02, "--terms", "spline(age)", "--l2", 1]
    first = json.loads(run_logitd("train", LOANS, "--store", tmp_path, "--json", *flags).stdout)
    printed = run_logitd("train", LOANS, "--store", tmp_path).stdout
    assert "Inherited from the live version: prevalence=0.02 terms=spline(age) l2=1" in printed
    model = logitd.load(store=tmp_path)
    assert (model.report["version"], by_term(model.report)) == (2, approx(by_term(first)))
    assert model.predict_proba(LOANS).mean() == approx(0.025, abs=0.001)


@pytest.mark.parametrize(
    "options",
    [
        RECIPE,
        {"l1": "auto", "standardize": False, "seed": 7, "validation": "holdout", "threshold": "f1"},
        {"weights": "w", "weights_kind": "sampling", "groups": "person", "categorical": ["code"]},
        {"features": ["region", "age"], "reference": ["region:west"], "nullable": ["age"], "method": "firth"},
        {"ignore": ["w", "person"], "case_sensitive": ["region"], "solver": "gradient_descent", "threshold": 0.3},
    ],
    ids=lambda options: " ".join(options),
)
def test_every_option_is_inherited_again_and_again(endpoint, options):
    first = endpoint.train(FRAME, target="defaulted", **options)
    assert (first["inherited"], {name: first["recipe"][name] for name in options}) == ([], options)
    for _ in range(2):
        report = endpoint.train(FRAME)
        assert (report["recipe"], set(report["inherited"])) == (first["recipe"], set(options))
        assert report["coefficients"] == first["coefficients"]
    assert by_term(logitd.train(FRAME, **first["recipe"]).report) == approx(by_term(first))


def test_a_given_option_replaces_an_empty_one_clears_and_fresh_inherits_nothing(endpoint):
    endpoint.train(loans(), target="defaulted", threshold=0.1, **RECIPE)
    report = endpoint.train(loans(), l2=2, terms="")
    assert (report["inherited"], report["recipe"]["l2"], report["recipe"]["terms"]) == (
        ["prevalence", "threshold"],
        2,
        [],
    )
    assert endpoint.train(loans(), threshold="", promote=False)["threshold"] == 0.5
    assert endpoint.train(loans(), method="firth", promote=False)["recipe"]["l2"] == 0
    report = endpoint.train(loans(), fresh=True, promote=True)
    assert (report["inherited"], report["threshold"]) == ([], 0.5)
    assert by_term(report) == approx(by_term(logitd.train(loans(), target="defaulted").report))


def test_an_inherited_option_that_does_not_fit_is_named(endpoint):
    endpoint.train(FRAME, target="defaulted", weights="w", ignore="person,code")
    refusal = problem(endpoint.post("train", loans()))["detail"]
    assert "The option weights names 'w'" in refusal
    assert "Inherited from the live version: weights" in refusal
    assert endpoint.train(loans(), weights="")["inherited"] == []


def test_unnamed_columns_inherit_their_names(endpoint):
    X, y = gaussian(200)
    table = {"X": X.tolist(), "y": y.tolist()}
    endpoint.train(table, feature_names="a,b,c", terms="a^2")
    assert list(by_term(ok(endpoint.post("train", table), 201))) == ["intercept", "a", "b", "c", "a^2"]


def test_python_inherits_from_a_model_and_warns_if_it_does_not(tmp_path):
    first = logitd.train(LOANS, target="defaulted", terms="spline(age)", l2="auto")
    logitd.save(first, store=tmp_path)
    second = logitd.train(LOANS, like=logitd.load(store=tmp_path))
    assert (second.report["recipe"]["l2"], second.report["inherited"]) == ("auto", ["terms", "l2"])
    assert by_term(second.report) == by_term(first.report)
    with pytest.warns(UserWarning, match="trained with terms, l2"):
        logitd.save(logitd.train(LOANS), store=tmp_path)


@pytest.mark.parametrize("name", ["downsampled", "chosen"])
def test_a_recipe_is_recovered_from_a_version_that_has_none(tmp_path, name):
    store = shutil.copytree(OLD_STORE, tmp_path / "store")
    report = json.loads(run_logitd("train", LOANS, "--model", name, "--store", store, "--json").stdout)
    assert (report["live"], "recovered_recipe" in warnings(report)) == (True, True)
    assert by_term(report) == approx(by_term(logitd.load(name, store, version=1).report))


def test_weights_that_cannot_be_recovered_hold_the_version(tmp_path):
    store = shutil.copytree(OLD_STORE, tmp_path / "store")
    done = run_logitd("train", LOANS, "--model", "weighted", "--store", store)
    assert (done.returncode, "add 'age'" in done.stderr, "weights" in done.stderr) == (1, True, True)


@pytest.mark.parametrize(
    "options", [{"terms": "log(income):age", "l2": 5}, {"terms": "bin(age,30,50)"}, {"terms": "auto"}]
)
def test_the_recipe_outlasts_an_upload_of_coefficients(endpoint, options):
    first = endpoint.train(loans(), target="defaulted", **options)
    exported = ok(endpoint.get("export"))
    theta = {own["term"]: own["estimate"] for own in exported["coefficients"]}
    ok(endpoint.post("versions", {"intercept": exported["intercept"], "coefficients": theta}), 201)
    assert by_term(endpoint.train(loans())) == approx(by_term(first))


def test_the_live_version_is_measured_on_a_table_whose_outcomes_were_shuffled(endpoint):
    endpoint.train(frame := loans(), target="defaulted")
    shuffled = frame.assign(defaulted=np.random.default_rng(0).permutation(frame.defaulted))
    measured = ok(endpoint.post("evaluate", shuffled))["auc"]
    assert endpoint.train(shuffled, promote=False)["comparison"]["auc"]["live"] == approx(measured)
