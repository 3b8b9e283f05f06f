"""Chooses a threshold by a policy."""

import math
from collections.abc import Sequence

import numpy as np

from logitd.arrays import Array
from logitd.errors import InvalidInputError
from logitd.evaluation.ranking import Confusion, Ranking

# The top row or two are often events by luck, and would then meet any precision.
_FEWEST_CAUGHT = 10
_ONE_SIDED_Z_95 = 1.645
# A shortfall below the first is never worth a warning, and one above the second is, however few the rows.
_SLIGHT_MISS, _GROSS_MISS = 0.01, 0.1


def tune(ranking: Ranking, policy: str, *, or_nearest: bool = False) -> float:
    """Return the best threshold, midway between two scores."""
    name, _, argument = policy.partition(":")
    scores = np.concatenate([[1.0], ranking.probabilities, [0.0]])
    # Log-odds that differ can round to one probability, and no threshold can part those.
    cuts = np.flatnonzero(scores[:-1] > scores[1:])
    caught, alarms = ranking.caught[cuts], ranking.false_alarms[cuts]
    events, others = ranking.caught[-1] or 1.0, ranking.false_alarms[-1] or 1.0
    if name == "f1":
        merit = caught / (caught + alarms + events)
    elif name == "youden":
        merit = caught / events - alarms / others
    elif name == "cost":
        merit = float(argument) * caught - alarms
    else:
        achieved = caught / events if name == "recall" else _credible_precision(ranking, caught, alarms)
        enough = achieved >= float(argument) - 1e-12
        if not (enough.any() or or_nearest):
            raise InvalidInputError(
                f"No threshold reaches {policy}: the best {name} out of fold, over more than a few rows, is "
                f"{math.floor(achieved.max() * 1000) / 1000:g}; set threshold to a lower goal, or add features.",
                "unreachable_threshold",
            )
        merit = np.where(enough, -alarms if name == "recall" else caught, -np.inf) if enough.any() else achieved
    best = cuts[merit.argmax()]
    middle = float(scores[best] + scores[best + 1]) / 2
    return middle if middle < scores[best] else float(scores[best + 1])


def _credible_precision(ranking: Ranking, caught: Array, alarms: Array) -> Array:
    """Return the precision at each cut, or 0 where it catches under ten events and under half of all."""
    fewest = min(_FEWEST_CAUGHT * ranking.row_weights[1], ranking.caught[-1] / 2)
    return np.where(caught >= fewest * (1 - 1e-9), caught / np.maximum(caught + alarms, 1e-300), 0.0)


def missed_goal(policy: str, ranking: Ranking, confusion: Confusion) -> float | None:
    """Return the precision or recall of the decisions, if it is clearly short of what the policy asks."""
    name, _, argument = policy.partition(":")
    if name not in ("precision", "recall"):
        return None
    goal, caught = float(argument), confusion.true_positive
    wrong, wrong_class = (confusion.false_positive, 0) if name == "precision" else (confusion.false_negative, 1)
    if not caught:
        return 0.0 if goal else None
    achieved, weights = caught / (caught + wrong), ranking.row_weights
    # The delta method's variance of the share, were it at the goal; each class has its own sampling weight.
    variance = goal * (1 - goal) * ((1 - goal) * weights[1] + goal * weights[wrong_class]) / (caught + wrong)
    allowed = min(max(_ONE_SIDED_Z_95 * math.sqrt(variance), _SLIGHT_MISS), _GROSS_MISS)
    return achieved if goal - achieved > allowed + 1e-12 else None


def fold_thresholds(folds: Sequence[Ranking], threshold: float | str, past: Ranking | None) -> list[float]:
    """Tune a policy afresh for each fold, on the others, so that no fold scores its own tuning.

    Folds in time have only those before them, and the first has the `past`: the rows that its model was fitted to.
    """
    if not isinstance(threshold, str):
        return [threshold] * len(folds)
    if past is None:
        tuners = ([*folds[:index], *folds[index + 1 :]] or folds for index in range(len(folds)))
    else:
        tuners = (folds[:index] or [past] for index in range(len(folds)))
    return [tune(Ranking.pooled(rankings), threshold, or_nearest=True) for rankings in tuners]


def out_of_fold_confusion(folds: Sequence[Ranking], thresholds: Sequence[float]) -> Confusion:
    """Count the decisions of each fold at its threshold."""
    return Confusion.total(map(Ranking.confusion, folds, thresholds))
