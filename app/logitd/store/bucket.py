"""Blobs in S3. The usual `AWS_*` variables give the credentials, the region and any other endpoint."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from obstore import exceptions
from obstore.store import S3Store

from logitd.errors import StoreError

_ATTEMPTS = 4


def s3_client(url: str, seconds: float) -> S3Store:
    """Make a client that gives up on a silent server within seconds; the library's own patience lasts minutes."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
    patience = timedelta(seconds=seconds)
    return S3Store.from_url(
        url,
        client_options={
            "allow_http": endpoint.startswith("http://"),
            "connect_timeout": timedelta(seconds=2),
            "read_timeout": patience,
            "timeout": timedelta(minutes=10),
        },
        retry_config={"max_retries": 3, "retry_timeout": patience, "backoff": {"max_backoff": timedelta(seconds=0.5)}},
    )


@contextmanager
def explaining(what: str) -> Iterator[None]:
    """Turn the library's errors, which run to many lines, into one."""
    try:
        yield
    except (exceptions.BaseError, OSError, ValueError) as error:
        said = str(error).strip().partition("\n")[0].partition("<")[0][:300].rstrip(".: ")
        code = re.search(r"<Code>(\w+)</Code>", str(error))
        raise StoreError(f"{what}: {said}{f' ({code[1]})' if code else ''}.") from error


class Bucket:
    """A prefix of a bucket."""

    def __init__(self, url: str) -> None:
        with explaining("The store cannot be opened"):
            self._client = s3_client(url, 5)
        self._trusted = False

    def read(self, key: str) -> bytes | None:
        with explaining("The store cannot be read"), suppress(FileNotFoundError, exceptions.NotFoundError):
            return bytes(self._client.get(key).bytes())
        return None

    def create(self, key: str, data: bytes) -> bool:
        self._check_conditional_writes()
        for _ in range(_ATTEMPTS - 1):
            # Some servers keep rivals for one key waiting past our patience. Sending it again is safe.
            with suppress(StoreError):
                if self._put_if_absent(key, data):
                    return True
            # What is in the way may be our own earlier attempt, whose answer was lost.
            if (found := self.read(key)) is not None:
                return found == data
        return self._put_if_absent(key, data) or self.read(key) == data

    def _put_if_absent(self, key: str, data: bytes) -> bool:
        with explaining("The store cannot be written"), suppress(exceptions.AlreadyExistsError):
            self._client.put(key, data, mode="create")
            return True
        return False

    def _check_conditional_writes(self) -> None:
        if self._trusted:
            return
        key = f"probes/{secrets.token_hex(8)}"
        self.replace(key, b"")
        overwritten = self._put_if_absent(key, b"")
        with suppress(StoreError):
            self.delete(key)
        if overwritten:
            raise StoreError("This S3 server ignores If-None-Match, so writers could overwrite each other's versions.")
        self._trusted = True

    def replace(self, key: str, data: bytes) -> None:
        with explaining("The store cannot be written"):
            self._client.put(key, data)

    def keys(self, prefix: str) -> list[str]:
        with explaining("The store cannot be read"):
            return [entry["path"] for entry in self._client.list(prefix).collect()]

    def delete(self, key: str) -> None:
        with explaining("The store cannot be written"), suppress(FileNotFoundError, exceptions.NotFoundError):
            self._client.delete(key)
