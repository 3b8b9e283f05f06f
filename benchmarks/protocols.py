"""One row a request through each other server's protocol, against logitd's own route."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx

import logitd
from benchmarks.data import column_names, correlated
from benchmarks.harness import OURS, Comparison, Lead, Run, in_turns, require_close
from benchmarks.load import requests_per_second, two_cores
from benchmarks.servers import logitd_command, pinned, serving

COLUMNS = 30
_CHECKED_ROWS = 100


class _Request(NamedTuple):
    route: str
    body: dict[str, Any]
    label_at: tuple[str | int, ...]


def compare(run: Run) -> Iterator[Comparison]:
    """Load each route of one server in turn."""
    server_core, load_core = two_cores()
    features, outcomes = correlated(10_000, COLUMNS, run.seed)
    rows, model = features[:_CHECKED_ROWS].round(4).tolist(), logitd.train(features, outcomes)
    with TemporaryDirectory() as folder:
        logitd.save(model, "default", store := Path(folder, "models"))
        with serving(pinned(logitd_command(store), server_core)) as server:
            for shape, requests in (("position", _by_position), ("name", _by_name)):
                loads = {}
                for number, (name, request) in enumerate(requests(rows[0]).items()):
                    labels = [_label(server, requests(row)[name]) for row in rows]
                    require_close(f"A label of {name}", labels, model.classify(rows), 0)
                    (body := Path(folder, f"{number}.json")).write_text(json.dumps(request.body))
                    url = server.base_url.join(request.route)
                    loads[name] = partial(requests_per_second, url, body, run.load_seconds, load_core)
                samples = in_turns(loads, run.rounds)
                native = {"`/classify`": samples.pop(OURS)}
                checked = f"no request failed, and every route gives the model's labels for {len(rows)} rows."
                for name, own in samples.items():
                    target = Lead(0.6 if shape == "name" and name.startswith("Open Inference") else 0.8)
                    yield Comparison(f"{name}, by {shape}", "requests/s", {OURS: own, **native}, checked, [target])


def _by_position(row: list[float]) -> dict[str, _Request]:
    return _requests(row, "instances", [row], [_tensor("x", row)])


def _by_name(row: list[float]) -> dict[str, _Request]:
    named = dict(zip(column_names(COLUMNS), row, strict=True))
    tensors = [_tensor(name, [value]) for name, value in named.items()]
    return _requests(named, "dataframe_split", {"columns": list(named), "data": [row]}, tensors)


def _requests(row: Any, mlflow_key: str, mlflow_data: Any, tensors: list[dict[str, Any]]) -> dict[str, _Request]:
    return {
        OURS: _Request("/classify", {"features": row}, ("label",)),
        "/invocations": _Request("/invocations", {mlflow_key: mlflow_data}, ("predictions", 0)),
        "V1": _Request("/v1/models/default:predict", {"instances": [row]}, ("predictions", 0)),
        "Open Inference, JSON": _Request("/v2/models/default/infer", {"inputs": tensors}, ("outputs", 0, "data", 0)),
    }


def _tensor(name: str, values: list[float]) -> dict[str, Any]:
    return {"name": name, "shape": [1, len(values)], "datatype": "FP64", "data": values}


def _label(server: httpx.Client, request: _Request) -> float:
    found = server.post(request.route, json=request.body).raise_for_status().json()
    for key in request.label_at:
        found = found[key]
    return float(found)
