"""A table with everything in it, and ways to train on it by each route."""

import numpy as np
import polars as pl
import pytest

from logitd.settings import Settings
from logitd.training import train as training
from logitd.training.sources.opening import Context

OPTIONS = {"target": "bought", "weights": "visits"}
SMALL = 20_000
"""A LOGITD_TRAIN_MEMORY under which `clicks()` is streamed, in pieces of about 1,000 rows."""


def clicks(rows=6000, seed=0):
    """Numbers, categories, gaps and weights, sorted by outcome, with a level that only a few neighbours have."""
    random = np.random.default_rng(seed)
    age, spend = random.normal(40, 12, rows), random.lognormal(3, 1, rows)
    region = random.choice(["east", "north", "south", "west"], rows, p=[0.4, 0.3, 0.2, 0.1]).astype(object)
    bought = random.logistic(size=rows) < (age - 40) / 15 + 0.4 * np.log(spend) - 1.5 + 0.7 * (region == "west")
    order = np.argsort(bought, kind="stable")
    age, spend, region, bought = age[order], spend[order], region[order], bought[order]
    turn = int((~bought).sum())
    region[turn - 20 : turn + 20] = "island"
    age[random.random(rows) < 0.05], region[random.random(rows) < 0.03] = np.nan, None
    return pl.DataFrame(
        {
            "age": pl.Series(age, nan_to_null=True),
            "spend": spend,
            "items": random.poisson(20, rows),
            "region": region.tolist(),
            "member": random.random(rows) < 0.3,
            "visits": random.integers(0, 4, rows),
            "bought": bought.astype(int),
        }
    )


def write_parts(frames, folder, suffix):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames):
        getattr(frame, f"write_{suffix}")(folder / f"part-{number}.{suffix}")
    return folder


def train(data, memory=None, cluster=None, progress=lambda stage, share: None, settings=None, **options):
    """Return the report."""
    context = Context(Settings(train_memory=memory, **(settings or {})), None, progress)
    return training.train(data, None, options, context, cluster).model.report


def was_in_pieces(report):
    return "auc_error_bound" in report["validation"]


def assert_same(found, expected, *, in_pieces=True):
    """The same terms, coefficients, standard errors, counts and warnings."""
    assert was_in_pieces(found) == in_pieces
    assert [row["term"] for row in found["coefficients"]] == [row["term"] for row in expected["coefficients"]]
    for key in ("estimate", "std_error"):
        ours, theirs = (np.array([row[key] for row in own["coefficients"]], float) for own in (found, expected))
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, equal_nan=False)
    for describe in (
        lambda report: [(type(label), label) for label in report["classes"]],
        lambda report: [(own["name"], own["type"], own["used"], own.get("levels")) for own in report["features"]],
        lambda report: [report["fit"][key] for key in ("rows", "events", "dropped_rows")],
        lambda report: sorted((entry["code"], entry["columns"]) for entry in report["warnings"]),
    ):
        assert describe(found) == describe(expected)


LEARNT = [
    {"terms": "auto", "monotone": "spend:up"},
    {"scorecard": True},
    {"terms": "smooth(age),bin(spend,10,30):member"},
]


def assert_same_effects(found, expected):
    assert was_in_pieces(found)
    for ours, theirs in zip(found["effects"], expected["effects"], strict=True):
        assert ours["x"] == pytest.approx(theirs["x"])
        assert ours["log_odds"] + ours["upper"] == pytest.approx(theirs["log_odds"] + theirs["upper"], abs=1e-4)
