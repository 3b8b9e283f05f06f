"""Words, tags, dates and categories of many levels."""

import io

import numpy as np
import pandas as pd
import pytest

import logitd
from logitd.errors import InvalidInputError
from logitd.features.words import words
from tests.support.data import by_term, draw, features, warnings
from tests.support.http import Endpoint, ok, problem, to_records
from tests.wide.support import messages, visits


@pytest.fixture(scope="module")
def spam(client):
    endpoint = Endpoint(client)
    endpoint.train(messages(), target="spam", text="message")
    return endpoint


def test_free_text_is_offered_its_option():
    assert "list it in text" in warnings(logitd.train(messages(), target="spam").report)["free_text"]["message"]


def test_the_report_and_explain_name_the_words(spam):
    report = ok(spam.get("report"))
    terms = [row["term"] for row in report["strongest"][0]["terms"]]
    assert ({*terms[:2]}, terms[-1]) == ({"prize", "click here"}, "meeting")
    assert report["validation"]["auc"] > 0.85
    assert "message[prize]" in by_term(report)
    explained = ok(spam.post("explain", {"features": {"message": "A PRIZE, never seen!", "length": 0}}))
    assert [own["term"] for own in explained["terms"]] == ["prize"]
    assert explained["reasons"][0] == "message"
    assert explained["baseline"] + sum(explained["contributions"].values()) == pytest.approx(explained["log_odds"])


def test_a_row_gets_the_same_bits_by_every_way(spam):
    table = messages(3000, seed=1).drop(columns="spam")
    table.loc[0, "message"] = None
    batch = ok(spam.post("predict_proba", table))["probabilities"]
    assert spam.probabilities(table[:40]) == batch[:40]
    assert [ok(spam.post("predict_proba", {"features": row}))["probability"] for row in to_records(table[:5])] == batch[
        :5
    ]
    assert (
        ok(spam.post("invocations", {"dataframe_records": to_records(table[:5])}, predict_method="predict_proba"))[
            "predictions"
        ][3][1]
        == batch[3]
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Win $5, NOW!", ["win", "$", "5", "now", "!"]),
        ("Win $5, NOW! é", ["win", "$", "5", "now", "!", "é"]),
        ("Don't", ["dont"]),
        ("Don’t", ["dont"]),
        ("Große Straße", ["grosse", "strasse"]),
        ("免费iPhone奖品", ["免", "费", "iphone", "奖", "品"]),
        ("मुफ़्त इनाम", ["मुफ़्त", "इनाम"]),
        ("БЕСПЛАТНО 🎁", ["бесплатно", "🎁"]),
    ],
)
def test_words_in_any_script(text, expected):
    assert words(text) == expected


def test_drift_sees_other_text_and_not_new_text(spam):
    new = messages(2000, seed=2)
    found = ok(spam.post("evaluate", new))["drift"]
    assert (found["drifted"], found["score"]["level"]) == ([], "none")
    assert ok(spam.post("evaluate", new.assign(message=new.message.str.replace("w", "v"))))["drift"]["drifted"] == [
        "message"
    ]


def test_exports_hold_every_term_or_refuse(spam, endpoint):
    for form in ("sql", "onnx"):
        assert "cannot hold text" in problem(spam.get("export", format=form))["detail"]
    listed = pd.read_csv(io.BytesIO(spam.get("export", format="csv").content))
    assert (listed.feature == "message").sum() == features(ok(spam.get()))["message"]["terms"]
    assert ok(endpoint.post("versions", spam.get("export").content), 201)["validation"]["scheme"] == "cv"
    assert endpoint.probabilities(messages(20)) == spam.probabilities(messages(20))


def test_a_retrain_and_a_recalibration_pass_the_gate(endpoint):
    endpoint.train(messages(), target="spam", text="message")
    report = endpoint.train(messages(seed=1))
    assert "text" in report["inherited"]
    assert report["comparison"]["auc"]["live"] == pytest.approx(report["validation"]["auc"], abs=0.03)
    later = messages(seed=2)
    ok(endpoint.post("recalibrate", later, slope=True), 201)
    assert np.mean(endpoint.probabilities(later)) == pytest.approx(later.spam.mean())
    assert problem(endpoint.post("train", later.assign(spam=1 - later.spam)), 409)["code"] == "held"


