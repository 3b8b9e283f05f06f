"""The main journey in Firefox. Playwright drives only a build of its own, so this uses WebDriver."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.support.data import loans
from tests.support.http import ok, to_csv
from tests.support.operating import QUICK_STOP
from tests.support.server import PATIENCE, TOKEN, Server


@pytest.fixture
def firefox(monkeypatch):
    program, driver = shutil.which("firefox") or shutil.which("firefox-esr"), shutil.which("geckodriver")
    if not (program and driver):
        give_up = pytest.fail if os.environ.get("TEST_REQUIRE_FIREFOX") else pytest.skip
        give_up("This test needs firefox and geckodriver on PATH.")
    monkeypatch.setenv("no_proxy", "*")
    options = webdriver.FirefoxOptions()
    options.binary_location = os.path.realpath(program)
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.implicitly_wait(PATIENCE)
        yield browser


def test_from_a_file_to_a_rollback(firefox, tmp_path):
    def find(path):
        return firefox.find_element(By.XPATH, path)

    def click(*paths):
        for path in paths:
            find(path).click()

    (tmp_path / "loans.csv").write_bytes(to_csv(loans().rename(columns={"defaulted": "outcome"})))
    with Server(tmp_path / "store", env=QUICK_STOP) as server:
        firefox.get(f"{server.url}/ui#token={TOKEN}")
        click("//a[.='Train your first model']")
        find("//input[@type='file']").send_keys(str(tmp_path / "loans.csv"))
        click("//input[@aria-label='Best accuracy']", "//button[.='Train']")
        find("//div[@aria-label='Effect of age']//*[name()='svg']")
        report = ok(server.client.get("/models/loans/report"))
        assert report["recipe"]["terms"] == ["auto"]
        assert find("//dt[.='AUC']/../dd").text.startswith(f"{report['validation']['auc']:.3f}")

        click("//a[.='Threshold']")
        find("//label[.='Target recall in %']/../input").send_keys("90")
        click("//button[.='Make it live']", "//dialog//button[.='Make it live']")
        find("//strong[starts-with(., 'Version 1 is live')]")
        assert ok(server.client.get("/models/loans"))["threshold"] < 0.5

        click("//a[.='Try']")
        find("//div[@aria-label='Contributions']//*[name()='svg']")
        click("//a[.='Monitor']")
        find("//h2[.='Traffic']")
        click("//a[.='Versions']", "//button[.='Roll back']", "//dialog//button[.='Roll back']")
        find("//strong[.='Version 1 is live, with the threshold 0.5.']")
        assert ok(server.client.get("/models/loans"))["threshold"] == 0.5
