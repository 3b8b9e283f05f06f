"""Named bytes: all that the store asks of a folder or a bucket."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from logitd.errors import InvalidOptionError, StoreError, needing_extra


class Blobs(Protocol):
    """Keys are relative paths with forward slashes. A write is durable and whole once it returns."""

    def read(self, key: str) -> bytes | None:
        """Return the bytes, or None if there are none."""

    def create(self, key: str, data: bytes) -> bool:
        """Write, unless the key exists. Say whether it wrote."""

    def replace(self, key: str, data: bytes) -> None:
        """Write over whatever is there."""

    def keys(self, prefix: str) -> list[str]:
        """List everything under a folder."""

    def delete(self, key: str) -> None:
        """Remove a key, if it exists."""


class Folder:
    """Blobs as files. Each is written beside its place, synced, and then linked or renamed into it."""

    def __init__(self, root: Path, what: str = "store") -> None:
        self.root, self._what = root, what

    @contextmanager
    def _explaining(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"The {self._what} cannot be {action} at {key}: {error.strerror or error}.") from error

    def read(self, key: str) -> bytes | None:
        with self._explaining("read", key), suppress(FileNotFoundError):
            return (self.root / key).read_bytes()
        return None

    def create(self, key: str, data: bytes) -> bool:
        with self._staged(key, data) as staged:
            try:
                os.link(staged, self.root / key)
            except FileExistsError:
                return False
        return True

    def replace(self, key: str, data: bytes) -> None:
        with self._staged(key, data) as staged:
            staged.replace(self.root / key)

    @contextmanager
    def _staged(self, key: str, data: bytes) -> Iterator[Path]:
        folder = (self.root / key).parent
        with self._explaining("written", key):
            _make_folder(folder)
            staged = folder / f".{os.urandom(8).hex()}.tmp"
            try:
                with staged.open("xb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                yield staged
            finally:
                staged.unlink(missing_ok=True)
            _sync(folder)

    def keys(self, prefix: str) -> list[str]:
        def unless_absent(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        start = self.root / prefix
        with self._explaining("read", prefix):
            return [
                f"{prefix}{folder.removeprefix(str(start))}/{name}"
                for folder, _, names in os.walk(start, onerror=unless_absent)
                for name in names
                if not name.startswith(".")
            ]

    def delete(self, key: str) -> None:
        with self._explaining("written", key):
            (self.root / key).unlink(missing_ok=True)
        if key.count("/") > 2:
            with suppress(OSError):  # a version's folder goes with its last file
                (self.root / key).parent.rmdir()


def open_blobs(location: str | os.PathLike[str], what: str) -> Blobs:
    """Open the place of the store or the journal."""
    if isinstance(location, str) and location.startswith("s3://"):
        with needing_extra("s3", f"A {what} in S3"):
            from logitd.store.bucket import Bucket
        return Bucket(location, what)
    if "://" in os.fspath(location):
        raise InvalidOptionError(f"The {what} must be a folder or s3://bucket/prefix.")
    return Folder(Path(location).absolute(), what)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
