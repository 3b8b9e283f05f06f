"""How to read a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from logitd.errors import InvalidInputError, Limit, LogitdError
from logitd.options import ReadOptions
from logitd.settings import Settings
from logitd.tables.rows import Wanted

_NO_LIMIT = Limit(2**60, "")


@dataclass(frozen=True)
class Reading:
    """The user's options, the limits, and what the reader's caller needs."""

    options: ReadOptions
    max_json_depth: int = 16
    limit: Limit = _NO_LIMIT
    wanted: Wanted | None = None
    """The columns of the model that the rows are for."""
    verbatim: bool = False
    """Whether cells will be echoed, and so must keep their spelling."""
    chunk_bytes: int | None = None
    """If given, a format that can be read in pieces is read in pieces of about this size."""

    @classmethod
    def of(cls, options: ReadOptions, settings: Settings, wanted: Wanted | None = None) -> "Reading":
        """Read within the limits for a training table."""
        return cls(options, settings.max_json_depth, settings.limit("max_train_bytes"), wanted)


def unreadable(kind: str, cause: object) -> InvalidInputError:
    """Describe a file that its format's library refused."""
    reason = (str(cause).strip().splitlines() or ["it is damaged"])[0][:200].rstrip(".")
    return InvalidInputError(f"The file is not valid {kind}: {reason}.", "invalid_table")


@contextmanager
def explaining(kind: str) -> Iterator[None]:
    """Blame the file for whatever its parser raises. Libraries written in Rust also panic, which is no Exception."""
    try:
        yield
    except (LogitdError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        raise unreadable(kind, "it is damaged" if isinstance(error, LookupError | TypeError) else error) from None
