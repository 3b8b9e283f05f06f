"""Requests, when to repeat them, and what their answers mean. Nothing here waits, so both clients share it."""

import asyncio
import csv
import io
import random
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from logitd import errors
from logitd.options import split_names

_BY_STATUS: dict[int, type[errors.LogitdError]] = {
    401: errors.AccessError,
    403: errors.AccessError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    413: errors.TooLargeError,
    422: errors.InvalidInputError,
    429: errors.BusyError,
    **dict.fromkeys((502, 503, 504), errors.UnavailableError),
}


def connection_options(url: str, token: str | None, http: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of an httpx client."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return {"base_url": url, "timeout": 30, **http, "headers": {**headers, **http.get("headers", {})}}


@dataclass(frozen=True)
class Request:
    """One call."""

    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    body: bytes | Path | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    repeatable: bool = True
    """Whether doing it twice is the same as doing it once."""
    slow: bool = False
    """Whether the answer may take any time."""
    read: Callable[[httpx.Response], Any] = lambda response: response.json() if response.content else None

    def arguments(self, timeout: httpx.Timeout, *, asynchronous: bool) -> dict[str, Any]:
        """Return the arguments of httpx's `request`, with a file opened afresh."""
        body, headers = self.body, dict(self.headers)
        content: Any = body
        if isinstance(body, Path):
            content = _blocks_later(body) if asynchronous else _blocks(body)
            headers["Content-Length"] = str(body.stat().st_size)
        return {
            "method": self.method,
            "url": self.path,
            "params": {name: _spelt(value) for name, value in self.query.items() if value is not None},
            "content": content,
            "headers": headers,
            "timeout": httpx.Timeout(None, connect=timeout.connect) if self.slow else timeout,
        }


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(2**20):
            yield block


async def _blocks_later(path: Path) -> AsyncIterator[bytes]:
    blocks = _blocks(path)
    while block := await asyncio.to_thread(next, blocks, b""):
        yield block


def _spelt(value: Any) -> str:
    value = value if isinstance(value, str | int) else split_names(value)
    if not isinstance(value, list | tuple):
        return str(value).lower() if isinstance(value, bool) else str(value)
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(value)
    return line.getvalue()


def pause(request: Request, answer: httpx.Response | httpx.TransportError, attempt: int) -> float | None:
    """Return how long to wait before trying again, or None if that would be useless or unsafe."""
    status = answer.status_code if isinstance(answer, httpx.Response) else None
    never_began = status == 429 or isinstance(answer, httpx.ConnectError | httpx.ConnectTimeout)
    if never_began or (request.repeatable and status in (None, 502, 503, 504)):
        return min((1.0 if status == 429 else 0.1) * 2.0**attempt, 10) * random.uniform(0.75, 1.25)
    return None


def outcome(request: Request, answer: httpx.Response | httpx.TransportError) -> Any:
    """Return a call's result, or raise the server's error."""
    if isinstance(answer, httpx.TransportError):
        doubt = "" if request.repeatable else "; check whether the change was made before repeating it"
        raise errors.UnavailableError(
            f"The server did not answer ({type(answer).__name__}: {answer}){doubt}."
        ) from answer
    if answer.is_success:
        return request.read(answer)
    kind = _BY_STATUS.get(answer.status_code, errors.LogitdError)
    if "problem+json" not in answer.headers.get("content-type", ""):
        raise kind(f"The server answered {answer.status_code} {answer.reason_phrase}: {answer.text[:200]}")
    problem = answer.json()
    if problem["code"] == errors.HeldError.code:
        raise errors.HeldError(problem["detail"], problem["report"])
    if "errors" in problem:
        raise errors.InvalidCellsError((errors.BadCell(**cell) for cell in problem["errors"]), problem["code"])
    raise kind(problem["detail"], problem["code"])
