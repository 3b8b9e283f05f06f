"""The figures that describe scores against outcomes."""

import math

import numpy as np

from logitd.evaluation import curves
from logitd.evaluation.ranking import Confusion, Ranking
from logitd.model.report import Z_95, Quality, count, figure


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


def quality(ranking: Ranking, threshold: float, confusion: Confusion) -> Quality:
    """Describe a ranking and the decisions taken on it."""
    area, error = ranking.auc
    caught, alarms = ranking.caught[1:], ranking.false_alarms[1:]
    roc, precision_recall = curves.threshold_curves(ranking)
    with np.errstate(all="ignore"):
        return {
            "threshold": threshold,
            **decisions(confusion),
            "auc": figure(area),
            "auc_ci": None if math.isnan(error) else [max(area - Z_95 * error, 0.0), min(area + Z_95 * error, 1.0)],
            "average_precision": figure(ranking.positives @ (caught / (caught + alarms)) / caught[-1]),
            "ks": figure(np.abs(caught / caught[-1] - alarms / alarms[-1]).max()),
            "log_loss": figure(ranking.log_loss()),
            "brier": figure(ranking.brier()),
            "roc": roc,
            "precision_recall": precision_recall,
            "calibration": curves.calibration(ranking),
            "lift": curves.lift(ranking),
        }
