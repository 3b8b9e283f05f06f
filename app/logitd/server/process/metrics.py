"""Counts requests, scores and jobs. A label is a route's template, a model or a feature, and never a caller's text."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from logitd.arrays import Array
from logitd.model.batch import Batch
from logitd.server.process.shared import Key, Shared

SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0, 300.0)
SCORES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_COUNTED_CELLS = {"outside": "out_of_range", "unseen_level": "unseen"}
_SCORE_EDGES = np.array(SCORES)
# After the buckets of scores come their sum, and the number above the threshold.
_SUM, _POSITIVES = len(SCORES) + 1, len(SCORES) + 2


def scores_key(model: str, version: int) -> Key:
    """Say where a version's scores are counted."""
    return "scores", model, str(version)


class Metrics:
    """A histogram is held as its buckets, one more for the rest, and its sum."""

    def __init__(self, shared: Shared) -> None:
        self.everyone = shared.counters
        self._own = shared.counters[shared.worker]
        self._own.take_over()
        self._values = self._own.values
        self._requests: dict[tuple[str, str, int, str], int] = {}
        for state in ("waiting", "running"):
            self._values[self._own.place(("jobs", state))] = 0

    def add(self, *key: str, amount: float = 1) -> None:
        """Change one number."""
        self._values[self._own.place(key)] += amount

    def request(self, route: str, method: str, status: int, seconds: float, model: str = "") -> None:
        """Count a request."""
        if (start := self._requests.get((route, method, status, model))) is None:
            start = self._own.place(("requests", route, method, str(status), model), len(SECONDS) + 2)
            self._requests[route, method, status, model] = start
        self._values[start + bisect_left(SECONDS, seconds)] += 1
        self._values[start + len(SECONDS) + 1] += seconds

    def take(self) -> list[tuple[Sequence[str], list[float]]]:
        """Return what has been counted, and begin again."""
        counts = [(key, numbers) for key, numbers in self._own.read() if any(numbers)]
        self.absorb((key, [-number for number in numbers]) for key, numbers in counts)
        return list(counts)

    def absorb(self, counts: Iterable[tuple[Sequence[str], list[float]]]) -> None:
        """Add what a child process counted."""
        for key, numbers in counts:
            start = self._own.place(tuple(key), len(numbers))
            for place, number in enumerate(numbers, start):
                self._values[place] += number

    def scored(self, key: Key, batch: Batch, probabilities: Array) -> None:
        """Count scored rows under their `scores_key`."""
        _, model, _ = key
        for (code, feature), cells in batch.findings.cells.items():
            if code in _COUNTED_CELLS:
                self.add(_COUNTED_CELLS[code], model, feature, amount=cells)
        # Sorted, the scores need a search for each edge rather than for each score.
        ordered = np.sort(probabilities[~np.isnan(probabilities)] if batch.errors else probabilities)
        values, start = self._values, self._own.place(key, _POSITIVES + 1)
        ends = pairwise([0, *ordered.searchsorted(_SCORE_EDGES, "right").tolist(), len(ordered)])
        for place, (first, end) in enumerate(ends, start):
            values[place] += end - first
        values[start + _SUM] += float(ordered.sum())
        values[start + _POSITIVES] += len(ordered) - int(ordered.searchsorted(batch.threshold, "right"))

    def scored_row(self, key: Key, probability: float, threshold: float) -> None:
        """Count one scored row that had no odd cell."""
        values, start = self._values, self._own.place(key, _POSITIVES + 1)
        values[start + bisect_left(SCORES, probability)] += 1
        values[start + _SUM] += probability
        if probability > threshold:
            values[start + _POSITIVES] += 1
