"""`predict_proba`, `classify` and `explain`."""

import asyncio
import io
from functools import partial
from typing import Any, Literal

from logitd.errors import InvalidInputError, listed
from logitd.features.encoder import Findings
from logitd.options import ScoreOptions
from logitd.server import schemas
from logitd.server.bodies import SMALL_BYTES
from logitd.server.call import Call, Reply, json_reply
from logitd.server.catalog import Served
from logitd.server.describe import About
from logitd.server.forms import unpacked
from logitd.server.routing import Routes, at_root_and_by_name
from logitd.server.service import Service
from logitd.tables.json_text import is_json, parse_json
from logitd.tables.reader import Document, Reading, read_file
from logitd.tables.records import column_of, read_records
from logitd.tables.rows import Rows
from logitd.tables.spelling import require_names

Action = Literal["predict_proba", "classify", "explain"]
_DEFAULTS = ScoreOptions()
routes = Routes()


async def _handle(action: Action, service: Service, call: Call) -> Reply:
    body, query = await service.bodies.read(call, service.score_limit), call.query()
    options = ScoreOptions.parse(query) if query else _DEFAULTS
    served = await service.served(call, options.version)
    if len(body) <= SMALL_BYTES and action != "explain" and is_json(body):
        return _from_json(action, served, parse_json(body, service.settings.max_json_depth), query, options)
    return await asyncio.to_thread(_from_file, action, service, served, call, body)


def _from_json(action: Action, served: Served, content: Any, query: dict[str, Any], options: ScoreOptions) -> Reply:
    records, single = content, False
    if type(content) is dict:
        single = "features" in content
        if single == ("instances" in content):
            raise InvalidInputError(
                'The JSON must hold either "features" (one row) or "instances" (many); its keys are '
                f"{listed(list(content)) or 'none'}."
            )
        records = [content.pop("features")] if single else content.pop("instances")
        if "version" in content:
            raise InvalidInputError("The option version belongs in the query.", "invalid_option")
        options = ScoreOptions.parse(query | content) if content else options
    if isinstance(records, dict | str) or not hasattr(records, "__len__"):
        raise InvalidInputError('"instances" must be an array of rows; for one row use "features".')
    wanted = served.model.schema.wanted
    kept = {name: column_of(records, name, wanted) for name in options.keep}
    return _answer(action, served, read_records(records, wanted), options, kept, single=single)


def _from_file(action: Action, service: Service, served: Served, call: Call, body: bytes) -> Reply:
    wanted = served.model.schema.wanted
    with unpacked(io.BytesIO(body), call.header(b"content-type"), call.query()) as (file, query):
        options = ScoreOptions.parse(query)
        source = read_file(file, Reading.of(options, service.settings, wanted))
    if isinstance(source, Document):
        return _from_json(action, served, source.content, query, options)
    with source.naming_lines():
        rows = source.select(wanted)
        kept = dict(
            zip(options.keep, map(source.cells, require_names(options.keep, source.names, "keep")), strict=True)
        )
        return _answer(action, served, rows, options, kept, single=False)


def _answer(
    action: Action, served: Served, rows: Rows, options: ScoreOptions, kept: dict[str, list[Any]], *, single: bool
) -> Reply:
    model, findings = served.model, Findings(options.strict)
    design = model.encoder.encode(rows, findings)
    threshold = model.threshold if options.threshold is None else options.threshold
    reply: dict[str, Any] = {"model": served.name, "version": served.version, "positive_class": model.classes[1]}
    if action != "predict_proba":
        reply["threshold"] = threshold
    if action == "explain":
        explanations = model.explanations(design, threshold)
        reply |= explanations[0] if single else {"explanations": explanations}
    elif single:
        reply["probability"] = probability = model.probabilities(design).item()
        if action == "classify":
            reply["label"] = model.classes[probability > threshold]
    else:
        reply["probabilities"] = probabilities = model.probabilities(design)
        if action == "classify":
            reply["labels"] = model.labels(probabilities, threshold).tolist()
    if kept:
        reply["keep"] = {name: cells[0] for name, cells in kept.items()} if single else kept
    if findings.notices:
        reply["warnings"] = findings.notices
    return json_reply(reply, headers=[served.header])


def _add(action: Action, summary: str, reply: Any) -> None:
    about = About(summary, {200: reply}, ScoreOptions, schemas.ScoringRequest, takes_tables=True)
    routes.add("POST", at_root_and_by_name(action), "score", about, scores=True)(partial(_handle, action))


_add("predict_proba", "The probability of the positive class", schemas.Probabilities)
_add("classify", "The label: positive when the probability is above the threshold", schemas.Labels)
_add("explain", "Why a row got its score", schemas.Explanations)
