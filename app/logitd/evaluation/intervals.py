"""95% intervals of the measures of quality, allowing for sampling weights and groups."""

import math
from typing import NamedTuple, Self

import numpy as np

from logitd.arrays import Array, Indices
from logitd.evaluation.ranking import Labelled, Ranking
from logitd.model.measures import Interval
from logitd.regression.likelihood import inverse_logit
from logitd.regression.significance import Estimate, critical_value, group_count, std_error_of


class Clustering(NamedTuple):
    """How many times as large groups make a standard error: that of the AUC, and that of the sum of the residuals."""

    groups: int | None = None
    of_ranks: float = 1.0
    of_residuals: float = 1.0

    @classmethod
    def of(cls, log_odds: Array, rows: Labelled, groups: Indices | None) -> Self:
        """Measure it on scored rows. The AUC's error becomes Obuchowski's."""
        outcomes, weights, factors = rows.outcomes, rows.weights, rows.factors
        if groups is None or not (ranking := Ranking.of(log_odds, outcomes, weights, factors)).auc[1] > 0:
            return cls()
        of_ranks = std_error_of(ranking.auc_influence(log_odds, outcomes), weights, None, groups) / ranking.auc[1]
        residuals = outcomes - inverse_logit(log_odds)
        residuals -= np.average(residuals, weights=weights)
        clustered, plain = (std_error_of(residuals, weights, factors, own) for own in (groups, None))
        return cls(group_count(groups), of_ranks, max(clustered / plain, 1.0))

    @property
    def reach(self) -> float:
        """The standard errors in half an interval."""
        return critical_value(self.groups)

    def auc(self, ranking: Ranking) -> Estimate:
        """Return the AUC with its error."""
        return Estimate(ranking.auc[0], ranking.auc[1] * self.of_ranks)

    def auc_interval(self, ranking: Ranking) -> Interval:
        """Return an interval that stays between 0 and 1."""
        ends = self.auc(ranking).interval(self.reach)
        return ends and [min(max(end or 0.0, 0.0), 1.0) for end in ends]

    def residual_reach(self, ranking: Ranking) -> float:
        """Return `reach` for an error that took the weights for counts of independent rows."""
        rate = float(ranking.caught[-1]) / ranking.weight
        return (
            self.reach
            * self.of_residuals
            * math.sqrt(ranking.row_weights @ [rate, 1 - rate] or ranking.row_weights.max())
        )

    def share_interval(self, part: float, whole: float, row_weight: float) -> Interval:
        """Return Wilson's interval. `row_weight` is the weight that tells as much as one row."""
        if not (whole > 0 and row_weight > 0 and math.isfinite(self.of_ranks)):
            return None
        share, slack = (
            min(part / whole, 1.0),
            (self.reach * max(self.of_ranks, self.of_residuals)) ** 2 * row_weight / whole,
        )
        middle, half = share + slack / 2, math.sqrt(slack * (max(share * (1 - share), 0.0) + slack / 4))
        return [max((middle - half) / (1 + slack), 0.0), min((middle + half) / (1 + slack), 1.0)]
