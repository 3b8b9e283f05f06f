"""Reads a JSON request of many named rows for a model, without making a dict of each row.

Whatever is irregular gives None and is left to the general reader, which can say what is wrong.
"""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from logitd.tables.formats.json_text import count_openers, parse_matrix
from logitd.tables.rows import Rows, Signature, Text
from logitd.tables.spelling import level_text

_START = re.compile(rb'\s*\{\s*"instances"\s*:\s*(\[)\s*(\{[^{}]*\})')
_NAME_OF_A_NUMBER = re.compile(rb'"[^"\\]*": *(?=[-\d])')
_LEAST_ROWS_OF_A_MATRIX = 100
Cell = int | float | str | bool | None


def read_named_rows(body: bytes, signature: Signature) -> Rows | None:
    """Read `{"instances": [{...}, ...]}`, in which every row has each of the signature's columns by its exact name."""
    if not signature.used or (start := _START.match(body)) is None:
        return None
    keys = _NAME_OF_A_NUMBER.findall(first := start[2])
    if not signature.texts and len(keys) == first.count(b":") and len(body) > _LEAST_ROWS_OF_A_MATRIX * len(first):
        with suppress(ValueError, LookupError, TypeError, RuntimeError):
            return _of_numbers(body, start.start(1), keys, signature)
    with suppress(ValueError, RecursionError):
        return _of_any_cells(body, signature)
    return None


def _of_numbers(body: bytes, start: int, keys: list[bytes], signature: Signature) -> Rows:
    """With its keys wiped, the array is a matrix, whose numbers need never be Python's."""
    end = body.index(b"]", start) + 1
    if body[end:].strip(b" \t\r\n") != b"}":
        raise ValueError("more follows the rows")
    text = bytearray(memoryview(body)[start:end])
    codes = np.frombuffer(text, np.uint8)
    colons = np.flatnonzero(codes == ord(":")).reshape(-1, len(keys))
    firsts = colons - np.array([key.rindex(b":") for key in keys], np.intp)
    if codes.take(firsts + np.fromiter(map(len, keys), np.intp)).tobytes().translate(None, b"-0123456789"):
        raise ValueError("a key has no number after it")
    for key, starts in zip(keys, firsts.T.copy(), strict=True):
        spans = np.ndarray(len(text) - len(key) + 1, f"V{len(key)}", text, strides=(1,))
        if spans[starts].tobytes() != key * len(starts):
            raise ValueError("the rows differ in their keys")
        spans[starts] = b" " * len(key)
    if text.find(b"[", 1) > 0:
        raise ValueError("a row or a cell is an array")
    # A brace beyond those of the rows stays one, which no matrix has.
    matrix = parse_matrix(text.replace(b"{", b"[", len(colons)).replace(b"}", b"]", len(colons)), len(colons) + 1)
    if matrix.shape != colons.shape:
        raise ValueError("a value has no key")
    places = {key[1 : key.rindex(b'"')].decode(): place for place, key in enumerate(keys)}
    order = [places[name] for name in signature.numbers]
    return Rows(matrix if order == [*range(len(keys))] else matrix.take(order, axis=1), ())


def _of_any_cells(body: bytes, signature: Signature) -> Rows:
    rows = [*map(astuple, _decoder(signature).decode(body).instances)]
    if count_openers(body) != len(rows) + 2:
        raise ValueError("some cell may be nested too deeply")
    count, columns = len(signature.numbers), [*zip(*rows, strict=True)]
    numbers = np.array(columns[:count], np.float64).reshape(count, len(rows))
    texts = [Text(own if {*map(type, own)} == {str} else [*map(level_text, own)]) for own in columns[count:]]
    return Rows(numbers.T.copy(), texts)


@lru_cache(maxsize=256)
def _decoder(signature: Signature) -> "msgspec.json.Decoder[Any]":
    kinds = [float | None] * len(signature.numbers) + [Cell] * len(signature.texts)
    names = {f"x{place}": name for place, name in enumerate(signature.used)}
    row = msgspec.defstruct("Row", [*zip(names, kinds, strict=True)], rename=names, gc=False)
    request = msgspec.defstruct("Request", [("instances", list[row])], forbid_unknown_fields=True)  # type: ignore[valid-type]
    return msgspec.json.Decoder(request)
