"""A model while its terms are being learnt, on a sample: columns are added, and strengths move between Newton steps.

It only chooses terms and strengths, so it is worked in single precision, with Hessians from some of the rows.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitd.arrays import Array, Indices
from logitd.features.factors import Basis, Factors
from logitd.features.schema import Schema
from logitd.parallel import map_blocks, row_blocks
from logitd.regression import linalg
from logitd.regression.blocks import Block
from logitd.regression.fit import SEPARATION_PENALTY
from logitd.regression.likelihood import RowFit, logit
from logitd.regression.smoothing import Hyperprior, Prior

Columns = NDArray[np.float32]
"""A row for each column of the design, centred."""
# As variances of a feature's effect on the log-odds, in a table of up to ten features.
_HYPERPRIORS = {
    "trend": Hyperprior(0.1, 1.0),
    "rank": Hyperprior(0.1, 1.0),
    "bends": Hyperprior(0.025, 1.8),
    "steps": Hyperprior(0.003, 1.8),
    "levels": Hyperprior(0.1, 1.5),
}
_SHEET = Hyperprior(0.01, 1.5)
_MOST_HALVINGS = 12
_DAMPING = 2e-6
_HESSIAN_ROWS_PER_TERM, _FEWEST_HESSIAN_ROWS, _ROWS_OF_A_RARE_VALUE = 20, 6000, 100


class Tryout(NamedTuple):
    """Columns that are not in the model, seen from it."""

    kept: Indices
    """Those that may be worth having. The rest is about them alone."""
    scores: Array
    information: Array
    unexplained: Columns
    """What the model's own columns leave of them."""


