"""Builds the model servers' environments, whose requirements conflict with logitd's, and keeps them for next time."""

import hashlib
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import BenchmarkError

MODEL_SERVERS = {"mlserver": "1.7.1", "kserve": "0.21.0", "nvidia-pytriton": "0.7.0"}
_RUNTIMES = {"mlserver": [f"mlserver-sklearn=={MODEL_SERVERS['mlserver']}"], "kserve": []}
# The newest that MLServer supports.
_NEWEST_PYTHON = (3, 12)


def python_with(server: str) -> Path:
    """Return the interpreter of an environment that holds a model server."""
    packages = [f"{server}=={MODEL_SERVERS[server]}"]
    if server in _RUNTIMES:  # these load estimators that are pickled here
        shared = [f"{name}=={version(name)}" for name in ("scikit-learn", "numpy")]
        packages += [*_RUNTIMES[server], *shared, "uvloop", "httptools"]
    python = "{}.{}".format(*min(sys.version_info[:2], _NEWEST_PYTHON))
    key = hashlib.sha256(" ".join([python, *packages]).encode()).hexdigest()[:12]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "logitd-benchmarks", f"{server}-{key}")
    if not (finished := folder / "finished").exists():
        if not (uv := shutil.which("uv")):
            raise BenchmarkError(f"Installing {server} needs uv.")
        print(f"Installing {server} in {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run([uv, "venv", "-q", "--no-project", "--python", python, folder], check=True)
        subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "--python", folder, *packages], check=True)
        finished.touch()
    return folder / "bin" / "python"
