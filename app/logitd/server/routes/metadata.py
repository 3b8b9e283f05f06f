"""What other servers' clients ask besides scores: whether the server and a model are ready, and what a model takes."""

from importlib.metadata import version

from fastapi import Response
from fastapi.responses import PlainTextResponse

from logitd.server.protocols.tensors import datatype_of
from logitd.server.refusals import kserve_reply, mlflow_reply
from logitd.server.routes.routing import CallDep, ServiceDep, add_at, json_response, router
from logitd.server.scoring import versioned

MLFLOW, V1, V2 = "MLflow, SageMaker and Vertex AI", "V1 protocol", "Open Inference Protocol"
_mlflow = router(MLFLOW, "open", mlflow_reply)
_v1, _v1_guarded = router(V1, "open", kserve_reply), router(V1, "score", kserve_reply)
_v2, _v2_guarded = router(V2, "open", kserve_reply), router(V2, "score", kserve_reply)
OPEN, GUARDED = [_mlflow, _v1, _v2], [_v1_guarded, _v2_guarded]


@add_at(_mlflow, "GET", ("/ping", "/health"), response_class=PlainTextResponse)
async def ping(service: ServiceDep) -> str:
    """Whether the server is ready."""
    service.require_ready()
    return "\n"


@_mlflow.get("/version", response_class=PlainTextResponse)
async def server_version() -> str:
    """The version of logitd."""
    return version("logitd")


@_v1_guarded.get("/v1/models")
async def live_models(service: ServiceDep, call: CallDep) -> Response:
    """The models that are live."""
    entries = await service.catalog.up_to_date()
    return json_response(
        {"models": sorted(name for name, entry in entries.items() if entry.live and call.caller.may_use(name))}
    )


@add_at(_v1, "GET", versioned("v1"))
async def model_status(service: ServiceDep, call: CallDep) -> Response:
    """Whether a model is ready."""
    service.access.probe(call, service.name(call))
    served = await service.served(call, call.version())
    status = {"version": str(served.version), "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    return json_response({"name": served.name, "ready": True, "model_version_status": [status]})


@_v2.get("/v2")
async def server_metadata() -> Response:
    """The server's name and extensions."""
    extensions = ["binary_tensor_data", "classification"]
    return json_response({"name": "logitd", "version": version("logitd"), "extensions": extensions})


@_v2.get("/v2/health/live")
async def server_live() -> Response:
    """Whether the server is alive."""
    return json_response({"live": True})


@_v2.get("/v2/health/ready")
async def server_ready(service: ServiceDep) -> Response:
    """Whether the server is ready."""
    service.require_ready()
    return json_response({"ready": True})


@add_at(_v2, "GET", versioned("v2", "/ready"))
async def model_ready(service: ServiceDep, call: CallDep) -> Response:
    """Whether a model is ready."""
    service.access.probe(call, service.name(call))
    return json_response({"name": (await service.served(call, call.version())).name, "ready": True})


@add_at(_v2_guarded, "GET", versioned("v2"))
async def model_metadata(service: ServiceDep, call: CallDep) -> Response:
    """A model's inputs and outputs."""
    served = await service.served(call, call.version())
    schema, labels = served.model.schema, datatype_of(served.model.labels)
    types = dict.fromkeys(schema.inputs.numbers, "FP64") | dict.fromkeys(schema.inputs.texts, "BYTES")
    inputs = [(name, types[name], [-1, 1]) for name in schema.inputs.entries if name in types]
    if len(schema.numbers) == len(schema.features) or schema.inputs.vector:
        inputs = [("input-0", "FP64", [-1, schema.inputs.vector or len(inputs)])]
    outputs = [("predict", labels, [-1, 1]), ("predict_proba", "FP64", [-1, 2]), ("probability", "FP64", [-1])]
    versions = (await service.catalog.entry(served.name)).history.versions
    described = {
        key: [dict(zip(("name", "datatype", "shape"), tensor, strict=True)) for tensor in tensors]
        for key, tensors in (("inputs", inputs), ("outputs", outputs))
    }
    return json_response({"name": served.name, "versions": list(map(str, versions)), "platform": "logitd", **described})
