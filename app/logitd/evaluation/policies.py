"""Chooses a threshold by a policy."""

from collections.abc import Sequence

import numpy as np

from logitd.errors import InvalidInputError
from logitd.evaluation.ranking import Confusion, Ranking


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
        achieved = caught / events if name == "recall" else caught / np.maximum(caught + alarms, 1e-300)
        enough = achieved >= float(argument) - 1e-12
        if not (enough.any() or or_nearest):
            raise InvalidInputError(
                f"No threshold reaches {policy}: the best {name} out of fold is {achieved.max():.3f}; "
                "ask for less, or add features.",
                "unreachable_threshold",
            )
        merit = np.where(enough, -alarms if name == "recall" else caught, -np.inf) if enough.any() else achieved
    best = cuts[merit.argmax()]
    middle = float(scores[best] + scores[best + 1]) / 2
    return middle if middle < scores[best] else float(scores[best + 1])


def out_of_fold_confusion(folds: Sequence[Ranking], threshold: float | str) -> Confusion:
    """Count decisions. A policy is tuned afresh for each fold, on the others, so that no fold scores its own tuning."""
    counts = []
    for index, fold in enumerate(folds):
        cut = threshold
        if isinstance(cut, str):
            cut = tune(Ranking.pooled([*folds[:index], *folds[index + 1 :]] or folds), cut, or_nearest=True)
        counts.append(fold.confusion(cut))
    return Confusion(*map(sum, zip(*counts, strict=True)))
