"""KServe's REST server around a scikit-learn model, with no gRPC and no logs. Runs in KServe's environment."""

import argparse
import json
import warnings
from operator import itemgetter
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import sklearn
import uvloop
from kserve import InferRequest, Model, ModelRepository
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.model_repository_extension import ModelRepositoryExtension
from kserve.protocol.rest.server import RESTServer
from kserve.utils.utils import get_predict_response


class Predictor(Model):
    """Takes V1 instances, by position or by name, and V2 tensors."""

    def __init__(self, folder: Path) -> None:
        super().__init__("numbers")
        self.estimator = joblib.load(folder / "numbers.joblib")
        self.cells = itemgetter(*json.loads((folder / "columns.json").read_text())["numbers"])
        self.ready = True

    async def predict(self, payload: Any, headers: Any = None, response_headers: Any = None) -> Any:
        """Give the probabilities of the positive class."""
        if isinstance(payload, InferRequest):
            probabilities = self.estimator.predict_proba(payload.inputs[0].as_numpy())[:, 1]
            return get_predict_response(payload, probabilities, self.name)
        rows = payload["instances"]
        features = np.array(list(map(self.cells, rows)) if isinstance(rows[0], dict) else rows, dtype=float)
        return {"predictions": self.estimator.predict_proba(features)[:, 1].tolist()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for argument in ("folder", "--host", "--port"):
        parser.add_argument(argument)
    given, models = parser.parse_args(), ModelRepository()
    warnings.simplefilter("ignore")  # FastAPI would warn of KServe's reply class on every request
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    models.update(Predictor(Path(given.folder)))
    # ModelServer, which wraps this, can only listen on every interface.
    server = RESTServer("kserve.model_server:app", DataPlane(models), ModelRepositoryExtension(models), int(given.port))
    server.config.host, server.config.access_log = given.host, False
    uvloop.run(server.start())
