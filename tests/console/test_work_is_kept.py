"""The console loses no work, and changes production only as it says."""

import io
import os
import signal

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.console import button, chart, choose, confirm, figure, labelled, link, visit
from tests.support.data import features, loans
from tests.support.http import ok, to_csv
from tests.support.operating import QUICK_STOP, theta, train
from tests.support.processes import children
from tests.support.server import Server


def type_options(page, query):
    page.get_by_text("More options").click()
    labelled(page, "Options of /train, written as a query").fill(query)
    page.keyboard.press("Enter")


def test_a_job_outlives_a_reload_and_a_cut_and_can_be_cancelled(page, refusals, tmp_path):
    refusals.add("net::ERR")
    with Server(tmp_path, env=QUICK_STOP) as server:
        ok(train(server.client, "loans"), 201)
        (fitter,) = children(server.process.pid)
        os.kill(fitter, signal.SIGSTOP)
        visit(page, server, "/train?model=loans")
        choose(page, to_csv(loans()))
        for _ in range(2):
            with page.expect_response("**/train?*"):
                button(page, "Train").click()
            expect(labelled(page, "Progress of loans").first).to_be_visible()
            page.reload()
            choose(page, to_csv(loans()))
        link(page, "Models").click()
        expect(labelled(page, "Progress of loans")).to_have_count(2)
        button(page, "Cancel training loans").first.click()
        expect(page.get_by_text("cancelled; nothing was stored")).to_be_visible()
        page.context.set_offline(True)
        expect(page.get_by_text("still trying")).to_be_visible()
        page.context.set_offline(False)
        os.kill(fitter, signal.SIGCONT)
        expect(page.get_by_text("Version 2 of loans is trained.")).to_be_visible()
        page.reload()
        expect(page.get_by_text("Version 2 of loans is trained.")).to_be_visible()
        assert len(ok(server.client.get("/models/loans/versions"))["versions"]) == 2


def test_choices_last_and_join_the_typed_options(page, server, endpoint):
    table = loans().assign(Price=lambda frame: frame.index % 31 / 2, Size=lambda frame: frame.index % 17 / 3)
    visit(page, server, "/train")
    choose(page, to_csv(table))
    labelled(page, "Outcome").select_option(label="defaulted")
    labelled(page, "Model name").fill(endpoint.name)
    labelled(page, "Use Size").uncheck()
    type_options(page, "ignore=price&terms=age^2&terms=bin(income,30,50)")
    expect(labelled(page, "Use Price")).not_to_be_checked()
    choose(page, to_csv(table[:500]), "corrected.csv")
    expect(page.get_by_text("500 rows and")).to_be_visible()
    link(page, "Models").click()
    link(page, "Train a model").click()
    expect(labelled(page, "Options to send")).to_contain_text("ignore=Size,Price")
    button(page, "Train").click()
    expect(page.get_by_text("Version 1, live")).to_be_visible()
    report = ok(endpoint.get("report"))
    assert (report["recipe"]["ignore"], report["recipe"]["terms"]) == (
        ["Size", "Price"],
        ["age^2", "bin(income,30,50)"],
    )
    assert report["fit"]["rows"] == 500


def test_a_retrain_starts_from_the_live_recipe(page, server, endpoint):
    endpoint.train(loans(), target="defaulted", ignore="owner", scorecard=True, monotone="age:down", by="region")
    visit(page, server, f"/train?model={endpoint.name}")
    choose(page, to_csv(loans(seed=1)))
    expect(labelled(page, "Scorecard")).to_be_checked()
    expect(labelled(page, "Use owner")).not_to_be_checked()
    expect(labelled(page, "Direction of age")).to_have_value("down")
    labelled(page, "Use age").uncheck()
    expect(labelled(page, "Options to send").get_by_text("monotone=", exact=True)).to_be_visible()
    labelled(page, "Use age").check()
    labelled(page, "Plain").check()
    labelled(page, "Segments by region").uncheck()
    page.get_by_label("Only store it").check()
    button(page, "Train").click()
    expect(page.get_by_text("Version 2, not live")).to_be_visible()
    recipe = ok(endpoint.get("report", version=2))["recipe"]
    assert [recipe[name] for name in ("ignore", "scorecard", "monotone", "by")] == [["owner"], False, ["age:down"], []]


def test_a_recipe_that_the_page_did_not_show_is_not_inherited(page, server, endpoint):
    visit(page, server, "/train")
    choose(page, to_csv(loans()), f"{endpoint.name}.csv")
    labelled(page, "Outcome").select_option(label="defaulted")
    endpoint.train(loans(), target="defaulted", l2=3)
    button(page, "Train").click()
    expect(page.get_by_role("status")).to_contain_text("Nothing was sent yet")
    expect(labelled(page, "Inherited options")).to_contain_text("l2=3")
    type_options(page, "fresh=1")
    expect(labelled(page, "Inherited options")).to_have_count(0)
    assert ok(endpoint.get())["version"] == 1


