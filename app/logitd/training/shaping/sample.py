"""The rows on which terms are learnt, weighted by what they are worth as independent observations."""

import math
from dataclasses import dataclass

import numpy as np

from logitd.arrays import Array, Indices, totals_by
from logitd.features.encoder import Encoder
from logitd.regression.blocks import Block
from logitd.training.examples import Examples, Pieces, encode, gather, tally
from logitd.training.shaping.candidates import Residuals
from logitd.training.shaping.draft import Columns

# The share of a score's variance that is read off the residuals. Where events are rare, the model's is too small.
_OBSERVED_SHARE = 0.25


def draw(data: Pieces[Examples], rows: int) -> tuple[Examples, Array]:
    """Take about so many rows, and return them with each class's chance.

    Taking more of the rarer class changes only the intercept, so the rows need no weights for that.
    """
    class_rows = data.total(tally).class_rows
    chances = np.minimum(np.maximum(rows / 2, rows - class_rows[::-1]) / class_rows, 1.0)
    return gather(data, chances), chances


@dataclass(frozen=True, eq=False)
class Sample:
    """Encoded rows."""

    block: Block
    population: Array
    """Each row's weight in the population."""
    shift: float
    """How much higher the log-odds are here than in the population."""
    groups: Indices | None
    dispersion: float
    """How much weight counts as one independent row. The block's weights have been divided by it."""

    @classmethod
    def of(cls, encoder: Encoder, examples: Examples, chances: Array) -> "Sample":
        """Encode rows, and measure the design effect of their sampling weights and groups."""
        block, groups = encode(encoder, examples), examples.groups
        population, shift = (
            block.weighted(1 / chances[block.outcomes.astype(np.intp)]),
            math.log(chances[1] / chances[0]),
        )
        if block.factors is None and groups is None:
            return cls(block, population, shift, None, 1.0)
        weights = block.weighted(np.ones(len(population)))
        errors = block.outcomes - weights @ block.outcomes / weights.sum()
        factors = np.ones(len(weights)) if block.factors is None else block.factors
        dispersion = of_weights = float((weights * factors) @ errors**2 / (weights @ errors**2))
        if groups is not None:
            halves = [column > np.median(column) for column in (*block.design.numbers.T, *block.design.codes)]
            sums = (_cluster_effect(weights, errors, half - half.mean(), groups) for half in halves if half.any())
            dispersion = max(of_weights, float(np.mean(list(sums) or of_weights)))
        scaled = None if block.factors is None else factors / of_weights
        return cls(block._replace(weights=weights / dispersion, factors=scaled), population, shift, groups, dispersion)

    def residuals(self, errors: Array, variances: Array) -> Residuals:
        """Weigh each row's y − p and p (1 − p)."""
        block = self.block
        squares = errors**2 if block.factors is None else errors**2 * block.factors
        return Residuals(block.weighted(errors), block.weighted(variances + _OBSERVED_SHARE * (squares - variances)))

    def score_variances(self, columns: Columns, residuals: Residuals) -> Array:
        """Return the variance of each column's score, and no less than a sandwich gives under weights or groups."""
        squares = columns**2
        variances = sandwich = np.asarray(squares @ residuals.variances.astype(np.float32), dtype=float)
        if self.groups is not None:
            sandwich = np.array([_between_groups(residuals.scores * column, self.groups) for column in columns])
        elif self.block.factors is not None:
            sandwich = squares @ (residuals.scores**2 / self.block.copies())
        return np.asarray(np.maximum(variances, sandwich))


def _cluster_effect(weights: Array, errors: Array, column: Array, groups: Indices) -> float:
    return _between_groups(weights * errors * column, groups) / float(weights @ (errors * column) ** 2)


def _between_groups(scores: Array, groups: Indices) -> float:
    """Return the variance of the scores' sum. What all groups share is signal, and is taken out first."""
    sizes = np.bincount(groups) / len(groups)
    deviations = totals_by(groups, scores) - sizes * scores.sum()
    return float(deviations @ deviations / max(1 - sizes @ sizes, 1e-9))
