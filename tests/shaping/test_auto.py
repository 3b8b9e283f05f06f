"""`terms=auto` finds what is there, and nothing where nothing is."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import logitd
from tests.shaping.support import borrowers, curve, effects, log_odds, pairs, true_log_odds
from tests.support.data import draw, gaussian, warnings
from tests.support.http import ok, problem, to_records

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def learnt(*data, **options):
    return logitd.train(*data, **{"terms": "auto", "validation": "none"} | options)


def excess_loss(model, seed=9):
    """Return how much worse than the truth a model of `borrowers` is on new rows."""
    new = borrowers(20_000, seed)
    return log_loss(new.bad, model.predict_proba(new)) - log_loss(new.bad, expit(true_log_odds(new)))


def test_it_learns_the_curves_and_the_pair_over_http(endpoint):
    report = endpoint.train(frame := borrowers(), target="bad", terms="auto")
    assert pairs(report) == {frozenset({"debt", "owner"})}
    age = effects(report)["age"]
    assert curve(age, 22) - curve(age, 45) == pytest.approx((23 / 14) ** 2, abs=0.5)
    assert age["p_value"] < 1e-30 and effects(report)["noise"]["p_value"] > 0.01
    plain = logitd.train(frame, target="bad").report
    assert report["validation"]["auc"] > plain["validation"]["auc"] + 0.05
    assert (
        warnings(plain)["not_linear"]["columns"][0] == "age"
        and "terms=auto" in warnings(plain)["not_linear"]["message"]
    )
    assert not {"not_linear", "collinearity", "aliased", "separation"} & warnings(report).keys()
    assert report["fit"]["inference"] == "approximate"

    rows = to_records(frame.head(40).drop(columns="bad"))
    explained = ok(endpoint.post("explain", {"instances": rows}))["explanations"]
    for row, own, probability in zip(rows, explained, endpoint.probabilities(frame.head(40)), strict=True):
        assert own["baseline"] + sum(own["contributions"].values()) == pytest.approx(own["log_odds"], abs=1e-12)
        assert ok(endpoint.post("predict_proba", {"features": row}))["probability"] == probability == own["probability"]
        pushes = {name: share for name, share in own["contributions"].items() if ":" not in name}
        for name in ("debt", "owner"):
            pushes[name] += own["contributions"]["debt:owner"] / 2
        assert own["reasons"] == [name for name in sorted(pushes, key=pushes.get, reverse=True) if pushes[name] > 0][:4]


def test_it_comes_close_to_the_truth_and_pairs_0_keeps_it_additive():
    paired, additive = (learnt(borrowers(), target="bad", **own) for own in ({}, {"pairs": 0}))
    assert not additive.report["interactions"]
    assert excess_loss(paired) < 0.008 < excess_loss(additive)


def test_pairs_is_a_limit():
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 6))
    y = draw(random, X[:, 0] * X[:, 1] + 0.8 * X[:, 2] * X[:, 3] + 0.7 * X[:, 4] * X[:, 5])
    assert pairs(learnt(X, y).report) == {frozenset({f"x{at}", f"x{at + 1}"}) for at in (1, 3, 5)}
    assert len(pairs(learnt(X, y, pairs=2).report)) == 2


def test_the_bands_cover_the_true_curves():
    truths = [lambda x: np.sin(2 * x), lambda x: 0.4 * x**2, lambda x: 0.7 * x, lambda x: 0 * x]
    covered = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        X = np.column_stack([random.uniform(-2, 2, (2000, 2)), random.normal(size=(2000, 2))])
        parts = [truth(column) for truth, column in zip(truths, X.T, strict=True)]
        report = learnt(X, draw(random, sum(parts) - 0.5), pairs=0).report
        for effect, truth, part, column in zip(report["effects"], truths, parts, X.T, strict=True):
            x = np.quantile(column, np.linspace(0.02, 0.98, 25))
            true = truth(x) - part.mean()
            covered.append(np.mean((curve(effect, x, "lower") <= true) & (true <= curve(effect, x, "upper"))))
    by_truth = np.reshape(covered, (-1, 4)).mean(axis=0)
    assert (by_truth > 0.92).all() and 0.93 < by_truth[:3].mean() < 0.985


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("terms", ["auto", "smooth(x1)"])
def test_a_straight_truth_gives_a_nearly_straight_curve(terms, seed):
    X, y = gaussian(5000, seed=seed)
    x = np.linspace(-2, 2, 41)
    found = curve(effects(learnt(X, y, terms=terms).report)["x1"], x)
    line = np.polyfit(x, found, 1)
    assert line[0] == pytest.approx(1, abs=0.12)
    assert np.abs(found - np.polyval(line, x)).max() < 0.15


@pytest.mark.parametrize("seed", range(6))
def test_noise_gives_no_pairs_and_an_auc_of_a_half(seed):
    report = learnt(*gaussian(2000, slopes=[0.0] * 8, seed=seed), validation="cv").report
    assert not report["interactions"]
    assert report["validation"]["auc"] == pytest.approx(0.5, abs=0.045)
    assert report["validation"]["log_loss"] < 1.01 * report["validation"]["baseline_log_loss"]


def test_joint_tests_of_noise_keep_their_level():
    reports = [learnt(*gaussian(800, slopes=[1.0] + [0.0] * 7, seed=seed), pairs=0).report for seed in range(30)]
    p_values = np.array([[effect["p_value"] for effect in report["effects"]] for report in reports])
    assert p_values[:, 0].max() < 1e-10 and (p_values[:, 1:] < 0.05).mean() < 0.08


def test_a_straight_truth_is_seldom_called_bent():
    reports = [logitd.train(*gaussian(1500, seed=seed), validation="none").report for seed in range(60)]
    assert not any("not_linear" in warnings(report) for report in reports)


def test_frequency_weights_are_the_expanded_table():
    frame = borrowers(1500).assign(copies=lambda own: own.index % 3 + 1)
    weighted = learnt(frame, target="bad", weights="copies")
    expanded = learnt(frame.loc[frame.index.repeat(frame.copies)].drop(columns="copies"), target="bad")
    assert weighted.predict_proba(frame) == pytest.approx(expanded.predict_proba(frame), abs=1e-3)


@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_sampling_weights_have_no_scale(scale):
    frame = borrowers(2000).assign(weight=lambda own: own.index % 3 + 1.0)
    models = [
        learnt(frame.assign(weight=frame.weight * own), target="bad", weights="weight", weights_kind="sampling")
        for own in (1, scale)
    ]
    assert models[1].predict_proba(frame) == pytest.approx(models[0].predict_proba(frame), abs=1e-3)


def test_copies_within_groups_are_not_taken_for_evidence():
    frame = borrowers(1200).assign(person=range(1200))
    once, repeated = frame.drop(columns="person"), frame.loc[frame.index.repeat(8)]
    grouped = learnt(repeated, target="bad", groups="person")
    assert excess_loss(grouped) < excess_loss(learnt(once, target="bad")) + 0.005
    assert excess_loss(grouped) + 0.02 < excess_loss(learnt(repeated, target="bad", ignore="person"))


def test_prevalence_undoes_downsampling():
    frame = borrowers(12_000)
    downsampled = frame[(frame.bad == 1) | (frame.index % 5 == 0)]
    assert excess_loss(learnt(downsampled, target="bad", prevalence=frame.bad.mean())) < 0.012


def test_a_large_table_is_fitted_on_all_its_rows():
    """Strengths and Hessians come from samples here. The residuals of a fit to all rows still sum to nothing."""
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(250_000, 24)), random.random(250_000) < 0.0004])
    y = draw(random, np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] * X[:, 2] + 2 * X[:, 24] - 2)
    model = learnt(X, y)
    errors, flagged = y - model.predict_proba(X), X[:, 24] == 1
    assert frozenset({"x2", "x3"}) in pairs(model.report)
    assert abs(errors.sum()) < 60 and abs(errors[X[:, 5] > 0].sum()) < 120
    flag = next(row for row in model.report["coefficients"] if row["term"] == "x25")
    assert flag["estimate"] == pytest.approx(2, abs=0.7)
    assert flag["std_error"] == pytest.approx((errors[flagged] ** 2).sum() ** -0.5, rel=0.25)


def test_outliers_and_units_do_no_harm():
    frame = borrowers()
    odd = frame.assign(
        income=frame.income.mask(frame.index == 7, 1e30), noise=frame.noise * 1e-20, debt=frame.debt + 1.7e9
    )
    ordinary, strange = (log_odds(learnt(own, target="bad"), own[8:]) for own in (frame, odd))
    assert np.abs(strange - ordinary).mean() < 0.05


@pytest.mark.parametrize("options", [{"terms": "auto"}, {"scorecard": True}], ids=str)
@pytest.mark.parametrize("seed", range(25))
def test_any_small_odd_table_gives_a_model(seed, options):
    random = np.random.default_rng(seed)
    rows = int(random.choice([12, 40, 300]))
    makers = [
        lambda: random.normal(size=rows),
        lambda: (np.arange(rows) == 3) * 5.0,
        lambda: np.arange(rows) % 2,
        lambda: np.where(np.arange(rows) % 3 > 0, np.nan, random.integers(1, 3, rows)),
        lambda: np.where(np.arange(rows) < 2, np.arange(rows), np.nan),
        lambda: np.resize(["a", "b", "c", None], rows),
        lambda: np.resize(["a", "b"], rows),
    ]
    frame = pd.DataFrame(
        {f"c{at}": makers[at]() for at in random.choice(len(makers), random.integers(1, 5), replace=False)}
    )
    y = np.arange(rows) % 2 if seed % 3 == 0 else random.permutation(rows) < max(rows // 5, 2)
    model = logitd.train(frame, y, **options)
    assert np.isfinite(log_odds(model, frame)).all()
    assert model.predict_proba(frame).mean() == pytest.approx(np.mean(y), abs=0.02)


def test_a_retrain_inherits_it_and_a_scorecard_replaces_it(endpoint):
    endpoint.train(borrowers(1500), target="bad", l2="auto")
    first = endpoint.train(borrowers(1500), terms="auto", pairs=1, monotone="income:down")
    second = endpoint.train(borrowers(1500, seed=1))
    assert (first["recipe"]["l2"], second["inherited"]) == (0, ["terms", "pairs", "monotone"])
    card = endpoint.train(borrowers(1500, seed=1), scorecard="true", promote="true")
    assert (card["recipe"]["terms"], card["inherited"]) == ([], ["monotone"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pairs": 3}, "needs terms=auto"),
        ({"terms": "auto", "method": "firth"}, "method=firth cannot"),
        ({"terms": "smooth(age)", "solver": "swarm"}, "solver=swarm cannot"),
        ({"terms": "auto", "scorecard": "true"}, "only bins"),
        ({"terms": "smooth(region)"}, "is a category"),
        ({"terms": "smooth(age,3)"}, "only the name"),
        ({"terms": "bin(age,40,30)"}, "cuts that rise"),
        ({"terms": "bin(age,forty)"}, "cuts that rise"),
        ({"terms": "bin(age,30),bin(age,40)"}, "second one"),
        ({"terms": "spline(age,1)"}, "degrees of freedom"),
        ({"terms": "log1p(noise)"}, "above -1"),
        ({"terms": "-age"}, "ignore"),
        ({"terms": "-aeg"}, "'age'"),
        ({"monotone": "debt"}, "debt:up"),
        ({"monotone": "region:up"}, "a category"),
        ({"monotone": "debt:up,debt:down"}, "twice"),
        ({"monotone": "debt:up", "l1": 1}, "l1 cannot"),
        ({"per": "age:0"}, "age:10"),
        ({"per": "aeg:10"}, "'age'"),
        ({"points": "600,50"}, "600,50,20"),
    ],
    ids=str,
)
def test_what_cannot_be_done_is_refused_with_its_cause(endpoint, options, cause):
    assert cause in problem(endpoint.post("train", borrowers(300), target="bad", **options))["detail"]


@pytest.mark.parametrize("count", [5, 20])
def test_a_few_groups_that_mean_nothing_cost_nothing(count):
    frame = borrowers(6000)
    grouped = learnt(frame.assign(branch=frame.index % count), target="bad", groups="branch")
    assert excess_loss(grouped) < excess_loss(learnt(frame, target="bad")) + 0.003


def test_no_term_takes_the_name_of_a_column():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 4)), columns=["a", "b", "a:b", "a^2"])
    frame["y"] = draw(random, 2 * frame.a * frame.b + frame["a:b"])
    assert ["a", "b"] not in [own["features"] for own in logitd.train(frame, terms="auto").report["interactions"]]
    for term in ("a:b", "smooth(a):b", "a^2"):
        with pytest.raises(logitd.InvalidInputError, match="share its name with a column"):
            logitd.train(frame, terms=term)
