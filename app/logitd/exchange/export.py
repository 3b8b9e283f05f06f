"""Writes a model in a format of the user's choice."""

import io
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from logitd.errors import InvalidOptionError, needing_extra, quoted
from logitd.exchange.document import sparse_lists, to_document
from logitd.model.model import Model

MEDIA_TYPES = {
    "json": "application/json",
    "onnx": "application/octet-stream",
    "sql": "text/plain; charset=utf-8",
    "csv": "text/csv; charset=utf-8",
}


def export(model: Model, form: str, dialect: str = "postgres") -> bytes:
    """Write `json`, `onnx`, `sql` in a dialect, or as `csv` a scorecard or a wide model's terms."""
    if form in ("onnx", "sql") and (names := [own.name for own in model.schema.sparse] or list(model.schema.dates)):
        raise InvalidOptionError(
            f"format={form} cannot hold text, tags, dates or sparse features, such as {quoted(names[0])}; use json, "
            "or csv for a wide model's terms."
        )
    if form == "csv" and model.record.sparse is not None:
        return _term_table(model)
    if form == "onnx":
        with needing_extra("onnx", "Export to ONNX"):
            from logitd.exchange.onnx import to_onnx
        return to_onnx(model)
    if form == "sql":
        # Importing sqlglot would slow every start of the server.
        from logitd.exchange.sql import to_sql

        return to_sql(model, dialect).encode()
    return _scorecard_table(model) if form == "csv" else to_json(to_document(model)) + b"\n"


def _term_table(model: Model) -> bytes:
    record, listed = model.record, sparse_lists(model).items()
    dense = [("intercept", record.intercept), *((entry.term, entry.estimate) for entry in record.coefficients)]
    columns = [
        ("feature", [*[None] * len(dense), *(name for name, own in listed for _ in own["terms"])]),
        ("term", [*(term for term, _ in dense), *(term for _, own in listed for term in own["terms"])]),
        (
            "estimate",
            [*(value for _, value in dense), *(value for _, own in listed for value in own["estimates"])],
        ),
    ]
    return _csv(columns)


def _scorecard_table(model: Model) -> bytes:
    if not (card := model.details.report().get("scorecard")):
        raise InvalidOptionError(
            "format=csv is for a wide model or a scorecard, and this is not a scorecard; train with scorecard=true."
        )
    rows: list[dict[str, object]] = [{"bin": "base", "points": card["base"]}]
    for own in card["features"]:
        unseen = [{"bin": "unseen", "points": own["unseen_points"]}] if "unseen_points" in own else []
        rows += [{"feature": own["feature"], "iv": own["iv"], **entry} for entry in (*own["bins"], *unseen)]
    names = ("feature", "bin", "low", "high", "rows", "events", "woe", "iv", "points")
    return _csv([(name, [row.get(name) for row in rows]) for name in names])


def _csv(columns: Sequence[tuple[str, Any]]) -> bytes:
    from logitd.tables.write import frame_of, write_csv

    write_csv(frame_of(columns), text := io.BytesIO())
    return text.getvalue()
