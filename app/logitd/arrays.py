"""Names for the array types, and small steps on arrays that several packages take."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Element = TypeVar("Element", bound=np.generic)


def taken(values: NDArray[Element] | None, rows: slice | Indices) -> NDArray[Element] | None:
    """Select rows of an optional column or block."""
    return None if values is None else take_rows(values, rows)


def take_rows(block: NDArray[Element], rows: slice | Indices) -> NDArray[Element]:
    """Select rows of a block. `take` is the faster way for C-ordered rows, but would first copy any others whole."""
    return block.take(rows, axis=0) if block.flags.c_contiguous and not isinstance(rows, slice) else block[rows]


def dot(left: Array, right: Array) -> Array:
    """Multiply. `np.dot` lets other threads run even if the result is short, but would copy a slice of columns."""
    product: Array = np.dot(left, right) if left.flags.forc and right.flags.forc else left @ right
    return product


def stacked(parts: Sequence[NDArray[Element] | None]) -> NDArray[Element] | None:
    """Join the parts of an optional column."""
    return None if parts[0] is None else np.concatenate([part for part in parts if part is not None])


def totals_by(codes: Indices, values: Array, count: int = 0) -> Array:
    """Add up values by their codes."""
    return np.asarray(np.bincount(codes, values, count), dtype=np.float64)


def spans(sizes: Iterable[int], first: int = 0) -> list[slice]:
    """Lay runs of these sizes end to end."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=first))]


def places_of_runs(ends: Indices, lengths: Indices) -> Indices:
    """List the places in some runs, each given by its end and its length."""
    places: Indices = (ends - lengths.cumsum()).repeat(lengths) + np.arange(lengths.sum())
    return places


def broadcast(operation: np.ufunc, block: Array, other: Array) -> Array:
    """Combine a block with one row or one column. NumPy pays for each row, so a narrow block goes by columns."""
    combined: Array = operation(block, other, order="F" if block.shape[1] < 8 else "K")
    return combined


def drawn_rows(chances: Array, outcomes: Array, seed: int) -> Indices:
    """Draw each row with its class's chance."""
    luck = np.random.default_rng(seed).random(len(outcomes), dtype=np.float32)
    candidates = np.flatnonzero(luck < float(chances.max()))
    return candidates[luck[candidates] < chances.take(outcomes[candidates].astype(np.intp))]
