"""A scorecard's table is the model."""

import io

import numpy as np
import pandas as pd
import pytest

import logitd
from tests.shaping.support import borrowers
from tests.support.data import draw, with_gaps
from tests.support.http import Endpoint, ok, problem, to_csv, to_records

FRAME = with_gaps(borrowers(), region=60, income=5, owner=3).replace({"east": "=east"})


@pytest.fixture(scope="module")
def card(client):
    endpoint = Endpoint(client)
    return endpoint, endpoint.train(
        FRAME, target="bad", scorecard="true", points="500,20,40", terms="bin(debt,0.3,0.6)"
    )


def bin_of(feature, cell):
    def holds(entry):
        if pd.isna(cell) or entry["bin"] == "missing":
            return pd.isna(cell) and entry["bin"] == "missing"
        if "levels" in entry:
            return cell in entry["levels"]
        return (entry["low"] is None or entry["low"] <= cell) and (entry["high"] is None or cell < entry["high"])

    (found,) = filter(holds, feature["bins"])
    return found


def test_the_served_score_is_the_one_that_the_points_give(card):
    endpoint, report = card
    table, rows = report["scorecard"], FRAME.head(600)
    points = table["base"] + sum(
        np.array([bin_of(own, cell)["points"] for cell in rows[own["feature"]]]) for own in table["features"]
    )
    explained = ok(endpoint.post("explain", {"instances": to_records(rows)}))["explanations"]
    assert [own["points"] for own in explained] == points.tolist()
    assert endpoint.probabilities(rows) == pytest.approx(1 / (1 + 20 * 2 ** ((points - 500) / 40)), rel=1e-12)
    reply = endpoint.client.post(f"{endpoint.path}/explain", content=to_csv(rows), headers={"Accept": "text/csv"})
    as_table = pd.read_csv(io.BytesIO(reply.content))
    assert as_table.points.tolist() == points.tolist()
    assert as_table.reason1.fillna("").tolist() == ["".join(own["reasons"][:1]) for own in explained]


def test_an_unseen_level_gets_its_stated_points(card):
    endpoint, report = card
    region = next(own for own in report["scorecard"]["features"] if own["feature"] == "region")
    rows = to_records(FRAME[100:101].assign(region="west")) + to_records(FRAME[100:101].assign(region="moon"))
    west, moon = (own["points"] for own in ok(endpoint.post("explain", {"instances": rows}))["explanations"])
    assert moon - west == region["unseen_points"] - bin_of(region, "west")["points"]


def test_bins_have_a_sensible_size_and_their_counts_woe_and_iv(card):
    for feature in card[1]["scorecard"]["features"]:
        labels = FRAME[feature["feature"]].map(lambda cell, own=feature: bin_of(own, cell)["bin"])
        counts = pd.crosstab(labels, FRAME.bad).loc[[own["bin"] for own in feature["bins"]]]
        assert [[own["rows"] - own["events"], own["events"]] for own in feature["bins"]] == counts.to_numpy().tolist()
        assert len(counts) <= 11 and counts.sum(axis=1).drop("missing", errors="ignore").min() >= 0.05 * len(FRAME)
        if counts.min(axis=None):
            shares = counts / counts.sum()
            woe = np.log(shares[0] / shares[1])
            assert [own["woe"] for own in feature["bins"]] == pytest.approx(woe.tolist())
            assert feature["iv"] == pytest.approx((shares[0] - shares[1]) @ woe)
    features = {own["feature"]: own["bins"] for own in card[1]["scorecard"]["features"]}
    assert [own["bin"] for own in features["debt"]] == ["(-inf, 0.3)", "[0.3, 0.6)", "[0.6, inf)"]
    assert len(features["age"]) > 6 > len(features["noise"]) and len(features["region"]) < 6


def test_it_beats_the_plain_fit_and_is_calibrated(card):
    validation, plain = card[1]["validation"], logitd.train(FRAME, target="bad").report["validation"]
    assert validation["auc"] > plain["auc"] + 0.04
    assert validation["calibration"]["slope"] == pytest.approx(1, abs=0.1)
    assert np.mean(card[0].probabilities(FRAME)) == pytest.approx(FRAME.bad.mean(), abs=0.003)


def test_the_table_as_csv(card, scorer):
    endpoint, report = card
    reply = endpoint.get("export", format="csv")
    table = pd.read_csv(io.BytesIO(reply.content))
    assert reply.headers["content-type"].startswith("text/csv") and not table.bin.str.startswith("=").any()
    expected = [entry["points"] for own in report["scorecard"]["features"] for entry in own["bins"]]
    assert table[table.bin != "unseen"].points.tolist() == [report["scorecard"]["base"], *expected]
    assert "scorecard=true" in problem(scorer.get("export", format="csv"))["detail"]


def test_an_edited_scorecard_claims_no_points(card, endpoint):
    document = ok(card[0].get("export"))
    document["coefficients"][-1]["estimate"] += 0.001
    ok(endpoint.post("versions", document), 201)
    assert "points" not in ok(endpoint.post("explain", {"features": to_records(FRAME)[100]}))


def test_a_rare_flag_keeps_its_bin_if_it_clearly_matters():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({name: random.random(10_000) < 0.03 for name in ("bankrupt", "idle")})
    frame = frame.assign(arrears=(random.random(10_000) < 0.02) * 1.0, age=random.normal(size=10_000))
    outcomes = draw(random, 3 * frame.bankrupt + 3 * frame.arrears - 3)
    report = logitd.train(frame, outcomes, scorecard=True).report
    bins = {feature["feature"]: len(feature["bins"]) for feature in report["scorecard"]["features"]}
    assert (bins["bankrupt"], bins["arrears"], bins["idle"]) == (2, 2, 1)
    assert [effect["p_value"] for effect in report["effects"]] == [None] * 4


def test_a_retrain_that_would_take_the_points_away_is_held(tmp_path):
    logitd.save(card := logitd.train(FRAME, target="bad", scorecard=True), store=tmp_path)
    with pytest.raises(logitd.HeldError, match="no points"):
        logitd.save(logitd.train(FRAME, like=card, terms="auto"), store=tmp_path)
