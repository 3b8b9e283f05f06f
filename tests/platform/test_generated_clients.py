"""What generators make of the OpenAPI documents."""

import json
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest

from tests.support.data import LOAN, loans
from tests.support.http import Endpoint, ok
from tests.support.processes import program
from tests.support.server import TOKEN


def test_operations_have_short_names_of_their_own(client):
    paths = ok(client.get("/openapi.json"))["paths"]
    names = [operation["operationId"] for methods in paths.values() for operation in methods.values()]
    assert len(set(names)) == len(names)
    assert [name for name in names if "__" in name or len(name) > 30] == []
    assert paths["/models/{name}/classify"]["post"]["operationId"] == "classify"


def test_a_rows_schema_takes_what_the_model_takes(scorer):
    validator = jsonschema.Draft202012Validator(ok(scorer.get("schema")))
    for changes in ({}, {"region": "moon"}, {"id": 7}, {"owner": "maybe"}, {"age": None}, {"age": "old"}):
        row = LOAN | changes
        assert validator.is_valid(row) == scorer.post("classify", {"features": row}).is_success


def test_a_typescript_client_compiles_strictly_and_calls_the_server(server, tmp_path):
    model, folder = (
        Endpoint(server.client, "typed"),
        shutil.copytree(Path(__file__).with_name("typescript"), tmp_path / "client"),
    )
    report = model.train(loans(), target="defaulted")

    def run(*command):
        done = subprocess.run([program(command[0]), *command[1:]], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
    for name, path in (("server", ""), ("loans", model.path)):
        (folder / f"{name}.json").write_bytes(server.client.get(f"{path}/openapi.json").content)
        run("npx", "--no", "openapi-typescript", f"{name}.json", "--output", f"{name}.d.ts")
    run("npx", "--no", "--", "tsc", "--strict", "--target", "es2022", "--module", "nodenext", "caller.ts")
    expected = ok(model.post("predict_proba", {"features": LOAN}))["probability"]
    found = json.loads(run("node", "caller.js", server.url, TOKEN))
    assert found == {"probability": pytest.approx(expected), "label": "yes", "auc": report["validation"]["auc"]}
