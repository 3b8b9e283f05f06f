"""The routes that take a table or a model: it goes to disk, and from there to a child process."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

from fastapi import Body, Query, Response

from logitd.errors import InvalidOptionError
from logitd.evaluation.evaluate import Evaluation
from logitd.exchange.document import ModelFile, Theta, from_json
from logitd.model.model import Model
from logitd.model.report import Report
from logitd.model.serialising import from_files, to_files
from logitd.options import EvaluateOptions, RecalibrateOptions, TrainOptions, UploadOptions
from logitd.server.http import bodies
from logitd.server.http.messages import IN_MEMORY_BYTES, Call, bytes_of, version_header
from logitd.server.jobs.runner import Order
from logitd.server.jobs.tracker import Job, JobList, JobRecord
from logitd.server.refusals import RelayedError
from logitd.server.routes import documents
from logitd.server.routes.routing import (
    TAKES_TABLES,
    CallDep,
    Name,
    NoOptions,
    ServiceDep,
    add_at,
    json_response,
    router,
)
from logitd.server.scoring import at_root_and_by_name
from logitd.server.service import Service
from logitd.store.store import Store, check_name
from logitd.training.inspection import Inspection

routes = router("training", "admin", uploads=True)
# A body is declared for OpenAPI, and is always None here: the child reads it.
_TrainingBody = Annotated[documents.TrainingRequest | None, Body(openapi_examples=documents.TRAINING_EXAMPLES)]
_EvaluationBody = Annotated[documents.EvaluationRequest | None, Body(openapi_examples=documents.EVALUATION_EXAMPLES)]
_RecalibrationBody = Annotated[
    documents.RecalibrationRequest | None, Body(openapi_examples=documents.RECALIBRATION_EXAMPLES)
]
_ModelBody = Annotated[Theta | ModelFile | None, Body(openapi_examples=documents.MODEL_EXAMPLES)]


async def _order(task: str, name: str, call: Call, body: bodies.Body, model: Model | None) -> Order:
    files = {} if model is None else await asyncio.to_thread(to_files, model, with_covariance=task == "recalibrate")
    facts: dict[str, Any] = {"content_type": call.header(b"content-type"), "options": call.query(), "name": name}
    if model is not None and task == "recalibrate":
        facts["version"] = (await asyncio.to_thread(model.details.report))["version"]
    return Order(task, facts, {"body": body.content, **files})


async def examine(service: Service, call: Call, task: str, model: Model | None = None) -> tuple[Any, dict[str, Any]]:
    """Receive a call's body, and return what a task that stores nothing makes of it."""
    limit = service.score_limit if task == "import" else service.train_limit
    with service.evaluator.place(), ExitStack() as stack:
        has_body = call.scope["method"] != "GET"
        body = (
            stack.enter_context(await service.bodies.receive(call, limit, is_upload=True))
            if has_body
            else bodies.Body(service.bodies)
        )
        order = await _order(task, service.name(call), call, body, model)
        async with service.evaluator.turn:
            return await service.evaluator.run(order)


@add_at(
    routes,
    "POST",
    at_root_and_by_name("train"),
    status_code=201,
    response_model=Report,
    responses={202: {"model": JobRecord}},
    openapi_extra=TAKES_TABLES,
)
async def train(
    service: ServiceDep, call: CallDep, options: Annotated[TrainOptions, Query()], table: _TrainingBody = None
) -> Response:
    """Fit, store and release a new version; with `Prefer: respond-async`, as a job."""
    if options.source is not None:
        # Two bytes are the {} that some clients send for no body.
        if (
            call.headers.get(b"content-length", b"0").strip() not in (b"0", b"2")
            or b"transfer-encoding" in call.headers
        ):
            raise InvalidOptionError("source=journal takes no table; send no body, and the options in the query.")
        await service.watch.flush()
    return await _as_job(service, call, "train", partial(service.store.predecessor, service.name(call)))


@routes.post(
    "/models/{name}/recalibrate",
    status_code=201,
    response_model=Report,
    responses={202: {"model": JobRecord}},
    openapi_extra=TAKES_TABLES,
)
async def recalibrate(
    service: ServiceDep,
    call: CallDep,
    name: Name,
    options: Annotated[RecalibrateOptions, Query()],
    table: _RecalibrationBody = None,
) -> Response:
    """Store and release the model with a new intercept, and perhaps a new slope."""
    await service.served(call, options.version)
    return await _as_job(service, call, "recalibrate", partial(service.store.load, name, options.version))


