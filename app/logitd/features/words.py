"""Cuts a cell into tokens: words, tags, or one level. A term is a token, or a run of neighbours."""

import math
import re
import string
import unicodedata
from collections.abc import Callable
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from logitd.features.kinds import Analyser, SparseFeature
from logitd.tables.rows import LIST_MARK
from logitd.tables.spelling import loose, tidy

MISSING = "(missing)"
_SIGNS = "!?$%@#"
_IN_ASCII_WORDS = f"{string.ascii_letters}{string.digits}_{_SIGNS}"
_ASCII_FOLDING = bytes(ord(chr(code).lower() if chr(code) in _IN_ASCII_WORDS else " ") for code in range(256))
# These scripts put no space between words, so each character stands as one, and the pairs do the rest.
_UNSPACED = "\u0e00-\u0eff\u0f00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_TAG_BREAKS = re.compile(r"[,;|\n]")
_WORTH: dict[str, Callable[[int], float]] = {"binary": lambda _: 1.0, "raw": float, "log": lambda n: 1 + math.log(n)}


def words(text: str) -> list[str]:
    """Return the words of any script in lower case. A symbol, such as $ or an emoji, is a word too."""
    text = text.replace("'", "")
    if not text.isascii():
        return _word_pattern().findall(unicodedata.normalize("NFKC", text).casefold().replace("’", ""))
    # The same rule, several times as fast.
    text = text.encode().translate(_ASCII_FOLDING).decode()
    for sign in _SIGNS:
        if sign in text:
            text = text.replace(sign, f" {sign} ")
    return text.split()


@cache
def _word_pattern() -> re.Pattern[str]:
    """Python's own class of word characters would cut a word at each of its vowel signs."""
    ranges = {"M": "", "S": ""}
    kinds = groupby(map(chr, range(0x80, 0x1FB00)), lambda character: unicodedata.category(character)[0])
    for kind, characters in ((kind, list(own)) for kind, own in kinds if kind in ranges):
        ranges[kind] += f"{characters[0]}-{characters[-1]}"
    letter, mark = f"[^\\W{_UNSPACED}]", f"[{ranges['M']}]"
    return re.compile(f"{letter}+(?:{mark}+{letter}*)*|\\w{mark}*|[{_SIGNS}{ranges['S']}]")


def _as_analysed(analyser: Analyser, stop_words: frozenset[str], text: str) -> list[str]:
    text = text.lower() if analyser.lowercase else text
    if analyser.accents != "keep" and not text.isascii():
        is_kept = str.isascii if analyser.accents == "ascii" else lambda own: not unicodedata.combining(own)
        text = "".join(filter(is_kept, unicodedata.normalize("NFKD", text)))
    return [word for word in analyser.pattern.findall(text) if word not in stop_words]


def _tags(spell: Callable[[str], str], cell: str) -> list[str]:
    """A list that a program wrote into a text file still has its brackets and quotes."""
    if cell.startswith(LIST_MARK):
        return [*filter(None, map(spell, cell.split(LIST_MARK)))]
    cell = cell.strip()
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        return [*filter(None, (spell(tag.strip().strip("'\"")) for tag in _TAG_BREAKS.split(cell[1:-1])))]
    return [*filter(None, map(spell, _TAG_BREAKS.split(cell)))]


class Cutter(NamedTuple):
    """How one feature's cells become terms."""

    tokens: Callable[[str], list[str]]
    run_lengths: range
    """How many tokens a term may have."""
    worth: Callable[[int], float]
    """What a term counts for if a cell has it so many times."""

    @classmethod
    def of(cls, feature: SparseFeature) -> "Cutter":
        """Follow a feature's type, or the vectoriser that it was imported from."""
        spell, worth = tidy if feature.case_sensitive else loose, _WORTH[feature.counts]
        if (analyser := feature.analyser) is not None:
            shortest, longest = analyser.ngrams
            tokens = partial(_as_analysed, analyser, frozenset(analyser.stop_words))
            return cls(tokens, range(shortest, longest + 1), worth)
        if feature.type == "category":
            return cls(lambda cell: [spell(cell) or MISSING], range(1, 2), worth)
        return (
            cls(partial(_tags, spell), range(1, 2), worth) if feature.type == "tags" else cls(words, range(1, 3), worth)
        )
