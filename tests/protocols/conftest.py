"""Rows of the shared model, and what the native route says of them."""

import pytest

from tests.support.data import loans
from tests.support.http import ok, to_records


@pytest.fixture(scope="session")
def frame():
    return loans(12, seed=3).drop(columns="defaulted")


@pytest.fixture(scope="session")
def native(scorer, frame):
    reply = ok(scorer.post("classify", {"instances": to_records(frame)}))
    assert set(reply["labels"]) == {"no", "yes"}
    return reply
