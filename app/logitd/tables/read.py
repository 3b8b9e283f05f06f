"""The one way in for a table, whatever holds it. The bytes decide the format."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from logitd.errors import InvalidInputError, Limit, LogitdError
from logitd.options import ReadOptions
from logitd.settings import Settings
from logitd.tables.formats import COMPRESSIONS, ZIP, format_of, matching
from logitd.tables.formats.json_text import Document
from logitd.tables.objects import table_of
from logitd.tables.packed import is_workbook, unpacked_blocks
from logitd.tables.rows import Signature
from logitd.tables.table import Table

_NO_LIMIT = Limit(2**60, "")
_COPIES = 4
"""Of the cells, at the peak: as read, as numbers, with their gaps filled, and less a holdout."""
_WHOLE_FILE_GROWTH = 10


@dataclass(frozen=True)
class Reading:
    """The user's options, the limits, and what the reader's caller needs."""

    options: ReadOptions
    max_json_depth: int = 16
    limit: Limit = _NO_LIMIT
    signature: Signature | None = None
    """The columns of the model that the rows are for."""
    verbatim: bool = False
    """Whether cells will be echoed, and so must keep their spelling."""
    piece_bytes: int | None = None
    """If given, a format that can be read in pieces is read in pieces whose cells take about this size."""
    every_row: bool = False
    """Whether the caller pairs scores with its lines, so that none may be dropped as a title or as padding."""
    first_index: int | None = None
    """What the model's last LIBSVM file called its first column."""

    @classmethod
    def of(cls, options: ReadOptions, settings: Settings, signature: Signature | None = None) -> "Reading":
        """Read within the limits for a training table."""
        return cls(options, settings.max_json_depth, settings.limit("max_train_bytes"), signature)


def unreadable(kind: str, cause: object) -> InvalidInputError:
    """Describe a file that its format's library refused."""
    reason = (str(cause).strip().splitlines() or ["it is damaged"])[0][:200].rstrip(".")
    return InvalidInputError(f"The file is not valid {kind}: {reason}.", "invalid_table")


@contextmanager
def explaining(kind: str) -> Iterator[None]:
    """Blame the file for whatever its parser raises. Libraries written in Rust also panic, which is no Exception."""
    try:
        yield
    except (LogitdError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        raise unreadable(kind, "it is damaged" if isinstance(error, LookupError | TypeError) else error) from None


def read_data(data: Any, reading: Reading) -> Table | Document:
    """Read a path or an open file whole, or take a table that is already in memory."""
    if isinstance(data, Table | Document):
        return data
    if not is_file(data):
        return table_of(data).meaning(reading.options)
    with opened(data) as file:
        first, *rest = read_pieces(file, reading)
    if not rest:
        return first
    from logitd.tables.formats.grid import GridTable, refuse_totals
    from logitd.tables.frame import concatenate

    if isinstance(whole := concatenate([first, *rest]), GridTable):
        refuse_totals(whole)  # whose sums the last piece alone does not show
    return whole


def is_file(data: Any) -> bool:
    """Whether this is a path or an open file, rather than a table in memory."""
    return isinstance(data, str | os.PathLike) or hasattr(type(data), "seek") or hasattr(data, "fileno")


@contextmanager
def opened(source: Any) -> Iterator[IO[bytes]]:
    """Open a path, or pass an open file through. What cannot seek, such as a pipe, is copied to a file that can."""
    if isinstance(source, str | os.PathLike):
        try:
            file = Path(source).open("rb")  # noqa: SIM115 - only opening is explained this way
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            raise InvalidInputError(f"Cannot read {os.fspath(source)}: {why}.", "unreadable_file") from None
        with file, opened(file) as seekable:
            yield seekable
    elif isinstance(source, io.StringIO):
        yield io.BytesIO(source.getvalue().encode(errors="replace"))
    elif source.seekable():
        yield getattr(source, "buffer", source)
    else:
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(getattr(source, "buffer", source), copy)
            yield copy


def read_pieces(file: IO[bytes], reading: Reading) -> Iterator[Table | Document]:
    """Read a file, perhaps compressed, in one or more pieces."""
    with inflated(file, reading) as plain:
        for piece in format_of(head_of(plain)).read(plain, reading):
            yield piece if isinstance(piece, Document) else piece.meaning(reading.options)


def memory_needed(file: IO[bytes], reading: Reading, settings: Settings) -> float | None:
    """Estimate what working on a plain file in memory takes. None means that it can only be read whole, and fits."""
    size, room = file.seek(0, os.SEEK_END), settings.memory_budget() / _COPIES
    if (cells := format_of(head_of(file)).cell_bytes(file, reading, room)) is not None:
        return _COPIES * float(max(cells, size))
    settings.check_memory(size * _WHOLE_FILE_GROWTH, "This file is read whole, and", "send it as CSV or Parquet")
    return None


def piece_bytes_within(budget: int) -> int:
    """Return the size of a piece's cells. Two threads each hold theirs several times over while they decode it."""
    return min(max(budget // 16, 2**16), 2**25)


@contextmanager
def inflated(file: IO[bytes], reading: Reading) -> Iterator[IO[bytes]]:
    """Give the file itself, or an inflated copy if it is compressed or zipped."""
    if (packing := _packing_of(file)) is None:
        yield file
        return
    with tempfile.TemporaryFile() as plain:
        for block in _explained_blocks(file, packing):
            reading.limit.check(plain.tell() + len(block))
            plain.write(block)
        yield plain


def _packing_of(file: IO[bytes]) -> str | None:
    if not (head := head_of(file)).startswith(ZIP):
        return matching(head, COMPRESSIONS)
    with explaining("zip, .xlsx or .ods"):
        packing = None if is_workbook(file) else "zip"
    file.seek(0)
    return packing


def _explained_blocks(file: IO[bytes], packing: str) -> Iterator[bytes]:
    """Only inflating is blamed on the file, and not a full disk."""
    with explaining(packing):
        yield from unpacked_blocks(file, packing)


def head_of(file: IO[bytes]) -> bytes:
    """Return a file's first bytes, and leave it at its start."""
    file.seek(0)
    head = file.read(4096)
    file.seek(0)
    return head
