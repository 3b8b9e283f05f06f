"""Text files: delimited, JSON or JSON Lines. Their readers get UTF-8 with line feeds, and no byte-order mark."""

import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import IO

from logitd.errors import InvalidInputError, InvalidOptionError, quoted
from logitd.tables.formats import matching, unknown_format
from logitd.tables.formats.json_lines import has_later_objects, is_json_lines, read_json_lines
from logitd.tables.formats.json_text import BOM, Document, is_json, parse_json
from logitd.tables.read import Reading, head_of
from logitd.tables.table import Table

# In order of preference. The library's own choice, even among these, garbles small files: °C becomes Â°C.
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
_WINDOWS, _WINDOW_BYTES = 16, 2**13
_HEAD_BYTES = 2**16
_OTHER_TEXT = {
    rb"(?i)(?:\s*+%[^\n]*+)*+\s*@relation\s.*?\n[ \t]*+@attribute\s": "Weka's ARFF",
    rb"(?i)\s*(?:<!doctype html|<(?:html|head|meta|table)\b[^>]*>\s*<)": "HTML",
    rb"\s*(?:<\?xml\s|<[A-Za-z][^<>,;\t]*>\s*<[A-Za-z].*</)": "XML",
    rb'\s*(?:```|//|#)[^\n]*\n\s*(?:\[\s*)?\{\s*"[^"]*"\s*:': "JSON below a comment or a Markdown fence, which must go",
    rb"%%MatrixMarket\s": "Matrix Market",
    rb"(?:-- (?:MySQL|MariaDB)|--\s+-- PostgreSQL database) dump": "an SQL dump",
    rb"version https://git-lfs": "a Git LFS pointer to a file that was not fetched",
}
_LIBSVM_ROW = re.compile(rb"[-+]?[\d.]+(?:[ \t]+(?:qid|\d+):[-+.\deE]+)*+\s*(?:#.*)?")
_LIBSVM_PAIR = re.compile(rb"\s(?![012]?\d:[0-5]\d\b(?!\.))\d+:")
"""An index with its value, which is no time of day."""


def read(raw: IO[bytes], reading: Reading) -> Iterator[Table | Document]:
    """Read a file."""
    if reading.piece_bytes:
        reading = replace(reading, piece_bytes=int(reading.piece_bytes / _growth(raw)) + 1)
    with _as_utf8(raw, reading.options.encoding) as file:
        head = file.read(_HEAD_BYTES)
        file.seek(0)
        if has_later_objects(head, reading):
            yield from read_json_lines(file, reading)
        elif reading.options.separator is None and _is_libsvm(head):
            from logitd.tables.libsvm import read_libsvm

            yield from read_libsvm(file, reading)
        elif not is_json(head):
            if reading.options.separator is None and (other := matching(head, _OTHER_TEXT)):
                raise unknown_format(other)
            from logitd.tables.formats.delimited import read_delimited

            yield from read_delimited(file, reading)
        elif is_json_lines(file, reading):
            yield from read_json_lines(file, reading)
        else:
            yield Document(parse_json(file.read(), reading.max_json_depth))


def _is_libsvm(head: bytes) -> bool:
    rows = [line.strip() for line in head.split(b"\n", 20)[:20] if line.strip() and not line.startswith(b"#")]
    # The last one may be cut short.
    whole = rows[:-1] or [row.rpartition(b" ")[0] or row for row in rows]
    return all(map(_LIBSVM_ROW.fullmatch, whole)) and any(map(_LIBSVM_PAIR.search, rows))


def cell_bytes(file: IO[bytes], reading: Reading, room: float) -> float | None:
    """Count the cells in windows from all over the file, whose first rows may be unlike the rest."""
    # JSON in UTF-16 shows only once its zeros are gone.
    head = head_of(file).lstrip(b"\xff\xfe").replace(b"\0", b"")
    if not head or (is_json(head) and not is_json_lines(file, reading)):
        return None
    return file.seek(0, os.SEEK_END) * _growth(file)


def _growth(file: IO[bytes]) -> float:
    """Return how many times the space of their text the cells take."""
    size, text = file.seek(0, os.SEEK_END), b""
    for start in range(0, size, max(size // _WINDOWS, _WINDOW_BYTES)):
        file.seek(start)
        text += file.read(_WINDOW_BYTES)
    cells = text.count(b"\n") + max(map(text.count, (b",", b";", b"\t", b"|")))
    return min(max(8 * cells / max(len(text), 1), 1), 8)


@contextmanager
def _as_utf8(file: IO[bytes], encoding: str | None) -> Iterator[IO[bytes]]:
    """Give the file itself if it is ASCII with line feeds, and else a converted copy."""
    file.seek(0)
    blocks = iter(lambda: file.read(2**18) + file.readline(2**22), b"")
    odd = (own for own in blocks if not own.isascii() or (b"\r" in own and own.count(b"\r") != own.count(b"\r\n")))
    first = next(odd, None)
    if first is None and encoding is None:
        file.seek(0)
        yield file
        return
    encoding = encoding or _encoding_of(next((own for own in chain([first or b""], odd) if not own.isascii()), b""))
    file.seek(0)
    with tempfile.TemporaryFile() as copy:
        try:
            source = io.TextIOWrapper(file, encoding)
        except (LookupError, ValueError):
            raise InvalidOptionError(f"There is no text encoding {quoted(encoding)}.") from None
        try:
            while text := source.read(2**20):
                copy.write(text.encode().removeprefix(b"" if copy.tell() else BOM))
        except UnicodeError:
            raise _not_text(encoding) from None
        finally:
            source.detach()
        copy.seek(0)
        yield copy


def _encoding_of(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # A line feed can be half of a character in UTF-16.
    matches = from_bytes(sample.removesuffix(b"\n" * (len(sample) % 2)), cp_isolation=_ENCODINGS, threshold=10)
    if not matches:
        raise _not_text("UTF-8, UTF-16 or Windows-1252")
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def _not_text(encoding: str) -> InvalidInputError:
    advice = "name its encoding with the option encoding, or save it as UTF-8"
    return InvalidInputError(f"The file is not {encoding} text throughout; {advice}.", "invalid_encoding")
