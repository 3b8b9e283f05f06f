"""Whether a table would fit in the memory that training may use."""

import io
import os
import resource
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

from logitd.settings import Settings
from logitd.tables.json_text import is_json
from logitd.tables.reading import Reading, explaining

COPIES = 4
"""Of the cells, at the peak: as read, as numbers, with their gaps filled, and less a holdout."""
_QUOTAS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_HEAD_BYTES = 2**18


def memory_budget(settings: Settings) -> int:
    """Return LOGITD_TRAIN_MEMORY, by default half of what this process may use."""
    if settings.train_memory is not None:
        return int(settings.train_memory)
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for quota in _QUOTAS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(quota).read_text()))
    return min(limit for limit in limits if limit > 0) // 2


def parquet_shape(file: IO[bytes]) -> tuple[int, int] | None:
    """Return the rows and columns of a Parquet file, or None for any other."""
    file.seek(0)
    if file.read(5) != b"PAR1\x15":
        return None
    import polars as pl

    file.seek(0)
    with explaining("Parquet"):
        query = pl.scan_parquet(file)
        return query.select(pl.len()).collect().item(), query.collect_schema().len()


def cell_bytes(file: IO[bytes], reading: Reading) -> float | None:
    """Estimate the space that a file's cells take. None means that it can only be read whole."""
    size = file.seek(0, os.SEEK_END)
    if shape := parquet_shape(file):
        return max(8 * shape[0] * shape[1], size)
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    if head.startswith(b"\x1f\x8b"):
        inflater, packed = zlib.decompressobj(31), len(head)
        with suppress(zlib.error):  # the reader will say what is wrong
            head = inflater.decompress(head, _HEAD_BYTES)
            size = size * len(head) // max(packed - len(inflater.unconsumed_tail) - len(inflater.unused_data), 1)
    if head.startswith(b"PK\x03\x04") or not head:
        return None
    if is_json(head):
        from logitd.tables.json_lines import is_json_lines

        if not is_json_lines(io.BytesIO(head), reading):
            return None
    cells = head.count(b"\n") + max(head.count(separator) for separator in (b",", b";", b"\t", b"|"))
    return size * max(8 * cells / len(head), 1)
