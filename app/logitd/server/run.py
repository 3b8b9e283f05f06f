"""Runs the application on uvicorn."""

import logging
import socket

import uvicorn

from logitd.errors import LogitdError
from logitd.server import logs
from logitd.server.app import create_app
from logitd.settings import Settings

_log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """Serve until a signal says to stop."""
    logs.configure()
    listener = _listen(settings)
    config = uvicorn.Config(
        create_app(settings),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        # Longer than a load balancer's usual 60 s, so that it is the balancer that closes an idle connection.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=20,
    )
    uvicorn.Server(config).run([listener])


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise LogitdError(f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    _log.info("Listening on http://%s:%d", host, listener.getsockname()[1])
    return listener
