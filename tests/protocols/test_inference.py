"""The Open Inference Protocol and V1, in what the real clients do not send."""

import base64
import gzip
import json

import numpy as np
import pandas as pd
import pytest

from tests.support.data import loans
from tests.support.http import ok, to_records

LENGTH = "Inference-Header-Content-Length"
X = {"name": "x", "shape": [2, 2], "datatype": "FP64", "data": [85, 0.06, 150, 0.2]}
INFER = "/v2/models/default/infer"


def columns(frame):
    return [
        {"name": name, "shape": [len(frame)], "datatype": "FP64" if cells.dtype.kind in "if" else "BYTES", "data": data}
        for name, cells in frame.items()
        for data in [cells.tolist()]
    ]


def ranked(classes, name="predict_proba"):
    return {"name": name, "parameters": {"classification": classes}}


def framed(raw, size=None, **tensor):
    described = {key: value for key, value in (X | tensor).items() if key != "data"}
    head = json.dumps({"inputs": [described | {"parameters": {"binary_data_size": size or len(raw)}}]}).encode()
    return {"content": head + raw, "headers": {LENGTH: str(len(head))}}


@pytest.mark.parametrize("change", [{}, {"data": [[85, 0.06], [150, 0.2]]}, {"shape": [-1, 2]}])
def test_the_reply_is_mlservers(client, change):
    output = {"name": "predict", "shape": [2, 1], "datatype": "BYTES", "parameters": {"content_type": "str"}}
    assert ok(client.post(INFER, json={"id": "q", "model_name": "m", "inputs": [X | change]})) == {
        "model_name": "default",
        "model_version": "1",
        "id": "q",
        "outputs": [output | {"data": ["benign", "malignant"]}],
    }


def test_each_output_by_name(client, scorer, frame, native):
    asked = [{"name": name} for name in ("predict", "predict_proba", "probability", "output-0")]
    body = {"inputs": columns(frame)[::-1], "parameters": {"content_type": "pd"}, "outputs": asked}
    outputs = ok(client.post(f"/v2/models/{scorer.name}/infer", json=body))["outputs"]
    assert [output["shape"] for output in outputs] == [[12, 1], [12, 2], [12], [12]]
    assert outputs[0]["data"] == outputs[3]["data"] == native["labels"]
    assert outputs[1]["data"][1::2] == outputs[2]["data"] == native["probabilities"]


def test_text_in_base64_is_decoded(client, scorer, frame, native):
    inputs = columns(frame.assign(region=[base64.b64encode(level.encode()).decode() for level in frame.region]))
    inputs[2]["parameters"] = {"content_type": "base64"}
    reply = client.post(
        f"/v2/models/{scorer.name}/infer", json={"inputs": inputs, "outputs": [{"name": "probability"}]}
    )
    assert ok(reply)["outputs"][0]["data"] == native["probabilities"]


@pytest.mark.parametrize(
    ("datatype", "dtype"), [("FP16", "<f2"), ("FP32", "<f4"), ("INT16", "<i2"), ("UINT8", "u1"), ("INT64", "<i8")]
)
def test_binary_types(client, datatype, dtype):
    rows = [[100, 0], [130, 0]]
    request = framed(np.array(rows, dtype).tobytes(), datatype=datatype)
    output = ok(client.post(f"{INFER}?predict_method=predict_proba", **request))["outputs"][0]
    assert output["data"][1::2] == ok(client.post("/predict_proba", json={"instances": rows}))["probabilities"]


def test_an_outputs_own_choice_of_binary_wins(client):
    outputs = [{"name": "predict", "parameters": {"binary_data": False}}, {"name": "probability"}]
    reply = client.post(INFER, json={"inputs": [X], "outputs": outputs, "parameters": {"binary_data_output": True}})
    split = int(reply.headers[LENGTH])
    assert ["data" in output for output in json.loads(reply.content[:split])["outputs"]] == [True, False]
    assert np.frombuffer(reply.content[split:]).round().tolist() == [0, 1]


def test_a_lone_feature_takes_a_flat_column(client, endpoint):
    endpoint.post("versions", {"intercept": 0, "coefficients": {"dose": 1}})
    for name in ("dose", "x"):
        tensor = X | {"name": name, "shape": [3], "data": [-1, 2, 3]}
        output = ok(client.post(f"/v2/models/{endpoint.name}/infer", json={"inputs": [tensor]}))["outputs"][0]
        assert (output["datatype"], output["data"]) == ("INT64", [0, 1, 1])


