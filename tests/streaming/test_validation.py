"""Time, segments, offsets, counts, the bootstrap and recalibration, on rows that are not in memory."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import logitd
from tests.streaming.support import SMALL, assert_same, clicks, train, write_parts


@pytest.fixture(scope="module")
def dated():
    days = np.random.default_rng(1).integers(0, 365, 6000).tolist()
    spelt = [(date(2025, 1, 1) + timedelta(day)).strftime("%d/%m/%Y") for day in days]
    return clicks().with_columns(pl.Series("day", spelt), known=pl.col("items") / 50, visits=pl.col("visits") + 1)


@pytest.fixture(scope="module")
def files(dated, tmp_path_factory):
    return write_parts(dated.drop("items").iter_slices(1500), tmp_path_factory.mktemp("dated"), "parquet")


def test_time_segments_offset_and_counts(files, where):
    options = {"successes": "bought", "trials": "visits", "time": "day", "by": "member", "offset": "known"}
    found, expected = train(files, **where, **options), train(files, **options)
    assert_same(found, expected)
    assert found["data"] == expected["data"]
    for key in ("periods", "segments"):
        ours, theirs = (own["validation"][key] for own in (found, expected))
        assert [(own["value"], own["rows"]) for own in ours] == [(own["value"], own["rows"]) for own in theirs]
        assert [own["auc"] for own in ours] == pytest.approx([own["auc"] for own in theirs], abs=1e-3)


def test_the_bootstrap_and_marginal_effects(files, where):
    options = {"target": "bought", "validation": "bootstrap", "resamples": 10, "marginal_effects": True}
    found, expected = train(files, **where, **options), train(files, **options)
    assert found["validation"]["bootstrap"]["resamples"] == 10
    assert found["validation"]["auc"] == pytest.approx(expected["validation"]["auc"], abs=0.01)
    ours, theirs = ([own["estimate"] for own in report["marginal_effects"]] for report in (found, expected))
    assert ours == pytest.approx(theirs, rel=1e-5)


def test_recalibration_and_evaluation(dated, files, monkeypatch):
    model = logitd.train(dated[::2].drop("items"), target="bought")
    expected = logitd.recalibrate(model, files, slope=True).report
    periods = logitd.evaluate(model, dated, time="day")["periods"]
    monkeypatch.setenv("LOGITD_TRAIN_MEMORY", str(SMALL))
    assert_same(logitd.recalibrate(model, files, slope=True).report, expected)
    dated.write_csv(path := files.parent / "dated.csv")
    streamed = logitd.evaluate(model, path, time="day")["periods"]
    assert [own["auc"] for own in streamed] == pytest.approx([own["auc"] for own in periods], abs=1e-3)
