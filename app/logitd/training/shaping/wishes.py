"""What the options ask of the terms, checked against the features."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from logitd.errors import InvalidOptionError, quoted, suggestion
from logitd.features.notation import Formula, parse_terms
from logitd.features.terms import Term
from logitd.model.record import Points
from logitd.options import TrainOptions
from logitd.tables.rows import Signature
from logitd.tables.spelling import find_names

Value = TypeVar("Value")
_MOST_PAIRS = 30
_DIRECTIONS = {"up": 1, "down": -1}


@dataclass(frozen=True, eq=False)
class Wishes:
    """The terms to make."""

    terms: list[Term]
    dropped: set[str]
    is_auto: bool
    most_pairs: int
    points: Points | None
    """Only for a scorecard."""
    directions: dict[str, int]
    steps: dict[str, float]

    def is_learnt(self, term: Term) -> bool:
        """Whether a term's shape or strength comes from the outcomes."""
        return term.is_piecewise and (self.points is not None or not term.knots)

    @property
    def learns(self) -> bool:
        """Whether any term is learnt from the outcomes."""
        return self.is_auto or any(map(self.is_learnt, self.terms))


def read_wishes(options: TrainOptions, signature: Signature) -> Wishes:
    """Read `terms`, `pairs`, `scorecard`, `points`, `monotone` and `per`. The signature has no offset."""
    formula = parse_terms([] if options.is_intercept_only else options.terms, signature.numbers, signature.texts)
    terms, dropped = _scorecard_terms(formula, signature) if options.is_scorecard else formula[:2]
    in_terms = {name for term in terms for name in term.features}
    if not formula.is_auto and (idle := sorted(dropped - in_terms)):
        raise InvalidOptionError(f"With {quoted('-' + idle[0])} no term uses that feature; list it in ignore instead.")
    # Groups of levels say nothing that the levels themselves would not.
    dropped |= {term.features[0] for term in terms if term.kind == "bin" and term.features[0] in signature.texts}
    wishes = Wishes(
        terms=terms,
        dropped=dropped,
        is_auto=formula.is_auto,
        most_pairs=(_MOST_PAIRS if options.pairs is None else options.pairs) if formula.is_auto else 0,
        points=Points(*options.points or ()) if options.is_scorecard else None,
        directions=_by_number("monotone", options.monotone, signature, _DIRECTIONS.get, "debt:up or age:down"),
        steps=_by_number("per", options.per, signature, _step, "age:10"),
    )
    _check_method(options, wishes)
    return wishes


def _scorecard_terms(formula: Formula, signature: Signature) -> tuple[list[Term], set[str]]:
    if other := ["auto"] * formula.is_auto + [term.name for term in formula.terms if term.kind != "bin"]:
        raise InvalidOptionError(f"A scorecard has only bins, such as bin(age,25,40,60), and not {quoted(other[0])}.")
    given = {term.features[0]: term for term in formula.terms}
    used = set(signature.used)
    names = [name for name in signature.entries if name in used]
    return [given.get(name) or Term(name=f"bin({name})", kind="bin", features=[name]) for name in names], set(names)


def _step(text: str) -> float | None:
    try:
        return float(text) if 0 < float(text) < 1e100 else None
    except ValueError:
        return None


def _by_number(
    option: str, entries: Iterable[str], signature: Signature, read: Callable[[str], Value | None], example: str
) -> dict[str, Value]:
    found: dict[str, Value] = {}
    for entry in entries:
        name, _, text = entry.rpartition(":")
        if (value := read(text.strip().lower())) is None or not name:
            raise InvalidOptionError(f"{option} is {quoted(entry)}, but it must be like {example}.")
        (index,) = find_names([name], signature.used)
        if index is None or index >= len(signature.numbers):
            why = f"no feature in use; {suggestion(name, signature.numbers)}" if index is None else "a category."
            raise InvalidOptionError(f"{option} needs a number, but {quoted(name)} is {why}")
        if found.setdefault(signature.numbers[index], value) != value:
            raise InvalidOptionError(f"{option} names {quoted(name)} twice; give it once.")
    return found


def _check_method(options: TrainOptions, wishes: Wishes) -> None:
    what = "monotone" if wishes.directions else "a scorecard or a learnt term" if wishes.learns else None
    refused = {
        f"method={options.method}": options.method != "mle",
        f"solver={options.solver}": options.solver != "newton",
        "l1": bool(options.l1 and wishes.directions),
    }
    if what and (names := [name for name, given in refused.items() if given]):
        raise InvalidOptionError(f"{names[0]} cannot be used with {what}; leave one of them out.")
    if options.offset is not None and (options.is_scorecard or options.method in ("fisher", "perceptron")):
        other = "A scorecard" if options.is_scorecard else f"method={options.method}"
        raise InvalidOptionError(f"{other} cannot have an offset; leave one of them out.")
    if options.pairs and not wishes.is_auto:
        raise InvalidOptionError("pairs needs terms=auto.")
