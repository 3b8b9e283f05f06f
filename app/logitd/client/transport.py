"""Requests, when to repeat them, and what their answers mean. Nothing here waits, so both clients share it."""

import asyncio
import csv
import io
import random
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any, NamedTuple

import httpx

from logitd import errors
from logitd.options import split_names
from logitd.tokens import saved_token

_BY_STATUS: dict[int, type[errors.LogitdError]] = {
    401: errors.AccessError,
    403: errors.AccessError,
    404: errors.NotFoundError,
    408: errors.StalledError,
    409: errors.ConflictError,
    413: errors.TooLargeError,
    422: errors.InvalidInputError,
    429: errors.BusyError,
    **dict.fromkeys((502, 503, 504), errors.UnavailableError),
}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_OUR_FAULTS = (httpx.UnsupportedProtocol, httpx.LocalProtocolError)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0


def connection_options(url: str, token: str | None, http: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of an httpx client. With no token given, one on this machine gets the user's own."""
    headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
    options = {"base_url": url, "timeout": 30, **http, "headers": {**headers, **http.get("headers", {})}}
    if token is None and _is_loopback(httpx.URL(url).host) and not {"auth", "proxy", "mounts"} & http.keys():
        # A proxy that the environment names must not see the token.
        options |= {"auth": _with_own_token, "mounts": dict.fromkeys(["http://", "https://", "all://"])}
    return options


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _with_own_token(request: httpx.Request) -> httpx.Request:
    """Read it for each request, since the server that makes it may start after the client."""
    if "authorization" not in request.headers and (token := saved_token()):
        request.headers["authorization"] = f"Bearer {token}"
    return request


class Stream(NamedTuple):
    """A body that is never in memory whole. Each attempt reads it afresh."""

    blocks: Callable[[], Iterator[bytes]]
    length: int | None = None

    async def later(self) -> AsyncIterator[bytes]:
        """Give the blocks without holding up the event loop."""
        blocks = self.blocks()
        while block := await asyncio.to_thread(next, blocks, b""):
            yield block


@dataclass(frozen=True)
class Request:
    """One call."""

    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    body: bytes | Stream | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    repeatable: bool = True
    """Whether doing it twice is the same as doing it once."""
    slow: bool = False
    """Whether the answer may take any time."""
    read: Callable[[httpx.Response], Any] = lambda response: response.json() if response.content else None
    """Gives the result, or the request that follows."""

    def arguments(self, timeout: httpx.Timeout, *, asynchronous: bool) -> dict[str, Any]:
        """Return the arguments of httpx's `request`."""
        body, headers = self.body, dict(self.headers)
        content: Any = body
        if isinstance(body, Stream):
            content = body.later() if asynchronous else body.blocks()
            headers |= {} if body.length is None else {"Content-Length": str(body.length)}
        return {
            "method": self.method,
            "url": self.path,
            "params": {name: _spelt(value) for name, value in self.query.items() if value is not None},
            "content": content,
            "headers": headers,
            "timeout": httpx.Timeout(None, connect=timeout.connect) if self.slow else timeout,
        }


def _spelt(value: Any) -> str:
    value = value if isinstance(value, str | int) else split_names(value)
    if not isinstance(value, list | tuple | set):
        return str(value).lower() if isinstance(value, bool) else str(value)
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(value)
    return line.getvalue()


def pause(request: Request, answer: httpx.Response | httpx.TransportError, attempt: int) -> float | None:
    """Return how long to wait before trying again, or None if that would be useless or unsafe."""
    if isinstance(answer, httpx.Response):
        never_began, passing = answer.status_code == 429, answer.status_code in (502, 503, 504)
        asked = answer.headers.get("retry-after", "")
    else:
        never_began, passing, asked = isinstance(answer, _NEVER_SENT), not isinstance(answer, _OUR_FAULTS), ""
    if not (never_began or (passing and request.repeatable)):
        return None
    seconds = float(asked) if asked.isdecimal() else _FIRST_PAUSE * 2.0 ** min(attempt, 10)
    # Callers that failed together should not come back together.
    return min(seconds, _LONGEST_PAUSE) * random.uniform(1, 1.5)


def result_of(request: Request, answer: httpx.Response | httpx.TransportError) -> Any:
    """Return a call's result, or raise the server's error."""
    if isinstance(answer, httpx.TransportError):
        is_safe = request.repeatable or isinstance(answer, _NEVER_SENT + _OUR_FAULTS)
        doubt = "" if is_safe else "; check whether the change was made before repeating it"
        message = f"The server did not answer ({type(answer).__name__}: {answer}){doubt}."
        raise errors.UnavailableError(message) from answer
    kind = _BY_STATUS.get(answer.status_code, errors.LogitdError)
    try:
        if answer.is_success:
            return request.read(answer)
        error = _error_of(answer.json(), kind)
    except errors.LogitdError:
        raise
    except (ValueError, LookupError, TypeError):
        # It comes from a proxy, or from some other service.
        error = kind(f"The server answered {answer.status_code} {answer.reason_phrase}: {answer.text[:200]}")
    raise error


def _error_of(problem: Any, kind: type[errors.LogitdError]) -> errors.LogitdError:
    if problem["code"] == errors.HeldError.code:
        return errors.HeldError(problem["detail"], problem["report"])
    if problem.get("errors"):
        return errors.InvalidCellsError((errors.BadCell(**cell) for cell in problem["errors"]), problem["code"])
    return kind(problem["detail"], problem["code"])
