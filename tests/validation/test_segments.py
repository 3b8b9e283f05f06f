"""Quality for each value of a column, and aggregated rows."""

import numpy as np
import pytest
from sklearn import metrics

import logitd
from logitd.errors import InvalidInputError
from tests.support.data import features, loans, warnings
from tests.support.http import ok


def with_branches(rows, seed=0):
    branches = np.random.default_rng(seed).choice(["hill", "port", "town"], rows).astype(object)
    branches[:6] = "kiosk"
    return loans(rows, seed).assign(branch=branches)


def test_segments_match_scikit_learn(scorer):
    table = with_branches(1500, seed=3)
    found = ok(scorer.post("evaluate", table, by="branch,region", threshold=0.4))
    table = table.assign(p=scorer.probabilities(table), y=table.defaulted == "yes")
    assert len(found["segments"]) == 7
    for segment in (own for own in found["segments"] if not own["too_small"]):
        rows = table[table[segment["column"]] == segment["value"]]
        expected = {
            "rows": len(rows),
            "events": rows.y.sum(),
            "auc": metrics.roc_auc_score(rows.y, rows.p),
            "recall": metrics.recall_score(rows.y, rows.p > 0.4),
            "precision": metrics.precision_score(rows.y, rows.p > 0.4),
            "false_positive_rate": 1 - metrics.recall_score(~rows.y, rows.p <= 0.4),
            "positive_rate": (rows.p > 0.4).mean(),
            "observed_to_expected": rows.y.sum() / rows.p.sum(),
            "log_loss": metrics.log_loss(rows.y, rows.p),
            "brier": metrics.brier_score_loss(rows.y, rows.p),
        }
        assert {key: segment[key] for key in expected} == pytest.approx(expected)
        assert segment["recall_ci"][0] < segment["recall"] < segment["recall_ci"][1]
    assert "branch = kiosk" in warnings(found)["small_segment"]["message"]
    aucs = [own["auc"] for own in found["segments"] if own["column"] == "branch" and own["value"] != "kiosk"]
    gap = next(own for own in found["gaps"] if (own["column"], own["measure"]) == ("branch", "auc"))
    assert gap["gap"] == pytest.approx(np.ptp(aucs))


def test_by_changes_no_feature(endpoint):
    table = with_branches(800)
    report = endpoint.train(table, target="defaulted", ignore="branch", by="branch,region")
    assert list(features(report)) == ["age", "income", "region", "owner"]
    assert sum(own["rows"] for own in report["validation"]["segments"]) == 2 * len(table)
    assert "by" in endpoint.train(table)["inherited"]


def test_too_many_segments_are_refused():
    with pytest.raises(InvalidInputError, match="over 1,000 values"):
        logitd.train(loans(1500), target="defaulted", by="income")


def assert_alike(found, expected, path=""):
    if isinstance(expected, dict):
        for key in expected.keys() - {"seconds"}:
            assert_alike(found[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_alike(ours, theirs, path)
    else:
        assert found == (pytest.approx(expected, rel=1e-6, abs=1e-7) if isinstance(expected, float) else expected), path


@pytest.mark.parametrize("options", [{"successes": "y", "trials": "n"}, {"target": "share", "weights": "n"}])
def test_aggregated_rows_equal_the_expanded_table(options):
    table = loans(3000)
    expanded = table[["region", "owner"]].assign(age=table.age // 10, y=(table.defaulted == "yes").astype(int))
    counts = expanded.groupby(["region", "owner", "age"]).y.agg(y="sum", n="size").reset_index()
    if "weights" in options:
        counts = counts.assign(share=counts.y / counts.n).drop(columns="y")
    shared = {"by": "region", "threshold": "youden", "marginal_effects": True}
    model, whole = logitd.train(counts, **options, **shared), logitd.train(expanded, target="y", **shared)
    for key in ("coefficients", "fit", "validation", "effects", "marginal_effects", "threshold"):
        assert_alike(model.report[key], whole.report[key], key)
    assert model.report["data"]["fingerprint"] == whole.report["data"]["fingerprint"]
    found, expected = logitd.evaluate(model, counts), logitd.evaluate(whole, expanded)
    for key in ("auc", "auc_ci", "confusion", "calibration", "net_benefit"):
        assert_alike(found[key], expected[key], key)


@pytest.mark.parametrize(("successes", "trials"), [(4, 3), (-1, 3), (0.5, 3), (1, None)])
def test_impossible_counts_are_named(successes, trials):
    rows = [{"dose": dose, "dead": dose, "n": 6} for dose in range(6)] + [{"dose": 9, "dead": successes, "n": trials}]
    with pytest.raises(InvalidInputError, match="row 6"):
        logitd.train(rows, successes="dead", trials="n")


def test_the_fingerprint_follows_the_values_and_not_their_order_or_format(tmp_path):
    def fingerprint(data):
        return logitd.train(data, target="defaulted").report["data"]["fingerprint"]

    table = loans().round(2)
    table[::-1].to_csv(tmp_path / "reversed.csv", index=False)
    assert fingerprint(tmp_path / "reversed.csv") == fingerprint(table)
    assert fingerprint(table.assign(age=table.age + (table.index == 7))) != fingerprint(table)
