"""Training jobs. One that nobody waits for keeps a record in the store, so any worker or replica can tell of it."""

import asyncio
import logging
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, NotRequired

import orjson
from typing_extensions import TypedDict

from logitd.errors import (
    AccessError,
    ConflictError,
    DamagedRecordError,
    HeldError,
    LogitdError,
    NotFoundError,
    StoreError,
)
from logitd.model.report import Report
from logitd.server.http.messages import encode
from logitd.server.process import logs
from logitd.server.process.metrics import Metrics
from logitd.server.refusals import ProblemDetails, problem, problem_of
from logitd.store.history import damaged
from logitd.store.store import Store
from logitd.tokens import Caller

Status = Literal["waiting", "running", "succeeded", "failed", "cancelled"]
_ID = re.compile(r"[0-9a-f]{24}")
_POLL_SECONDS = 0.25
_HEARTBEAT_SECONDS = 2
_SILENT_SECONDS = 10
_KEPT_SECONDS = 7 * 86_400
_LISTED_SECONDS, _MOST_LISTED = 86_400, 50
_LAST_SAVE_ATTEMPTS = 60
_log = logging.getLogger(__name__)


class JobRecord(TypedDict):
    """A job's progress and, once it has ended, its report or its error."""

    id: str
    model: str
    status: Status
    stage: str
    progress: float
    created: str
    updated: str
    version: NotRequired[int]
    report: NotRequired[Report]
    error: NotRequired[ProblemDetails]


class JobList(TypedDict):
    """The latest jobs."""

    jobs: list[JobRecord]


def _now() -> str:
    return datetime.now(UTC).isoformat()


def _is_over(record: JobRecord) -> bool:
    return record["status"] not in ("waiting", "running")


class Job:
    """One job in this process."""

    def __init__(self, model: str, metrics: Metrics) -> None:
        self.record: JobRecord = {
            "id": f"{int(time.time()):08x}{secrets.token_hex(8)}",
            "model": model,
            "status": "waiting",
            "stage": "waiting",
            "progress": 0.0,
            "created": _now(),
            "updated": _now(),
        }
        self.storing = False
        """From here on the version may be in the store, so the job can no longer be called off."""
        self._metrics = metrics
        self._stop: asyncio.Future[ProblemDetails | None] = asyncio.Future()

    def set_status(self, status: Status) -> None:
        """Move on."""
        self._metrics.add("jobs", self.record["status"], amount=-1)
        self.record["status"] = status
        self._metrics.add("jobs_finished" if _is_over(self.record) else "jobs", status)

    def progress(self, stage: str, share: float) -> None:
        """Note how far the work is."""
        self.record["stage"], self.record["progress"] = stage, round(share, 3)

    def stop(self, failure: ProblemDetails | None = None) -> None:
        """Cancel the job, or fail it."""
        if not (self.storing or self._stop.done()):
            self._stop.set_result(failure)

    async def run(self, work: Callable[["Job"], Awaitable[Report]]) -> None:
        """Do the work, and put its outcome in the record."""
        self._metrics.add("jobs", "waiting")
        task, record = asyncio.ensure_future(work(self)), self.record
        self._stop.add_done_callback(lambda _: self.storing or task.cancel())
        try:
            record["report"] = await task
            record["version"] = record["report"]["version"]
            self.progress("done", 1.0)
        except asyncio.CancelledError:
            if not self._stop.done():
                raise
            if failure := self._stop.result():
                record["error"] = failure
        except LogitdError as error:
            record["error"] = problem_of(error)
            if isinstance(error, HeldError):
                record["version"] = error.version
        except Exception as error:
            logs.log_crash()
            record["error"] = problem_of(error)
        self.set_status("failed" if "error" in record else "succeeded" if "report" in record else "cancelled")
        code = record["error"]["code"] if "error" in record else None
        facts = {"job": record["id"], "model": record["model"], "version": record.get("version"), "code": code}
        _log.info("job %s", record["status"], extra=facts)


