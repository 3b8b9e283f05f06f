"""Over HTTP, fits of public data agree with R."""

import pytest
from pytest import approx

from tests.support.data import by_term, warnings
from tests.support.http import ok
from tests.support.reference import CASES, table


def close(expected):
    """Relative alone, so that a lasso's zeros must be exact."""
    return approx(expected, rel=1e-5, abs=0)


@pytest.mark.parametrize("name", CASES)
def test_fit_agrees_with_r(endpoint, name):
    case, frame = CASES[name], table(name)
    expected = case["expected"]
    report = endpoint.train(frame, **case["options"])

    assert report["positive_class"] == case["positive_class"]
    assert ("separation" in warnings(report)) == case.get("separated", False)
    assert ("aliased" in warnings(report)) == ("aliased" in expected)
    assert report["fit"]["aliased"] == expected.get("aliased", [])
    for key in expected.keys() & {"estimate", "std_error"}:
        assert by_term(report, key) == close(expected[key])
        assert list(by_term(report, key)) == list(expected[key])
    if "log_likelihood" in expected:
        assert report["fit"]["log_likelihood"] == close(expected["log_likelihood"])
    assert endpoint.probabilities(frame.iloc[expected["rows"]]) == approx(expected["probabilities"], abs=1e-6)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.get("diagnostics")])
def test_diagnostics_agree_with_r(endpoint, name):
    expected, frame = CASES[name]["expected"], table(name)
    report = endpoint.train(frame, importance=True, **CASES[name]["options"])
    evaluation = ok(endpoint.post("evaluate", frame))

    inflation = by_term(report, "vif")
    assert inflation.pop("intercept") is None
    assert inflation == close(expected["vif"])
    ratios = {entry["feature"]: entry["likelihood_ratio"] for entry in report["importance"]}
    assert ratios == close(expected["likelihood_ratio"])
    for key, value in expected["evaluate"].items():
        assert evaluation[key] == close(value), key


@pytest.mark.parametrize(
    ("name", "right"), [("breast cancer, scikit-learn's default penalty", 132), ("breast cancer, two features", 133)]
)
def test_textbook_accuracy_on_held_out_tumours(endpoint, name, right):
    endpoint.train(table(name), **CASES[name]["options"])
    held_out = table(name, "test")
    labels = ok(endpoint.post("classify", held_out.drop(columns="target")))["labels"]
    assert ((held_out.target == labels).sum(), len(labels)) == (right, 143)
