"""After release: traffic, and the journal's predictions, outcomes and performance."""

import asyncio
from typing import Annotated

from fastapi import Body, Query, Response

from logitd.monitoring.findings import KeyPredictions, Matching, Performance
from logitd.monitoring.traffic import Traffic
from logitd.options import LookupOptions, ReadOptions, VersionOptions
from logitd.server.http.messages import Call
from logitd.server.routes import documents
from logitd.server.routes.routing import TAKES_TABLES, CallDep, Name, NoOptions, ServiceDep, json_response, router
from logitd.server.routes.uploads import examine
from logitd.server.service import Service

routes = router("after release", "admin", uploads=True)


@routes.get("/models/{name}/traffic", response_model=Traffic)
async def traffic(service: ServiceDep, name: Name, options: Annotated[VersionOptions, Query()]) -> Response:
    """Nulls, unseen levels, range and drift of recent requests."""
    served, watch = await service.catalog.find(name, options.version), service.watch
    await watch.drain(everyones=True)

    def described() -> Traffic:
        challengers = watch.traffic([served.challenger] if served.challenger else [], is_challenger=True)
        return {
            "model": name,
            "window_seconds": watch.window,
            **watch.traffic([served])[0],
            "challenger": next(iter(challengers), None),
        }

    return json_response(await asyncio.to_thread(described), headers=[served.header])


async def _from_journal(service: Service, call: Call, task: str) -> Response:
    live = await service.served(call, None)
    await service.watch.flush(everyones=task == "outcomes")
    found = (await examine(service, call, task, live.model))[0]
    if found.get("predictions") == [] and service.settings.workers > 1:  # another worker may have just scored the key
        await service.watch.flush(everyones=True)
        found = (await examine(service, call, task, live.model))[0]
    return json_response(found)


@routes.get("/models/{name}/predictions", response_model=KeyPredictions)
async def predictions(service: ServiceDep, call: CallDep, name: Name, _: Annotated[LookupOptions, Query()]) -> Response:
    """What a key was answered."""
    return await _from_journal(service, call, "predictions")


@routes.post("/models/{name}/outcomes", response_model=Matching, openapi_extra=TAKES_TABLES)
async def outcomes(
    service: ServiceDep,
    call: CallDep,
    name: Name,
    _: Annotated[ReadOptions, Query()],
    table: Annotated[documents.OutcomesRequest | None, Body()] = None,
) -> Response:
    """Join a table of `key` and `outcome` to the predictions."""
    return await _from_journal(service, call, "outcomes")


@routes.get("/models/{name}/performance", response_model=Performance)
async def performance(service: ServiceDep, call: CallDep, name: Name, _: NoOptions) -> Response:
    """Quality of the scores that were given, by version and period."""
    return await _from_journal(service, call, "performance")
