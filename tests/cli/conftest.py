"""A store with one model, which tests only read."""

import pytest

import logitd
from tests.tables.forms import CLEAN


@pytest.fixture(scope="session")
def model():
    return logitd.train(CLEAN, target="defaulted")


@pytest.fixture(scope="session")
def store(model, tmp_path_factory):
    logitd.save(model, "default", folder := tmp_path_factory.mktemp("store"))
    return folder
