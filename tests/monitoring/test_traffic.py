"""Counts of live traffic, and the metrics made of them."""

import json
import re
import subprocess

import pytest

from tests.support.alerts import assert_fired, scrape
from tests.support.data import LOAN, loans, with_gaps
from tests.support.http import Endpoint, ok, problem, to_records
from tests.support.operating import QUICK_STOP, connections, metric
from tests.support.processes import eventually, program
from tests.support.server import ROOT, Server
from tests.wide.support import messages


def test_traffic_is_evaluates_drift_through_every_protocol(endpoint):
    endpoint.train(loans(2000), target="defaulted", nullable="age")
    table = with_gaps(loans(900, seed=1), age=90).drop(columns="defaulted").assign(income=lambda own: own.income * 30)
    table.loc[100:144, "region"] = "moon"
    rows = to_records(table)
    for row in rows[:20]:
        ok(endpoint.post("classify", {"features": row}))
    ok(endpoint.post("invocations", {"dataframe_records": rows[20:300]}))
    ok(endpoint.client.post(f"/v1{endpoint.path}:predict", json={"instances": rows[300:500]}))
    ok(endpoint.post("predict_proba", table[500:]))
    problem(endpoint.post("predict_proba", table.assign(age="old")))
    found, expected = ok(endpoint.get("traffic")), ok(endpoint.post("evaluate", table))["drift"]
    by_name = {own["feature"]: own for own in found["features"]}
    assert (found["rows"], by_name["age"]["null_share"], by_name["region"]["unseen_share"]) == (900, 0.1, 0.05)
    assert by_name["income"]["out_of_range_share"] > 0.9
    assert found["drift"]["drifted"] == expected["drifted"] == ["age", "income", "region"]
    assert [own["psi"] for own in found["drift"]["features"]] == pytest.approx(
        [own["psi"] for own in expected["features"]]
    )


def test_text_and_uploaded_models_have_traffic(client):
    spam, bare = Endpoint(client), Endpoint(client)
    spam.train(messages(), target="spam", text="message")
    spam.probabilities(messages(300).assign(message=None))
    found = ok(spam.get("traffic"))
    assert (found["drift"]["drifted"], found["features"][0]["null_share"]) == (["message"], 1)
    ok(bare.post("versions", {"intercept": 0, "coefficients": {"x": 1}}), 201)
    ok(bare.post("classify", {"features": [1]}))
    assert [ok(bare.get("traffic"))[key] for key in ("rows", "drift")] == [1, None]


def test_workers_add_up_and_the_window_moves_on(tmp_path):
    with (
        Server(tmp_path, "--workers", 2, env={"LOGITD_TRAFFIC_WINDOW": 6, **QUICK_STOP}) as server,
        connections(server, 4) as clients,
    ):
        (endpoint := Endpoint(server.client)).train(loans(), target="defaulted")
        for client in clients:
            ok(client.post(f"{endpoint.path}/classify", json={"instances": [LOAN] * 5}))
        eventually(lambda: ok(endpoint.get("traffic"))["rows"] == 20)
        eventually(lambda: ok(endpoint.get("traffic"))["rows"] == 0)


def test_without_a_journal_nothing_is_kept(scorer):
    ok(scorer.post("classify", {"features": LOAN | {"id": 1}}, key="id"))
    assert problem(scorer.get("predictions", key=1), 409)["code"] == "no_journal"


def test_the_first_incident_fires_its_alert(tmp_path):
    with Server(tmp_path / "store", env=QUICK_STOP) as server:
        (endpoint := Endpoint(server.client)).train(loans(2000), target="defaulted", nullable="owner")
        start = scrape(server.client)
        assert start[f'logitd_rows_total{{model="{endpoint.name}",version="1"}}'] == 0
        endpoint.probabilities(loans(60, seed=1))
        assert_fired(tmp_path, start, scrape(server.client), [])
        endpoint.probabilities(loans(400, seed=2).assign(owner=None))
        assert metric(server.client, "null_share", feature="owner") == pytest.approx(400 / 460)
        endpoint.probabilities(loans(1, seed=2).loc[[0] * 39].assign(owner=None))
        endpoint.probabilities(loans(200, seed=3).assign(owner=None))
        exposed = scrape(server.client)
        del exposed[f'logitd_score_drift_psi{{model="{endpoint.name}"}}']
        assert_fired(tmp_path, start, exposed, ["LogitdFeatureDrifted", "LogitdFeatureTurnedNull"])
        text = server.client.get("/metrics").text
    used = re.findall(
        r"logitd_\w+", (ROOT / "deploy/alerts.yml").read_text() + (ROOT / "deploy/dashboard.json").read_text()
    )
    assert [name for name in used if name not in text] == []
    assert subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True).returncode == 0


def test_the_dashboards_queries_are_promql(tmp_path):
    panels = json.loads((ROOT / "deploy/dashboard.json").read_text())["panels"]
    rules = [
        {"record": f"panel{own['id']}", "expr": own["targets"][0]["expr"].replace("$__rate_interval", "5m")}
        for own in panels
    ]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    assert subprocess.run([program("promtool"), "check", "rules", tmp_path / "rules.json"]).returncode == 0
