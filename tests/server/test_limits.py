"""Past a limit comes a refusal that names its setting."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.data import TUMOUR, gaussian, loans, warnings
from tests.support.http import Endpoint, ok, problem, to_csv
from tests.support.server import Server, copy_shipped_store

LIMITS = {
    "LOGITD_MAX_SCORE_BYTES": 1000,
    "LOGITD_MAX_TRAIN_BYTES": 100_000,
    "LOGITD_MAX_COEFFICIENTS": 10,
    "LOGITD_MAX_LEVELS": 4,
    "LOGITD_MAX_WAITING_JOBS": 1,
}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    with Server(copy_shipped_store(tmp_path_factory.mktemp("limited") / "models"), env=LIMITS) as server:
        yield server.client


def whole(body):
    return body


def chunked(body):
    return (body[start : start + 300] for start in range(0, len(body), 300))


def numbers(columns):
    X, y = gaussian(200, [0.3] * columns)
    return {"X": X.round(3).tolist(), "y": y.tolist()}


@pytest.mark.parametrize("send", [whole, chunked])
def test_scoring_body(limited, send):
    body = json.dumps({"features": TUMOUR}).encode()
    ok(limited.post("/predict_proba", content=send(body.ljust(1000))))
    refusal = problem(limited.post("/predict_proba", content=send(body.ljust(1001))), 413)
    assert "LOGITD_MAX_SCORE_BYTES" in refusal["detail"]


@pytest.mark.parametrize("send", [whole, chunked])
def test_training_upload(limited, send):
    url = f"{Endpoint(limited).path}/train?target=defaulted"
    assert "LOGITD_MAX_TRAIN_BYTES" in problem(limited.post(url, content=send(to_csv(loans(3500)))), 413)["detail"]
    assert ok(limited.post(url, content=send(to_csv(loans(2000)))), 201)["version"] == 1


def test_multipart_upload(limited):
    reply = limited.post(f"{Endpoint(limited).path}/train", files={"file": ("loans.csv", to_csv(loans(3500)))})
    assert "LOGITD_MAX_TRAIN_BYTES" in problem(reply, 413)["detail"]


def test_coefficients(limited):
    endpoint = Endpoint(limited)
    assert "LOGITD_MAX_COEFFICIENTS" in problem(endpoint.post("train", numbers(10)))["detail"]
    assert "LOGITD_MAX_COEFFICIENTS" in problem(endpoint.post("train", numbers(9), terms="x1^2"))["detail"]
    assert len(endpoint.train(numbers(9))["coefficients"]) == 10


def test_rarer_levels_are_pooled(limited):
    frame = loans().assign(region=list("aaaaabbbbcccdef") * 40)[["region", "defaulted"]]
    endpoint = Endpoint(limited)
    assert warnings(endpoint.train(frame))["pooled_levels"]["columns"] == ["region"]
    reply = ok(endpoint.post("predict_proba", {"instances": [[level] for level in "abcdef"]}, strict=True))
    assert len(set(reply["probabilities"][3:])) == 1 < len(set(reply["probabilities"][:3]))


def test_waiting_jobs(limited):
    endpoint, table = Endpoint(limited), numbers(4)
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: endpoint.post("train", table, solver="swarm"), range(6)))
    assert {reply.status_code for reply in replies} == {201, 429}
    refusal = next(reply for reply in replies if reply.status_code == 429)
    assert "LOGITD_MAX_WAITING_JOBS" in problem(refusal, 429)["detail"]
    assert endpoint.train(table)["version"] == 1 + sum(reply.status_code == 201 for reply in replies)


@pytest.mark.parametrize("depth", [17, 100_000])
@pytest.mark.parametrize(("url", "key"), [("/predict_proba", "instances"), ("/models/deep/train", "rows")])
def test_json_nesting(client, url, key, depth):
    body = f'{{"{key}": {"[" * (depth - 1)}{"]" * (depth - 1)}}}'
    assert "LOGITD_MAX_JSON_DEPTH" in problem(client.post(url, content=body))["detail"]


def test_brackets_in_a_string_are_not_nesting(client):
    ok(client.post("/predict_proba", json={"features": TUMOUR | {"note": '\\"' + "[{" * 50}}))
