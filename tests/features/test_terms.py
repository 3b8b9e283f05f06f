"""Extra terms, for log-odds that are not linear."""

import numpy as np
import pytest
from pytest import approx
from scipy.interpolate import CubicSpline
from scipy.special import expit

import logitd
from logitd.errors import InvalidCellsError, InvalidInputError
from tests.support import oracles
from tests.support.data import LOAN, by_term, gaussian, loans

FRAME = loans()
SOUTH, WEST = (FRAME.region == level for level in ("south", "west"))


def train(frame=FRAME, **options):
    return logitd.train(frame, target="defaulted", **options)


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ("age^2", {"age^2": FRAME.age**2}),
        ("log(income)", {"log(income)": np.log(FRAME.income)}),
        ("age:income", {"age:income": FRAME.age * FRAME.income}),
        ("age:region", {"age:region[south]": FRAME.age * SOUTH, "age:region[west]": FRAME.age * WEST}),
        ("region:age", {"region[south]:age": FRAME.age * SOUTH, "region[west]:age": FRAME.age * WEST}),
    ],
)
def test_a_term_equals_its_columns_made_by_hand(term, columns):
    by_hand = FRAME.assign(**columns)
    model, expected = train(terms=term), train(by_hand)
    assert by_term(model.report) == approx(by_term(expected.report))
    assert model.predict_proba(FRAME) == approx(expected.predict_proba(by_hand))


def test_a_spline_is_natural_and_cubic_with_knots_at_the_quartiles():
    X, y = gaussian(500, [1.0])
    knots = np.quantile(X, [0, 0.25, 0.5, 0.75, 1])
    basis = CubicSpline(knots, np.eye(5), bc_type="natural")
    model = logitd.train(X, y, terms="spline(x1)")
    assert model.predict_proba(X) == approx(expit(basis(X[:, 0]) @ oracles.newton(basis(X[:, 0]), y)))
    for beyond in ([[-30], [-20], [-10]], [[10], [20], [30]]):
        assert np.diff([row["log_odds"] for row in model.explain(beyond)], 2) == approx(0, abs=1e-8)


def test_a_term_that_adds_nothing_is_aliased():
    assert train(FRAME.assign(west=WEST * 1, region=None), terms="west^2").report["fit"]["aliased"] == ["west^2"]


def test_the_logarithm_of_zero_is_a_bad_cell():
    with pytest.raises(InvalidCellsError, match="row 7, column 'income'"):
        train(FRAME.assign(income=FRAME.income.mask(FRAME.index == 7, 0)), terms="log(income)")
    with pytest.raises(InvalidCellsError, match="row 1, column 'income'"):
        train(terms="log(income)").predict_proba([LOAN, LOAN | {"income": 0}])


@pytest.mark.parametrize(
    "term", ["age+income", "age**2", "exp(age)", "log(region)", "height^2", "age:defaulted", "print(1)"]
)
def test_any_other_expression_is_refused(term):
    with pytest.raises(InvalidInputError) as refusal:
        train(terms=[term])
    assert refusal.value.code == "invalid_term"
    assert term in str(refusal.value)
