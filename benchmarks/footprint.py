"""The time from start to first answer, and resident memory when scoring JSON, against MLServer."""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks.environments import python_with
from benchmarks.fleet import EMPTY, MLSERVER, Fleet, prepared
from benchmarks.harness import OURS, Ceiling, Comparison, Lead, Run, Samples, in_turns
from benchmarks.questions import CHECKED, in_json
from benchmarks.servers import resident_mb

_REQUESTS = 10


def compare(run: Run) -> Iterator[Comparison]:
    """Start each contender afresh in every round."""
    python_with("mlserver")  # installing is no part of starting
    memory: Samples = {name: [] for name in (OURS, MLSERVER, EMPTY)}
    with prepared(run.seed) as fleet:
        seconds = in_turns({name: partial(_start, fleet, name, memory[name]) for name in memory}, run.rounds)
    yield Comparison("Start to first answer", "seconds", seconds, CHECKED, [Lead(4)])
    yield Comparison("Resident memory when scoring JSON", "MB", memory, CHECKED, [Ceiling(100)])


def _start(fleet: Fleet, name: str, memory: list[float]) -> float:
    """Return the seconds to the first answer, and note the memory after some more."""
    batches = fleet.numbers.part(0, 1), fleet.numbers
    questions = [in_json(name, batch, by) for batch in batches for by in ("position", "name")]
    started = time.perf_counter()
    with fleet.start(name) as server:
        questions[0].ask(server.client)
        seconds = time.perf_counter() - started
        for question in questions * _REQUESTS:
            question.ask(server.client)
        memory.append(resident_mb(server.pid))
    return seconds
