"""Average marginal effects: how far a feature moves the probability, on average over the training rows."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from logitd.arrays import Array
from logitd.features.encoder import Encoder
from logitd.features.kinds import CategoryFeature, NumberFeature
from logitd.features.schema import Schema
from logitd.model.measures import figure
from logitd.model.model import Model
from logitd.model.report import Effect, MarginalEffect
from logitd.parallel import map_blocks, row_blocks
from logitd.regression.likelihood import inverse_logit
from logitd.regression.significance import Estimate, critical_value
from logitd.tables.rows import Rows, Text
from logitd.training.examples import Examples, Pieces

_STEP = 1e-6


class _Change(NamedTuple):
    """A feature goes from one value or slot to another; or, if those are None, a little way around each row's own."""

    feature: NumberFeature | CategoryFeature
    start: Any
    end: Any


def marginal_effects(
    model: Model, effects: list[Effect], data: Pieces[Examples], groups: int | None
) -> list[MarginalEffect]:
    """Describe each number, and each level against its reference. The errors are the delta method's."""
    schema, covariance, reach = model.schema, model.details.covariance(), critical_value(groups)
    changes = [change for effect in effects for change in _changes(schema, effect)]
    if not changes:
        return []
    totals = data.total(partial(_totals, schema, model.encoder, model.theta, changes))
    described: list[MarginalEffect] = []
    for change, (weight, rise, *gradient) in zip(changes, totals, strict=True):
        # The covariance has the mean log-odds in the intercept's place.
        pull = (gradient - gradient[0] * np.append(0, model.means[1:]))[np.append(0, schema.layout.order)] / weight
        found = Estimate(rise / weight, math.nan if covariance is None else math.sqrt(max(pull @ covariance @ pull, 0)))
        start, end = (own if change.feature.type == "number" else change.feature.slots[own] for own in change[1:])
        figures = {"estimate": figure(found.value), "std_error": figure(found.std_error), "ci": found.interval(reach)}
        described.append({"feature": change.feature.name, "from": start, "to": end, **figures})  # type: ignore[typeddict-item]
    return described


def _kinds(schema: Schema, name: str) -> set[str]:
    return {part.kind for term in schema.terms for part in term.multiplied() if name in part.features}


def _changes(schema: Schema, effect: Effect) -> Iterator[_Change]:
    """A flag, or a number that is in bins, has no slope to speak of, so it takes the step of its contrast."""
    feature, step = schema.used[effect["feature"]], effect["contrast"]
    if isinstance(feature, CategoryFeature):
        slots = (slot for slot in range(len(feature.shares)) if slot != feature.reference_slot)
        yield from (_Change(feature, feature.reference_slot, slot) for slot in slots)
    elif "bin" in _kinds(schema, feature.name) or effect["x"] == [0, 1]:
        yield _Change(feature, step["from"], step["to"])
    else:
        yield _Change(feature, None, None)


def _totals(schema: Schema, encoder: Encoder, theta: Array, changes: list[_Change], examples: Examples) -> Array:
    """Return for each change the weight of its rows, their summed rise, and that sum's gradient in θ."""
    weights = np.ones(len(examples.outcomes)) if examples.weights is None else examples.weights

    def of_block(block: slice) -> Array:
        rows = examples.rows.take(block)
        return np.array([_total(schema, encoder, theta, change, rows, weights[block]) for change in changes])

    return np.asarray(sum(map_blocks(of_block, row_blocks(len(weights), schema.width))))


def _total(schema: Schema, encoder: Encoder, theta: Array, change: _Change, rows: Rows, weights: Array) -> Array:
    feature, start, end = change
    per_unit = weights
    if start is None and isinstance(feature, NumberFeature):
        values = rows.numbers[:, schema.signature.numbers.index(feature.name)]
        steps = np.full(len(values), _STEP * ((feature.maximum or 0.0) - (feature.minimum or 0.0)))
        if _kinds(schema, feature.name) & {"log", "log1p", "power"}:
            steps = np.where(np.abs(values) > 0, np.minimum(steps, _STEP * np.abs(values)), steps)
        start, end = np.maximum(values - steps, feature.minimum or 0.0), values + steps
        weights = weights * (end > start)  # a gap has no slope
        per_unit = weights / np.where(end > start, end - start, 1.0)
    sums = []
    for value in (start, end):
        design = schema.widen(encoder.encode_examples(_with(schema, rows, feature, value)))
        probabilities = inverse_logit(schema.layout.times(design, theta))
        gradient = schema.layout.transpose_times(design, per_unit * probabilities * (1 - probabilities))
        sums.append(np.append(per_unit @ probabilities, gradient))
    return np.append(weights.sum(), sums[1] - sums[0])


def _with(schema: Schema, rows: Rows, feature: NumberFeature | CategoryFeature, value: Any) -> Rows:
    if isinstance(feature, NumberFeature):
        numbers = rows.numbers.copy()
        numbers[:, schema.signature.numbers.index(feature.name)] = value
        return Rows(numbers, rows.texts)
    texts, spellings = list(rows.texts), [*feature.levels, *feature.pooled[:1], None]
    texts[schema.signature.texts.index(feature.name)] = Text([spellings[value]], np.zeros(len(rows.numbers), np.intp))
    return Rows(rows.numbers, texts)
