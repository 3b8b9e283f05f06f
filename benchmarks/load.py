"""Loads a server with wrk."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

import httpx

from benchmarks.harness import BenchmarkError
from benchmarks.servers import pinned

CONNECTIONS = 16
JSON = {"Content-Type": "application/json"}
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
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "30s", "-s", str(_SCRIPT)]
    command += [*(f"-H{name}: {value}" for name, value in headers.items()), str(url), "--", str(body)]
    output = subprocess.run(pinned(command, core), capture_output=True, text=True, check=True).stdout
    summary = json.loads(output.splitlines()[-1])
    if summary["failures"] or not summary["requests"]:
        raise BenchmarkError(f"Requests to {url} failed:\n{output}")
    return float(summary["requests"] / summary["seconds"])
