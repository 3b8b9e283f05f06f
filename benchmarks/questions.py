"""How each contender is asked to score rows, and how its answer is checked."""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import httpx
import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from benchmarks.fleet import CHECKS_ONLY, EMPTY, KSERVE, MLSERVER, OURS, PARSING, TRITON, UNCHECKED, Batch
from benchmarks.harness import BenchmarkError, require_close
from benchmarks.load import JSON

By = Literal["position", "name", "column"]
# The ONNX models work in float32.
_SAME_PROBABILITY = 1e-5
CHECKED = f"no request failed, and every server's probabilities are within {_SAME_PROBABILITY:g} of scikit-learn's."


@dataclass(frozen=True)
class Question:
    """A request, and the way to the probabilities in its reply."""

    batch: Batch
    route: str
    body: bytes
    read: Callable[[bytes], ArrayLike] | None
    headers: Mapping[str, str] = field(default_factory=JSON.copy)

    def check(self, reply: bytes) -> None:
        """Stop the benchmark if the reply is wrong."""
        if self.read:
            found = np.reshape(self.read(reply), len(self.batch.expected))
            require_close(f"A probability from {self.route}", found, self.batch.expected, _SAME_PROBABILITY)

    def ask(self, server: httpx.Client) -> None:
        """Send the request, and check the reply."""
        reply = server.post(self.route, content=self.body, headers=self.headers)
        if not reply.is_success:
            raise BenchmarkError(f"{self.route} answered {reply.status_code}: {reply.text[:500]}")
        self.check(reply.content)


def in_json(contender: str, batch: Batch, by: By) -> Question:
    """Ask in the JSON that a contender takes."""
    rows = batch.rows.to_dict("records") if by == "name" else batch.rows.to_numpy().tolist()

    def question(route: str, content: Any, find: Callable[[Any], ArrayLike]) -> Question:
        read = None if contender in (EMPTY, PARSING) else lambda reply: find(json.loads(reply))
        return Question(batch, route, json.dumps(content).encode(), read)

    if by == "column" or contender in (MLSERVER, TRITON):
        model = batch.model if contender == OURS else "position" if by == "position" else "name"
        return question(
            f"/v2/models/{model}/infer", _tensors(batch, by), lambda reply: reply["outputs"][0]["data"][1::2]
        )
    if contender == KSERVE:
        return question(f"/v1/models/{batch.model}:predict", {"instances": rows}, lambda reply: reply["predictions"])
    key, rows, answer = ("features", rows[0], "probability") if len(rows) == 1 else ("instances", rows, "probabilities")
    route = (
        f"/models/{batch.model}/predict_proba"
        if contender in (OURS, UNCHECKED, CHECKS_ONLY)
        else f"/{batch.model}/{by}/{key}"
    )
    return question(route, {key: rows}, lambda reply: reply[answer])


def _tensors(batch: Batch, by: By) -> dict[str, Any]:
    arrays = {"x": batch.rows} if by == "position" else {name: batch.rows[[name]] for name in batch.rows}
    return {
        "inputs": [
            {"name": name, "shape": array.shape, "datatype": "FP64", "data": array.to_numpy().ravel().tolist()}
            for name, array in arrays.items()
        ],
        "outputs": [{"name": "predict_proba"}],
        "parameters": {"content_type": "np" if by == "position" else "pd"},
    }


def in_arrow(batch: Batch) -> Question:
    """Ask logitd in Arrow, both ways."""
    body = pl.from_pandas(batch.rows).write_ipc_stream(None).getvalue()
    media = "application/vnd.apache.arrow.stream"
    return _in_media(batch, media, body, lambda reply: pl.read_ipc_stream(reply)["probability"].to_numpy())


def in_npy(batch: Batch) -> Question:
    """Ask logitd in `.npy`, both ways."""
    np.save(body := io.BytesIO(), np.ascontiguousarray(batch.rows))
    return _in_media(batch, "application/x-npy", body.getvalue(), lambda reply: np.load(io.BytesIO(reply)))


def _in_media(batch: Batch, media: str, body: bytes, read: Callable[[bytes], ArrayLike]) -> Question:
    return Question(batch, f"/models/{batch.model}/predict_proba", body, read, {"Content-Type": media, "Accept": media})


def in_binary_tensor(contender: str, batch: Batch) -> Question:
    """Ask in the binary extension of the Open Inference Protocol, both ways."""
    data, count = batch.rows.to_numpy().tobytes(), len(batch.rows)
    output, classes = ("output-0", 1) if contender == KSERVE else ("predict_proba", 2)
    tensor = {"name": "x", "shape": batch.rows.shape, "datatype": "FP64", "parameters": {"binary_data_size": len(data)}}
    head = json.dumps({"inputs": [tensor], "outputs": [{"name": output, "parameters": {"binary_data": True}}]}).encode()
    return Question(
        batch,
        f"/v2/models/{'position' if contender == TRITON else batch.model}/infer",
        head + data,
        lambda reply: np.frombuffer(reply[-8 * count * classes :]).reshape(count, classes)[:, -1],
        {"Content-Type": "application/octet-stream", "Inference-Header-Content-Length": str(len(head))},
    )
