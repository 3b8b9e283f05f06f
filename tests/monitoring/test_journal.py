"""Predictions by key, outcomes, performance, retraining, pruning and erasing."""

import json
import os
from datetime import timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import logitd
from tests.support.alerts import assert_fired, scrape
from tests.support.data import LOAN, by_term, loans
from tests.support.http import Endpoint, ok, problem, to_records
from tests.support.operating import QUICK_STOP
from tests.support.server import Server, run_logitd
from tests.wide.support import matrix, messages


def keyed(rows, seed, prefix="k", **options):
    return loans(rows, seed, **options).assign(id=[f"{prefix}{row}" for row in range(rows)])


def outcomes_of(table, target="defaulted"):
    return pd.DataFrame({"key": table.id, "outcome": table[target]})


def command(server, *arguments):
    done = run_logitd(*arguments, env={"LOGITD_STORE": server.store, "LOGITD_JOURNAL": server.env["LOGITD_JOURNAL"]})
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_key_shows_what_it_was_answered_by_every_way(model, journalled):
    body = {"features": LOAN | {"id": 7}, "threshold": 0.1}
    reply = model.client.post(f"{model.path}/classify?key=id", json=body, headers={"X-Request-Id": "first"})
    ok(
        model.post(
            "predict_proba",
            b"id,age,income,region,owner\n007,1,2,west,no\n7,30,40,west,no\n8,x,1,west,no\n",
            key="id",
            on_error="null",
        )
    )
    split = {"columns": ["id", *LOAN], "data": [["7", *LOAN.values()]]}
    ok(model.post("invocations", {"dataframe_split": split, "params": {"key": "id"}}))
    first, second, _ = ok(model.get("predictions", key=7))["predictions"]
    assert first.items() >= {"request_id": "first", "version": 1, "threshold": 0.1, "features": LOAN}.items()
    assert (first["probability"], first["label"]) == (ok(reply)["probability"], ok(reply)["label"])
    assert second["features"]["age"] == 30
    assert [len(ok(model.get("predictions", key=key))["predictions"]) for key in ("007", 8)] == [1, 0]
    assert "absent" in problem(model.post("classify", {"features": LOAN}, key="id"))["detail"]
    assert model.client.get(f"{model.path}/predictions?key=7", headers={"Authorization": ""}).status_code == 401
    query = f"select count(*), max(features.age) from '{journalled.journal}/predictions/*/*/*.parquet' where model = ?"
    assert duckdb.execute(query, [model.name]).fetchall() == [(4, 41)]
    assert "age=41" in command(journalled, "predictions", 7, "-m", model.name)


def test_outcomes_are_joined_once_and_can_be_corrected(model, journalled):
    table = keyed(1000, seed=1)
    scores, events = np.array(model.probabilities(table, key="id")), table.defaulted == "yes"
    sent = outcomes_of(table[:600])
    sent.loc[600] = ["nobody", "no"]
    assert (
        ok(model.post("outcomes", sent)).items()
        >= {"matched": 600, "unmatched": 1, "unmatched_keys": ["nobody"]}.items()
    )
    files, before = set(journalled.journal.rglob("outcomes/**/*.parquet")), ok(model.get("performance"))
    assert ok(model.post("outcomes", {"rows": to_records(sent)}))["matched"] == 600
    assert (set(journalled.journal.rglob("outcomes/**/*.parquet")), ok(model.get("performance"))) == (files, before)
    (found,) = before["versions"]
    assert (found["rows"], found["unlabelled_share"], found["periods"][0]["rows"]) == (600, 0.4, 600)
    assert [found["auc"], found["log_loss"]] == pytest.approx(
        [measure(events[:600], scores[:600]) for measure in (roc_auc_score, log_loss)]
    )
    model.probabilities(table[:600].assign(age=20), key="id")
    flipped = outcomes_of(table[:600]).assign(outcome=np.where(events[:600], "NO", "Yes"))
    assert ok(model.post("outcomes", flipped))["corrected"] == 600
    assert ok(model.get("performance"))["versions"][0]["auc"] == pytest.approx(1 - found["auc"])
    assert [own["outcome"] is None for own in ok(model.get("predictions", key="k5"))["predictions"]] == [False, True]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (b"key,outcome\nk0,maybe\n", "'maybe'"),
        (b"key,outcome\nk0,no\nk0,yes\n", "both"),
        (b"id,y\nk0,no\n", "key and outcome"),
    ],
)
def test_bad_outcomes_change_nothing(model, body, why):
    model.probabilities(keyed(5, seed=1), key="id")
    assert why in problem(model.post("outcomes", body))["detail"]
    assert ok(model.get("performance"))["versions"][0]["rows"] == 0
    assert problem(model.post("train", b"", source="journal"))["code"] == "no_outcomes"


def test_a_retrain_on_the_journal_is_that_on_its_rows(journalled):
    first = messages(seed=1).assign(id=np.arange(1500), w=2, tags=[["a"], ["b", "c"], []] * 500, day="2025-03-01")
    later = first.assign(**messages(seed=2), day=["2025-03-02", "2025-03-03"] * 750)
    options = {"target": "spam", "text": "message", "tags": "tags", "dates": "day", "l2": 2}
    with logitd.Client(journalled.url, model="spam", trust_env=False) as client:
        client.train(first.assign(day=later.day), weights="w", **options)
        client.predict_proba(later, key="id")
        client.outcomes(outcomes_of(later, "spam"))
        assert client.predictions(1)[0]["features"]["tags"] == ["b", "c"]
        assert by_term(client.train(source="journal")) == pytest.approx(
            by_term(logitd.train(later.drop(columns="w"), **options).report), abs=1e-6
        )


