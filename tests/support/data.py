"""Seeded tables, and short ways to read a report."""

import numpy as np
import pandas as pd
from scipy.special import expit

LOAN = {"age": 41, "income": 52.5, "region": "west", "owner": "yes"}
TUMOUR = {"worst perimeter": 120.0, "worst concave points": 0.16}


def draw(random, log_odds):
    """Draw 0/1 outcomes."""
    return (random.random(len(log_odds)) < expit(np.asarray(log_odds))).astype(int)


def gaussian(rows, slopes=(1.0, -0.5, 0.25), intercept=-0.3, seed=0):
    """Return independent normal columns, and outcomes that follow a logistic model of them."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, len(slopes)))
    return X, draw(random, intercept + X @ np.array(slopes))


def loans(rows=600, seed=0, shift=0.0):
    """Return two numbers, two categories and the outcome `defaulted`, whose log-odds `shift` moves."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(20, 70, rows),
            "income": random.lognormal(3.8, 0.4, rows),
            "region": random.choice(["north", "south", "west"], rows, p=[0.5, 0.3, 0.2]),
            "owner": random.choice(["no", "yes"], rows, p=[0.65, 0.35]),
        }
    )
    log_odds = 4 - 0.06 * frame.age - 0.04 * frame.income + (frame.region == "west") - 0.8 * (frame.owner == "yes")
    return frame.assign(defaulted=np.where(draw(random, log_odds + shift), "yes", "no"))


def with_gaps(frame, **counts):
    """Blank the first rows of some columns."""
    return frame.assign(**{name: frame[name].mask(frame.index < count) for name, count in counts.items()})


def by_term(report, key="estimate"):
    return {row["term"]: row[key] for row in report["coefficients"]}


def figures(report, key="estimate"):
    return np.array([row[key] for row in report["coefficients"]], dtype=float)


def features(report):
    return {feature["name"]: feature for feature in report["features"]}


def warnings(reply):
    return {warning["code"]: warning for warning in reply.get("warnings", [])}
