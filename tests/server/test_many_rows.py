"""Many rows by name are read straight into columns, and must come to what a few at a time do."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.data import gaussian, loans, with_gaps
from tests.support.http import Endpoint, bad_cells, ok, problem, to_records
from tests.support.processes import resident_mb
from tests.support.server import Server, copy_shipped_store

X, Y = gaussian(400)
FRAMES = {
    "numbers": with_gaps(pd.DataFrame(X, columns=["a", "ba", "größe"]).assign(y=Y), a=1)[::-1],
    "levels": with_gaps(loans(400), age=1)[::-1].rename(columns={"defaulted": "y"}),
}
CHANGES = {
    "nothing": lambda row: row,
    "order": lambda row: dict(reversed(row.items())),
    "letter case": lambda row: {name.upper(): cell for name, cell in row.items()},
    "position": lambda row: list(row.values()),
    "more": lambda row: row | {"note": 'a "b": [c] {d}'},
    "null": lambda row: row | {next(iter(row)): None},
    "numeral": lambda row: row | {next(iter(row)): "0.25"},
    "whole": lambda row: row | {next(iter(row)): 1},
}


@pytest.fixture(scope="module", params=FRAMES)
def served(request, client):
    endpoint, frame = Endpoint(client), FRAMES[request.param]
    endpoint.train(frame, target="y", validation="none")
    return endpoint, to_records(frame.drop(columns="y")[:-1])


def post(endpoint, text):
    return endpoint.client.post(f"{endpoint.path}/predict_proba", content=text.encode())


@pytest.mark.parametrize("change", CHANGES)
def test_an_odd_row_among_many_scores_as_among_few(served, change):
    endpoint, rows = served
    for place, style in (
        (0, {"separators": (",", ":")}),
        (200, {"indent": 1}),
        (len(rows) - 1, {"ensure_ascii": False}),
    ):
        changed = [*rows[:place], CHANGES[change](rows[place]), *rows[place + 1 :]]
        few = (ok(endpoint.post("predict_proba", {"instances": changed[at : at + 50]})) for at in range(0, 400, 50))
        many = ok(post(endpoint, json.dumps({"instances": changed}, **style)))
        assert many["probabilities"] == [score for reply in few for score in reply["probabilities"]]


@pytest.mark.parametrize("cell", [True, "x", [1], {"a": 1}, float("inf")])
def test_a_bad_cell_among_many_is_named(served, cell):
    endpoint, rows = served
    name = next(iter(rows[0]))
    text = json.dumps({"instances": [*rows[:300], rows[300] | {name: cell}, *rows[301:]]}, ensure_ascii=False)
    assert bad_cells(post(endpoint, text)) == [(300, name)]


def test_options_beside_many_rows_count_and_broken_json_is_refused(served):
    endpoint, rows = served
    assert set(ok(endpoint.post("classify", {"instances": rows, "threshold": 0}))["labels"]) in ({1}, {"yes"})
    text, random = json.dumps({"instances": rows}, ensure_ascii=False), np.random.default_rng(0)
    marks = [at for at, character in enumerate(text) if character in '{}[]:,"']
    for at in (*random.choice(marks, 25), *marks[-3:]):
        problem(post(endpoint, text[:at] + text[at + 1 :]))
    for between in ("], [", "}, {}, {", ", {}}, {", "}}, {{", '}, "{", {', "}, [], {"):
        problem(post(endpoint, text.replace("}, {", between, 1)))
    name, cell = list(rows[-1].items())[-1]
    pair = json.dumps({name: cell}, ensure_ascii=False)[1:-1]
    problem(post(endpoint, text.removesuffix(pair + "}]}") + f'{json.dumps(cell)}"{name}": }}]}}'))


def test_batches_are_not_kept_once_they_are_answered(tmp_path):
    body = json.dumps({"instances": [[120.125, 0.16]] * 10_000}).encode()
    with Server(copy_shipped_store(tmp_path / "models")) as server:
        memory = []
        for requests in (150, 250):
            for _ in range(requests):
                server.client.post("/predict_proba", content=body).raise_for_status()
            # The first count of traffic takes memory once. Asking for it has that done before the first reading.
            assert ok(server.client.get("/models/default/traffic"))["counted_rows"]
            memory.append(resident_mb(server.process.pid))
    assert memory[1] - memory[0] < 25
