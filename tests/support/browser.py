"""A headless browser whose pages must stay free of errors, dialogs and outside requests."""

import os
import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.server import PATIENCE

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


# While Playwright runs, it owns this thread's event loop, which async tests in other modules need.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("TEST_REQUIRE_BROWSER") else pytest.skip
        give_up(f"The console's tests need one of these on PATH: {', '.join(_BROWSERS)}")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


@pytest.fixture
def refusals():
    """The statuses and network errors that a test provokes. The browser logs each as an error."""
    return set()


@pytest.fixture
def page(browser, refusals):
    faults = []

    def on_message(message):
        provoked = any(
            re.search(f"Failed to load resource: (.* status of )?{status}", message.text) for status in refusals
        )
        if message.type == "error" and not provoked:
            faults.append(message.text)

    def on_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            faults.append(f"A request for {request.url}")

    def on_dialog(dialog):
        faults.append(f"A script opened a dialog: {dialog.message}")
        dialog.dismiss()

    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(PATIENCE * 1000)
        opened = context.new_page()
        opened.on("console", on_message)
        opened.on("request", on_request)
        opened.on("dialog", on_dialog)
        opened.on("pageerror", lambda error: faults.append(str(error)))
        yield opened
    assert faults == []
