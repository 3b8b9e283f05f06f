"""Ramps, bins and sets of levels, of which curves and pairs are made; and the quick way to compute hundreds of them."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from operator import not_
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from logitd.arrays import Array, Indices
from logitd.features.kinds import CategoryFeature, NumberFeature, Record
from logitd.regression.design import Design

_NAMED_LEVELS = 6
_LONG_ROW = 256


class Factor(Record):
    """A function of one feature that goes from 0 to 1, less `centre`.

    A ramp climbs from `low` to `high`, and is flat outside. A bin is 1 from `low` up to but not at `high`. `levels` is
    1 for its `slots`, where the one after the category's last stands for an unseen level. `gap` is 1 for a null.
    """

    feature: str
    kind: Literal["ramp", "bin", "levels", "gap"]
    low: float | None = Field(None, exclude_if=lambda value: value is None)
    high: float | None = Field(None, exclude_if=lambda value: value is None)
    slots: tuple[int, ...] = Field((), exclude_if=not_)
    centre: float = Field(0.0, ge=0, le=1, exclude_if=not_)

    @model_validator(mode="after")
    def _rising(self) -> Self:
        low, high = self.ends
        if not (low < high and (self.kind != "ramp" or 1e-300 < high - low < 1e300)):
            raise ValueError("a factor's low must be below its high")
        return self

    @property
    def ends(self) -> tuple[float, float]:
        """`low` and `high`, infinite where there is none."""
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    @property
    def line(self) -> tuple[float, float, float, float]:
        """Low, high, origin and slope: the value is `(clip(x, low, high) − origin) × slope`, of an indicator too."""
        low, high = self.ends if self.kind == "ramp" else (0.0, 1.0)
        return low, high, low + self.centre * (high - low), 1 / (high - low)

    def by_slot(self, feature: CategoryFeature) -> list[float]:
        """Give the indicator of `levels` for each slot, and then for an unseen level."""
        indicator = [0.0] * len(feature.shares) + [self.centre]
        for slot in self.slots:
            indicator[slot] = 1.0
        return indicator

    def suits(self, feature: NumberFeature | CategoryFeature) -> bool:
        """Whether this can be computed from a feature."""
        if isinstance(feature, CategoryFeature):
            return self.kind == "levels" and all(0 <= slot <= len(feature.shares) for slot in self.slots)
        return feature.missing_effect if self.kind == "gap" else self.kind != "levels"

    def label(self, feature: NumberFeature | CategoryFeature, digits: int) -> str:
        """Say where this is 1, or climbs."""
        if isinstance(feature, CategoryFeature):
            names = feature.slots
            levels = [names[slot] for slot in self.slots if slot < len(names)]
            more = f" and {len(levels) - _NAMED_LEVELS} more" * (len(levels) > _NAMED_LEVELS and digits < 17)
            return f"[{', '.join(levels[:_NAMED_LEVELS] if more else levels)}{more}]"
        low, high = (f"{end:.{digits}g}" for end in self.ends)
        return {"gap": "[missing]", "ramp": f"[{low} to {high}]", "bin": f"[{low}, {high})"}[self.kind]


Factors = tuple[Factor] | tuple[Factor, Factor]
"""A column: one factor, or the product of two."""


class Basis:
    """Appends columns to a design: lone factors first, and then products."""

    def __init__(
        self,
        columns: Sequence[Factors],
        own_positions: Mapping[str, Sequence[int]],
        categories: Sequence[CategoryFeature],
    ) -> None:
        """`own_positions` says where in θ each number and its missing-indicator are."""
        products = [column for column in columns if len(column) == 2]
        shared = {factor: row for row, factor in enumerate(dict.fromkeys(chain.from_iterable(products)))}
        lone = [column[0] for column in columns[: len(columns) - len(products)]]
        self._lone_count, self._factors = len(lone), _Factors([*lone, *shared], own_positions, categories)
        self._lefts, self._rights = (_indices([shared[column[side]] for column in products]) for side in (0, 1))

    def widen(self, design: Design) -> Design:
        """Return the design with the columns after its numbers."""
        if len(design.numbers) < _LONG_ROW:
            return self._widen(design)
        with np.errstate():
            # NumPy would copy each factor's constants into a buffer, which makes these steps three times as slow.
            np.setbufsize(16)
            return self._widen(design)

    def _widen(self, design: Design) -> Design:
        rows, width = design.numbers.shape
        products, factors_end = width + self._lone_count, width + self._factors.count
        end = products + len(self._lefts)
        # Each column is a row here, so that every step runs along memory.
        wide = np.empty((max(end, factors_end), rows))
        wide[:width] = design.numbers.T
        self._factors.compute(wide[:width], design.codes, wide[width:factors_end])
        if end > products:
            # The products take the place of the factors that they are made of.
            shared = wide[products:]
            np.multiply(shared.take(self._lefts, 0), shared.take(self._rights, 0), wide[products:end])
        return Design(wide[:end].T, *design[1:])


class _Factors:
    """Computes all factors of a kind in one step."""

    def __init__(
        self, factors: list[Factor], own_positions: Mapping[str, Sequence[int]], categories: Sequence[CategoryFeature]
    ) -> None:
        self.count = len(factors)
        positions = [own_positions[own.feature][own.kind == "gap"] if own.kind != "levels" else 1 for own in factors]
        self._sources = _indices(positions) - 1 if any(own.kind != "levels" for own in factors) else None
        self._bins = _indices([row for row, own in enumerate(factors) if own.kind == "bin"])
        self._bin_ends = _as_columns([factors[row].ends for row in self._bins], 2)
        self._lines = _as_columns([own.line for own in factors], 4)
        rows_of: dict[str, list[int]] = {}
        for row, factor in enumerate(factors):
            rows_of.setdefault(factor.feature, []).append(row)
        self._tables = [
            (index, _indices(rows), np.array([factors[row].by_slot(feature) for row in rows]))
            for index, feature in enumerate(categories)
            if (rows := rows_of.get(feature.name))
        ]

    def compute(self, numbers: Array, codes: Sequence[Indices], values: Array) -> None:
        if self._sources is not None:
            numbers.take(self._sources, 0, values, "clip")
        if len(self._bins):
            binned = values.take(self._bins, 0)
            values[self._bins] = (self._bin_ends[0] <= binned) & (binned < self._bin_ends[1])
        for category, rows, table in self._tables:
            values[rows] = table.take(codes[category], 1)
        low, high, origin, slope = self._lines
        np.minimum(np.maximum(values, low, out=values), high, out=values)
        values -= origin
        values *= slope


def _as_columns(rows: Sequence[tuple[float, ...]], width: int) -> tuple[Array, ...]:
    return tuple(np.array(rows).reshape(-1, width).T[:, :, None].copy())


def _indices(values: list[int]) -> Indices:
    return np.array(values, dtype=np.intp)
