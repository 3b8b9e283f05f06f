"""Scored rows reduced to their distinct scores. Every metric is computed from this, so ties are handled exactly."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import numpy as np

from logitd.arrays import Array
from logitd.regression.likelihood import inverse_logit


def to_bins(log_odds: Array) -> Array:
    """Round to 1/4096, or to that share of a larger score, so that a ranking stays small however many rows it has."""
    step = np.ldexp(1.0, np.maximum(np.frexp(log_odds)[1], 1) - 13)
    binned: Array = np.round(log_odds / step) * step
    return binned


class Labelled(Protocol):
    """Rows' 0/1 outcomes, their weights, and the part of those that comes from sampling."""

    @property
    def outcomes(self) -> Array: ...
    @property
    def weights(self) -> Array | None: ...
    @property
    def factors(self) -> Array | None: ...


class Confusion(NamedTuple):
    """The weight of each kind of decision."""

    true_positive: float
    false_positive: float
    false_negative: float
    true_negative: float

    @classmethod
    def total(cls, parts: Iterable["Confusion"]) -> "Confusion":
        """Add up decisions."""
        return cls(*map(sum, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Ranking:
    """The distinct scores from the highest down, and the weight of each class at each. Rankings add up."""

    log_odds: Array
    positives: Array
    negatives: Array
    squares: Array
    """For each class, the sum of its weights times their sampling factors."""

    @classmethod
    def of(cls, log_odds: Array, outcomes: Array, weights: Array | None, factors: Array | None) -> "Ranking":
        """Rank rows. `factors` is the part of each weight that comes from sampling rather than from copies."""
        weights = np.ones(len(outcomes)) if weights is None else weights
        positives = weights * outcomes
        negatives = weights - positives
        squares = [own.sum() if factors is None else own @ factors for own in (negatives, positives)]
        return cls._sorted(log_odds, positives, negatives, np.array(squares), "quicksort")

    @classmethod
    def pooled(cls, parts: Sequence["Ranking"]) -> "Ranking":
        """Merge rankings."""
        columns = zip(*((part.log_odds, part.positives, part.negatives) for part in parts), strict=True)
        log_odds, positives, negatives = map(np.concatenate, columns)
        # The stable sort merges runs that are already in order.
        return cls._sorted(log_odds, positives, negatives, np.sum([part.squares for part in parts], axis=0), "stable")

    @classmethod
    def _sorted(
        cls, log_odds: Array, positives: Array, negatives: Array, squares: Array, kind: Literal["quicksort", "stable"]
    ) -> "Ranking":
        order = np.argsort(-log_odds, kind=kind)
        log_odds, positives, negatives = log_odds[order], positives[order], negatives[order]
        starts = np.flatnonzero(np.diff(log_odds, prepend=np.inf))
        if len(starts) == len(log_odds):
            return cls(log_odds, positives, negatives, squares)
        return cls(log_odds[starts], np.add.reduceat(positives, starts), np.add.reduceat(negatives, starts), squares)

    def __add__(self, other: "Ranking") -> "Ranking":
        return Ranking.pooled([self, other])

    @cached_property
    def probabilities(self) -> Array:
        """The scores as probabilities."""
        return inverse_logit(self.log_odds)

    @cached_property
    def caught(self) -> Array:
        """The positives' weight among the top 0, 1, 2, ... scores."""
        return np.concatenate([[0.0], self.positives.cumsum()])

    @cached_property
    def false_alarms(self) -> Array:
        """The negatives' weight among the top 0, 1, 2, ... scores."""
        return np.concatenate([[0.0], self.negatives.cumsum()])

    @property
    def weight(self) -> float:
        """The total weight."""
        return float(self.caught[-1] + self.false_alarms[-1])

    @property
    def row_weights(self) -> Array:
        """For the negative and the positive class, the weight that tells as much as one row: 1 without sampling."""
        weights: Array = self.squares / np.maximum([self.false_alarms[-1], self.caught[-1]], 1e-300)
        return weights

    @property
    def row_weight(self) -> float:
        """The same for both classes together."""
        return float(self.squares.sum()) / self.weight

    def confusion(self, threshold: float) -> Confusion:
        """Count the decisions at a threshold."""
        above = np.count_nonzero(self.probabilities > threshold)
        caught, alarms = float(self.caught[above]), float(self.false_alarms[above])
        return Confusion(caught, alarms, float(self.caught[-1]) - caught, float(self.false_alarms[-1]) - alarms)

    @cached_property
    def auc(self) -> tuple[float, float]:
        """The area under the ROC curve and DeLong's standard error; NaN where a class has too few rows."""
        positive, negative = self.caught[-1], self.false_alarms[-1]
        if not (positive and negative):
            return math.nan, math.nan
        beaten, beaten_by = self._placements()
        area = min(max(float(self.positives @ beaten / positive), 0.0), 1.0)
        effective_rows = np.array([negative, positive]) / self.row_weights
        if effective_rows.min() <= 1:
            return area, math.nan
        variance = self.positives @ (beaten - area) ** 2 / positive / (effective_rows[1] - 1)
        variance += self.negatives @ (beaten_by - area) ** 2 / negative / (effective_rows[0] - 1)
        return area, math.sqrt(variance)

    def _placements(self) -> tuple[Array, Array]:
        """For each score, the share of the negatives below it and that of the positives above it."""
        beaten = 1 - (self.false_alarms[1:] - self.negatives / 2) / self.false_alarms[-1]
        return beaten, (self.caught[1:] - self.positives / 2) / self.caught[-1]

    def auc_influence(self, log_odds: Array, outcomes: Array) -> Array:
        """Return how far a unit of each ranked row's weight moves the AUC."""
        places, (beaten, beaten_by) = np.searchsorted(-self.log_odds, -log_odds), self._placements()
        of_events = (beaten[places] - self.auc[0]) / self.caught[-1]
        of_others = (beaten_by[places] - self.auc[0]) / self.false_alarms[-1]
        return np.asarray(np.where(outcomes == 1, of_events, of_others))

    def baseline_log_loss(self) -> float:
        """Return the log loss of always answering the event rate."""
        shares = (float(own[-1]) / self.weight for own in (self.caught, self.false_alarms))
        return -sum(share * math.log(share) for share in shares if share)

    def tied_share(self) -> float:
        """Return the share of pairs of a positive and a negative row that have the same score."""
        return float(self.positives @ self.negatives / (self.caught[-1] * self.false_alarms[-1] or 1.0))

    def log_loss(self) -> float:
        """Return the mean negative log-likelihood."""
        shared = np.log1p(np.exp(-np.abs(self.log_odds)))
        losses = self.positives @ (shared + np.maximum(-self.log_odds, 0))
        return float(losses + self.negatives @ (shared + np.maximum(self.log_odds, 0))) / self.weight

    def brier(self) -> float:
        """Return the mean squared error of the probabilities."""
        errors = self.positives @ (1 - self.probabilities) ** 2 + self.negatives @ self.probabilities**2
        return float(errors) / self.weight
