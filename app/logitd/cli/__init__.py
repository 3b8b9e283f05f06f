"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import os
import sys

import typer

from logitd.cli import journal  # noqa: F401 - which adds its commands
from logitd.cli.commands import app
from logitd.errors import LogitdError


def main() -> None:
    """Run a command. A mistake gets one line and a non-zero exit."""
    # Blocks of rows are spread over the cores already, and OpenBLAS would ignore a container's CPU quota.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        status = app(prog_name="logitd", standalone_mode=False)
        # Typer sees to a pipe that closes while a command writes, but a short output is still in the buffer.
        sys.stdout.flush()
        sys.exit(status)
    except LogitdError as error:
        _fail(str(error), 1)
    except typer.Abort:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)


def _fail(message: str, status: int) -> None:
    print(f"logitd: {' '.join(message.splitlines())}", file=sys.stderr)
    sys.exit(status)