@pytest.mark.parametrize(
    ("request_", "hint"),
    [
        ({"json": {"inputs": [X | {"shape": [3, 2]}]}}, "not its shape"),
        ({"json": {"inputs": [X | {"shape": [-2, -2]}]}}, "not its shape"),
        ({"json": {"inputs": [X | {"shape": [1, 4]}]}}, "the model takes 2"),
        ({"json": {"inputs": [X | {"shape": [0, 2], "data": []}]}}, "no rows"),
        ({"json": {"inputs": [X | {"data": [[1], [2, 3, 4]]}]}}, "nested data"),
        ({"json": {"inputs": [X | {"datatype": "FP128"}]}}, "datatype"),
        ({"json": {"inputs": [X, X]}}, "one column"),
        ({"json": {"inputs": [X | {"shape": [2], "data": [1, 2]}], "parameters": {"content_type": "pd"}}}, "absent"),
        ({"json": {"inputs": [X], "outputs": [{"name": "score"}]}}, "no output 'score'"),
        ({"json": {"outputs": [[1.5, 2.5]] * 500, "inputs": [X]}}, "outputs"),
        ({"json": {"id": [[1.5, 2.5]] * 500, "inputs": [X]}}, '"id"'),
        ({"json": {"inputs": [X], "outputs": [ranked(1, "predict")]}}, "ask it of 'predict_proba'"),
        ({"json": {"inputs": [X], "outputs": [ranked(1, "probability")]}}, "ask it of 'predict_proba'"),
        ({"json": {"inputs": [X], "outputs": [ranked(1, "output-0")]}}, "ask it of 'predict_proba'"),
        ({"json": {"inputs": [X], "outputs": [ranked(-1)]}}, "number of classes"),
        ({"json": {"inputs": [X], "outputs": [ranked("2")]}}, "number of classes"),
        ({"json": {"inputs": [X | {"parameters": {"content_type": "base64"}}]}}, "base64"),
        (framed(bytes(31)), "not a tensor of FP64"),
        (framed(bytes(32), size=40), "more than the body holds"),
        (framed(bytes(40), size=32), "8 bytes more"),
        (framed(b"\x09\0\0\0abc", datatype="BYTES"), "past its end"),
        ({"content": "{}", "headers": {LENGTH: "3"}}, LENGTH),
        ({"content": gzip.compress(b"{}")[:-4], "headers": {"Content-Encoding": "gzip"}}, "cut short"),
    ],
)
def test_bad_requests(client, request_, hint):
    assert hint in ok(client.post(INFER, **request_), 400)["error"]


@pytest.mark.parametrize("shape", [[True], [1.0], [2], [1, 2], ["1"], [1, 1, 1]])
def test_one_row_by_column_has_its_shapes_checked(client, scorer, frame, shape):
    first, *rest = columns(frame.head(1))
    path = f"/v2/models/{scorer.name}/infer"
    ok(client.post(path, json={"inputs": [first, *rest]}))
    assert "shape" in client.post(path, json={"inputs": [first | {"shape": shape}, *rest]}).json()["error"]


def test_long_tensors_of_json_come_to_what_short_ones_do(client, scorer, frame):
    path, whole = f"/v2/models/{scorer.name}/infer", frame.sample(400, replace=True, random_state=0)

    def scores(inputs, path=path, **more):
        reply = client.post(path, json={"inputs": inputs, "outputs": [{"name": "probability"}], **more})
        return reply.json()["outputs"][0]["data"] if reply.is_success else reply.json()["error"]

    expected = [score for at in range(0, 400, 10) for score in scores(columns(whole[at : at + 10]))]
    assert scores(columns(whole)) == scores(columns(whole), parameters={"data": [0.5] * 400}) == expected
    rows, names = (
        np.random.default_rng(0).uniform(0.1, 0.2, (400, 2)) * [700, 1],
        ["worst perimeter", "worst concave points"],
    )
    by_column = columns(pd.DataFrame(rows, columns=names))[::-1]
    expected = ok(client.post("/predict_proba", json={"instances": rows.tolist()}))["probabilities"]
    assert scores([X | {"shape": [400, 2], "data": rows.ravel().tolist()}], INFER) == expected
    assert scores(by_column, INFER) == expected
    first, cells = by_column[0], by_column[0]["data"]
    for cell in ("x", None, {"a": 1}, [1, 2]):
        assert "row 300" in scores([first | {"data": [*cells[:300], cell, *cells[301:]]}, by_column[1]], INFER)
    assert "differ in length" in scores([first | {"shape": [399], "data": cells[1:]}, by_column[1]], INFER)


def test_no_misshapen_value_crashes_the_server(client):
    oddities = [None, True, -1, 1e400, 10**30, "", "x", [], [[]], [None], [{}], {}, {"a": [[1]]}, [[1.5, 2]] * 400]
    for odd in oddities:
        requests = [
            *((INFER, {"inputs": [X | {key: odd}]}) for key in (*X, "parameters")),
            *((INFER, {"inputs": [X], key: odd}) for key in ("inputs", "outputs", "parameters", "id")),
            *(
                ("/invocations", {"dataframe_split": {"columns": ["a"], "data": [[1]], k: odd}})
                for k in ("columns", "data")
            ),
            *(("/invocations", {key: odd}) for key in ("instances", "inputs", "dataframe_split")),
            *((path, odd) for path in (INFER, "/invocations", "/v1/models/default:predict")),
            ("/v1/models/default:predict", {"inputs": {"worst perimeter": odd, "worst concave points": odd}}),
        ]
        for path, body in requests:
            assert client.post(path, content=json.dumps(body)).status_code in (200, 400), (path, body)


