"""The unmodified clients of Triton, KServe and MLflow get the native route's answers."""

import json
import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tests.support.data import gaussian, loans, with_gaps
from tests.support.http import Endpoint, ok, to_records
from tests.support.server import environment

CALLERS = [
    *("triton binary", "triton json", "triton gzip", "triton json deflate"),
    *("kserve v1", "kserve v2", "kserve v2 binary"),
    *("mlflow frame", "mlflow array", "mlflow columns"),
]


@pytest.fixture(scope="module")
def cases(client):
    X, y = gaussian(300)
    numeric, categories, frame = Endpoint(client), Endpoint(client), with_gaps(loans(), income=25)
    numeric.train({"X": X.tolist(), "y": y.tolist()})
    categories.train(frame, target="defaulted")
    tumours = pd.DataFrame({"worst perimeter": [85.0, 150.0], "worst concave points": [0.06, 0.2]})
    return {
        "default": (Endpoint(client, "default"), tumours),
        "numeric": (numeric, pd.DataFrame(X, columns=["x1", "x2", "x3"])),
        "categories and gaps": (categories, frame.drop(columns="defaulted").head(100)),
        "bad": (numeric, pd.DataFrame(X[:2, :2], columns=["x1", "x2"])),
    }


@pytest.fixture(scope="module")
def results(server, cases, tmp_path_factory):
    tables = {case: (model.name, frame.to_dict("list")) for case, (model, frame) in cases.items()}
    output = tmp_path_factory.mktemp("callers") / "results.json"
    finished = subprocess.run(
        [os.environ.get("UV", "uv"), "run", "--script", Path(__file__).with_name("callers.py"), output],
        input=json.dumps({"port": server.port, "cases": tables}),
        env=environment({"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}),
        capture_output=True,
        text=True,
        timeout=900,  # the first run installs the clients
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(output.read_text())


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("case", ["default", "numeric", "categories and gaps"])
def test_a_client_gets_the_native_answers(cases, results, case, caller):
    model, frame = cases[case]
    native = ok(model.post("classify", {"instances": to_records(frame)}))
    assert len(set(native["labels"])) == 2
    assert results[case][caller] == {"labels": native["labels"], "probabilities": native["probabilities"]}


@pytest.mark.parametrize("caller", CALLERS)
def test_a_client_shows_the_servers_message(results, caller):
    assert "'x3'" in results["bad"][caller]["error"]
