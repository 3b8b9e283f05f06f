"""Curves of a ranking, thinned to a few hundred points."""

import numpy as np

from logitd.arrays import Array
from logitd.evaluation.ranking import Ranking
from logitd.model.measures import Figure, Lift, NetBenefit, PrecisionRecall, Roc, figures

_POINTS = 200


def _ratios(parts: Array, wholes: Array | float) -> list[Figure]:
    with np.errstate(all="ignore"):
        return figures(parts / wholes)


def threshold_curves(ranking: Ranking, threshold: float) -> tuple[Roc, PrecisionRecall]:
    """Trace both curves at a threshold, every hundredth and even steps along the ROC curve. Each point is exact."""
    caught, alarms = ranking.caught, ranking.false_alarms
    along = caught[1:] / (caught[-1] or 1.0) + alarms[1:] / (alarms[-1] or 1.0)
    steps = np.searchsorted(along[:-1], np.linspace(0, along[-1], _POINTS))
    thresholds = np.unique(np.concatenate([[threshold], np.arange(101) / 100, ranking.probabilities[steps]]))[::-1]
    above = np.searchsorted(-ranking.probabilities, -thresholds)
    cuts, recall = thresholds.tolist(), _ratios(caught[above], caught[-1])
    return (
        {"threshold": cuts, "false_positive_rate": _ratios(alarms[above], alarms[-1]), "true_positive_rate": recall},
        {"threshold": cuts, "precision": _ratios(caught[above], caught[above] + alarms[above]), "recall": recall},
    )


def lift(ranking: Ranking) -> Lift:
    """Trace the gain at every hundredth of the rows. A cut through tied scores takes their average."""
    shares = np.arange(1, 101) / 100
    caught = np.interp(shares * ranking.weight, ranking.caught + ranking.false_alarms, ranking.caught)
    events = ranking.caught[-1]
    return {"share": shares.tolist(), "gain": _ratios(caught, events), "lift": _ratios(caught, events * shares)}


def net_benefit(ranking: Ranking) -> NetBenefit:
    """Trace the decision curve of Vickers and Elkin at every hundredth."""
    thresholds = np.arange(1, 100) / 100
    treated, odds = np.searchsorted(-ranking.probabilities, -thresholds, "right"), thresholds / (1 - thresholds)
    model, treat_all = ((ranking.caught[at] - odds * ranking.false_alarms[at]) / ranking.weight for at in (treated, -1))
    return {"threshold": thresholds.tolist(), "model": model.tolist(), "treat_all": treat_all.tolist()}
