"""The Open Inference Protocol's tensors, as JSON and as raw bytes."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitd.errors import InvalidInputError, quoted
from logitd.tables.spelling import level_text

_DTYPES = {
    "BOOL": np.dtype("?"),
    **{
        f"{kind}{bits}": np.dtype(f"<{kind[0].lower()}{bits // 8}")
        for kind in ("INT", "UINT")
        for bits in (8, 16, 32, 64)
    },
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
}
_DATATYPES = {"b": "BOOL", "i": "INT64", "f": "FP64"}


class Tensor(NamedTuple):
    """An input, with its values flat."""

    name: str
    shape: list[int]
    values: Any


def parameters_of(owner: dict[str, Any]) -> dict[str, Any]:
    """Return a request's or a tensor's parameters."""
    parameters = owner.get("parameters")
    if parameters is not None and type(parameters) is not dict:
        raise InvalidInputError("The parameters must be an object.")
    return parameters or {}


def read_tensors(inputs: Any, raw: memoryview) -> list[Tensor]:
    """Read the inputs. `raw` is what follows the JSON."""
    if type(inputs) is not list or not inputs:
        raise InvalidInputError('The JSON must hold "inputs", an array of tensors.')
    tensors = []
    for entry in inputs:
        name, shape, datatype = map(entry.get, ("name", "shape", "datatype")) if type(entry) is dict else (None,) * 3
        if type(name) is not str or type(datatype) is not str or not (datatype in _DTYPES or datatype == "BYTES"):
            raise InvalidInputError(f"Each input needs a name, and a datatype among {', '.join(_DTYPES)} and BYTES.")
        if type(shape) is not list or len(shape) > 2 or not all(type(size) is int and size >= -1 for size in shape):
            raise InvalidInputError(f"The shape of {quoted(name)} must be [rows, columns] or [rows].")
        if (size := parameters_of(entry).get("binary_data_size")) is None:
            values = _flat(entry.get("data"), name, shape)
        elif type(size) is int and 0 <= size <= len(raw):
            values, raw = _decoded(raw[:size], datatype, name), raw[size:]
        else:
            raise InvalidInputError(f"binary_data_size of {quoted(name)} is more than the body holds after its JSON.")
        if shape and shape[0] == -1:
            shape = [len(values) // max(math.prod(shape[1:]), 1), *shape[1:]]
        if math.prod(shape) != len(values) or min(shape[1:], default=1) < 1:
            raise InvalidInputError(
                f"The input {quoted(name)} has {len(values):,} values, which is not its shape {shape}."
            )
        tensors.append(Tensor(name, shape, values))
    if len(raw):
        raise InvalidInputError(f"The body has {len(raw):,} bytes more than its tensors' binary_data_size.")
    return tensors


def _flat(data: Any, name: str, shape: list[int]) -> list[Any]:
    if type(data) is not list:
        raise InvalidInputError(f"The input {quoted(name)} needs data, an array.")
    if not data or type(data[0]) is not list:
        return data
    if not all(type(row) is list and len(row) == math.prod(shape[1:]) for row in data):
        raise InvalidInputError(f"The nested data of {quoted(name)} is not of its shape {shape}.")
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


def write_tensor(name: str, values: NDArray[Any], *, binary: bool) -> tuple[dict[str, Any], bytes]:
    """Return an output's description, and its raw bytes if it is binary."""
    datatype = datatype_of(values)
    flat: Any = [level_text(value) for value in values.flat] if datatype == "BYTES" else values.ravel()
    parameters: dict[str, Any] = {"content_type": "str" if datatype == "BYTES" else "np"}
    described = {"name": name, "shape": values.shape, "datatype": datatype, "parameters": parameters}
    if not binary:
        described["data"] = flat
        return described, b""
    if datatype == "BYTES":
        raw = b"".join([len(text).to_bytes(4, "little") + text for text in map(str.encode, flat)])
    else:
        raw = flat.astype(_DTYPES[datatype], copy=False).tobytes()
    parameters["binary_data_size"] = len(raw)
    return described, raw
