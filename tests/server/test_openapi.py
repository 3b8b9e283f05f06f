"""The OpenAPI document, and the examples that Swagger UI offers."""

import re

import pytest

from tests.support.http import in_process, ok
from tests.support.server import copy_shipped_store

POSTED = ["predict_proba", "classify", "explain", "evaluate", "train"]


@pytest.fixture(scope="module")
def document(client):
    return ok(client.get("/openapi.json"))


def examples(operation):
    """Return each example as the arguments of a request."""
    found = []
    for media_type, content in operation["requestBody"]["content"].items():
        values = [example["value"] for example in content.get("examples", {}).values()]
        for value in values + ([content["example"]] if "example" in content else []):
            body = {"json": value} if media_type == "application/json" else {"content": value}
            found.append(body | {"headers": {"Content-Type": media_type}})
    return found


def test_every_route_is_described(document):
    expected = {f"{at}/{route}" for at in ("", "/models/{name}") for route in POSTED}
    assert set(document["paths"]) >= expected | {
        "/models",
        "/models/{name}",
        "/models/{name}/report",
        "/healthz",
        "/readyz",
    }


@pytest.mark.parametrize("route", POSTED)
def test_requests_and_replies_have_schemas(document, route):
    operation = document["paths"][f"/{route}"]["post"]
    reply = operation["responses"]["201" if route == "train" else "200"]
    assert operation["requestBody"]["content"]["application/json"]["schema"]
    assert reply["content"]["application/json"]["schema"]


def test_every_reference_resolves(client, document):
    references = set(re.findall(r'"\$ref": ?"([^"]*)"', client.get("/openapi.json").text))
    assert references
    assert references <= {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}


@pytest.mark.anyio
@pytest.mark.parametrize("route", POSTED)
async def test_examples_run_as_they_stand(document, tmp_path, route):
    at_root, named = (examples(document["paths"][f"{at}/{route}"]["post"]) for at in ("", "/models/{name}"))
    assert at_root
    assert named
    for number, request in enumerate(at_root + [request for request in named if request not in at_root]):
        async with in_process(copy_shipped_store(tmp_path / str(number))) as client:
            ok(await client.post(f"/{route}", **request), 201 if route == "train" else 200)


def test_swagger_ui_needs_no_other_host(client):
    assets = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert assets
    assert [asset for asset in assets if "//" in asset] == []
    assert {client.get(asset).status_code for asset in assets} == {200}
