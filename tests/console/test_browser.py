"""The console, in a browser against a real server."""

import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import logitd
from tests.support.console import button, chart, choose, confirm, figure, labelled, link, visit
from tests.support.data import draw, features, loans
from tests.support.http import Endpoint, ok, to_csv
from tests.support.operating import QUICK_STOP
from tests.support.server import PATIENCE, TOKEN, Server, environment, run_logitd

MARKUP = "<img src=x onerror=alert(1)>"
QUOTED = """O'Hare "$HOME" `id` \\"""


def tab_to(page, target):
    """Reach an element with the Tab key alone."""
    target.wait_for()
    for _ in range(50):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"The Tab key does not reach {target}")


def enter(page, target):
    tab_to(page, target)
    page.keyboard.press("Enter")


def run_copied_line(page, **variables):
    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    line = page.evaluate("navigator.clipboard.readText()")
    env = environment({"no_proxy": "*", **variables})
    return json.loads(subprocess.run(["sh", "-c", line], env=env, capture_output=True, timeout=PATIENCE).stdout)


def renamed(column, level):
    """Return the loans with a column and a level renamed, and an outcome that is found by its name."""
    return loans().replace({"west": level}).rename(columns={"region": column, "defaulted": "outcome"})


@pytest.mark.parametrize(("column", "level"), [("region", "west"), (MARKUP, MARKUP)], ids=["plain", "markup"])
def test_from_an_empty_store_to_a_rollback_by_keyboard(page, tmp_path, column, level):
    with Server(tmp_path / "models") as server:
        model = Endpoint(server.client, "loans")
        page.goto(f"{server.url}/#token={TOKEN}")
        enter(page, link(page, "Train your first model"))
        tab_to(page, page.get_by_label("choose a file"))
        choose(page, to_csv(renamed(column, level)), "Loans.csv")
        expect(labelled(page, f"Use {column}")).to_be_checked()
        enter(page, button(page, "Train"))

        expect(chart(page, "Odds ratios")).to_contain_text(f"{column}[{level}]")
        validation = ok(model.get("report"))["validation"]
        expect(figure(page, "AUC")).to_contain_text(f"{validation['auc']:.3f}")
        expect(page.locator(".chart .plot-container")).to_have_count(13)
        assert page.locator("main img").count() == 0

        enter(page, link(page, "Threshold"))
        tab_to(page, labelled(page, "Threshold slider"))
        for _ in range(2):
            page.keyboard.press("PageDown")
        recall = validation["roc"]["true_positive_rate"][validation["roc"]["threshold"].index(0.3)]
        caught = round(recall * (loans().defaulted == "yes").sum())
        assert caught > validation["confusion"]["true_positive"]
        expect(page.locator("td", has_text="caught")).to_have_text(f"{caught}caught")
        enter(page, button(page, "Make it live"))
        enter(page, button(page.get_by_role("dialog"), "Make it live"))
        expect(page.get_by_role("status")).to_have_text("Version 1 is live, with the threshold 0.3.")
        assert ok(model.get())["threshold"] == 0.3

        enter(page, link(page, "Try"))
        row = {"age": 23, "income": 31.5, column: level, "owner": "no"}
        for name in ("age", "income"):
            labelled(page, name).fill(str(row[name]))
        labelled(page, column).select_option(level)
        enter(page, button(page, "Score"))
        scored = ok(model.post("classify", {"features": row}))
        expect(figure(page, "Probability")).to_contain_text(f"{scored['probability']:.1%}")
        expect(figure(page, "Label")).to_have_text(f"{scored['label']}at the threshold 0.3")
        expect(chart(page, "Contributions")).to_contain_text(column)
        assert page.locator("main img").count() == 0

        enter(page, link(page, "Versions"))
        enter(page, button(page, "Roll back"))
        enter(page, button(page.get_by_role("dialog"), "Roll back"))
        expect(page.get_by_role("status")).to_have_text("Version 1 is live, with the threshold 0.5.")
        assert ok(model.get())["threshold"] == 0.5


