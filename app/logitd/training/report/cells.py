"""Points out cells that may not mean what they were read as."""

import re
from collections.abc import Iterator

import numpy as np

from logitd.arrays import Array
from logitd.errors import listed, quoted
from logitd.features.summary import Summary
from logitd.tables.spelling import is_numeral, level_text, loose
from logitd.training.examples import Examples
from logitd.training.selection import Selection
from logitd.warning import DataWarning, warning

_USUAL_CODE = re.compile(r"-?9{2,}[789]?(\.9+)?|-9|-?(7{3,}|8{3,})")
# Cyrillic, Greek, Hebrew or Arabic that was read as Windows-1252; or UTF-8 that was.
_GARBLED = re.compile("[¡-ÿ]{4}|^[À-ÿ]{1,3}$|[£³¹¿][à-ÿ]|[a-z][³¹¿][a-z]|[ÃÐÑ][\x80-\xbf]")


def gap_codes(selection: Selection, summary: Summary, sample: Examples) -> Iterator[DataWarning]:
    """Name a repeated number, such as -999, that lies far from all the others."""
    ends = np.array([summary.numbers.low, summary.numbers.high])
    for end, column in np.argwhere(
        np.isin(np.round(abs(ends) % 1, 6), (0, 0.9, 0.99)) & (ends != 0) & (ends[1] - ends[0] > 7)
    ).tolist():
        if _is_code(code := float(ends[end, column]), sample.rows.numbers[:, column]):
            name, spelt = selection.signature.numbers[column], level_text(code)
            message = f"{quoted(name)} holds {spelt}, far from its other values, and that was fitted as a number."
            yield warning("possible_gap_code", f"{message} If it marks a gap, train with missing={spelt}.", [name])


def _is_code(code: float, values: Array) -> bool:
    is_usual = _USUAL_CODE.fullmatch(level_text(code) or "") is not None
    # An odd number far above the rest is more often a ceiling.
    if not (is_usual or ((code < 0 or code % 10 in (0, 9)) and np.count_nonzero(values == code) > 1)):
        return False
    if len(others := np.unique(values[(values != code) & ~np.isnan(values)])) < 3 - is_usual:
        return False
    # The next value may be a second code, as -998 is.
    others = (
        others[np.abs(others - code) > 2] if is_usual and abs(code) > 90 and abs(others - code).max() > 2 else others
    )
    distance, spread = np.abs(others - code).min(), others[-1] - others[0]
    return bool(
        distance > spread * (0.5 if is_usual else 3)
        or ((is_usual or (code == -1 and distance > 2)) and code < 0 <= others[0])
    )


def doubtful_text(selection: Selection, summary: Summary) -> Iterator[DataWarning]:
    """Name the categories that are mostly numbers, and show a word that may be in another encoding."""
    garbled = [name for name in selection.signature.entries if _GARBLED.search(name)]
    for name, totals in zip(selection.signature.texts, summary.levels, strict=True):
        levels = {level: weight for level, weight in totals.items() if level and level.strip()}
        garbled += [level for level in levels if not level.isascii() and _GARBLED.search(level)]
        words = [level for level in levels if not is_numeral(loose(level))]
        if words and name not in selection.insisted and 2 * sum(map(levels.__getitem__, words)) < sum(levels.values()):
            message = f"{quoted(name)} is mostly numbers, but became a category since it also holds {listed(words, 4)}."
            advice = "Name what marks a gap in missing, or list the column in categorical."
            yield warning("mostly_numbers", f"{message} {advice}", [name])
    if garbled:
        message = f"Some text was read as {listed(garbled, 3)}. If that is garbled, name the file's encoding"
        yield warning("possible_encoding", f"{message}, as in encoding=cp1251.")
