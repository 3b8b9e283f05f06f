"""Standard output that nobody reads."""

import os
import subprocess
import sys

from tests.support.server import PATIENCE, environment


def test_a_short_output_to_a_closed_pipe_gets_no_complaint(shipped_store):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "logitd", "models", "--json", "--store", shipped_store]
    with os.fdopen(writer, "wb") as pipe:
        buffered = environment({"PYTHONUNBUFFERED": ""})
        result = subprocess.run(command, env=buffered, stdout=pipe, stderr=subprocess.PIPE, timeout=PATIENCE)
    assert (result.returncode, result.stderr) == (1, b"")
