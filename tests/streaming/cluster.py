"""A real `dask scheduler` with `dask worker` processes, all on loopback."""

import subprocess
import sys
from contextlib import ExitStack

import distributed

from tests.support.server import PATIENCE, environment, free_port

# Dask serves HTTP even without a dashboard, and by default on every interface.
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    """As a context manager it starts itself, and kills what it started."""

    def __init__(self, folder, workers=2, env=None, memory="auto"):
        self._folder, self._count, self._env, self._stack = folder, workers, env, ExitStack()
        self._port, self._memory = free_port(), memory
        self.address = f"tcp://127.0.0.1:{self._port}"
        self.workers = []

    def __enter__(self):
        with self._stack:
            self.scheduler = self._start("scheduler", "--port", str(self._port))
            self.fill()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK]
        env = environment({"DASK_TEMPORARY_DIRECTORY": self._folder, "OPENBLAS_NUM_THREADS": 1, **(self._env or {})})
        process = subprocess.Popen(command, env=env, cwd=self._folder, stderr=subprocess.DEVNULL)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def add_worker(self, memory):
        return self._start("worker", self.address, "--no-nanny", "--nthreads", "1", "--memory-limit", memory)

    def fill(self):
        """Start workers until there are enough, and wait for them."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < self._count:
            self.workers.append(self.add_worker(self._memory))
        with self.client() as client:
            if self._count:
                client.wait_for_workers(self._count, timeout=PATIENCE)

    def client(self):
        return distributed.Client(self.address, timeout=PATIENCE, set_as_default=False)
