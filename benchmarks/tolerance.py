"""Holds a peer to logitd's loss, and to no more than that."""

from bisect import bisect_left
from collections.abc import Callable

from benchmarks.harness import BenchmarkError

SAME_LOSS = 1e-8
TOLERANCES = [10.0**power for power in range(3, -12, -1)]


def reaches(loss: float, our_loss: float) -> bool:
    """Say whether a peer's mean loss is as good as logitd's. A better one means that logitd is wrong."""
    if loss < our_loss - SAME_LOSS:
        raise BenchmarkError(f"A peer's mean loss is {our_loss - loss:.3g} below logitd's.")
    return loss <= our_loss + SAME_LOSS


def loosest(suffices: Callable[[float], bool]) -> float:
    """Find the loosest power of ten that suffices, in four trials."""
    if (found := bisect_left(TOLERANCES, True, key=suffices)) == len(TOLERANCES):
        raise BenchmarkError("A peer does not reach logitd's loss at any tolerance.")
    return TOLERANCES[found]
