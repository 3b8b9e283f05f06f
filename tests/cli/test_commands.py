"""`evaluate`, `report` and `models`, and what all commands share."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest

import logitd
from tests.support.data import by_term
from tests.support.server import PATIENCE, environment, run_logitd
from tests.tables.forms import CLEAN, FORMATS, as_csv

LOGITD = [sys.executable, "-m", "logitd"]


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "loans.csv").write_bytes(as_csv(CLEAN))
    return path


def printed(*arguments):
    """Return the output of a command that must succeed, and show no progress in a pipe."""
    result = run_logitd(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_evaluate(store, model, table):
    auc = logitd.evaluate(model, CLEAN)["auc"]
    assert json.loads(printed("evaluate", table, "--store", store, "--json"))["auc"] == auc
    assert f"AUC {auc:.3g}" in printed("evaluate", table, "--store", store)


def test_report_shows_odds_ratios_validation_and_warnings(store):
    report, shown = logitd.load("default", store).report, printed("report", "--store", store)
    assert json.loads(printed("report", "--store", store, "--json")) == report
    (owner,) = (line.split() for line in shown.splitlines() if line.startswith("owner[yes]"))
    assert owner[1::3][:2] == [f"{by_term(report, key)['owner[yes]']:.4g}" for key in ("estimate", "odds_ratio")]
    assert f"AUC {report['validation']['auc']:.3g}" in shown
    assert "- date: " in shown


def test_models(store):
    assert printed("models", "--store", store).splitlines()[1].split()[:4] == ["default", "1", "1", "defaulted"]


def test_train_reads_a_workbook_from_standard_input_and_prints_no_escape_codes(tmp_path):
    body = FORMATS["xlsx with a title"](CLEAN.rename(columns={"age": "age\x1b[2J"}))
    command = [*LOGITD, "train", "-", "--target", "defaulted", "--store", tmp_path]
    result = subprocess.run(command, input=body, env=environment(), capture_output=True, timeout=PATIENCE)
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"from 150 rows" in result.stdout
    assert b"\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (["train", "loans.csv", "--target", "defalted"], 1, "did you mean 'defaulted'"),
        (["predict", "loans.csv", "--keep", "incme"], 1, "did you mean 'income'"),
        (["train", "loans.csv", "--targt", "defaulted"], 2, "--target"),
        (["predcit"], 2, "predict"),
        (["report", "--model", "absent"], 1, "absent"),
        (["predict", "."], 1, "Cannot read"),
    ],
)
def test_a_mistake_is_one_line(arguments, status, advice, store, table):
    result = run_logitd(*arguments, env={"LOGITD_STORE": store}, cwd=table.parent)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (status, "")
    assert advice in line


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="there are no pseudo-terminals")
def test_a_terminal_gets_a_progress_bar(store, table):
    screen, terminal = os.openpty()
    command = [*LOGITD, "predict", table, "-o", table.with_name("out.csv"), "--store", store]
    with subprocess.Popen(command, env=environment({"TERM": "xterm"}), stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux reports the other end's closing as an error
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert process.returncode == 0
    assert b"scoring" in shown
    assert b"100%" in shown


def test_help_loads_none_of_the_slow_libraries():
    result = run_logitd("train", "--help", env={"PYTHONPROFILEIMPORTTIME": 1})
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--skip-lines" in result.stdout
    assert loaded & {"typer", "numpy", "polars", "scipy", "fastapi", "rich", "pydantic_settings"} == {"typer"}
