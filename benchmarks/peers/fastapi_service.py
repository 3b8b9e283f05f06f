"""The service that a careful user would write: typed async FastAPI routes in front of ONNX Runtime or scikit-learn."""

import json
import os
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import FastAPI
from numpy.typing import NDArray
from pydantic import BaseModel, Field, create_model
from typing_extensions import TypedDict

Scorer = Callable[[Sequence[Sequence[Any]]], NDArray[Any]]


class Score(BaseModel):
    """The reply for one row."""

    probability: float


class Scores(BaseModel):
    """The reply for many."""

    probabilities: list[float]


def _onnx(file: Path) -> Scorer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(file.with_suffix(".onnx"), options, providers=["CPUExecutionProvider"])
    numbers, *categories = session.get_inputs()
    width = numbers.shape[1]

    def score(rows: Sequence[Sequence[Any]]) -> NDArray[Any]:
        if categories:
            cells = np.array(rows, dtype=object)
            inputs = {"numbers": cells[:, :width].astype(np.float32), "categories": cells[:, width:]}
        else:
            inputs = {"numbers": np.array(rows, dtype=np.float32)}
        return session.run(["probabilities"], inputs)[0][:, 1]

    return score


def _scikit(file: Path) -> Scorer:
    import joblib
    import sklearn

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    estimator = joblib.load(file.with_suffix(".joblib"))
    # An array of objects passes through a pipeline faster than a frame does.
    kind = object if hasattr(estimator, "steps") else float
    return lambda rows: estimator.predict_proba(np.array(rows, dtype=kind))[:, 1]


def _add_routes(app: FastAPI, path: str, row: Any, cells: Callable[[Any], Any] | None, score: Scorer) -> None:
    One, Many = create_model("One", features=row), create_model("Many", instances=list[row])

    @app.post(f"{path}/features")
    async def one(request: One) -> Score:
        return Score(probability=score([cells(request.features) if cells else request.features]).item())

    @app.post(f"{path}/instances")
    async def many(request: Many) -> Scores:
        return Scores(probabilities=score(list(map(cells, request.instances)) if cells else request.instances).tolist())


def create_app() -> FastAPI:
    """Serve the models in the folder MODELS with the library RUNTIME."""
    folder, load = Path(os.environ["MODELS"]), {"onnx": _onnx, "scikit": _scikit}[os.environ["RUNTIME"]]
    app = FastAPI(openapi_url=None)
    for model, columns in json.loads((folder / "columns.json").read_text()).items():
        score = load(folder / model)
        if all(columns.values()):
            row = Annotated[list[float], Field(min_length=len(columns), max_length=len(columns))]
            _add_routes(app, f"/{model}/position", row, None, score)
        # pydantic checks a TypedDict faster than it builds a model.
        Row = TypedDict("Row", {name: float if numeric else str for name, numeric in columns.items()})
        _add_routes(app, f"/{model}/name", Row, itemgetter(*columns), score)
    app.get("/readyz")(lambda: None)
    return app
