"""Behind nginx with a prefix, and from a page on another origin."""

import socket
import subprocess
from contextlib import suppress

import httpx
import pytest
from playwright.sync_api import expect

import logitd
from tests.support.data import TUMOUR, loans
from tests.support.http import ok, problem, to_csv
from tests.support.operating import ASYNC, QUICK_STOP, job_when, upload
from tests.support.processes import eventually, program
from tests.support.server import ADMIN, PATIENCE, ROOT, TOKEN, Server, copy_shipped_store, free_port, run_logitd


@pytest.fixture(scope="module", params=["strips the prefix", "keeps it"])
def proxied(request, tmp_path_factory):
    """A client of nginx, and a server that allows nginx's own origin."""
    nginx, folder, port = program("nginx"), tmp_path_factory.mktemp("nginx"), free_port()
    url = f"http://127.0.0.1:{port}"
    env = {"LOGITD_ROOT_PATH": "/risk/", "LOGITD_CORS_ORIGINS": f"https://example.org, {url}/", **QUICK_STOP}
    with Server(copy_shipped_store(folder / "models"), env=env) as server:
        upstream = server.url + "/" * (request.param == "strips the prefix")
        location = (ROOT / "deploy/nginx.conf").read_text().replace("http://127.0.0.1:8000/", upstream)
        scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        site = f"listen 127.0.0.1:{port}; location / {{ default_type text/html; return 200 '<title>Other</title>'; }}"
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid pid; events {} "
            f"http {{ access_log off; {scratch} server {{ {site}\n{location} }} }}"
        )
        with (
            subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process,
            httpx.Client(
                base_url=url, headers=ADMIN, trust_env=False, timeout=PATIENCE, follow_redirects=True
            ) as client,
        ):

            def answers():
                with suppress(httpx.TransportError):
                    return client.get("/risk/readyz").is_success

            try:
                eventually(answers)
                yield client, server
            finally:
                process.terminate()


def test_locations_redirects_and_the_client_keep_the_prefix(proxied):
    client, _ = proxied
    job = client.post("/risk/models/loans/train?target=defaulted", content=to_csv(loans()), headers=ASYNC)
    assert job_when(client, job.headers["location"])["status"] == "succeeded"
    assert ok(client.get("/risk/models/loans/?version=1"))["name"] == "loans"
    assert client.get("/risk/", headers={"Accept": "text/html"}).url.path == "/risk/ui"
    with logitd.Client(str(client.base_url.join("/risk")), trust_env=False) as remote:
        assert remote.classify(TUMOUR) == ["malignant"]


def test_swagger_and_the_console_call_through_the_prefix(proxied, page):
    client, _ = proxied
    page.goto(str(client.base_url.join("/risk/docs#/monitoring/ready")))
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"ready"')
    page.goto(str(client.base_url.join(f"/risk/ui#token={TOKEN}")))
    page.get_by_role("link", name="default").click()
    expect(page.get_by_text("Version 1, live")).to_be_visible()


CALL = """async ([url, body, token]) => {
  const headers = {"Content-Type": "application/json", Authorization: `Bearer ${token}`};
  const reply = await fetch(url, {method: "POST", headers, body: JSON.stringify(body)}).catch(() => null);
  return reply && [reply.status, reply.headers.get("logitd-version")];
}"""


def test_only_a_listed_origin_may_call_from_a_browser(proxied, browser, server):
    client, allowing = proxied
    with browser.new_context() as context:
        (page := context.new_page()).goto(str(client.base_url))
        assert page.evaluate(CALL, [f"{allowing.url}/classify", {"features": TUMOUR}, TOKEN]) == [200, "1"]
        assert page.evaluate(CALL, [f"{allowing.url}/classify", {"features": {}}, TOKEN]) == [422, None]
        assert page.evaluate(CALL, [f"{allowing.url}/evaluate", {"rows": [TUMOUR]}, TOKEN]) == [200, "1"]
        assert page.evaluate(CALL, [f"{server.url}/classify", {"features": TUMOUR}, TOKEN]) is None
        page.goto(f"{server.url}/healthz")
        assert page.evaluate(CALL, [f"{allowing.url}/classify", {"features": TUMOUR}, TOKEN]) is None


def test_keep_alive_and_required_models(tmp_path):
    logitd.save(logitd.train(loans(), target="defaulted"), "a", tmp_path)
    logitd.save(logitd.train(loans(), target="defaulted"), "b", tmp_path)
    with Server(tmp_path, env={"LOGITD_KEEP_ALIVE": 1, "LOGITD_REQUIRED_MODELS": "a, b", **QUICK_STOP}) as server:
        with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
            assert connection.makefile("rb").read().endswith(b'"alive"}')
        server.client.delete("/models/b?confirm=b")
        assert "'b'" in problem(server.client.get("/readyz"), 503)["detail"]
        upload(server.client, "b", 1)
        ok(server.client.get("/readyz"))


def test_the_version(client):
    assert run_logitd("--version").stdout == f"logitd {client.get('/version').text}\n"
