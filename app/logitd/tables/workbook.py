"""The zip archive of an `.xlsx` workbook, made safe for the library that reads it."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from typing import IO

from logitd.errors import Limit

_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,9})(\d{1,12})""")
_SHARED_CELL = re.compile(rb"""t=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,12})""")
_DECLARED_STRINGS = re.compile(rb"""uniqueCount\s*=\s*["']\+?(\d+)""")
_ERROR_TYPE = b' t="e"'


def checked_workbook(file: IO[bytes], limit: Limit) -> bytes:
    """Return the archive, unless it would inflate past the limit."""
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("it is a zip archive of something else; unpack it, or save it as .xlsx")
        limit.check(sum(member.file_size for member in archive.infolist()))
        _check_cells(archive, limit)
        if any(_ERROR_TYPE in block for member in archive.infolist() for block in _blocks(archive, member)):
            return _with_errors_as_text(archive)
    file.seek(0)
    return file.read()


def _with_errors_as_text(archive: zipfile.ZipFile) -> bytes:
    """The library reads `#DIV/0!` as an empty cell, which would pass for a missing value."""
    with zipfile.ZipFile(copy := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as rewritten:
        for member in archive.infolist():
            with rewritten.open(member.filename, "w", force_zip64=True) as stream:
                stream.writelines(block.replace(_ERROR_TYPE, b' t="str"') for block in _blocks(archive, member))
    return copy.getvalue()


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Inflate a member, in blocks that end between two cells. If it is longer than it declares, its checksum fails."""
    with archive.open(member) as stream:
        rest = b""
        while more := stream.read(2**20):
            block = rest + more
            end = block.rfind(b"<c ", len(rest)) if b"<c " in more else len(block)
            yield block[:end]
            rest = block[end:]
        yield rest


def _check_cells(archive: zipfile.ZipFile, limit: Limit) -> None:
    """The library holds a sheet as a full rectangle, with a copy of a shared string for each cell that uses it."""
    uses: Counter[bytes] = Counter()
    lengths: list[int] = []
    for member in archive.infolist():
        height = width = filled = 0
        for block in _blocks(archive, member):
            cells = _CELL.findall(block)
            height = max(height, *map(int, {row for _, row in cells}), 0)
            width = max(width, *map(_column_number, {column for column, _ in cells}), 0)
            filled += len(cells)
            uses.update(_SHARED_CELL.findall(block))
        if height * width > 20 * filled + 2**22:
            raise ValueError(f"a few cells are spread over {height:,} rows and {width:,} columns; clear the far ones")
        limit.check(height * width * 8)
        if member.filename.lower().endswith("sharedstrings.xml"):
            lengths = _string_lengths(archive.read(member))
    limit.check(sum(lengths[int(at)] * times for at, times in uses.items() if int(at) < len(lengths)))


def _string_lengths(xml: bytes) -> list[int]:
    # The library reserves room for as many as are declared, and aborts the process if it cannot.
    if any(float(count) > len(xml) + 2**16 for count in _DECLARED_STRINGS.findall(xml)):
        raise ValueError("it declares more texts than it holds")
    return [len(entry) for entry in xml.split(b"si>")[1::2]]


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - 64, letters.upper(), 0)