class Jobs:
    """This process's jobs, and the records of everyone's."""

    def __init__(self, store: Store) -> None:
        self._blobs, self._log = store.blobs, store.log
        self._running: dict[asyncio.Task[None], Job] = {}
        self._pruned = 0.0
        self._abandoning = False

    def start(self, job: Job, work: Callable[[Job], Awaitable[Report]], *, recorded: bool) -> asyncio.Task[None]:
        """Run a job, whether or not its caller stays. If it is `recorded`, `save` must have been called."""
        task = asyncio.create_task(self._recording(job, work) if recorded else job.run(work))
        self._running[task] = job
        task.add_done_callback(self._running.pop)
        if self._abandoning:
            self.abandon()
        return task

    async def save(self, job: Job) -> None:
        """Write a job's record."""
        job.record["updated"] = _now()
        await asyncio.to_thread(self._log.require_present)
        await asyncio.to_thread(self._blobs.replace, f"jobs/{job.record['id']}.json", encode(job.record))

    async def _recording(self, job: Job, work: Callable[[Job], Awaitable[Report]]) -> None:
        task, saved, stage = asyncio.create_task(job.run(work)), time.monotonic(), "waiting"
        while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
            with suppress(StoreError):
                if await asyncio.to_thread(self._blobs.read, f"jobs/{job.record['id']}.cancel") is not None:
                    job.stop()
                if job.record["stage"] != stage or time.monotonic() - saved > _HEARTBEAT_SECONDS:
                    saved, stage = time.monotonic(), job.record["stage"]
                    await self.save(job)
        for _ in range(_LAST_SAVE_ATTEMPTS):
            with suppress(StoreError):
                await self.save(job)
                await asyncio.to_thread(self._prune)
                return
            if self._abandoning:
                return
            await asyncio.sleep(1)

    def _prune(self) -> None:
        if time.time() - self._pruned > 3600:
            self._pruned = time.time()
            # An id begins with its time.
            oldest = f"jobs/{int(time.time()) - _KEPT_SECONDS:08x}"
            for key in (key for key in self._blobs.keys("jobs") if key < oldest):
                self._blobs.delete(key)

    async def read(self, job_id: str, caller: Caller) -> JobRecord:
        """Return any job's record. One whose heartbeat has stopped has failed."""
        key = f"jobs/{job_id}.json"
        data = await asyncio.to_thread(self._blobs.read, key) if _ID.fullmatch(job_id) else None
        unknown = NotFoundError("There is no such job; a job's record is kept for a week.", "job_not_found")
        if data is None:
            raise unknown
        try:
            record: JobRecord = orjson.loads(data)
            silence = (datetime.now(UTC) - datetime.fromisoformat(record["updated"])).total_seconds()
            lost = not _is_over(record) and silence > _SILENT_SECONDS
        except (ValueError, LookupError, TypeError):
            raise damaged(key, data) from None
        if not caller.may_use(record["model"]):
            raise unknown
        if lost:
            detail = "The server that ran the job was killed or lost the store; check the versions, and send it again."
            record["status"], record["error"] = "failed", problem(503, detail, "job_lost")
        return record

    async def latest(self, caller: Caller) -> list[JobRecord]:
        """Return the records of the last day's jobs, the newest first. An id begins with its time."""
        keys, oldest = await asyncio.to_thread(self._blobs.keys, "jobs"), f"{int(time.time()) - _LISTED_SECONDS:08x}"
        ids = sorted(
            (own for key in keys if _ID.fullmatch(own := key[len("jobs/") : -len(".json")]) and own > oldest),
            reverse=True,
        )
        records: list[JobRecord] = []
        # Only a record tells whose it is, so other teams' are read and passed over.
        while ids and (room := _MOST_LISTED - len(records)):
            found = await asyncio.gather(*(self.read(own, caller) for own in ids[:room]), return_exceptions=True)
            for record in found:
                if not isinstance(record, BaseException):
                    records.append(record)
                elif not isinstance(record, NotFoundError | DamagedRecordError | AccessError):
                    raise record
            del ids[:room]
        for record in records:
            record.pop("report", None)
            if "error" in record:
                record["error"].pop("report", None)
        return sorted(records, key=lambda record: record["created"], reverse=True)

    async def cancel(self, job_id: str, caller: Caller) -> JobRecord:
        """Ask a job to stop, wherever it runs, and wait a little for it to do so."""
        record = await self.read(job_id, caller)
        if not _is_over(record):
            await asyncio.to_thread(self._blobs.replace, f"jobs/{job_id}.cancel", b"")
        deadline = time.monotonic() + _SILENT_SECONDS
        while not _is_over(record) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS / 2)
            record = await self.read(job_id, caller)
        if record["status"] in ("succeeded", "failed"):
            raise ConflictError(f"The job has already {record['status']}.", "job_over")
        return record

    def abandon(self) -> None:
        """Fail the jobs that have not begun to store their version, and any that come later."""
        self._abandoning = True
        for job in self._running.values():
            job.stop(problem(503, "The server shut down before the job was done; send it again.", "shutting_down"))

    async def finished(self) -> None:
        """Wait for every job."""
        if self._running:
            await asyncio.wait(self._running)
