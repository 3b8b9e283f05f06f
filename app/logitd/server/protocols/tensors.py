"""The Open Inference Protocol's tensors, as JSON and as raw bytes."""

import math
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from logitd.errors import InvalidInputError, quoted
from logitd.server.protocols.layouts import from_base64
from logitd.server.protocols.request import as_parameters
from logitd.settings import Settings
from logitd.tables.formats.json_text import parse_matrix
from logitd.tables.named_rows import Cell
from logitd.tables.spelling import level_text

_BITS = {"INT": (8, 16, 32, 64), "UINT": (8, 16, 32, 64), "FP": (16, 32, 64)}
_DTYPES = {"BOOL": np.dtype("?")} | {
    f"{kind}{bits}": np.dtype(f"<{kind[0].lower()}{bits // 8}") for kind, sizes in _BITS.items() for bits in sizes
}
_DATATYPES = {"b": "BOOL", "i": "INT64", "f": "FP64"}
_NUMBERS_START = re.compile(rb'"data"\s*:\s*(?=\[\s*[-\d][^\]]{400})')
_STAND_IN = secrets.token_hex(8)


class Tensor(NamedTuple):
    """An input, with its values flat."""

    name: str
    shape: list[int]
    values: Any


class _OneCell(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    name: str
    shape: Annotated[tuple[Literal[1], ...], msgspec.Meta(max_length=2)]
    datatype: Literal[*_DTYPES, "BYTES"]  # type: ignore[valid-type]
    data: tuple[Cell]


class OneRow(msgspec.Struct, forbid_unknown_fields=True):
    """A request with a tensor of one cell for each column, which a typed parser checks in a third of the time."""

    inputs: list[_OneCell]
    id: Cell = None
    parameters: dict[str, Cell] | None = None
    outputs: list[dict[str, Cell | dict[str, Cell]]] | None = None


DEPTH_OF_ONE_ROW = 4
parse_one_row = msgspec.json.Decoder(OneRow).decode


def parse_request(text: bytes, parse: Callable[[bytes], Any]) -> Any:
    """Parse a request's JSON. Long `data` of numbers is cut out, and becomes an array without being Python's floats."""
    arrays, parts, copied, end = dict[str, Any](), [], 0, 0
    with suppress(InvalidInputError, ValueError, LookupError, TypeError):  # the whole text then shows what is wrong
        while found := _NUMBERS_START.search(text, end):
            end, name = text.index(b"]", found.end()) + 1, f"{_STAND_IN}{len(arrays)}"
            with suppress(ValueError, TypeError, RuntimeError):  # a null, or text
                arrays[name] = parse_matrix(b"[%b]" % text[found.end() : end], openers=2)[0]
                parts += [text[copied : found.end()], b'"%b"' % name.encode()]
                copied = end
        if arrays:
            content = parse(b"".join([*parts, text[copied:]]))
            for entry in content["inputs"]:
                if type(entry["data"]) is str:
                    entry["data"] = arrays.pop(entry["data"])
            if not arrays:
                return content
    return parse(text)


def read_tensors(inputs: Any, raw: memoryview, settings: Settings) -> list[Tensor]:
    """Read the inputs. `raw` is what follows the JSON."""
    if type(inputs) is not list or not inputs:
        raise InvalidInputError('The JSON must hold "inputs", an array of tensors.')
    tensors, binary_values = [], 0
    for entry in inputs:
        name, shape, datatype = _described(entry)
        parameters = as_parameters(entry.get("parameters"))
        if (size := parameters.get("binary_data_size")) is None:
            values = _flat(entry.get("data"), name, shape)
        elif type(size) is int and 0 <= size <= len(raw):
            values, raw = _decoded(raw[:size], datatype, name), raw[size:]
            binary_values += len(values)
        else:
            raise InvalidInputError(f"binary_data_size of {quoted(name)} is more than the body holds after its JSON.")
        if parameters.get("content_type") == "base64":
            what = f"The input {quoted(name)}"
            values = [None if value is None else from_base64(value, what) for value in values]
        if math.prod(shape) != len(values) or (shape and shape[-1] < 1):
            shape = _settled(shape, len(values), name)
        tensors.append(Tensor(name, shape, values))
    if len(raw):
        raise InvalidInputError(f"The body has {len(raw):,} bytes more than its tensors' binary_data_size.")
    if binary_values:  # each becomes a float64, however narrow its type
        settings.limit("max_score_bytes").check(8 * binary_values)
    return tensors


def _described(entry: Any) -> tuple[str, list[int], str]:
    entry = entry if type(entry) is dict else {}
    name, shape, datatype = entry.get("name"), entry.get("shape"), entry.get("datatype")
    if type(name) is not str or type(datatype) is not str or not (datatype in _DTYPES or datatype == "BYTES"):
        raise InvalidInputError(f"Each input needs a name, and a datatype among {', '.join(_DTYPES)} and BYTES.")
    if type(shape) is not list or len(shape) > 2 or (shape and not type(shape[0]) is type(shape[-1]) is int):
        raise InvalidInputError(f"The shape of {quoted(name)} must be [rows, columns] or [rows].")
    return name, shape, datatype


def _settled(shape: list[int], count: int, name: str) -> list[int]:
    """Let -1 stand for the number of rows, as it does in a model's metadata."""
    width = math.prod(shape[1:])
    if not shape or width < 1 or count % width or shape[0] not in (-1, count // width):
        raise InvalidInputError(
            f"The input {quoted(name)} has {count:,} values, which is not its shape {quoted(shape)}."
        )
    return [count // width, *shape[1:]]


def _flat(data: Any, name: str, shape: list[int]) -> Any:
    if isinstance(data, np.ndarray):
        return data
    if type(data) is not list:
        raise InvalidInputError(f"The input {quoted(name)} needs data, an array.")
    if not data or type(data[0]) is not list:
        return data
    width = math.prod(shape[1:])
    if not all(type(row) is list and len(row) == width for row in data):
        raise InvalidInputError(f"The nested data of {quoted(name)} is not of its shape {quoted(shape)}.")
    return [cell for row in data for cell in row]


def _decoded(raw: memoryview, datatype: str, name: str) -> Any:
    try:
        if datatype != "BYTES":
            return np.frombuffer(raw, _DTYPES[datatype])
        texts, at = [], 0
        while at < len(raw):
            start = at + 4
            at = start + int.from_bytes(raw[at:start], "little")
            if at > len(raw):
                raise ValueError("a string runs past its end")
            texts.append(str(raw[start:at], "utf-8"))
    except ValueError as error:
        raise InvalidInputError(f"The bytes of {quoted(name)} are not a tensor of {datatype}: {error}.") from None
    return texts


def datatype_of(values: NDArray[Any]) -> str:
    """Name an output's type."""
    return _DATATYPES.get(values.dtype.kind, "BYTES")


def write_tensor(name: str, values: NDArray[Any], tail: list[bytes] | None) -> dict[str, Any]:
    """Describe an output. Its values go in the description or, if it is given, on the tail of raw tensors."""
    datatype = datatype_of(values)
    flat: Any = list(map(level_text, values.flat)) if datatype == "BYTES" else values.ravel()
    parameters: dict[str, Any] = {"content_type": "str" if datatype == "BYTES" else "np"}
    described = {"name": name, "shape": values.shape, "datatype": datatype, "parameters": parameters}
    if tail is None:
        described["data"] = flat
        return described
    if datatype == "BYTES":
        tail.append(b"".join([len(text).to_bytes(4, "little") + text for text in map(str.encode, flat)]))
    else:
        tail.append(flat.astype(_DTYPES[datatype], copy=False).tobytes())
    parameters["binary_data_size"] = len(tail[-1])
    return described
