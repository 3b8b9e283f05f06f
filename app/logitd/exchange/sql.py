"""A model as one expression of SQL.

sqlglot writes every name, literal and operation in the dialect. The pieces are joined as text, because a syntax tree
with thousands of terms is slow to write, and too deep for Python's stack.
"""

import re
from collections.abc import Sequence
from functools import cache

import sqlglot
from sqlglot import exp

from logitd.errors import InvalidInputError, quoted
from logitd.exchange.formula import Language, probability
from logitd.model.model import Model

_OPERATIONS = {"Add": "(_0 + _1)", "Sub": "(_0 - _1)", "Mul": "(_0 * _1)", "Abs": "ABS(_0)"}
_OPERATIONS["Log"] = "LN(CASE WHEN _0 > 0 THEN _0 END)"
_DOUBLE = "CAST(_0 AS DOUBLE PRECISION)"
_NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
# SQLite refuses an expression over 1,000 deep, and each term of a flat sum is one level.
_TERMS_IN_A_SUM = 50
# Most engines abort the query on an overflow, and PostgreSQL on an underflow too. A double ends near 10 ** ±308.
_LARGEST_EXPONENT = 300


def to_sql(model: Model, dialect: str) -> str:
    """Write the probability, over columns named as the features."""
    flags = {feature.name for feature in model.schema.numbers if {feature.minimum, feature.maximum} <= {0, 1}}
    return probability(model, _DIALECTS.get(dialect, _Sql)(dialect, flags)) + "\n"


@cache
def _template(pattern: str, dialect: str, source: str) -> str:
    """Translate a pattern with the operands _0, _1 and so on into a format string."""
    return re.sub(r"\b_(\d)\b", r"{\1}", sqlglot.transpile(pattern, read=source, write=dialect)[0])


def _spellable(text: str) -> str:
    if "\0" in text:
        raise InvalidInputError(f"SQL cannot spell {quoted(text)}, which holds a NUL; retrain without it.")
    return text


class _Sql(Language):
    """What the dialects share, which is all that BigQuery needs."""

    def __init__(self, dialect: str, flags: set[str]) -> None:
        self._dialect = dialect
        self._flags = flags
        self._generator = sqlglot.Dialect.get_or_raise(dialect).generator()

    def _write(self, pattern: str, *operands: str, source: str = "postgres") -> str:
        return _template(pattern, self._dialect, source).format(*operands)

    def _column(self, name: str) -> str:
        return self._generator.generate(exp.column(_spellable(name), quoted=True))

    def _text(self, column: str) -> str:
        """Read a column as text, to be compared with `_level`."""
        return self._write("CAST(_0 AS TEXT)", column)

    def _level(self, level: str) -> str:
        return self._generator.generate(exp.Literal.string(level))

    def _double(self, column: str) -> str:
        return self.bounded(self._write(_DOUBLE, column), 1)

    def _flag(self, column: str) -> str:
        """Read a column of numbers or booleans. Few engines cast a boolean to a double, but all cast it to text."""
        text = self._write("CAST(_0 AS TEXT)", column)
        # The third test is for SQLite, which casts any text to 0.
        pattern = """CASE WHEN _0 = 'true' THEN 1 WHEN _0 = 'false' THEN 0
            WHEN _0 LIKE '0%' OR _0 LIKE '-0%' OR CAST(_0 AS DOUBLE PRECISION) <> 0 THEN _1 END"""
        return self._write(pattern, text, self.bounded(self._write(_DOUBLE, text), 1))

    def constant(self, value: float) -> str:
        # Without an exponent some engines would take it for a DECIMAL, and round.
        digits = repr(float(value)) + "e0" * ("e" not in repr(float(value)))
        return f"({digits})" if digits.startswith("-") else digits

    def number(self, name: str, *, checked: bool = True) -> str:
        column = self._column(name)
        return (
            self._flag(column)
            if name in self._flags
            else self._double(column)
            if checked
            else self._write(_DOUBLE, column)
        )

    def clip(self, operand: str, low: float, high: float) -> str:
        pattern = "CASE WHEN _0 < _1 THEN _1 WHEN _0 > _2 THEN _2 ELSE _0 END"
        return self._write(pattern, operand, self.constant(low), self.constant(high))

    def within(self, operand: str, low: float | None, high: float | None) -> str:
        limits = [(test, end) for test, end in (("_0 >= _1", low), ("_0 < _1", high)) if end is not None]
        tests = " AND ".join(self._write(test, operand, self.constant(end)) for test, end in limits) or "1 = 1"
        return f"CASE WHEN {tests} THEN {self.constant(1)} ELSE {self.constant(0)} END"

    def if_null(self, name: str, then: str, otherwise: str) -> str:
        return self._write("CASE WHEN _0 IS NULL THEN _1 ELSE _2 END", self._column(name), then, otherwise)

    def if_among(self, operand: str, codes: Sequence[float], then: str | None, otherwise: str) -> str:
        listed = ", ".join(map(self.constant, dict.fromkeys(codes)))
        return f"CASE WHEN {operand} IN ({listed}) THEN {then or 'NULL'} ELSE {otherwise} END"

    def lookup(self, name: str, levels: dict[str, float], null: float | None, other: float | None) -> str:
        rest = "NULL" if other is None else self.constant(other)
        cases = " ".join(f"WHEN {self._level(_spellable(text))} THEN {self.constant(x)}" for text, x in levels.items())
        # Compared in the column's own type, DuckDB would round the level '1.5' to 2, or fail on one that is a word.
        known = f"CASE {self._text(self._column(name))} {cases} ELSE {rest} END" if cases else rest
        return known if null is None or null == other else self.if_null(name, self.constant(null), known)

    def bounded(self, operand: str, degree: float) -> str:
        exponent = _LARGEST_EXPONENT / max(degree, 1)
        pattern = "CASE WHEN ABS(_0) < _1 THEN 0 WHEN ABS(_0) <= _2 THEN _0 END"
        return self._write(pattern, operand, self.constant(10**-exponent), self.constant(10**exponent))

    def power(self, base: str, exponent: float) -> str:
        if exponent % 1:
            base = self._write("CASE WHEN _0 >= 0 THEN _0 END", base)
        pattern = "POWER(NULLIF(_0, 0), _1)" if exponent < 0 else "POWER(_0, _1)"
        return self._write(pattern, self.bounded(base, abs(exponent)), self.constant(exponent))

    def inverse_logit(self, score: str) -> str:
        return self._write("(1e0 / (1e0 + EXP(-GREATEST(-700, LEAST(700, _0)))))", score, source=self._dialect)

    def apply(self, operation: str, *operands: str) -> str:
        if operation != "Sum":
            return self._write(_OPERATIONS[operation], *operands)
        groups = ["\n  + ".join(operands[at : at + _TERMS_IN_A_SUM]) for at in range(0, len(operands), _TERMS_IN_A_SUM)]
        return f"({groups[0]})" if len(groups) == 1 else self.apply("Sum", *(f"({group})" for group in groups))


