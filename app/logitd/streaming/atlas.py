"""Which columns a table of many pieces has, and where each piece's rows fall."""

from collections.abc import Iterator
from contextlib import contextmanager

from logitd.errors import InvalidCellsError, InvalidInputError, listed
from logitd.streaming.facts import PieceFacts
from logitd.streaming.inputs import in_file
from logitd.tables.spelling import find_names


class Atlas:
    """It grows as the pieces come, in the table's order."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.has_header = True
        self.height = 0
        self.first_rows: dict[tuple[int, int], int] = {}
        self._files: dict[str, int] = {}
        self._columns_of: dict[str, set[int]] = {}

    def add(self, piece: PieceFacts) -> list[int]:
        """Take the next piece, and return where its columns are among the table's."""
        if self.names and piece.has_header != self.has_header:
            files = f"{piece.file} and the files before it" if piece.file else "The rows"
            raise InvalidInputError(f"{files} do not all have a header.", "ragged_row")
        self.has_header, self.first_rows[piece.key] = piece.has_header, self.height
        self._files.setdefault(piece.file, self.height)
        self.height += piece.height
        self.names = self.names or list(piece.names)
        places = list(range(len(self.names)))
        if piece.names != self.names:
            found = find_names(piece.names, self.names)
            self.names += [name for name, at in zip(piece.names, found, strict=True) if at is None]
            places = [at or 0 for at in find_names(piece.names, self.names)]
        self._columns_of.setdefault(piece.file, set()).update(places)
        return places

    def check_complete(self) -> None:
        """Refuse a file that lacks a column altogether, since that is seldom a column of missing values."""
        for file, present in self._columns_of.items():
            if lacking := [name for at, name in enumerate(self.names) if at not in present]:
                raise InvalidInputError(
                    f"{file} lacks the column {listed(lacking)}, which other files have.", "absent_feature"
                )

    @contextmanager
    def naming_files(self) -> Iterator[None]:
        """Add the file to an error about cells, if there are several."""
        try:
            yield
        except InvalidCellsError as error:
            row = error.cells[0].row
            if row is None or len(self._files) < 2:
                raise
            file, first = [(file, first) for file, first in self._files.items() if first <= row][-1]
            end = min((start for start in self._files.values() if start > first), default=self.height)
            own = InvalidCellsError((cell for cell in error.cells if (cell.row or 0) < end), error.code)
            own.renumber(lambda row: row - first)
            raise in_file(own, file) from None
