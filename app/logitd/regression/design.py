"""The design matrix, kept as a numeric block and one integer code per category: never one-hot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices, Mask, broadcast, take_rows
from logitd.parallel import map_columns
from logitd.regression.crossing import Crossing, crossings
from logitd.sparse import Sparse, taken_rows


class Design(NamedTuple):
    """Encoded rows."""

    numbers: Array
    codes: Sequence[Indices]
    sparse: Sparse | None = None
    """Only in a wide model. Its coefficients follow those of the `Layout`."""
    crossed: Sequence[Indices] = ()
    """The codes of the layout's crossings, if they were worked out for the many passes of a fit."""

    def take(self, rows: slice | Indices) -> "Design":
        """Select rows."""
        codes, crossed = [own[rows] for own in self.codes], [own[rows] for own in self.crossed]
        return Design(take_rows(self.numbers, rows), codes, taken_rows(self.sparse, rows), crossed)

    @staticmethod
    def joined(parts: Sequence["Design"]) -> "Design":
        """Put parts together."""
        numbers, codes, _, crossed = zip(*parts, strict=True)
        joined = [[np.concatenate(own) for own in zip(*columns, strict=True)] for columns in (codes, crossed)]
        return Design(np.concatenate(numbers), joined[0], None, joined[1])


@dataclass(frozen=True, eq=False)
class Layout:
    """Where things are in θ: the intercept, then the numeric columns, then every level of each category."""

    number_count: int
    level_counts: tuple[int, ...]
    references: tuple[int, ...]
    """Each category's reference, as a code."""
    order: Indices
    """The positions of all but the intercept and the references. Of two aliased terms, the earlier one stays."""
    measured: Mask
    """The positions that hold a measurement rather than an indicator."""
    offset: int | None = None
    """The position whose coefficient is held at 1."""

    @classmethod
    def of_one_number(cls) -> "Layout":
        """Lay out an intercept and a slope."""
        return cls(1, (), (), np.array([1]), np.array([False, True]))

    @cached_property
    def size(self) -> int:
        """The length of θ."""
        return 1 + self.number_count + sum(self.level_counts)

    @cached_property
    def numbers(self) -> slice:
        """The numeric columns' part of θ."""
        return slice(1, 1 + self.number_count)

    @cached_property
    def categories(self) -> list[slice]:
        """Each category's part of θ."""
        return [slice(*ends) for ends in pairwise(accumulate(self.level_counts, initial=1 + self.number_count))]

    @cached_property
    def _crossings(self) -> list[Crossing]:
        return crossings(self.categories)

    @cached_property
    def _uncrossing(self) -> Indices:
        """Where each position is, when the levels are in the order of the crossings."""
        return np.concatenate([np.arange(self.numbers.stop), *(own.positions for own in self._crossings)]).argsort()

    def _crossed(self, design: Design) -> list[tuple[Crossing, Indices]]:
        crossed = design.crossed or [own.codes(design.codes) for own in self._crossings]
        return list(zip(self._crossings, crossed, strict=True))

    def with_crossings(self, design: Design) -> Design:
        """Spare each pass over rows that are to be fitted the crossing of their codes."""
        crossed = map_columns(lambda own: own.codes(design.codes), self._crossings, len(design.numbers))
        return design._replace(crossed=crossed)

    @cached_property
    def fitted(self) -> Indices:
        """`order`, without the offset."""
        return self.order if self.offset is None else self.order[self.order != self.offset]

    def held(self) -> Array:
        """Return the θ in which only the offset counts."""
        theta = np.zeros(self.size)
        if self.offset is not None:
            theta[self.offset] = 1.0
        return theta

    def references_in_use(self) -> Indices:
        """Return the positions of the references, but not of a category whose levels have no coefficients."""
        parts = zip(self.categories, self.references, strict=True)
        used = [
            part.start + code for part, code in parts if ((part.start <= self.order) & (self.order < part.stop)).any()
        ]
        return np.array(used, dtype=np.intp)

    def times(self, design: Design, theta: Array) -> Array:
        """Return X θ. θ may have a column for each of several candidates."""
        # np.dot releases the interpreter lock whatever the result's size; the @ operator does not.
        product: Array = np.dot(design.numbers, theta[self.numbers])
        product += theta[0]
        for crossing, codes in self._crossed(design):
            product += crossing.spread(theta).take(codes, axis=0)
        return product

    def transpose_times(self, design: Design, values: Array) -> Array:
        """Return Xᵀ v."""
        product = np.empty(self.size)
        product[0] = values.sum()
        product[self.numbers] = np.dot(values, design.numbers)
        for crossing, codes in self._crossed(design):
            product[crossing.positions] = crossing.by_level(np.bincount(codes, values, crossing.size))
        return product

    def quadratic_form(self, design: Design, matrix: Array) -> Array:
        """Return xᵀ M x for each row, where M is symmetric."""
        leading = self.times(design, matrix[:, : self.numbers.stop])
        form: Array = leading[:, 0] + np.einsum("ij,ij->i", leading[:, 1:], design.numbers)
        for codes, part in zip(design.codes, self.categories, strict=True):
            own = matrix[part]
            form += own[codes, 0] + np.einsum("ij,ij->i", own[:, self.numbers][codes], design.numbers)
            for other, other_part in zip(design.codes, self.categories, strict=True):
                form += own[:, other_part][codes, other]
        return form

    def cross_product(self, design: Design, weights: Array | None) -> Array:
        """Return Xᵀ W X."""
        roots = np.ones(len(design.numbers)) if weights is None else np.sqrt(weights)
        rooted = design.numbers if weights is None else broadcast(np.multiply, design.numbers, roots[:, None])
        product = np.zeros((self.size, self.size))
        product[0, 0] = np.dot(roots, roots)
        product[self.numbers, self.numbers] = np.dot(rooted.T, rooted)
        product[0, self.numbers] = product[self.numbers, 0] = np.dot(roots, rooted)
        if not (crossed := self._crossed(design)):
            return product
        # The levels are first laid out crossing by crossing, since slices are many times as quick to fill as places.
        dense, both = slice(self.numbers.stop), np.empty(len(roots), np.intp)
        for index, (crossing, codes) in enumerate(crossed):
            sums, own = np.empty((crossing.size, dense.stop)), crossing.span
            sums[:, 0], sums[:, 1:] = np.bincount(codes, weights, crossing.size), crossing.sums(codes, roots, rooted)
            product[own, dense] = by_level = crossing.by_level(sums)
            product[dense, own] = by_level.T
            product[own, own] = crossing.within(sums[:, 0])
            for other, others in crossed[:index]:
                np.multiply(others, crossing.size, out=both)
                pairs = np.bincount(np.add(both, codes, out=both), weights, other.size * crossing.size)
                product[own, other.span] = by_pair = crossing.by_level(other.by_level(pairs.reshape(other.size, -1)).T)
                product[other.span, own] = by_pair.T
        return product.take(self._uncrossing, axis=0).take(self._uncrossing, axis=1)
