"""logitd's own `predict_proba`, `classify` and `explain`."""

import io
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from logitd.errors import InvalidInputError
from logitd.model.batch import Batch, Decoded, Scores, score_options
from logitd.server.http import negotiation
from logitd.server.http.messages import JSON, Reply, encode, spooled
from logitd.server.http.multipart import unpacked
from logitd.server.protocols.request import ScoringRequest, Served
from logitd.tables.formats import ARROW, NPY
from logitd.tables.formats.json_text import is_json
from logitd.tables.named_rows import Cell, read_named_rows
from logitd.tables.records import Records
from logitd.tables.table import Table

Action = Literal["predict_proba", "classify", "explain"]
_CELLS_AT_A_TIME = 100_000
_MANY_ROWS_BYTES = 2**13
# Other options may need the cells as they were written.
_OPTIONS_OF_A_BLOCK = {"threshold", "strict", "version"}


class _LoneRow(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    features: dict[str, Cell] | list[Cell]


_parse_lone_row = msgspec.json.Decoder(_LoneRow).decode


def respond(action: Action, request: ScoringRequest) -> Reply:
    """Score a body in any format, and answer in the one that `Accept` asks for."""
    media, query = negotiation.negotiate(request.call.headers.get(b"accept", b"")), request.call.query()
    if action == "explain":
        request.explains = True
    elif media == negotiation.JSON and (reply := _reply_to_lone_row(action, request, query)):
        return reply
    rows = _read_at_once(request, query) if request.in_server else None
    if media != negotiation.JSON or request.explains:
        _leave_heavy_reply(action, request, media, is_arrow=isinstance(rows, Table))
    if rows is not None:
        scores = request.score(batch := request.batch(query), [rows])
    elif request.in_server and (content := _plain_request(request)) is not None:
        batch = request.batch(query)
        scores = _score_records(request, batch, batch.records(content, json_wins=True))
    else:
        batch, scores = _score_file(request)
    if media == negotiation.JSON:
        return _json_reply(action, request, batch, scores)
    headers = [request.served.header, (b"logitd-threshold", repr(batch.threshold).encode())]
    return negotiation.table_reply(media, _columns(action, media, batch, scores), batch.warnings(), headers)


def _leave_heavy_reply(action: Action, request: ScoringRequest, media: str, *, is_arrow: bool) -> None:
    is_light_arrow = is_arrow and action == "predict_proba" and media != negotiation.CSV
    is_light = media in (negotiation.JSON, negotiation.NPY) or is_light_arrow
    if not is_light or (request.explains and not request.served.can_explain_at_once):
        request.leave_to_child()


def _read_at_once(request: ScoringRequest, query: dict[str, Any]) -> Table | Decoded | None:
    """Read Arrow's floats, or many rows by name, straight into a block of numbers."""
    body = request.body
    if not isinstance(body, bytes) or (query and not query.keys() <= _OPTIONS_OF_A_BLOCK):
        return None
    if body.startswith(ARROW):
        from logitd.tables.formats.arrow import plain_floats

        return plain_floats(body)
    if len(body) < _MANY_ROWS_BYTES:
        return None
    model = request.served.model
    rows = None if model.record.missing else read_named_rows(body, model.inputs)
    return rows and Decoded(rows, model.inputs)


def _reply_to_lone_row(action: Action, request: ScoringRequest, query: dict[str, Any]) -> Reply | None:
    """Answer the commonest request of all, one ordinary row with nothing beside it, without a `Batch`."""
    body = request.body
    if not isinstance(body, bytes) or len(body) > _MANY_ROWS_BYTES or "on_error" in query:
        return None
    try:
        row = _parse_lone_row(body).features
    except ValueError:
        return None
    if (probability := request.score_alone(row, options := score_options(query))) is None:
        return None
    reply = _heading(action, served := request.served, threshold := served.model.threshold_under(options))
    reply["probability"] = probability
    if action == "classify":
        reply["label"] = served.model.classes[probability > threshold]
    return Reply(200, encode(reply), [JSON, served.header])


def _plain_request(request: ScoringRequest) -> Any:
    """Parse a body that is surely one JSON document, and no row of JSON Lines."""
    if not (isinstance(body := request.body, bytes) and is_json(body)):
        return None
    try:
        content = request.json(body)
    except InvalidInputError:
        if b"\n" not in body and body.isascii():
            raise
        return None
    return content if type(content) is not dict or "features" in content or "instances" in content else None


def _score_records(request: ScoringRequest, batch: Batch, source: Records) -> Scores:
    if (probability := request.score_if_alone(source, batch.options)) is None:
        return request.score(batch, [source])
    return batch.alone(probability)


def _score_file(request: ScoringRequest) -> tuple[Batch, Scores]:
    body, content_type = request.body, request.call.header(b"content-type")
    if isinstance(body, bytes):
        # An array of floats is neither parsed nor inflated.
        if not (body.startswith(NPY) and b"{'descr': '<f" in body[:32]):
            request.leave_to_child()
        # A single row of JSON Lines is told from a request by its line end.
        body = io.BytesIO(body + b"\n" * (("ndjson" in content_type or "jsonl" in content_type) and is_json(body)))
    with unpacked(body, content_type, request.call.query()) as (file, options):
        batch = request.batch(options)
        return batch, request.score(batch, batch.sources(file, request.reading(batch), json_wins=True))


def _heading(action: Action, served: Served, threshold: float) -> dict[str, Any]:
    heading = {"model": served.name, "version": served.version, "positive_class": served.model.classes[1]}
    return heading if action == "predict_proba" else heading | {"threshold": threshold}


def _json_reply(action: Action, request: ScoringRequest, batch: Batch, scores: Scores) -> Reply:
    served, single, (probabilities, explanations, kept) = request.served, batch.is_single, scores
    reply = _heading(action, served, batch.threshold)
    if explanations is not None:
        reply |= (served.model.explainer.described(explanations)[0] or {"probability": None}) if single else {}
    elif single:
        reply["probability"] = probabilities.item()
        if action == "classify":
            reply["label"] = batch.labels(probabilities).item()
    else:
        reply["probabilities"] = probabilities
        if action == "classify":
            reply["labels"] = batch.labels(probabilities)
    if kept:
        reply["keep"] = {name: cells[0] for name, cells in kept.items()} if single else kept
    if batch.options.on_error == "null":
        reply["errors"] = batch.errors
    if warnings := batch.warnings():
        reply["warnings"] = warnings
    if single or (explanations is None and request.in_server):
        return Reply(200, encode(reply), [JSON, served.header])
    slices = _in_slices(reply, batch, scores)
    return Reply(200, b"".join(slices) if request.in_server else spooled(slices), [JSON, served.header])


def _in_slices(reply: dict[str, Any], batch: Batch, scores: Scores) -> Iterator[bytes]:
    """As Python's objects and as text, a list takes many times the space of its numbers."""
    lists: dict[str, Any] = {key: reply.pop(key) for key in ("probabilities", "labels", "errors") if key in reply}
    yield encode(reply)[:-1]
    explainer = None if scores.explanations is None else batch.model.explainer
    step = _CELLS_AT_A_TIME // (explainer.width if explainer else 1) + 1
    lists |= {"explanations": scores.explanations} if explainer else {}
    for key, cells in lists.items():
        yield b',"%s":[' % key.encode()
        for first in range(0, len(cells), step):
            part = cells[first : first + step]
            yield (
                b"," * bool(first) + encode(explainer.described(part) if explainer and key != "errors" else part)[1:-1]
            )
        yield b"]"
    yield b"}"


def _columns(action: Action, media: str, batch: Batch, scores: Scores) -> list[tuple[str, Any]]:
    probabilities, explanations, kept = scores
    columns: list[tuple[str, Any]] = [("probability", probabilities)]
    if explanations is not None:
        explainer = batch.model.explainer
        columns = [*zip(explainer.columns, explanations.T, strict=False), *explainer.reasons_and_points(explanations)]
    elif action == "classify":
        columns.append(("label", batch.labels(probabilities)))
    if media != negotiation.NPY:
        errors = [("error", batch.reasons(0, batch.height))] if batch.options.on_error == "null" else []
        return [*kept.items(), *columns, *errors]
    if kept or explanations is not None:
        raise negotiation.refuse_for_npy("kept columns" if kept else "explanations")
    return columns
