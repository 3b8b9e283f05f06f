"""Where a command writes: files that are replaced whole, and a progress bar on a terminal."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import orjson

from logitd.errors import InvalidInputError


def show(content: Any, readable: Callable[[Any], None], as_json: bool) -> None:
    """Print for a program or for a person."""
    if as_json:
        sys.stdout.buffer.write(orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE))
    else:
        readable(content)


@contextmanager
def replacing(output: str) -> Iterator[IO[bytes]]:
    """Leave an existing file as it was unless all is written. `-` is standard output."""
    if output == "-":
        yield sys.stdout.buffer
        return
    # A pipe or a device, such as /dev/stdout, cannot be replaced.
    direct = Path(output).exists() and not Path(output).is_file()
    target = Path(output) if direct else Path(output).resolve()
    staged = target if direct else target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with staged.open("wb") as file:
            if not direct and target.exists():
                shutil.copymode(target, staged)  # the rows may be private
            yield file
        if not direct:
            staged.replace(target)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {output}: {error.strerror or error}.") from None
    finally:
        if not direct and staged.parent.is_dir():
            staged.unlink(missing_ok=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Give a function that shows a stage and the share that is done."""
    if not sys.stderr.isatty():
        yield lambda stage, share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, share: bar.update(task, description=stage, completed=share, refresh=True)
