"""Truncated Newton, for a model too wide for a Hessian: conjugate gradients need only its products with a vector."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from logitd.arrays import Array, Indices
from logitd.errors import NotConvergedError
from logitd.regression.blocks import Block, Sum
from logitd.regression.design import Layout
from logitd.regression.likelihood import RowFit
from logitd.sparse import Sparse

Item = TypeVar("Item", covariant=True)
Changed = TypeVar("Changed")
Singles = NDArray[np.float32]
_MOST_STEPS, _MOST_PRODUCTS, _MOST_HALVINGS = 300, 250, 40
# Conjugate gradients stop once a step's gain, times its number, is under this share of all the gain so far.
_FLAGGING = 0.2
_SUFFICIENT_DECREASE = 1e-4


class Blocks(Protocol[Item]):
    """Blocks of rows, wherever they are. What `map` makes may be kept, or made anew for each sum."""

    def map(self, change: Callable[[Item], Changed]) -> "Blocks[Changed]":
        """Change each block."""

    def total(self, work: Callable[[Item], Sum]) -> Sum:
        """Add up `work` over all blocks, in a fixed order."""


class WideBlock(NamedTuple):
    """Rows with centred numbers. Products with the Hessian only steer, so they read the values in single precision."""

    block: Block
    sparse: Sparse
    singles: Singles
    is_binary: bool

    @classmethod
    def of(cls, block: Block) -> "WideBlock":
        """Take rows that have sparse columns."""
        sparse = block.design.sparse
        assert sparse is not None
        singles = sparse.values.astype(np.float32)
        return cls(block, sparse, singles, bool((singles[:64] == 1).all() and (singles == 1).all()))


class Sums(tuple[Any, ...]):
    """Several sums, which add up each by itself."""

    def __add__(self, other: Any) -> "Sums":
        return Sums(left + right for left, right in zip(self, other, strict=True))


@dataclass(frozen=True, eq=False)
class _Scored:
    """A block, seen from one θ."""

    layout: Layout
    wide: WideBlock
    fit: RowFit

    @classmethod
    def at(cls, layout: Layout, theta: Array, wide: WideBlock) -> "_Scored":
        log_odds = layout.times(wide.block.design, theta) + wide.sparse.matrix() @ theta[layout.size :]
        return cls(layout, wide, RowFit.of(log_odds, wide.block.outcomes))

    @cached_property
    def variances(self) -> Singles:
        return self.wide.block.weighted(self.fit.variances()).astype(np.float32)

    @cached_property
    def _matrices(self) -> tuple[Any, Any]:
        """X and Xᵀ in single precision. Making them anew would add a fifth to each product of a small table."""
        return self.wide.sparse.matrix(self.wide.singles), self.wide.sparse.transposed(self.wide.singles)

    def loss(self) -> float:
        return self.fit.loss(self.wide.block.weights)

    def slopes(self) -> Sums:
        """Return the gradient and Xᵀ V 1, each in a dense and a sparse part, then the sparse diagonal of Xᵀ V X."""
        block, sparse, singles, is_binary = self.wide
        residuals, sums = block.weighted(self.fit.residuals()), sparse.transpose_times(self.variances, singles)
        squares = sums if is_binary else sparse.transpose_times(self.variances, singles * singles)
        dense = (self.layout.transpose_times(block.design, own.astype(float)) for own in (residuals, self.variances))
        return Sums([*dense, sparse.transpose_times(residuals), sums, squares])

    def product(self, dense: Array, rest: Singles) -> Sums:
        """Return Xᵀ V X d, in its dense and its sparse part."""
        block, (matrix, transposed) = self.wide.block, self._matrices
        change = matrix @ rest
        change += self.layout.times(block.design, dense) if len(dense) > 1 else np.float32(dense[0])
        change *= self.variances
        own = self.layout.transpose_times(block.design, change) if len(dense) > 1 else np.zeros(1)
        return Sums([own, transposed @ change])


@dataclass(frozen=True, eq=False)
class WideObjective:
    """The negative log-likelihood, plus a ridge and a lasso. θ is the layout's, and then one for each sparse column."""

    blocks: Blocks[WideBlock]
    layout: Layout
    free: Indices
    """The layout's positions that are fitted, but for the intercept."""
    covariance: Array
    """Of the layout's columns."""
    ridge: Array
    """The Hessian of the penalty on the layout's part."""
    l2: float
    lasso: Array | None
    """The l1 penalty on every coefficient."""

    def pull(self, theta: Array) -> Array:
        """Return the ridge's gradient."""
        pull = self.l2 * theta
        pull[: self.layout.size] = self.ridge @ theta[: self.layout.size]
        return pull

    def at(self, theta: Array) -> "_Point":
        """Make one pass over the rows."""
        scored = self.blocks.map(partial(_Scored.at, self.layout, theta))
        loss = scored.total(_Scored.loss)
        penalty = theta @ self.pull(theta) / 2 + (0.0 if self.lasso is None else self.lasso @ np.abs(theta))
        return _Point(theta, scored, loss, loss + float(penalty))


class _Point(NamedTuple):
    theta: Array
    scored: Blocks[_Scored]
    loss: float
    value: float


class WideSolution(NamedTuple):
    """Where the solver stopped."""

    theta: Array
    loss: float
    """Without the penalty."""
    iterations: int