def test_a_sheet_and_a_word_for_a_gap_are_chosen_on_screen(page, server, endpoint):
    table, book = loans(), io.BytesIO()
    table.loc[:9, "defaulted"] = "pending"
    with pd.ExcelWriter(book) as writer:
        table[["age", "income"]].to_excel(writer, sheet_name="Old", index=False)
        table.to_excel(writer, sheet_name="New", index=False)
    visit(page, server, "/train")
    choose(page, book.getvalue(), f"{endpoint.name}.xlsx")
    labelled(page, "Sheet").select_option("New")
    labelled(page, "Outcome").select_option(label="defaulted (3 values)")
    expect(page.get_by_role("alert")).to_contain_text("pending")
    labelled(page, "Words for a gap").fill("pending")
    page.keyboard.press("Enter")
    expect(labelled(page, "Positive class")).to_have_value("yes")
    button(page, "Train").click()
    expect(page.get_by_text("Fitted to 590 rows")).to_be_visible()


def test_text_time_segments_and_directions_are_controls(page, server, endpoint):
    table = loans(1200).assign(year=[2020 + row // 200 for row in range(1200)])
    table["remark"] = [
        f"{'late' if bad == 'yes' and row % 3 else 'fine'} n{row}" for row, bad in enumerate(table.defaulted)
    ]
    visit(page, server, "/train")
    choose(page, to_csv(table), f"{endpoint.name}.csv")
    labelled(page, "Outcome").select_option(label="defaulted")
    labelled(page, "Best accuracy").check()
    labelled(page, "Time").select_option("year")
    labelled(page, "Segments by region").check()
    labelled(page, "Direction of age").select_option("down")
    expect(labelled(page, "Options to send")).to_contain_text("monotone=age:down")
    labelled(page, "Direction of age").select_option("")
    labelled(page, "Use remark").check()
    labelled(page, "Type of remark").select_option("text")
    button(page, "Train").click()
    expect(chart(page, "For defaulted = yes in remark")).to_contain_text("late")
    for title in ("Effect of age", "Periods", "Segments of region"):
        expect(labelled(page, title)).to_be_visible()
    report = ok(endpoint.get("report"))
    assert (report["recipe"]["terms"], features(report)["remark"]["type"]) == (["auto"], "text")


@pytest.mark.parametrize(("tab", "action"), [("threshold", "Make it live"), ("versions", "Roll back")])
def test_a_change_is_refused_if_the_release_has_changed(page, refusals, server, endpoint, tab, action):
    refusals.add(409)
    for number in (1, 2):
        ok(endpoint.post("versions", theta(number)), 201)
    visit(page, server, f"{endpoint.path}/{tab}")
    button(page, action).click()
    version = 1 if tab == "versions" else 2
    expect(page.get_by_role("dialog")).to_contain_text(
        f"version {version} of {endpoint.name} live, with the threshold 0.5"
    )
    ok(endpoint.post("versions", theta(3)), 201)
    confirm(page, action)
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    assert ok(endpoint.get())["version"] == 3
    button(page, "Show what is live now").click()
    expect(page.get_by_text("Version 3").first).to_be_visible()


def test_a_dialog_ends_with_its_page(page, server, endpoint):
    for number in (1, 2):
        ok(endpoint.post("versions", theta(number)), 201)
    visit(page, server, f"{endpoint.path}/versions")
    button(page, "Roll back").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert ok(endpoint.get())["version"] == 2


def test_try_scores_with_the_version_that_it_names(page, server, endpoint):
    ok(endpoint.post("versions", theta(100)), 201)
    visit(page, server, f"{endpoint.path}/try")
    expect(figure(page, "Probability")).to_have_text("50.0%")
    ok(endpoint.post("versions", theta(2)), 201)
    button(page, "Score").click()
    expect(page.get_by_role("status")).to_contain_text("Version 2 is live now")
    expect(figure(page, "Probability")).to_have_text("50.0%")


def test_a_scored_file_keeps_every_row_and_column(page, server, scorer):
    table = loans(5).assign(id=["007", "b", "c", "d", "e"]).astype({"age": "Int64"})
    table.loc[2, "age"] = None
    visit(page, server, f"{scorer.path}/try")
    choose(page, to_csv(table))
    button(page, "Score the file").click()
    with page.expect_download() as download:
        link(page, "Download table-scores.csv").click()
    scored = pd.read_csv(download.value.path(), dtype={"id": str})
    assert list(scored) == [*table, "probability", "label", "error"]
    assert (list(scored.id), list(scored.probability.isna())) == (list(table.id), [False, False, True, False, False])
    assert "'age'" in scored.error[2]
