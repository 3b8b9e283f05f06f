"""Parses JSON. A large matrix of numbers becomes an array without ever being Python floats."""

import gc
import re
import resource
import threading
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any

import msgspec
import numpy as np
import simdjson
from pydantic_core import from_json

from logitd.arrays import Array
from logitd.errors import InvalidInputError

BOM = b"\xef\xbb\xbf"
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\{|\[\s*(?![^\W\d])|\[\s*(?:null|true|false|NaN))")
_MATRIX_START = re.compile(rb"\[\s*\[\s*[-\d]")
_MATRIX_BYTES = 2048
# A parser keeps buffers several times the size of the largest document that it has seen.
_REUSED_PARSER_BYTES = 2**20
_BYTES_PER_ROW, _BYTES_PER_CELL = 150, 40
_CONTAINERS = {dict, list}
_threads = threading.local()
_decode = msgspec.json.Decoder().decode
DATA_KEYS = ("features", "instances", "rows", "X")


@dataclass(frozen=True)
class Document:
    """JSON, which may hold options beside its rows."""

    content: Any

    @property
    def rows(self) -> Any:
        """The rows, without any options."""
        if not isinstance(self.content, dict):
            return self.content
        key = next((key for key in reversed(DATA_KEYS) if key in self.content), None)
        return [self.content.get(key, self.content)] if key in (None, "features") else self.content[key]


def is_json(head: bytes) -> bool:
    """Tell from its first bytes whether a body is JSON."""
    return _START.match(head) is not None


def parse_json(data: bytes, max_depth: int) -> Any:
    """Parse a document. NaN and Infinity pass, so that the error can name their row and column."""
    openers = count_openers(data)
    if len(data) > _MATRIX_BYTES and _MATRIX_START.search(data, 0, _MATRIX_BYTES):
        with suppress(ValueError, TypeError, RuntimeError, MemoryError):  # it is no plain matrix after all
            return _parse_with_matrix(data, openers)
    cap = resource.getrlimit(resource.RLIMIT_DATA)[0] if len(data) > _REUSED_PARSER_BYTES else 0
    if cap > 0 and _BYTES_PER_ROW * openers + _BYTES_PER_CELL * data.count(b",") > cap / 2:
        raise MemoryError  # now, rather than after seconds of trying
    try:
        document = _decode(data)
    except (ValueError, RecursionError):
        document = _parse_leniently(data, max_depth)
    if openers > max_depth:
        _check_depth(document, openers, max_depth)
    return document


def _parse_leniently(data: bytes, max_depth: int) -> Any:
    """This parser is slower, but takes NaN and says on which line a fault is."""
    try:
        return from_json(data.removeprefix(BOM))
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(max_depth) from None
        raise InvalidInputError(f"The JSON is not valid: {error}.", "invalid_json") from None


def _too_deep(max_depth: int) -> InvalidInputError:
    message = f"The JSON nests deeper than {max_depth} levels, the limit LOGITD_MAX_JSON_DEPTH."
    return InvalidInputError(message, "too_deep")


def count_openers(data: bytes | bytearray) -> int:
    """Count the opening brackets, those in strings too."""
    if len(data) < 2**13:
        return data.count(b"[") + data.count(b"{")
    codes = np.frombuffer(data, np.uint8)
    # The two brackets differ in one bit.
    return sum(int(np.count_nonzero(codes[at : at + 2**16] | 0x20 == 0x7B)) for at in range(0, len(codes), 2**16))


def _check_depth(document: Any, openers: int, max_depth: int) -> None:
    """Go down level by level until every bracket is accounted for, which spares looking at the cells."""
    level = [document] if type(document) in _CONTAINERS else []
    for _ in range(max_depth):
        if (openers := openers - len(level)) <= 0:
            return
        members = gc.get_referents(*level)  # of lists and dicts alike, with no step in Python for each
        level = [*compress(members, map(_CONTAINERS.__contains__, map(type, members)))]
    if level:
        raise _too_deep(max_depth)


def _parse_lazily(data: bytes | bytearray) -> Any:
    if len(data) > _REUSED_PARSER_BYTES:
        parser = simdjson.Parser()
    elif (parser := getattr(_threads, "parser", None)) is None:  # type: ignore[assignment]
        parser = _threads.parser = simdjson.Parser()
    return parser.parse(data)


def parse_matrix(data: bytes | bytearray, openers: int) -> Array:
    """Parse an array of equally long arrays of numbers, which has so many opening brackets."""
    return _matrix(_parse_lazily(data), openers)


def _parse_with_matrix(data: bytes, openers: int) -> Any:
    root = _parse_lazily(data)
    if isinstance(root, simdjson.Array):
        return _matrix(root, openers)
    values = {key: root[key] for key in root}
    nested = [key for key, value in values.items() if isinstance(value, simdjson.Array | simdjson.Object)]
    (key,) = (key for key in nested if _starts_with_row(values[key]))
    others = {name: from_json(values[name].mini) for name in nested if name != key}
    # Counting on one bracket each sends anything deeper to the general parser, which checks the depth.
    return {**values, **others, key: _matrix(values[key], openers - 1 - len(others))}


def _starts_with_row(value: Any) -> bool:
    return isinstance(value, simdjson.Array) and isinstance(next(iter(value), None), simdjson.Array)


def _matrix(rows: Any, openers: int) -> Array:
    # as_buffer flattens ragged and nested arrays without a word, so the shape is proved here.
    (width,) = set(map(len, rows))
    matrix = np.frombuffer(rows.as_buffer(of_type="d")).reshape(len(rows), width)
    if openers != len(matrix) + 1 or max(matrix.max(), -matrix.min()) >= 2**53:
        raise ValueError("nested, or holding integers that a float would round")
    return matrix
