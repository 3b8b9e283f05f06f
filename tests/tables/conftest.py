"""The clean file's results, with which every other form is compared."""

import pytest

from tests.support.http import Endpoint, ok
from tests.tables.forms import CLEAN


@pytest.fixture(scope="session")
def clean(client):
    """A model of the clean file, which tests only read."""
    trained = Endpoint(client)
    trained.train(CLEAN, target="defaulted", validation="none")
    return trained


@pytest.fixture(scope="session")
def clean_scores(clean):
    return ok(clean.post("predict_proba", CLEAN))["probabilities"]
