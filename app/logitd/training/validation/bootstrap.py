"""Harrell's bootstrap: how much better a model looks on the rows that it was fitted to than on others."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from logitd.arrays import Array, Indices
from logitd.errors import InvalidInputError
from logitd.evaluation import calibration
from logitd.evaluation.ranking import Ranking, to_bins
from logitd.features.encoder import Encoder
from logitd.model.measures import Bootstrap, Validation, figure
from logitd.model.scorer import Scorer
from logitd.options import TrainOptions
from logitd.parallel import map_fits
from logitd.regression.blocks import Block, copies
from logitd.regression.estimator import Estimator
from logitd.regression.fit import Fit
from logitd.training.examples import Examples, Pieces, encode
from logitd.training.preparing import Prepared, prepare
from logitd.training.selection import Selection
from logitd.training.validation.tuning import choose_estimator

_FIGURES = ("auc", "log_loss", "brier", "calibration_slope", "calibration_intercept")
_RESAMPLES, _RESAMPLES_OF_LEARNING, _FEWEST_RESAMPLES = 200, 40, 20
# A figure's noise falls with the rows as it does with the resamples, so a large table needs fewer.
_RESAMPLED_ROWS = 4e6
Seed = tuple[int, int]


class _Encoded(NamedTuple):
    examples: Examples
    block: Block


def _encoded(encoder: Encoder, examples: Examples) -> _Encoded:
    return _Encoded(examples, encode(encoder, examples))


def _draws(seed: Seed, examples: Examples) -> Array:
    """Say how many times each row's weight is drawn. Poisson counts, unlike multinomial ones, need no other piece."""
    random, counts = np.random.default_rng([*seed, examples.first_row]), copies(examples.weights, examples.factors)
    if examples.groups is not None:
        return random.poisson(1.0, int(examples.groups.max()) + 1).take(examples.groups).astype(float)
    if counts is None:
        return random.poisson(1.0, len(examples.outcomes)).astype(float)
    return random.poisson(counts) / counts


def _drawn(seed: Seed, examples: Examples) -> tuple[Indices, Array]:
    draws = _draws(seed, examples)
    rows = np.flatnonzero(draws)
    return rows, draws[rows]


def _resampled_block(seed: Seed, encoded: _Encoded) -> Block:
    rows, draws = _drawn(seed, encoded.examples)
    return (block := encoded.block.take(rows))._replace(weights=block.weighted(draws))


def _resampled_examples(seed: Seed, examples: Examples) -> Examples:
    """The draws count as sampling weights, or tuning and learning would take a row's repeats for fresh evidence."""
    rows, draws = _drawn(seed, examples)
    kept = examples.take(rows)
    weights, factors = (draws if own is None else own * draws for own in (kept.weights, kept.factors))
    return replace(kept, weights=weights, factors=factors)


@dataclass(frozen=True, eq=False)
class _Scores:
    """One model's, on a resample and on the table."""

    resample: Ranking
    table: Ranking

    def __add__(self, other: "_Scores") -> "_Scores":
        return _Scores(self.resample + other.resample, self.table + other.table)


def _score(scorer: Scorer, seed: Seed | None, is_binned: bool, encoded: _Encoded) -> _Scores:
    block, log_odds = encoded.block, scorer.log_odds(encoded.block.design)
    log_odds = to_bins(log_odds) if is_binned else log_odds
    table = Ranking.of(log_odds, block.outcomes, block.weights, None)
    if seed is None:
        return _Scores(table, table)
    rows, draws = _drawn(seed, encoded.examples)
    weights = draws if block.weights is None else draws * block.weights[rows]
    return _Scores(Ranking.of(log_odds[rows], block.outcomes[rows], weights, None), table)


def _figures(ranking: Ranking) -> Array:
    line, shift = calibration.slope(ranking), calibration.in_the_large(ranking)
    return np.array([ranking.auc[0], ranking.log_loss(), ranking.brier(), line.value, shift.value])


def bootstrap(
    options: TrainOptions,
    selection: Selection,
    data: Pieces[Examples],
    whole: Prepared,
    estimator: Estimator,
    fit: Fit,
    done: Callable[[float], None],
) -> Bootstrap:
    """Refit on resamples. What is learnt from the outcomes is learnt afresh; otherwise rows are encoded once."""
    learns, is_binned = selection.wishes.learns or "auto" in (options.l1, options.l2), not data.in_memory
    usual = _RESAMPLES_OF_LEARNING if learns else _RESAMPLES
    count = options.resamples or int(np.clip(_RESAMPLED_ROWS / whole.problem.source.rows, _FEWEST_RESAMPLES, usual))
    encoded, quick = data.map(partial(_encoded, whole.encoder)), replace(estimator, only_scores=True)

    def refit(seed: Seed) -> _Scores:
        if not learns:
            problem = whole.on(encoded.source(partial(_resampled_block, seed)))
            if not 0 < problem.event_rate < 1:
                raise InvalidInputError("A class is absent.")
            scorer = Scorer(whole.schema, quick.fit(problem, fit).theta)
            return encoded.total(partial(_score, scorer, seed, is_binned))
        prepared = prepare(selection, rows := data.map(partial(_resampled_examples, seed)))
        own = replace(choose_estimator(options, selection, rows, prepared.problem), only_scores=True)
        scorer = Scorer(prepared.schema, own.fit(prepared.problem).theta)
        return data.map(partial(_encoded, prepared.encoder)).total(partial(_score, scorer, seed, is_binned))

    def optimism(number: int) -> Array:
        done(number / count)
        with suppress(InvalidInputError):  # a resample of a small table can lack a class, or fail to converge
            scores = refit((options.seed, number))
            return _figures(scores.resample) - _figures(scores.table)
        return np.full(len(_FIGURES), np.nan)

    found = np.array(map_fits(optimism, range(count), whole.problem.cells))
    known = np.isfinite(found)
    means = np.where(known, found, 0.0).sum(axis=0) / np.where(known.any(axis=0), known.sum(axis=0), np.nan)
    apparent = _figures(encoded.total(partial(_score, Scorer(whole.schema, fit.theta), None, is_binned)).table)
    return {
        "resamples": int(known.any(axis=1).sum()),
        "figures": {
            name: {"apparent": figure(seen), "optimism": figure(luck), "corrected": figure(seen - luck)}
            for name, seen, luck in zip(_FIGURES, apparent, means, strict=True)
        },
    }


def corrected(validation: Validation, found: Bootstrap) -> Validation:
    """Put the corrected figures in place of the folds'. An interval keeps its width, and moves with its figure."""
    result: Any = {**validation, "calibration": dict(validation["calibration"]), "bootstrap": found}
    for name, own in found["figures"].items():
        place, key = (
            result["calibration"] if name.startswith("calibration_") else result,
            name.removeprefix("calibration_"),
        )
        before, place[key] = place[key], own["corrected"]
        if ends := place.get(f"{key}_ci"):
            low, high = (0.0, 1.0) if key == "auc" else (-np.inf, np.inf)
            moved = None if place[key] is None else np.clip(np.add(ends, place[key] - before), low, high).tolist()
            place[f"{key}_ci"] = moved
    with_corrections: Validation = result
    return with_corrections
