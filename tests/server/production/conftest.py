"""The S3 server, and how much of a long test to do."""

import os
from contextlib import nullcontext

import pytest

from tests.support.s3 import make_bucket, moto_server


@pytest.fixture(params=[0.1, pytest.param(1, marks=pytest.mark.slow)], ids=["tenth", "full"])
def share(request):
    """How much of a test's full count to do."""
    return request.param


@pytest.fixture(scope="session")
def s3_port():
    """The port of the server that `.ci/run` started, or else of moto."""
    given = os.environ.get("TEST_S3_PORT")
    with nullcontext(int(given)) if given else moto_server() as port:
        make_bucket(port)
        yield port
