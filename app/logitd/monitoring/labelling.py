"""Looks up predictions by key, and joins outcomes to them.

An outcome belongs to the last decision that its key had when the outcome first came, and is stored with that time.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError, InvalidInputError, listed, quoted
from logitd.evaluation.outcomes import Outcome, read_shares
from logitd.model.model import Model
from logitd.monitoring.findings import Matching, Prediction
from logitd.monitoring.journal import Journal, day_in, to_parquet
from logitd.monitoring.observations import key_of, keys_of, predicted_event
from logitd.options import ReadOptions, TableOptions
from logitd.settings import Settings
from logitd.tables.read import Reading
from logitd.tables.rows import LIST_MARK, Signature
from logitd.tables.spelling import find_names
from logitd.tables.submission import read_submission
from logitd.training.sources.opening import Context
from logitd.training.train import Trained, train

MOST_PREDICTIONS = 1000
_COLUMNS = ("key", "outcome")
_OUTCOMES = pl.Schema(
    {"key": pl.String(), "time": pl.Datetime("us", "UTC"), "event": pl.Boolean(), "predicts": pl.String()}
)
"""`event` says whether what the prediction `predicts` came about."""
# These are about the columns or the sampling of a training table, of which the journal has nothing.
_NOT_IN_THE_JOURNAL = ("weights", "weights_kind", "groups", "successes", "trials", "prevalence")


def frame(_: str, table: Any) -> pl.DataFrame:
    """Take a file's rows."""
    return pl.DataFrame(table)


def look_up(journal: Journal, name: str, live: Model, given: str) -> list[Prediction]:
    """Return a key's newest predictions, the oldest of them first."""
    key, found = key_of(given) or "", list[Any]()
    files = journal.holding(journal.files("predictions", name), key)[-MOST_PREDICTIONS:]
    for some in journal.scan(files, None, lambda _, table: pl.DataFrame(table).filter(key=key)):
        found += [row for rows in some for row in rows.tail(MOST_PREDICTIONS).to_dicts()]
    days = set(map(day_in, files))
    outcomes = journal.holding([file for file in journal.files("outcomes", name) if day_in(file) in days], key)
    known = dict(_outcomes_of(journal, outcomes, pl.Series([key]), live).select("time", _turned("event", live)).rows())
    for row in found:
        row["outcome"] = live.classes[known[row["time"]]] if row["time"] in known else None
        row["features"] = {column: _as_sent(cell) for column, cell in (row["features"] or {}).items()}
    return sorted(found, key=lambda row: row["time"])[-MOST_PREDICTIONS:]


def _as_sent(cell: Any) -> Any:
    if isinstance(cell, list):
        return {"indices": [entry["index"] for entry in cell], "values": [entry["value"] for entry in cell]}
    return cell.split(LIST_MARK)[1:] if isinstance(cell, str) and cell.startswith(LIST_MARK) else cell


def _is_about(live: Model) -> pl.Expr:
    """A model's name may once have stood for another outcome."""
    return pl.col("predicts").is_in([predicted_event(live), predicted_event(live, is_positive=False)])


def _turned(column: str, live: Model) -> pl.Expr:
    """Go between the event of a row's own version and the live one's, which may be its opposite."""
    return pl.col(column).xor(pl.col("predicts") != predicted_event(live))


def _with_keys(
    journal: Journal, files: Sequence[str], columns: list[str], keys: pl.Series, live: Model
) -> Iterator[pl.DataFrame]:
    for some in journal.scan(files, columns, frame):
        yield (
            pl.concat(some)
            .filter(_is_about(live))
            .join(keys.to_frame("key"), on="key", how="semi", maintain_order="left")
        )


def _outcomes_of(journal: Journal, files: Sequence[str], keys: pl.Series, live: Model) -> pl.DataFrame:
    """A later file corrects an earlier one."""
    return pl.concat([_OUTCOMES.to_frame(), *_with_keys(journal, files, _OUTCOMES.names(), keys, live)]).unique(
        "key", keep="last"
    )


def add_outcomes(
    journal: Journal, name: str, live: Model, data: Any, given: Mapping[str, Any], settings: Settings
) -> Matching:
    """Store the outcomes that are new or that differ. Those of keys that were never scored are not kept."""
    sent = _read_outcomes(live, data, given, settings)
    before = _outcomes_of(journal, journal.files("outcomes", name), sent["key"], live).rename({"event": "before"})
    sent = sent.join(before, on="key", how="left", maintain_order="left")
    if len(new := sent.filter(pl.col("time").is_null())["key"]):
        columns, files = ["key", "time", "predicts", "is_decision"], journal.files("predictions", name)
        if found := list(map(_last_decisions, _with_keys(journal, files, columns, new, live))):
            sent = sent.update(_last_decisions(pl.concat(found)), on="key")
    sent = sent.with_columns(_turned("event", live))
    matched, unmatched = sent.drop_nulls("time"), sent.filter(pl.col("time").is_null())["key"]
    changed = matched.filter(pl.col("event").ne_missing(pl.col("before"))).sort("time")
    for (day,), rows in changed.group_by(pl.col("time").dt.date().alias("day")):
        table = rows.select(*_OUTCOMES, received=datetime.now(UTC)).to_arrow(compat_level=pl.CompatLevel.oldest())
        journal.write(journal.new_file("outcomes", name, str(day)), to_parquet(table))
    return {
        "model": name,
        "matched": len(matched),
        "unmatched": len(unmatched),
        "corrected": changed["before"].count(),
        "unmatched_keys": unmatched.head(LISTED_CELLS).to_list(),
    }


