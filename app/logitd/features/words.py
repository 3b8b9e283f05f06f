"""Cuts a cell into its terms: words and word pairs, tags, or one level."""

import math
import re
import string
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import chain, groupby, pairwise

from logitd.features.kinds import Analyser, SparseFeature
from logitd.tables.rows import LIST_MARK
from logitd.tables.spelling import loose, tidy

Cutter = Callable[[str], Mapping[str, float]]
MISSING = "(missing)"
_SIGNS = "!?$%@#"
_ASCII_BREAKS = str.maketrans(
    {code: " " for code in range(128) if chr(code) not in f"{string.ascii_letters}{string.digits}_{_SIGNS}"}
)
# These scripts put no space between words, so each character stands as one, and the pairs do the rest.
_UNSPACED = "\u0e00-\u0eff\u0f00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_TAG_BREAKS = re.compile(r"[,;|\n]")


def words(text: str) -> list[str]:
    """Return the words of any script in lower case. A symbol, such as $ or an emoji, is a word too."""
    text = text.replace("'", "")
    if not text.isascii():
        return _word_pattern().findall(unicodedata.normalize("NFKC", text).casefold().replace("’", ""))
    # The same rule, several times as fast.
    text = text.lower().translate(_ASCII_BREAKS)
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


def _words_and_pairs(text: str) -> list[str]:
    found = words(text)
    return [*found, *map(" ".join, pairwise(found))]


def _as_analysed(analyser: Analyser, stop_words: frozenset[str], text: str) -> list[str]:
    text = text.lower() if analyser.lowercase else text
    if analyser.accents != "keep" and not text.isascii():
        is_kept = str.isascii if analyser.accents == "ascii" else lambda own: not unicodedata.combining(own)
        text = "".join(filter(is_kept, unicodedata.normalize("NFKD", text)))
    found = [word for word in analyser.pattern.findall(text) if word not in stop_words]
    runs = (
        zip(*(found[at:] for at in range(size)), strict=False)
        for size in range(analyser.ngrams[0], analyser.ngrams[1] + 1)
    )
    return list(map(" ".join, chain.from_iterable(runs)))


def _tags(spell: Callable[[str], str], cell: str) -> list[str]:
    """A list that a program wrote into a text file still has its brackets and quotes."""
    if cell.startswith(LIST_MARK):
        return [*filter(None, map(spell, cell.split(LIST_MARK)))]
    cell = cell.strip()
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        return [*filter(None, (spell(tag.strip().strip("'\"")) for tag in _TAG_BREAKS.split(cell[1:-1])))]
    return [*filter(None, map(spell, _TAG_BREAKS.split(cell)))]


def cutter(feature: SparseFeature) -> Cutter:
    """Return the function that counts the terms in one of a feature's cells."""
    spell, analyser = tidy if feature.case_sensitive else loose, feature.analyser
    if feature.type == "category":
        return lambda cell: {spell(cell) or MISSING: 1.0}
    terms: Callable[[str], list[str]] = partial(_tags, spell) if feature.type == "tags" else _words_and_pairs
    if analyser is not None:
        terms = partial(_as_analysed, analyser, frozenset(analyser.stop_words))
    if feature.counts == "binary":
        return lambda cell: dict.fromkeys(terms(cell), 1.0)
    weight = _logged if feature.counts == "log" else float

    def counted(cell: str) -> dict[str, float]:
        counts = dict.fromkeys(found := terms(cell), 1.0)
        # Words come before the longer terms, so the repeats are mostly found early.
        repeats = len(found) - len(counts)
        seen: dict[str, int] = {}
        for term in found if repeats else ():
            if (count := seen.get(term, 0) + 1) > 1:
                counts[term], repeats = weight(count), repeats - 1
                if not repeats:
                    break
            seen[term] = count
        return counts

    return counted


def _logged(count: int) -> float:
    return 1 + math.log(count)
