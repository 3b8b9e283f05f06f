"""The design matrix, kept as a numeric block and one integer code per category: never one-hot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from logitd.arrays import Array, Indices, Mask, broadcast, dot, spans, stacked, taken
from logitd.parallel import map_columns
from logitd.regression.crossing import Crossed, Crossings
from logitd.sparse import Sparse, taken_rows


class Design(NamedTuple):
    """Encoded rows."""

    numbers: Array
    codes: Sequence[Indices]
    sparse: Sparse | None = None
    """Only in a wide model. Its coefficients follow those of the `Layout`."""
    crossed: Crossed | None = None
    """The codes of the layout's crossings, if they were worked out for the many passes of a fit."""

    def take(self, rows: slice | Indices) -> "Design":
        """Select rows."""
        copied = 0 if isinstance(rows, slice) else len(rows)
        parts: list[Any] = [self.numbers, self.crossed, *self.codes]
        parts = map_columns(partial(taken, rows=rows), parts, copied)
        numbers, crossed, *codes = parts
        return Design(numbers, codes, taken_rows(self.sparse, rows), crossed)

    @staticmethod
    def joined(parts: Sequence["Design"]) -> "Design":
        """Put parts together."""
        numbers, codes, _, crossed = zip(*parts, strict=True)
        joined = [np.concatenate(own) for own in zip(*codes, strict=True)]
        return Design(np.concatenate(numbers), joined, None, stacked(crossed))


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
        return spans(self.level_counts, self.numbers.stop)

    @cached_property
    def _crossings(self) -> Crossings:
        return Crossings(self.categories)

    @cached_property
    def _uncrossing(self) -> Indices:
        """Where each position is, when the levels are in the order of the crossings."""
        return np.concatenate([np.arange(self.numbers.stop), self._crossings.positions]).argsort()

    def _crossed(self, design: Design) -> Crossed:
        return self._crossings.crossed(design.codes) if design.crossed is None else design.crossed

    def with_crossings(self, design: Design) -> Design:
        """Spare each pass over rows that are to be fitted the crossing of their codes."""
        return design._replace(crossed=self._crossed(design)) if self.level_counts else design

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
        product = dot(design.numbers, theta[self.numbers])
        product += theta[0]
        if self.level_counts:
            self._crossings.add_times(self._crossed(design), theta, product)
        return product

    def transpose_times(self, design: Design, values: Array) -> Array:
        """Return Xᵀ v."""
        product = np.empty(self.size)
        product[0] = values.sum()
        product[self.numbers] = dot(values, design.numbers)
        if self.level_counts:
            product[self._crossings.positions] = self._crossings.transpose_times(self._crossed(design), values)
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
        rooted = design.numbers
        # np.dot would copy a slice of columns once for each side, and then no longer see that the two are one.
        if weights is not None or not rooted.flags.forc:
            rooted = broadcast(np.multiply, rooted, roots[:, None])
        product = np.zeros((self.size, self.size))
        product[0, 0] = np.dot(roots, roots)
        product[self.numbers, self.numbers] = np.dot(rooted.T, rooted)
        product[0, self.numbers] = product[self.numbers, 0] = np.dot(roots, rooted)
        if not self.level_counts:
            return product
        # The levels are first laid out crossing by crossing, since slices are many times as quick to fill as places.
        crossed, levels = self._crossed(design), slice(self.numbers.stop, None)
        self._crossings.write_cross_product(crossed, weights, product[levels, levels])
        product[levels, 0] = product.diagonal()[levels]
        product[levels, self.numbers] = self._crossings.sums_of_rows(crossed, roots, rooted)
        product[: levels.start, levels] = product[levels, : levels.start].T
        return product.take(self._uncrossing, axis=0).take(self._uncrossing, axis=1)
