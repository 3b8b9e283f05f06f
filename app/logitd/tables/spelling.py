"""When two spellings are the same name or level."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from logitd.errors import InvalidInputError, listed, quoted, suggestion

MISSING_NUMBERS = ("", "na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "none", "\\n", "?", ".")
"""How files spell a missing number, in lower case. In a text column these are levels like any other."""
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_NUMERAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0*")


def tidy(text: str) -> str:
    """Remove the differences that never matter: outer spaces, Unicode form, and a whole number's `.0`."""
    text = unicodedata.normalize("NFC", text).strip()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def loose(text: str) -> str:
    """Remove letter case and width as well, the kind of space between words, and the kind of decimal mark."""
    if text.isalnum() and text.isascii():
        return text.lower()
    text = " ".join(tidy(text if text.isascii() else text.translate(_FULL_WIDTH)).casefold().split())
    return text.replace(",", ".") if "," in text and is_numeral(text.replace(",", ".")) else text


def is_numeral(text: str) -> bool:
    """Whether text is a number in its plainest spelling."""
    return _NUMERAL.fullmatch(text) is not None


def level_text(value: object) -> str | None:
    """Spell a cell as a level, so that `1`, `1.0` and `"1"` are one. A null gives None; a container, TypeError."""
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | str():
            return value
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case float():
            return None if math.isnan(value) else str(int(value)) if value.is_integer() else repr(value)
        case list() | tuple() | dict() | set() | np.ndarray():
            raise TypeError("a cell must be a number, text or null")
    return str(value)


class Gaps:
    """The spellings of a gap that the option `missing` adds. A number matches by its value."""

    def __init__(self, spellings: Iterable[str]) -> None:
        self._words = set(map(loose, spellings))
        self.numbers = [float(word) for word in self._words if is_numeral(word)]
        # As a column of float32 holds them.
        self.numbers += [float(np.float32(number)) for number in self.numbers if number % 1 and abs(number) < 1e30]

    def __contains__(self, cell: object) -> bool:
        if isinstance(cell, str):
            return (word := loose(cell)) in self._words or (is_numeral(word) and float(word) in self.numbers)
        return isinstance(cell, int | float | np.number) and not isinstance(cell, bool) and cell in self.numbers

    def candidates(self) -> str:
        """Return a pattern that every such text matches, apart from the numbers."""
        return "(?i)" + "|".join(re.escape(word.split()[0]) for word in self._words if word) + "|[^ -~]"


def find_names(wanted: Iterable[str], available: Sequence[str]) -> list[int | None]:
    """Find each name: exactly, else ignoring case and outer spaces. One that is absent gives None."""
    wanted = list(wanted)
    exact = {name: index for index, name in enumerate(available)}
    if len(exact) == len(available) and all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    alike: dict[str, list[int]] = {}
    for index, name in enumerate(available):
        alike.setdefault(loose(name), []).append(index)
    claimed = set(wanted)

    def find(name: str) -> int | None:
        near = alike.get(loose(name), [])
        # A column that is exactly another wanted name is that one's, and no stand-in for this one.
        found = [i for i in near if available[i] == name] or [i for i in near if available[i] not in claimed]
        if len(found) > 1:
            raise InvalidInputError(
                f"The column {quoted(name)} appears {len(found)} times ({listed([available[i] for i in found])}); "
                "rename or remove all but one.",
                "repeated_names",
            )
        return found[0] if found else None

    return [find(name) for name in wanted]


def require_names(wanted: Iterable[str], available: Sequence[str], option: str) -> list[int]:
    """Find the columns that an option names."""
    wanted = list(wanted)
    indices = []
    for name, index in zip(wanted, find_names(wanted, available), strict=True):
        if index is None:
            raise InvalidInputError(
                f"The option {option} names {quoted(name)}, which is not among the columns; "
                f"{suggestion(name, available)}",
                "unknown_column",
            )
        indices.append(index)
    return indices
