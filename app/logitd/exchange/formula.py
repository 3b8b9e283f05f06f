"""A model's probability as a formula, written once for every language that it is exported to."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from logitd.features.factors import Factor
from logitd.features.kinds import CategoryFeature, NumberFeature, UsedFeature
from logitd.features.levels import LevelMatcher, exact_slots
from logitd.features.terms import Algebra
from logitd.model.model import Model
from logitd.tables.spelling import Gaps

_BOOLEAN_SPELLINGS = ("true", "false", "True", "False", "1", "0", "1.0", "0.0")


class Language(ABC):
    """Builds expressions, each known by a string. An undefined value is its NULL or NaN, and spreads to the result."""

    @abstractmethod
    def constant(self, value: float) -> str:
        """Write a number."""

    @abstractmethod
    def number(self, name: str, *, checked: bool = True) -> str:
        """Read a numeric column. `checked=False` is for a further use of it, which need not test it again."""

    @abstractmethod
    def clip(self, operand: str, low: float, high: float) -> str:
        """Bring a value inside a range."""

    @abstractmethod
    def within(self, operand: str, low: float | None, high: float | None) -> str:
        """Give 1 from `low` up to but not at `high`, and else 0. None is no limit."""

    @abstractmethod
    def if_null(self, name: str, then: str, otherwise: str) -> str:
        """Choose by whether a numeric column is null."""

    @abstractmethod
    def if_among(self, operand: str, codes: Sequence[float], then: str | None, otherwise: str) -> str:
        """Choose by whether a value is one of some numbers. None is undefined."""

    @abstractmethod
    def lookup(self, name: str, levels: dict[str, float], null: float | None, other: float | None) -> str:
        """Map a column's levels, its null and any other value to numbers. None is undefined."""

    @abstractmethod
    def apply(self, operation: str, *operands: str) -> str:
        """Apply Add, Sub, Mul, Abs, Log or Sum."""

    @abstractmethod
    def power(self, base: str, exponent: float) -> str:
        """Raise to a fixed power."""

    @abstractmethod
    def inverse_logit(self, score: str) -> str:
        """Convert log-odds to a probability."""

    @abstractmethod
    def bounded(self, operand: str, degree: float) -> str:
        """Keep a product of `degree` such values from overflowing or underflowing, where that is an error."""


@dataclass(frozen=True)
class _Value:
    language: Language
    text: str

    def apply(self, operation: str, *others: "_Value | float") -> "_Value":
        operands = (other.text if isinstance(other, _Value) else self.language.constant(other) for other in others)
        return _Value(self.language, self.language.apply(operation, self.text, *operands))

    def power(self, exponent: float) -> "_Value":
        return _Value(self.language, self.language.power(self.text, exponent))

    def bounded(self, degree: int) -> "_Value":
        return _Value(self.language, self.language.bounded(self.text, degree))

    def __add__(self, other: "_Value | float") -> "_Value":
        return self.apply("Add", other)

    def __sub__(self, other: "_Value | float") -> "_Value":
        return self.apply("Sub", other)

    def __mul__(self, other: "_Value | float") -> "_Value":
        return self.apply("Mul", other)


