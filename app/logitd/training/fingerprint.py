"""Checksums of rows' values, which do not depend on a file's format or on where a row is in it."""

import zlib
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from logitd.parallel import map_blocks, row_blocks
from logitd.tables.rows import Rows
from logitd.tables.spelling import loose
from logitd.training.examples import Examples, Pieces

Hashes = NDArray[np.uint64]
_LONGEST_LEVEL = 60
_PARTS_OF_A_WEIGHT = 1001
_GOLDEN, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def _mixed(values: Hashes) -> Hashes:
    """Mix in place."""
    for _ in range(2):
        values *= _GOLDEN
        values ^= values >> _HALF
    return values


@lru_cache(maxsize=16)
def _multipliers(columns: int) -> Hashes:
    """They are odd, so that a change of any one cell changes the sum."""
    return _mixed(np.arange(1, columns + 1, dtype=np.uint64)) | np.uint64(1)


def row_hashes(rows: Rows) -> Hashes:
    """Give equal rows equal numbers."""
    height, width = rows.numbers.shape
    multipliers = _multipliers(width + len(rows.texts))

    checksums = ([zlib.crc32(own.encode(errors="replace")) for own in map(_spelt, text.values)] for text in rows.texts)
    levels = [np.array(own, np.uint64) * factor for own, factor in zip(checksums, multipliers[width:], strict=True)]
    codes = [text.row_codes() for text in rows.texts]

    def of_block(block: slice) -> Hashes:
        bits = (rows.numbers[block] + 0.0).view(np.uint64)  # which makes 0 of -0
        # A small whole number has all its information in the high bits, which a product would lose.
        bits ^= bits >> _HALF
        sums: Hashes = np.einsum("ij,j->i", bits, multipliers[:width])
        for by_level, own in zip(levels, codes, strict=True):
            sums += by_level.take(own[block])
        return sums

    hashes = np.concatenate(list(map_blocks(of_block, row_blocks(height, 2 * width))))
    if (sparse := rows.sparse) is not None:
        factors = np.random.default_rng(0).random(sparse.width)
        sums = map_blocks(lambda block: sparse.take(block).times(factors), sparse.blocks())
        hashes += np.concatenate(list(sums)).view(np.uint64)
    return hashes


def _spelt(cell: str | None) -> str:
    """Tidying a long text would take as long as cutting it into words."""
    return cell if cell and len(cell) > _LONGEST_LEVEL else loose(cell or "")


def fingerprint(data: Pieces[Examples]) -> str:
    """Add up the rows with their outcomes, each times its weight. It tells tables apart, but can be forged."""
    return f"{data.total(_checksum) % 2**64:016x}"


def _checksum(examples: Examples) -> int:
    hashes = _mixed(row_hashes(examples.rows) + examples.outcomes.astype(np.uint64))
    if examples.weights is None:
        return int(hashes.sum()) * _PARTS_OF_A_WEIGHT
    return int(hashes @ np.rint(examples.weights * _PARTS_OF_A_WEIGHT).astype(np.uint64))
