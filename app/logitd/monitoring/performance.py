"""Quality of the probabilities that were really given, by version and period."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from logitd.evaluation.intervals import Clustering
from logitd.evaluation.outcomes import Cases
from logitd.evaluation.periods import Timeline, TimeSurvey
from logitd.evaluation.quality import quality
from logitd.evaluation.ranking import Confusion, Ranking, to_bins
from logitd.evaluation.segments import Breakdown, Ranked
from logitd.model.measures import figure
from logitd.monitoring.findings import Duel, Performance, VersionPerformance
from logitd.monitoring.journal import Journal, day_in
from logitd.monitoring.labelling import predictions_with_outcomes

_ANSWER = ("version", "threshold", "probability")
_OTHER = tuple(f"other_{name}" for name in _ANSWER)
_EXACT_ROWS = 200_000
"""Later rows have their scores rounded, so that memory does not grow with them."""
_LARGEST_LOG_ODDS = 37.0


class _Group(NamedTuple):
    version: int
    rival: int | None
    threshold: float


def performance(journal: Journal, name: str) -> Performance:
    """Go through the journal once."""
    days = np.array(sorted(set(map(day_in, journal.files("predictions", name)))), "M8[s]").astype(float)
    timeline = TimeSurvey.of(np.column_stack([days] * 3)).timeline("time", None) if len(days) else None
    groups, scored, answered, labelled = dict[_Group, Ranked](), Counter[int](), Counter[int](), 0
    for rows in predictions_with_outcomes(journal, name, [*_ANSWER, *_OTHER]):
        assert timeline is not None
        labelled += rows["event"].count()
        answered.update(dict(rows["version"].value_counts().rows()))
        for own, rival in ((_ANSWER, _OTHER[0]), (_OTHER, _ANSWER[0])):
            side = rows.select("time", "event", rival=rival, **dict(zip(_ANSWER, own, strict=True))).drop_nulls(
                "version"
            )
            scored.update(dict(side["version"].value_counts().rows()))
            for group, ranked in _ranked(side.drop_nulls("event"), timeline, is_binned=labelled > _EXACT_ROWS):
                groups[group] = groups[group] + ranked if group in groups else ranked
    versions = [
        _version(version, groups, scored[version], answered[version], timeline, is_binned=labelled > _EXACT_ROWS)
        for version in sorted(scored)
    ]
    pairs = sorted({(own.version, own.rival) for own in groups if own.rival is not None and own.version < own.rival})
    return {
        "model": name,
        "unlabelled_share": 1 - labelled / answered.total() if answered else None,
        "versions": versions,
        "challenges": [_duel(pair, groups) for pair in pairs],
    }


def _ranked(rows: pl.DataFrame, timeline: Timeline, *, is_binned: bool) -> Iterator[tuple[_Group, Ranked]]:
    # Callers may send a threshold of their own with each request.
    thresholds = pl.col("threshold").round(3) if rows["threshold"].n_unique() > 100 else pl.col("threshold")
    for group, own in rows.with_columns(thresholds).partition_by(*_Group._fields, as_dict=True).items():
        probabilities = own["probability"].to_numpy()
        with np.errstate(divide="ignore"):
            log_odds = np.clip(np.log(probabilities) - np.log1p(-probabilities), -709, _LARGEST_LOG_ODDS)
        cases = Cases(None, own["event"].cast(pl.Float64).to_numpy(), None, None)
        days, places = np.unique(own["time"].dt.date().dt.epoch("s").to_numpy(), return_inverse=True)
        starts = timeline.starts(days.astype(float)).take(places)
        yield _Group(*group), Ranked.of(to_bins(log_odds) if is_binned else log_odds, cases, (), starts)


def _version(
    version: int,
    groups: dict[_Group, Ranked],
    scored: int,
    answered: int,
    timeline: Timeline | None,
    *,
    is_binned: bool,
) -> VersionPerformance:
    own = sorted(
        ((group.threshold, ranked) for group, ranked in groups.items() if group.version == version),
        key=lambda pair: -pair[1].whole.weight,
    )
    rows = round(sum(ranked.whole.weight for _, ranked in own))
    counts: VersionPerformance = {
        "version": version,
        "rows": rows,
        "scored_rows": scored,
        "answered_rows": answered,
        "unlabelled_share": 1 - rows / scored,
    }
    if not own:
        return {**counts, "auc": None, "log_loss": None, "periods": []}
    thresholds, folds = zip(*own, strict=True)
    confusion = Confusion.total(ranked.whole.confusion(threshold) for threshold, ranked in own)
    measured = quality(
        Ranking.pooled([fold.whole for fold in folds]), thresholds[0], confusion, Clustering(), binned=is_binned
    )
    return {**counts, **measured, **Breakdown(folds, thresholds, Clustering()).measures((), timeline)}


def _duel(pair: tuple[int, int], groups: dict[_Group, Ranked]) -> Duel:
    both = [
        Ranking.pooled([own.whole for group, own in groups.items() if group[:2] == side]) for side in (pair, pair[::-1])
    ]
    return {
        "versions": list(pair),
        "rows": round(both[0].weight),
        "auc": [figure(own.auc[0]) for own in both],
        "log_loss": [figure(own.log_loss()) for own in both],
        "brier": [figure(own.brier()) for own in both],
    }
