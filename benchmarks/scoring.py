"""One row of JSON a request, on one core, against FastAPI with ONNX Runtime."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from skl2onnx import to_onnx

import logitd
from benchmarks.data import column_names, correlated
from benchmarks.harness import OURS, Comparison, Run, in_turns, require_close
from benchmarks.load import CONNECTIONS, requests_per_second, two_cores
from benchmarks.scikit import newton_cholesky
from benchmarks.servers import logitd_command, pinned, serving, uvicorn_command
from logitd.arrays import Array

COLUMNS = 30
_PEER, _FLOOR = "FastAPI + ONNX Runtime", "Floor: an empty uvicorn handler"
_PEER_ROUTES = {"position": "/by_position", "name": "/by_name"}
_CHECKED_ROWS = 100
# The ONNX model works in float32.
_SAME_PROBABILITY = 1e-5


def compare(run: Run) -> Iterator[Comparison]:
    """Serve the same model from each contender, and load them in turn."""
    server_core, load_core = two_cores()
    features, outcomes = correlated(10_000, COLUMNS, run.seed)
    rows = features[:_CHECKED_ROWS].round(4)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        store, onnx_file, body = folder / "models", folder / "model.onnx", folder / "body.json"
        logitd.save(logitd.train(features, outcomes), "default", store)
        estimator = newton_cholesky(1e-10).fit(features, outcomes)
        onnx_file.write_bytes(
            to_onnx(estimator, rows.astype(np.float32), options={"zipmap": False}).SerializeToString()
        )
        commands = {
            OURS: logitd_command(store),
            _PEER: uvicorn_command("fastapi_onnx:create_app", "--factory"),
            _FLOOR: uvicorn_command("empty:app", "--lifespan", "off"),
        }
        servers = {
            name: stack.enter_context(serving(pinned(command, server_core), {"ONNX_MODEL": str(onnx_file)}))
            for name, command in commands.items()
        }
        for shape, peer_route in _PEER_ROUTES.items():
            routes, bodies = {OURS: "/predict_proba", _PEER: peer_route, _FLOOR: "/"}, _bodies(rows, shape)
            body.write_text(bodies[0])
            loads = {
                name: partial(requests_per_second, server.base_url.join(routes[name]), body, core=load_core)
                for name, server in servers.items()
            }
            if not run.quick:
                in_turns({name: partial(load, seconds=1) for name, load in loads.items()}, rounds=1)  # to warm up
            seconds = 1 if run.quick else 4
            samples = in_turns({name: partial(load, seconds=seconds) for name, load in loads.items()}, run.rounds)
            for name in (OURS, _PEER):
                answers = [_probability(servers[name], routes[name], text) for text in bodies]
                require_close(
                    f"A probability of {name}", answers, estimator.predict_proba(rows)[:, 1], _SAME_PROBABILITY
                )
            yield Comparison(
                f"Score one row of {COLUMNS} numbers by {shape}: one core, {CONNECTIONS} connections",
                "requests/s",
                samples,
                f"no request failed, and {len(rows)} rows score within {_SAME_PROBABILITY:g} of scikit-learn's.",
            )


def _bodies(rows: Array, shape: str) -> list[str]:
    named = [dict(zip(column_names(COLUMNS), row, strict=True)) for row in rows.tolist()]
    return [json.dumps({"features": row}) for row in (named if shape == "name" else rows.tolist())]


def _probability(server: httpx.Client, route: str, body: str) -> float:
    reply = server.post(route, content=body, headers={"Content-Type": "application/json"})
    return float(reply.raise_for_status().json()["probability"])