def probability(model: Model, language: Language) -> str:
    """Write the probability of the positive class."""
    schema, theta = model.schema, model.theta.tolist()
    gaps = Gaps(model.record.missing)
    numbers = {feature.name: _number_columns(feature, gaps, language) for feature in schema.numbers}
    parts = [_Value(language, language.constant(theta[0]))]
    for name, columns in numbers.items():
        parts += [column * theta[at] for column, at in zip(columns, schema.own_positions[name], strict=True)]
    spellings = {feature.name: _spellings(feature, model.record.missing) for feature in schema.categories}
    for feature, part in zip(schema.categories, schema.layout.categories, strict=True):
        parts.append(_by_slot(feature, spellings[feature.name], theta[part], None, language))

    def columns_of(name: str, degree: int) -> list[_Value]:
        if name in numbers:
            return [column.bounded(degree) if degree > 1 else column for column in numbers[name]]
        feature = schema.categories[schema.signature.texts.index(name)]
        slots = range(len(feature.shares))
        # The category's own term has already made any other level undefined.
        indicators = ([float(slot == own) for slot in slots] for own in slots if own != feature.reference_slot)
        return [_by_slot(feature, spellings[name], values, 0.0, language) for values in indicators]

    @cache
    def factor(own: Factor) -> _Value:
        return _factor(own, schema.used[own.feature], spellings.get(own.feature, {}), gaps, language)

    extra: list[_Value] = []
    for term in schema.terms:
        powers = (abs(part.exponent) for part in term.multiplied() if part.features[0] in numbers)
        own = partial(columns_of, degree=math.ceil(sum(powers)) if term.kind == "product" else 1)
        extra += term.values(Algebra(own, lambda x: x.apply("Log"), _ramp, _Value.power, factor))
    parts += [column * slope for column, slope in zip(extra, theta[1 + schema.plain_width :], strict=False)]
    return language.inverse_logit(parts[0].apply("Sum", *parts[1:]).text)


def _ramp(value: _Value) -> _Value:
    return (value + value.apply("Abs")) * 0.5


def _factor(factor: Factor, feature: UsedFeature, spellings: dict[str, int], gaps: Gaps, language: Language) -> _Value:
    low, high, origin, slope = factor.line
    if isinstance(feature, CategoryFeature):
        return _by_slot(feature, spellings, [own - origin for own in factor.by_slot(feature)], -origin, language)
    value = _number_columns(feature, gaps, language, checked=False)[factor.kind == "gap"]
    if factor.kind == "ramp":
        return (_Value(language, language.clip(value.text, low, high)) - origin) * slope
    if factor.kind == "bin":
        value = _Value(language, language.within(value.text, factor.low, factor.high))
    return value - origin if origin else value


def _number_columns(feature: NumberFeature, gaps: Gaps, language: Language, *, checked: bool = True) -> list[_Value]:
    name, constant = feature.name, language.constant
    value = language.number(name, checked=checked)

    def if_gap(then: str | None, otherwise: str) -> _Value:
        otherwise = language.if_among(value, gaps.numbers, then, otherwise) if gaps.numbers else otherwise
        return _Value(language, otherwise if then is None else language.if_null(name, then, otherwise))

    filled = if_gap(constant(feature.fill) if feature.nullable else None, value)
    return [filled, if_gap(constant(1.0), constant(0.0))] if feature.missing_effect else [filled]


def _spellings(feature: CategoryFeature, missing: Sequence[str]) -> dict[str, int]:
    """Give the slot of each level, also as a column of floats or booleans would spell it: 1 is 1.0 and true is 1."""
    slots = exact_slots(feature)
    others = _as_floats(slots)
    others += _BOOLEAN_SPELLINGS if {level.lower() for level in slots} <= set(_BOOLEAN_SPELLINGS) else ()
    nearest = LevelMatcher(feature).nearest
    words = (spell(word) for word in missing for spell in (str, str.lower, str.upper, str.capitalize, str.title))
    gaps = dict.fromkeys([*words, *_as_floats(missing)] if feature.nullable else (), feature.null_slot)
    return slots | {text: slot for text in others if text not in slots and (slot := nearest(text)) >= 0} | gaps


def _as_floats(levels: Iterable[str]) -> list[str]:
    return [f"{level}.0" for level in levels if level.removeprefix("-").isdecimal()]


def _by_slot(
    feature: CategoryFeature, slots: dict[str, int], values: Sequence[float], other: float | None, language: Language
) -> _Value:
    listed = {level: values[slot] for level, slot in slots.items() if values[slot] != other}
    null = values[feature.null_slot] if feature.nullable else None
    return _Value(language, language.lookup(feature.name, listed, null, other))
