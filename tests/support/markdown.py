"""Enough of Markdown to check the docs."""

import re
from typing import NamedTuple

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    code: str


def blocks(text):
    return [Block(*found) for found in _FENCED.findall(text)]


def links(text):
    """Return the targets of the relative links and images."""
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", _FENCED.sub("", text)) if "://" not in link]


def anchors(text):
    """Return the headings' anchors, as GitHub spells them."""
    headings = re.findall(r"^#+ (.+)$", _FENCED.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def section(page, heading):
    """Return the prose under a heading, with its subsections."""
    text = _FENCED.sub("", page.read_text())
    start = re.search(rf"^(#+) {re.escape(heading)}$", text, re.MULTILINE)
    assert start, f"{page.name} has no heading {heading!r}"
    return re.split(rf"(?m)^#{{1,{len(start[1])}}} ", text[start.end() :])[0]


def row_names(text):
    """Return what is set as code in the first column of each table."""
    return [name for cell in re.findall(r"^\|([^|]*)\|", text, re.MULTILINE) for name in re.findall(r"`(.+?)`", cell)]