def _last_decisions(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("is_decision", "time").unique("key", keep="last")


def _read_outcomes(live: Model, data: Any, given: Mapping[str, Any], settings: Settings) -> pl.DataFrame:
    signature = Signature(_COLUMNS, (), _COLUMNS)
    reading = Reading(
        ReadOptions.parse(given), settings.max_json_depth, settings.limit("max_train_bytes"), signature, True
    )
    table, _ = read_submission(data, None, given, TableOptions, reading, _COLUMNS)
    key, outcome = find_names(_COLUMNS, table.names)
    if key is None or outcome is None:
        raise InvalidInputError(
            f"The table must have the columns key and outcome; it has {listed(table.names)}.", "unknown_column"
        )
    with table.naming_lines():
        keys, shares = (
            keys_of(table.cells(key), "key"),
            read_shares(table, Outcome(outcome, "outcome", live.classes), None),
        )
        sent = (
            pl.DataFrame({"key": pl.Series(keys, dtype=pl.String), "event": shares == 1})
            .with_row_index()
            .filter(~np.isnan(shares))
        )
        at_fault = sent.filter(pl.col("key").is_null() | (pl.col("event") != pl.col("event").first().over("key")))
        if len(at_fault):
            raise InvalidCellsError(
                BadCell(row, "key", "an outcome needs a key" if own is None else f"{quoted(own)} has both outcomes")
                for row, own, _ in at_fault.head(LISTED_CELLS).rows()
            )
    return sent.drop("index").unique("key", maintain_order=True)


def predictions_with_outcomes(
    journal: Journal, name: str, columns: list[str], shape: Any = frame
) -> Iterator[pl.DataFrame]:
    """Give the predictions, a few files at a time, with `event` where they have an outcome. One day's are in memory."""
    outcomes = {day: list(files) for day, files in groupby(journal.files("outcomes", name), day_in)}
    by_hash = pl.col("key").hash().alias("hash")
    for day, files in groupby(journal.files("predictions", name), day_in):
        parts = journal.scan(
            outcomes.get(day, []), _OUTCOMES.names(), lambda _, own: pl.DataFrame(own).select(by_hash, "time", "event")
        )
        known = pl.concat(
            [_OUTCOMES.to_frame().select(by_hash, "time", "event"), *(own for some in parts for own in some)]
        )
        for some in journal.scan(list(files), ["key", "time", *columns], shape):
            rows = pl.concat(some, how="vertical_relaxed").with_columns(by_hash)
            near = known.filter(pl.col("time").is_between(rows["time"].min(), rows["time"].max()))
            rows = rows.join(
                near.unique(["hash", "time"], keep="last"), on=["hash", "time"], how="left", maintain_order="left"
            )
            # Of a key's rows in one request, the last counts.
            yield rows.with_columns(event=pl.when(pl.struct("hash", "time").is_last_distinct()).then("event")).drop(
                "hash"
            )


def train_on_journal(journal: Journal, name: str, given: Mapping[str, Any], context: Context) -> Trained:
    """Train on the rows that have an outcome and all the live version's features."""
    if (live := context.live) is None:
        raise InvalidInputError("source=journal retrains a live version; train on a table first.", "no_live_version")
    inputs, recipe = live.inputs, live.details.report().get("recipe", {})
    wanted, time = inputs.used or inputs.entries[: bool(inputs.vector)], given.get("time", recipe.get("time"))
    types = dict.fromkeys(inputs.numbers, pl.Float64) | dict.fromkeys(inputs.texts, pl.String)

    def with_features(_: str, table: Any) -> pl.DataFrame | None:
        rows = pl.DataFrame(table)
        has = dict(rows["features"].struct.schema) if wanted and rows["features"].dtype == pl.Struct else {}
        if not all(own in has and has[own] == types.get(own, has[own]) for own in wanted):
            return None
        return rows.with_columns(
            features=pl.struct(pl.col("features").struct.field(own) for own in wanted) if wanted else None
        )

    with TemporaryFile() as file:
        writer = None
        for rows in predictions_with_outcomes(journal, name, ["predicts", "features"], with_features):
            if len(rows := rows.filter(_is_about(live)).drop_nulls("event").with_columns(_turned("event", live))):
                columns = {
                    own: rows["features"].struct[own]
                    if own in wanted
                    else pl.Series([None] * len(rows), dtype=pl.Float64)
                    for own in inputs.entries
                }
                columns |= {time: rows["time"]} if time and time not in wanted else {}
                columns[live.record.target] = pl.Series(live.classes, strict=False).gather(rows["event"].cast(pl.UInt8))
                table = pl.DataFrame(columns).to_arrow(compat_level=pl.CompatLevel.oldest())
                (writer := writer or pq.ParquetWriter(pa.PythonFile(file, "w"), table.schema)).write_table(table)
        if writer is None:
            raise InvalidInputError(
                "No row of the journal has both an outcome and all of the live version's features.", "no_outcomes"
            )
        writer.close()
        cleared = {option: "" for option in _NOT_IN_THE_JOURNAL if recipe.get(option)}
        return train(file, None, {**cleared, "target": live.record.target, **given, "source": None}, context)
