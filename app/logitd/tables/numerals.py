"""Reads numbers out of text."""

from dataclasses import dataclass

import polars as pl

from logitd.tables.spelling import MISSING_NUMBERS


@dataclass(frozen=True, eq=False)
class Numerals:
    """A text column, tried as numbers."""

    text: pl.Series
    values: pl.Series
    words: pl.Series
    """The rows that hold neither a number nor a sign for a missing one."""

    def are_codes(self) -> bool:
        """Leading zeros mark a code."""
        return bool(self.text.str.contains(r"^\s*0\d+\s*$").any())

    def has_stray_words(self) -> bool:
        """Whether this looks like numbers with a few words in them, rather than like levels."""
        words, numbers = self.words.len(), self.values.count()
        if not 0 < words <= numbers or self.are_codes():
            return False
        rare = words <= max(2, numbers // 50)
        return rare or (self.values.n_unique() > 10 and self.text.gather(self.words).n_unique() <= 5)


def read_numerals(text: pl.Series) -> Numerals:
    """Try a text column as numbers."""
    stripped = text.str.strip_chars()
    values = stripped.cast(pl.Float64, strict=False)
    words = values.is_null() & ~stripped.str.to_lowercase().is_in(MISSING_NUMBERS)
    return Numerals(text, values, words.arg_true())
