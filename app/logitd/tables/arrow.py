"""Reads Arrow IPC, as a file or as a stream."""

import io
import os
import struct
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from logitd.tables.columnar import checked_table, scanned_tables
from logitd.tables.reading import Reading, explaining
from logitd.tables.table import Table

_LZ4, _ZSTD = 0x184D2204, 0xFD2FB528
# From Arrow's Message.fbs: two fields of a message, and one of its types.
_TYPE_FIELD, _BODY_LENGTH_FIELD, _RECORD_BATCH = 1, 3, 3


def read_arrow(file: IO[bytes], reading: Reading) -> Iterator[Table]:
    """Read a file."""
    is_stream = file.read(6) != b"ARROW1"
    _check_compressed(file, reading)
    file.seek(0)
    with explaining("Arrow"):
        if is_stream:
            for stream in _short_streams(file, reading.chunk_bytes) if reading.chunk_bytes else [file]:
                yield checked_table(pl.read_ipc_stream(stream), reading)
        elif reading.chunk_bytes:
            yield from scanned_tables(pl.scan_ipc(file), reading)
        else:
            yield checked_table(pl.read_ipc(file), reading)


def _short_streams(file: IO[bytes], size: int) -> Iterator[IO[bytes]]:
    """Polars reads a stream only whole, so it is cut between batches. Each cut repeats the schema and dictionaries."""
    preamble, piece = b"", bytearray()
    for is_batch, message in _messages(file):
        if len(piece) - len(preamble) >= size:
            yield io.BytesIO(piece)
            piece = bytearray(preamble)
        piece += message
        preamble += b"" if is_batch else message
    yield io.BytesIO(piece)


def _messages(file: IO[bytes]) -> Iterator[tuple[bool, bytes]]:
    """Give each message, and whether it is a batch of rows."""
    end = file.seek(0, os.SEEK_END)
    file.seek(0)

    def read(count: int) -> bytes:
        if not 0 <= count <= end - file.tell():
            raise ValueError("it is cut short")
        return file.read(count)

    while file.tell() < end and (length := int.from_bytes((prefix := read(8))[4:], "little")):
        metadata = read(length)
        body = read(_field(metadata, _BODY_LENGTH_FIELD, "<q"))
        yield _field(metadata, _TYPE_FIELD, "<B") == _RECORD_BATCH, prefix + metadata + body


def _field(flatbuffer: bytes, index: int, layout: str) -> int:
    """Read a number from the root table. One that is absent is 0."""

    def number(layout: str, at: int) -> int:
        return int(struct.unpack_from(layout, flatbuffer, at)[0])

    table = number("<I", 0)
    offsets, slot = table - number("<i", table), 4 + 2 * index
    offset = number("<H", offsets + slot) if slot < number("<H", offsets) else 0
    return offset and number(layout, table + offset)


def _check_compressed(file: IO[bytes], reading: Reading) -> None:
    """A compressed buffer is 8-byte aligned, and is its inflated length followed by its codec's magic number."""
    file.seek(0)
    inflated, block = 0.0, b""
    while more := file.read(2**22):
        block = block[-8:] + more
        words = np.frombuffer(block, "<u4", len(block) // 8 * 2)
        magic = words[2::2]
        found = np.flatnonzero((magic == _LZ4) | (magic == _ZSTD))
        lengths = words.view("<i8")[found]
        # Anything longer is data that happens to look like the magic number.
        inflated += float(lengths[(lengths > 0) & (lengths < 2**48)].sum(dtype=float))
        reading.limit.check(inflated)
