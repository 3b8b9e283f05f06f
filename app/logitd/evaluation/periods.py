"""Cuts a column of times into periods: of the calendar, or of a round width."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from logitd.arrays import Array
from logitd.tables.datetimes import DAY, Clues, Way, spelt

_MOST_PERIODS, _FEWEST_MONTHS = 36, 4
_GLIMPSED_ROWS = 2000
_SECONDS = {"minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
_MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
_FIRST_MONDAY = 4 * DAY


@dataclass(frozen=True, eq=False)
class TimeSurvey:
    """What is known of a column of times. It adds up over pieces."""

    clues: Clues
    glimpses: list[Array]

    @classmethod
    def of(cls, readings: Array) -> "TimeSurvey":
        """Look at what `read_times` gave."""
        return cls(Clues.of(readings), [readings[:: len(readings) // _GLIMPSED_ROWS + 1].copy()])

    def __add__(self, other: "TimeSurvey") -> "TimeSurvey":
        return TimeSurvey(self.clues + other.clues, self.glimpses + other.glimpses)

    def timeline(self, name: str, day_first: bool | None) -> "Timeline":
        """Settle how the column is read, and take the shortest period of which there are not too many."""
        way = self.clues.way(name, day_first)
        times = np.unique(np.concatenate([own[:, way] for own in self.glimpses]))
        if way is Way.NUMBER:
            lines = (Timeline(name, way, width) for width in _round_widths(times))
            return next(line for line in lines if line.count(times) <= _MOST_PERIODS)
        counts = {unit: Timeline(name, way, unit).count(times) for unit in (*_SECONDS, *_MONTHS)}
        if counts["month"] >= _FEWEST_MONTHS:
            del counts["week"]
        most = next((own for own in counts.values() if own <= _MOST_PERIODS), counts["decade"])
        # Dates that are all the first of a month stand for months.
        return Timeline(name, way, [unit for unit, own in counts.items() if own == most][-1] if most > 1 else "day")


def _round_widths(times: Array) -> Iterator[float]:
    first = math.floor(math.log10(float(times[-1] / 100 - times[0] / 100) or 1.0)) if (times % 1).any() else 0
    return (digit * 10.0**power for power in count(first) for digit in (1, 2, 5))


@dataclass(frozen=True)
class Timeline:
    """How a column of times is read, and its periods."""

    column: str
    way: Way
    period: str | float
    """A unit of the calendar, or the width for plain numbers."""

    def starts(self, times: Array) -> Array:
        """Return where each time's period begins."""
        if isinstance(self.period, float):
            return np.asarray(np.floor(times / self.period + 1e-9) * self.period)
        if self.period in _SECONDS:
            return times - (times - _FIRST_MONDAY) % _SECONDS[self.period]
        months = np.floor(times).astype(np.int64).astype("M8[s]").astype("M8[M]").astype(np.int64)
        return (months - months % _MONTHS[self.period]).astype("M8[M]").astype("M8[s]").astype(np.int64).astype(float)

    def count(self, times: Array) -> int:
        """Count the periods that have a time."""
        return len(np.unique(self.starts(times)))

    def moment(self, time: float) -> str:
        """Write one time."""
        return f"{time:.12g}" if self.way is Way.NUMBER else spelt(time)

    def label(self, start: float) -> str:
        """Name a period. A week goes by its Monday."""
        text = self.moment(start)
        match self.period:
            case float() if self.period != 1:
                return f"[{text}, {self.moment(start + self.period)})"
            case "month":
                return text[:7]
            case "quarter":
                return f"{text[:4]}-Q{int(text[5:7]) // 3 + 1}"
            case "year" | "decade":
                return text[:4] + "s" * (self.period == "decade")
        return text
