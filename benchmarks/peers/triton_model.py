"""A logistic model in NumPy for Triton's Python backend, which scores the requests that are waiting together."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as backend


class TritonPythonModel:
    """Takes one tensor of rows, or a tensor for each column."""

    def initialize(self, arguments: dict[str, str]) -> None:
        """Load the coefficients."""
        self.inputs = [own["name"] for own in json.loads(arguments["model_config"])["input"]]
        self.theta = np.array(json.loads(Path(arguments["model_repository"], "theta.json").read_text()))

    def execute(self, requests: list[Any]) -> list[Any]:
        """Give both classes' probabilities."""
        blocks = [self._rows(request) for request in requests]
        positive = 1 / (1 + np.exp(-(np.concatenate(blocks) @ self.theta[1:] + self.theta[0])))
        both, replies, first = np.column_stack([1 - positive, positive]), [], 0
        for block in blocks:
            tensor = backend.Tensor("predict_proba", both[first : first + len(block)])
            replies.append(backend.InferenceResponse([tensor]))
            first += len(block)
        return replies

    def _rows(self, request: Any) -> Any:
        columns = [backend.get_input_tensor_by_name(request, name).as_numpy() for name in self.inputs]
        return np.hstack(columns) if columns[1:] else columns[0]