def test_sparse_rows_are_kept(journalled):
    with logitd.Client(journalled.url, model="sparse", trust_env=False) as client:
        client.train(*matrix(), l2=1)
        client.predict_proba({"id": "a", "x": (row := {"indices": [3], "values": [0.5]})}, key="id")
        assert client.predictions("a")[0]["features"] == {"x": row}


def moved_back(journal, days):
    """Make all that the journal holds so many days older."""
    for path in list(journal.rglob("*.parquet")):
        rows = pl.read_parquet(path, hive_partitioning=False).with_columns(pl.col("time") - timedelta(days))
        (folder := path.parent.with_name(f"day={rows['time'][0].date()}")).mkdir(exist_ok=True)
        path.unlink()
        rows.write_parquet(folder / path.name)


def test_a_quarter(tmp_path):
    server = Server(tmp_path / "store", env={"LOGITD_JOURNAL": (journal := tmp_path / "journal"), **QUICK_STOP})
    # In February a supplier begins to send incomes in another unit, and keeps to it.
    january, february, march = (keyed(3000, seed, prefix) for seed, prefix in enumerate("jfm", start=1))
    february, march = (own.assign(income=own.income * 12) for own in (february, march))
    with server:
        (model := Endpoint(server.client, "loans")).train(loans(3000), target="defaulted")
        start = scrape(server.client)
        model.probabilities(january, key="id")
        assert_fired(tmp_path, start, scrape(server.client), [])
    moved_back(journal, 31)
    with server:
        model = Endpoint(server.client, "loans")
        ok(model.post("classify", february, key="id"))
        assert_fired(tmp_path, start, scrape(server.client), ["LogitdFeatureDrifted", "LogitdScoresDrifted"])
        assert ok(model.get("traffic"))["drift"]["drifted"] == ["income"]
    moved_back(journal, 31)
    with server:
        model = Endpoint(server.client, "loans")
        assert ok(model.post("outcomes", outcomes_of(pd.concat([january, february]))))["matched"] == 6000
        good, bad = (own["observed_to_expected"] for own in ok(model.get("performance"))["versions"][0]["periods"])
        assert (good, bad > 10) == (pytest.approx(1, abs=0.06), True)
        for left in (half_written := journal / "predictions" / ".a.tmp", strangers := journal / ".b.tmp"):
            left.touch()
            os.utime(left, (0, 0))
        assert "3,000 predictions" in command(server, "prune", "--older-than", 45)
        assert (half_written.exists(), strangers.exists()) == (False, True)
        assert problem(model.post("train", b"", source="journal"), 409)["version"] == 2
        ok(server.client.put(f"{model.path}/release", json={"challenger": {"version": 2, "share": 0}}))
        assert ok(model.post("classify", march, key="id"))["version"] == 1
        outcomes_of(march).to_csv(tmp_path / "march.csv", index=False)
        assert ok(model.get("traffic"))["challenger"]["drift"]["drifted"] == []
        ok(model.get("predictions", key="m0"))
        assert "3,000 matched" in command(server, "outcomes", tmp_path / "march.csv", "-m", "loans")
        (duel,) = json.loads(command(server, "performance", "-m", "loans", "--json"))["challenges"]
        assert (duel["versions"], duel["rows"], duel["log_loss"][1] < duel["log_loss"][0] / 3) == ([1, 2], 3000, True)
        assert ok(server.client.put(f"{model.path}/release", json={"version": 2}))["challenger"] is None


def test_an_erased_key_stays_erased_while_the_server_writes_on(model, journalled):
    table = keyed(20, seed=1, prefix=model.name)
    model.probabilities(table, key="id")
    ok(model.post("outcomes", outcomes_of(table)))
    assert "Deleted 1 prediction" in command(journalled, "erase", table.id[3])
    model.probabilities(table[:2], key="id")
    assert [ok(model.get("performance"))["versions"][0][key] for key in ("scored_rows", "rows")] == [21, 19]
    assert all(
        table.id[3] not in pl.read_parquet(path, hive_partitioning=False)["key"]
        for path in journalled.journal.rglob("*.parquet")
    )


def test_outcomes_keep_their_meaning_when_the_classes_change(model):
    table = keyed(2000, seed=1)
    model.probabilities(table, key="id")
    ok(model.post("outcomes", outcomes_of(table)))
    before = ok(model.get("performance"))
    expected = by_term(model.train(table.drop(columns="id"), positive="no", promote=True))
    assert ok(model.post("outcomes", outcomes_of(table)))["corrected"] == 0
    assert ok(model.get("performance")) == before
    assert ok(model.get("predictions", key="k0"))["predictions"][0]["outcome"] == table.defaulted[0]
    assert by_term(model.train(b"", source="journal")) == pytest.approx(expected)
    model.train(loans().rename(columns={"defaulted": "churned"}), target="churned", promote=True)
    assert problem(model.post("train", b"", source="journal"))["code"] == "no_outcomes"


def test_an_outcome_goes_to_the_decision_and_not_to_a_later_look(model):
    model.train(loans(2000, seed=1), promote=False)
    ok(model.post("invocations", {"inputs": {name: [cell] for name, cell in (LOAN | {"id": 5}).items()}}, key="id"))
    for route, query in (("explain", {}), ("classify", {"version": 2})):
        ok(model.post(route, {"features": LOAN | {"id": 5}}, key="id", **query))
    ok(model.post("outcomes", b"key,outcome\n5,yes\n"))
    assert [own["outcome"] for own in ok(model.get("predictions", key=5))["predictions"]] == ["yes", None, None]


def test_erasing_from_a_mistyped_journal_is_no_success(tmp_path):
    done = run_logitd("erase", 7, env={"LOGITD_JOURNAL": tmp_path / "jurnal"})
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