def test_tokens_are_checked_before_they_are_kept(page, refusals, shipped_store):
    refusals.add(401)
    tokens = {"LOGITD_API_TOKEN": "caller-secret", "LOGITD_ADMIN_TOKEN": "admin-secret"}

    def answer(token):
        labelled(page, "Token").fill(token)
        confirm(page, "Continue")

    with Server(shipped_store, env=tokens | QUICK_STOP) as server:
        visit(page, server, "/")
        confirm(page, "Cancel")
        button(page, "Enter a token").click()
        answer("caller-secret")
        link(page, "default").click()
        assert run_copied_line(page, TOKEN="caller-secret")["label"] == "benign"
        link(page, "Report").click()
        expect(page.get_by_role("alert")).to_contain_text("Your token is for scoring")
        button(page, "Enter a token").click()
        answer("typo")
        expect(page.get_by_role("dialog")).to_contain_text("does not know this token")
        confirm(page, "Cancel")
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("Your token is for scoring")
        button(page, "Enter a token").click()
        answer("admin-secret")
        expect(figure(page, "AUC")).to_be_visible()
        assert "secret" not in page.content()
        button(page, "Sign out").click()
        expect(labelled(page, "Token")).to_be_visible()
        assert page.evaluate("sessionStorage.length") == 0


def test_the_copied_line_runs_in_a_shell(page, server, endpoint):
    endpoint.train(renamed("it's", QUOTED))
    visit(page, server, f"{endpoint.path}/try")
    labelled(page, "it's").select_option(QUOTED)
    with page.expect_request("**/explain?*") as sent:
        button(page, "Score").click()
    expect(page.locator("pre")).to_contain_text("Hare")
    assert sent.value.post_data_json["features"]["it's"] == QUOTED
    assert run_copied_line(page) == ok(endpoint.post("classify", sent.value.post_data_json, strict=True))


def test_the_report_opens_from_a_file(page, server, endpoint, tmp_path):
    name = f"</script>{MARKUP}"
    report = endpoint.train(loans()[["age", "income", "defaulted"]].rename(columns={"age": name}))
    path = tmp_path / "report.html"
    written = run_logitd("report", "--store", server.store, "--model", endpoint.name, "-o", path)
    assert written.returncode == 0, written.stderr
    page.context.set_offline(True)
    page.goto(path.as_uri())
    expect(figure(page, "AUC")).to_contain_text(f"{report['validation']['auc']:.3f}")
    expect(chart(page, "Decision boundary")).to_contain_text("income")
    expect(chart(page, "Odds ratios")).to_contain_text(name)
    expect(page.locator(".chart .plot-container")).to_have_count(12)
    assert page.locator("img").count() == 0


