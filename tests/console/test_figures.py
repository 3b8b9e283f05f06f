"""What the console shows is whole and right."""

import ast
import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from logitd.console import STATIC
from tests.support.console import button, chart, confirm, figure, labelled, visit
from tests.support.data import draw, loans
from tests.support.http import Endpoint, ok
from tests.support.operating import QUICK_STOP
from tests.support.processes import eventually
from tests.support.server import Server


def test_the_matrix_is_the_one_at_a_tuned_threshold(page, server, endpoint):
    tuned = endpoint.train(loans(3000), target="defaulted", threshold="recall:0.9")
    fixed = Endpoint(endpoint.client).train(loans(3000), target="defaulted", threshold=tuned["threshold"])
    alarms = fixed["validation"]["confusion"]["false_positive"]
    assert alarms != tuned["validation"]["confusion"]["false_positive"]
    visit(page, server, f"{endpoint.path}/threshold")
    expect(page.locator("td", has_text="false alarms")).to_have_text(f"{alarms:,}false alarms")
    for measure in ("Recall", "Precision"):
        labelled(page, f"Target {measure.lower()} in %").fill("70")
        expect(figure(page, measure)).to_contain_text(re.compile(r"^70\.\d%"))


def test_long_names_large_ratios_and_long_tables_are_shown_whole(page, server, endpoint):
    names = [f"{'a long stem of a name ' * 3}{number} {'and a long tail ' * 4}end" for number in range(45)]
    ok(endpoint.post("versions", {"intercept": 0, "coefficients": dict.fromkeys(names, np.log(16_651))}), 201)
    visit(page, server, f"{endpoint.path}/report")
    plot = chart(page, "Odds ratios")
    expect(plot.locator(".ytick")).to_have_count(20)
    assert len(set(plot.locator(".ytick").all_text_contents())) == 20
    assert plot.evaluate("chart => chart.data[0].hovertext[0]").endswith(": 16,651")
    button(page, "Show all 46 rows").click()
    expect(labelled(page, "Coefficients").locator("tbody tr")).to_have_count(46)
    assert labelled(page, "Coefficients").evaluate("table => table.scrollHeight <= table.clientHeight")


def test_try_starts_at_the_median(page, server, endpoint):
    endpoint.train(loans().assign(debt=lambda frame: (frame.index % 7 == 0) * frame.index), target="defaulted")
    visit(page, server, f"{endpoint.path}/try")
    expect(labelled(page, "debt")).to_have_value("0")
    assert abs(float(labelled(page, "age").input_value()) - loans().age.median()) <= 3


def test_the_report_has_pairs_and_can_be_downloaded(page, server, endpoint, tmp_path):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 3000))
    endpoint.train(pd.DataFrame({"a": a, "b": b, "y": draw(random, 2 * a * b + a**2)}), terms="auto")
    visit(page, server, f"{endpoint.path}/report")
    with page.expect_download() as download:
        button(page, "Download the report").click()
    download.value.save_as(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_role("img", name=re.compile("^Pair")).locator("image")).to_be_visible()
    assert chart(page, "Effect of a").evaluate("chart => chart.data.map(trace => trace.type ?? 'line')")[-2:] == [
        "line",
        "bar",
    ]


def test_a_scorecard_shows_its_points(page, server, endpoint):
    first = endpoint.train(loans(), target="defaulted", scorecard=True)["scorecard"]["features"][0]["bins"][0]
    visit(page, server, f"{endpoint.path}/report")
    expect(labelled(page, "Scorecard").locator("tbody tr").first).to_contain_text(f"{first['bin']}{first['points']}")


def test_the_monitor_shows_drift_outcomes_a_key_and_the_challenger(page, tmp_path):
    with Server(tmp_path / "store", env={"LOGITD_JOURNAL": tmp_path / "journal", **QUICK_STOP}) as server:
        model = Endpoint(server.client, "loans")
        for promote in (True, False):
            model.train(loans(seed=promote), target="defaulted", promote=promote)
        visit(page, server, "/models/loans/monitor")
        button(page, "Try it").click()
        confirm(page, "Start")
        expect(page.get_by_text("Version 2 scores in shadow.")).to_be_visible()
        table = loans(seed=2).assign(age=lambda frame: frame.age + 30, id=range(600))
        ok(model.post("classify", table, key="id"))
        outcomes = pd.DataFrame({"key": table.id, "outcome": table.defaulted})
        eventually(lambda: model.post("outcomes", outcomes).json().get("matched") == 600)
        button(page, "Refresh").click()
        expect(labelled(page, "Drift").get_by_role("row", name="age")).to_contain_text("large")
        aucs = [f"{own['auc']:.3f}" for own in ok(model.get("performance"))["versions"]]
        expect(labelled(page, "Performance")).to_contain_text(aucs[0])
        expect(labelled(page, "Challenger")).to_contain_text(f"AUC on 600 outcomes{''.join(aucs)}")
        labelled(page, "Key").fill("7")
        button(page, "Look up").click()
        expect(labelled(page, "Predictions")).to_contain_text(f"age: {table.age[7]}")
        button(page, "Promote version 2").click()
        confirm(page, "Promote")
        expect(page.get_by_text("Version 2, live")).to_be_visible()


def test_each_phrase_that_the_console_rewords_is_one_of_the_servers():
    trees = (ast.parse(path.read_text("utf-8")) for path in STATIC.parents[1].rglob("*.py"))
    messages = "\n".join(str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    phrases = re.findall(r'\[\s*"(.+?)",', (STATIC / "wording.js").read_text("utf-8"))
    assert len(phrases) > 20
    assert [phrase for phrase in phrases if phrase not in messages] == []
