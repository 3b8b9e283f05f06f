"""Fits a wide model. Its dense columns are prepared as any model's are, and share the penalty with the sparse ones."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count, islice
from operator import add
from typing import NamedTuple, TypeVar, cast

import numpy as np

from logitd.arrays import Array, taken
from logitd.features.encoder import Encoder
from logitd.features.schema import Schema
from logitd.features.summary import Summary
from logitd.model.scorer import Scorer
from logitd.options import TrainOptions
from logitd.parallel import map_blocks, map_fits
from logitd.regression.blocks import Sum
from logitd.regression.objective import Objective, Penalty
from logitd.regression.solvers.truncated import Blocks, Sums, WideBlock, WideObjective, truncated_newton
from logitd.tables.rows import Rows
from logitd.training.examples import Examples, Pieces, encode
from logitd.training.preparing import Prepared, prepare
from logitd.training.selection import Selection
from logitd.training.validation.folds import FOLDS, Fold
from logitd.training.validation.tuning import held_out_losses, tuning_folds

Item = TypeVar("Item")
Changed = TypeVar("Changed")
# As shares of the loss. A small problem is solved to the last digit, since that costs next to nothing.
_ROUGH, _CLOSE, _EXACT = 1e-3, 1e-6, 1e-15
_FEW_TERMS, _FEW_VALUES = 5000, 2_000_000
_FEW_COLUMNS, _DWARFING = 30, 8
_HELD_OUT_FOR_TUNING = 2000
_RIDGE_STEP, _LASSO_STEP, _MOST_STRENGTHS = math.sqrt(10), 2.0, 16


class WideFit(NamedTuple):
    """A converged fit."""

    prepared: Prepared
    penalty: Penalty
    theta: Array
    """For the columns as they were given."""
    as_solved: Array
    log_likelihood: float
    iterations: int


@dataclass(frozen=True, eq=False)
class _InMemory(Blocks[Item]):
    blocks: Sequence[Item]

    def map(self, change: Callable[[Item], Changed]) -> Blocks[Changed]:
        return _InMemory(list(map_blocks(change, self.blocks)))

    def total(self, work: Callable[[Item], Sum]) -> Sum:
        total: Sum = reduce(add, map_blocks(work, self.blocks))
        return total


def _dense_part(examples: Examples) -> Examples:
    return replace(examples, rows=Rows(examples.rows.numbers, examples.rows.texts))


def _wide_block(encoder: Encoder, schema: Schema, centre: Array, examples: Examples) -> WideBlock:
    design = schema.widen((block := encode(encoder, examples)).design)
    return WideBlock.of(
        block._replace(design=design._replace(numbers=design.numbers - centre, sparse=examples.rows.sparse))
    )


def _slices(examples: Examples) -> list[Examples]:
    rows = examples.rows._replace(bags=())
    assert rows.sparse is not None
    return [
        Examples(rows.take(own), examples.outcomes[own], taken(examples.weights, own)) for own in rows.sparse.blocks()
    ]


class _Problem:
    """Some rows, ready for any penalty."""

    def __init__(self, selection: Selection, data: Pieces[Examples], summary: Summary | None = None) -> None:
        dense = prepare(selection, data.map(_dense_part), summary)
        features = {feature.name: feature for feature in (*dense.schema.features, *selection.sparse)}
        schema = Schema(
            [features[name] for name in selection.signature.entries], dense.schema.terms, selection.vocabulary
        )
        self.prepared, self._width = (
            Prepared(schema, Encoder(schema), dense.problem),
            sum(own.terms for own in selection.sparse),
        )
        ready = partial(_wide_block, dense.encoder, dense.schema, dense.problem.centre)
        self._blocks: Blocks[WideBlock]
        if data.in_memory:
            self._blocks = _InMemory(data.total(_slices)).map(ready)
        else:
            self._blocks = cast("Blocks[WideBlock]", data.kept(ready))
        self.values = self._blocks.total(lambda block: len(block.singles)) + dense.problem.cells

    def _dense(self, penalty: Penalty) -> tuple[Objective, Array]:
        """Return the dense columns' objective and their scales. Learnt terms bring a penalty of their own."""
        problem = self.prepared.problem
        if problem.is_shrunk:
            return Objective.of(problem, Penalty()), np.zeros(problem.layout.size)
        # As under any lasso, the reference levels are fitted too.
        return Objective.of(problem, Penalty(l1=1.0)), penalty.scales(problem)

    def fit(self, penalty: Penalty, tolerance: float, near: WideFit | None = None) -> WideFit:
        problem, (dense, scales) = self.prepared.problem, self._dense(penalty)
        ridge = np.diag(penalty.l2 * scales**2) + (0.0 if problem.prior is None else problem.prior)
        lasso = penalty.l1 * np.append(scales, np.ones(self._width)) if penalty.l1 else None
        objective = WideObjective(
            self._blocks, problem.layout, dense.free[1:], problem.covariance, ridge, penalty.l2, lasso
        )
        start = np.append(problem.base_rate(), np.zeros(self._width))
        if near is not None:
            shared = len(start) if near.prepared.is_laid_out_like(self.prepared) else self._width
            start[-shared:] = near.as_solved[-shared:]
        solved, loss, iterations = truncated_newton(objective, start, tolerance)
        theta = np.append(problem.uncentred(dense.contrasts(solved[dense.free])), solved[-self._width :])
        return WideFit(self.prepared, penalty, theta, solved, -loss, iterations)

    def first_strengths(self, penalty: Penalty) -> tuple[float, float]:
        """Return a lasso that leaves about no coefficient, and a ridge as strong as a few rows.

        Neither heeds a few columns of far larger values, under whose penalty all the others would be lost.
        """
        problem, scales = self.prepared.problem, self._dense(penalty)[1]
        pulls, squares = self._blocks.total(partial(_first_sums, problem.event_rate))
        dense = np.abs(problem.moments.events - problem.event_rate * problem.moments.gram[0]) / np.where(
            scales, scales, np.inf
        )
        strongest = np.sort(np.append(np.abs(pulls), dense))[::-1][:_FEW_COLUMNS]
        usual = (
            np.minimum(squares, _DWARFING * np.sort(squares)[::-1][:_FEW_COLUMNS][-1] or np.inf).sum()
            / problem.source.rows
        )
        lasso = min(strongest[0], _DWARFING * strongest[-1] or np.inf)
        return max(float(lasso), 1e-9), max(4 * problem.event_rate * (1 - problem.event_rate) * float(usual), 1e-9)