def test_the_offline_report_has_what_a_reviewer_needs(page, tmp_path):
    table = loans(1500).assign(year=np.arange(1500) // 250 + 2020)
    model = logitd.train(table, target="defaulted", time="year", by="region", marginal_effects=True, l2=3)
    logitd.save(model, store=tmp_path)
    assert run_logitd("report", "--store", tmp_path, "-o", tmp_path / "report.html").returncode == 0
    page.goto((tmp_path / "report.html").as_uri())
    expect(figure(page, "Fingerprint")).to_contain_text(model.report["data"]["fingerprint"])
    expect(labelled(page, "Recipe")).to_contain_text("l23")
    expect(labelled(page, "Periods").locator("tbody tr")).to_have_count(5)
    expect(labelled(page, "Segments of region")).to_contain_text(
        f"{model.report['validation']['segments'][0]['auc']:.3f}"
    )
    for title in ("Contrasts", "Marginal effects"):
        expect(labelled(page, title)).to_contain_text("income")
    expect(chart(page, "Decision curve")).to_contain_text("Act on all")


def test_a_bad_cell_is_named_and_its_column_can_be_left_out(page, refusals, server, endpoint):
    refusals.add(422)
    table = renamed("region", "west").astype({"age": object})
    table.loc[7, "age"] = "forty"
    visit(page, server, "/train")
    choose(page, to_csv(table), f"{endpoint.name}.csv")
    expect(page.get_by_role("alert")).to_contain_text("row 7 (line 9), column 'age'")
    button(page, "Train").click()
    expect(labelled(page, "Cells with errors").locator("td")).to_have_text(["7", "9", "age", re.compile("forty")])
    labelled(page, "Use age").uncheck()
    button(page, "Train").click()
    expect(page.get_by_text("Version 1, live")).to_be_visible()
    assert list(features(ok(endpoint.get()))) == ["income", "region", "owner"]


@pytest.mark.parametrize(
    ("saved", "used"),
    [
        ({"index": True}, {"": False, "age": True, "income": True}),
        ({"index": False, "header": False}, {"x1": True, "x2": True}),
    ],
    ids=["index column", "no header"],
)
def test_it_trains_on_files_as_pandas_saves_them(page, server, endpoint, saved, used):
    visit(page, server, "/train")
    choose(page, loans()[["age", "income", "defaulted"]].to_csv(**saved).encode(), f"{endpoint.name}.csv")
    button(page, "Train").click()
    expect(page.get_by_text("Version 1, live")).to_be_visible()
    assert {name: feature["used"] for name, feature in features(ok(endpoint.get())).items()} == used


def test_a_held_version_can_be_read_and_promoted(page, server, endpoint):
    endpoint.train(loans(), target="defaulted", positive="no")
    visit(page, server, f"/train?model={endpoint.name}")
    choose(page, to_csv(loans().drop(columns="age")))
    expect(labelled(page, "Positive class")).to_have_value("no")
    button(page, "Train").click()
    expect(page.get_by_role("status")).to_contain_text("lack 'age'")
    expect(page.get_by_role("status")).not_to_contain_text("promote=true")
    link(page, "See its report").click()
    button(page, "Dismiss").click()
    expect(page.get_by_text("Version 2, not live")).to_be_visible()
    link(page, "Versions").click()
    expect(labelled(page, "Versions")).to_contain_text("Held")
    expect(page.get_by_role("status")).to_contain_text("lack 'age'")
    button(page, "Promote version 2").click()
    expect(page.get_by_role("dialog")).to_contain_text("lack 'age'")
    assert ok(endpoint.get())["version"] == 1
    confirm(page, "Promote")
    expect(page.get_by_text("Version 2 is live")).to_be_visible()
    assert ok(endpoint.get())["version"] == 2


def test_a_bare_theta_has_every_page(page, server, endpoint):
    ok(endpoint.post("versions", {"intercept": -1, "coefficients": {"age": 0.04}}), 201)
    visit(page, server, f"{endpoint.path}/report")
    expect(chart(page, "Odds ratios")).to_contain_text("age")
    link(page, "Threshold").click()
    labelled(page, "Threshold").fill("0.125")
    button(page, "Make it live").click()
    confirm(page, "Make it live")
    expect(page.get_by_role("status")).to_contain_text("threshold 0.125")
    link(page, "Try").click()
    labelled(page, "age").fill("25")
    button(page, "Score").click()
    expect(figure(page, "Probability")).to_have_text("50.0%")


def test_the_slider_follows_the_scores_of_a_rare_event(page, server, endpoint):
    random = np.random.default_rng(0)
    risk = random.normal(size=20_000)
    endpoint.train(pd.DataFrame({"risk": risk, "y": draw(random, risk - 6)}))
    visit(page, server, f"{endpoint.path}/threshold")
    slider = labelled(page, "Threshold slider")
    slider.fill(str(int(slider.get_attribute("max")) // 2))
    assert 0 < float(labelled(page, "Threshold").input_value()) < 0.01
    recall = figure(page, "Recall").inner_text().split("%")[0]
    assert 50 < float(recall) < 90
    button(page, "Make it live").click()
    confirm(page, "Make it live")
    expect(page.get_by_role("status")).to_be_visible()
    link(page, "Report").click()
    expect(figure(page, "Recall")).to_contain_text(f"{recall}%at 0.00")


def test_a_file_is_scored_and_its_drift_shown(page, server, scorer):
    table = loans(seed=1).assign(age=lambda frame: frame.age + 30)
    visit(page, server, f"{scorer.path}/try")
    choose(page, to_csv(table))
    button(page, "Score the file").click()
    with page.expect_download() as download:
        link(page, "Download table-scores.csv").click()
    assert pd.read_csv(download.value.path()).probability.tolist() == pytest.approx(scorer.probabilities(table))
    button(page, "See its drift").click()
    expect(labelled(page, "Drift").get_by_role("row", name="age")).to_contain_text("large")


def test_swagger_ui_needs_no_network(page, server):
    page.goto(f"{server.url}/docs/")
    expect(page.get_by_text("How training would read a table")).to_be_visible()
