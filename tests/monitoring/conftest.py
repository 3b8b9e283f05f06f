"""A server with a journal."""

import pytest

from tests.support.data import loans
from tests.support.http import Endpoint
from tests.support.operating import QUICK_STOP
from tests.support.server import Server


@pytest.fixture(scope="module")
def journalled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("journalled")
    with Server(folder / "store", env={"LOGITD_JOURNAL": folder / "journal", **QUICK_STOP}) as server:
        server.journal = folder / "journal"
        yield server


@pytest.fixture
def model(journalled):
    """A model of `loans()` on that server."""
    endpoint = Endpoint(journalled.client)
    endpoint.train(loans(2000), target="defaulted")
    return endpoint
