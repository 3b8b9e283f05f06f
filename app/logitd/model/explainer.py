"""Why a row got its score: each feature's share of the log-odds, and how sure the score is."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, NotRequired

import numpy as np
from typing_extensions import TypedDict

from logitd.arrays import Array, Indices
from logitd.features.schema import Schema
from logitd.model.measures import Figure, figure, figures
from logitd.model.record import Points
from logitd.model.scorer import Scorer
from logitd.parallel import row_blocks
from logitd.regression.design import Design, Layout
from logitd.regression.likelihood import inverse_logit, logit
from logitd.regression.problem import centred
from logitd.sparse import Sparse

_FIGURES = ("probability", "log_odds", "distance", "baseline", "lower", "upper")
_REASONS, _TERMS, _LEAST_PUSH = 4, 10, 1e-12


class TermPush(TypedDict):
    """What one word, label, level or sparse column adds to a row's log-odds."""

    feature: str
    term: str
    contribution: float


class Explanation(TypedDict):
    """Why a row got its score."""

    probability: float
    interval: list[Figure] | None
    log_odds: float
    distance: Figure
    baseline: float
    contributions: dict[str, float]
    reasons: list[str]
    """Up to four features that push the row most towards the event, the worst first."""
    points: NotRequired[int]
    """Only from a scorecard: the row's score."""
    terms: NotRequired[list[TermPush]]
    """Only from a wide model: up to ten of the row's sparse terms, the strongest first."""


