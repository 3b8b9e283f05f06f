"""Who may score and who may train."""

import pytest

from tests.support.data import TUMOUR, gaussian
from tests.support.http import in_process, ok, problem
from tests.support.server import Server, copy_shipped_store

X, Y = gaussian(60)
TABLE = {"X": X.tolist(), "y": Y.tolist()}
ROW = {"features": TUMOUR}
OPEN = ["/healthz", "/readyz", "/docs", "/openapi.json"]
SCORE = [
    ("GET", "/models", None),
    ("GET", "/models/default", None),
    *(
        ("POST", f"{at}/{route}", ROW)
        for at in ("", "/models/default")
        for route in ("predict_proba", "classify", "explain")
    ),
]
ADMIN = [
    ("GET", "/models/default/report", None),
    ("POST", "/train?promote=false", TABLE),
    ("POST", "/models/guarded/train", TABLE),
    *(("POST", f"{at}/evaluate", {"rows": [TUMOUR]}) for at in ("", "/models/default")),
]
REMOTE = "192.0.2.7"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def routes(calls):
    return pytest.mark.parametrize(("method", "url", "body"), calls, ids=[url for _, url, _ in calls])


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    store = copy_shipped_store(tmp_path_factory.mktemp("guarded") / "models")
    with Server(store, env={"LOGITD_ADMIN_TOKEN": "admin-secret", "LOGITD_API_TOKEN": "api-secret"}) as server:
        yield server.client


@pytest.mark.parametrize("url", OPEN)
def test_health_and_docs_need_no_token(guarded, url):
    assert guarded.get(url).status_code == 200


@routes(SCORE)
def test_scoring_takes_either_token(guarded, method, url, body):
    for headers in ({}, bearer("wrong"), bearer("api-secre"), {"Authorization": b"Bearer \xe9"}):
        refusal = guarded.request(method, url, json=body, headers=headers)
        problem(refusal, 401)
        assert refusal.headers["WWW-Authenticate"].startswith("Bearer")
    for token in ("api-secret", "admin-secret"):
        ok(guarded.request(method, url, json=body, headers=bearer(token)))


@routes(ADMIN)
def test_admin_takes_the_admin_token_alone_even_from_loopback(guarded, method, url, body):
    for headers in ({}, bearer("wrong"), bearer("api-secret")):
        problem(guarded.request(method, url, json=body, headers=headers), 401)
    assert guarded.request(method, url, json=body, headers=bearer("admin-secret")).is_success


def test_a_refusal_does_not_tell_which_models_exist(guarded):
    problem(guarded.post("/models/absent/predict_proba", json=ROW), 401)
    problem(guarded.get("/models/absent/report"), 401)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.com"},
        {"Host": "localhost.example.com"},
        {"X-Forwarded-For": REMOTE},
        {"X-Forwarded-For": "127.0.0.1"},
        {"Forwarded": f"for={REMOTE}"},
        {"X-Real-IP": REMOTE},
        {"Origin": "https://example.com"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_without_a_token_admin_refuses_a_client_that_is_not_direct(client, endpoint, headers):
    refusal = problem(client.post(f"{endpoint.path}/train", json=TABLE, headers=headers), 403)
    assert "LOGITD_ADMIN_TOKEN" in refusal["detail"]
    problem(endpoint.get(), 404)
    ok(client.post("/predict_proba", json=ROW, headers=headers))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_without_a_token_admin_is_open_to_a_local_page(server, host):
    headers = {"Host": f"{host}:{server.port}", "Origin": f"http://{host}:{server.port}"}
    ok(server.client.get("/models/default/report", headers=headers))


@pytest.mark.anyio
async def test_without_a_token_a_remote_peer_may_only_score(shipped_store):
    async with in_process(shipped_store, peer=REMOTE) as client:
        for method, url, body in SCORE:
            ok(await client.request(method, url, json=body))
        for method, url, body in ADMIN:
            problem(await client.request(method, url, json=body), 403)


@pytest.mark.anyio
async def test_the_admin_token_lets_a_remote_peer_in_and_leaves_scoring_open(shipped_store):
    async with in_process(shipped_store, peer=REMOTE, admin_token="secret") as client:
        ok(await client.get("/models/default/report", headers=bearer("secret") | {"X-Forwarded-For": REMOTE}))
        ok(await client.post("/predict_proba", json=ROW))
