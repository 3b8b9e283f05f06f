"""A model's features, each with its rules for matching, nulls and unseen levels spelt out."""

import re
import sys
from operator import not_
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from logitd.arrays import Array

FAR = 1.0
"""A number is far outside the training range once it is more than this many widths of the range beyond it."""


class Record(BaseModel):
    """Plain, immutable data that is stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NumberFeature(Record):
    """A measurement."""

    name: str
    type: Literal["number"] = "number"
    used: Literal[True] = True
    nullable: bool = False
    fill: float = 0.0
    """What a null becomes."""
    missing_effect: bool = False
    """Whether a null also sets the indicator `name[missing]`."""
    minimum: float | None = None
    maximum: float | None = None
    plain: bool = Field(True, exclude_if=bool)
    """Whether the number itself has a coefficient, and not only the terms that are made of it."""
    offset: bool = Field(False, exclude_if=not_)
    """Whether that coefficient was held at 1."""

    @property
    def range(self) -> tuple[float, float]:
        """The training range; or, where that is unknown, the finite numbers'."""
        largest = sys.float_info.max
        return -largest if self.minimum is None else self.minimum, largest if self.maximum is None else self.maximum

    def ranges_outside(self, values: Array) -> Array:
        """Return how far values lie outside the training range, in widths of it; 0 if the range is unknown."""
        if self.minimum is None or self.maximum is None or self.minimum >= self.maximum:
            return np.zeros(len(values))
        with np.errstate(over="ignore"):
            beyond: Array = np.fmax(np.fmax(self.minimum - values, values - self.maximum), 0.0)
            return beyond / (self.maximum - self.minimum)


class DatePart(Record):
    """Where a category's levels come from."""

    column: str
    part: Literal["weekday", "month", "hour"]
    day_first: bool | None = None
    """None if the training rows did not show it."""


class CategoryFeature(Record):
    """A column of levels. Its slots are the levels, then one for pooled levels and one for nulls, if it has them."""

    name: str
    type: Literal["category"] = "category"
    used: Literal[True] = True
    nullable: bool = False
    levels: list[str]
    pooled: list[str] = []
    """The rare levels that share one effect."""
    missing_effect: bool = False
    shares: list[Annotated[float, Field(ge=0, le=1)]]
    """Each slot's share of the training rows. An unseen level scores as the slots' mean, weighted by these."""
    reference_slot: int = Field(ge=0)
    null_slot: int = Field(ge=0)
    matching: Literal["loose", "case_sensitive", "exact"] = "loose"
    unseen: Literal["mean", "refuse"] = "mean"
    unseen_effect: float | None = None
    """What an imported model gives an unseen level instead of the mean, as a contrast with the reference."""
    plain: bool = Field(True, exclude_if=bool)
    """Whether the levels themselves have coefficients."""
    date: DatePart | None = Field(None, exclude_if=not_)
    """Only for a category that is worked out from a column of dates."""

    @property
    def slots(self) -> list[str]:
        """The name of each slot."""
        return slot_names(self.levels, pooled=bool(self.pooled), missing=self.missing_effect)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count = len(self.levels) + bool(self.pooled) + self.missing_effect
        if len(self.shares) != count or max(self.reference_slot, self.null_slot) >= count:
            raise ValueError("shares, reference_slot and null_slot must match the levels")
        return self


class Analyser(Record):
    """How an imported vectoriser cuts text into terms."""

    pattern: re.Pattern[str]
    lowercase: bool
    accents: Literal["keep", "ascii", "unicode"]
    stop_words: list[str]
    ngrams: tuple[Annotated[int, Field(ge=1, le=10)], Annotated[int, Field(ge=1, le=10)]]


class SparseFeature(Record):
    """A column with too many coefficients to list: text, tags, a category of many levels, or a sparse matrix's row."""

    name: str
    type: Literal["text", "tags", "category", "vector"]
    used: Literal[True] = True
    nullable: bool = False
    terms: int = Field(ge=0)
    case_sensitive: bool = False
    counts: Literal["binary", "raw", "log"] = "binary"
    """What a term that occurs n times is worth, before its idf: 1, n or 1 + ln n."""
    unit_length: bool = False
    """Whether a cell's values are scaled so that their squares add up to 1."""
    analyser: Analyser | None = None


class UnusedFeature(Record):
    """A column that keeps its place in a row but has no effect."""

    name: str
    type: Literal["number", "category", "date"]
    used: Literal[False] = False
    reason: Literal["constant", "date", "free_text", "identifier", "dropped", "unusable"]


UsedFeature = NumberFeature | CategoryFeature
Feature = UsedFeature | SparseFeature | UnusedFeature


def slot_names(levels: list[str], *, pooled: bool, missing: bool) -> list[str]:
    """Name a category's slots, keeping the two special ones apart from real levels of the same name."""
    names = list(levels)
    for name, present in (("other", pooled), ("missing", missing)):
        while present and name in levels:
            name = f"({name})"
        names += [name] * present
    return names
