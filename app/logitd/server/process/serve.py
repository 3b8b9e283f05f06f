"""Runs the application on uvicorn."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import quote

import uvicorn

from logitd.errors import LogitdError
from logitd.server.access import Access
from logitd.server.app import create_app
from logitd.server.http.express import ExpressProtocol
from logitd.server.process import logs
from logitd.server.process.shared import Shared
from logitd.server.process.supervisor import ENDINGS, LAST_RESORT_SECONDS, LOADED, STARTED, supervise
from logitd.settings import Settings
from logitd.store.store import open_store

# After SIGTERM, jobs are failed first, and then requests are cut.
_JOBS_SECONDS, _REQUESTS_SECONDS = 19, 21
_OBJECTS_BEFORE_COLLECTING = 5_000
_REUSED_BYTES = 2**24
_log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """Serve until a signal says to stop."""
    logs.configure()
    open_store(settings.store)  # a mistake in its address is told once, and before any worker starts
    access = Access.of(settings)
    listener, shared = _listen(settings), Shared.among(settings.workers)
    _announce(settings.host, listener.getsockname()[1], access)
    if settings.workers == 1:
        _Server(settings, shared, access).run([listener])
        return

    def work(worker: int, feed: socket.socket) -> None:
        _Server(settings, replace(shared, worker=worker), access, feed).run([])

    supervise(listener, settings, work)


def _announce(host: str, port: int, access: Access) -> None:
    address = f"[{host}]" if ":" in host else host
    _log.info("Listening on http://%s:%d", address, port)
    if os.environ.get("LOGITD_API_TOKEN") == "" and access.named is None:
        _log.warning("LOGITD_API_TOKEN is empty, so anyone who can reach the port may score")
    if access.why_closed:
        _log.warning("%s", access.why_closed)
    # Only a terminal is shown the token: whatever else takes the output is a log.
    terminal = next((stream for stream in (sys.stdout, sys.stderr) if stream and stream.isatty()), None)
    if access.is_own and terminal:
        address = "localhost" if host in ("0.0.0.0", "::") else address
        link = f"http://{address}:{port}/ui#token={quote(access.admin_token or '')}"
        print(f"\nThe console, signed in: {link}\n", file=terminal, flush=True)


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise LogitdError(f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}.") from None
    # Accepted connections inherit this. Without it, each reply would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    """Takes connections from a listener, or from the supervisor's `feed`."""

    def __init__(self, settings: Settings, shared: Shared, access: Access, feed: socket.socket | None = None) -> None:
        self._app, self._feed = create_app(settings, shared, access), feed
        self._arriving: set[asyncio.Task[object]] = set()
        config = uvicorn.Config(
            self._app,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            http=partial(ExpressProtocol, self._app.answer_at_once, settings.upload_timeout),  # type: ignore[arg-type]
            ws="none",
            timeout_keep_alive=settings.keep_alive,
            timeout_lame_duck=settings.drain_seconds,
            timeout_graceful_shutdown=_REQUESTS_SECONDS - settings.drain_seconds,
        )
        super().__init__(config)
        # uvicorn raises the signal again once it has drained, and a clean stop is no failure.
        for ending in ENDINGS:
            signal.signal(ending, lambda *_: sys.exit(0))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # A batch of JSON rows sets off full collections, which would walk all that the imports made.
        gc.freeze()
        # A batch's rows are no garbage. But a body that is caught in a cycle waits for a collection, so it stays low.
        gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it hands each batch's
        # buffers back to the system, and faulting in fresh pages takes a quarter of the next batch's time.
        bytes(_REUSED_BYTES)
        if self._feed is not None:
            asyncio.get_running_loop().add_reader(self._feed, self._take, self._feed)

    async def on_tick(self, counter: int) -> bool:
        """Ten times a second."""
        if self._feed is not None:
            with suppress(OSError):
                self._feed.send(LOADED if self._app.service.catalog.ready else STARTED, socket.MSG_DONTWAIT)
        if not counter % 3:
            now = time.monotonic()
            for connection in list(self.server_state.connections):
                assert isinstance(connection, ExpressProtocol)
                connection.check_progress(now)
        return await super().on_tick(counter)

    def _take(self, feed: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        try:
            message, descriptors, _, _ = socket.recv_fds(feed, 1, 1)
        except BlockingIOError:  # the supervisor took it back
            return
        except ConnectionError:
            message, descriptors = b"", []
        if not message:  # the supervisor is gone
            loop.remove_reader(feed)
            self.should_exit = True
        for descriptor in descriptors:
            task = loop.create_task(loop.connect_accepted_socket(self._protocol, socket.socket(fileno=descriptor)))
            self._arriving.add(task)
            task.add_done_callback(self._arriving.discard)

    def _protocol(self) -> asyncio.Protocol:
        facts = {"config": self.config, "server_state": self.server_state, "app_state": self.lifespan.state}
        return self.config.http_protocol_class(**facts)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        last_resort = threading.Timer(LAST_RESORT_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
        self._app.service.drain(_JOBS_SECONDS)
        await super().shutdown(sockets)
