"""A model as one expression of standard SQL."""

from logitd.errors import InvalidInputError, quoted
from logitd.exchange.formula import Language, probability
from logitd.model.model import Model

_INFIX = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_FUNCTIONS = {"Pow": "POWER", "Abs": "ABS", "Exp": "EXP"}
# SQLite refuses an expression over 1,000 deep, and each term of a flat sum is one level.
_TERMS_IN_A_SUM = 50


def to_sql(model: Model) -> str:
    """Write the probability, over columns named as the features."""
    return probability(model, _Sql()) + "\n"


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise InvalidInputError(f"SQL cannot spell {quoted(text)}, which holds a NUL; retrain without it.")
    return mark + text.replace(mark, 2 * mark) + mark


class _Sql(Language):
    def constant(self, value: float) -> str:
        # Without an exponent some engines would take it for a DECIMAL, and round.
        digits = repr(float(value)) + "e0" * ("e" not in repr(float(value)))
        return f"({digits})" if digits.startswith("-") else digits

    def number(self, name: str) -> str:
        # SQLite casts any text to 0, and takes the quoted name of an absent column for text.
        cast = f"CAST({self._column(name)} AS DOUBLE PRECISION)"
        return f"CASE WHEN {self._column(name)} = {cast} THEN {cast} END"

    def _column(self, name: str) -> str:
        return _quote(name, '"')

    def if_null(self, name: str, then: str, otherwise: str) -> str:
        return f"CASE WHEN {self._column(name)} IS NULL THEN {then} ELSE {otherwise} END"

    def lookup(self, name: str, levels: dict[str, float], null: float | None, other: float | None) -> str:
        rest = "NULL" if other is None else self.constant(other)
        cases = " ".join(
            f"""WHEN {_quote(level, "'")} THEN {self.constant(value)}""" for level, value in levels.items()
        )
        # Compared in the column's own type, DuckDB would round the level '1.5' to 2, or fail on one that is a word.
        known = f"CASE CAST({self._column(name)} AS VARCHAR) {cases} ELSE {rest} END" if cases else rest
        return known if null is None or null == other else self.if_null(name, self.constant(null), known)

    def apply(self, operation: str, *operands: str) -> str:
        if operation in _INFIX:
            return f"({operands[0]} {_INFIX[operation]} {operands[1]})"
        if operation == "Pow" and operands[1].startswith("(-"):
            return f"POWER(NULLIF({operands[0]}, 0), {operands[1]})"
        if operation in _FUNCTIONS:
            return f"{_FUNCTIONS[operation]}({', '.join(operands)})"
        if operation == "Log":
            return f"LN(CASE WHEN {operands[0]} > 0 THEN {operands[0]} END)"
        groups = ["\n  + ".join(operands[at : at + _TERMS_IN_A_SUM]) for at in range(0, len(operands), _TERMS_IN_A_SUM)]
        return f"({groups[0]})" if len(groups) == 1 else self.apply("Sum", *(f"({group})" for group in groups))
