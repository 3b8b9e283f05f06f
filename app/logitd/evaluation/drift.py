"""Describes the training rows' distributions, and measures how far other rows have moved from them."""

import math
from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from logitd.arrays import Array
from logitd.evaluation.significance import chi_square_p
from logitd.features.schema import Schema
from logitd.model.report import Bins, Profile
from logitd.regression.blocks import Block

_BINS = 10
_SIGNIFICANCE = 0.01
_MODERATE, _LARGE = 0.1, 0.25
# A bin that expects fewer rows than this makes the chi-square test cry wolf, so it is pooled.
_FEWEST_EXPECTED = 5


class Shift(TypedDict):
    """How far one distribution has moved."""

    psi: float
    """The population stability index, less what chance alone would give at these sample sizes."""
    p_value: float
    level: Literal["none", "moderate", "large"]


class FeatureShift(Shift):
    """How far one feature has moved."""

    feature: str


class Drift(TypedDict):
    """How far a table is from the training rows."""

    drifted: list[str]
    features: list[FeatureShift]
    score: Shift


def effective_rows(weights: Array | None, factors: Array | None, rows: int) -> float:
    """Count the unweighted rows that would be as informative."""
    if weights is None:
        return rows
    return float(weights.sum() if factors is None else weights.sum() ** 2 / (weights @ factors))


def _shares(values: Array, edges: Array, weights: Array | None) -> Array:
    bins = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
    totals = np.bincount(bins, weights, len(edges) + 2)
    shares: Array = totals / totals.sum()
    return shares


def _bins(columns: Array, weights: Array | None) -> list[Bins]:
    ordered = columns.copy(order="C")
    ordered.sort(axis=1)
    present = columns.shape[1] - np.count_nonzero(np.isnan(ordered), axis=1)
    tenths = np.take_along_axis(ordered, present[:, None] * np.arange(1, _BINS) // _BINS, axis=1).tolist()
    described: list[Bins] = []
    for column, in_order, known, cuts in zip(columns, ordered, present.tolist(), tenths, strict=True):
        edges = sorted(set(cuts)) if known else []
        if weights is None:
            ends = [0, *in_order.searchsorted(edges, "right").tolist(), known, len(column)]
            shares = [(end - start) / len(column) for start, end in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
        else:
            shares = _shares(column, np.array(edges), weights).tolist()
        described.append({"edges": edges, "shares": shares})
    return described


def profile(schema: Schema, numbers: Array, probabilities: Array, sample: Block, rows: float) -> Profile:
    """Describe a sample of the training rows. Categories need no profile: their features hold their shares."""
    *features, score = _bins(np.vstack([numbers.T, probabilities]), sample.weights)
    return {
        "rows": rows,
        "sampled_rows": effective_rows(sample.weights, sample.factors, len(numbers)),
        "numbers": dict(zip(schema.wanted.numbers, features, strict=True)),
        "score": score,
    }


def drift(schema: Schema, then: Profile, numbers: Array, probabilities: Array, now: Block) -> Drift:
    """Compare rows with the profile. Only a shift that is both sizeable and beyond chance counts."""
    rows = effective_rows(now.weights, now.factors, len(numbers))
    alpha = _SIGNIFICANCE / (len(schema.own_names) + 1)

    def binned(bins: Bins, values: Array) -> Shift:
        shares = _shares(values, np.array(bins["edges"]), now.weights)
        return _shift(np.array(bins["shares"]), then["sampled_rows"], shares, rows, alpha)

    shifts = {name: binned(then["numbers"][name], numbers[:, at]) for at, name in enumerate(schema.wanted.numbers)}
    for feature, codes in zip(schema.categories, now.design.codes, strict=True):
        totals = np.bincount(codes, now.weights, len(feature.shares) + 1)
        shifts[feature.name] = _shift(np.append(feature.shares, 0), then["rows"], totals / totals.sum(), rows, alpha)
    return {
        "drifted": [name for name in schema.own_names if shifts[name]["level"] != "none"],
        "features": [{"feature": name, **shifts[name]} for name in schema.own_names],
        "score": binned(then["score"], probabilities),
    }


def _shift(then: Array, then_rows: float, now: Array, now_rows: float, alpha: float) -> Shift:
    overall = (then * then_rows + now * now_rows) / (then_rows + now_rows)
    order = np.argsort(overall)
    expected = overall[order] * min(then_rows, now_rows)
    starts, filled = [0], 0.0
    for index, rows in enumerate(expected[:-1].tolist(), start=1):
        filled += rows
        if filled >= _FEWEST_EXPECTED or (filled and now_rows * (now - then)[order[index - 1]] > 4 * _FEWEST_EXPECTED):
            starts, filled = [*starts, index], 0.0
    then, now, overall = (np.add.reduceat(shares[order], starts) for shares in (then, now, overall))
    freedom, noise = len(starts) - 1, 1 / then_rows + 1 / now_rows
    p_value = chi_square_p(float(((now - then) ** 2 / overall).sum()) / noise, freedom) if freedom else 1.0
    then, now = np.maximum(then, 0.5 / max(then_rows, 1)), np.maximum(now, 0.5 / max(now_rows, 1))
    psi = max(float((now - then) @ np.log(now / then)) - freedom * noise, 0.0)
    if psi < _MODERATE or p_value > alpha or math.isnan(p_value):
        return {"psi": psi, "p_value": p_value, "level": "none"}
    return {"psi": psi, "p_value": p_value, "level": "large" if psi >= _LARGE else "moderate"}
