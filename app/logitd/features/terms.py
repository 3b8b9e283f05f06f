"""Extra terms: powers, logarithms, splines, curves, bins, pairs and products."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import product
from operator import mul, not_
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from logitd.features.factors import Factor, Factors
from logitd.features.kinds import NumberFeature, Record, UsedFeature

MOST_PARTS = 4
Kind = Literal["power", "log", "log1p", "spline", "product", "plain", "smooth", "bin", "pair"]
_OF_A_NUMBER = ("power", "log", "log1p", "spline", "smooth")


class Algebra(NamedTuple):
    """What terms are made of besides + − ×: arrays in the encoder, expressions in an export."""

    columns: Callable[[str], Sequence[Any]]
    """A feature's own terms: the number and any missing-indicator, or each level but the reference."""
    log: Callable[[Any], Any]
    ramp: Callable[[Any], Any]
    """max(x, 0)."""
    power: Callable[[Any, float], Any]
    factor: Callable[[Factor], Any]


def own_terms(feature: UsedFeature) -> list[str]:
    """Name a feature's own terms."""
    if isinstance(feature, NumberFeature):
        return [feature.name] + [f"{feature.name}[missing]"] * feature.missing_effect
    return [f"{feature.name}[{name}]" for slot, name in enumerate(feature.slots) if slot != feature.reference_slot]


class Term(Record):
    """Columns that are computed from features, after their gaps are filled."""

    name: str
    kind: Kind
    """`plain` is a feature's own terms, as a part of a product."""
    features: list[str] = Field(min_length=1, max_length=MOST_PARTS)
    exponent: float = 1.0
    knots: list[float] = []
    """A spline's knots, or the cuts that the user gave for bins."""
    parts: list["Term"] = Field([], max_length=MOST_PARTS, exclude_if=not_)
    """What a product multiplies, unless it is the features' own terms."""
    basis: list[Factors] = Field([], exclude_if=not_)
    """The columns of a curve, of bins or of a pair."""
    freedom: int = Field(4, exclude=True)
    """A spline's degrees of freedom, from which its knots follow."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.knots != sorted(set(self.knots)):
            raise ValueError("the knots must rise")
        if self.parts and [own.features for own in self.parts] != [[name] for name in self.features]:
            raise ValueError("a product must have one part for each feature")
        if any([factor.feature for factor in column] != self.features for column in self.basis):
            raise ValueError("a basis must have one factor for each feature")
        return self

    @property
    def is_piecewise(self) -> bool:
        """Whether the columns are those of `basis`."""
        return self.kind in ("smooth", "bin", "pair")

    @property
    def is_in_format_1(self) -> bool:
        """Whether the first release knows this kind of term."""
        return self.kind in ("power", "log", "spline", "product") and not (self.parts or self.basis)

    def multiplied(self) -> list["Term"]:
        """Return what a product multiplies; any other term is its own only part."""
        if self.kind != "product":
            return [self]
        return self.parts or [Term(name=name, kind="plain", features=[name]) for name in self.features]

    def suits(self, features: Mapping[str, UsedFeature]) -> bool:
        """Whether this can be computed from the features in use."""
        if not all(name in features for name in self.features):
            return False
        if self.kind in _OF_A_NUMBER and features[self.features[0]].type != "number":
            return False
        factors = (factor for column in self.basis for factor in column)
        return all(own.suits(features[own.feature]) for own in factors) and all(
            own.suits(features) for own in self.parts
        )

    def width(self, features: Mapping[str, UsedFeature]) -> int:
        """Count the columns without making them."""
        if self.kind == "product":
            return math.prod(len(part._names_as_part(features)) for part in self.multiplied())
        return len(self.basis if self.is_piecewise else self.names(features))

    def names(self, features: Mapping[str, UsedFeature]) -> list[str]:
        """Name the columns."""
        if self.kind == "product":
            return [":".join(own) for own in product(*(part._names_as_part(features) for part in self.multiplied()))]
        if self.kind == "spline":
            return [f"{self.name}[{number}]" for number in range(1, len(self.knots) - 1)]
        if self.is_piecewise:
            brief = self._basis_names(features, 7)
            return brief if len(set(brief)) == len(brief) else self._basis_names(features, 17)
        return own_terms(features[self.features[0]]) if self.kind == "plain" else [self.name]

    def _basis_names(self, features: Mapping[str, UsedFeature], digits: int) -> list[str]:
        labels = ([own.label(features[own.feature], digits) for own in column] for column in self.basis)
        return [self.name + "".join(own) for own in labels]

    def _names_as_part(self, features: Mapping[str, UsedFeature]) -> list[str]:
        return [f"{self.name}[0]"] * (self.kind == "spline") + self.names(features)

    def values(self, algebra: Algebra) -> list[Any]:
        """Compute the columns."""
        if self.kind == "product":
            return [reduce(mul, own) for own in product(*(part._as_part(algebra) for part in self.multiplied()))]
        if self.is_piecewise:
            return [reduce(mul, map(algebra.factor, column)) for column in self.basis]
        own = algebra.columns(self.features[0])
        match self.kind:
            case "plain":
                return list(own)
            case "spline":
                return self._spline(own[0], algebra)
            case "power":
                return [algebra.power(own[0], self.exponent)]
        return [algebra.log(own[0] + 1.0 if self.kind == "log1p" else own[0])]

    def _as_part(self, algebra: Algebra) -> list[Any]:
        """A spline's columns are only its bends, since the number itself is a term; in a product it needs both."""
        line = algebra.columns(self.features[0])[:1] if self.kind == "spline" else []
        return [*line, *self.values(algebra)]

    def _spline(self, value: Any, algebra: Algebra) -> list[Any]:
        """A natural cubic basis. Past the last knot it is continued as a line, where cubes would cancel badly."""
        if len(self.knots) < 3:
            return []
        last = self.knots[-1]
        unit = 1 / (last - self.knots[0])
        beyond = algebra.ramp(value - last) * unit

        def piece(knot: float) -> Any:
            inside, room = algebra.ramp(value - knot) * unit - beyond, (last - knot) * unit
            return algebra.power(inside, 3) * (1 / room) + beyond * (3 * room)

        final = piece(self.knots[-2])
        return [piece(knot) - final for knot in self.knots[:-2]]
