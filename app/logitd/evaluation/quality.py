"""The figures that describe scores against outcomes."""

import math
from typing import NamedTuple, Self

import numpy as np

from logitd.arrays import Array, Indices
from logitd.evaluation import curves
from logitd.evaluation.ranking import Confusion, Ranking
from logitd.model.report import Quality, count, figure
from logitd.regression.significance import critical_value, group_count, std_error_of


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


class AucError(NamedTuple):
    """The AUC's standard error, and the number of groups that it rests on, if it is clustered."""

    std_error: float
    groups: int | None = None

    @classmethod
    def of(
        cls, ranking: Ranking, log_odds: Array, outcomes: Array, weights: Array | None, groups: Indices | None
    ) -> Self:
        """Take DeLong's or, for the ranking's rows in groups, Obuchowski's."""
        if groups is None or math.isnan(ranking.auc[1]):
            return cls(ranking.auc[1])
        return cls(std_error_of(ranking.auc_influence(log_odds, outcomes), weights, None, groups), group_count(groups))


def quality(ranking: Ranking, threshold: float, confusion: Confusion, error: AucError, *, binned: bool) -> Quality:
    """Describe a ranking and the decisions taken on it."""
    area, reach = ranking.auc[0], error.std_error * critical_value(error.groups)
    caught, alarms = ranking.caught[1:], ranking.false_alarms[1:]
    roc, precision_recall = curves.threshold_curves(ranking)
    # Each pair that a bin ties counts a half, and truly counts from 0 to 1.
    bound: Quality = {"auc_error_bound": ranking.tied_share() / 2} if binned else {}
    with np.errstate(all="ignore"):
        return {
            "threshold": threshold,
            **decisions(confusion),
            "auc": figure(area),
            "auc_ci": None if math.isnan(reach) else [max(area - reach, 0.0), min(area + reach, 1.0)],
            **bound,
            "average_precision": figure(ranking.positives @ (caught / (caught + alarms)) / caught[-1]),
            "ks": figure(np.abs(caught / caught[-1] - alarms / alarms[-1]).max()),
            "log_loss": figure(ranking.log_loss()),
            "baseline_log_loss": ranking.baseline_log_loss(),
            "brier": figure(ranking.brier()),
            "roc": roc,
            "precision_recall": precision_recall,
            "calibration": curves.calibration(ranking),
            "lift": curves.lift(ranking),
        }
