"""A request and a reply, as thin as ASGI allows: Starlette's own cost more than scoring a row does."""

import asyncio
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, count
from typing import IO, Any, NamedTuple
from urllib.parse import parse_qsl

import numpy as np
import orjson
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from logitd.errors import BadCell, InvalidOptionError, quoted
from logitd.options import LIST_OPTIONS, VersionOptions
from logitd.tokens import Caller

Headers = list[tuple[bytes, bytes]]
JSON = (b"content-type", b"application/json")
IN_MEMORY_BYTES = 2**20
"""A larger body or reply is kept in a file."""
_SLICE_BYTES = 2**18
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")


def _new_ids() -> Iterator[Iterator[bytes]]:
    """The prefix is drawn at the first request, by when each worker has been forked."""
    yield map((os.urandom(6).hex().encode() + b"-%x").__mod__, count(1))


_ids = chain.from_iterable(_new_ids())
_ANYONE = Caller("anyone", False)


class Call:
    """A request."""

    __slots__ = ("caller", "headers", "id", "path", "receive", "scope")

    def __init__(self, scope: Scope, receive: Receive, path: Mapping[str, str]) -> None:
        self.scope, self.receive, self.path = scope, receive, path
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.caller = _ANYONE
        self.id = self.headers.get(b"x-request-id", b"")[:128] or next(_ids)

    def header(self, name: bytes) -> str:
        """Return a header, or the empty string."""
        return self.headers.get(name, b"").decode("latin-1")

    def log_fields(self) -> dict[str, str]:
        """Return what every log line of this request has."""
        found = _TRACEPARENT.match(self.header(b"traceparent"))
        return {"request_id": self.id.decode("latin-1")} | (
            {"traceparent": found[0], "trace_id": found[1]} if found else {}
        )

    def query(self) -> dict[str, Any]:
        """Return the query. A list may be given in several pieces; anything else, only once."""
        text = self.scope["query_string"]
        return _parse_query(text).copy() if text else {}

    def version(self) -> int | None:
        """Return the version that the path or the query names."""
        text = self.scope["query_string"]
        version = self.path.get("version") or (_parse_query(text).get("version") if text else None)
        return VersionOptions.parse_again({"version": version}).version if version else None


@lru_cache(maxsize=64)
def _parse_query(text: bytes) -> dict[str, Any]:
    query: dict[str, str] = {}
    for name, value in parse_qsl(text.decode(errors="replace"), keep_blank_values=True):
        if query.get(name, value) != value and name not in LIST_OPTIONS:
            raise InvalidOptionError(f"The option {quoted(name)} is given twice; give it once.")
        query[name] = f"{query[name]},{value}" if name in query and name in LIST_OPTIONS else value
    return query


class Reply(NamedTuple):
    """A whole response."""

    status: int
    body: bytes | IO[bytes]
    headers: Headers

    async def send(self, send: Send) -> None:
        """Send it. A file goes in slices, each once the client has taken the last."""
        status, body, headers = self
        size = len(body) if isinstance(body, bytes) else body.seek(0, os.SEEK_END)
        await send(
            {"type": "http.response.start", "status": status, "headers": [*headers, (b"content-length", b"%d" % size)]}
        )
        if isinstance(body, bytes):
            await send({"type": "http.response.body", "body": body})
            return
        with body:
            for start in range(0, size, _SLICE_BYTES):
                content = os.pread(body.fileno(), _SLICE_BYTES, start)
                await send({"type": "http.response.body", "body": content, "more_body": True})
                await asyncio.sleep(0)
        await send({"type": "http.response.body"})


def bytes_of(content: bytes | IO[bytes]) -> bytes:
    """Read a body whole."""
    if isinstance(content, bytes):
        return content
    content.seek(0)
    return content.read()


def spooled(slices: Iterable[bytes]) -> bytes | IO[bytes]:
    """Join a reply's slices: in memory if they are few, and else in a file that has no name."""
    slices, head = iter(slices), b""
    while len(head) <= IN_MEMORY_BYTES:
        if (more := next(slices, None)) is None:
            return head
        head += more
    file = tempfile.TemporaryFile()  # noqa: SIM115 - whoever sends it closes it
    file.writelines(chain([head], slices))
    file.flush()
    return file


def _plain(value: Any) -> Any:
    return value.to_json() if isinstance(value, BadCell) else np.ndarray.tolist(value)


def encode(content: Any) -> bytes:
    """Write JSON."""
    try:
        return orjson.dumps(content, _plain, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATACLASS)
    except orjson.JSONEncodeError:
        # An echoed cell or a label may be an integer of over 64 bits.
        return to_json(content, fallback=_plain, inf_nan_mode="null")


def json_reply(content: Any, status: int = 200, headers: Headers | None = None) -> Reply:
    """Encode a reply."""
    return Reply(status, encode(content), [JSON, *(headers or ())])


def version_header(version: int) -> tuple[bytes, bytes]:
    """Name the version that a reply is about."""
    return b"logitd-version", b"%d" % version
