"""Recognises a column of dates or times, in any spelling. `tables/datetimes.py` reads one."""

import polars as pl

from logitd.tables.infer.glance import MAY_BE_A_DATE, shows_no_days
from logitd.tables.spelling import MISSING_NUMBERS

_MONTH = (
    r"(?:jan|ene|gen|f[eé][bv]|m[aä]r|mrt|a[pbv]r|ma[yigj]|mei|ju[nli]|giu|lug|aug|ago|ao[uû]|se[pt]|o[ckut]t|nov|d[eéi][czs])"
    r"\p{L}{0,7}\.?"
)
_DAY, _YEAR, _GAP = r"[0-3]?\d(?:st|nd|rd|th|\.)?", r"(?:[12]\d{3}|'?\d\d)", r"(?:[-/., ]+(?:de |of )?)"
_TIME = r"[0-2]?\d:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?(?: ?(?:z|[a-z]{3,4}|[+-]\d\d(?::?\d\d)?))*"
_DATES = (
    r"[12]\d{3}[-/.][01]?\d[-/.][0-3]?\d",
    rf"[0-3]?\d[-/.] ?[0-3]?\d[-/.] ?{_YEAR}",
    rf"{_DAY}{_GAP}?{_MONTH}{_GAP}?{_YEAR}",
    rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}",
    rf"[12]\d{{3}}{_GAP}{_MONTH}{_GAP}{_DAY}",
    rf"{_MONTH}{_GAP}[12]\d{{3}}",
    r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|[01]?\d/(?:19|20)\d\d",
    r"[12]\d{3} ?[年년] ?[01]?\d ?[月월] ?[0-3]?\d ?[日일]",
    r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:t\d{4,6}z?)?",
)
_PATTERN = rf"(?i)^(?:(?:\p{{L}}{{2,10}}\.?,? )?(?:{'|'.join(_DATES)})(?:[t, ]+(?:at )?{_TIME})?|{_TIME})$"


def holds_dates(column: pl.Series) -> bool:
    """Whether nearly all of a column's values are dates, judged by rows from all over it."""
    if not (column.dtype.is_numeric() or column.dtype == pl.String):
        return column.dtype.is_temporal()
    if column.dtype.is_numeric():
        if (
            shows_no_days(column.head(1).to_list())
            or shows_no_days([column.min(), column.max()])
            or (column % 1 > 0).any()
        ):
            return False
        column = column.cast(pl.Int64, strict=False)
    known = column.drop_nulls()
    cells = known.gather_every(len(known) // 500 + 1).cast(pl.String).str.strip_chars()
    cells = cells.filter(~cells.str.to_lowercase().is_in(MISSING_NUMBERS))
    # Compiling the whole pattern takes longer than reading a small file, and most columns are plainly no dates.
    patterns = (MAY_BE_A_DATE, _PATTERN.replace(r"\d", "[0-9]"))
    return all(cells.str.contains(pattern).sum() >= 0.9 * len(cells) > 0 for pattern in patterns)