class _Quadratic:
    """The objective near a point, over the coefficients that may move. The intercept follows them at its best."""

    def __init__(self, objective: WideObjective, point: _Point) -> None:
        self._objective, self._scored, size = objective, point.scored, objective.layout.size
        dense_gradient, dense_sums, gradient, sums, squares = point.scored.total(_Scored.slopes)
        self._information = information = max(float(dense_sums[0]), 1e-30)
        self._means = np.concatenate([dense_sums, sums]) / information
        self._own_step = -float(dense_gradient[0]) / information
        self.gradient = np.concatenate([dense_gradient, gradient]) + objective.pull(point.theta)
        self.moves = np.ones(len(point.theta), bool)
        self.moves[:size], self.moves[objective.free] = False, True
        self.signs = None if objective.lasso is None else self._choose_orthant(point.theta, objective.lasso)
        self._dense = information * objective.covariance + objective.ridge
        spread = np.maximum(squares - information * self._means[size:] ** 2, 1e-6 * squares)
        self.diagonal = np.maximum(np.concatenate([self._dense.diagonal(), spread + objective.l2]), 1e-30)

    def _choose_orthant(self, theta: Array, lasso: Array) -> Array:
        """Within one orthant the lasso is a slope. A zero moves only if its gradient is steeper than that."""
        signs = np.where(theta == 0, -np.sign(self.gradient) * (np.abs(self.gradient) > lasso), np.sign(theta))
        self.moves &= signs != 0
        self.gradient += lasso * signs
        return signs

    def step(self, damping: float) -> Array:
        """Solve for Newton's step by preconditioned conjugate gradients, as long as they gain much."""
        moves, extra = self.moves, damping * self.diagonal
        residual = -(self.gradient + self._information * self._own_step * self._means) * moves
        precondition = self._preconditioner()
        step, direction = np.zeros(len(residual)), precondition(residual)
        reach, gained = residual @ direction, 0.0
        for count in range(1, _MOST_PRODUCTS):
            if not reach > 0:
                break
            product = self._product(direction)
            if damping:
                product += extra * direction
            product *= moves
            if not (curvature := direction @ product) > 0:
                break
            length = reach / curvature
            step += length * direction
            gained += length * reach
            if count * length * reach < _FLAGGING * gained:
                break
            residual -= length * product
            preconditioned = precondition(residual)
            before, reach = reach, residual @ preconditioned
            direction = preconditioned + reach / before * direction
        return step

    def _preconditioner(self) -> Callable[[Array], Array]:
        """Dense columns, such as the pieces of a curve, overlap so much that they get a block of their own."""
        free = np.flatnonzero(self.moves[: len(self._dense)])
        scales, inverse = self.diagonal[free] ** -0.5, 1 / self.diagonal
        block = np.linalg.inv(self._dense[np.ix_(free, free)] * scales * scales[:, None] + 1e-6 * np.eye(len(free)))

        def precondition(residual: Array) -> Array:
            result: Array = residual * inverse
            result[free] = scales * (block @ (scales * residual[free]))
            return result

        return precondition

    def _product(self, direction: Array) -> Array:
        size = self._objective.layout.size
        dense = direction[:size].copy()
        dense[0] = -self._means @ direction
        own, rest = self._scored.total(partial(_Scored.product, dense=dense, rest=direction[size:].astype(np.float32)))
        product = self._objective.pull(direction)
        product[:size] += own
        product[size:] += rest
        return product

    def moved(self, theta: Array, step: Array, share: float) -> Array:
        """Take a share of a step. A coefficient that would leave its orthant stops at zero."""
        moved = theta + share * step
        if self.signs is not None:
            moved[moved * self.signs < 0] = 0.0
        moved[0] = theta[0]
        moved[0] += share * self._own_step - self._means @ (moved - theta)
        return moved


def truncated_newton(objective: WideObjective, start: Array, tolerance: float) -> WideSolution:
    """Go on until a step promises less than `tolerance` of the objective's value."""
    point = objective.at(start)
    # Under the lasso alone, columns that repeat others leave the Hessian singular.
    damping = 0.0 if objective.lasso is None else 0.1
    for iteration in range(1, _MOST_STEPS):
        quadratic = _Quadratic(objective, point)
        step = quadratic.step(damping)
        promise = float(quadratic.gradient @ (point.theta - quadratic.moved(point.theta, step, 1.0)))
        after, share = _line_search(objective, point, quadratic, step)
        gain, point = point.value - after.value, after
        if not math.isfinite(point.value):
            break
        if max(abs(promise) / 2, gain) <= tolerance * point.value or not share:
            return WideSolution(point.theta, point.loss, iteration)
        damping *= 0.3 if share == 1 else 4.0
    raise NotConvergedError("The fit did not converge; use a stronger penalty, or bring the columns to like scales.")


def _line_search(objective: WideObjective, point: _Point, quadratic: _Quadratic, step: Array) -> tuple[_Point, float]:
    for halvings in range(_MOST_HALVINGS):
        after = objective.at(quadratic.moved(point.theta, step, share := 0.5**halvings))
        slope = min(float(quadratic.gradient @ (after.theta - point.theta)), 0.0)
        if after.value <= point.value * (1 + 1e-15) + _SUFFICIENT_DECREASE * slope:
            return after, share
    return point, 0.0
