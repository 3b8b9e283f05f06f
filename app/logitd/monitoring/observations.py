"""What scoring leaves behind, and how that becomes counts, a challenger's scores and rows of the journal."""

import secrets
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby
from typing import Any, NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from logitd.arrays import Array
from logitd.errors import BadCell, InvalidCellsError
from logitd.model.batch import Batch, Decoded, ScoredPiece
from logitd.model.model import Model
from logitd.model.one_row import ScoredRow
from logitd.monitoring.traffic import TrafficCounts
from logitd.sparse import Sparse
from logitd.tables.rows import Rows, Text
from logitd.tables.spelling import level_text, loose, tidy

_LONGEST_KEY = 256
# In numbers, what it costs to count a text, a date or a sparse row; to take a request; and to draw some of its rows.
_CELLS_OF_A_TEXT, _CELLS_OF_A_REQUEST, _CELLS_OF_A_DRAW = 300, 500, 3000
# Counting may take about a hundredth of a core, and catch up on so many seconds. Other rows are only numbered.
_CELLS_A_SECOND, _BURST_SECONDS = 150_000, 7


class Watched:
    """A version whose traffic is counted."""

    def __init__(self, name: str, version: int, model: Model) -> None:
        self.name, self.version, self.model = name, version, model
        self.challenger: Self | None = None
        """A version that scores the same rows."""
        self.share = 0.0
        schema = model.schema
        self.cells = len(model.inputs.used) + 1 + _CELLS_OF_A_TEXT * (len(schema.sparse) + len(schema.dates))
        """What counting one row costs."""
        self.counted_until = 0.0
        """The time before which no more rows are counted."""

    def afford(self, rows: int, now: float) -> int:
        """Say how many of a request's rows may be counted, and charge for them."""
        since = max(self.counted_until, now - _BURST_SECONDS)
        counted = min(rows, max(int((now - since) * _CELLS_A_SECOND / self.cells), 1))
        fixed = _CELLS_OF_A_REQUEST if counted == rows else _CELLS_OF_A_DRAW
        self.counted_until = since + (counted * self.cells + fixed) / _CELLS_A_SECOND
        return counted

    @cached_property
    def counts(self) -> TrafficCounts:
        """How its traffic is counted."""
        return TrafficCounts(self.model, self.model.details.report()["profile"])

    def is_challenged(self, key: str | None) -> bool:
        """Whether the challenger answers a row. A key stays with it as its share grows, on every replica."""
        assert self.challenger is not None
        luck = secrets.randbits(64) if key is None else xxh3_64_intdigest(key.encode(), self.challenger.version)
        return luck < self.share * 2**64


class Rules(NamedTuple):
    """What rows must share to be looked at together."""

    watched: Watched
    strict: bool | None
    threshold: float | None
    is_decision: bool = True
    """False for an explanation, or for a look at a version that is not live."""


class Observation(NamedTuple):
    """Rows that the live version scored: a request's, or a piece of them; or those of many requests of one row."""

    read: Rows
    probabilities: Array
    keys: Sequence[str | None] | None
    request_ids: Sequence[bytes]
    """One for all the rows, or one for each."""
    times: Sequence[float]
    is_challengers: bool
    """Whether the challenger gave the answer."""


LoneRow = tuple[ScoredRow, str | None, bytes, float]
"""A request's only row, with its key, request id and time. A named tuple would take longer to make than to keep."""


