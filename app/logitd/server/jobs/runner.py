"""Runs tasks, one at a time, in a warm child process."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, nullcontext
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import IO, Any, NamedTuple

import orjson

from logitd.errors import BusyError, LogitdError, TooLargeError
from logitd.parallel import core_count
from logitd.server.process import logs
from logitd.server.refusals import RelayedError
from logitd.settings import Settings

Attachments = Mapping[str, bytes | IO[bytes]]
# glibc would hand each fold's or body's arrays back to the system, and fault in fresh pages for the next.
_FOR_TRAINING = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
_FOR_SCORING = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": str(2**22), "MALLOC_TRIM_THRESHOLD_": str(2**25)}
# Before its imports, it gives way to the server, with every thread that it will start. And it ignores the signals that
# may come to the whole process group, so that the server has time to finish its job.
_CHILD = (
    "import os, signal; os.nice({}); signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "signal.signal(signal.SIGTERM, signal.SIG_IGN); from logitd.server.jobs.child import main; main()"
)
_SCORERS = 2


def send(connection: Connection, message: dict[str, Any], attachments: Attachments | None = None) -> None:
    """Send JSON with some bytes or open files. Nothing is pickled."""
    attachments = attachments or {}
    connection.send_bytes(orjson.dumps([message, {name: isinstance(own, bytes) for name, own in attachments.items()}]))
    for own in attachments.values():
        if isinstance(own, bytes):
            connection.send_bytes(own)
        else:
            send_handle(connection, own.fileno(), 0)


def receive(connection: Connection) -> tuple[dict[str, Any], dict[str, Any]]:
    """Receive what `send` sent."""
    message, kinds = orjson.loads(connection.recv_bytes())
    return message, {
        name: connection.recv_bytes() if is_bytes else os.fdopen(recv_handle(connection), "rb")
        for name, is_bytes in kinds.items()
    }


def out_of_memory(settings: Settings, task: str) -> TooLargeError:
    """Describe a body that its process could not hold."""
    memory = f"LOGITD_MAX_SCORE_MEMORY, {settings.score_memory:,} bytes" if task == "score" else "the server has"
    setting = "LOGITD_MAX_SCORE_BYTES" if task == "score" else "LOGITD_MAX_TRAIN_BYTES"
    message = f"The data needs more memory than {memory}, or inflates past {setting}; send fewer rows at a time."
    return TooLargeError(message, "out_of_memory")


class Order(NamedTuple):
    """A task on a request's body."""

    task: str
    facts: dict[str, Any]
    attachments: Attachments
    progress: Callable[[str, float], None] = lambda stage, share: None


class _Child(NamedTuple):
    process: "subprocess.Popen[bytes]"
    connection: Connection
    models: list[str]
    """The keys of the models that it has been sent."""


class Runner:
    """The child starts with the first task, so a server that only scores small JSON stays small."""

    def __init__(self, settings: Settings, *, scores: bool = False) -> None:
        self.turn = asyncio.Lock()
        self.admitted = 0
        self._settings, self._scores = settings, scores
        self._child: _Child | None = None
        # A thread of its own, which a store that hangs cannot use up.
        self._thread = ThreadPoolExecutor(1, "logitd-child")

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place in the queue, from before the upload until the task is done."""
        if self.admitted > (most := self._settings.max_waiting_jobs):
            raise BusyError(f"{most} jobs are waiting, the limit LOGITD_MAX_WAITING_JOBS; try again later.")
        self.admitted += 1
        try:
            if self.admitted == 1:
                self.started()
            yield
        finally:
            self.admitted -= 1

    def started(self) -> _Child:
        """Start the child, unless it is running."""
        if self._child is None or self._child.process.poll() is not None:
            # What threads reserve counts against a scorer's cap, so it must not grow with the machine.
            cores = str(min(core_count(), 2) if self._scores else core_count())
            tuning = _FOR_SCORING if self._scores else _FOR_TRAINING
            tuning = tuning | {"POLARS_MAX_THREADS": cores, "LOKY_MAX_CPU_COUNT": cores}
            try:
                ours, theirs = Pipe()
                program = _CHILD.format(2 if self._scores else 19)
                command = [sys.executable, "-P", "-c", program, str(end := theirs.fileno())]
                # Rust can deadlock while it writes a backtrace without memory.
                environment = {"ARROW_DEFAULT_MEMORY_POOL": "system", **tuning, **os.environ, "RUST_BACKTRACE": "0"}
                with theirs:
                    process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[end], env=environment)
                settings = self._settings.model_dump(mode="json", exclude={"admin_token", "api_token"})
                send(ours, {"settings": settings, "scores": self._scores})
            except OSError as error:
                raise LogitdError(f"The job's process cannot be started: {error.strerror}.", "job_crashed") from error
            self._child = _Child(process, ours, [])
        return self._child

    async def run(self, order: Order) -> tuple[Any, dict[str, Any]]:
        """Run a task, while no other runs. Cancelling this ends the child."""
        process, connection, _ = self.started()
        order = order._replace(facts=order.facts | {"log_fields": logs.context.get({})})
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, _converse, connection, order)
        except asyncio.CancelledError:
            await self.stop()
            raise
        except (EOFError, OSError):
            await self.stop()
            # Native code that is refused memory aborts, or uses the null pointer that it was given.
            if -process.returncode in (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS):
                raise out_of_memory(self._settings, order.task) from None
            how = f"was killed by signal {-process.returncode}" if process.returncode < 0 else "crashed"
            message = f"The job's process {how}, perhaps for lack of memory; nothing was stored."
            raise LogitdError(message, "job_crashed") from None
        except RelayedError as error:
            if error.code == "out_of_memory":  # what is left of the attempt would count against the next
                await self.stop()
            raise

    async def stop(self) -> None:
        """End the child, if there is one."""
        if self._child is not None:
            process, self._child = self._child.process, None
            process.kill()
            # A process of low priority can take seconds to give back its memory.
            await asyncio.to_thread(process.communicate)


def _converse(connection: Connection, order: Order) -> tuple[Any, dict[str, Any]]:
    send(connection, {"task": order.task, **order.facts}, order.attachments)
    while True:
        message, attachments = receive(connection)
        if "problem" in message:
            raise RelayedError(message["problem"])
        if "result" in message:
            return message["result"], attachments
        order.progress(message["stage"], message["progress"])


class Scorers:
    """The children that score heavy bodies. Large ones leave one free, so that a small one need not wait."""

    def __init__(self, settings: Settings) -> None:
        self.runners = [Runner(settings, scores=True) for _ in range(_SCORERS)]
        self._idle = list(self.runners)
        self._free, self._large = asyncio.Semaphore(_SCORERS), asyncio.Semaphore(_SCORERS - 1)

    @asynccontextmanager
    async def take(self, *, is_large: bool) -> AsyncIterator[Runner]:
        """Wait for one, the last that was used if it is free."""
        async with self._large if is_large else nullcontext(), self._free:
            runner = self._idle.pop()
            try:
                yield runner
            finally:
                self._idle.append(runner)
