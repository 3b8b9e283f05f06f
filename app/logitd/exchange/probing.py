"""Asks a scikit-learn model questions. Its log-odds are a sum over columns, so one row measures one effect."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from logitd.arrays import Array
from logitd.exchange.pipelines import Anatomy, InputColumn

Change = tuple[int, Any]
"""A column, and a value to put in it."""
_CELLS_AT_ONCE = 2**21


def holds_text(origin: InputColumn) -> bool:
    """Whether a column's levels would be lost in a column of numbers."""
    return origin.text is not None or any(isinstance(level, str | bool | np.bool_) for level in origin.categories or ())


def stranger(origin: InputColumn) -> Any:
    """Make up a level that a column has not seen."""
    levels = origin.categories or [0]
    return max(map(str, levels), key=len) + "?" if holds_text(origin) else 2 * max(map(abs, levels)) + 1


class Probe:
    """Measures how the log-odds move from those of a base row, of zeros and first levels."""

    def __init__(self, anatomy: Anatomy) -> None:
        self._anatomy = anatomy
        self._base = np.array(
            [(origin.categories or ["" if origin.text else 0.0])[0] for origin in anatomy.inputs], dtype=object
        )
        self.at_base = float(self._log_odds(self._base[None])[0])

    def table(self, rows: NDArray[Any]) -> Any:
        """Give rows of objects the form that the estimator was fitted on."""
        inputs, names = self._anatomy.inputs, self._anatomy.names
        if self._anatomy.takes_text:
            return rows[:, 0].tolist()
        if all(origin.categories is None and origin.text is None for origin in inputs):
            frame = pd.DataFrame(rows.astype(np.float64))
        else:
            columns = (
                pd.Series(cells, dtype=object) if holds_text(origin) else pd.Series(cells.tolist())
                for origin, cells in zip(inputs, rows.T, strict=True)
            )
            frame = pd.DataFrame(dict(enumerate(columns)))
        return frame.to_numpy() if names is None else frame.set_axis(names, axis=1)

    def _log_odds(self, rows: NDArray[Any]) -> Array:
        return np.asarray(self._anatomy.log_odds(self.table(rows)), dtype=np.float64)

    def effects(self, changes: Sequence[Change]) -> list[float]:
        """Make each change in a row of its own."""
        effects: list[float] = []
        height = max(_CELLS_AT_ONCE // len(self._base), 1)
        for first in range(0, len(changes), height):
            own = changes[first : first + height]
            rows = np.tile(self._base, (len(own), 1))
            for row, (column, value) in zip(rows, own, strict=True):
                row[column] = value
            effects += (self._log_odds(rows) - self.at_base).tolist()
        return effects

    def effects_if_taken(self, changes: Sequence[Change]) -> list[float | None]:
        """The same, with None for a value that the estimator refuses."""
        try:
            return [*self.effects(changes)]
        except (ValueError, TypeError):
            half = len(changes) // 2
            return self.effects_if_taken(changes[:half]) + self.effects_if_taken(changes[half:]) if half else [None]
