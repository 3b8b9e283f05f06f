"""`/invocations` and `/ping`, as MLflow, SageMaker and Vertex AI call them."""

import io
import re
from functools import partial
from importlib.metadata import version
from typing import Any

from typing_extensions import TypedDict

from logitd.errors import InvalidInputError, listed
from logitd.options import ProtocolOptions, ReadOptions
from logitd.server import formats
from logitd.server.call import Call, Reply, json_reply
from logitd.server.describe import About
from logitd.server.problems import Problem, problem_headers
from logitd.server.protocols.common import Exchange, Scores, answer, named_rows, rows_of, status_of
from logitd.server.protocols.schemas import Instances, Predictions
from logitd.server.routing import Routes
from logitd.server.service import Service
from logitd.settings import Settings
from logitd.tables.json_text import Document, is_json
from logitd.tables.reader import read_data
from logitd.tables.reading import Reading
from logitd.tables.rows import Rows, Wanted

_KEYS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_CODES = {401: "UNAUTHENTICATED", 404: "RESOURCE_DOES_NOT_EXIST", 500: "INTERNAL_ERROR", 503: "TEMPORARILY_UNAVAILABLE"}
_TEXT = (b"content-type", b"text/plain; charset=utf-8")


class MlflowError(TypedDict):
    """What is wrong, where, and what to do."""

    error_code: str
    message: str


def _refuse(problem: Problem) -> Reply:
    code = "INVALID_PARAMETER_VALUE" if "errors" in problem else _CODES.get(problem["status"], "BAD_REQUEST")
    return json_reply({"error_code": code, "message": problem["detail"]}, status_of(problem), problem_headers(problem))


def _respond(exchange: Exchange) -> Reply:
    """An object or a table with a header gets `predictions`; bare rows get a bare array, as on SageMaker."""
    wanted, service = exchange.served.model.schema.wanted, exchange.service
    header = exchange.call.header(b"x-amzn-sagemaker-custom-attributes")
    attributes = dict(re.findall(r"(\w+)\s*=\s*([^,;&\s]*)", header[:1024])) if header else None
    if is_json(exchange.body):
        source: Any = Document(exchange.json())
    else:
        reading = Reading(ReadOptions(), service.settings.max_json_depth, service.score_limit, wanted)
        source = read_data(io.BytesIO(exchange.body), reading)
    if not isinstance(source, Document):
        with source.naming_lines():
            scores, bare = exchange.score(source.select(wanted), attributes), not source.has_header
    elif isinstance(content := source.content, dict):
        parameters = (attributes, content.get("params"), content.get("parameters"))
        scores, bare = exchange.score(_rows(content, wanted), *parameters), False
    else:
        scores, bare = exchange.score(rows_of(content, wanted), attributes), True
    return (
        _bare(scores, exchange.call)
        if bare
        else json_reply({"predictions": scores.predictions()}, headers=scores.headers)
    )


def _rows(content: dict[str, Any], wanted: Wanted) -> Rows:
    keys = [key for key in _KEYS if key in content]
    if len(keys) != 1:
        raise InvalidInputError(
            f"The JSON must hold exactly one of {listed(_KEYS)}; its keys are {listed(list(content)) or 'none'}."
        )
    data = content[keys[0]]
    if keys[0] != "dataframe_split":
        return rows_of(data, wanted)
    names = data.get("columns") or [] if isinstance(data, dict) else None
    if not (isinstance(names, list) and isinstance(data.get("data"), list)):
        raise InvalidInputError('dataframe_split must be as {"columns": ["a", "b"], "data": [[1, 2]]}.')
    # pandas numbers the columns of a frame that was given no names.
    if not names or (names[0] == 0 and names == list(range(len(names)))):
        return rows_of(data["data"], wanted)
    return named_rows(list(map(str, names)), data["data"], wanted)


def _bare(scores: Scores, call: Call) -> Reply:
    media, predictions = formats.negotiate(call.headers.get(b"accept", b"")), scores.predictions()
    if media == formats.JSON:
        return json_reply(predictions, headers=scores.headers)
    whole = predictions.ndim == 1 or media == formats.NPY
    columns = (
        [("prediction", predictions)] if whole else list(zip(("negative", "positive"), predictions.T, strict=True))
    )
    reply = formats.table_reply(media, columns, [], scores.headers)
    return reply._replace(body=reply.body.partition(b"\n")[2]) if media == formats.CSV else reply


async def _ping(service: Service, call: Call) -> Reply:
    service.require_ready()
    return Reply(200, b"\n", [_TEXT])


async def _version(service: Service, call: Call) -> Reply:
    return Reply(200, version("logitd").encode(), [_TEXT])


def routes(settings: Settings) -> Routes:
    """Return the routes, with those that Vertex AI names."""
    table, as_text = Routes(), partial(About, replies={200: None}, other_media=["text/plain"], error=MlflowError)
    scoring = ("/invocations", "/models/{name}/invocations", *filter(None, [settings.predict_route]))
    about = About(
        "Score rows", {200: Predictions | list[Any]}, ProtocolOptions, Instances, True, formats.TABLE_MEDIA, MlflowError
    )
    table.add("POST", scoring, "score", about, refuse=_refuse, scores=True)(partial(answer, _respond))
    probes = ("/ping", "/health", *filter(None, [settings.health_route]))
    table.add("GET", probes, "open", as_text("Whether the server is ready"), refuse=_refuse)(_ping)
    table.add("GET", "/version", "open", as_text("The version of logitd"), refuse=_refuse)(_version)
    return table
