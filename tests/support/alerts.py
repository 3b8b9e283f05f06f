"""Runs the shipped alert rules in promtool, on what a server really exposed."""

import json
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import program
from tests.support.server import ROOT


def scrape(client):
    """Return each series of /metrics, as PromQL spells it, with its value."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        f"{own.name}{{{','.join(f'{name}={json.dumps(value)}' for name, value in own.labels.items())}}}": own.value
        for family in families
        for own in family.samples
    }


def assert_fired(folder, before, after, alerts):
    """Hold one scrape for 5 minutes and the next for 20. Just these alerts must fire at some time."""
    series = [
        {"series": name, "values": f"{f'{before[name]}x4' if name in before else '_x5'} {value}x20"}
        for name, value in after.items()
    ]
    check = {
        "expr": 'group by (alertname) (max_over_time(ALERTS{alertstate="firing"}[25m]))',
        "eval_time": "24m",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
    }
    tests = {
        "rule_files": [str(ROOT / "deploy/alerts.yml")],
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [check]}],
    }
    (folder / "rules.json").write_text(json.dumps(tests))
    done = subprocess.run([program("promtool"), "test", "rules", folder / "rules.json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
