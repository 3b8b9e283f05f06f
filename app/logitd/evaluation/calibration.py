"""How well probabilities match the rates that are observed."""

import math

import numpy as np

from logitd.errors import NotConvergedError
from logitd.evaluation.intervals import Clustering
from logitd.evaluation.ranking import Ranking
from logitd.model.measures import Calibration, Figure, Interval, figure
from logitd.regression import linalg
from logitd.regression.blocks import Block, MemorySource
from logitd.regression.design import Design, Layout
from logitd.regression.fit import maximum_likelihood
from logitd.regression.likelihood import inverse_logit, logit
from logitd.regression.objective import Penalty
from logitd.regression.problem import Problem
from logitd.regression.significance import Estimate

_BINS = 10
_UNDEFINED = Estimate(math.nan, math.nan)


def calibration(ranking: Ranking, clustering: Clustering) -> Calibration:
    """Compare predicted with observed rates in tenths of the weight, keeping tied scores together."""
    weights = ranking.positives + ranking.negatives
    middles = (ranking.caught + ranking.false_alarms)[1:] - weights / 2
    bins = np.minimum((1 - middles / ranking.weight) * _BINS, _BINS - 1).astype(np.intp)
    sums = np.array([np.bincount(bins, own) for own in (weights, weights * ranking.probabilities, ranking.positives)])
    totals, expected, events = sums[:, sums[0] > 0]
    line, shift, reach = slope(ranking), in_the_large(ranking), clustering.residual_reach(ranking)
    ratio, ratio_interval = observed_to_expected(ranking, reach)
    return {
        "slope": figure(line.value),
        "slope_ci": line.interval(reach),
        "intercept": figure(shift.value),
        "intercept_ci": shift.interval(reach),
        "observed_to_expected": ratio,
        "observed_to_expected_ci": ratio_interval,
        "predicted": (expected / totals).tolist(),
        "observed": (events / totals).tolist(),
        "observed_ci": [
            clustering.share_interval(part, whole, ranking.row_weight)
            for part, whole in zip(events.tolist(), totals.tolist(), strict=True)
        ],
        "weight": totals.tolist(),
    }


def observed_to_expected(ranking: Ranking, reach: float) -> tuple[Figure, Interval]:
    """Return events over expected events, with an interval that is even on the log scale."""
    events, expected = float(ranking.caught[-1]), float((ranking.positives + ranking.negatives) @ ranking.probabilities)
    ratio = figure(events / expected) if expected else None
    if not ratio:
        return ratio, None
    factor = math.exp(min(reach * math.sqrt(float(ranking.false_alarms[-1]) / ranking.weight / events), 700))
    return ratio, [figure(ratio / factor), figure(ratio * factor)]


def in_the_large(ranking: Ranking) -> Estimate:
    """Find the shift of the log-odds under which as many events are expected as occurred."""
    events, weights = float(ranking.caught[-1]), ranking.positives + ranking.negatives
    if not 0 < events < ranking.weight:
        return _UNDEFINED
    # Newton's method, kept inside a bracket since it overshoots where the scores are far off.
    base = logit(events / ranking.weight)
    low, high = base - float(ranking.log_odds[0]), base - float(ranking.log_odds[-1])
    shift = min(max(0.0, low), high)
    for _ in range(2000):
        probabilities = inverse_logit(ranking.log_odds + shift)
        excess = float(weights @ probabilities) - events
        information = max(float(weights @ (probabilities * (1 - probabilities))), 1e-300)
        step = -excess / information
        if min(abs(step), high - low) <= 1e-7 * max(abs(shift), 1.0):
            return Estimate(min(max(shift + step, low), high), information**-0.5)
        low, high = (low, shift) if excess > 0 else (shift, high)
        shift = shift + step if low < shift + step < high else (low + high) / 2
    return _UNDEFINED


def slope(ranking: Ranking) -> Estimate:
    """Fit the outcomes to the log-odds."""
    events, others = ranking.positives > 0, ranking.negatives > 0
    if not (events.any() and others.any()) or np.abs(ranking.log_odds).max() > 1e100:
        return _UNDEFINED
    scores = np.concatenate([ranking.log_odds[events], ranking.log_odds[others]])
    weights = np.concatenate([ranking.positives[events], ranking.negatives[others]])
    outcomes = (np.arange(len(scores)) < np.count_nonzero(events)).astype(float)
    source = MemorySource(Block(Design(scores[:, None], []), outcomes, weights))
    try:
        fit = maximum_likelihood(Problem.of(source, Layout.of_one_number()), Penalty())
    except NotConvergedError:
        return _UNDEFINED
    if fit.separation or len(fit.aliased):
        return _UNDEFINED
    return Estimate(float(fit.theta[1]), math.sqrt(linalg.invert(fit.solution.hessian)[1, 1]))
