"""The probes and the metrics."""

import asyncio

from fastapi import Response
from fastapi.responses import PlainTextResponse

from logitd.server.routes.documents import Health, Identity
from logitd.server.routes.routing import CallDep, ServiceDep, json_response, router

routes, for_callers = router("monitoring", "open"), router("monitoring", "score")


@routes.get("/healthz", response_model=Health)
async def alive() -> Response:
    """Whether the server is alive."""
    return json_response({"status": "alive"})


@routes.get("/readyz", response_model=Health)
async def ready(service: ServiceDep) -> Response:
    """Whether the store is loaded."""
    service.require_ready()
    return json_response({"status": "ready"})


@routes.get("/whoami", response_model=Identity)
async def who_am_i(service: ServiceDep, call: CallDep) -> Response:
    """Whose the token is."""
    if (caller := service.access.identify(call)) is None:
        return json_response({"name": None, "role": None})
    return json_response({"name": caller.name, "role": "admin" if caller.is_admin else "score"})


@for_callers.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: ServiceDep, call: CallDep) -> Response:
    """Prometheus metrics."""
    from logitd.server.routes.exposition import Exposition

    if service.catalog.ready:
        await service.catalog.up_to_date()
    await service.watch.drain()
    text = await asyncio.to_thread(lambda: Exposition(service, call.caller).text())
    return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")
