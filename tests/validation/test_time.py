"""Validation that never trains on the future."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import logitd
from logitd.errors import InvalidInputError
from tests.support.data import draw


def months(rows=3000, turns=False, seed=0):
    """Two years of rows in no order. If the relation turns, the effect of `a` swings to and fro as `rate` climbs."""
    random = np.random.default_rng(seed)
    day = random.integers(0, 730, rows)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc")).assign(rate=day / 100)
    log_odds = 3 * table.a * (np.cos(day / 60) if turns else 1)
    return table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), y=draw(random, log_odds))


def validation(table, **options):
    return logitd.train(table, target="y", time="day", **options).report["validation"]


def test_a_relation_that_turns_looks_fine_under_cv_and_bad_under_time():
    table = months(turns=True)
    assert validation(table, terms="auto", validation="cv")["auc"] > 0.8
    by_time = validation(table, terms="auto")
    assert by_time["scheme"] == "time"
    assert by_time["auc"] < 0.6
    assert validation(months(), terms="auto")["auc"] > 0.8


@pytest.mark.parametrize("options", [{}, {"l2": "auto", "threshold": "f1"}, {"terms": "auto"}])
def test_later_outcomes_change_no_earlier_period(options):
    table = months()
    before = validation(table, **options)
    last = before["splits"][-1]
    after = validation(table.assign(y=table.y.where(table.day < last, 1 - table.y)), **options)
    earlier = [[own for own in found["periods"] if own["value"] < last[:7]] for found in (before, after)]
    assert len(earlier[0]) > 10
    assert earlier[0] == earlier[1]
    assert after["periods"][-1]["auc"] == pytest.approx(1 - before["periods"][-1]["auc"])


def test_a_period_is_scored_by_a_fit_to_all_before_its_stretch():
    table = months()
    found = validation(table)
    earlier = logitd.train(table[table.day < found["splits"][-1]].drop(columns="day"), target="y")
    december = table[table.day >= "2025-12-01"]
    assert found["periods"][-1]["value"] == "2025-12"
    assert found["periods"][-1]["auc"] == pytest.approx(roc_auc_score(december.y, earlier.predict_proba(december)))


SPELLINGS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%y",
    "%d %b %Y",
    "%B %d, %Y",
    "%Y%m%d",
    "%d%m%Y",
    "%Y-%m-%d 00:00+01:00",
    "%Y-%m-%dT%H:%M:%SZ",
    None,
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_periods(spelling, tmp_path):
    table = months(600)
    days = table.day.dt.strftime(spelling) if spelling else (table.day - pd.Timestamp("1899-12-30")).dt.days
    table.assign(day=days).to_csv(tmp_path / "table.csv", index=False)
    found, expected = (
        [(own["value"], own["rows"]) for own in validation(data)["periods"]] for data in (tmp_path / "table.csv", table)
    )
    assert found == expected


def test_dates_that_do_not_show_their_order_need_day_first():
    table = months(600)
    table = table[table.day.dt.day <= 12]
    spelt = table.assign(day=table.day.dt.strftime("%d/%m/%Y"))
    with pytest.raises(InvalidInputError, match="day_first=true"):
        validation(spelt)
    assert validation(spelt, day_first=True) == validation(table)


@pytest.mark.parametrize(
    ("cell", "message"), [("soon", "row 5.*'soon' is not a date"), (None, "every row needs a time")]
)
def test_a_cell_that_is_no_date_is_named(cell, message):
    table = months(200).astype({"day": str})
    table.loc[5, "day"] = cell
    with pytest.raises(InvalidInputError, match=message):
        validation(table)


def test_a_short_year_in_front_is_not_taken_for_a_day():
    table = months(600)
    with pytest.raises(InvalidInputError, match="begin with the year"):
        validation(table.assign(day=table.day.dt.strftime("%y/%m/%d")))


def test_evaluate_gives_periods():
    model, table = logitd.train(months(), target="y"), months(seed=1)
    periods = logitd.evaluate(model, table, time="day")["periods"]
    expected = table.groupby(table.day.dt.strftime("%Y-%m")).y.agg(["size", "sum"])
    assert [(own["value"], own["rows"], own["events"]) for own in periods] == list(expected.itertuples())
