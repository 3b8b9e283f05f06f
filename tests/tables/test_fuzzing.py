"""A short run of the fuzzer, in a process of its own since a fault may be an abort."""

import re
import subprocess
import sys

from tests.support.server import ROOT, environment
from tests.tables.fuzzing import TARGETS


def test_damaged_input_raises_only_logitd_errors():
    command = [sys.executable, "-m", "tests.tables.fuzzing"]
    # Each thread reserves memory, of which the fuzzer allows itself little.
    env = environment({"POLARS_MAX_THREADS": 2, "OPENBLAS_NUM_THREADS": 2})
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr[-4000:]
    # A fuzzer whose every case is refused reaches little.
    assert re.findall(r"(\w+): [\d,]+ cases, [1-9]", result.stdout) == list(TARGETS)
