"""Reads the option `terms`. A term is parsed, never evaluated."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from logitd.errors import InvalidInputError, quoted, suggestion
from logitd.features.terms import MOST_PARTS, Term
from logitd.tables.spelling import find_names

_CALL = re.compile(r"(log|log1p|spline|smooth|bin)\s*\((.+)\)", re.IGNORECASE | re.DOTALL)
_POWER = re.compile(r"(.+)\^\s*(-?\d{1,2}(?:\.\d+)?)", re.DOTALL)
_FORMS = "auto, age^2, log(income), log1p(debt), spline(age), smooth(age), bin(age), age:region and -age"
_MOST_FREEDOM, _MOST_CUTS = 30, 100


class Formula(NamedTuple):
    """What `terms` asks for."""

    terms: list[Term]
    dropped: set[str]
    """The features whose plain columns are to go."""
    is_auto: bool


def is_auto(text: str) -> bool:
    """Whether an entry of `terms` asks for learnt terms."""
    return text.strip().lower() == "auto"


def parse_terms(texts: Sequence[str], numbers: Sequence[str], categories: Sequence[str]) -> Formula:
    """Read every entry, given the features in use."""
    terms, dropped = dict[tuple[str, ...], Term](), set[str]()
    for text in dict.fromkeys(text.strip() for text in texts if not is_auto(text)):
        parser = _Parser(text, numbers, [*numbers, *categories])
        if text.startswith("-") and (parser.find(text[1:]) or not {"(", "^", ":"} & set(text)):
            dropped.add(parser.feature(text[1:]))
            continue
        term = parser.term()
        if {term.name, ":".join(term.features)}.difference(term.features).intersection(parser.names):
            raise parser.refusal("would share its name with a column; rename that column, or list it in ignore.")
        # A feature has one curve and one set of bins, and two features have one pair.
        key = (term.kind, *sorted(term.features)) if term.is_piecewise else (text,)
        if key in terms:
            raise parser.refusal(f"is a second one like {quoted(terms[key].name)}; keep one of them.")
        terms[key] = term
    return Formula(list(terms.values()), dropped, any(map(is_auto, texts)))


class _Parser(NamedTuple):
    text: str
    numbers: Sequence[str]
    names: Sequence[str]

    def refusal(self, why: str) -> InvalidInputError:
        return InvalidInputError(f"The term {quoted(self.text)} {why}", "invalid_term")

    def find(self, name: str) -> str | None:
        (index,) = find_names([name], self.names)
        return None if index is None else self.names[index]

    def feature(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise self.refusal(f"names {quoted(name)}, which is not a feature in use; {suggestion(name, self.names)}")
        return found

    def number(self, name: str) -> str:
        if self.feature(name) not in self.numbers:
            raise self.refusal(f"needs a number, but {quoted(name)} is a category.")
        return self.feature(name)

    def term(self) -> Term:
        if (term := self._of_one_feature(self.text)) is not None:
            return term
        if not 1 <= self.text.count(":") <= 2 * MOST_PARTS:
            raise self.refusal(f"is not one of the forms {_FORMS}.")
        parts = [self._part(text.strip()) for text in self._split_product()]
        features = [part.features[0] for part in parts]
        if not 2 <= len(set(features)) == len(features) <= MOST_PARTS:
            raise self.refusal(f"must multiply 2 to {MOST_PARTS} different features.")
        if all(part.kind == "plain" for part in parts):
            return Term(name=self.text, kind="product", features=features)
        curves = [part for part in parts if part.kind == "smooth"]
        levels = [part for part in parts if part.kind == "plain" and part.features[0] not in self.numbers]
        if curves and len(curves) + len(levels) == len(parts) == 2:
            return Term(name=self.text, kind="pair", features=features)
        return Term(name=self.text, kind="product", features=features, parts=parts)

    def _split_product(self) -> list[str]:
        """A name may hold a colon itself."""
        parts: list[str] = []
        for piece in self.text.split(":"):
            last = parts[-1] if parts else ""
            is_open = last.count("(") > last.count(")") or any(name.startswith(f"{last}:") for name in self.names)
            if parts and is_open and not self.find(last):
                parts[-1] += f":{piece}"
            else:
                parts.append(piece)
        return parts

    def _part(self, text: str) -> Term:
        term = None if self.find(text) else self._of_one_feature(text)
        return term or Term(name=self.feature(text), kind="plain", features=[self.feature(text)])

    def _of_one_feature(self, text: str) -> Term | None:
        if call := _CALL.fullmatch(text):
            name, arguments = self._arguments(call[2])
            if ":" not in text or (self.find(name) and ":" not in "".join(arguments)):
                return self._call(text, call[1].lower(), name, arguments)
        if (power := _POWER.fullmatch(text)) and (":" not in text or self.find(power[1])):
            return Term(name=text, kind="power", features=[self.number(power[1])], exponent=float(power[2]))
        return None

    def _arguments(self, inside: str) -> tuple[str, list[str]]:
        """Part a name, which may hold a comma, from what follows it."""
        pieces = inside.split(",", _MOST_CUTS + 10)
        count = next((at for at in range(len(pieces), 0, -1) if self.find(",".join(pieces[:at]))), 1)
        return ",".join(pieces[:count]), pieces[count:]

    def _call(self, text: str, kind: Any, name: str, arguments: list[str]) -> Term:
        features = [self.feature(name) if kind == "bin" and not arguments else self.number(name)]
        values = list(map(_number, arguments))
        if not values:
            return Term(name=text, kind=kind, features=features)
        if kind == "bin":
            if not (all(map(math.isfinite, values)) and values == sorted(set(values)) and len(values) <= _MOST_CUTS):
                raise self.refusal(f"needs up to {_MOST_CUTS} cuts that rise, as in bin(age,25,40,60).")
            return Term(name=f"bin({features[0]})", kind=kind, features=features, knots=values)
        if kind != "spline":
            raise self.refusal("takes only the name of a feature.")
        if values[1:] or values[0] not in range(2, _MOST_FREEDOM + 1):
            raise self.refusal(f"needs one whole number of degrees of freedom from 2 to {_MOST_FREEDOM}.")
        return Term(name=text, kind=kind, features=features, freedom=int(values[0]))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
