"""The same two models, one of numbers and one with categories, in logitd and in every server it is compared with."""

import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import joblib
import pandas as pd
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import logitd
from benchmarks.data import column_names, correlated, mixed
from benchmarks.environments import python_with
from benchmarks.harness import FLOOR, OURS
from benchmarks.load import two_cores
from benchmarks.scikit import newton_cholesky
from benchmarks.servers import Running, logitd_command, pinned, running, uvicorn_command
from logitd.arrays import Array

ONNX, SCIKIT, MLSERVER, KSERVE = "FastAPI + ONNX Runtime", "FastAPI + scikit-learn", "MLServer", "KServe"
TRITON = "Triton"
EMPTY = f"{FLOOR}empty handler"
PARSING = f"{FLOOR}with logitd's parsing"
UNCHECKED = f"{FLOOR}logitd with no routing, checks or metrics"
CHECKS_ONLY = f"{FLOOR}with the row's checks and the metrics"
EVERYONE = (OURS, ONNX, SCIKIT, MLSERVER, KSERVE, TRITON, EMPTY)
COLUMNS, MIXED_NUMBERS, LEVEL_COUNTS = 30, 10, (2, 4, 8, 20, 50)
BATCH = 1000
_PEERS = Path(__file__).with_name("peers")
_PART_OF_LOGITD = """
import math, time, numpy, orjson
from logitd.cli import main
from logitd.model.batch import score_options
from logitd.server.app import App
from logitd.server.http.messages import JSON, Reply

def unchecked(self, address, headers, body):
    scorer = self.service.catalog.entries["numbers"].live.model.scorer
    log_odds = scorer.intercept + float(scorer.slopes.dot(numpy.array(orjson.loads(body)["features"])))
    return Reply(200, orjson.dumps({"probability": 1 / (1 + math.exp(-log_odds))}), [JSON])

def checks_only(self, address, headers, body, options=score_options({})):
    started, live, metrics = time.perf_counter(), self.service.catalog.entries["numbers"].live, self.service.metrics
    probability = live.model.score_row(orjson.loads(body)["features"], options)[0]
    metrics.scored_row(live.scores_key, probability, 0.5)
    metrics.request("/predict_proba", "POST", 200, time.perf_counter() - started, live.name)
    return Reply(200, orjson.dumps({"probability": probability}), [JSON])

App.answer_at_once = %s
main()
"""
_PARTS = {UNCHECKED: "unchecked", CHECKS_ONLY: "checks_only"}


@dataclass(frozen=True)
class Batch:
    """Rows for a model, and scikit-learn's probabilities for them."""

    model: str
    rows: pd.DataFrame
    expected: Array

    def part(self, start: int, count: int) -> "Batch":
        """Return some of the rows."""
        return Batch(self.model, self.rows[start : start + count], self.expected[start : start + count])


@dataclass(frozen=True)
class Fleet:
    """The models' files, and rows to ask about."""

    folder: Path
    numbers: Batch
    categories: Batch

    def start(self, name: str) -> AbstractContextManager[Running]:
        """Run a contender on the servers' core."""
        environment, ready = {"MODELS": str(self.folder), "OTEL_SDK_DISABLED": "true"}, "/readyz"
        if name == OURS:
            command = logitd_command(self.folder / "store")
        elif name in _PARTS:
            command = [
                sys.executable,
                "-c",
                _PART_OF_LOGITD % _PARTS[name],
                "serve",
                "--store",
                str(self.folder / "store"),
            ]
        elif name == EMPTY:
            command = uvicorn_command("empty:app", "--lifespan", "off")
        elif name == PARSING:
            command = uvicorn_command("parsing:app", "--lifespan", "off")
            environment["COLUMN_NAMES"] = ",".join(self.numbers.rows)
        elif name == MLSERVER:
            script, ready = _PEERS / "mlserver_sklearn_runtime.py", "/v2/models/position/ready"
            command = [str(python_with("mlserver")), str(script), str(self.folder / "mlserver")]
        elif name == KSERVE:
            script, ready = _PEERS / "kserve_predictor.py", "/v1/models/numbers"
            command = [str(python_with("kserve")), str(script), str(self.folder)]
        elif name == TRITON:
            script, ready = _PEERS / "triton_server.py", "/v2/models/position/ready"
            command = [str(python_with("nvidia-pytriton")), str(script), str(self.folder / "triton")]
        else:
            command = uvicorn_command("fastapi_service:create_app", "--factory")
            environment["RUNTIME"] = "onnx" if name == ONNX else "scikit"
        return running(pinned(command, two_cores()[0]), environment, ready)

    @contextmanager
    def serving(self, names: Sequence[str] = EVERYONE) -> Iterator[dict[str, httpx.Client]]:
        """Run contenders side by side."""
        with ExitStack() as stack:
            yield {name: stack.enter_context(self.start(name)).client for name in names}


