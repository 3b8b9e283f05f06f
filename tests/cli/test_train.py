"""`logitd train`."""

import json

import pytest
from pytest import approx

import logitd
from tests.support.data import by_term, loans
from tests.support.server import ROOT, run_logitd


@pytest.fixture
def table(tmp_path):
    loans().to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


def test_it_prints_the_coefficients_and_stores_the_default_model_in_models(tmp_path, table):
    result = run_logitd("train", table.name, "--target", "defaulted", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    terms = by_term(logitd.load("default", store=tmp_path / "models").report)
    assert [term for term in terms if term not in result.stdout] == []


def test_options_are_flags_and_json_is_the_report(tmp_path, table):
    flags = ["--target", "defaulted", "--l2", "2", "--ignore", "owner,income", "--terms", "age^2", "--threshold", "f1"]
    result = run_logitd("train", table, *flags, "--model", "loans", "--json", env={"LOGITD_STORE": tmp_path / "store"})
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    expected = logitd.train(
        table, target="defaulted", l2=2, ignore=["owner", "income"], terms=["age^2"], threshold="f1"
    )
    assert by_term(report) == approx(by_term(expected.report))
    assert report["threshold"] == approx(expected.threshold)
    assert report == logitd.load("loans", store=tmp_path / "store").report


def test_a_held_version_is_a_failure_until_it_is_promoted(tmp_path, table):
    store = tmp_path / "store"
    logitd.save(logitd.train(table, target="defaulted"), "default", store=store)
    held = run_logitd("train", table, "--ignore", "owner", "--store", store)
    assert held.returncode != 0
    assert "promote" in held.stderr
    assert logitd.load("default", store=store).report["version"] == 1

    promoted = run_logitd("train", table, "--ignore", "owner", "--store", store, "--promote")
    assert promoted.returncode == 0, promoted.stderr
    assert logitd.load("default", store=store).report["version"] == 3


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(["absent.csv"], "absent.csv"), (["loans.csv"], "owner"), (["loans.csv", "--l2", "much"], "l2")],
    ids=["no file", "no target", "bad option"],
)
def test_a_mistake_is_explained_without_a_traceback(table, arguments, named):
    result = run_logitd("train", *arguments, cwd=table.parent)
    assert result.returncode != 0
    assert named in result.stderr
    assert "Traceback" not in result.stderr


def test_the_example_table_trains_with_numbers_categories_and_gaps(tmp_path):
    result = run_logitd("train", ROOT / "examples/loans.csv", "--target", "defaulted", "--json", "--store", tmp_path)
    assert result.returncode == 0, result.stderr
    used = [feature for feature in json.loads(result.stdout)["features"] if feature["used"]]
    assert {feature["type"] for feature in used} == {"number", "category"}
    assert any(feature["nullable"] for feature in used)
