"""The 99th percentile of latency at a fixed rate."""

import os
import time
from collections.abc import Iterator
from functools import partial

import httpx
import numpy as np

from benchmarks.fleet import prepared
from benchmarks.harness import Comparison, Lead, Run, in_turns
from benchmarks.load import two_cores
from benchmarks.open_loop import steady_load
from benchmarks.questions import CHECKED, Question, in_json

_RATE = 500
_WARMING_SECONDS = 0.2


def compare(run: Run) -> Iterator[Comparison]:
    """Ask each contender about one row by position. A tail is noisy, so every one of them runs every round."""
    with prepared(run.seed) as fleet, fleet.serving() as servers:
        row = fleet.numbers.part(0, 1)
        tails = {name: partial(_p99, server, in_json(name, row, "position")) for name, server in servers.items()}
        in_turns({name: partial(tail, _WARMING_SECONDS) for name, tail in tails.items()}, 1)
        samples = in_turns({name: partial(tail, run.load_seconds) for name, tail in tails.items()}, run.rounds)
    yield Comparison(f"p99 of 1 row at {_RATE} requests/s", "seconds", samples, CHECKED, [Lead(1)])


def _p99(server: httpx.Client, question: Question, seconds: float) -> float:
    url, cores, end = server.base_url.join(question.route), os.sched_getaffinity(0), time.monotonic() + seconds
    os.sched_setaffinity(0, {two_cores()[1]})
    try:
        latencies, replies = steady_load(url, question.body, _RATE, lambda: time.monotonic() > end)
    finally:
        os.sched_setaffinity(0, cores)
    for reply in replies:
        question.check(reply)
    return float(np.quantile(latencies, 0.99))
