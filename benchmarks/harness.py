"""What every benchmark shares: taking turns, checking answers, and the table of ratios."""

import os
import platform
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

OURS = "logitd"
_PACKAGES = ("logitd", "numpy", "scikit-learn", "fastapi", "uvicorn", "onnxruntime")
# BLAS threads spin for a while after a call, and would take cores from whoever is timed next.
_SETTLING_SECONDS = 0.3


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
        return 1 if self.quick else 5


@dataclass(frozen=True)
class Comparison:
    """Each contender's measurements of one piece of work."""

    title: str
    unit: Literal["seconds", "requests/s"]
    samples: Mapping[str, list[float]]
    checked: str

    def markdown(self) -> str:
        """Show medians and ranges, and how many times as fast as each contender logitd is."""
        style = ".3g" if self.unit == "seconds" else ",.0f"
        lines = [f"### {self.title}", "", f"| | Median, {self.unit} | Range | logitd's speed against it |"]
        lines.append("| --- | ---: | ---: | ---: |")
        for name, values in self.samples.items():
            ratio = median(values) / median(self.samples[OURS])
            speed = "" if name == OURS else f"{ratio if self.unit == 'seconds' else 1 / ratio:.2f}×"
            lines.append(
                f"| {name} | {median(values):{style}} | {min(values):{style}}–{max(values):{style}} | {speed} |"
            )
        return "\n".join([*lines, "", f"Checked: {self.checked}"])


Subject = Callable[[Run], Iterator[Comparison]]


def in_turns(measures: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Measure the contenders in turn, so that a slow spell of the machine falls on all of them."""
    samples: dict[str, list[float]] = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            time.sleep(_SETTLING_SECONDS)
            samples[name].append(measure())
    return samples


def timed(work: Callable[[], object]) -> Callable[[], float]:
    """Turn work into a measure of its seconds."""

    def measure() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return measure


def require_close(what: str, found: ArrayLike, expected: ArrayLike, tolerance: float) -> None:
    """Stop the benchmark if an answer is wrong."""
    gap = np.abs(np.subtract(found, expected)).max()
    if not gap <= tolerance:
        raise BenchmarkError(f"{what} is off by {gap:.3g}, more than {tolerance:g}.")


def describe_machine() -> str:
    """Name the hardware and the versions that the figures belong to."""
    cpu_info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpu_info.read_text()) if cpu_info.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    processor = named[1] if named else platform.machine()
    return f"{processor}, {os.cpu_count()} cores; Python {platform.python_version()}; {packages}"
