"""Blobs in S3."""

import secrets
from contextlib import suppress

from obstore import exceptions

from logitd.errors import StoreError
from logitd.s3 import explaining, s3_client

_ATTEMPTS = 4


class Bucket:
    """A prefix of a bucket."""

    def __init__(self, url: str, what: str = "store") -> None:
        self._what = what
        with explaining(f"The {self._what} cannot be opened"):
            self._client = s3_client(url, 5)
        self._trusted = False

    def read(self, key: str) -> bytes | None:
        with explaining(f"The {self._what} cannot be read"), suppress(FileNotFoundError, exceptions.NotFoundError):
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
        with explaining(f"The {self._what} cannot be written"), suppress(exceptions.AlreadyExistsError):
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
        with explaining(f"The {self._what} cannot be written"):
            self._client.put(key, data)

    def keys(self, prefix: str) -> list[str]:
        with explaining(f"The {self._what} cannot be read"):
            return [entry["path"] for entry in self._client.list(prefix).collect()]

    def delete(self, key: str) -> None:
        with explaining(f"The {self._what} cannot be written"), suppress(FileNotFoundError, exceptions.NotFoundError):
            self._client.delete(key)
