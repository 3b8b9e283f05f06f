"""The Open Inference Protocol, version 2, over REST, as Triton, KServe and MLServer speak it."""

import os
from functools import partial
from importlib.metadata import version
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitd.errors import InvalidInputError, listed, quoted
from logitd.options import ProtocolOptions
from logitd.server.call import JSON, Call, Reply, encode, json_reply
from logitd.server.describe import About
from logitd.server.protocols.common import Error, Exchange, Scores, answer, error_reply, named_columns, served_at
from logitd.server.protocols.schemas import InferenceReply, InferenceRequest
from logitd.server.protocols.tensors import Tensor, datatype_of, parameters_of, read_tensors, write_tensor
from logitd.server.routing import Routes
from logitd.server.service import Service
from logitd.tables.records import read_records
from logitd.tables.rows import Rows, Wanted
from logitd.tables.spelling import loose

routes = Routes()
_MODEL = ("/v2/models/{name}", "/v2/models/{name}/versions/{version}")
_LENGTH = b"inference-header-content-length"
_OUTPUTS = ("predict", "predict_proba", "probability", "output-0")
_about = partial(About, replies={200: dict[str, Any]}, error=Error)
_ids = count(int.from_bytes(os.urandom(6)))


def _respond(exchange: Exchange) -> Reply:
    body, length = exchange.body, exchange.call.headers.get(_LENGTH)
    if length is not None and not (length.isdigit() and len(length) < 12 and int(length) <= len(body)):
        raise InvalidInputError(
            "Inference-Header-Content-Length must be the length of the JSON that the body begins with."
        )
    split = len(body) if length is None else int(length)
    request = exchange.json(body[:split])
    if type(request) is not dict:
        raise InvalidInputError('The JSON must be an object with "inputs".')
    parameters, served = parameters_of(request), exchange.served
    asked = _asked_outputs(request.get("outputs"), parameters.get("binary_data_output"))
    tensors = read_tensors(request.get("inputs"), memoryview(body)[split:])
    scores = exchange.score(_rows(tensors, served.model.schema.wanted), parameters)
    default = "output-0" if exchange.service.settings.kserve_outputs else scores.method
    written = [write_tensor(name or default, _output(name or default, scores), binary=binary) for name, binary in asked]
    head = encode(
        {
            "model_name": served.name,
            "model_version": str(served.version),
            "id": str(request.get("id") or f"{os.getpid():x}-{next(_ids):x}"),
            "outputs": [described for described, _ in written],
        }
    )
    if not any(binary for _, binary in asked):
        return Reply(200, head, [JSON, *scores.headers])
    framing = [(b"content-type", b"application/octet-stream"), (_LENGTH, b"%d" % len(head))]
    return Reply(200, b"".join([head, *(raw for _, raw in written)]), framing + scores.headers)


def _asked_outputs(outputs: Any, binary: Any) -> list[tuple[str | None, bool]]:
    if not outputs:
        return [(None, bool(binary))]
    if type(outputs) is not list or len(outputs) > 2 * len(_OUTPUTS) or not all(type(o) is dict for o in outputs):
        raise InvalidInputError(f'"outputs" must be a few objects, each with a name among {listed(_OUTPUTS)}.')
    for output in outputs:
        if output.get("name") not in _OUTPUTS:
            raise InvalidInputError(f"There is no output {quoted(output.get('name'))}; choose from {listed(_OUTPUTS)}.")
    return [(output["name"], bool(parameters_of(output).get("binary_data", binary))) for output in outputs]


def _output(name: str, scores: Scores) -> NDArray[Any]:
    if name == "predict":
        return scores.labels()[:, None]
    if name == "predict_proba":
        return scores.by_class()
    return scores.probabilities if name == "probability" else scores.predictions()


def _rows(tensors: list[Tensor], wanted: Wanted) -> Rows:
    name, shape, values = tensors[0]
    is_column = shape[1:] in ([], [1])
    if len(tensors) > 1 or (is_column and len(wanted.used) == 1 and loose(name) == loose(wanted.used[0])):
        columns = {tensor.name: tensor.values for tensor in tensors if tensor.shape[1:] in ([], [1])}
        if len(columns) < len(tensors):
            raise InvalidInputError("Of several inputs, each must be one column, with a name of its own.")
        return named_columns(columns, wanted)
    width = shape[1] if len(shape) == 2 else 1 if len(wanted.entries) == 1 else max(len(values), 1)
    if isinstance(values, np.ndarray):
        return read_records(values.reshape(-1, width), wanted)  # type: ignore[arg-type]
    return read_records([values[at : at + width] for at in range(0, len(values), width)], wanted)


routes.add(
    "POST",
    tuple(f"{path}/infer" for path in _MODEL),
    "score",
    About(
        "Score rows",
        {200: InferenceReply},
        ProtocolOptions,
        InferenceRequest,
        False,
        ["application/octet-stream"],
        Error,
    ),
    refuse=error_reply,
    scores=True,
)(partial(answer, _respond))


@routes.add("GET", "/v2", "open", _about("The server's name and extensions"), refuse=error_reply)
async def _server(service: Service, call: Call) -> Reply:
    return json_reply({"name": "logitd", "version": version("logitd"), "extensions": ["binary_tensor_data"]})


@routes.add("GET", "/v2/health/live", "open", _about("Whether the server is alive"), refuse=error_reply)
async def _live(service: Service, call: Call) -> Reply:
    return json_reply({"live": True})


@routes.add("GET", "/v2/health/ready", "open", _about("Whether the server is ready"), refuse=error_reply)
async def _ready(service: Service, call: Call) -> Reply:
    service.require_ready()
    return json_reply({"ready": True})


@routes.add(
    "GET", tuple(f"{path}/ready" for path in _MODEL), "open", _about("Whether a model is ready"), refuse=error_reply
)
async def _model_ready(service: Service, call: Call) -> Reply:
    return json_reply({"name": (await served_at(service, call)).name, "ready": True})


@routes.add("GET", _MODEL, "score", _about("A model's inputs and outputs"), refuse=error_reply)
async def _metadata(service: Service, call: Call) -> Reply:
    served = await served_at(service, call)
    schema, labels = served.model.schema, datatype_of(served.model.labels(np.zeros(1), 0.5))
    inputs = [(name, "BYTES" if name in schema.wanted.texts else "FP64", [-1, 1]) for name in schema.own_names]
    if len(schema.numbers) == len(schema.features):
        inputs = [("input-0", "FP64", [-1, len(inputs)])]
    outputs = [("predict", labels, [-1, 1]), ("predict_proba", "FP64", [-1, 2]), ("probability", "FP64", [-1])]
    versions = (await service.catalog.entry(served.name)).history.versions
    described = {
        key: [dict(zip(("name", "datatype", "shape"), tensor, strict=True)) for tensor in tensors]
        for key, tensors in (("inputs", inputs), ("outputs", outputs))
    }
    return json_reply({"name": served.name, "versions": list(map(str, versions)), "platform": "logitd", **described})
