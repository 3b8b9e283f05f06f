"""Starts servers on loopback, and stops them."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from benchmarks.harness import BenchmarkError

_HOST = "127.0.0.1"
_START_SECONDS = 60


def logitd_command(store: str | Path) -> list[str]:
    """Return the command that serves a store, with default settings."""
    return [sys.executable, "-m", "logitd", "serve", "--store", str(store)]


def uvicorn_command(app: str, *flags: str) -> list[str]:
    """Return the command that serves one of `peers`, with uvicorn at its fastest."""
    tuned = ["--loop", "uvloop", "--http", "httptools", "--no-access-log", "--no-proxy-headers", "--log-level", "error"]
    root = str(Path(__file__).parents[1])
    return [sys.executable, "-m", "uvicorn", f"benchmarks.peers.{app}", "--app-dir", root, *tuned, *flags]


def pinned(command: Sequence[str], core: int | None) -> list[str]:
    """Hold a command to one core."""
    return list(command) if core is None else ["taskset", "--cpu-list", str(core), *command]


@contextmanager
def serving(command: Sequence[str], environment: Mapping[str, str] | None = None) -> Iterator[httpx.Client]:
    """Run a server that takes `--host` and `--port`, and give a client of it once it answers."""
    port = _free_port()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LOGITD_")}
    address = ["--host", _HOST, "--port", str(port)]
    with (
        subprocess.Popen([*command, *address], env={**inherited, **(environment or {})}, stdout=sys.stderr) as process,
        httpx.Client(base_url=f"http://{_HOST}:{port}", timeout=600, trust_env=False) as client,
    ):
        try:
            _wait_for(process, client)
            yield client
        finally:
            process.terminate()


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _wait_for(process: subprocess.Popen[bytes], client: httpx.Client) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if not client.get("/readyz", timeout=1).is_server_error:
                return
        time.sleep(0.05)
    raise BenchmarkError(f"The server did not start: {process.args!r}")
