"""Settles the type of most columns from a few values, without trying each cell as a number or a date."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

import numpy as np

from logitd.arrays import Array
from logitd.tables.rows import Text
from logitd.tables.spelling import MISSING_NUMBERS

MAY_BE_A_DATE = r"[0-9][^0-9.]+[0-9]|[0-9]\.[0-9]+\.|^[12][0-9]{7}$|[a-zA-Z.] ?-?[12][0-9]{3}"
_PLAUSIBLE_SERIALS = 3_000, 80_000
"""A spreadsheet's numbers for the days of 1908 to 2119."""
_WORD_OF_A_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_WORDS_FOR_A_DATE, _PREPOSITIONS = {"date", "datum", "fecha", "dob"}, {"to", "at", "on", "of", "by", "since", "until"}
_FIRST_DAY, _LAST_DAY = 19_000_101, 20_991_231
_MAY_BE_A_DATE, _LETTER_OF_NO_NUMBER = re.compile(MAY_BE_A_DATE), re.compile(r"[a-df-zA-DF-Z]")


def shows_no_days(numbers: Iterable[Any]) -> bool:
    """Whether some of these cannot be a date such as 20240131."""
    return any(number is not None and (number < _FIRST_DAY or number > _LAST_DAY) for number in numbers)


def names_a_date(name: str) -> bool:
    """Whether a column's name is like `start_date`, and unlike `update` or `salary_at_hire_date`."""
    words = map(str.lower, _WORD_OF_A_NAME.findall(name))
    return not _WORDS_FOR_A_DATE.isdisjoint(takewhile(lambda word: word not in _PREPOSITIONS, words))


def are_mostly_days(numbers: Array) -> bool:
    """Whether they are serials, or like 20240131, but for a few that may stand for a gap or for never."""
    is_serial = (numbers >= _PLAUSIBLE_SERIALS[0]) & (numbers < _PLAUSIBLE_SERIALS[1])
    days = np.count_nonzero(is_serial | ((numbers >= _FIRST_DAY) & (numbers <= _LAST_DAY)))
    return bool(days > 0.9 * np.count_nonzero(~np.isnan(numbers)))


def _is_word(value: str) -> bool:
    if (value := value.strip().lower()) in MISSING_NUMBERS or "inf" in value:
        return False
    return _LETTER_OF_NO_NUMBER.search(value) is not None and _MAY_BE_A_DATE.search(value) is None


def are_mostly_words(text: Text) -> bool:
    """Whether over half of the cells are surely neither numbers, dates nor gaps, which makes the column a category."""
    words = {value: _is_word(value) for value in text.values if value is not None}
    if words and all(words.values()):
        return True
    totals = [(words[value], cells) for value, cells in text.totals(None).items() if value is not None]
    return 2 * sum(cells for is_word, cells in totals if is_word) > sum(cells for _, cells in totals)
