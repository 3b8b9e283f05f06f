"""The one scorer: a design becomes log-odds, with the same bits alone and in any batch."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from logitd.arrays import Array
from logitd.errors import BadCell, InvalidCellsError
from logitd.features.schema import Schema
from logitd.parallel import map_blocks, row_blocks
from logitd.regression.design import Design
from logitd.regression.likelihood import Scores, inverse_logit

_ONE_BLOCK_ROWS = 2048


class Scorer:
    """θ in the units of the raw columns, arranged for scoring."""

    def __init__(self, schema: Schema, theta: Array) -> None:
        layout, self._widen = schema.layout, schema.widen
        self.intercept = float(theta[0])
        self.slopes = theta[layout.numbers].copy()
        self.sparse_slopes = theta[layout.size :]
        self.effects = [
            # The last is an unseen level's.
            np.append(
                theta[part], theta[part] @ feature.shares if feature.unseen_effect is None else feature.unseen_effect
            )
            for feature, part in zip(schema.categories, layout.categories, strict=True)
        ]

    def probabilities(self, design: Design) -> Array:
        """Score encoded rows. One row is worked in plain floats, which round alike and cost a fraction of arrays."""
        if len(design.numbers) == 1:
            log_odds = self._total(self._products(design).item(), map(np.ndarray.item, design.codes))
            if math.isfinite(log_odds):
                return np.array([inverse_logit(log_odds)])
        return inverse_logit(self.log_odds(design))

    def log_odds(self, design: Design) -> Array:
        """Score encoded rows."""
        if len(design.numbers) <= _ONE_BLOCK_ROWS:
            log_odds = self._block(design)
        else:
            blocks = [design.take(rows) for rows in row_blocks(len(design.numbers), len(self.slopes))]
            log_odds = np.concatenate(list(map_blocks(self._block, blocks)))
        finite = np.isfinite(log_odds)
        if np.count_nonzero(finite) < len(log_odds):
            rows = np.flatnonzero(~finite).tolist()
            raise InvalidCellsError(
                BadCell(row, None, "its values are so large that the score overflows") for row in rows
            )
        return log_odds

    def _block(self, design: Design) -> Array:
        return self._total(self._products(design), design.codes)

    def _products(self, design: Design) -> Array:
        if design.sparse is not None and not len(self.slopes):
            return design.sparse.times(self.sparse_slopes)
        # BLAS sums in an order that depends on the batch; einsum on C-ordered rows does not.
        products: Array = np.einsum("ij,j->i", np.ascontiguousarray(self._widen(design).numbers), self.slopes)
        return products if design.sparse is None else products + design.sparse.times(self.sparse_slopes)

    def _total(self, log_odds: Scores, categories: Iterable[Any]) -> Scores:
        log_odds += self.intercept
        for effects, codes in zip(self.effects, categories, strict=True):
            log_odds += effects[codes]
        return log_odds
