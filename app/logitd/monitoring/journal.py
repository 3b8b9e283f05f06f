"""The journal's files: plain Parquet by model and day, in a folder or on S3."""

import math
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from logitd.errors import ConflictError, DamagedRecordError, NotFoundError
from logitd.parallel import map_waits
from logitd.settings import Settings
from logitd.store.blobs import Folder, open_blobs
from logitd.store.store import check_name
from logitd.tables.datetimes import DAY

Kind = Literal["predictions", "outcomes"]
Result = TypeVar("Result")
# A writer replaces its newest file with a longer one, until it is this large or old. Nothing is ever in two files.
_OPEN_ROWS, _OPEN_BYTES, _OPEN_SECONDS = 20_000, 2**22, 3600
_SEAL, _SEAL_SECONDS = "_seal", 3
_FILES_AT_A_TIME = 32


def parquet_writer(sink: Any, schema: Any) -> Any:
    """Begin a file. Numbers hardly repeat, so only the columns that do get dictionaries."""
    texts = [f"features.{own.name}" for own in getattr(schema.field(-1).type, "fields", ()) if own.type == pa.string()]
    repeating = ["version", "threshold", "label", "other_version", "other_threshold", "predicts", *texts]
    return pq.ParquetWriter(sink, schema, use_dictionary=repeating, write_statistics=["time"])


def to_parquet(table: Any) -> bytes:
    """Write rows."""
    with parquet_writer(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def day_of(seconds: float) -> str:
    """Name the day in UTC."""
    return datetime.fromtimestamp(seconds, UTC).date().isoformat()


def from_parquet(content: bytes) -> Any:
    """Read what `to_parquet` wrote."""
    return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)


def by_day(table: Any) -> list[tuple[str, Any]]:
    """Part rows at midnight."""
    days = table["time"].cast(pa.int64()).to_numpy() // (DAY * 10**6)
    first, last = int(days.min()), int(days.max())
    return [
        (day_of(day * DAY), table if first == last else table.filter(days == day)) for day in range(first, last + 1)
    ]


def day_in(file: str) -> str:
    """Return the day that a file's rows were scored on."""
    return file.split("/")[2].removeprefix("day=")


class _OpenFile(NamedTuple):
    name: str
    table: Any
    until: float


