"""Clients of a logitd server, on httpx."""

import asyncio
import time
from collections.abc import Awaitable
from itertools import count
from typing import Any, Self

import httpx

from logitd.client.methods import Calls
from logitd.client.transport import Request, connection_options, pause, result_of

__all__ = ["AsyncClient", "Client"]


class Client(Calls[Any]):
    """Calls a server. Any further keywords go to `httpx.Client`."""

    def __init__(
        self, url: str, token: str | None = None, *, model: str | None = None, retries: int = 3, **http: Any
    ) -> None:
        self.model, self._retries = model or "default", retries
        self._http = httpx.Client(**connection_options(url, token, http))

    def _run(self, request: Request) -> Any:
        for attempt in count():
            answer: httpx.Response | httpx.TransportError
            try:
                answer = self._http.request(**request.arguments(self._http.timeout, asynchronous=False))
            except httpx.TransportError as error:
                answer = error
            if attempt >= self._retries or (seconds := pause(request, answer, attempt)) is None:
                break
            time.sleep(seconds)
        result = result_of(request, answer)
        return self._run(result) if isinstance(result, Request) else result

    def close(self) -> None:
        """Close the connections."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(Calls[Awaitable[Any]]):
    """The same calls, to be awaited. Any further keywords go to `httpx.AsyncClient`."""

    def __init__(
        self, url: str, token: str | None = None, *, model: str | None = None, retries: int = 3, **http: Any
    ) -> None:
        self.model, self._retries = model or "default", retries
        self._http = httpx.AsyncClient(**connection_options(url, token, http))

    async def _run(self, request: Request) -> Any:
        for attempt in count():
            answer: httpx.Response | httpx.TransportError
            try:
                answer = await self._http.request(**request.arguments(self._http.timeout, asynchronous=True))
            except httpx.TransportError as error:
                answer = error
            if attempt >= self._retries or (seconds := pause(request, answer, attempt)) is None:
                break
            await asyncio.sleep(seconds)
        result = result_of(request, answer)
        return await self._run(result) if isinstance(result, Request) else result

    async def aclose(self) -> None:
        """Close the connections."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
