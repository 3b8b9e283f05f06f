"""What the routes share."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from logitd.errors import HeldError, LogitdError, counted, listed
from logitd.server.access import Access
from logitd.server.catalog import Catalog
from logitd.server.http.bodies import Bodies
from logitd.server.http.messages import Call, Reply
from logitd.server.jobs.runner import Runner, Scorers
from logitd.server.jobs.tracker import Jobs
from logitd.server.process import logs
from logitd.server.process.metrics import Metrics
from logitd.server.process.shared import Shared
from logitd.server.protocols.request import Served
from logitd.server.watch import Watch
from logitd.settings import Settings
from logitd.store.store import Store, check_name, open_store

Result = TypeVar("Result")
_OF_THE_DEFAULT_MODEL = {"/predict_proba", "/classify", "/explain", "/invocations", "/train", "/evaluate"}
_log = logging.getLogger(__name__)


class Service:
    """One worker's parts."""

    def __init__(self, settings: Settings, shared: Shared, access: Access) -> None:
        self.settings = settings
        self.score_limit, self.train_limit = settings.limit("max_score_bytes"), settings.limit("max_train_bytes")
        self.access = access
        self.bodies = Bodies(settings)
        self.metrics = Metrics(shared)
        self.store = open_store(settings.store, settings.threshold)
        self.catalog = Catalog(self.store, shared)
        self.jobs = Jobs(self.store)
        # Two, so that evaluating does not wait behind a long fit.
        self.trainer, self.evaluator = Runner(settings), Runner(settings)
        self.draining = False
        self.scorers = Scorers(settings)
        self.watch = Watch(settings, shared, self.metrics)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Load the models, and keep the background work going."""
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(64, "logitd-store"))
        tasks = [asyncio.create_task(work) for work in (self.catalog.follow(), self.watch.run(), self.access.follow())]
        try:
            await self.catalog.started()
            yield
            await self.jobs.finished()
        finally:
            for task in tasks:
                task.cancel()
            await self.watch.close()
            for runner in (self.trainer, self.evaluator, *self.scorers.runners):
                await runner.stop()

    def drain(self, seconds: float) -> None:
        """Stop being ready, and give the jobs so long to finish."""
        self.draining = True
        asyncio.get_running_loop().call_later(seconds, self.jobs.abandon)

    def require_ready(self) -> None:
        """Refuse if a load balancer should send nothing here."""
        self.catalog.require_ready()
        if self.draining:
            raise LogitdError("The server is shutting down.", "shutting_down")
        entries, required = self.catalog.entries, self.settings.required
        if lacking := [name for name in required if name not in entries or entries[name].live is None]:
            named = listed(lacking) if self.access.named is None else counted(len(lacking), "model")
            raise LogitdError(f"LOGITD_REQUIRED_MODELS names {named}, with no live version.", "not_ready")

    def name(self, call: Call) -> str:
        """Return the model in a call's path, or else the default one."""
        return call.path.get("name") or self.settings.default_model

    def subject(self, route: str, call: Call) -> str | None:
        """Return `name`, or None for a route such as /jobs that is about no one model."""
        return call.path.get("name") or (self.settings.default_model if route in _OF_THE_DEFAULT_MODEL else None)

    def store_for(self, call: Call, note: str | None) -> Store:
        """Return the store, for changes that are logged as the caller's."""
        return self.store.signed(note, by=call.caller.name)

    async def served(self, call: Call, version: int | None) -> Served:
        """Return the version that a call is about."""
        name = self.name(call)
        return (version is None and self.catalog.current(name)) or await self.catalog.find(name, version)

    def recorded(
        self, route: str, method: str, call: Call, reply: Reply, started: float, *, is_write: bool = False
    ) -> Reply:
        """Give a reply its request id, and count and log it."""
        reply.headers.append((b"x-request-id", call.id))
        model = name if (name := self.subject(route, call)) and name in self.catalog.entries else ""
        self.metrics.request(route, method, reply.status, seconds := time.perf_counter() - started, model)
        if reply.status == 500:
            logs.log_crash(call.log_fields())
        if reply.status >= 400 or is_write or self.settings.log_every_request:
            facts = {"method": method, "route": route, "status": reply.status, "seconds": round(seconds, 6)}
            _log.info(
                "request",
                extra={
                    "log_fields": call.log_fields(),
                    "by": (call.caller.name or None) if is_write or reply.status == 403 else None,
                    "model": model or None,
                    **facts,
                },
            )
        return reply

    async def change(self, name: str, write: Callable[[], Result]) -> Result:
        """Write to the store. By the time this returns, every worker follows the change."""

        def write_and_follow() -> Result:
            try:
                result = write()
            except HeldError:
                self.catalog.changed(name)
                raise
            self.catalog.changed(name)
            return result

        check_name(name)
        return await asyncio.to_thread(write_and_follow)