@contextmanager
def prepared(seed: int) -> Iterator[Fleet]:
    """Fit the models, and write them in each contender's format."""
    features, outcomes = correlated(10_000, COLUMNS, seed)
    numbers = pd.DataFrame(features, columns=column_names(COLUMNS))
    with TemporaryDirectory() as name:
        folder = Path(name)
        _write_for_mlserver(folder / "mlserver", numbers, outcomes)
        _write_for_triton(folder / "triton", numbers, outcomes)
        batches = [
            _write(folder, "numbers", numbers, outcomes),
            _write(folder, "categories", *mixed(10_000, MIXED_NUMBERS, LEVEL_COUNTS, seed)),
        ]
        numeric = {batch.model: (batch.rows.dtypes == "float64").to_dict() for batch in batches}
        (folder / "columns.json").write_text(json.dumps(numeric))
        yield Fleet(folder, *batches)


def _write(folder: Path, model: str, frame: pd.DataFrame, outcomes: Array) -> Batch:
    logitd.save(logitd.train(frame.assign(y=outcomes), target="y"), model, folder / "store")
    width, estimator = frame.select_dtypes("number").shape[1], newton_cholesky(1e-10)
    inputs: list[tuple[str, Any]] = [("numbers", FloatTensorType([None, width]))]
    if categories := list(range(width, frame.shape[1])):
        one_hot = (OneHotEncoder(drop="first", sparse_output=False), categories)
        estimator = make_pipeline(make_column_transformer(("passthrough", list(range(width))), one_hot), estimator)
        inputs.append(("categories", StringTensorType([None, len(categories)])))
    joblib.dump(estimator.fit(frame.to_numpy(), outcomes), folder / f"{model}.joblib")
    graph = to_onnx(estimator, initial_types=inputs, options={"zipmap": False})
    (folder / f"{model}.onnx").write_bytes(graph.SerializeToString())
    rows = frame[:BATCH].round(4)
    return Batch(model, rows, estimator.predict_proba(rows.to_numpy())[:, 1])


def _write_for_mlserver(folder: Path, frame: pd.DataFrame, outcomes: Array) -> None:
    """scikit-learn warns on each call unless it is asked as it was fitted, with names or without."""
    for model, features in (("position", frame.to_numpy()), ("name", frame)):
        (folder / model).mkdir(parents=True)
        joblib.dump(newton_cholesky(1e-10).fit(features, outcomes), folder / model / "model.joblib")
        settings = {"implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
        (folder / model / "model-settings.json").write_text(json.dumps({"name": model, **settings}))


def _write_for_triton(folder: Path, frame: pd.DataFrame, outcomes: Array) -> None:
    estimator = newton_cholesky(1e-10).fit(frame, outcomes)
    tensor = '{} {{ name: "{}" data_type: TYPE_FP64 dims: {} }}'.format
    for model, widths in (("position", {"x": frame.shape[1]}), ("name", dict.fromkeys(frame, 1))):
        (folder / model / "1").mkdir(parents=True)
        shutil.copy(_PEERS / "triton_model.py", folder / model / "1" / "model.py")
        (folder / model / "theta.json").write_text(json.dumps([*estimator.intercept_, *estimator.coef_[0]]))
        config = [
            f'backend: "python" max_batch_size: {16 * BATCH} dynamic_batching {{}}',
            tensor("output", "predict_proba", 2),
        ]
        config += [tensor("input", name, width) for name, width in widths.items()]
        (folder / model / "config.pbtxt").write_text("\n".join(config))
