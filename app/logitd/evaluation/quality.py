"""The figures that describe scores against outcomes."""

import numpy as np

from logitd.evaluation import curves
from logitd.evaluation.calibration import calibration
from logitd.evaluation.intervals import Clustering
from logitd.evaluation.ranking import Confusion, Ranking
from logitd.model.measures import Quality, count, figure


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


def decisions(confusion: Confusion) -> Quality:
    """Describe the decisions taken at a threshold."""
    caught, false_alarms, missed, cleared = confusion
    return {
        "accuracy": _share(caught + cleared, sum(confusion)),
        "precision": _share(caught, caught + false_alarms),
        "recall": _share(caught, caught + missed),
        "f1": _share(2 * caught, 2 * caught + false_alarms + missed),
        "confusion": {
            "true_positive": count(caught),
            "false_positive": count(false_alarms),
            "false_negative": count(missed),
            "true_negative": count(cleared),
        },
    }


def quality(
    ranking: Ranking, threshold: float, confusion: Confusion, clustering: Clustering, *, binned: bool
) -> Quality:
    """Describe a ranking and the decisions taken on it."""
    caught, alarms = ranking.caught[1:], ranking.false_alarms[1:]
    roc, precision_recall = curves.threshold_curves(ranking, threshold)
    # Each pair that a bin ties counts a half, and truly counts from 0 to 1.
    bound: Quality = {"auc_error_bound": ranking.tied_share() / 2} if binned else {}
    with np.errstate(all="ignore"):
        return {
            "threshold": threshold,
            **decisions(confusion),
            "auc": figure(ranking.auc[0]),
            "auc_ci": clustering.auc_interval(ranking),
            **bound,
            "average_precision": figure(ranking.positives @ (caught / (caught + alarms)) / caught[-1]),
            "ks": figure(np.abs(caught / caught[-1] - alarms / alarms[-1]).max()),
            "log_loss": figure(ranking.log_loss()),
            "baseline_log_loss": ranking.baseline_log_loss(),
            "brier": figure(ranking.brier()),
            "roc": roc,
            "precision_recall": precision_recall,
            "calibration": calibration(ranking, clustering),
            "lift": curves.lift(ranking),
            "net_benefit": curves.net_benefit(ranking),
        }
