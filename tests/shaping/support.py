"""A table with curves, a pair, levels and gaps, and short ways to read effects."""

import numpy as np
import pandas as pd

from tests.support.data import draw


def true_log_odds(frame):
    age, debt = frame.age.fillna(45), frame.debt
    sharp = 1.6 * (debt > 0.6) * (frame.owner == "no")
    return (
        ((age - 45) / 14) ** 2 - 0.9 * np.log(frame.income / 40) + debt + sharp + 0.6 * (frame.region == "west") - 2.4
    )


def borrowers(rows=4000, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": np.where(random.random(rows) < 0.04, np.nan, random.integers(20, 71, rows)),
            "income": random.lognormal(3.7, 0.7, rows).round(2),
            "debt": random.random(rows).round(3),
            "noise": random.normal(size=rows).round(3),
            "online": random.integers(0, 2, rows),
            "region": random.choice(["north", "south", "west", "east", "isles"], rows, p=[0.4, 0.25, 0.2, 0.13, 0.02]),
            "owner": random.choice(["no", "yes"], rows, p=[0.6, 0.4]),
        }
    )
    return frame.assign(bad=draw(random, true_log_odds(frame)))


def effects(report):
    return {effect["feature"]: effect for effect in report["effects"]}


def curve(effect, x, key="log_odds"):
    return np.interp(x, effect["x"], effect[key])


def pairs(report):
    return {frozenset(pair["features"]) for pair in report["interactions"]}


def log_odds(model, rows):
    return np.array([own["log_odds"] for own in model.explain(rows, strict=False)])