async def _as_job(service: Service, call: Call, task_name: str, before: Callable[[], Model | None]) -> Response:
    """Make a version from a call's body and the model that `before` gives once it is this job's turn."""
    job = Job(check_name(service.name(call)), service.metrics)
    detached = "respond-async" in call.header(b"prefer").lower()
    with ExitStack() as stack:
        stack.enter_context(service.trainer.place())
        body = stack.enter_context(await service.bodies.receive(call, service.train_limit, is_upload=True))
        if detached:
            await service.jobs.save(job)
        task = service.jobs.start(
            job, partial(_fit_and_store, service, call, body, task_name, before), recorded=detached
        )
        held = stack.pop_all()
    task.add_done_callback(lambda _: held.close())
    record = job.record
    if detached:
        headers = [
            (b"location", f"{service.settings.prefix}/jobs/{record['id']}".encode()),
            (b"preference-applied", b"respond-async"),
        ]
        return json_response(record, 202, headers)
    await asyncio.shield(task)
    if "error" in record:
        raise RelayedError(record["error"])
    return json_response(record["report"], 201, [version_header(record["version"])])


async def _fit_and_store(
    service: Service, call: Call, body: bodies.Body, task: str, before: Callable[[], Model | None], job: Job
) -> Report:
    name = job.record["model"]
    async with service.trainer.turn:
        job.set_status("running")
        order = await _order(task, name, call, body, await asyncio.to_thread(before))
        (promote, note), made = await service.trainer.run(order._replace(progress=job.progress))
        job.storing = True
        job.progress("storing", 0.95)
        return await _store(service, service.store_for(call, note), name, made, promote)


async def _store(service: Service, store: Store, name: str, files: dict[str, bytes], promote: bool | None) -> Report:
    return await service.change(name, lambda: store.add(name, from_files(files, service.settings.threshold), promote))


@routes.get("/jobs", response_model=JobList)
async def jobs(service: ServiceDep, call: CallDep, _: NoOptions) -> Response:
    """The latest jobs, without their reports."""
    return json_response({"jobs": await service.jobs.latest(call.caller)})


@routes.get("/jobs/{id}", response_model=JobRecord)
async def job(service: ServiceDep, call: CallDep, id: str) -> Response:
    """A job's progress or result."""
    return json_response(await service.jobs.read(id, call.caller))


@routes.delete("/jobs/{id}", response_model=JobRecord)
async def cancel(service: ServiceDep, call: CallDep, id: str) -> Response:
    """Cancel a job."""
    return json_response(await service.jobs.cancel(id, call.caller))


@add_at(routes, "POST", at_root_and_by_name("evaluate"), response_model=Evaluation, openapi_extra=TAKES_TABLES)
async def evaluate(
    service: ServiceDep, call: CallDep, options: Annotated[EvaluateOptions, Query()], table: _EvaluationBody = None
) -> Response:
    """Quality and drift on a table."""
    served = await service.served(call, options.version)
    evaluation, _ = await examine(service, call, "evaluate", served.model)
    return json_response({"model": served.name, "version": served.version, **evaluation}, headers=[served.header])


@routes.post("/inspect", response_model=Inspection, openapi_extra=TAKES_TABLES)
async def inspect(
    service: ServiceDep, call: CallDep, _: Annotated[TrainOptions, Query()], table: _TrainingBody = None
) -> Response:
    """How training would read a table."""
    return json_response((await examine(service, call, "inspect"))[0])


@routes.post("/models/{name}/versions", status_code=201, response_model=Report)
async def upload(
    service: ServiceDep, call: CallDep, name: Name, options: Annotated[UploadOptions, Query()], model: _ModelBody = None
) -> Response:
    """Add a model file or a bare θ as a new version."""
    store = service.store_for(call, options.note)
    live = await asyncio.to_thread(store.predecessor, name)
    if int(call.header(b"content-length") or IN_MEMORY_BYTES) < IN_MEMORY_BYTES:  # not worth a child's start
        with await service.bodies.receive(call, service.score_limit) as body:
            new = await asyncio.to_thread(from_json, bytes_of(body.content), live, service.settings)
        report = await service.change(name, lambda: store.add(name, new, options.promote))
    else:
        report = await _store(service, store, name, (await examine(service, call, "import", live))[1], options.promote)
    return json_response(report, 201, [version_header(report["version"])])
