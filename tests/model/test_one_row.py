"""A row that is scored by itself takes a shorter way than a batch does, and must come to just the same."""

import copy
import warnings

import cloudpickle
import numpy as np
import pytest

import logitd
from tests.support.data import loans, with_gaps
from tests.support.http import to_records
from tests.wide.support import messages, visits

GAPPY = with_gaps(loans(1500), age=60, region=45, income=3)
TEXT = messages(500).assign(labels=lambda frame: frame.message.str[:12].str.replace(" ", ","))
ODD_CELLS = [None, True, 0, -1e9, 10**400, float("nan"), float("inf"), "7", " WEST", "", " ", "prize prize é", [1], {}]
MODELS = {
    "plain": (loans(), {"target": "defaulted"}),
    "gaps": (GAPPY, {"target": "defaulted"}),
    "no gaps allowed": (GAPPY, {"target": "defaulted", "nullable": "income"}),
    "terms": (GAPPY, {"target": "defaulted", "terms": "log(income),age:region"}),
    "curves": (GAPPY, {"target": "defaulted", "terms": "smooth(age),bin(income),smooth(age):owner"}),
    "only levels": (loans().drop(columns=["age", "income"]), {"target": "defaulted"}),
    "text and tags": (TEXT, {"target": "spam", "text": "message", "tags": "labels", "l2": 1}),
    "many levels": (visits(), {"target": "clicked", "categorical": "user_id", "l2": 1}),
}


def outcome(model, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return model.predict_proba(rows).tolist(), [str(own.message) for own in caught]
        except logitd.LogitdError as error:
            return str(error)


@pytest.mark.parametrize("name", MODELS)
def test_a_lone_row_has_the_bits_the_warnings_and_the_faults_of_a_batch(name):
    frame, options = MODELS[name]
    model, random = logitd.train(frame, validation="none", **options), np.random.default_rng(0)
    rows = to_records(frame.drop(columns=options["target"])[:80])
    rows += [rows[-1] | {column: cell} for column in rows[0] for cell in ODD_CELLS]
    rows += [{key: cell for key, cell in rows[0].items() if key != random.choice(list(rows[0]))}]
    assert [outcome(model, row) for row in rows] == [outcome(model, [row]) for row in rows]


@pytest.mark.parametrize("name", ["plain", "text and tags"])
def test_a_model_that_has_scored_a_lone_row_can_be_copied_and_sent_to_a_worker(name):
    frame, options = MODELS[name]
    model, [row] = logitd.train(frame, validation="none", **options), to_records(frame[:1])
    expected = model.predict_proba(row).tolist()
    for other in (copy.deepcopy(model), cloudpickle.loads(cloudpickle.dumps(model))):
        assert other.predict_proba(row).tolist() == expected
