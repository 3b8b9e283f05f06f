"""The service that a careful user would write: typed async FastAPI routes in front of ONNX Runtime."""

import os

import numpy as np
import onnxruntime
from fastapi import FastAPI
from pydantic import BaseModel, Field, create_model

from benchmarks.data import column_names


class Score(BaseModel):
    """The reply."""

    probability: float


def create_app() -> FastAPI:
    """Serve the file that the variable ONNX_MODEL names."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(os.environ["ONNX_MODEL"], options, providers=["CPUExecutionProvider"])
    width = session.get_inputs()[0].shape[1]
    Features = create_model("Features", **dict.fromkeys(column_names(width), float))
    app = FastAPI()

    class Positional(BaseModel):
        features: list[float] = Field(min_length=width, max_length=width)

    class Named(BaseModel):
        features: Features

    def score(row: list[float]) -> Score:
        (probabilities,) = session.run(["probabilities"], {"X": np.array([row], dtype=np.float32)})
        return Score(probability=float(probabilities[0, 1]))

    @app.post("/by_position")
    async def by_position(request: Positional) -> Score:
        return score(request.features)

    @app.post("/by_name")
    async def by_name(request: Named) -> Score:
        return score(list(vars(request.features).values()))

    return app
