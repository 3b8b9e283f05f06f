"""Reads Arrow IPC, as a file or as a stream."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from logitd.tables.frame import FrameTable, explaining, frame_chunks
from logitd.tables.reading import Reading
from logitd.tables.table import Table

_LZ4, _ZSTD = 0x184D2204, 0xFD2FB528


def read_arrow(file: IO[bytes], reading: Reading) -> Iterator[Table]:
    """Read a file."""
    is_stream = file.read(6) != b"ARROW1"
    _check_compressed(file, reading)
    file.seek(0)
    with explaining("Arrow"):
        if reading.chunk_bytes and not is_stream:
            yield from frame_chunks(pl.scan_ipc(file), reading)
            return
        frame = pl.read_ipc_stream(file) if is_stream else pl.read_ipc(file)
    reading.limit.check(frame.height * frame.width)
    yield FrameTable.of(frame)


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
