"""A retrained model goes live at once, unless that would hurt today's callers."""

import numpy as np
import pytest

from tests.support.data import LOAN, features, loans, with_gaps
from tests.support.http import ok, problem

FRAME = loans()
HARMFUL = {
    "target": (FRAME.rename(columns={"defaulted": "late"}), {"target": "late"}, "late"),
    "labels": (FRAME.assign(defaulted=(FRAME.defaulted == "yes").astype(int)), {}, "classes"),
    "positive class": (FRAME, {"positive": "no"}, "positive"),
    "feature added": (FRAME.assign(debt=np.arange(600.0) % 37), {}, "debt"),
    "feature removed": (FRAME.drop(columns="owner"), {}, "owner"),
    "order": (FRAME[["income", "age", "region", "owner", "defaulted"]], {}, "order"),
    "type": (FRAME.assign(age=np.where(FRAME.age > 45, "old", "young")), {}, "age"),
    "auc": (FRAME.assign(defaulted=np.random.default_rng(0).permutation(FRAME.defaulted)), {}, "AUC"),
}


@pytest.fixture
def live(endpoint):
    endpoint.train(FRAME, target="defaulted")
    return endpoint


def served(endpoint, **query):
    return ok(endpoint.post("classify", {"features": LOAN}, **query))


def test_a_like_version_serves_the_next_request(live):
    for version in (2, 3, 4):
        report = live.train(loans(seed=version))
        assert (report["version"], report["live"], served(live)["version"]) == (version, True, version)


@pytest.mark.parametrize("change", HARMFUL)
def test_a_harmful_version_is_stored_but_held(live, change):
    frame, options, reason = HARMFUL[change]
    before = served(live)
    held = problem(live.post("train", frame, **options), 409)

    assert (held["code"], held["version"]) == ("held", 2)
    assert all(words in held["detail"] for words in (reason, "promote=true", "name"))
    assert held["report"]["live"] is False
    assert held["report"]["coefficients"] == ok(live.get("report", version=2))["coefficients"]
    assert served(live) == before


def test_promote_true_releases_a_harmful_version(live):
    assert live.train(FRAME, positive="no", promote=True)["live"] is True
    assert served(live)["positive_class"] == "no"


def test_promote_false_stores_a_version_without_releasing_it(live):
    assert live.train(loans(seed=1), promote=False)["live"] is False
    assert (served(live)["version"], served(live, version=2)["version"]) == (1, 2)


def test_a_fall_in_auc_within_chance_is_released(live):
    report = live.train(loans(50, seed=4))
    assert report["validation"]["auc"] < ok(live.get("report", version=1))["validation"]["auc"] - 0.05
    assert report["live"] is True


def test_a_numeric_threshold_is_inherited_unless_the_event_rate_has_moved(endpoint):
    endpoint.train(FRAME, target="defaulted", threshold=0.3)
    assert endpoint.train(loans(seed=1))["threshold"] == 0.3
    rarer = loans(2000, shift=-2.5)
    assert "event rate" in problem(endpoint.post("train", rarer), 409)["detail"]
    assert endpoint.train(rarer, threshold=0.1)["live"] is True


def test_a_policy_is_inherited_and_tuned_afresh(endpoint):
    first = endpoint.train(FRAME, target="defaulted", threshold="recall:0.9")
    second = endpoint.train(loans(2000, shift=-2.5))
    assert (second["live"], second["threshold_policy"]) == (True, "recall:0.9")
    assert second["threshold"] < first["threshold"] / 2


def test_the_positive_class_and_nullable_features_are_inherited(endpoint):
    frame = FRAME.assign(defaulted=FRAME.defaulted.map({"yes": "bad", "no": "good"}))
    endpoint.train(with_gaps(frame, income=3), target="defaulted", positive="bad")
    report = endpoint.train(frame)
    assert report["positive_class"] == "bad"
    assert [name for name, feature in features(report).items() if feature["nullable"]] == ["income"]


def test_a_version_with_another_target_inherits_nothing(endpoint):
    endpoint.train(with_gaps(FRAME, income=3), target="defaulted", threshold=0.3)
    report = endpoint.train(FRAME.rename(columns={"defaulted": "late"}), target="late", promote=True)
    assert (report["threshold"], features(report)["income"]["nullable"]) == (0.5, False)