class Journal:
    """Any number of workers and replicas may write at once, since each has files of its own."""

    def __init__(self, settings: Settings) -> None:
        if settings.journal is None:
            raise ConflictError("There is no journal; set LOGITD_JOURNAL to a folder or an s3:// prefix.", "no_journal")
        self._blobs = open_blobs(settings.journal, "journal")
        self._open: dict[str, _OpenFile] = {}
        self._seal: bytes | None = None

    def new_file(self, kind: Kind, model: str, day: str) -> str:
        """Name a file. Names sort by the time at which they were made."""
        return f"{kind}/model={model}/day={day}/{time.time_ns():020}-{secrets.token_hex(4)}.parquet"

    def write(self, file: str, content: bytes) -> None:
        """Write a whole file, or nothing."""
        self._blobs.replace(file, content)

    def append(self, model: str, day: str, tables: Sequence[Any]) -> None:
        """Add predictions. If this fails, the same call again adds them once, even if the first was carried out."""
        if (seal := self._blobs.read(_SEAL)) != self._seal:
            self._seal, self._open = seal, {}
        own = self._open.get(model)
        if (
            own is None
            or time.monotonic() > own.until
            or day_in(own.name) != day
            or own.table.schema != tables[0].schema
        ):
            own = _OpenFile(self.new_file("predictions", model, day), tables[0].schema.empty_table(), 0.0)
        self._open[model] = own._replace(until=math.inf)
        self.write(own.name, to_parquet(whole := pa.concat_tables([own.table, *tables]).combine_chunks()))
        self._open[model] = _OpenFile(own.name, whole, min(own.until or math.inf, time.monotonic() + _OPEN_SECONDS))
        if len(whole) >= _OPEN_ROWS or whole.nbytes >= _OPEN_BYTES:
            del self._open[model]

    def files(self, kind: Kind, model: str | None) -> list[str]:
        """List one model's files, or all models', by day."""
        folder = kind if model is None else f"{kind}/model={check_name(model)}"
        return sorted(file for file in self._blobs.keys(folder) if file.endswith(".parquet"))

    def read(self, file: str, columns: Sequence[str] | None = None) -> Any:
        """Return a file's rows as Arrow, or None if it has been pruned meanwhile."""
        try:
            source = self._blobs.root / file if isinstance(self._blobs, Folder) else self._blobs.read(file)
            with pq.ParquetFile(source if isinstance(source, Path) else pa.BufferReader(source or b"")) as opened:
                return opened.read(columns, use_threads=False)
        except (OSError, pa.ArrowException) as error:
            if self._blobs.read(file) is None:
                return None
            raise DamagedRecordError(f"The journal's file {file} is damaged; restore or remove it.") from error

    def scan(
        self, files: Sequence[str], columns: Sequence[str] | None, work: Callable[[str, Any], Result]
    ) -> Iterator[list[Result]]:
        """Work on the rows of each file, a few files at a time."""

        def one(file: str) -> Result | None:
            return None if (table := self.read(file, columns)) is None else work(file, table)

        for first in range(0, len(files), _FILES_AT_A_TIME):
            if found := [own for own in map_waits(one, files[first : first + _FILES_AT_A_TIME]) if own is not None]:
                yield found

    def holding(self, files: Sequence[str], key: str) -> list[str]:
        """Find the files that have a key."""
        found = self.scan(
            files, ["key"], lambda file, table: file if pc.index(table["key"], key).as_py() >= 0 else None
        )
        return [file for some in found for file in some if file]

    def erase(self, model: str | None, key: str) -> int:
        """Delete a key's predictions and outcomes, and count the predictions."""
        self._close_open_files(model)
        return self._delete(self.holding(self._all_files(model), key), lambda table: pc.equal(table["key"], key))

    def prune(self, model: str | None, before: float) -> int:
        """Delete the predictions before a time, with their outcomes, and count them."""
        self._close_open_files(model)
        files, cut = (
            [file for file in self._all_files(model) if day_in(file) <= day_of(before)],
            datetime.fromtimestamp(before, UTC),
        )
        return self._delete(files, lambda table: pc.less(table["time"], cut))

    def _all_files(self, model: str | None) -> list[str]:
        return self.files("predictions", model) + self.files("outcomes", model)

    def _close_open_files(self, model: str | None) -> None:
        """Let the buffers empty. Then each writer must begin a new file, or it would write back what is deleted."""
        time.sleep(_SEAL_SECONDS / 2)
        if not (self.files("predictions", model) or (self._blobs.read(_SEAL) and model is None)):
            raise NotFoundError(
                "The journal has no such rows; check LOGITD_JOURNAL and the model's name.", "no_journal"
            )
        self._blobs.replace(_SEAL, secrets.token_bytes(8))
        time.sleep(_SEAL_SECONDS / 2)
        # A writer that was killed may have left half a file.
        folders = (
            [self._blobs.root / kind for kind in ("predictions", "outcomes")] if isinstance(self._blobs, Folder) else []
        )
        for staged in (own for folder in folders for own in folder.rglob(".*.tmp")):
            with suppress(OSError):
                if time.time() - staged.stat().st_mtime > _SEAL_SECONDS:
                    staged.unlink()

    def _delete(self, files: Sequence[str], doomed: Callable[[Any], Any]) -> int:
        def rewrite(file: str, table: Any) -> int:
            kept = table.filter(pc.invert(doomed(table).fill_null(False)))
            if not len(kept):
                self._blobs.delete(file)
            elif len(kept) < len(table):
                self.write(file, to_parquet(kept))
            return (len(table) - len(kept)) * file.startswith("predictions")

        return sum(map(sum, self.scan(files, None, rewrite)))
