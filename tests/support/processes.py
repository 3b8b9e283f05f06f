"""Looks at, and waits for, the processes of a server that a test has started."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.server import PATIENCE


def eventually(check):
    """Wait until a check gives something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.02)
    return result


def _state_and_parent(pid):
    with suppress(OSError):
        state, parent, *_ = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return state, int(parent)
    return "X", None


def is_alive(pid):
    return _state_and_parent(pid)[0] not in "XZ"


def children(parent):
    pids = [int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()]
    return sorted(pid for pid in pids if _state_and_parent(pid)[1] == parent and is_alive(pid))


def sockets(pid):
    """Return the sockets that a process has open."""
    links = set()
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            links.add(str(path.readlink()))
    return {link for link in links if link.startswith("socket:")}


def program(name):
    """Find a program that a test needs. Without it the test is skipped, except under `.ci/run`."""
    if path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
        return path
    return (pytest.fail if os.environ.get("TEST_REQUIRE_PROGRAMS") else pytest.skip)(f"This test needs {name}.")


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024
