"""The design matrix, kept as a numeric block and one integer code per category: never one-hot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices, Mask, take_rows
from logitd.sparse import Sparse, taken_rows

_MOST_LEVELS_AS_COLUMNS = 64


class Design(NamedTuple):
    """Encoded rows."""

    numbers: Array
    codes: Sequence[Indices]
    sparse: Sparse | None = None
    """Only in a wide model. Its coefficients follow those of the `Layout`."""

    def take(self, rows: slice | Indices) -> "Design":
        """Select rows."""
        return Design(
            take_rows(self.numbers, rows), [codes[rows] for codes in self.codes], taken_rows(self.sparse, rows)
        )

    @staticmethod
    def joined(parts: Sequence["Design"]) -> "Design":
        """Put parts together."""
        codes = [np.concatenate(own) for own in zip(*(part.codes for part in parts), strict=True)]
        return Design(np.concatenate([part.numbers for part in parts]), codes)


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
        for codes, part in zip(design.codes, self.categories, strict=True):
            product += theta[part].take(codes, axis=0)
        return product

    def transpose_times(self, design: Design, values: Array) -> Array:
        """Return Xᵀ v."""
        product = np.empty(self.size)
        product[0] = values.sum()
        product[self.numbers] = np.dot(values, design.numbers)
        for codes, part, count in zip(design.codes, self.categories, self.level_counts, strict=True):
            product[part] = np.bincount(codes, values, count)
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
        """Return Xᵀ W X. This overwrites the design's numbers, to spare the block a second copy."""
        rooted = design.numbers
        roots = np.ones(len(rooted)) if weights is None else np.sqrt(weights)
        if weights is not None:
            rooted *= roots[:, None]
        product = np.zeros((self.size, self.size))
        product[0, 0] = np.dot(roots, roots)
        product[self.numbers, self.numbers] = np.dot(rooted.T, rooted)
        product[0, self.numbers] = product[self.numbers, 0] = np.dot(roots, rooted)
        if design.codes:
            self._add_categories(product, design.codes, rooted, roots, weights)
        return product

    def _add_categories(
        self, product: Array, codes: Sequence[Indices], rooted: Array, roots: Array, weights: Array | None
    ) -> None:
        self._add_numbers_by_level(product, codes, rooted, roots)
        for index, (part, count) in enumerate(zip(self.categories, self.level_counts, strict=True)):
            own = codes[index]
            product[0, part] = np.bincount(own, weights, count)
            shifted = {earlier: own * earlier for earlier in set(self.level_counts[:index])}
            for other, other_part, other_count in zip(codes[:index], self.categories, self.level_counts, strict=False):
                pairs = np.bincount(shifted[other_count] + other, weights, count * other_count)
                product[other_part, part] = pairs.reshape(count, other_count).T
            product[part, : part.start] = product[: part.start, part].T
            np.fill_diagonal(product[part, part], product[0, part])

    def _add_numbers_by_level(self, product: Array, codes: Sequence[Indices], rooted: Array, roots: Array) -> None:
        """Beside many numbers, one product with a few levels' indicators is far quicker than a count for each."""
        weighted = None
        for own, part, count in zip(codes, self.categories, self.level_counts, strict=True):
            if count <= min(self.number_count, _MOST_LEVELS_AS_COLUMNS):
                product[self.numbers, part] = np.dot((own == np.arange(count)[:, None]) * roots, rooted).T
                continue
            weighted = np.multiply(rooted.T, roots, order="C") if weighted is None else weighted
            for position, column in enumerate(weighted, start=1):
                product[position, part] = np.bincount(own, column, count)
