"""`/invocations`, as MLflow, SageMaker and Vertex AI call it."""

import io
import re
from itertools import chain
from typing import Any

from logitd.errors import InvalidInputError, LogitdError, listed
from logitd.server.http import negotiation
from logitd.server.http.messages import Reply, json_reply
from logitd.server.protocols.layouts import named_rows, rows_of
from logitd.server.protocols.request import Prediction, ScoringRequest
from logitd.tables.formats.json_text import is_json
from logitd.tables.records import Records
from logitd.tables.rows import Signature
from logitd.tables.table import Table

_KEYS = ("dataframe_split", "dataframe_records", "instances", "inputs")


def respond(request: ScoringRequest) -> Reply:
    """In JSON, an object or a table with a header gets `predictions`. All else is a bare array, as on SageMaker."""
    header, body = request.call.headers.get(b"x-amzn-sagemaker-custom-attributes"), request.content()
    attributes = dict(re.findall(r"(\w+)\s*=\s*([^,;&\s]*)", header[:1024].decode("latin-1"))) if header else None
    signature, accept = request.served.model.inputs, request.call.headers.get(b"accept", b"")
    if wants_table := accept and _wants_table(accept):
        request.leave_to_child()
    if not is_json(body):
        request.leave_to_child()
        prediction = Prediction(request, attributes)
        sources = prediction.batch.sources(io.BytesIO(body), request.reading(prediction.batch, every_row=True))
        first = next(sources)
        is_named = not isinstance(first, Table) or first.has_header
        prediction.score(chain([first], sources))
    elif is_named := type(content := request.json_with_b64(body)) is dict:
        prediction = Prediction(request, attributes, content.get("params"), content.get("parameters"))
        prediction.score_records(_rows(content, signature))
    else:
        prediction = Prediction(request, attributes)
        prediction.score_records(rows_of(content, signature))
    return prediction.reply("predictions") if is_named and not wants_table else _bare(prediction, accept)


def _wants_table(accept: bytes) -> bool:
    """MLflow ignores `Accept`, so its callers get JSON even if they ask for a type that is unknown here."""
    try:
        return negotiation.negotiate(accept) != negotiation.JSON
    except LogitdError:
        return False


def _rows(content: dict[str, Any], signature: Signature) -> Records:
    keys = [key for key in _KEYS if key in content]
    if len(keys) != 1:
        raise InvalidInputError(
            f"The JSON must hold exactly one of {listed(_KEYS)}; its keys are {listed(list(content)) or 'none'}."
        )
    data = content[keys[0]]
    if keys[0] != "dataframe_split":
        return rows_of(data, signature)
    if type(data) is not dict or type(data.get("data")) is not list or not isinstance(data.get("columns"), list | None):
        raise InvalidInputError('dataframe_split must be as {"columns": ["a", "b"], "data": [[1, 2]]}.')
    names = data.get("columns")
    # pandas numbers the columns of a frame that was given no names.
    if not names or (names[0] == 0 and names == list(range(len(names)))):
        return rows_of(data["data"], signature)
    return named_rows(names if tuple(names) == signature.entries else list(map(str, names)), data["data"], signature)


def _bare(prediction: Prediction, accept: bytes) -> Reply:
    media, predictions = negotiation.negotiate(accept), prediction.predictions()
    if media == negotiation.JSON:
        return json_reply(predictions, headers=prediction.headers)
    parts = [predictions] if predictions.ndim == 1 or media == negotiation.NPY else predictions.T
    return negotiation.table_reply(
        media, [("prediction", part) for part in parts], [], prediction.headers, has_header=False
    )
