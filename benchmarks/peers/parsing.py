"""The empty handler, but that it turns named rows of numbers into a matrix, as logitd does."""

import os

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from benchmarks.peers.empty import reply
from logitd.tables.named_rows import read_named_rows
from logitd.tables.rows import Signature

_NAMES = tuple(os.environ["COLUMN_NAMES"].split(","))
_SIGNATURE = Signature(_NAMES, _NAMES, ())


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    """Parse a POST, and answer `{}`."""
    body = await Request(scope, receive).body()
    if body and read_named_rows(body, _SIGNATURE) is None:
        raise ValueError("The rows were not read.")
    await reply(send)