def test_metadata(client, scorer):
    assert ok(client.get("/v2"))["extensions"] == ["binary_tensor_data", "classification"]
    assert ok(client.get("/v2/models/default"))["inputs"] == [{"name": "input-0", "datatype": "FP64", "shape": [-1, 2]}]
    inputs = ok(client.get(f"/v2/models/{scorer.name}"))["inputs"]
    assert [tensor["datatype"] for tensor in inputs] == ["FP64", "FP64", "BYTES", "BYTES"]
    assert ok(client.get("/v1/models/default"))["model_version_status"][0]["state"] == "AVAILABLE"
    assert scorer.name in ok(client.get("/v1/models"))["models"]


@pytest.mark.parametrize("model", ["absent", "Old.Name", "default/versions/9"])
def test_an_unknown_model_is_404(client, model):
    for path in (f"/v1/models/{model}:predict", f"/v2/models/{model}/infer"):
        assert list(ok(client.post(path, json={"inputs": [X]}), 404)) == ["error"]


def test_v1_takes_both_servers_shapes(client, scorer, frame, native):
    def post(body, status=200):
        return ok(client.post(f"/v1/models/{scorer.name}/versions/1:predict", json=body), status)

    labels, rows = native["labels"], to_records(frame)
    blocks = [{name: [cell] for name, cell in row.items()} for row in rows]
    for instances in (rows, blocks, [frame.to_dict("list")]):
        assert post({"instances": instances, "signature_name": "serving_default"}) == {"predictions": labels}
    upright = {name: [[cell] for cell in cells] for name, cells in frame.items()}
    for inputs in (frame.to_dict("list"), upright, frame.to_numpy().tolist()):
        assert post({"inputs": inputs}) == {"predictions": labels, "outputs": labels}
    assert "either" in post({"inputs": rows, "instances": rows}, 400)["error"]
    assert "row 12" in post({"instances": [*blocks, blocks[0] | {"age": ["old"]}]}, 400)["error"]


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_classification_ranks_the_classes_as_triton_does(client, endpoint, frame, native, positive):
    endpoint.train(loans(), target="defaulted", positive=positive)
    body = {"inputs": columns(frame), "outputs": [ranked(1), ranked(5), ranked(2, "output-0")]}
    reply = client.post(f"/v2/models/{endpoint.name}/infer?predict_method=predict_proba", json=body)
    top, both, default = ok(reply)["outputs"]
    expected = [sorted([f"{1 - p:.6f}:0:no", f"{p:.6f}:1:yes"], reverse=True) for p in native["probabilities"]]
    assert (top["datatype"], top["shape"], both["shape"]) == ("BYTES", [12, 1], [12, 2])
    assert top["data"] == [pair[0] for pair in expected]
    assert both["data"] == default["data"] == np.ravel(expected).tolist()


@pytest.mark.parametrize("path", ["/v1/models/default:predict", "/invocations"])
@pytest.mark.parametrize("copies", [1, 2000])
def test_one_named_tensor_holds_whole_rows(client, path, copies):
    rows = [[85.0, 0.06], [150.0, 0.2]] * copies
    for body in ({"inputs": {"dense_input": rows}}, {"instances": [{"dense_input": row} for row in rows]}):
        reply = client.post(path, json=body | {"signature_name": "serving_default"})
        assert ok(reply)["predictions"] == ["benign", "malignant"] * copies


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        ({"instances": [{"Worst Perimeter": [85, 150]}]}, "worst concave points"),
        ({"inputs": {"perimeter": [85, 150]}}, "absent"),
        ({"instances": [{"x": [85, 0.06]}, {"y": [150, 0.2]}]}, "absent"),
        ({"inputs": {"x": [[1, 2, 3]]}}, "the model takes 2"),
        ({"instances": [[85, {"b64": "no!"}]]}, "not UTF-8 text in base64"),
        ({"instances": [[85, {"b64": "/w=="}]]}, "not UTF-8 text in base64"),
    ],
)
def test_v1_refuses_a_lone_column_and_bad_tensors(client, body, hint):
    assert hint in ok(client.post("/v1/models/default:predict", json=body), 400)["error"]


def test_b64_objects_are_text(client, scorer, frame, native):
    sent = frame.assign(region=[{"b64": base64.b64encode(level.encode()).decode()} for level in frame.region])
    rows = sent.to_numpy().tolist()
    for body in ({"instances": sent.to_dict("records")}, {"inputs": sent.to_dict("list")}, {"inputs": {"x": rows}}):
        for path in (f"/v1/models/{scorer.name}:predict", f"{scorer.path}/invocations"):
            predictions = ok(client.post(f"{path}?predict_method=predict_proba", json=body))["predictions"]
            assert [pair[1] for pair in predictions] == native["probabilities"]
