"""The scoring routes: a fixed table, matched without FastAPI. Light requests are scored here, heavy ones in a child."""

import asyncio
import io
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import IO, NamedTuple

import numpy as np
from starlette.routing import compile_path

from logitd.errors import StoreError, TooLargeError
from logitd.model.serialising import scoring_files
from logitd.monitoring.observations import Digest
from logitd.server.http.messages import Call, Reply, bytes_of
from logitd.server.jobs.runner import Order
from logitd.server.protocols import mlflow, native, v1, v2
from logitd.server.protocols.request import HeavyError, ScoringRequest, Served
from logitd.server.refusals import ProblemDetails, kserve_reply, mlflow_reply, problem_reply
from logitd.server.service import Service

_LONGEST_SECONDS = 120
_QUICK_BYTES = 2**14
_MODELS_IN_A_CHILD = 8


class Protocol(NamedTuple):
    """A way to be called."""

    paths: tuple[str, ...]
    respond: Callable[[ScoringRequest], Reply]
    refuse: Callable[[ProblemDetails], Reply]


def at_root_and_by_name(action: str) -> tuple[str, str]:
    """Return both paths of an action. At the root it is about the default model."""
    return f"/{action}", f"/models/{{name}}/{action}"


def versioned(prefix: str, suffix: str = "") -> tuple[str, str]:
    """Return another server's paths of a model's live version, and of a given one."""
    return f"/{prefix}/models/{{name}}{suffix}", f"/{prefix}/models/{{name}}/versions/{{version}}{suffix}"


PROTOCOLS = {
    "predict_proba": Protocol(
        at_root_and_by_name("predict_proba"), partial(native.respond, "predict_proba"), problem_reply
    ),
    "classify": Protocol(at_root_and_by_name("classify"), partial(native.respond, "classify"), problem_reply),
    "explain": Protocol(at_root_and_by_name("explain"), partial(native.respond, "explain"), problem_reply),
    "mlflow": Protocol(at_root_and_by_name("invocations"), mlflow.respond, mlflow_reply),
    "v1": Protocol(versioned("v1", ":predict"), v1.respond, kserve_reply),
    "v2": Protocol(versioned("v2", "/infer"), v2.respond, kserve_reply),
}


class Match(NamedTuple):
    """The route that a path belongs to."""

    template: str
    protocol: str
    parameters: Mapping[str, str]


class ScoringRoutes:
    """Matches paths, and answers them."""

    def __init__(self, service: Service) -> None:
        self._service, self._turn = service, asyncio.Lock()
        self.templates = {path: name for name, protocol in PROTOCOLS.items() for path in protocol.paths}
        self._patterns: list[tuple[re.Pattern[str], str]] = [(compile_path(path)[0], path) for path in self.templates]
        self.match = lru_cache(maxsize=4096)(self._match)
        if (extra := service.settings.predict_route) and self._match(extra) is None:
            self.templates[extra] = "mlflow"
            self._patterns.append((compile_path(extra)[0], extra))

    def _match(self, path: str) -> Match | None:
        for pattern, template in self._patterns:
            if found := pattern.match(path) or pattern.match(path.removesuffix("/")):
                return Match(template, self.templates[template], found.groupdict())
        return None

    def _in_server(self, match: Match, call: Call, served: Served, body: bytes) -> Reply | None:
        service = self._service
        try:
            return PROTOCOLS[match.protocol].respond(
                ScoringRequest(call, served, body, service.settings, service.metrics, True, service.watch)
            )
        except HeavyError:
            return None

    def answer_at_once(self, match: Match, call: Call, body: bytes) -> Reply | None:
        """Reply to a call for the live version, if nothing has to be waited for."""
        service = self._service
        served = service.catalog.current(service.name(call))
        if served is None or len(body) > service.score_limit.most:
            return None
        service.access.score(call, served.name)
        return self._in_server(match, call, served, body) if call.version() in (None, served.version) else None

    async def answer(self, match: Match, call: Call) -> Reply:
        """Reply to any call."""
        service = self._service
        service.access.score(call, service.name(call))
        with await service.bodies.receive(call, service.score_limit) as body:
            served, content = await service.served(call, call.version()), body.content
            reply = None
            if isinstance(content, bytes) and len(content) <= _QUICK_BYTES:
                reply = self._in_server(match, call, served, content)
            elif isinstance(content, bytes):
                # One in each round of the event loop, so that a hundred of them cannot keep a probe waiting.
                async with self._turn:
                    reply = self._in_server(match, call, served, content)
                    await asyncio.sleep(0)
            return reply or await self._in_child(match, call, served, content)

    async def _in_child(self, match: Match, call: Call, served: Served, body: bytes | IO[bytes]) -> Reply:
        explains = match.protocol == "explain"
        headers = {name.decode("latin-1"): call.header(name) for name in call.headers if name != b"authorization"}
        facts = {"protocol": match.protocol, "headers": headers, "query": call.scope["query_string"].decode("latin-1")}
        challenger, files = served.challenger, dict[str, bytes]()
        key, headers["x-request-id"] = f"{served.key} {explains} {challenger is None}", call.id.decode("latin-1")
        async with self._service.scorers.take(is_large=not isinstance(body, bytes)) as runner:
            if key not in (models := runner.started().models):
                files = await asyncio.to_thread(_files_for_child, served, explains=explains)
                models[:] = [*models[1 - _MODELS_IN_A_CHILD :], key]
            model = {"name": served.name, "version": served.version, "key": key, "kept": models}
            model |= {
                "challenger": challenger and challenger.version,
                "share": served.share,
                "is_in_use": served.usual_rules.is_decision,
            }
            try:
                async with asyncio.timeout(_LONGEST_SECONDS):
                    result, made = await runner.run(Order("score", facts | model, {"body": body, **files}))
            except TimeoutError:
                raise TooLargeError(f"The body took over {_LONGEST_SECONDS} s to score; send less at a time.") from None
        self._service.metrics.absorb(result["counts"])
        counts = {int(name): np.frombuffer(made[name]) for name in made if name.isdigit()}
        with made.get("journal") or io.BytesIO() as rows:
            found = Digest(
                counts, result["failed"], await asyncio.to_thread(bytes_of, rows) if "journal" in made else None
            )
        self._service.watch.absorb(served, result["rows"], found, result["time"])
        return Reply(200, made["body"], [(name.encode(), value.encode()) for name, value in result["headers"]])


def _files_for_child(served: Served, *, explains: bool) -> dict[str, bytes]:
    """Write the version, and under `challenger/` any that scores beside it."""
    files: dict[str, bytes] = {}
    for prefix, own in (("", served), ("challenger/", served.challenger)):
        if own is not None:
            profile = None
            with suppress(StoreError):  # it scores all the same
                profile = own.counts.profile
            written = scoring_files(own.model, explains=explains and own is served, profile=profile)
            files |= {prefix + name: content for name, content in written.items()}
    return files
