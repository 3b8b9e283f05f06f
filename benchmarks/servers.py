"""Starts servers on loopback, and stops them."""

import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import httpx

from benchmarks.harness import BenchmarkError

_HOST = "127.0.0.1"
_START_SECONDS = 120
_LOG_BYTES = 1500
# Settings in the caller's environment would change what is measured, or where it reports to.
_NOT_INHERITED = ("LOGITD_", "MLSERVER_", "KSERVE_", "OTEL_")


class Running(NamedTuple):
    """A server that answers."""

    client: httpx.Client
    pid: int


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
def running(
    command: Sequence[str], environment: Mapping[str, str] | None = None, ready: str = "/readyz"
) -> Iterator[Running]:
    """Run a server that takes `--host` and `--port`, and give it once its route `ready` succeeds.

    Its output is shown only if something fails, and then only the end.
    """
    port = _free_port()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    variables = {**inherited, "LOGITD_ADMIN_TOKEN": (token := secrets.token_hex()), **(environment or {})}
    address = ["--host", _HOST, "--port", str(port)]
    with (
        TemporaryFile() as log,
        subprocess.Popen([*command, *address], env=variables, stdout=log, stderr=log) as process,
        httpx.Client(
            base_url=f"http://{_HOST}:{port}",
            timeout=600,
            trust_env=False,
            headers={"Authorization": f"Bearer {token}"},
        ) as client,
    ):
        try:
            _wait_for(process, client, ready)
            yield Running(client, process.pid)
        except Exception:
            log.seek(max(log.tell() - _LOG_BYTES, 0))
            print(log.read().decode(errors="replace"), file=sys.stderr)
            raise
        finally:
            process.terminate()


@contextmanager
def serving(command: Sequence[str], environment: Mapping[str, str] | None = None) -> Iterator[httpx.Client]:
    """Run a server, and give a client of it."""
    with running(command, environment) as server:
        yield server.client


def children(pid: int) -> list[int]:
    """List the processes that a process has started."""
    return [int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()]


def resident_mb(pid: int, field: str = "VmRSS") -> float:
    """Return the resident memory of a process and its descendants; with `VmHWM`, their peaks."""
    own = sum(map(int, re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()))) * 1024 / 1e6
    return own + sum(resident_mb(child, field) for child in children(pid))


def cpu_seconds(pid: int) -> float:
    """Return the time that all threads of a process have run for."""
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _wait_for(process: subprocess.Popen[bytes], client: httpx.Client, ready: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get(ready, timeout=1).is_success:
                return
        time.sleep(0.01)
    raise BenchmarkError(f"The server did not start: {process.args!r}")
