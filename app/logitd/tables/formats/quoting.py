"""Rewrites the other ways of quoting delimited text as the standard one. Every line stays where it is."""

import csv
import io
import re

_SPARE = b"\0"
"""Joins the stretches outside quotes, for one substitution in all of them."""
# What R leaves bare besides numbers and dates.
_R_WORDS = {b"NA", b"NaN", b"Inf", b"TRUE", b"FALSE"}


def without_padding(text: str, separator: str) -> str:
    """The csv module skips padding before a quoted cell, but not after it."""
    if '" ' not in text or separator == " ":
        return text
    return re.sub(rf'((?<![^{re.escape(separator)}\n]) *+"(?:[^"]++|"")*+") *+', r"\1", text)


def _is_well_quoted(text: str, separator: str) -> bool:
    lines = io.StringIO(without_padding(text, separator), newline="")
    try:
        for _ in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            pass
    except csv.Error:
        return False
    return True


def with_mended_quotes(text: str, separator: str) -> str:
    """Where the quotes go wrong, take `\\"` for a quote; or, between tabs or pipes, a stray quote for itself."""
    if '"' not in text or _is_well_quoted(text, separator):
        return text
    if '\\"' in text and _is_well_quoted(doubled := text.replace('\\"', '""'), separator):
        return doubled
    if separator not in "\t|":
        return text
    cell = rf'(?<![^{re.escape(separator)}\n]) *"[^{re.escape(separator)}\r\n]*'
    return re.sub(cell, lambda own: own[0] if _is_well_quoted(own[0], separator) else _in_quotes(own[0]), text)


def _in_quotes(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _single_quoted(separator: str) -> re.Pattern[str]:
    mark = re.escape(separator)
    return re.compile(rf"""(?<![^{mark}\n]) *+(?:"(?:[^"]++|"")*+"|'((?:[^'\\\n]++|''|\\.)*+)' *(?![^{mark}\r\n]))""")


def has_single_quotes(head: str, separator: str) -> bool:
    """Whether every name is in single quotes; or else some cells are, and none only begins with an apostrophe."""
    opening = rf"(?<![^{re.escape(separator)}\n]) *'"
    if "'" not in head or not any(own[1] is not None for own in _single_quoted(separator).finditer(head)):
        return False
    rest = _single_quoted(separator).sub("\0", head)
    return (head.startswith("'") and not rest.partition("\n")[0].strip(f"\0\r{separator}")) or not re.search(
        opening, rest
    )


def with_double_quotes(text: str, separator: str) -> str:
    """Put in double quotes what is in single ones."""

    def requoted(cell: re.Match[str]) -> str:
        return cell[0] if cell[1] is None else _in_quotes(re.sub(r"''|\\'", "'", cell[1]))

    return _single_quoted(separator).sub(requoted, text)


def quotes_all_text(head: bytes) -> bool:
    """Whether all words are in quotes, as R writes them, so that a bare NA is no word."""
    parts = head.split(b'"')
    return len(parts) > 2 and _R_WORDS.issuperset(re.findall(rb"(?<![0-9])[A-Za-z\x80-\xff]+", b" ".join(parts[::2])))


def without_bare(word: str, piece: bytes, separator: str, width: int) -> bytes:
    """Blank each cell that is this word, and not in quotes."""
    mark, own = re.escape(separator), re.escape(word)
    bare = re.compile(rf"{own}(?<![^{mark}\n]{own})(?![^{mark}\r\n])".encode())
    if word[:1].encode() not in piece or not bare.search(piece) or _SPARE in piece:
        return piece
    parts = piece.split(b'"')
    # An empty cell would be lost on a line of its own, or among spaces.
    blank = b'""' if width == 1 or separator == " " else b""
    parts[::2] = bare.sub(blank, _SPARE.join(parts[::2])).split(_SPARE)
    return b'"'.join(parts)
