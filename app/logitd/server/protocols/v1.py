"""The V1 protocol of TensorFlow Serving and KServe."""

from logitd.errors import InvalidInputError
from logitd.server.http.messages import Reply
from logitd.server.protocols.layouts import rows_of
from logitd.server.protocols.request import Prediction, ScoringRequest


def respond(request: ScoringRequest) -> Reply:
    """Score `instances` or `inputs`."""
    content = request.json_with_b64(request.content())
    if not isinstance(content, dict) or ("instances" in content) == ("inputs" in content):
        raise InvalidInputError('The JSON must hold either "instances" or "inputs".')
    columnar, prediction = "inputs" in content, Prediction(request, content.get("params"), content.get("parameters"))
    prediction.score_records(rows_of(content["inputs" if columnar else "instances"], request.served.model.inputs))
    # For `inputs`, TensorFlow Serving's callers read one key and KServe's the other.
    return prediction.reply("predictions", "outputs") if columnar else prediction.reply("predictions")
