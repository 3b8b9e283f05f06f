"""What every FastAPI route shares: who may call it, how it refuses, and that it is counted and logged."""

import time
import warnings
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Path, Query, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.types import Message

from logitd.errors import Limit
from logitd.options import Options, refusal
from logitd.server.http.messages import Call, Headers, Reply, bytes_of, encode, json_reply
from logitd.server.process import logs
from logitd.server.refusals import ProblemDetails, kserve_reply, mlflow_reply, problem_of, problem_reply
from logitd.server.service import Service
from logitd.settings import MODEL_NAME_PATTERN
from logitd.tables.formats.json_text import parse_json

# FastAPI silences this while it builds a body's schema, but the options' schemas are built later, on first use.
warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)

Refuse = Callable[[ProblemDetails], Reply]
_OPTIONS_LIMIT = Limit(2**14, "of a body of options")
_FILE = {"type": "string", "format": "binary"}
_TEXT = {"type": "string"}
_TABLES = {
    "application/octet-stream": {"schema": _FILE},
    "multipart/form-data": {"schema": {"$ref": "#/components/schemas/Upload"}},
}
TAKES_TABLES = {"requestBody": {"required": True, "content": _TABLES}}
"""What OpenAPI says of a route beside its JSON body."""
_ERRORS: dict[Refuse, dict[str, Any]] = {
    problem_reply: {"application/problem+json": {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}},
    kserve_reply: {"application/json": {"schema": {"$ref": "#/components/schemas/ProtocolError"}}},
    mlflow_reply: {"application/json": {"schema": {"$ref": "#/components/schemas/MlflowError"}}},
}
SCHEMAS = {
    "Upload": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]},
    "ProtocolError": {"type": "object", "properties": {"error": _TEXT}},
    "MlflowError": {"type": "object", "properties": {"error_code": _TEXT, "message": _TEXT}},
}
"""Those that no Python class describes."""
_BEARER = HTTPBearer(auto_error=False, scheme_name="token")


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _call(request: Request) -> Call:
    call: Call = request.state.call
    return call


ServiceDep = Annotated[Service, Depends(_service)]
CallDep = Annotated[Call, Depends(_call)]
NoOptions = Annotated[Options, Query()]
# The store checks a name, and explains it better than a pattern would.
Name = Annotated[
    str, Path(json_schema_extra={"pattern": MODEL_NAME_PATTERN}, openapi_examples={"sample": {"value": "default"}})
]
Version = Annotated[int, Path(ge=1, lt=2**63, openapi_examples={"first": {"value": 1}})]


async def _name(name: Name) -> None: ...


async def _version(version: Version) -> None: ...


def add_at(router: APIRouter, method: str, paths: tuple[str, ...], **about: Any) -> Callable[[Any], Any]:
    """Decorate a handler that has several paths, and takes their parameters from the call."""

    def register(handler: Any) -> Any:
        for path in paths:
            parameters = [Depends(own) for part, own in (("{name}", _name), ("{version}", _version)) if part in path]
            router.add_api_route(path, handler, methods=[method], dependencies=parameters, **about)
        return handler

    return register


def response_of(reply: Reply) -> Response:
    """Hand a reply to FastAPI."""
    response = Response(reply.body, reply.status)
    response.raw_headers += reply.headers
    return response


def json_response(content: Any, status: int = 200, headers: Headers | None = None) -> Response:
    """Answer with JSON. FastAPI would check a large report again, and turn its whole numbers into floats."""
    return response_of(json_reply(content, status, headers))


def router(
    tag: str, access: Literal["open", "score", "admin"], refuse: Refuse = problem_reply, *, uploads: bool = False
) -> APIRouter:
    """Make a router. With `uploads`, its routes' bodies are left for a child process to read and validate."""

    class Route(APIRoute):
        """Access is checked first, since FastAPI reads a body before it looks at any dependency."""

        def __init__(self, path: str, endpoint: Callable[..., Any], **about: Any) -> None:
            about["summary"] = about.get("summary") or (endpoint.__doc__ or "").partition("\n")[0].removesuffix(".")
            # The shapes of replies take long to build, and only OpenAPI needs them.
            self.described = partial(APIRoute, path, endpoint, **about)
            about.update(response_model=None, responses={})
            super().__init__(path, endpoint, **about)

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle, takes_options = super().get_route_handler(), self.body_field is not None and not uploads

            async def guarded(request: Request) -> Response:
                service, started, method = await _service(request), time.perf_counter(), request.method
                request.state.call = call = Call(request.scope, request.receive, request.path_params)
                logs.context.set(call.log_fields())
                try:
                    if access != "open":
                        getattr(service.access, access)(call, service.subject(self.path, call))
                    response = await handle(await _with_options(service, call, takes_options=takes_options))
                    reply = Reply(response.status_code, b"", response.raw_headers)
                    service.recorded(
                        self.path, method, call, reply, started, is_write=access == "admin" and method != "GET"
                    )
                    return response
                except Exception as error:
                    cause = refusal(error.errors()[0]) if isinstance(error, RequestValidationError) else error
                    return response_of(service.recorded(self.path, method, call, refuse(problem_of(cause)), started))

            return guarded

    errors: Any = {"default": {"description": "An error", "content": _ERRORS[refuse]}}
    return APIRouter(
        tags=[tag], route_class=Route, responses=errors, dependencies=[Security(_BEARER)] * (access != "open")
    )


async def _with_options(service: Service, call: Call, *, takes_options: bool) -> Request:
    """Give FastAPI a body's options with those of the query, as JSON whatever type curl gave it; or else no body."""
    content, query = b"", call.query()
    if takes_options:
        with await service.bodies.receive(call, _OPTIONS_LIMIT) as body:
            given = parse_json(bytes_of(body.content) or b"null", service.settings.max_json_depth)
        content = encode(query | (given or {}) if isinstance(given, dict | None) else given)

    async def receive() -> Message:
        return {"type": "http.request", "body": content}

    return Request({**call.scope, "headers": [(b"content-type", b"application/json")]}, receive)
