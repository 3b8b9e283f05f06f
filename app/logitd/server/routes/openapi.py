"""OpenAPI that suits generators of clients: for the whole server, and for one model with its own rows."""

import copy
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from fastapi.openapi.utils import get_openapi

from logitd.model.model import Model
from logitd.model.report import FeatureReport, describe_features
from logitd.server.protocols.request import Served
from logitd.server.routes.routing import SCHEMAS
from logitd.tables.spelling import is_numeral

_REF = "#/components/schemas/"
_ACTIONS = ("predict_proba", "classify", "explain")
_NUMBERS = {"type": "array", "items": {"type": "number"}}
_VECTOR = {
    "type": "object",
    "properties": {"indices": {"type": "array", "items": {"type": "integer"}}, "values": _NUMBERS},
    "required": ["indices", "values"],
}


def of_server(routes: list[Any], prefix: str) -> dict[str, Any]:
    """Describe FastAPI's routes. An operation goes by its handler, and by what its path adds to the first one's."""
    taken: set[str] = set()
    for route in sorted(routes, key=lambda route: ("{name}" not in route.path, len(route.path))):
        suffix = "_of_version" if "{version}" in route.path else "_default" if route.path.count("/") == 1 else "_alias"
        route.operation_id = next(own for own in (route.name, route.name + suffix, route.unique_id) if own not in taken)
        taken.add(route.operation_id)
    servers = [{"url": prefix}] if prefix else None
    document = get_openapi(
        title="logitd", version=version("logitd"), routes=routes, servers=servers, separate_input_output_schemas=False
    )
    document["components"]["schemas"] |= SCHEMAS
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        for parameter in operation.get("parameters", ()):
            parameter["schema"] = _given(parameter["schema"])
    for schema in document["components"]["schemas"].values():
        for own in schema.get("properties", {}).values():
            # Generators make a class of each title, and take a property with a default for one that is always there.
            own.pop("title", None)
            own.pop("default", None)
    return document


def _given(schema: dict[str, Any]) -> dict[str, Any]:
    """A query has no null. And Swagger UI would send a default that it is shown, replacing an inherited option."""
    kept = {key: value for key, value in schema.items() if key not in ("default", "title", "anyOf")}
    choices = [own for own in schema.get("anyOf", ()) if own != {"type": "null"}]
    return kept | ({"anyOf": choices} if choices[1:] else choices[0] if choices else {})


def row_schema(model: Model) -> dict[str, Any]:
    """Describe a row by name. Other columns are ignored, and so are not forbidden."""
    if model.inputs.vector:
        return {"title": "Row", **_VECTOR}
    features = describe_features(model.record.features)
    closed = {own.name for own in model.schema.categories if own.unseen == "refuse"}
    return {
        "title": "Row",
        "type": "object",
        "properties": {own["name"]: _cell(own, is_closed=own["name"] in closed) for own in features},
        "required": [own["name"] for own in features if own["used"]],
    }


def _cell(feature: FeatureReport, *, is_closed: bool) -> dict[str, Any]:
    if not feature["used"]:
        return {"description": "It has no effect."}
    levels, nulls = feature.get("levels", []), [{"type": "null"}] * feature["nullable"]
    choices: list[dict[str, Any]] = [{"type": "number"} if feature["type"] == "number" else {"type": "string"}]
    if is_closed:
        choices[0]["enum"] = levels
    if feature["type"] == "tags":
        choices.append({"type": "array", "items": {"type": "string"}})
    elif sorted(levels) == ["false", "true"]:
        choices.append({"type": "boolean"})
    elif feature["type"] == "category" and all(map(is_numeral, levels)):
        choices.append({"type": "number"})
    return {"anyOf": choices + nulls} if choices[1:] or nulls else choices[0]


def of_model(whole: dict[str, Any], served: Served) -> dict[str, Any]:
    """Cut the server's document down to one model's own scoring routes."""
    schemas, paths = copy.deepcopy(whole["components"]["schemas"]), {}
    schemas["Row"], row = row_schema(served.model), {"$ref": f"{_REF}Row"}
    schemas["RowsRequest"]["properties"] |= {"features": row, "instances": {"type": "array", "items": row}}
    schemas["Labels"]["properties"]["label"] = {"enum": [*served.model.classes, None]}
    for action in _ACTIONS:
        operation = copy.deepcopy(whole["paths"][f"/models/{{name}}/{action}"]["post"])
        operation["parameters"] = [own for own in operation["parameters"] if own["name"] in ("version", "key")]
        operation["requestBody"]["content"] = {"application/json": {"schema": {"$ref": f"{_REF}RowsRequest"}}}
        paths[f"/models/{served.name}/{action}"] = {"post": operation}
    # A problem holds a report only when a new version is held.
    del schemas["ProblemDetails"]["properties"]["report"]
    used = set[str]()
    while more := set(_references([paths, *(schemas[name] for name in used)])) - used:
        used |= more
    components = whole["components"] | {"schemas": {name: schemas[name] for name in sorted(used)}}
    return whole | {
        "info": {"title": f"logitd: {served.name}", "version": served.version_text},
        "paths": paths,
        "components": components,
    }


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(reference := value.get("$ref"), str):
        yield reference.removeprefix(_REF)
    for own in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _references(own)
