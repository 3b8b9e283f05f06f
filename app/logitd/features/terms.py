"""Extra terms: powers, logarithms, splines and products. They are parsed, never evaluated."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from logitd.errors import InvalidInputError, quoted, suggestion
from logitd.features.kinds import Record
from logitd.tables.spelling import find_names

_CALL = re.compile(r"(log|spline)\s*\((.+)\)", re.IGNORECASE | re.DOTALL)
_POWER = re.compile(r"(.+)\^\s*(-?\d{1,2}(?:\.\d+)?)", re.DOTALL)
_MOST_FACTORS = 4


class Algebra(NamedTuple):
    """What terms are made of besides + − ×: arrays in the encoder, expressions in an export."""

    columns: Callable[[str], Sequence[Any]]
    """A feature's own terms: the number and any missing-indicator, or each level but the reference."""
    log: Callable[[Any], Any]
    ramp: Callable[[Any], Any]
    """max(x, 0)."""
    power: Callable[[Any, float], Any]


class Term(Record):
    """Columns that are computed from features, after their gaps are filled."""

    name: str
    kind: Literal["power", "log", "spline", "product"]
    features: list[str] = Field(min_length=1, max_length=_MOST_FACTORS)
    exponent: float = 1.0
    knots: list[float] = []

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.knots != sorted(set(self.knots)):
            raise ValueError("the knots must rise")
        return self

    def width(self, own: Mapping[str, Sequence[str]]) -> int:
        """Count the columns without making them."""
        return math.prod(len(own[name]) for name in self.features) if self.kind == "product" else len(self.names(own))

    def names(self, own: Mapping[str, Sequence[str]]) -> list[str]:
        """Name the columns, given the names of each feature's own terms."""
        if self.kind == "product":
            return [":".join(factors) for factors in product(*(own[name] for name in self.features))]
        if self.kind == "spline":
            return [f"{self.name}[{number}]" for number in range(1, len(self.knots) - 1)]
        return [self.name]

    def values(self, algebra: Algebra) -> list[Any]:
        """Compute the columns."""
        if self.kind == "product":
            choices = product(*map(algebra.columns, self.features))
            return [reduce(lambda left, right: left * right, factors) for factors in choices]
        value = algebra.columns(self.features[0])[0]
        if self.kind == "spline":
            return self._spline(value, algebra)
        return [algebra.log(value) if self.kind == "log" else algebra.power(value, self.exponent)]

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


def parse_term(text: str, numbers: Sequence[str], categories: Sequence[str]) -> Term:
    """Read `age^2`, `log(income)`, `spline(age)` or `age:region`."""
    text, names = text.strip(), [*numbers, *categories]

    def refuse(why: str) -> InvalidInputError:
        return InvalidInputError(f"The term {quoted(text)} {why}", "invalid_term")

    def find(name: str) -> str | None:
        (index,) = find_names([name], names)
        return None if index is None else names[index]

    def feature(name: str) -> str:
        if (found := find(name)) is None:
            raise refuse(f"names {quoted(name)}, which is not a feature in use; {suggestion(name, names)}")
        return found

    def number(name: str) -> list[str]:
        if feature(name) not in numbers:
            raise refuse(f"needs a number, but {quoted(name)} is a category.")
        return [feature(name)]

    if (call := _CALL.fullmatch(text)) and (":" not in text or find(call[2])):
        return Term(name=text, kind="log" if call[1].lower() == "log" else "spline", features=number(call[2]))
    if (power := _POWER.fullmatch(text)) and (":" not in text or find(power[1])):
        return Term(name=text, kind="power", features=number(power[1]), exponent=float(power[2]))
    if not 1 <= text.count(":") <= 2 * _MOST_FACTORS:
        raise refuse("is not one of the forms age^2, log(income), spline(age) and age:region.")
    factors: list[str] = []
    for part in text.split(":"):  # a name may hold a colon itself
        if factors and not find(factors[-1]) and any(name.startswith(f"{factors[-1]}:") for name in names):
            factors[-1] += f":{part}"
        else:
            factors.append(part)
    found = [feature(factor) for factor in factors]
    if not 2 <= len(set(found)) == len(found) <= _MOST_FACTORS:
        raise refuse(f"must multiply 2 to {_MOST_FACTORS} different features.")
    return Term(name=text, kind="product", features=found)
