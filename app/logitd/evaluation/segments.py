"""Quality for each value of some columns and for each period, and the largest gaps between segments."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from logitd.arrays import Array, Indices, taken
from logitd.errors import InvalidOptionError, listed, quoted
from logitd.evaluation.calibration import observed_to_expected, slope
from logitd.evaluation.intervals import Clustering
from logitd.evaluation.periods import Timeline
from logitd.evaluation.ranking import Confusion, Labelled, Ranking
from logitd.model.measures import Gap, Interval, Quality, Segment, count, figure
from logitd.tables.rows import Text
from logitd.tables.spelling import is_numeral, loose, tidy
from logitd.tables.table import Table
from logitd.warning import DataWarning, warning

_MOST_SEGMENTS = 1000
_FEWEST_IN_A_CLASS = 10
_COMPARED = ("auc", "recall", "false_positive_rate", "positive_rate", "precision", "observed_to_expected")


def read_segments(table: Table, columns: Sequence[int]) -> list[Text]:
    """Read the columns that `by` names."""
    for column in columns:
        _check_count(table.names[column], table.distinct(column))
    return [table.text(column) for column in columns]


def _check_count(name: str, values: int) -> None:
    if values > _MOST_SEGMENTS:
        raise InvalidOptionError(
            f"by names {quoted(name)}, which has over {_MOST_SEGMENTS:,} values; put them into groups first."
        )


@dataclass(frozen=True, eq=False)
class Ranked:
    """Scored rows: all of them, and those of each segment and period. They add up over pieces."""

    whole: Ranking
    segments: list[dict[str, Ranking]]
    """For each column, by each spelling of a value."""
    periods: dict[float, Ranking]

    @classmethod
    def of(
        cls,
        log_odds: Array,
        cases: Labelled,
        segments: Sequence[Text] = (),
        starts: Array | None = None,
    ) -> "Ranked":
        """Rank rows. `starts` says where each one's period begins."""
        outcomes, weights, factors = cases.outcomes, cases.weights, cases.factors

        def by_key(keys: Sequence[Any], codes: Indices) -> dict[Any, Ranking]:
            order = np.argsort(codes.astype(np.min_scalar_type(len(keys))), kind="stable")
            parts = np.split(order, np.bincount(codes, minlength=len(keys)).cumsum())
            return {
                key: Ranking.of(log_odds[rows], outcomes[rows], taken(weights, rows), taken(factors, rows))
                for key, rows in zip(keys, parts, strict=False)
                if len(rows)
            }

        by_column = []
        for text in segments:
            places: dict[str, int] = {}
            codes = text.per_row([places.setdefault(tidy(value or ""), len(places)) for value in text.values])
            by_column.append(by_key(list(places), codes))
        periods = {} if starts is None else by_key((own := np.unique(starts)).tolist(), np.searchsorted(own, starts))
        return cls(Ranking.of(log_odds, outcomes, weights, factors), by_column, periods)

    def __add__(self, other: "Ranked") -> "Ranked":
        segments = list(map(_merged, self.segments, other.segments))
        return Ranked(self.whole + other.whole, segments, _merged(self.periods, other.periods))


