"""Loads a server with wrk."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks.harness import BenchmarkError, Run, Samples
from benchmarks.servers import Running, cpu_seconds, pinned

CONNECTIONS = 16
JSON = {"Content-Type": "application/json"}
_DRAINING_SECONDS = 1.0
_SCRIPT = Path(__file__).with_name("post.lua")


def two_cores() -> tuple[int, int]:
    """Return a core for the server and one for wrk."""
    if not (shutil.which("wrk") and shutil.which("taskset")):
        raise BenchmarkError("This benchmark needs Linux with wrk and taskset: apt-get install wrk util-linux.")
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        raise BenchmarkError("This benchmark needs two cores.")
    return first, others[-1]


def requests_per_second(
    url: httpx.URL, body: Path, seconds: int, core: int, headers: Mapping[str, str] = JSON
) -> float:
    """Post a file again and again. One failed request fails the benchmark."""
    requests, elapsed = _load(url, body, seconds, core, headers)
    return requests / elapsed


def at_the_same_time(
    loads: Mapping[str, tuple[Running, str]], body: Path, run: Run, headers: Mapping[str, str] = JSON
) -> Samples:
    """Load a path on each of some servers that share a core, and give each one's requests a second of that core.

    The machine's speed changes by more from one turn to the next than these servers differ, but here it changes alike
    for all. A server's time is that of all its threads, until it has worked off its buffers.
    """

    def rate(server: Running, path: str) -> float:
        before, url = cpu_seconds(server.pid), server.client.base_url.join(path)
        requests, _ = _load(url, body, 3 * run.load_seconds, two_cores()[1], headers)
        time.sleep(_DRAINING_SECONDS)
        return requests / (cpu_seconds(server.pid) - before)

    with ThreadPoolExecutor(len(loads)) as pool:
        rounds = [list(pool.map(rate, *zip(*loads.values(), strict=True))) for _ in range(run.rounds)]
    return dict(zip(loads, map(list, zip(*rounds, strict=True)), strict=True))


def _load(url: httpx.URL, body: Path, seconds: int, core: int, headers: Mapping[str, str]) -> tuple[int, float]:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "30s", "-s", str(_SCRIPT)]
    command += [*(f"-H{name}: {value}" for name, value in headers.items()), str(url), "--", str(body)]
    output = subprocess.run(pinned(command, core), capture_output=True, text=True, check=True).stdout
    summary = json.loads(output.splitlines()[-1])
    if summary["failures"] or not summary["requests"]:
        raise BenchmarkError(f"Requests to {url} failed:\n{output}")
    return summary["requests"], summary["seconds"]