class Draft:
    """Its coefficients are the intercept, those of the encoded design that are in use, and then one for each column."""

    def __init__(self, schema: Schema, sample: Block, encoded: Sequence[int]) -> None:
        self._schema, self._sample = schema, sample
        self._weights = sample.weighted(np.ones(len(sample.outcomes)))
        self.encoded = np.array([0, *encoded], dtype=np.intp)
        self.columns: list[Factors] = []
        self.scales = np.ones(len(self.encoded))
        """What each encoded column was divided by, so that it fits single precision."""
        self._stored = [self._encoded_columns()]
        self.theta = np.zeros(len(self.encoded))
        self.theta[0] = logit(self._weights @ sample.outcomes / self._weights.sum())
        self.log_odds = np.full(len(self._weights), self.theta[0])
        if (offset := schema.layout.offset) is not None:
            offsets = sample.design.numbers[:, offset - 1]
            self.log_odds += offsets - np.average(offsets, weights=self._weights)
        crowding = max(len(schema.used) / 10, 1)
        expected = {kind: own._replace(variance=own.variance / crowding) for kind, own in _HYPERPRIORS.items()}
        self.prior = Prior(expected | {"sheet": _SHEET})
        self._posterior = self._last_precision = np.zeros((0, 0))

    def _encoded_columns(self) -> Columns:
        layout, design, shares = self._schema.layout, self._sample.design, self._weights / self._weights.sum()
        slots = (
            (codes, slot)
            for codes, count in zip(design.codes, layout.level_counts, strict=True)
            for slot in range(count)
        )
        levels, flags = dict(enumerate(slots, start=layout.numbers.stop)), self._flags()
        columns = np.ones((len(self.encoded), len(shares)), np.float32)
        for place, position in enumerate(self.encoded.tolist()[1:], start=1):
            values = (
                levels[position][0] == levels[position][1] if position in levels else design.numbers[:, position - 1]
            )
            values = values - shares @ values
            if layout.measured[position] and position not in flags:
                self.scales[place] = np.sqrt(shares @ values**2) or 1.0
            columns[place] = values / self.scales[place]
        return columns

    def _flags(self) -> set[int]:
        numbers = enumerate(self._schema.numbers, start=1)
        return {position for position, own in numbers if (own.minimum, own.maximum) == (0, 1)}

    def places(self, positions: Sequence[int]) -> Indices:
        """Find the coefficients of positions in the encoded design."""
        return np.flatnonzero(np.isin(self.encoded, positions))

    def add(self, columns: Sequence[Factors], kernels: Mapping[str, Array] | None = None) -> Indices:
        """Add columns, as a block that is shrunk if it has kernels, and return their coefficients' places."""
        places = np.arange(len(self.theta), len(self.theta) + len(columns))
        self.columns += columns
        self.theta = np.append(self.theta, np.zeros(len(columns)))
        if kernels:
            self.prior.add(places, kernels)
        return places

    def residuals(self) -> tuple[Array, Array]:
        """Return each row's y − p and p (1 − p)."""
        fit = RowFit.of(self.log_odds, self._sample.outcomes)
        return -fit.residuals(), fit.variances()

    def step(self) -> None:
        """Update the strengths, and then the coefficients."""
        if (count := len(self.theta) - sum(map(len, self._stored))) > 0:
            self._stored.append(self._computed(self.columns[-count:]))
        scores, information = self._derivatives(self._stored)
        pull, precision = information @ self.theta + scores, self._precision()
        self._posterior = linalg.invert(information + precision, _DAMPING)
        self.prior.update(precision, self._posterior, self._posterior @ pull)
        self._last_precision, precision = precision, self._precision()
        move = linalg.solve(information + precision, scores - precision @ self.theta, _DAMPING)
        change = self._times(move[None])[0]

        def loss(length: float) -> float:
            theta, fit = self.theta + length * move, RowFit.of(self.log_odds + length * change, self._sample.outcomes)
            return float(self._weights @ fit.losses() + theta @ precision @ theta / 2)

        before = loss(0.0)
        length = next((0.5**times for times in range(_MOST_HALVINGS) if loss(0.5**times) <= before), 0.0)
        self.theta, self.log_odds = self.theta + length * move, self.log_odds + length * change

    def evidence(self, places: Indices) -> float:
        """Return the logarithm of the Bayes factor for a block, against its being zero."""
        square, theta = np.ix_(places, places), self.theta[places]
        narrowing = np.linalg.slogdet(self._posterior[square] @ self._last_precision[square])[1]
        return float(theta @ linalg.solve(self._posterior[square], theta, 1e-12) + narrowing) / 2

    def try_out(self, columns: Sequence[Factors], least: float) -> Tryout:
        """Test some columns given all that the model has, and keep those whose chi-square is above `least`."""
        others, size, precision = self._computed(columns), len(self.theta), self._precision()
        scores, information = self._derivatives([*self._stored, others])
        shared = information[:size, size:]
        regression = linalg.invert(information[:size, :size] + precision, _DAMPING) @ shared
        scores = scores[size:] - (scores[:size] - precision @ self.theta) @ regression
        kept = np.flatnonzero(scores**2 > least * (information.diagonal()[size:] - (shared * regression).sum(axis=0)))
        regression = regression[:, kept]
        rest = others[kept] - self._times(regression.T)
        rooted = rest * np.sqrt(self._weights * self.residuals()[1], dtype=np.float32)
        return Tryout(kept, scores[kept], rooted @ rooted.T + regression.T @ precision @ regression, rest)

    def _precision(self) -> Array:
        """What the user left unpenalised gets a weak prior here, so that separation cannot derail the learning."""
        precision = self.prior.precision(len(self.theta))
        free = np.flatnonzero(precision.diagonal() == 0)
        precision[free, free], precision[0, 0] = SEPARATION_PENALTY.l2, 1e-8
        return precision

    def _computed(self, columns: Sequence[Factors]) -> Columns:
        order = np.argsort(list(map(len, columns)), kind="stable")
        basis = Basis([columns[index] for index in order], self._schema.own_positions, self._schema.categories)
        design, values = self._sample.design, np.empty((len(columns), len(self._weights)), np.float32)

        def fill(rows: slice) -> None:
            values[order, rows] = basis.widen(design.take(rows)).numbers.T[-len(columns) :]

        list(map_blocks(fill, row_blocks(len(self._weights), len(columns))))
        values -= (values @ (self._weights / self._weights.sum()).astype(np.float32))[:, None]
        return values

    def _times(self, coefficients: Array) -> Columns:
        """Combine the model's columns, once for each row of coefficients."""
        parts = np.split(coefficients.astype(np.float32), np.cumsum(list(map(len, self._stored)))[:-1], axis=1)

        def combine(rows: slice) -> Columns:
            return np.asarray(sum(part @ own[:, rows] for part, own in zip(parts, self._stored, strict=True)))

        return np.hstack(list(map_blocks(combine, row_blocks(len(self._weights), 20 * len(coefficients)))))

    def _derivatives(self, stored: list[Columns]) -> tuple[Array, Array]:
        """Return the log-likelihood's gradient, and the information."""
        errors, variances = (own * self._weights for own in self.residuals())
        size, rows, scores = sum(map(len, stored)), len(errors), errors.astype(np.float32)
        share = max(_HESSIAN_ROWS_PER_TERM * size, _FEWEST_HESSIAN_ROWS) / rows
        kept = np.arange(rows)
        if share < 0.7:
            chances = np.clip(share * (0.25 + 0.75 * variances / variances.mean()), self._rarity, 1.0)
            kept = np.flatnonzero(np.random.default_rng(0).random(rows) < chances)
            variances = variances / chances

        def information(block: slice) -> Array:
            rooted = np.concatenate([own.take(kept[block], axis=1) for own in stored])
            rooted *= np.sqrt(variances[kept[block]], dtype=np.float32)
            return np.asarray(np.dot(rooted, rooted.T), dtype=float)

        gradient = np.concatenate(list(map_blocks(lambda own: np.dot(own, scores), stored)), dtype=float)
        return gradient, sum(map_blocks(information, row_blocks(len(kept), size)), np.zeros((size, size)))

    @cached_property
    def _rarity(self) -> Array:
        """The least chance of each row to count in a Hessian: high if it holds a rare level or value."""
        leverage = np.zeros(len(self._weights), np.float32)
        for column in (column for own in self._stored[:2] for column in own):
            squares = column * column
            np.maximum(leverage, squares / (squares.sum() or 1.0), out=leverage)
        return np.asarray(np.minimum(_ROWS_OF_A_RARE_VALUE * leverage, 1.0), dtype=float)