class _Unclamped(_Sql):
    """For engines whose GREATEST is absent, or skips a NULL and so would give an undefined row a probability."""

    def inverse_logit(self, score: str) -> str:
        # This tells three ranges apart while writing the score only twice.
        pattern = """CASE SIGN(FLOOR((_0 + 700) / 1400e0))
            WHEN -1 THEN 0e0 WHEN 1 THEN 1e0 WHEN 0 THEN 1e0 / (1e0 + EXP(-_0)) END"""
        return self._write(pattern, self._write(_DOUBLE, score), source=self._dialect)


class _Postgres(_Unclamped):
    def inverse_logit(self, score: str) -> str:
        # MySQL would take the quoted names for strings and give a wrong answer, but it refuses this cast.
        return f"CASE WHEN CAST(0 AS TEXT) = '0' THEN {super().inverse_logit(score)} END"

    def _double(self, column: str) -> str:
        # SQLite casts any text to 0, and takes the quoted name of an absent column for text.
        return self._write(f"CASE WHEN _0 = {_DOUBLE} THEN _1 END", column, super()._double(column))


class _MySql(_Sql):
    def _double(self, column: str) -> str:
        # It casts any text to a number. The character set of a numeric column is binary, which spares the pattern.
        is_number = f"CHARSET({column}) = 'binary' OR CAST({column} AS CHAR) REGEXP '{_NUMERAL}'"
        return f"CASE WHEN {is_number} THEN {super()._double(column)} END"

    def _flag(self, column: str) -> str:
        return self._double(column)

    def _text(self, column: str) -> str:
        # The usual collations ignore case, accents and trailing spaces, so levels are compared as bytes of UTF-8.
        return self._write("CAST(CAST(_0 AS CHAR CHARACTER SET utf8mb4) AS BINARY)", column, source="mysql")

    def _level(self, level: str) -> str:
        if level.isascii() and level.isprintable() and "\\" not in level:
            return super()._level(level)
        # As a string, its bytes would depend on the connection's character set and on NO_BACKSLASH_ESCAPES.
        return self._generator.generate(exp.HexString(this=level.encode().hex()))


class _Snowflake(_Sql):
    def constant(self, value: float) -> str:
        # A literal may be fixed-point, and a product of two such is rounded.
        return self._write(_DOUBLE, super().constant(value))


class _TransactSql(_Unclamped):
    def _flag(self, column: str) -> str:
        return self._double(column)

    def _text(self, column: str) -> str:
        # Even a binary collation ignores trailing spaces, so a full stop ends both sides of the comparison.
        return self._write("(CAST(_0 AS NVARCHAR(MAX)) + N'.') COLLATE Latin1_General_BIN2", column, source="tsql")

    def _level(self, level: str) -> str:
        # Within one literal, a backslash before a line break continues the line, and both vanish.
        pieces = re.split(r"(?<=\\)(?=[\r\n])", level + ".")
        return " + ".join(self._generator.generate(exp.National(this=piece)) for piece in pieces)


_DIALECTS = {"postgres": _Postgres, "mysql": _MySql, "snowflake": _Snowflake, "tsql": _TransactSql}
