"""Deals rows into folds: by time; or by class, keeping groups together and parting the copies of a weighted row."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices, Mask, totals_by
from logitd.options import MOST_ROWS_FOR_CV
from logitd.training.examples import Examples, Pieces
from logitd.training.fingerprint import row_hashes

FOLDS = 5
_FEWEST_IN_THE_PAST = 5
_MOST_MARKS = 4096
_REPEATS = 5


@dataclass(frozen=True, eq=False)
class FoldedExamples:
    """Rows with their folds."""

    examples: Examples
    folds: Indices
    """Each row's fold; or, if `parted` is given, the fold of what is left over of a fractional count."""
    parted: Array | None = None
    """For each row, how many of its whole copies went to each fold."""
    is_forward: bool = False
    """Whether the folds follow each other in time, so that one is predicted from those before it alone."""

    def _shares(self, fold: int, *, tested: bool) -> Array:
        if self.is_forward and not tested:
            return np.asarray(self.folds < fold, dtype=float)
        copies, inside = self.examples.copies, (self.folds == fold) == tested
        if self.parted is None or copies is None:
            return np.asarray(inside, dtype=float)
        wholes = self.parted.sum(axis=1)
        own = self.parted[:, fold] if tested else wholes - self.parted[:, fold]
        shares: Array = (own + inside * np.where(copies - wholes > 1e-9 * wholes, copies - wholes, 0.0)) / copies
        return shares

    def side(self, fold: int, *, tested: bool) -> Examples:
        """Return a fold's rows, or all the others."""
        shares = self._shares(fold, tested=tested)
        rows = np.flatnonzero(shares)
        side = self.examples.take(rows)
        return side if side.weights is None else replace(side, weights=side.weights * shares[rows])

    def class_rows(self) -> Array:
        """Return how many rows of each class are, wholly or partly, in each fold."""
        classes = np.array([1 - self.examples.outcomes, self.examples.outcomes])
        return np.array([classes @ self._shares(fold, tested=True) for fold in range(FOLDS)])


def deal(seed: int, examples: Examples) -> FoldedExamples:
    """Deal one part's rows."""
    random, copies = np.random.default_rng([seed, examples.first_row]), examples.copies
    groups = examples.groups
    if groups is None and copies is not None and examples.rows.sparse is not None:
        # A wide model would know a row's copy by heart.
        groups = np.arange(len(copies)) if examples.origins is None else examples.origins
    if groups is not None:
        _, members = np.unique(groups, return_inverse=True)
        event_rates = np.bincount(members, examples.outcomes) / np.bincount(members)
        return FoldedExamples(examples, _in_turn(event_rates, random)[members])
    if (len(examples.outcomes) if copies is None else copies.sum()) <= MOST_ROWS_FOR_CV and (
        copies is None or (copies == copies.round()).all()
    ):
        return _deal_copies(examples, random)
    folds = _in_turn(examples.outcomes.astype(np.bool_), random)
    if copies is None or copies.max(initial=0) < 1.5:
        return FoldedExamples(examples, folds)
    # Kept whole, a heavy row would take its own outcome out of the folds that have to predict it.
    parted = random.multinomial(np.floor(copies + 1e-9).astype(np.int64), [1 / FOLDS] * FOLDS)
    return FoldedExamples(examples, folds, parted.astype(float))


def _deal_copies(examples: Examples, random: np.random.Generator) -> FoldedExamples:
    """Deal each copy, so that a table of counts gets its expansion's folds.

    Where rows repeat several times, their order is taken from their values, since counting them loses it. Elsewhere
    it is the table's, so that models with other features share their folds.
    """
    hashes, count = row_hashes(examples.rows), len(examples.outcomes)
    order = np.arange(count)
    if _REPEATS * np.count_nonzero(np.diff(np.sort(hashes))) < (
        count if examples.copies is None else examples.copies.sum()
    ):
        order = np.lexsort([hashes, examples.outcomes])
    if examples.copies is not None:
        order = np.repeat(order, examples.copies[order].astype(np.intp))
    dealt, folds = _in_turn(examples.outcomes[order] == 1, random), np.empty(len(examples.outcomes), np.intp)
    folds[order] = dealt
    if len(order) == len(folds):
        return FoldedExamples(examples, folds)
    return FoldedExamples(
        examples,
        folds,
        np.bincount(order * FOLDS + dealt, minlength=len(folds) * FOLDS).reshape(-1, FOLDS).astype(float),
    )


def _in_turn(strata: Array | Mask, random: np.random.Generator) -> Indices:
    shuffled, turns = random.permutation(len(strata)), (np.arange(len(strata)) + random.integers(FOLDS)) % FOLDS
    folds = np.empty(len(strata), dtype=np.intp)
    folds[shuffled[np.argsort(strata[shuffled], kind="stable")]] = turns
    return folds


class Fold(NamedTuple):
    """One split of the rows."""

    folded: Pieces[FoldedExamples]
    number: int
    begins: float | None = None
    """For a fold in time, its earliest."""

    def side(self, *, tested: bool) -> Pieces[Examples]:
        """Return the rows to test on, or those to fit to."""
        return self.folded.map(partial(FoldedExamples.side, fold=self.number, tested=tested))


def make_folds(data: Pieces[Examples], seed: int) -> list[Fold]:
    """Return the folds that have rows, or none if some fold would leave a class out of its training rows."""
    folded = data.map(partial(deal, seed))
    rows = folded.total(FoldedExamples.class_rows)
    if np.count_nonzero(rows, axis=0).min() < 2:
        return []
    return [Fold(folded, number) for number in range(FOLDS) if rows[number].any()]


def forward_folds(data: Pieces[Examples]) -> list[Fold]:
    """Cut time into six stretches of about as many rows. Return those that have enough of each class before them."""
    marks = np.hstack(data.total(_time_marks))
    times, places = np.unique(marks[0], return_inverse=True)
    masses = totals_by(places, marks[1])
    before, sixths = masses.cumsum()[:-1] / masses.sum(), np.arange(1, FOLDS + 1) / (FOLDS + 1)
    if not len(before):
        return []
    cuts = np.unique(times[1:][np.abs(before - sixths[:, None]).argmin(axis=1)])
    folded = data.map(partial(_by_time, cuts))
    past = folded.total(_class_copies).cumsum(axis=0)
    return [Fold(folded, at + 1, cut) for at, cut in enumerate(cuts.tolist()) if past[at].min() >= _FEWEST_IN_THE_PAST]


def _time_marks(examples: Examples) -> list[Array]:
    """Give a few thousand times at most, each with the rows from it up to the next."""
    assert examples.times is not None
    times, places = np.unique(examples.times, return_inverse=True)
    masses = totals_by(places, np.ones(len(places)) if examples.copies is None else examples.copies)
    starts = np.arange(0, len(times), len(times) // _MOST_MARKS + 1)
    return [np.array([times[starts], np.add.reduceat(masses, starts) if len(starts) else masses])]


def _by_time(cuts: Array, examples: Examples) -> FoldedExamples:
    assert examples.times is not None
    return FoldedExamples(examples, np.searchsorted(cuts, examples.times, "right"), is_forward=True)


def _class_copies(folded: FoldedExamples) -> Array:
    cells = 2 * folded.folds + folded.examples.outcomes.astype(np.intp)
    return np.bincount(cells, folded.examples.copies, 2 * (FOLDS + 1)).reshape(-1, 2).astype(float)
