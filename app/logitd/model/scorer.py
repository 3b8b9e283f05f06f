"""The one scorer: a design becomes log-odds, with the same bits alone and in any batch."""

import inspect

import numpy as np

from logitd.arrays import Array
from logitd.errors import BadCell, InvalidCellsError
from logitd.features.schema import Schema
from logitd.parallel import map_blocks, row_blocks
from logitd.regression.design import Design
from logitd.regression.likelihood import inverse_logit

_ONE_BLOCK_ROWS = 2048
# Looking for other libraries' arrays among the arguments takes NumPy as long as one row's sum does.
_einsum = inspect.unwrap(np.einsum)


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
        """Score encoded rows."""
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
        log_odds = self.products(np.ascontiguousarray(self._widen(design).numbers))
        if design.sparse is not None:
            log_odds += design.sparse.times(self.sparse_slopes)
        log_odds += self.intercept
        for effects, codes in zip(self.effects, design.codes, strict=True):
            log_odds += effects[codes]
        return log_odds

    def products(self, numbers: Array) -> Array:
        """Return the numeric columns' part of the log-odds, of one row or of rows in C order."""
        # BLAS sums in an order that depends on the batch; einsum does not.
        products: Array = _einsum("...j,j", numbers, self.slopes)
        return products