@pytest.mark.parametrize("options", [{"terms": "auto"}, {"time": "day"}, {"groups": "day", "by": "day"}, {"l1": 0.5}])
def test_text_goes_with_other_options(options):
    table = messages().assign(day=np.arange(1500) // 50)
    assert logitd.train(table, target="spam", text="message", **options).report["validation"]["auc"] > 0.8


def test_limits_and_clashes_are_refused(spam, monkeypatch):
    assert "1,000,000 characters" in problem(spam.post("classify", {"features": ["a " * 600_000, 0]}))["detail"]
    with pytest.raises(InvalidInputError, match="scorecard cannot be used with text"):
        logitd.train(messages(), target="spam", text="message", scorecard=True)
    monkeypatch.setenv("LOGITD_MAX_VOCABULARY", "100")
    with pytest.raises(InvalidInputError, match="LOGITD_MAX_VOCABULARY"):
        logitd.train(messages(), target="spam", text="message")


def test_tags_in_every_spelling_give_one_model(server, endpoint, tmp_path):
    random = np.random.default_rng(0)
    lists = [
        random.choice(["red", "big box", "new", "old"], random.integers(4), replace=False).tolist() for _ in range(800)
    ]
    table = pd.DataFrame({"labels": lists, "y": draw(random, [2.0 * ("big box" in own) - 1 for own in lists])})
    table.to_parquet(tmp_path / "lists.parquet")
    table.to_csv(tmp_path / "brackets.csv", index=False)
    expected = by_term(logitd.train(table, tags="labels", l2=1).report)
    assert max(expected, key=expected.get) == "labels[big box]"
    for data in (
        tmp_path / "lists.parquet",
        tmp_path / "brackets.csv",
        table.assign(labels=table.labels.str.join("; ").str.upper()),
    ):
        assert by_term(logitd.train(data, tags="labels", l2=1).report) == pytest.approx(expected)
    with logitd.Client(server.url, model=endpoint.name, trust_env=False) as client:
        assert by_term(client.train(table, tags="labels", l2=1)) == pytest.approx(expected)
    assert by_term(endpoint.train({"rows": table.to_dict("records")}, tags="labels", l2=1)) == pytest.approx(expected)
    found = ok(
        endpoint.post(
            "predict_proba", {"instances": [{"labels": own} for own in (["red", "new"], "new|red", [], None)]}
        )
    )
    assert found["probabilities"][::2] == pytest.approx(found["probabilities"][1::2])


def test_dates_give_weekday_month_and_hour(endpoint):
    random = np.random.default_rng(0)
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(0, 365 * 24, 4000), "h")
    y = draw(random, 1.5 * (times.dayofweek == 5) - 1.0 * (times.hour < 6))
    by_hand = pd.DataFrame({"d": times.dayofweek, "m": times.month, "h": times.hour, "y": y})
    expected = logitd.train(by_hand, categorical="d,m,h").predict_proba(by_hand[:50])
    report = endpoint.train(pd.DataFrame({"at": times.strftime("%d/%m/%Y %H:%M"), "y": y}), dates="at")
    assert report["features"] == [{"name": "at", "type": "date", "used": True, "nullable": False}]
    assert report["effects"][0]["p_value"] < 1e-9
    for spelling in ("%d/%m/%Y %H:%M", "%Y-%m-%dT%H:%M:00+09:00"):
        assert endpoint.probabilities(pd.DataFrame({"at": times[:50].strftime(spelling)})) == pytest.approx(expected)
    assert "not a date" in problem(endpoint.post("classify", {"features": ["soon"]}))["detail"]
    days = logitd.train(pd.DataFrame({"at": times.normalize(), "y": y}), dates="at")
    assert [own["feature"] for own in days.report["effects"]] == ["at.weekday", "at.month"]
    with pytest.raises(InvalidInputError, match="day and month"):
        days.predict_proba({"at": "03/04/2025"})


def test_a_named_category_keeps_every_level(endpoint):
    table = visits()
    report = endpoint.train(table, target="clicked", categorical="user_id")
    assert features(report)["user_id"]["terms"] == table.user_id.nunique()
    assert "pooled_levels" not in warnings(report)
    assert report["validation"]["auc"] > logitd.train(table, target="clicked").report["validation"]["auc"] + 0.02
    row = {"user_id": 10**9, "age": 40, "device": "desk"}
    assert "unseen_level" in warnings(ok(endpoint.post("classify", {"features": row})))
    problem(endpoint.post("classify", {"features": row}, strict=True))
    problem(endpoint.post("classify", {"features": row | {"user_id": None}}))
    for same in (table, visits(seed=1)):
        assert ok(endpoint.post("evaluate", same))["drift"]["drifted"] == []
    assert ok(endpoint.post("evaluate", table.assign(user_id=-table.user_id)))["drift"]["drifted"] == ["user_id"]


def test_copies_of_a_row_do_not_validate_noise():
    table = messages().assign(spam=np.arange(1500) % 2, copies=3)
    assert logitd.train(table, target="spam", text="message", weights="copies").report["validation"]["auc"] < 0.56


def test_a_retrain_that_has_lost_its_terms_is_held(endpoint):
    endpoint.train(table := visits(), target="clicked", categorical="user_id")
    assert "knows" in problem(endpoint.post("train", table.assign(user_id=-table.user_id)), 409)["detail"]


def test_a_tag_that_gives_the_outcome_away_is_named():
    table = messages().assign(labels=lambda own: np.where(own.spam, "junk", "fine"))
    assert warnings(logitd.train(table, target="spam", tags="labels").report)["leakage"]["columns"] == ["labels"]


def test_a_model_of_one_text_takes_plain_strings():
    model = logitd.train(messages(), target="spam", features="message", text="message")
    expected = model.predict_proba({"message": ["a prize", "a meeting"]}).tolist()
    assert model.predict_proba(["a prize", "a meeting"]).tolist() == expected
    assert model.predict_proba(pd.Series(["a prize", "a meeting"])).tolist() == expected


def test_a_level_that_is_too_long_is_refused_in_a_lone_row_too():
    frame = pd.DataFrame({"id": [f"u{row % 1200}" for row in range(6000)], "y": np.arange(6000) % 7 == 0})
    model, row = logitd.train(frame, categorical="id", l2=1, validation="none"), {"id": "u7" + " " * 1_000_000}
    for rows in (row, [row]):
        with pytest.raises(logitd.InvalidInputError, match="over the limit"):
            model.predict_proba(rows)
