"""Rows in parts. Training only ever changes each part, or adds up something over all of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol, TypeVar

from logitd.regression.blocks import Block, MemorySource, Source, Sum

Part = TypeVar("Part")
Part_co = TypeVar("Part_co", covariant=True)
Changed = TypeVar("Changed")


class Parts(Protocol[Part_co]):
    """The training rows, wherever they are."""

    in_memory: ClassVar[bool] = True

    def map(self, change: Callable[[Part_co], Changed]) -> "Parts[Changed]":
        """Change each part."""

    def total(self, work: Callable[[Part_co], Sum]) -> Sum:
        """Add up `work` over all parts, in order."""

    def source(self, encode: Callable[[Part_co], Block]) -> Source:
        """Encode the rows for a solver."""


@dataclass(frozen=True, eq=False)
class Whole(Parts[Part]):
    """Rows in memory, as one part."""

    part: Part

    def map(self, change: Callable[[Part], Changed]) -> Parts[Changed]:
        """Change the part."""
        return Whole(change(self.part))

    def total(self, work: Callable[[Part], Sum]) -> Sum:
        """Do the work."""
        return work(self.part)

    def source(self, encode: Callable[[Part], Block]) -> Source:
        """Encode the rows for a solver."""
        return MemorySource(encode(self.part))
