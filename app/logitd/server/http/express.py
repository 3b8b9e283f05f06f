"""A connection: the express path for small scoring requests, and bounds on what a client can make the server hold.

A task, an event and four ASGI messages for each request cost uvicorn more than scoring a row does. Its parser still
checks every byte, and whatever is not a whole, plain request for a scoring path goes on to it untouched.
"""

import asyncio
import math
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import httptools
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from logitd.server.http.messages import Headers, Reply
from logitd.server.refusals import problem, problem_reply

AtOnce = Callable[[bytes, Headers, bytes], Reply | None]
"""Takes an address, headers and a body, and replies if that takes no waiting."""
MOST_HEAD_BYTES = 2**16
# Parsing stops after a slice that completes a request, so a client that pipelines takes turns with the others.
_SLICE_BYTES = 2**13
_MOST_HELD_BYTES = 2**18


class _Flow(FlowControl):
    """uvicorn reads on after every reply, which would pile up a pipelining client's requests without end."""

    backlog: bytes | memoryview = b""
    """What has been read but not parsed."""

    def resume_reading(self) -> None:
        if not self.backlog:
            super().resume_reading()


class ExpressProtocol(HttpToolsProtocol):
    """uvicorn's protocol, which hears of a request's head only once it is clear that it is needed."""

    flow: _Flow

    def __init__(self, at_once: AtOnce, patience: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._at_once, self._patience = at_once, patience
        self._held: list[bytes] | None = None
        """The body so far of a request that uvicorn has not been told of."""
        self._in_head = self._in_body = self._has_ended = self._is_lingering = False
        self._head_bytes = self._requests = self._unsent = 0
        self._due = self._unsent_due = math.inf

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow, self._due = _Flow(transport), time.monotonic() + self._patience

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # After a reset uvicorn leaves the idle timer running, and the timer keeps the connection in memory.
        self._unset_keepalive_if_required()

    def check_progress(self, now: float) -> None:
        """Drop a client that does not finish its headers, take its reply, or stop sending a body that was refused."""
        unsent = self.transport.get_write_buffer_size()
        if not unsent or unsent != self._unsent:
            self._unsent, self._unsent_due = unsent, now + self._patience
        if now > self._unsent_due or (now > self._due and self._is_lingering):
            self.transport.abort()
        elif now > self._due and self._is_idle():
            if self._in_head:
                self._refuse(408, "The headers arrived too slowly for LOGITD_UPLOAD_TIMEOUT.", "upload_timeout")
            self.transport.close()

    def resume_writing(self) -> None:
        self._unsent = 0
        super().resume_writing()

    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def data_received(self, data: bytes) -> None:
        if self._is_lingering:
            return
        if self.flow.backlog:
            self.flow.backlog = bytes(self.flow.backlog) + data
            self.flow.pause_reading()
        elif self._in_body and not self.pipeline:
            self._feed(data)  # at once, so that uvicorn can stop the reading
            self._hand_over()
        else:
            # Once all sockets have been read, their requests are scored back to back and the replies are written
            # together. System calls between them would push the scoring code out of the processor's caches.
            self.flow.backlog = data
            self.loop.call_soon(self._parse)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client may close its side as soon as it has sent, and still gets its replies."""
        self._has_ended = True
        self.loop.call_soon(self._close_if_done)
        return not self._is_lingering

    def _close_if_done(self) -> None:
        if self._has_ended and not self.flow.backlog and not self.pipeline and (self._in_body or self._is_idle()):
            self.loop.call_soon(self.transport.close)  # after any reply that is about to be written

    def _parse(self) -> None:
        flow, before = self.flow, self._requests
        while flow.backlog and self._requests == before and not (self.pipeline or self.transport.is_closing()):
            size = _SLICE_BYTES * (8 if self._in_body else 1)
            rest = memoryview(flow.backlog) if len(flow.backlog) > size else flow.backlog
            data, flow.backlog = rest[:size], rest[size:]
            self._feed(data)
        if self.transport.is_closing():
            return
        if not flow.backlog:
            if self._held is not None or flow.read_paused or self._has_ended:
                self._hand_over()
                flow.resume_reading()
                self._close_if_done()
            return
        flow.pause_reading()
        if not self.pipeline:  # otherwise the reply that empties the pipeline goes on
            self.loop.call_soon(self._parse)

    def _feed(self, data: bytes | memoryview) -> None:
        if self.timeout_keep_alive_task is not None:
            self._unset_keepalive_if_required()
        self._head_bytes += len(data) * self._in_head
        while data:
            try:
                self.parser.feed_data(data)
                data = b""
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade(bytes(data[upgrade.args[0] :]))
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return
        if self._in_head and self._head_bytes > MOST_HEAD_BYTES:
            self._refuse(431, f"The address and headers are over {MOST_HEAD_BYTES:,} bytes.", "headers_too_large")

    def _without_upgrade(self, rest: bytes) -> bytes:
        """Give the request again without its offer, since the parser drops the body of one that makes it.

        Java's HttpClient offers HTTP/2 by default.
        """
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            self.send_400_response("This is no proxy.")
            return b""
        lines = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return b"%s %s HTTP/%s\r\n%s\r\n%s" % (method, self.url, version, b"".join(lines), rest)

    def on_message_begin(self) -> None:
        self.url, self.headers, self.expect_100_continue = b"", [], False
        self._in_head, self._head_bytes, self._due = True, 0, time.monotonic() + self._patience

    def on_headers_complete(self) -> None:
        parser, self._in_head, self._due = self.parser, False, math.inf
        if parser.should_upgrade():
            return
        self._in_body, self._held = True, []
        plain = parser.get_method() == b"POST" and parser.get_http_version() == "1.1" and parser.should_keep_alive()
        can_reply = self._is_idle() and not self.flow.write_paused and time.monotonic() < self.deadline
        if not (plain and can_reply) or self.expect_100_continue:
            self._hand_over()

    def on_body(self, body: bytes) -> None:
        if self._held is None:
            super().on_body(body)
        else:
            self._held.append(body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._in_body, self._requests, self._due = False, self._requests + 1, math.inf
        if self._held is not None:
            body = b"".join(self._held)
            if len(body) <= _MOST_HELD_BYTES and (reply := self._at_once(self.url, self.headers, body)) is not None:
                self._held = None
                self.loop.call_soon(self._write, reply)
                # The sweep of `check_progress` costs less than uvicorn's timer for each reply.
                self._due = time.monotonic() + self.timeout_keep_alive
                return
            self._hand_over()
        super().on_message_complete()

    def _hand_over(self) -> None:
        """Tell uvicorn of the request that is held, if there is one."""
        if self._held is None or self.transport.is_closing():
            return
        body, self._held = b"".join(self._held), None
        # A request before this one in the same packet may have started the idle timer.
        self._unset_keepalive_if_required()
        head = self.url, self.headers, self.expect_100_continue
        super().on_message_begin()
        self.url, self.headers, self.expect_100_continue = head
        self.scope["headers"] = self.headers
        super().on_headers_complete()
        transport = self.transport
        self.cycle.transport = SimpleNamespace(
            write=transport.write, is_closing=transport.is_closing, close=self._close
        )  # type: ignore[assignment]
        if body:
            super().on_body(body)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self._in_body and self._is_idle():
            self._due = time.monotonic() + self._patience
        if self.flow.backlog and not self.pipeline:
            self.loop.call_soon(self._parse)
        self._close_if_done()

    def _write(self, reply: Reply) -> None:
        status, body, headers = reply
        assert isinstance(body, bytes)
        if not (self.transport.is_closing() or self._is_lingering):
            lines = b"\r\n".join(map(b": ".join, self.server_state.default_headers + headers))
            self.transport.write(
                b"%s%s\r\ncontent-length: %d\r\n\r\n%s" % (STATUS_LINE[status], lines, len(body), body)
            )
        if status > 400 and (b"connection", b"close") in headers:
            self._close()

    def _refuse(self, status: int, detail: str, code: str) -> None:
        self._write(problem_reply(problem(status, detail, code)))

    def _close(self) -> None:
        """Read on until the client has finished, since a reset would make one that is still sending lose the reply."""
        if self._has_ended or self.transport.is_closing() or not (self._in_head or self._in_body):
            self.transport.close()
        elif not self._is_lingering:
            self._is_lingering, self._due, self.flow.backlog = True, time.monotonic() + self._patience, b""
            self.pipeline.clear()
            self.transport.write_eof()
            self.flow.resume_reading()
