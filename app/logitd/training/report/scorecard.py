"""A scorecard's table: each feature's bins, with their counts, weights of evidence and points."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from logitd.arrays import Array, Indices
from logitd.features.kinds import CategoryFeature, NumberFeature
from logitd.features.levels import NULL, LevelMatcher
from logitd.features.schema import Schema
from logitd.features.terms import Term
from logitd.model.measures import count
from logitd.model.model import Model
from logitd.model.record import Points
from logitd.model.report import Scorecard, ScorecardFeature
from logitd.tables.spelling import level_text
from logitd.training.examples import Examples, Pieces


def scorecard(model: Model, points: Points, data: Pieces[Examples]) -> Scorecard:
    """Describe the bins. Each feature's points are shifted to average about zero, and `base` takes the rest."""
    schema, scaled = model.schema, np.rint(points.per_log_odds * model.theta).astype(int)
    counts = data.total(partial(_count, schema))
    base, features, first = round(points.at_even_odds + points.per_log_odds * model.theta[0]), [], 0
    for term, positions in schema.placed_terms:
        feature, own = schema.used[term.features[0]], np.append(0, scaled[positions])
        if isinstance(feature, CategoryFeature):
            of_gaps = own[_groups(term, feature)[feature.null_slot]]
        else:
            of_gaps = own[np.searchsorted(_cuts(term), feature.fill, "right")]
            of_gaps += scaled[schema.own_positions[feature.name][1:]].sum()
        own, tallies = np.append(own, of_gaps), counts[:, :, first : (first := first + len(own) + 1)]
        shift = round(tallies[1].sum(axis=0) @ own / tallies[1].sum())
        base += shift
        features.append(_describe(term, feature, own - shift, tallies))
    return {"base": base, "scale": list(points), "features": features}


def _cuts(term: Term) -> list[float]:
    return [column[0].ends[0] for column in term.basis]


def _groups(term: Term, feature: CategoryFeature) -> Indices:
    """Return the bin of each slot, and last that of an unseen level."""
    groups = np.zeros(len(feature.shares) + 1, np.intp)
    for number, column in enumerate(term.basis, start=1):
        groups[list(column[0].slots)] = number
    return groups


def _count(schema: Schema, examples: Examples) -> Array:
    """Count rows, and then weights, by class in every bin. Each feature's gaps come after its bins."""
    parts, ones = [], np.ones(len(examples.outcomes))
    amounts = [ones if own is None else own for own in (examples.copies, examples.weights)]
    for term in schema.terms:
        feature, gaps = schema.used[term.features[0]], len(term.basis) + 1
        if isinstance(feature, CategoryFeature):
            slots = LevelMatcher(feature).slots(examples.rows.texts[schema.signature.texts.index(feature.name)])
            bins = np.where(slots == NULL, gaps, _groups(term, feature)[np.maximum(slots, -1)])
        else:
            values = examples.rows.numbers[:, schema.signature.numbers.index(feature.name)]
            bins = np.where(np.isnan(values), gaps, np.searchsorted(_cuts(term), values, "right"))
        cells = examples.outcomes.astype(np.intp) * (gaps + 1) + bins
        parts.append([np.bincount(cells, own, 2 * (gaps + 1)).reshape(2, -1) for own in amounts])
    return np.concatenate(parts, axis=2)


def _describe(
    term: Term, feature: NumberFeature | CategoryFeature, points: Indices, tallies: Array
) -> ScorecardFeature:
    rows, weights = tallies
    # Half a row stands in for a class that a bin lacks.
    filled = weights + 0.5 * weights.sum() / rows.sum() * (weights.min(axis=0) == 0)
    shares = filled / weights.sum(axis=1, keepdims=True)
    evidence = np.log(shares[0] / shares[1]) * rows.any(axis=0)
    bins: list[Any] = [
        {**label, "rows": count(own.sum()), "events": count(own[1]), "woe": float(woe), "points": int(score)}
        for label, own, woe, score in zip(_labels(term, feature), rows.T, evidence, points, strict=True)
        if label
    ]
    described: ScorecardFeature = {
        "feature": feature.name,
        "iv": float((shares[0] - shares[1]) @ evidence),
        "bins": bins,
    }
    if isinstance(feature, CategoryFeature):
        described["unseen_points"] = int(points[_groups(term, feature)[-1]])
    return described


def _labels(term: Term, feature: NumberFeature | CategoryFeature) -> Iterator[Any]:
    """Give None for what is no bin of the table: gaps that are refused, and the slot that only gaps fill."""
    if isinstance(feature, CategoryFeature):
        groups = _groups(term, feature).tolist()
        levels = [
            *zip(feature.levels, groups, strict=False),
            *((own, groups[len(feature.levels)]) for own in feature.pooled),
        ]
        for number in range(len(term.basis) + 1):
            members = [level for level, group in levels if group == number]
            yield {"bin": ", ".join(members), "levels": members} if members else None
    else:
        for low, high in pairwise([None, *_cuts(term), None]):
            ends = "(-inf" if low is None else f"[{level_text(low)}", "inf)" if high is None else f"{level_text(high)})"
            yield {"bin": ", ".join(ends), "low": low, "high": high}
    yield {"bin": "missing"} if feature.nullable or feature.missing_effect else None
