"""The Open Inference Protocol, version 2, over REST, as Triton, KServe and MLServer speak it."""

import os
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitd.errors import InvalidInputError, InvalidOptionError, listed, quoted
from logitd.server.http.messages import JSON, Reply, encode
from logitd.server.protocols.layouts import named_columns, records
from logitd.server.protocols.request import Prediction, ScoringRequest, as_parameters
from logitd.server.protocols.tensors import (
    DEPTH_OF_ONE_ROW,
    Tensor,
    parse_one_row,
    parse_request,
    read_tensors,
    write_tensor,
)
from logitd.tables.records import Records
from logitd.tables.rows import Signature
from logitd.tables.spelling import level_text, loose

_LENGTH = b"inference-header-content-length"
_OUTPUTS = ("predict", "predict_proba", "probability", "output-0")
_BINARY = (b"content-type", b"application/octet-stream")
_LIGHT_CLASSIFIED_ROWS, _ONE_ROW_BYTES = 2_500, 2**17
_ID_PREFIX, _ids = os.urandom(6).hex(), count(1)


def respond(request: ScoringRequest) -> Reply:
    """Score tensors."""
    (content, rows), served, settings = _one_row(request) or _any_rows(request), request.served, request.settings
    parameters = as_parameters(content.get("parameters"))
    asked, binary = _asked_outputs(content.get("outputs")), parameters.get("binary_data_output")
    request_id = content.get("id")
    if request_id is not None and type(request_id) not in (str, int):
        raise InvalidInputError('"id" must be text.')
    scores = Prediction(request, parameters or None)
    if scores.options.on_error == "null":
        raise InvalidOptionError("A tensor cannot hold a null, so this protocol has no on_error.")
    for name, own in asked:
        if "classification" in own:
            _check_classification(name, own["classification"], scores.method)
            if rows.height > _LIGHT_CLASSIFIED_ROWS:
                request.leave_to_child()
    scores.score_records(rows)
    outputs: list[dict[str, Any]] = []
    tail: list[bytes] = []
    for name, own in asked or [("output-0" if settings.kserve_outputs else scores.method, {})]:
        values = _top_classes(scores, own["classification"]) if "classification" in own else _output(name, scores)
        outputs.append(write_tensor(name, values, tail if own.get("binary_data", binary) else None))
    reply_id = f"{_ID_PREFIX}-{next(_ids):x}" if request_id in (None, "") else str(request_id)
    head = encode(
        {"model_name": served.name, "model_version": request.served.version_text, "id": reply_id, "outputs": outputs}
    )
    if not tail:
        return Reply(200, head, [JSON, *scores.headers])
    return Reply(200, b"".join([head, *tail]), [_BINARY, (_LENGTH, b"%d" % len(head)), *scores.headers])


def _one_row(request: ScoringRequest) -> tuple[dict[str, Any], Records] | None:
    """Read one row that has a tensor for each of the model's columns. Anything else gives None."""
    body, signature = request.body, request.served.model.inputs
    if not isinstance(body, bytes) or len(body) > _ONE_ROW_BYTES or body.find(b"datatype") == body.rfind(b"datatype"):
        return None
    if _LENGTH in request.call.headers or b"content-encoding" in request.call.headers:
        return None
    try:
        given = parse_one_row(body)
    except ValueError:
        return None
    row = {tensor.name: tensor.data[0] for tensor in given.inputs}
    is_whole = len(row) == len(given.inputs) > 1 and row.keys() >= signature.names_used
    if not is_whole or request.settings.max_json_depth < DEPTH_OF_ONE_ROW:
        return None
    return {"id": given.id, "parameters": given.parameters, "outputs": given.outputs}, records([row], signature)


def _any_rows(request: ScoringRequest) -> tuple[dict[str, Any], Records]:
    content, raw = _unframed(request)
    by_column = as_parameters(content.get("parameters")).get("content_type") == "pd"
    tensors = read_tensors(content.get("inputs"), raw, request.settings)
    return content, _rows(tensors, request.served.model.inputs, by_column=by_column)


def _unframed(request: ScoringRequest) -> tuple[dict[str, Any], memoryview]:
    """Part the request's JSON from the raw tensors that follow it."""
    body, length = request.content(), request.call.headers.get(_LENGTH)
    if length is not None and not (length.isdigit() and len(length) < 12 and int(length) <= len(body)):
        raise InvalidInputError(
            "Inference-Header-Content-Length must be the length of the JSON that the body begins with."
        )
    split = len(body) if length is None else int(length)
    content = parse_request(body[:split], request.json)
    if type(content) is not dict:
        raise InvalidInputError('The JSON must be an object with "inputs".')
    return content, memoryview(body)[split:]


def _asked_outputs(outputs: Any) -> list[tuple[str, dict[str, Any]]]:
    """Return each output's name and parameters."""
    if outputs is None:
        return []
    if type(outputs) is not list or len(outputs) > 2 * len(_OUTPUTS) or not all(type(o) is dict for o in outputs):
        raise InvalidInputError(f'"outputs" must be a few objects, each with a name among {listed(_OUTPUTS)}.')
    for output in outputs:
        if output.get("name") not in _OUTPUTS:
            raise InvalidInputError(f"There is no output {quoted(output.get('name'))}; choose from {listed(_OUTPUTS)}.")
    return [(output["name"], as_parameters(output.get("parameters"))) for output in outputs]


def _output(name: str, scores: Prediction) -> NDArray[Any]:
    if name == "predict":
        return scores.labels()[:, None]
    if name == "predict_proba":
        return scores.by_class()
    return scores.probabilities if name == "probability" else scores.predictions()


def _check_classification(name: str, classes: Any, method: str) -> None:
    if type(classes) is not int or classes < 1:
        raise InvalidInputError(f"classification must be a number of classes, 1 or more, not {quoted(classes)}.")
    if (method if name == "output-0" else name) != "predict_proba":
        raise InvalidInputError(
            f"classification ranks a score for each class, which {quoted(name)} lacks; ask it of 'predict_proba'."
        )


def _top_classes(scores: Prediction, classes: int) -> NDArray[Any]:
    """Rank each row's classes as Triton does: `probability:index:label`, with six decimals."""
    both, labels = scores.by_class(), list(map(level_text, scores.model.classes))
    if scores.positive_place() == 0:
        labels.reverse()
    ranks = np.argsort(-both, axis=1, kind="stable")[:, : min(classes, 2)]
    rows = zip(both.tolist(), ranks.tolist(), strict=True)
    return np.array([[f"{row[at]:f}:{at}:{labels[at]}" for at in order] for row, order in rows], object)


def _rows(tensors: list[Tensor], signature: Signature, *, by_column: bool) -> Records:
    name, shape, values = tensors[0]
    is_the_feature = len(signature.used) == 1 and _is_column(shape) and loose(name) == loose(signature.used[0])
    if by_column or len(tensors) > 1 or is_the_feature:
        columns = {name: values for name, shape, values in tensors if _is_column(shape)}
        if len(columns) < len(tensors):
            raise InvalidInputError("Inputs that go by name must each be one column, with a name of its own.")
        return named_columns(columns, signature)
    width = shape[1] if len(shape) == 2 else 1 if len(signature.entries) == 1 else max(len(values), 1)
    if type(values) is not list:
        return records(values.reshape(-1, width), signature)
    rows = [values] if len(values) == width else [values[at : at + width] for at in range(0, len(values), width)]
    return records(rows, signature)


def _is_column(shape: list[int]) -> bool:
    return len(shape) < 2 or shape[1] == 1
