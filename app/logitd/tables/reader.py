"""The one way in for a table, whatever holds it."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from logitd.errors import InvalidInputError
from logitd.options import ReadOptions
from logitd.settings import Settings
from logitd.tables.json_text import is_json, parse_json
from logitd.tables.objects import table_of
from logitd.tables.rows import Wanted
from logitd.tables.table import Table


@dataclass(frozen=True)
class Reading:
    """How to read a file."""

    options: ReadOptions = field(default_factory=ReadOptions)
    max_json_depth: int = 16
    wanted: Wanted | None = None

    @classmethod
    def of(cls, options: ReadOptions, settings: Settings, wanted: Wanted | None = None) -> "Reading":
        """Read within the limits for a training table."""
        return cls(options, settings.max_json_depth, wanted)


@dataclass(frozen=True)
class Document:
    """JSON, which may hold options beside its rows."""

    content: Any

    @property
    def rows(self) -> Any:
        """The rows of a document that is nothing else."""
        if isinstance(self.content, dict):
            return self.content.get("instances", self.content.get("rows", [self.content]))
        return self.content


def read_file(file: IO[bytes], reading: Reading) -> Table | Document:
    """Read a file in whichever format its bytes show."""
    file.seek(0)
    head = file.read(4096)
    file.seek(0)
    if not head.strip():
        raise InvalidInputError("The table is empty; send JSON or a CSV file.", "empty_table")
    if is_json(head):
        return Document(parse_json(file.read(), reading.max_json_depth))
    from logitd.tables.delimited import read_delimited

    return read_delimited(file)


def read_data(data: Any, reading: Reading) -> Table | Document:
    """Read a path or an open file, or take a table that is already in memory."""
    if hasattr(data, "seek"):
        return read_file(data, reading)
    if not isinstance(data, str | os.PathLike):
        return data if isinstance(data, Table | Document) else table_of(data)
    try:
        with Path(data).open("rb") as file:
            return read_file(file, reading)
    except OSError as error:
        raise InvalidInputError(f"Cannot read {os.fspath(data)}: {error.strerror}.", "unreadable_file") from None