class Explainer:
    """Measures every term from its mean over the training rows."""

    def __init__(
        self,
        schema: Schema,
        scorer: Scorer,
        means: Array,
        covariance: Callable[[], Array | None],
        critical_value: Callable[[], float],
        points: Points | None,
    ) -> None:
        self._critical_value, self._points, self._widen = critical_value, points, schema.widen
        self._layout, self._scorer, self._means, self._covariance = schema.layout, scorer, means, covariance
        self._number_means = means[schema.layout.numbers]
        parts = zip(scorer.effects, schema.layout.categories, strict=True)
        self._mean_effects = [float(effects[:-1] @ means[part]) for effects, part in parts]
        self.baseline = scorer.intercept + float(scorer.slopes @ self._number_means) + sum(self._mean_effects)
        self._vocabulary, self._sparse = schema.vocabulary, [feature.name for feature in schema.sparse]
        if schema.vocabulary is not None:
            usual = scorer.sparse_slopes * schema.vocabulary.means
            self._sparse_means = np.bincount(schema.vocabulary.owners, usual, len(self._sparse))
            self.baseline += float(self._sparse_means.sum())
        # A term of one feature counts towards that feature; a product stands by itself.
        owners: dict[int, tuple[str, ...]] = {at: (name,) for name, own in schema.own_positions.items() for at in own}
        owners |= {at: tuple(term.features) for term, positions in schema.placed_terms for at in positions}
        wholes = {":".join(own): own for own in (*((name,) for name in schema.in_use), *owners.values())}
        self.names, self._features = list(wholes), np.array([*schema.in_use, None], dtype=object)
        place = {name: index for index, name in enumerate(self.names)}
        self._number_owners = [place[":".join(owners[position])] for position in range(1, 1 + schema.width)]
        self._category_owners = [place[name] for name in schema.signature.texts]
        self._sparse_owners = [place[name] for name in self._sparse]
        self._products = [(place[name], [place[part] for part in own]) for name, own in wholes.items() if own[1:]]

    @property
    def columns(self) -> list[str]:
        """The names of the columns of `table`. A wide model's strongest terms follow these, and then their pushes."""
        return [*_FIGURES, *(f"contribution:{name}" for name in self.names)]

    @property
    def width(self) -> int:
        """The number of columns of `table`."""
        return len(_FIGURES) + len(self.names) + 2 * _TERMS * bool(self._sparse)

    @cached_property
    def _size(self) -> float:
        scorer = self._scorer
        levels = (effect for own in scorer.effects for effect in own[:-1])
        return math.hypot(*scorer.slopes, *levels, np.linalg.norm(scorer.sparse_slopes))

    def table(self, design: Design, threshold: float) -> Array:
        """Explain encoded rows. A figure that does not exist is NaN."""
        log_odds, errors = self._scorer.log_odds(design), self._std_errors(design)
        with np.errstate(all="ignore"):
            reach = self._critical_value() * (math.nan if errors is None else errors)
            distances = (log_odds - logit(threshold)) / self._size
            ends = inverse_logit(log_odds - reach), inverse_logit(log_odds + reach)
        distances[np.isinf(distances)] = np.nan
        leading = (inverse_logit(log_odds), log_odds, distances, np.full(len(log_odds), self.baseline), *ends)
        terms = () if design.sparse is None else self._strongest(design.sparse)
        return np.column_stack([*leading, self.contributions(design), *terms])

    def _strongest(self, sparse: Sparse) -> tuple[Array, Array]:
        pushes, rows = sparse.values * self._scorer.sparse_slopes.take(sparse.indices), sparse.entry_rows()
        order, ranks = np.lexsort([-np.abs(pushes), rows]), np.arange(len(rows)) - sparse.starts.take(rows)
        top, found = ranks < _TERMS, np.zeros((2, sparse.height, _TERMS))
        found[:, rows[top], ranks[top]] = sparse.indices[order[top]], pushes[order[top]]
        return found[0], found[1]

    def _terms(self, table: Array) -> list[list[TermPush]]:
        assert self._vocabulary is not None
        pushes = np.nan_to_num(table[:, -_TERMS:])
        columns = table[:, -2 * _TERMS : -_TERMS][pushes != 0].astype(np.intp)
        facts = self._vocabulary.owners[columns].tolist(), self._vocabulary.terms(columns), pushes[pushes != 0].tolist()
        found = (
            TermPush(feature=self._sparse[at], term=term, contribution=push)
            for at, term, push in zip(*facts, strict=True)
        )
        return [list(islice(found, count)) for count in np.count_nonzero(pushes, axis=1).tolist()]

    def reasons_and_points(self, table: Array) -> list[tuple[str, list[Any]]]:
        """Return the columns that follow from `table`: each reason, and a scorecard's points."""
        shares = table[:, len(_FIGURES) :]
        pushes = shares[:, : len(self._features) - 1].copy()
        for product, parts in self._products:
            pushes[:, parts] += shares[:, [product]] / len(parts)
        worst = np.argsort(-pushes, axis=1, kind="stable")[:, :_REASONS]
        worst[~(np.take_along_axis(pushes, worst, axis=1) > _LEAST_PUSH)] = -1
        columns = [(f"reason{rank}", own) for rank, own in enumerate(self._features[worst].T.tolist(), start=1)]
        if self._points is None:
            return columns
        scores = self._points.at_even_odds + self._points.per_log_odds * table[:, _FIGURES.index("log_odds")]
        return [*columns, ("points", [None if score is None else round(score) for score in figures(scores)])]

    def described(self, table: Array) -> list[Explanation | None]:
        """Turn the rows of `table` into objects. One that was not scored gives None."""
        extras = zip(*(column for _, column in self.reasons_and_points(table)), strict=True)
        described = list(map(self._described, table[:, : len(_FIGURES) + len(self.names)].tolist(), extras))
        for explanation, terms in zip(described, self._terms(table) if self._sparse else (), strict=False):
            if explanation is not None:
                explanation["terms"] = terms
        return described

    def _described(self, row: list[float], extras: tuple[Any, ...]) -> Explanation | None:
        probability, log_odds, distance, baseline, lower, upper, *shares = row
        if math.isnan(probability):
            return None
        explanation: Explanation = {
            "probability": probability,
            "interval": None if math.isnan(lower) else [lower, upper],
            "log_odds": log_odds,
            "distance": figure(distance),
            "baseline": baseline,
            "contributions": dict(zip(self.names, shares, strict=True)),
            "reasons": [name for name in extras if isinstance(name, str)],
        }
        if self._points is not None:
            explanation["points"] = extras[-1]
        return explanation

    def contributions(self, design: Design) -> Array:
        """Return a column for each of `names`. With `baseline`, a row's sum to its log-odds."""
        shares = np.concatenate(list(map(self._contributions, self._centred_blocks(design))))
        if (sparse := design.sparse) is not None and self._vocabulary is not None:
            cells = sparse.entry_rows() * len(self._sparse) + self._vocabulary.owners.take(sparse.indices)
            pushes = sparse.values * self._scorer.sparse_slopes.take(sparse.indices)
            totals = np.bincount(cells, pushes, sparse.height * len(self._sparse)).reshape(-1, len(self._sparse))
            shares[:, self._sparse_owners] = totals - self._sparse_means
        return shares

    def _centred_blocks(self, design: Design) -> Iterator[Design]:
        for rows in row_blocks(len(design.numbers), len(self._number_means)):
            yield centred(self._widen(design.take(rows)), self._number_means)

    @cached_property
    def _numbers_by_owner(self) -> tuple[Indices, Indices, Indices]:
        """The numeric columns in the order of their owners; those owners; and where each one's columns begin."""
        order = np.argsort(self._number_owners, kind="stable")
        return order, *np.unique(np.array(self._number_owners, np.intp)[order], return_index=True)

    def _contributions(self, block: Design) -> Array:
        shares = np.zeros((len(self.names), len(block.numbers)))
        order, owners, starts = self._numbers_by_owner
        shares[owners] = np.add.reduceat((block.numbers * self._scorer.slopes).T[order], starts) if len(order) else 0.0
        for index, owner in enumerate(self._category_owners):
            shares[owner] += self._scorer.effects[index].take(block.codes[index]) - self._mean_effects[index]
        return shares.T

    def _std_errors(self, design: Design) -> Array | None:
        """Return the standard error of each row's log-odds, if the model has a covariance."""
        if self._centred_covariance is None:
            return None
        layout, matrix = self._centred_covariance
        with np.errstate(all="ignore"):
            blocks = [layout.quadratic_form(block, matrix) for block in self._centred_blocks(design)]
            return np.sqrt(np.maximum(np.concatenate(blocks), 0.0))

    @cached_property
    def _centred_covariance(self) -> tuple[Layout, Array] | None:
        """The covariance of the levels' effects less their mean, with a zero for each category's unseen level."""
        if (stored := self._covariance()) is None:
            return None
        layout = self._layout
        matrix, positions = np.zeros((layout.size, layout.size)), np.append(0, layout.order)
        matrix[np.ix_(positions, positions)] = stored
        for part in layout.categories:
            matrix[part] -= self._means[part] @ matrix[part]
            matrix[:, part] -= (matrix[:, part] @ self._means[part])[:, None]
        ends = np.array([part.stop for part in layout.categories], dtype=np.intp)
        matrix = np.insert(np.insert(matrix, ends, 0.0, axis=0), ends, 0.0, axis=1)
        return replace(layout, level_counts=tuple(count + 1 for count in layout.level_counts)), matrix
