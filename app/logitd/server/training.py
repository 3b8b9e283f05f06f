"""`train` and `evaluate`: an upload goes to disk, and from there to a child process."""

import asyncio
from functools import partial
from typing import IO

from logitd.evaluation.evaluate import Evaluation
from logitd.model.files import from_files, to_files
from logitd.model.report import Report
from logitd.options import EvaluateOptions, TrainOptions
from logitd.server import schemas
from logitd.server.call import Call, Reply, json_reply, version_header
from logitd.server.describe import About
from logitd.server.routing import Routes, at_root_and_by_name
from logitd.server.runner import Order
from logitd.server.service import Service
from logitd.store.store import check_name

routes = Routes()


@routes.add(
    "POST",
    at_root_and_by_name("train"),
    "admin",
    About("Fit, store and release a new version", {201: Report}, TrainOptions, schemas.TrainingRequest, True),
)
async def _train(service: Service, call: Call) -> Reply:
    name = check_name(service.name(call))
    TrainOptions.parse(call.query())
    with service.trainer.place(), await service.bodies.spool(call, service.train_limit) as body:
        report = await _fit_and_store(service, name, call, body)
    return json_reply(report, 201, [version_header(report["version"])])


async def _fit_and_store(service: Service, name: str, call: Call, body: IO[bytes]) -> Report:
    async with service.trainer.turn:
        live = await asyncio.to_thread(service.store.live_record, name)
        files = {} if live is None else {"live": live.model_dump_json().encode()}
        result, made = await service.trainer.run(
            Order("train", body, call.header(b"content-type"), call.query(), files)
        )
        model = await asyncio.to_thread(from_files, made, service.settings.threshold)
        return await service.change(name, partial(service.store.add, name, model, result["promote"]))


@routes.add(
    "POST",
    at_root_and_by_name("evaluate"),
    "admin",
    About("Quality and drift on a table", {200: Evaluation}, EvaluateOptions, schemas.EvaluationRequest, True),
)
async def _evaluate(service: Service, call: Call) -> Reply:
    served = await service.served(call, EvaluateOptions.parse(call.query()).version)
    with service.evaluator.place(), await service.bodies.spool(call, service.train_limit) as body:
        files = await asyncio.to_thread(to_files, served.model)
        async with service.evaluator.turn:
            order = Order("evaluate", body, call.header(b"content-type"), call.query(), files)
            evaluation, _ = await service.evaluator.run(order)
    return json_reply({"model": served.name, "version": served.version, **evaluation}, headers=[served.header])
