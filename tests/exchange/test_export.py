"""Other engines, running an export, give the server's probabilities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.exchange.engines import ENGINES, in_sqlite
from tests.shaping.support import borrowers
from tests.support.data import LOAN, loans, with_gaps
from tests.support.http import Endpoint, ok, problem, to_records
from tests.support.reference import CASES, table
from tests.support.server import run_logitd

AWKWARD = "O'Brien\"; --"


def exported(endpoint, form):
    reply = endpoint.get("export", format=form)
    assert reply.status_code == 200, reply.text
    return reply.content


def assert_engines_give(endpoint, frame, expected):
    for engine, (form, run) in ENGINES.items():
        assert_allclose(run(exported(endpoint, form), frame), expected, rtol=0, atol=1e-9, err_msg=engine)


def assert_engines_agree(endpoint, frame):
    assert_engines_give(endpoint, frame, endpoint.probabilities(frame))


@pytest.mark.parametrize("name", CASES)
def test_reference_cases(client, endpoint, name):
    frame = table(name)
    endpoint.train(frame, **CASES[name]["options"], validation="none")
    frame = frame.head(1500)
    assert_engines_agree(endpoint, frame)
    copy = Endpoint(client)
    ok(copy.post("versions", ok(endpoint.get("export"))), 201)
    assert copy.probabilities(frame) == endpoint.probabilities(frame)


def test_awkward_names_and_levels_with_gaps_and_terms(endpoint):
    frame = with_gaps(loans().replace({"west": AWKWARD, "south": "Süd\\"}), income=40, region=30, age=3)
    frame = frame.rename(columns={"region": AWKWARD, "owner": "probability"})
    terms = [f"income:{AWKWARD}", f"{AWKWARD}:probability", "spline(age)", "log(income)", "age^-1"]
    endpoint.train({"rows": to_records(frame), "terms": terms}, target="defaulted")
    assert_engines_agree(endpoint, frame)


@pytest.mark.parametrize(
    ("trained", "stored"),
    [
        ([1, 2, 30], [1, 2, 30]),
        ([1, 2, -30], [1.0, 2.0, -30.0]),
        ([0.5, 1.5, 2], [0.5, 1.5, 2]),
        ([False, True, True], [False, True, True]),
        ([False, True, True], [0, 1, 1]),
        ([0, 1, 1], [False, True, True]),
        (["1.5", "2", "none"], [2, 2, 2]),
    ],
)
def test_levels_that_are_numbers_or_booleans(endpoint, trained, stored):
    def recoded(levels):
        frame = loans()
        return frame.assign(region=frame.region.map(dict(zip(["north", "south", "west"], levels, strict=True))))

    endpoint.train({"rows": to_records(recoded(trained))}, target="defaulted", categorical="region", terms="age:region")
    assert_engines_agree(endpoint, recoded(stored))


def test_what_the_model_does_not_know_is_undefined(endpoint):
    endpoint.train(loans(), target="defaulted", terms="log(income),age^-1")
    changes = [{}, {"region": "moon"}, {"region": "West"}, {"region": None}, {"age": None}, {"age": 0}, {"income": 0}]
    frame = pd.DataFrame([LOAN | change for change in changes])
    assert_engines_give(endpoint, frame, endpoint.probabilities(frame.head(1)) + [np.nan] * 6)


def test_sqlite_takes_neither_text_nor_an_absent_column_for_zero(scorer):
    expression, frame = exported(scorer, "sql"), pd.DataFrame([LOAN | {"age": age} for age in ("41", "", "n/a")])
    assert_allclose(in_sqlite(expression, frame), scorer.probabilities(frame.head(1)) + [np.nan] * 2, atol=1e-9)
    assert np.isnan(in_sqlite(expression, frame.drop(columns="age"))).all()


def test_extreme_scores_are_zero_and_one(scorer):
    assert_engines_give(scorer, pd.DataFrame([LOAN | {"income": size} for size in (1e9, -1e9)]), [0, 1])


def test_over_a_thousand_terms(endpoint):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(5, 1200))).add_prefix("x")
    slopes = dict(zip(frame, random.normal(0, 0.03, 1200).tolist(), strict=True))
    ok(endpoint.post("versions", {"intercept": 0.1, "coefficients": slopes}), 201)
    assert_engines_agree(endpoint, frame)


def test_over_a_thousand_levels_some_of_them_pooled(endpoint):
    frame = loans(4400).assign(region=[f"r{row % 1100}" for row in range(4400)])
    report = endpoint.train(frame, target="defaulted", features="age,region", validation="none")
    assert "pooled_levels" in [warning["code"] for warning in report["warnings"]]
    assert_engines_agree(endpoint, frame.head(1100))


def test_the_command_takes_the_format_from_the_name(server, scorer, tmp_path):
    finished = run_logitd("export", "-m", scorer.name, "--store", server.store, "-o", tmp_path / "model.sql")
    assert finished.returncode == 0, finished.stderr
    assert (tmp_path / "model.sql").read_bytes() == exported(scorer, "sql")
    assert problem(scorer.get("export", format="pmml"))["code"] == "invalid_option"


SHAPES = {
    "auto": {"terms": "auto"},
    "scorecard": {"scorecard": "true"},
    "explicit": {"terms": "smooth(age):region,bin(debt,0.3,0.6),-debt,log1p(income):owner,spline(noise,3):bin(age,40)"},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_curves_pairs_and_bins(client, endpoint, shape):
    frame = with_gaps(borrowers(), region=30)
    endpoint.train(frame, target="bad", validation="none", **SHAPES[shape])
    frame = pd.concat([frame.head(400), frame[50:54].assign(debt=[0.3, 0.6, -1e9, 1e9])], ignore_index=True)
    assert_engines_agree(endpoint, frame)
    for engine, (form, run) in ENGINES.items():
        assert np.isnan(
            run(exported(endpoint, form), frame[50:52].assign(debt=[np.nan, 0.5], owner=["no", "?"]))
        ).all(), engine
    copy = Endpoint(client)
    assert (
        ok(copy.post("versions", ok(endpoint.get("export"))), 201)["effects"] == ok(endpoint.get("report"))["effects"]
    )
    assert copy.probabilities(frame) == endpoint.probabilities(frame)


def test_the_codes_of_missing_are_gaps(endpoint):
    frame = loans()
    frame.loc[:39, "income"], frame.loc[30:69, "region"], frame.loc[70:72, "age"] = -999, "?", -999
    endpoint.train(frame, target="defaulted", missing="-999,?", terms="smooth(income),age:region")
    assert_engines_agree(endpoint, frame)
    endpoint.train(frame, target="defaulted", nullable="income,region", promote=True)
    for engine, (form, run) in ENGINES.items():
        assert np.isnan(run(exported(endpoint, form), frame[68:75])).nonzero()[0].tolist() == [2, 3, 4], engine
