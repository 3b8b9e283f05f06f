"""What the routes share."""

import asyncio
import mmap
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from logitd.server.access import Access
from logitd.server.bodies import Bodies
from logitd.server.call import Call
from logitd.server.catalog import Catalog, Served
from logitd.server.runner import Runner
from logitd.settings import Settings
from logitd.store.store import check_name, open_store

Result = TypeVar("Result")


class Service:
    """One worker's parts."""

    def __init__(self, settings: Settings, signal: mmap.mmap) -> None:
        self.settings = settings
        self.score_limit, self.train_limit = settings.limit("max_score_bytes"), settings.limit("max_train_bytes")
        self.access = Access(settings)
        self.bodies = Bodies(settings)
        self.store = open_store(settings.store, settings.threshold)
        self.catalog = Catalog(self.store, signal)
        # Two, so that evaluating does not wait behind a long fit.
        self.trainer, self.evaluator = Runner(settings), Runner(settings)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Load the models, and keep the background work going."""
        await self.catalog.start()
        tasks = [asyncio.create_task(work) for work in (self.catalog.follow(), self.bodies.watch())]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            self.trainer.stop()
            self.evaluator.stop()

    def name(self, call: Call) -> str:
        """Return the model that a call is about."""
        return call.path.get("name") or self.settings.default_model

    async def served(self, call: Call, version: int | None) -> Served:
        """Return the version that a call is about."""
        name = self.name(call)
        return (version is None and self.catalog.current(name)) or await self.catalog.find(name, version)

    async def change(self, name: str, write: Callable[[], Result]) -> Result:
        """Write to the store. By the time this returns, every worker follows the change."""

        def write_and_follow() -> Result:
            try:
                return write()
            finally:
                self.catalog.changed(name)

        check_name(name)
        return await asyncio.to_thread(write_and_follow)
