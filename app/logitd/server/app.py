"""The application: scoring from its fixed table, and everything else by FastAPI."""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import empty_receive
from starlette.types import ASGIApp, Receive, Scope, Send

from logitd.errors import InvalidInputError, InvalidOptionError, quoted
from logitd.server.access import Access
from logitd.server.http.messages import Call, Headers, Reply
from logitd.server.process import logs
from logitd.server.process.shared import Shared
from logitd.server.refusals import kserve_reply, mlflow_reply, problem, problem_of, problem_reply
from logitd.server.routes import metadata, monitoring, openapi, probes, releases, uploads
from logitd.server.routes.pages import PAGES, add_pages
from logitd.server.routes.routing import response_of, router
from logitd.server.scoring import PROTOCOLS, Match, ScoringRoutes
from logitd.server.service import Service
from logitd.settings import Settings

ADMIN = [uploads.routes, releases.routes, monitoring.routes]
_GUARDED = [*ADMIN, releases.for_callers, probes.for_callers, *metadata.GUARDED]
_EXPOSED = ["Logitd-Version", "Logitd-Threshold", "Logitd-Warnings", "X-Request-Id", "Location", "Retry-After"]
_OPEN = [probes.routes, *metadata.OPEN]


class App(FastAPI):
    """Routing and FastAPI's layers would cost more than scoring a row does, so a scoring request never enters them."""

    def __init__(self, service: Service) -> None:
        super().__init__(title="logitd", docs_url=None, redoc_url=None, lifespan=lambda _: service.running())
        self.state.service = self.service = service
        self.scoring = ScoringRoutes(service)
        self.routers = [*_OPEN, *_GUARDED, *_vertex_routes(service.settings, self.scoring)]
        self.router.routes += [route for routes in self.routers for route in routes.routes]
        add_pages(self)
        self.add_exception_handler(HTTPException, self._no_such_route)
        # Starlette's redirects are absolute, and would lose a proxy's scheme and prefix.
        self.router.redirect_slashes = False
        prefix, paths = (
            service.settings.prefix,
            [*self.scoring.templates, *(getattr(route, "path", "") for route in self.routes)],
        )
        self._prefix = "" if any(f"{path}/".startswith(f"{prefix}/") for path in paths) else f"{prefix}/"
        """What a proxy may have left in front of a path, unless a route of ours begins so too."""
        self._outermost: ASGIApp = self._dispatch
        if origins := service.settings.origins:
            self._outermost = CORSMiddleware(self._dispatch, origins, ["*"], ["*"], expose_headers=_EXPOSED)
        self._has_cors = bool(origins)
        self._scoring_route = lru_cache(maxsize=4096)(self._find_scoring_route)

    def _find_scoring_route(self, path: bytes) -> Match | None:
        return None if b"%" in path else self.scoring.match(self._own(path.decode("latin-1")))

    def _own(self, path: str) -> str:
        return path[len(self._prefix) - 1 :] if self._prefix and path.startswith(self._prefix) else path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "path" in scope:
            scope["path"] = self._own(scope["path"])
        await self._outermost(scope, receive, send)

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or (match := self.scoring.match(scope["path"])) is None:
            await super().__call__(scope, receive, send)
            return
        call, started = Call(scope, receive, match.parameters), time.perf_counter()
        logs.context.set(call.log_fields())
        try:
            reply = self.service.recorded(match.template, "POST", call, await self.scoring.answer(match, call), started)
        except Exception as error:
            reply = self._refused(match, call, error, started)
        await reply.send(send)

    def answer_at_once(self, address: bytes, headers: Headers, body: bytes) -> Reply | None:
        """Reply to a whole POST to a scoring path, if that takes no waiting."""
        path, _, query = address.partition(b"?")
        if (match := self._scoring_route(path)) is None:
            return None
        started = time.perf_counter()
        call = Call({"headers": headers, "query_string": query}, empty_receive, match.parameters)
        if self._has_cors and b"origin" in call.headers:  # a browser's, which the middleware must see
            return None
        try:
            reply = self.scoring.answer_at_once(match, call, body)
            return reply and self.service.recorded(match.template, "POST", call, reply, started)
        except Exception as error:
            return self._refused(match, call, error, started)

    def _refused(self, match: Match, call: Call, error: Exception, started: float) -> Reply:
        return self.service.recorded(
            match.template, "POST", call, PROTOCOLS[match.protocol].refuse(problem_of(error)), started
        )

    async def _no_such_route(self, request: Request, _: Exception) -> Response:
        path = request.scope["path"]
        if path.endswith("/") and (path[:-1] in PAGES or request.method in _methods_at(path[:-1], self.routers)):
            query = request.scope["query_string"].decode("latin-1")
            return RedirectResponse(f"../{quote(path.split('/')[-2], safe='')}" + f"?{query}" * bool(query))
        allowed = _methods_at(path, self.routers) | ({"POST"} if self.scoring.match(path) else set())
        status, code = (405, "method_not_allowed") if allowed else (404, "no_such_route")
        refuse = kserve_reply if path.startswith(("/v1/", "/v2/")) else problem_reply
        reply = refuse(
            problem(status, f"There is no route {request.method} at this path; /docs lists the routes.", code)
        )
        reply.headers.extend([(b"allow", ", ".join(sorted(allowed)).encode())] if allowed else [])
        call = Call(request.scope, request.receive, {})
        return response_of(self.service.recorded("unmatched", "other", call, reply, time.perf_counter()))

    def openapi(self) -> dict[str, Any]:
        """Have FastAPI describe the scoring routes along with its own."""
        if self.openapi_schema is None:
            from logitd.server.routes.scoring_docs import scoring_routers

            routers: list[Any] = [*scoring_routers(self.scoring.templates), *self.routers]
            routes = [route.described() for own in routers for route in own.routes]
            self.openapi_schema = openapi.of_server(routes, self.service.settings.prefix)
        return self.openapi_schema


def create_app(settings: Settings, shared: Shared | None = None, access: Access | None = None) -> App:
    """Make the application."""
    return App(Service(settings, shared or Shared.among(1), access or Access.of(settings)))


def _methods_at(path: str, routers: Iterable[APIRouter]) -> set[str]:
    routes: Iterable[Any] = (route for routes in routers for route in routes.routes)
    return {method for route in routes if route.path_regex.match(path) for method in route.methods}


def _vertex_routes(settings: Settings, scoring: ScoringRoutes) -> list[APIRouter]:
    """Vertex AI lets an operator choose two paths. A probe's or a protocol's keeps its meaning; others are refused."""
    predict, health = settings.predict_route, settings.health_route
    routes = router(metadata.MLFLOW, "open", mlflow_reply)
    match = scoring.match(predict or "")
    if match and (PROTOCOLS[match.protocol].refuse is problem_reply or "POST" in _methods_at(predict or "", _GUARDED)):
        raise _taken("PREDICT_ROUTE", predict, "/invocations")
    if health and "GET" in _methods_at(health, _GUARDED):
        raise _taken("HEALTH_ROUTE", health, "/ping")
    if health and "GET" not in _methods_at(health, _OPEN):
        routes.add_api_route(health, metadata.ping, response_class=PlainTextResponse)
    return [routes]


def _taken(name: str, path: str | None, free: str) -> InvalidInputError:
    return InvalidOptionError(
        f"AIP_{name} or LOGITD_{name} is {quoted(path)}, where logitd has a route that Vertex AI cannot use; choose "
        f"another path, such as {free}."
    )
