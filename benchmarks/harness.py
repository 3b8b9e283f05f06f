"""What every benchmark shares: taking turns, time limits, checking answers, and the forms of a result."""

import math
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median
from typing import Literal
from unittest.mock import patch

import numpy as np
from numpy.typing import ArrayLike

OURS = "logitd"
FLOOR = "Floor: "
Unit = Literal["seconds", "requests/s", "MB"]
Measure = Callable[[], float]
Samples = dict[str, list[float]]
# BLAS threads spin for a while after a call, and would take cores from whoever is timed next.
_SETTLING_SECONDS = 0.2
_CLOSE_BEHIND = 1.5


class BenchmarkError(Exception):
    """A contender gave a wrong answer, or the machine cannot run the benchmark."""


@dataclass(frozen=True)
class Run:
    """The command line's choices."""

    quick: bool
    seed: int

    @property
    def rounds(self) -> int:
        """How many times each contender is measured."""
        return 1 if self.quick else 3

    @property
    def load_seconds(self) -> int:
        """How long a server is loaded in one round."""
        return 1 if self.quick else 2


class Over(float):
    """The seconds after which a contender was stopped."""


@dataclass(frozen=True)
class Lead:
    """A target: to be so many times as good as the best peer, or as the best of those named."""

    ratio: float
    over: str = ""
    among: Sequence[str] = ()


@dataclass(frozen=True)
class Ceiling:
    """A target: to stay under a figure."""

    figure: float


@dataclass(frozen=True)
class Comparison:
    """Each contender's measurements of one piece of work. A name that starts with `OURS` or `FLOOR` is no peer's."""

    title: str
    unit: Unit
    samples: Mapping[str, list[float]]
    checked: str
    targets: Sequence[Lead | Ceiling] = ()


@dataclass(frozen=True)
class Figures:
    """Measurements that are no race between contenders."""

    title: str
    rows: Sequence[Sequence[str]]
    """The headings first."""
    checked: str


Subject = Callable[[Run], Iterator[Comparison | Figures]]


def cost(values: list[float], unit: Unit) -> float:
    """Return the median on a scale where less is better."""
    return 1 / median(values) if unit == "requests/s" else median(values)


def ranked_peers(samples: Mapping[str, list[float]], unit: Unit) -> list[str]:
    """Name the peers, the best first and those that were stopped last."""
    peers = [name for name in samples if not name.startswith((OURS, FLOOR))]
    return sorted(peers, key=lambda name: (isinstance(samples[name][0], Over), cost(samples[name], unit)))


def in_turns(measures: Mapping[str, Measure], rounds: int) -> Samples:
    """Measure the contenders in turn, so that a slow spell of the machine falls on all of them."""
    samples: Samples = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            time.sleep(_SETTLING_SECONDS)
            samples[name].append(measure())
    return samples


def race(measures: Mapping[str, Measure], rounds: int, unit: Unit, first: Samples | None = None) -> Samples:
    """Take turns, but measure only once a peer that is far behind the best. `first` holds first rounds already run."""
    first = first or {}
    samples = in_turns({name: measure for name, measure in measures.items() if name not in first}, 1) | first
    peers = ranked_peers(samples, unit)
    cut = _CLOSE_BEHIND * cost(samples[peers[0]], unit)
    out = [name for name in peers if isinstance(samples[name][0], Over) or cost(samples[name], unit) > cut]
    later = in_turns({name: measure for name, measure in measures.items() if name not in out}, rounds - 1)
    return {name: values + later.get(name, []) for name, values in samples.items()}


def timed(work: Callable[[], object], at_least: float = 0) -> Measure:
    """Turn work into a measure of its seconds. Brief work is repeated for `at_least` seconds."""

    def measure() -> float:
        started, calls = time.perf_counter(), 0
        while not calls or time.perf_counter() - started < at_least:
            work()
            calls += 1
        return (time.perf_counter() - started) / calls

    return measure


def time_inside(steps: Sequence[tuple[object, str]], work: Callable[[], object], times: int = 1) -> Measure:
    """Measure only the seconds that some work spends in some functions, each given by its owner and its name."""

    def measure() -> float:
        seconds = []

        def clocked(step: Callable[..., object]) -> Callable[..., object]:
            def run(*arguments: object, **keywords: object) -> object:
                started, result = time.perf_counter(), step(*arguments, **keywords)
                seconds.append(time.perf_counter() - started)
                return result

            return run

        with ExitStack() as patches:
            for owner, name in steps:
                patches.enter_context(patch.object(owner, name, clocked(getattr(owner, name))))
            for _ in range(times):
                work()
        return sum(seconds) / times

    return measure


class _Expired(BaseException):
    """No `Exception`, which a peer might catch."""


def within(limit: float, measure: Measure) -> float:
    """Measure seconds, or give up after `limit` of them. A call into compiled code is finished first."""

    def expire(*_: object) -> None:
        raise _Expired

    previous = signal.signal(signal.SIGALRM, expire)
    try:
        signal.setitimer(signal.ITIMER_REAL, limit if math.isfinite(limit) else 0)
        return measure()
    except _Expired:
        return Over(limit)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def require_close(what: str, found: ArrayLike, expected: ArrayLike, tolerance: float) -> None:
    """Stop the benchmark if an answer is wrong."""
    gap = np.abs(np.subtract(found, expected)).max()
    if not gap <= tolerance:
        raise BenchmarkError(f"{what} is off by {gap:.3g}, more than {tolerance:g}.")
