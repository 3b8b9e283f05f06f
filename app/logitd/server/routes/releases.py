"""Models, their versions and their releases."""

import asyncio
from functools import partial
from typing import Annotated, Any

from fastapi import Body, Query, Request, Response

from logitd.console import report_page
from logitd.errors import InvalidInputError
from logitd.exchange.document import ModelFile
from logitd.exchange.export import MEDIA_TYPES, export
from logitd.model.report import Report, describe_features
from logitd.options import (
    DeleteOptions,
    ExportOptions,
    NoteOptions,
    ReleaseOptions,
    ReportOptions,
    RollbackOptions,
    VersionOptions,
)
from logitd.server.catalog import Entry
from logitd.server.http.messages import Reply, version_header
from logitd.server.protocols.request import Served
from logitd.server.routes import documents, openapi
from logitd.server.routes.routing import (
    CallDep,
    Name,
    NoOptions,
    ServiceDep,
    Version,
    json_response,
    response_of,
    router,
)
from logitd.server.service import Service
from logitd.store.history import History
from logitd.store.store import LiveRelease, require_model

for_callers, routes = router("models", "score"), router("releases", "admin")
_LOGGED = {"kind", "time", "version", "threshold", "live", "share"}
_Which = Annotated[VersionOptions, Query()]


def _summary(service: Service, name: str, entry: Entry | None, served: Served | None) -> documents.ModelSummary:
    summary: documents.ModelSummary = {"name": name, "version": None}
    if entry is not None and served is not None:
        model = served.model
        summary |= {
            "version": served.version,
            "release": entry.history.release_number,
            "live_since": entry.history.live_since if served is entry.live else None,
            "threshold": model.threshold,
            "target": model.record.target,
            "classes": list(model.classes),
            "positive_class": model.classes[1],
            "features": describe_features(model.record.features),
        }
    if name in service.catalog.faults:
        summary["fault"] = service.catalog.faults[name]
    return summary


@for_callers.get("/models", response_model=documents.ModelList)
async def models(service: ServiceDep, call: CallDep) -> Response:
    """Every model."""
    entries = await service.catalog.up_to_date()
    names = sorted({*service.catalog.faults, *(name for name, entry in entries.items() if entry.history.versions)})
    found = [(name, entries.get(name)) for name in names if call.caller.may_use(name)]
    return json_response(
        {"models": [_summary(service, name, entry, entry.live if entry else None) for name, entry in found]}
    )


@for_callers.get("/models/{name}", response_model=documents.ModelSummary)
async def model(service: ServiceDep, name: Name, options: _Which) -> Response:
    """What a model takes."""
    entry = await service.catalog.entry(name, options.version)
    if options.version is None and entry.history.versions and entry.live is None:
        return json_response(_summary(service, name, entry, None))
    served = await service.catalog.find(name, options.version)
    return json_response(_summary(service, name, entry, served), headers=[served.header])


@for_callers.get("/models/{name}/schema", response_model=dict[str, Any])
async def row_schema(service: ServiceDep, name: Name, options: _Which) -> Response:
    """The JSON Schema of one of the model's rows."""
    served = await service.catalog.find(name, options.version)
    return json_response(openapi.row_schema(served.model), headers=[served.header])


@for_callers.get("/models/{name}/openapi.json", response_model=dict[str, Any])
async def model_openapi(service: ServiceDep, request: Request, name: Name, options: _Which) -> Response:
    """An OpenAPI document of the model's scoring routes, with its own rows and labels."""
    served = await service.catalog.find(name, options.version)
    return json_response(await asyncio.to_thread(lambda: openapi.of_model(request.app.openapi(), served)))


@routes.get("/models/{name}/report", response_model=Report)
async def report(service: ServiceDep, name: Name, options: Annotated[ReportOptions, Query()]) -> Response:
    """A version's report."""
    served = await service.catalog.find(name, options.version)
    if options.format == "html":
        page = await asyncio.to_thread(lambda: report_page(served.model.report))
        return _attachment(served, "html", "text/html; charset=utf-8", page)
    return await asyncio.to_thread(lambda: json_response(served.model.report, headers=[served.header]))


@routes.get(
    "/models/{name}/export",
    response_model=ModelFile,
)
async def export_model(service: ServiceDep, name: Name, options: Annotated[ExportOptions, Query()]) -> Response:
    """The model as JSON, ONNX or SQL, or a scorecard's table as CSV."""
    served = await service.catalog.find(name, options.version)
    content = await asyncio.to_thread(export, served.model, options.format, options.dialect)
    return _attachment(served, options.format, MEDIA_TYPES[options.format], content)


def _attachment(served: Served, extension: str, media: str, content: bytes) -> Response:
    disposition = f'attachment; filename="{served.name}-{served.version}.{extension}"'.encode()
    headers = [(b"content-type", media.encode()), (b"content-disposition", disposition), served.header]
    return response_of(Reply(200, content, headers))


async def _history(service: Service, name: str) -> History:
    if name in service.catalog.faults:
        # What is in memory is not what is stored, and the stored versions are what a repair can choose from.
        return require_model(name, await asyncio.to_thread(service.store.history, name))
    return require_model(name, (await service.catalog.entry(name)).history)


def _live_release(service: Service, name: str, history: History) -> Response:
    live = service.store.live_release(name, history)
    return json_response(live, headers=[version_header(live["version"])])


@routes.get("/models/{name}/versions", response_model=documents.Versions)
async def versions(service: ServiceDep, name: Name, _: NoOptions) -> Response:
    """The versions, and the log of changes."""
    history = await _history(service, name)
    log = [event.model_dump(include=_LOGGED) | {"by": event.by, "note": event.note} for event in history.events]
    listed = service.store.versions(history)
    return json_response({"model": name, "release": history.release_number, "versions": listed, "events": log})


@routes.get("/models/{name}/release", response_model=LiveRelease)
async def live_release(service: ServiceDep, name: Name, _: NoOptions) -> Response:
    """The live version and threshold."""
    return _live_release(service, name, await _history(service, name))


@routes.put("/models/{name}/release", response_model=LiveRelease)
async def release(
    service: ServiceDep,
    call: CallDep,
    name: Name,
    wanted: Annotated[ReleaseOptions, Body(openapi_examples=documents.RELEASE_EXAMPLES)],
) -> Response:
    """Set the live version, the threshold or both; or a challenger."""
    change = partial(service.store_for(call, wanted.note).change_release, name, wanted)
    return _live_release(service, name, await service.change(name, change))


@routes.post("/models/{name}/rollback", response_model=LiveRelease)
async def roll_back(service: ServiceDep, call: CallDep, name: Name, options: RollbackOptions | None = None) -> Response:
    """Go back one release."""
    options = options or RollbackOptions()
    change = partial(service.store_for(call, options.note).roll_back, name, options.expected_release)
    return _live_release(service, name, await service.change(name, change))


@routes.delete("/models/{name}/versions/{version}", status_code=204)
async def delete_version(
    service: ServiceDep, call: CallDep, name: Name, version: Version, options: Annotated[NoteOptions, Query()]
) -> None:
    """Delete a version that is not live."""
    await service.change(name, partial(service.store_for(call, options.note).delete, name, version))


@routes.delete("/models/{name}", status_code=204)
async def delete_model(
    service: ServiceDep, call: CallDep, name: Name, options: Annotated[DeleteOptions, Query()]
) -> None:
    """Delete a model with all its versions."""
    if options.confirm != name:
        raise InvalidInputError(
            "This deletes every version; confirm it with confirm=<the model's name>.", "unconfirmed"
        )
    await service.change(name, partial(service.store_for(call, options.note).delete, name))
