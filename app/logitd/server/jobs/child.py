"""The process in which bodies are decoded, scored and fitted, so that the server goes on and a crash costs one task."""

import os
import resource
import sys
import threading
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from starlette.requests import empty_receive

from logitd.errors import LogitdError
from logitd.model.model import Model
from logitd.model.serialising import from_files, to_files
from logitd.server.http.messages import Call, bytes_of, spooled
from logitd.server.http.multipart import unpacked
from logitd.server.jobs.runner import Attachments, out_of_memory, receive, send
from logitd.server.process import logs
from logitd.server.process.metrics import Metrics
from logitd.server.process.shared import Shared
from logitd.server.protocols.request import ScoringRequest, Served
from logitd.server.refusals import problem_of
from logitd.server.scoring import PROTOCOLS
from logitd.server.watch import HeavyRequest
from logitd.settings import Settings


class _Worker:
    """Takes orders. Each task imports what it needs, since a child does only some."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection, self._settings, self._sending = connection, settings, threading.Lock()
        self._metrics = Metrics(Shared.among(1))
        self._served: dict[str, Served] = {}

    def serve(self) -> None:
        while True:
            order, files = receive(self._connection)
            logs.context.set(order["log_fields"])
            with ExitStack() as open_files:
                try:
                    if not isinstance(body := files.pop("body"), bytes):
                        open_files.enter_context(body)
                    result, made = (self._score if order["task"] == "score" else self._examine)(order, body, files)
                    send(self._connection, {"result": result}, made)
                    continue
                except LogitdError as error:
                    refusal = problem_of(error)
                except MemoryError:
                    refusal = problem_of(out_of_memory(self._settings, order["task"]))
                except Exception as error:
                    logs.log_crash()
                    refusal = problem_of(error)
                finally:
                    result, made = None, {}
            send(self._connection, {"problem": refusal})

    def _progress(self, stage: str, share: float) -> None:
        with self._sending:
            send(self._connection, {"stage": stage, "progress": share})

    def _score(self, order: dict[str, Any], body: Any, files: dict[str, bytes]) -> tuple[Any, Attachments]:
        if files:
            self._served = {key: served for key, served in self._served.items() if key in order["kept"]}
            model = from_files(files, self._settings.threshold)
            self._served[order["key"]] = served = Served(
                order["name"], order["version"], model, is_in_use=order["is_in_use"]
            )
            if order["challenger"] is not None:
                own = {
                    name.removeprefix("challenger/"): files[name] for name in files if name.startswith("challenger/")
                }
                served.challenger = Served(
                    order["name"], order["challenger"], from_files(own, self._settings.threshold)
                )
                served.share = order["share"]
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in order["headers"].items()]
        call = Call({"headers": headers, "query_string": order["query"].encode("latin-1")}, empty_receive, {})
        seen = HeavyRequest(self._settings)
        request = ScoringRequest(call, self._served[order["key"]], body, self._settings, self._metrics, False, seen)
        _, content, headers = PROTOCOLS[order["protocol"]].respond(request)
        result: dict[str, Any] = {
            "headers": [list(map(bytes.decode, header)) for header in headers],
            "counts": self._metrics.take(),
        }
        result |= {"rows": seen.rows, "failed": seen.failed, "time": seen.time}
        return result, {"body": spooled([content]) if isinstance(content, bytes) else content, **seen.attachments()}

    def _examine(self, order: dict[str, Any], body: Any, files: dict[str, bytes]) -> tuple[Any, Attachments]:
        from logitd.evaluation.evaluate import evaluate
        from logitd.exchange.document import from_json
        from logitd.training.inspection import inspect
        from logitd.training.sources.opening import Context
        from logitd.training.train import recalibrate, train

        settings, task = self._settings, order["task"]
        model = from_files(files, settings.threshold) if files else None
        if model is not None and "version" in order:
            model = model.with_report({"version": order["version"]})
        if task == "import":
            return None, to_files(from_json(bytes_of(body), model, settings))
        if task in ("predictions", "performance") or (task == "train" and "source" in order["options"]):
            return self._from_journal(task, order["name"], model, order["options"])
        with unpacked(body, order["content_type"], order["options"]) as (table, options):
            if task == "outcomes" and model is not None:
                from logitd.monitoring.journal import Journal
                from logitd.monitoring.labelling import add_outcomes

                return add_outcomes(Journal(settings), order["name"], model, table, options, settings), {}
            if fit := {"train": train, "recalibrate": recalibrate}.get(task):
                trained, *asked = fit(table, None, options, Context(settings, model, self._progress))
                return asked, to_files(trained, with_trial=True)
            if task == "inspect":
                return inspect(table, options, settings), {}
            assert model is not None
            return evaluate(model, table, None, options, settings), {}

    def _from_journal(
        self, task: str, name: str, live: Model | None, options: dict[str, Any]
    ) -> tuple[Any, Attachments]:
        from logitd.monitoring.journal import Journal
        from logitd.monitoring.labelling import look_up, train_on_journal
        from logitd.monitoring.performance import performance
        from logitd.training.sources.opening import Context

        journal = Journal(self._settings)
        if task == "predictions" and live is not None:
            return {"model": name, "predictions": look_up(journal, name, live, options["key"])}, {}
        if task == "performance":
            return performance(journal, name), {}
        trained, *asked = train_on_journal(journal, name, options, Context(self._settings, live, self._progress))
        return asked, to_files(trained, with_trial=True)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def _cap_memory(most: int) -> None:
    limits = [limit for limit in resource.getrlimit(resource.RLIMIT_DATA) if limit != resource.RLIM_INFINITY]
    with suppress(ValueError):  # macOS has no such cap
        resource.setrlimit(resource.RLIMIT_DATA, (min([most, *limits]),) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def main() -> None:
    """Take orders until the server is gone."""
    with suppress(OSError):  # when memory runs out, Linux should kill this process and not the server
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logs.configure()
    with suppress(EOFError, ConnectionError):
        setup, _ = receive(connection := Connection(int(sys.argv[1])))
        settings = Settings(**setup["settings"])
        if setup["scores"]:
            _cap_memory(settings.score_memory)
        _Worker(connection, settings).serve()