def gathered(observations: Sequence[Observation | LoneRow]) -> list[Observation]:
    """Make one observation of each run of lone rows."""
    found: list[Any] = []
    for kind, run in groupby(observations, type):
        if kind is Observation:
            found += run
            continue
        scored, keys, ids, times = zip(*run, strict=True)
        probabilities, numbers, texts = zip(*scored, strict=True)
        block = np.frombuffer(b"".join(numbers)).reshape(len(ids), len(numbers[0]) // 8)
        read = Rows(block, [*map(Text, zip(*texts, strict=True))])
        found.append(Observation(read, np.array(probabilities), keys, ids, times, False))
    return found


class Digest(NamedTuple):
    """What some observations come to."""

    counts: dict[int, Array]
    """By version."""
    failed: int
    """The rows that the challenger could not score."""
    table: Any
    """For the journal, as Arrow."""


def key_of(cell: Any, column: str = "key", row: int = 0) -> str | None:
    """Spell a key so that 7, 7.0 and "7" are one."""
    try:
        key = cell if type(cell) is str and cell.isalnum() and cell.isascii() else tidy(level_text(cell) or "")
    except TypeError as error:
        raise InvalidCellsError([BadCell(row, column, str(error))]) from None
    if len(key) > _LONGEST_KEY:
        raise InvalidCellsError([BadCell(row, column, f"a key may have {_LONGEST_KEY} characters")])
    return key or None


def keys_of(cells: Sequence[Any], column: str) -> list[str | None]:
    """Spell a column of keys."""
    return [key_of(cell, column, row) for row, cell in enumerate(cells)]


def predicted_event(model: Model, *, is_positive: bool = True) -> str:
    """Name what a model gives the probability of, or the opposite, in a way that outlasts its versions."""
    return loose(f"{model.record.target}={level_text(model.classes[is_positive])}")


def rescored(model: Model, rows: Decoded, strict: bool | None) -> tuple[ScoredPiece, Batch]:
    """Score rows that have been read. One that cannot be scored gets NaN."""
    batch = Batch(model, {"strict": strict, "on_error": "null"})
    return batch.score(rows), batch


def digest(rules: Rules, observations: Sequence[Observation], *, counts: bool, for_journal: bool) -> Digest:
    """Do for many requests at once what would be too slow for each."""
    live, (reads, parts, *_) = rules.watched, zip(*observations, strict=True)
    rows, probabilities = Decoded(_joined(reads), live.model.inputs), np.concatenate(parts)
    scores, counted = {live: probabilities}, {}
    thresholds = {
        own: own.model.threshold if rules.threshold is None else rules.threshold
        for own in filter(None, (live, live.challenger))
    }
    for version, threshold in thresholds.items():
        if not counts and version is live:
            continue
        scored, batch = rescored(version.model, rows, rules.strict)
        scores[version] = scored.probabilities
        if counts:
            labels = np.where(np.isnan(scored.probabilities), np.nan, scored.probabilities > threshold)
            counted[version.version] = version.counts.of(
                scored, batch.findings, labels, probabilities > thresholds[live]
            )
    failed = int(np.isnan(scores[live.challenger]).sum()) if live.challenger else 0
    table = _journal_rows(rules, observations, rows.rows, scores, thresholds) if for_journal else None
    return Digest(counted, failed, table)


def _joined(reads: Sequence[Rows]) -> Rows:
    """Most are a few rows each, for which this is many times as fast as `Rows.joined`."""
    if len(reads) == 1:
        return reads[0]

    def cells(texts: Sequence[Text]) -> Iterator[Sequence[str | None]]:
        return (values if codes is None else [values[code] for code in codes.tolist()] for values, codes in texts)

    numbers, texts, _, sparse = zip(*reads, strict=True)
    columns = [Text(list(chain.from_iterable(cells(own)))) for own in zip(*texts, strict=True)]
    return Rows(np.concatenate(numbers), columns, (), Sparse.joined(sparse))


def _journal_rows(
    rules: Rules,
    observations: Sequence[Observation],
    rows: Rows,
    scores: dict[Watched, Array],
    thresholds: dict[Watched, float],
) -> Any:
    import pyarrow as pa

    live = rules.watched
    _, probabilities, keys, ids, times, is_challengers = zip(*observations, strict=True)
    heights, counts = np.array([[*map(len, probabilities)], [*map(len, ids)]])
    requests = np.arange(counts.sum()).repeat((heights // counts).repeat(counts))
    other, swapped = live.challenger or live, np.repeat(is_challengers, heights)
    is_alone = np.isnan(scores[other]) | (other is live)

    def both(name: str, ours: Any, theirs: Any) -> dict[str, Any]:
        return {
            name: np.where(swapped, theirs, ours),
            f"other_{name}": pa.array(np.where(swapped, ours, theirs), mask=is_alone),
        }

    answers = both("version", live.version, other.version) | both("threshold", thresholds[live], thresholds[other])
    answers |= both("probability", scores[live], scores[other])
    columns = {
        "time": pa.array(
            (np.fromiter(chain.from_iterable(times), float) * 1e6).astype(np.int64).take(requests),
            pa.timestamp("us", "UTC"),
        ),
        "request_id": pa.array([own.decode("latin-1") for own in chain.from_iterable(ids)]).take(requests),
        "key": pa.array(
            list(chain.from_iterable(own or [None] * len(part) for own, part in zip(keys, probabilities, strict=True))),
            pa.string(),
        ),
        **{name: answers.pop(name) for name in ("version", "threshold", "probability")},
    }
    classes = live.model.classes if len(set(map(type, live.model.classes))) == 1 else map(str, live.model.classes)
    labels = pa.array(list(classes)).take((columns["probability"] > columns["threshold"]).astype(np.int8))
    about = {
        "predicts": pa.repeat(predicted_event(live.model), len(requests)),
        "is_decision": pa.repeat(rules.is_decision, len(requests)),
    }
    return pa.table({**columns, "label": labels, **answers, **about, "features": _features(live.model, rows)})


def _features(model: Model, rows: Rows) -> Any:
    import pyarrow as pa

    if rows.sparse is not None:
        return pa.StructArray.from_arrays([rows.sparse.to_arrow()], model.inputs.entries)
    numbers = (pa.array(column, from_pandas=True) for column in np.ascontiguousarray(rows.numbers.T))
    texts = (pa.array(text.values, pa.string()).take(text.row_codes()) for text in rows.texts)
    columns = dict(zip(model.inputs.used, chain(numbers, texts), strict=True))
    names = [name for name in model.inputs.entries if name in columns]
    return (
        pa.StructArray.from_arrays([columns[name] for name in names], names) if names else pa.nulls(len(rows.numbers))
    )
