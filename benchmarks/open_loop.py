"""Sends requests on a fixed schedule, whether or not the earlier ones have been answered."""

import gc
import re
import select
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack

import httpx

from benchmarks.harness import BenchmarkError

_CONNECTIONS = 32
_PATIENCE_SECONDS = 60
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def steady_load(url: httpx.URL, body: bytes, rate: int, is_over: Callable[[], bool]) -> tuple[list[float], set[bytes]]:
    """Post JSON `rate` times a second, and return the latencies and the distinct replies.

    Time counts from when a request was due, so a stall is charged to all that it delays.
    """
    head = f"POST {url.path} HTTP/1.1\r\nHost: {url.host}:{url.port}\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
    latencies: list[float] = []
    replies: set[bytes] = set()
    waiting: dict[socket.socket, tuple[float, bytearray]] = {}
    with ExitStack() as stack:
        # First in, first out: a server closes a connection that stays idle.
        idle = [stack.enter_context(socket.create_connection((url.host, url.port))) for _ in range(_CONNECTIONS)]
        gc.disable()
        stack.callback(gc.enable)
        due = time.perf_counter()
        while (sending := not is_over()) or waiting:
            pause = due - time.perf_counter() if sending and idle else _PATIENCE_SECONDS
            if pause <= 0:
                waiting[idle[0]] = due, bytearray()
                idle.pop(0).sendall(request)
                due += 1 / rate
                continue
            readable = select.select(list(waiting), [], [], pause)[0]
            if not readable and pause == _PATIENCE_SECONDS:
                raise BenchmarkError(f"{url} stopped answering.")
            for connection in readable:
                if (reply := _receive(connection, waiting[connection][1])) is not None:
                    latencies.append(time.perf_counter() - waiting.pop(connection)[0])
                    replies.add(reply)
                    idle.append(connection)
    return latencies, replies


def _receive(connection: socket.socket, received: bytearray) -> bytes | None:
    """Read what has arrived, and return the reply's body if that is whole."""
    received += (chunk := connection.recv(2**16))
    head, ended, body = bytes(received).partition(b"\r\n\r\n")
    if not chunk or (ended and not head.startswith(b"HTTP/1.1 200")):
        raise BenchmarkError(f"A request failed: {bytes(received[:500])!r}")
    return body if ended and len(body) >= int(_LENGTH.findall(head)[0]) else None
