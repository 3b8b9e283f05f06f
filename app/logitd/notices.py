"""Warnings that travel with a report or a reply."""

from collections.abc import Iterable

from typing_extensions import TypedDict


class Notice(TypedDict):
    """Something that the user should know, and what to do about it."""

    code: str
    message: str
    columns: list[str]


def notice(code: str, message: str, columns: Iterable[str] = ()) -> Notice:
    """Make a warning."""
    return {"code": code, "message": message, "columns": list(dict.fromkeys(columns))}
