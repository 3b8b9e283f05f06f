"""Reads Parquet, after adding up what its pages would inflate to."""

import os
from collections.abc import Iterator
from typing import IO, Any

import polars as pl

from logitd.tables.frame import explaining, frame_chunks
from logitd.tables.reading import Reading
from logitd.tables.table import Table


def read_parquet(file: IO[bytes], reading: Reading) -> Iterator[Table]:
    """Read a file."""
    with explaining("Parquet"):
        _check_size(file, reading)
        file.seek(0)
        yield from frame_chunks(pl.scan_parquet(file), reading)


def _check_size(file: IO[bytes], reading: Reading) -> None:
    """Polars does not tell sizes, and believes each page's header; the numbers are field ids from parquet.thrift."""
    end = file.seek(-8, os.SEEK_END)
    footer_start = end - int.from_bytes(file.read(4), "little")
    file.seek(footer_start)
    footer, thrift = _Thrift(file).struct(), _Thrift(file)
    reading.limit.check(footer[3] * (len(footer[2]) - 1) * 8)
    inflated = values = walked = 0
    for column in (chunk[3] for group in footer[4] for chunk in group[1]):
        start = min(column[9], column.get(11) or column[9]) or column.get(11, 0)
        walked += column[7]
        if not (start >= 0 and column[7] >= 0 and max(start + column[7], walked) <= footer_start):
            raise ValueError("a column lies outside the file")
        file.seek(start)
        while file.tell() < start + column[7]:
            page = thrift.struct()
            count = (page.get(5) or page.get(7) or page.get(8) or {1: 0})[1]
            if min(page[2], page[3], count) < 0:
                raise ValueError("a page has a negative size")
            inflated, values = inflated + page[2], values + count * (7 not in page)
            reading.limit.check(max(inflated, 8 * values, 8 * count))
            file.seek(page[3], os.SEEK_CUR)


class _Thrift:
    """Enough of Thrift's compact protocol to read structs as dicts from field id to value."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def _byte(self) -> int:
        return self._file.read(1)[0]

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise ValueError("a number is too long")

    def struct(self, depth: int = 0) -> dict[int, Any]:
        fields, field = {}, 0
        while header := self._byte():
            field = field + (header >> 4) if header >> 4 else self._value(4, depth)
            fields[field] = header & 15 == 1 if header & 15 in (1, 2) else self._value(header & 15, depth + 1)
        return fields

    def _value(self, kind: int, depth: int) -> Any:
        if kind in (1, 2, 3):
            return self._byte()
        if kind in (4, 5, 6):
            zigzag = self._varint()
            return (zigzag >> 1) ^ -(zigzag & 1)
        if kind in (7, 8):
            return self._file.seek((8 if kind == 7 else self._varint()) - 1, os.SEEK_CUR), self._byte()
        if kind in (9, 10) and depth < 16:
            header = self._byte()
            return [self._value(header & 15, depth + 1) for _ in range(header >> 4 if header < 240 else self._varint())]
        if kind == 12 and depth < 16:
            return self.struct(depth)
        raise ValueError("its metadata is damaged")
