"""The least that a server on uvicorn can do: read the request, and answer with a constant."""

from starlette.types import Receive, Scope, Send

_HEADERS = [(b"content-type", b"application/json"), (b"content-length", b"2")]


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    """Answer `{}`."""
    while (await receive()).get("more_body"):
        pass
    await reply(send)


async def reply(send: Send) -> None:
    """Send `{}`."""
    await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
    await send({"type": "http.response.body", "body": b"{}"})