def _merged(left: dict[Any, Ranking], right: dict[Any, Ranking]) -> dict[Any, Ranking]:
    return left | {key: left[key] + ranking if key in left else ranking for key, ranking in right.items()}


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Folds of scored rows, each with the threshold at which it is judged."""

    folds: Sequence[Ranked]
    thresholds: Sequence[float]
    clustering: Clustering

    def measures(self, columns: Sequence[str], timeline: Timeline | None) -> Quality:
        """Describe the segments and the periods, where there are any."""
        found: Quality = {}
        if columns:
            by_column = [list(self._segments(index, name)) for index, name in enumerate(columns)]
            found["segments"] = [segment for own in by_column for segment in own]
            found["gaps"] = [gap for own in by_column for gap in _gaps(own)]
        if timeline is not None:
            by_fold = [fold.periods for fold in self.folds]
            starts = sorted(set().union(*by_fold))
            found["periods"] = [self._segment(timeline.column, timeline.label(at), by_fold, [at]) for at in starts]
        return found

    def _segments(self, index: int, name: str) -> Iterator[Segment]:
        """Spellings that differ only in case are one value, under the commonest of them."""
        by_fold, weights, spellings = (
            [fold.segments[index] for fold in self.folds],
            dict[str, float](),
            dict[str, list[str]](),
        )
        for spelling, ranking in (pair for own in by_fold for pair in own.items()):
            weights[spelling] = weights.get(spelling, 0.0) + ranking.weight
        for spelling in sorted(weights, key=lambda own: (-weights[own], own)):
            spellings.setdefault(loose(spelling), []).append(spelling)
        _check_count(name, len(spellings))
        for key in sorted(spellings, key=lambda key: (not key, float(key) if is_numeral(key) else math.inf, key)):
            yield self._segment(name, spellings[key][0] or None, by_fold, spellings[key])

    def _segment(self, column: str, value: str | None, by_fold: list[dict[Any, Ranking]], keys: list[Any]) -> Segment:
        parts = [
            (own[key], cut) for own, cut in zip(by_fold, self.thresholds, strict=True) for key in keys if key in own
        ]
        ranking, clustering = Ranking.pooled([part for part, _ in parts]), self.clustering
        caught, false_alarms, missed, cleared = Confusion.total(part.confusion(cut) for part, cut in parts)
        (of_others, of_events), flagged = ranking.row_weights.tolist(), caught + false_alarms
        rates = {
            "recall": (caught, caught + missed, of_events),
            "precision": (caught, flagged, ranking.row_weight),
            "false_positive_rate": (false_alarms, false_alarms + cleared, of_others),
            "positive_rate": (flagged, ranking.weight, ranking.row_weight),
        }
        described: Any = {}
        for name, (part, whole, row_weight) in rates.items():
            described[name] = part / whole if whole > 0 else None
            described[f"{name}_ci"] = clustering.share_interval(part, whole, row_weight)
        line, reach = slope(ranking), clustering.residual_reach(ranking)
        ratio, ratio_interval = observed_to_expected(ranking, reach)
        fewest = min((caught + missed) / (of_events or 1.0), (false_alarms + cleared) / (of_others or 1.0))
        segment = {
            "column": column,
            "value": value,
            "rows": count(ranking.weight),
            "events": count(caught + missed),
            "too_small": fewest < _FEWEST_IN_A_CLASS - 1e-9,
            "auc": figure(ranking.auc[0]),
            "auc_ci": clustering.auc_interval(ranking),
            **described,
            "observed_to_expected": ratio,
            "observed_to_expected_ci": ratio_interval,
            "calibration_slope": figure(line.value),
            "calibration_slope_ci": line.interval(reach),
            "log_loss": figure(ranking.log_loss()),
            "brier": figure(ranking.brier()),
        }
        return cast("Segment", segment)


def _gaps(segments: Sequence[Any]) -> Iterator[Gap]:
    for measure in _COMPARED:
        known = sorted(
            (own for own in segments if not own["too_small"] and own[measure] is not None), key=lambda own: own[measure]
        )
        if known[1:]:
            low, high = known[0], known[-1]
            yield {
                "column": low["column"],
                "measure": measure,
                "highest": high["value"],
                "lowest": low["value"],
                "gap": high[measure] - low[measure],
                "ci": _difference(high[measure], high[f"{measure}_ci"], low[measure], low[f"{measure}_ci"]),
            }


def _difference(high: float, high_ends: Any, low: float, low_ends: Any) -> Interval:
    """Return Newcombe's interval of a difference, from those of its two sides."""
    if None in (*(high_ends or [None]), *(low_ends or [None])):
        return None
    below, above = (
        math.hypot(high - high_ends[0], low_ends[1] - low),
        math.hypot(high_ends[1] - high, low - low_ends[0]),
    )
    return [high - low - below, high - low + above]


def small_segments(measured: Quality) -> Iterator[DataWarning]:
    """Name the segments and periods whose figures are mostly noise."""
    if small := [own for own in (*measured.get("segments", ()), *measured.get("periods", ())) if own["too_small"]]:
        names = listed([f"{own['column']} = {own['value'] or '(empty)'}" for own in small])
        yield warning(
            "small_segment",
            f"A class has under {_FEWEST_IN_A_CLASS} rows in {names}, so those figures are mostly noise, and count "
            "towards no gap. They need more rows.",
            (own["column"] for own in small),
        )
