"""What scoring makes of nulls, unseen levels, unused features and bad cells."""

import json

import numpy as np
import pytest
from pytest import approx
from scipy.special import logit

from tests.support.data import LOAN, TUMOUR, loans, warnings, with_gaps
from tests.support.http import bad_cells, ok, problem

ROW = list(LOAN.values())
HEADER = b"age,income,region,owner\n"


def score(endpoint, row, **query):
    return endpoint.post("predict_proba", {"features": row}, **query)


@pytest.mark.parametrize("route", ["predict_proba", "classify", "explain"])
@pytest.mark.parametrize(
    ("row", "column"),
    [
        ({name: value for name, value in LOAN.items() if name != "income"}, "income"),
        (LOAN | {"age": None}, "age"),
        (LOAN | {"region": None}, "region"),
        (LOAN | {"age": "forty"}, "age"),
        (LOAN | {"age": "inf"}, "age"),
        (LOAN | {"age": [41]}, "age"),
        (LOAN | {"region": {"name": "west"}}, "region"),
        (LOAN | {"owner": "Y"}, "owner"),
        (ROW[:-1], None),
        ([*ROW, 1], None),
        (7, None),
    ],
    ids=["absent", "null", "null level", "text", "infinite", "list", "object", "recoded", "short", "long", "no row"],
)
def test_a_bad_cell_is_named_by_row_and_column(scorer, route, row, column):
    assert bad_cells(scorer.post(route, {"instances": [LOAN, LOAN, row]})) == [(2, column)]


@pytest.mark.parametrize(
    "rows",
    [[[1, 2], [3], [4, 5, 6]], [[1, 2], [[3, 4]]], [[1, 2], [[3], [4]]], [[1, 2], [3, None]], [[1, 2], [3, "x"]]],
)
def test_a_block_of_numbers_is_never_flattened_into_shape(client, rows):
    assert bad_cells(client.post("/predict_proba", json={"instances": rows}))[0][0] == 1


@pytest.mark.parametrize("number", ["NaN", "Infinity", "-Infinity", "1e999", "9" * 400], ids=lambda text: text[:9])
def test_numbers_that_are_not_finite_are_refused(client, number):
    problem(client.post("/predict_proba", content=f'{{"features": [{number}, 0.1]}}'))


def test_only_the_first_twenty_bad_cells_are_listed(scorer):
    reply = scorer.post("predict_proba", {"instances": [LOAN | {"age": "x"}] * 50})
    assert bad_cells(reply) == [(row, "age") for row in range(20)]


@pytest.mark.parametrize("cell", [b"forty", b"", b"n/a", b"NaN", b"inf"])
def test_a_bad_cell_in_a_file_is_named_by_its_line_too(scorer, cell):
    (fault,) = problem(scorer.post("predict_proba", HEADER + b"41,50,west,no\n" + cell + b",50,west,no\n"))["errors"]
    assert (fault["row"], fault["line"], fault["column"]) == (1, 3, "age")
    assert fault["message"]


def test_a_file_that_lacks_a_feature_is_refused(scorer):
    assert "income" in problem(scorer.post("predict_proba", loans(5).drop(columns="income")))["detail"]


def test_an_unknown_key_beside_the_data_is_refused(scorer):
    assert "treshold" in problem(scorer.post("classify", {"features": LOAN, "treshold": 0.2}))["detail"]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"{}",
        b"null",
        b"7",
        b"\xff\xfe\x00\x01",
        b'{"features": null}',
        b'{"features": "text"}',
        b'{"instances": 3}',
        b'{"features": {"\\ud800": 1}}',
        json.dumps({"features": TUMOUR, "instances": [TUMOUR]}).encode(),
    ],
    ids=lambda body: repr(body[:24]),
)
def test_a_malformed_body_is_a_422(client, body):
    problem(client.post("/predict_proba", content=body, headers={"Content-Type": "application/json"}))


def test_an_unseen_level_scores_as_the_frequency_weighted_mean_effect(scorer):
    shares = loans().region.value_counts(normalize=True)
    log_odds = [logit(ok(score(scorer, LOAN | {"region": level}))["probability"]) for level in shares.index]
    reply = ok(score(scorer, LOAN | {"region": "east"}))
    assert logit(reply["probability"]) == approx(np.dot(shares, log_odds))
    assert warnings(reply)["unseen_level"]["columns"] == ["region"]


def test_strict_refuses_every_unseen_level_or_none(scorer):
    assert bad_cells(score(scorer, LOAN | {"region": "east"}, strict=True)) == [(0, "region")]
    assert warnings(ok(score(scorer, LOAN | {"owner": "Y"}, strict=False)))["unseen_level"]["columns"] == ["owner"]


def test_a_null_without_an_effect_scores_as_the_mean_with_a_warning(endpoint):
    frame = with_gaps(loans(), income=5)
    endpoint.train(frame, target="defaulted")
    reply = ok(score(endpoint, LOAN | {"income": None}))
    assert reply["probability"] == approx(ok(score(endpoint, LOAN | {"income": frame.income.mean()}))["probability"])
    assert [warning["columns"] for warning in reply["warnings"]] == [["income"]]
    in_file = ok(endpoint.post("predict_proba", HEADER + b"41,,west,yes\n41,n/a,west,yes\n41,NaN,west,yes\n"))
    assert in_file["probabilities"] == [reply["probability"]] * 3


def test_a_null_with_an_effect_needs_no_warning_but_must_be_sent(endpoint):
    endpoint.train(with_gaps(loans(), income=40), target="defaulted")
    assert not warnings(ok(score(endpoint, LOAN | {"income": None})))
    assert bad_cells(score(endpoint, {"age": 41, "region": "west", "owner": "no"})) == [(0, "income")]


def test_nullable_overrides_where_the_gaps_were(endpoint):
    endpoint.train(with_gaps(loans(), income=5), target="defaulted", nullable="age")
    assert warnings(ok(score(endpoint, LOAN | {"age": None})))
    assert bad_cells(score(endpoint, LOAN | {"income": None})) == [(0, "income")]


def test_numbers_and_their_text_are_one_level(endpoint):
    frame = loans()
    endpoint.train(
        frame.assign(region=frame.region.map({"north": 1, "south": 2, "west": 3})),
        target="defaulted",
        categorical="region",
    )
    rows = [LOAN | {"region": level} for level in (3, 3.0, "3", "3.0", 2)]
    *same, other = ok(endpoint.post("predict_proba", {"instances": rows}, strict=True))["probabilities"]
    assert set(same) == {same[0]} != {other}


def test_an_unused_feature_keeps_its_position_and_an_ignored_one_does_not(endpoint, scorer):
    endpoint.train(loans().rename_axis("id").reset_index().assign(note=1.5), target="defaulted", ignore="note")
    expected = approx(ok(score(scorer, LOAN))["probability"])
    for row in (LOAN, ["anything", *ROW], [None, *ROW]):
        assert ok(score(endpoint, row))["probability"] == expected
    assert bad_cells(score(endpoint, ROW)) == [(0, None)]