def _first_sums(event_rate: float, wide: WideBlock) -> Sums:
    block, sparse = wide.block, wide.sparse
    squares = sparse.transpose_times(block.weighted(np.ones(sparse.height)), sparse.values**2)
    return Sums([sparse.transpose_times(block.weighted(block.outcomes - event_rate)), squares])


class _Path:
    """Fits of some folds under one strength after another, each begun at the best so far."""

    def __init__(self, selection: Selection, folds: Sequence[Fold]) -> None:
        self._sides = [(_Problem(selection, fold.side(tested=False)), fold.side(tested=True)) for fold in folds]
        self.best: Sequence[WideFit] = []
        self._least = math.inf

    def walk(self, penalties: Iterable[Penalty]) -> int:
        """Go on for as long as the held-out loss falls, and count those steps."""
        steps = 0
        for penalty in islice(penalties, _MOST_STRENGTHS):
            tried = map_fits(partial(self._try, penalty), range(len(self._sides)), self._sides[0][0].values)
            if (loss := sum(own for _, own in tried)) > self._least * (1 - 1e-5):
                break
            self.best, self._least, steps = [fit for fit, _ in tried], loss, steps + 1
        return steps

    def forget(self) -> None:
        """Let the next walk begin at any loss."""
        self._least = math.inf

    def _try(self, penalty: Penalty, number: int) -> tuple[WideFit, float]:
        problem, tested = self._sides[number]
        fit = problem.fit(penalty, _ROUGH, self.best[number] if self.best else None)
        scorers = [Scorer(fit.prepared.schema, fit.theta)]
        return fit, float(tested.total(partial(held_out_losses, fit.prepared.encoder, scorers))[0])


class WideFits:
    """The fit of all the rows, and those of the folds."""

    def __init__(
        self,
        options: TrainOptions,
        selection: Selection,
        data: Pieces[Examples],
        folds: Sequence[Fold] = (),
        summary: Summary | None = None,
    ) -> None:
        """The `folds` that will validate the model also choose its penalty: one number hardly flatters them."""
        self._options, self._selection = options, selection
        problem, self._tuned = _Problem(selection, data, summary), dict[int, WideFit]()
        l1, l2 = (0.0 if strength == "auto" else strength for strength in (options.l1, options.l2))
        penalty = Penalty(l1, l2, options.standardize)
        if "auto" in (options.l1, options.l2) or not penalty:
            folds = list(folds or tuning_folds(options, data))[:: -1 if options.is_by_time else 1]
            folds = folds[: math.ceil(_HELD_OUT_FOR_TUNING * FOLDS / problem.prepared.problem.source.rows)]
            self._tuned = dict(zip((fold.number for fold in folds), self._tune(problem, penalty, folds), strict=True))
        near = next(iter(self._tuned.values()), None)
        is_small = problem.values < _FEW_VALUES and sum(own.terms for own in selection.sparse) <= _FEW_TERMS
        self.whole = problem.fit(near.penalty if near else penalty, _EXACT if is_small else _CLOSE, near)
        self.values = problem.values

    def _tune(self, problem: _Problem, penalty: Penalty, folds: Sequence[Fold]) -> Sequence[WideFit]:
        path, (lasso, ridge) = _Path(self._selection, folds), problem.first_strengths(penalty)
        if self._options.l1 == "auto":
            path.walk(replace(penalty, l1=lasso / _LASSO_STEP**step) for step in count(2))
            penalty = path.best[0].penalty
            path.forget()
        if self._options.l2 == "auto" or not penalty:
            steps = path.walk(replace(penalty, l2=ridge / _RIDGE_STEP**step) for step in count())
            path.walk(replace(penalty, l2=ridge * _RIDGE_STEP**step) for step in (count(1) if steps == 1 else ()))
        return path.best

    def of_fold(self, fold: Fold) -> tuple[Prepared, list[Array]]:
        """Fit the rows outside a fold. By time, the penalty too comes from them alone."""
        if self._tuned and fold.begins is not None:
            fit = WideFits(self._options, self._selection, fold.side(tested=False)).whole
        else:  # the whole fit has seen the fold, so it is no fair start for a rough fit
            fit = self._tuned.get(fold.number) or _Problem(self._selection, fold.side(tested=False)).fit(
                self.whole.penalty, _ROUGH
            )
        return fit.prepared, [fit.theta]
