"""How the pages are served."""

import re

import pytest

from tests.support.data import TUMOUR
from tests.support.http import ok
from tests.support.server import Server


def test_the_page_may_run_only_its_own_scripts(client):
    policy = client.get("/ui").headers["content-security-policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "connect-src 'self'"} <= set(policy)


@pytest.mark.parametrize(("path", "location"), [("/", "ui"), ("/ui/", "../ui"), ("/docs/", "../docs")])
def test_redirects_keep_a_proxy_prefix(client, path, location):
    assert client.get(path, headers={"Accept": "text/html"}).headers["location"] == location


def test_scoring_and_serving_the_pages_import_no_heavy_library(shipped_store):
    with Server(shipped_store, env={"PYTHONPROFILEIMPORTTIME": 1}) as server:
        ok(server.client.post("/classify", json={"features": TUMOUR}))
        for path in ("/ui", "/ui/plotly.min.js", "/ui/assets/app.js"):
            assert server.client.get(path).status_code == 200
    imported = set(re.findall(r"^import time:.*\| +(\w+)", server.log, re.MULTILINE))
    assert "numpy" in imported
    assert not imported & {"plotly", "polars", "scipy"}
