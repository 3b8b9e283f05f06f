"""Settles the type of most columns from a few values, without trying each cell as a number or a date."""

import re
from collections.abc import Iterable
from typing import Any

from logitd.tables.rows import Text
from logitd.tables.spelling import MISSING_NUMBERS

MAY_BE_A_DATE = r"[0-9][^0-9.]+[0-9]|[0-9]\.[0-9]+\.|^[12][0-9]{7}$|[a-zA-Z.] ?-?[12][0-9]{3}"
SERIALS = 20_000, 80_000
"""A spreadsheet's numbers for the days of 1954 to 2119."""
_NAME_OF_A_DATE = re.compile(
    r"(?<![Tt][Oo][ _.-])(?:(?<![a-zA-Z])(?i:date|datum|fecha|dob)|(?<=[a-z])(?<!To)Date)(?![a-z])"
)
_FIRST_DAY, _LAST_DAY = 19_000_101, 20_991_231
_MAY_BE_A_DATE, _LETTER_OF_NO_NUMBER = re.compile(MAY_BE_A_DATE), re.compile(r"[a-df-zA-DF-Z]")


def shows_no_days(numbers: Iterable[Any]) -> bool:
    """Whether some of these cannot be a date such as 20240131."""
    return any(number is not None and (number < _FIRST_DAY or number > _LAST_DAY) for number in numbers)


def names_a_date(name: str) -> bool:
    """Whether a column's name is like `start_date`, and unlike `sales_to_date` or `update`."""
    return _NAME_OF_A_DATE.search(name) is not None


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
