"""Each test runs with both clients."""

import asyncio
from contextlib import ExitStack

import pytest

import logitd
from tests.support.http import fresh_name


class Awaiting:
    """An `AsyncClient` whose calls are each run to their end."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        return lambda *arguments, **options: self._runner.run(getattr(self._client, name)(*arguments, **options))


@pytest.fixture(params=["sync", "async"])
def connect(request):
    with ExitStack() as stack:

        def connect(url, *token, **options):
            if request.param == "sync":
                return stack.enter_context(logitd.Client(url, *token, trust_env=False, **options))
            runner = stack.enter_context(asyncio.Runner())
            client = Awaiting(logitd.AsyncClient(url, *token, trust_env=False, **options), runner)
            stack.callback(client.aclose)
            return client

        yield connect


@pytest.fixture
def remote(connect, server):
    """A client of a model name that is not yet in use."""
    return connect(server.url, model=fresh_name(), timeout=120)
