"""Finds the files behind a path, a folder, a glob or an `s3://` address, and opens them."""

import fnmatch
import glob
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

from logitd.errors import InvalidInputError, needing_extra
from logitd.tables.reader import opened

_WILDCARD = re.compile(r"[*?\[]")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Input:
    """A file."""

    name: str
    size: int
    file: IO[bytes] | None = None
    """The file itself, if it is open already and has no address."""
    constants: dict[str, str | None] = field(default_factory=dict)
    """The columns that its folders give, as `region=west/` does."""

    @property
    def is_remote(self) -> bool:
        """Whether opening it means downloading it."""
        return self.file is None and self.name.startswith("s3://")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Give the bytes as a file that can seek."""
        if not self.is_remote:
            with opened(self.name if self.file is None else self.file) as file:
                yield file
            return
        with _s3(self.name) as (client, key), tempfile.TemporaryFile() as copy:
            for block in client.get(key).stream():
                copy.write(block)
            copy.flush()
            yield copy


@contextmanager
def _s3(url: str) -> Iterator[tuple[Any, str]]:
    with needing_extra("s3", "A table in S3"):
        from logitd.store.bucket import explaining, s3_client
    bucket, _, key = url.removeprefix("s3://").partition("/")
    with explaining(f"Cannot read {url}"):
        yield s3_client(f"s3://{bucket}", 30), key


def find_inputs(location: str | os.PathLike[str]) -> list[Input]:
    """List the files, in the order of their names."""
    text = os.fspath(location)
    root, found = _in_s3(text) if text.startswith("s3://") else _on_disk(text)
    inputs = []
    for name, size in sorted(found):
        below = PurePosixPath(name.removeprefix(root)).parts
        # Spark and Hadoop leave _SUCCESS and .crc files beside the data.
        if name == root or (size and not any(part.startswith((".", "_")) and "=" not in part for part in below)):
            pairs = (map(unquote, folder.split("=", 1)) for folder in below[:-1] if "=" in folder)
            inputs.append(
                Input(name, size, None, {key: None if value == _HIVE_NULL else value for key, value in pairs})
            )
    if not inputs:
        raise InvalidInputError(f"Cannot read {text}: No such file, or it matches none.", "unreadable_file")
    return inputs


def _fixed_part(pattern: str) -> str:
    return _WILDCARD.split(pattern)[0].rpartition("/")[0]


def _on_disk(text: str) -> tuple[str, list[tuple[str, int]]]:
    path = Path(text).absolute()
    if path.exists() and not path.is_dir():
        return str(path), [(str(path), path.stat().st_size)]
    root = str(path) if path.is_dir() else _fixed_part(str(path))
    matches = [path] if path.is_dir() else map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207
    files = {file for match in matches for file in (match.rglob("*") if match.is_dir() else [match]) if file.is_file()}
    return root, [(str(file), file.stat().st_size) for file in files]


def _in_s3(url: str) -> tuple[str, list[tuple[str, int]]]:
    with _s3(url) as (client, key):
        bucket, is_pattern = url.removesuffix(key).rstrip("/") + "/", _WILDCARD.search(key)
        folder = _fixed_part(key) if is_pattern else key.rstrip("/")
        entries = [
            entry
            for entry in client.list(folder or None).collect()
            if not is_pattern or fnmatch.fnmatchcase(entry["path"], key)
        ]
        if not (entries or is_pattern or key.endswith("/")) and key:
            entries = [client.head(key)]
    return bucket + folder, [(bucket + entry["path"], entry["size"]) for entry in entries]
