"""Training rows: decoded features with their outcomes, weights and groups."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import ClassVar, Literal, Protocol, TypeVar

import numpy as np

from logitd.arrays import Array, Indices, drawn_rows, stacked, taken
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError
from logitd.evaluation.outcomes import Cases, Outcome, Weighing, read_groups, read_shares
from logitd.evaluation.segments import read_segments
from logitd.features.encoder import Encoder
from logitd.features.kinds import UnusedFeature
from logitd.regression.blocks import Block, MemorySource, Source, Sum, copies
from logitd.tables.datetimes import read_times
from logitd.tables.rows import Rows, Signature, Text
from logitd.tables.table import Table
from logitd.tables.vectors import checked

Piece = TypeVar("Piece")
Piece_co = TypeVar("Piece_co", covariant=True)
Changed = TypeVar("Changed")


class Pieces(Protocol[Piece_co]):
    """The training rows, wherever they are."""

    in_memory: ClassVar[bool] = True

    def map(self, change: Callable[[Piece_co], Changed]) -> "Pieces[Changed]":
        """Change each piece."""

    def total(self, work: Callable[[Piece_co], Sum]) -> Sum:
        """Add up `work` over all pieces, in order."""

    def kept(self, change: Callable[[Piece_co], Changed]) -> "Pieces[Changed]":
        """Change each piece once, where `map` may do so for each sum."""
        return self.map(change)

    def source(self, encode: Callable[[Piece_co], Block]) -> Source:
        """Encode the rows for a solver."""


@dataclass(frozen=True, eq=False)
class Whole(Pieces[Piece]):
    """Rows in memory, as one piece."""

    piece: Piece

    def map(self, change: Callable[[Piece], Changed]) -> Pieces[Changed]:
        """Change the piece."""
        return Whole(change(self.piece))

    def total(self, work: Callable[[Piece], Sum]) -> Sum:
        """Do the work."""
        return work(self.piece)

    def source(self, encode: Callable[[Piece], Block]) -> Source:
        """Encode the rows for a solver."""
        return MemorySource(encode(self.piece))


@dataclass(frozen=True)
class Plan:
    """Which columns to read, and as what."""

    names: list[str]
    weights: int | None
    sampled: bool
    groups: int | None
    entries: list[int]
    numbers: list[int]
    texts: list[int]
    unused: list[UnusedFeature]
    insisted: frozenset[str]
    """The columns that the user asked for by name, and which are not left out as identifiers or free text."""
    offset: int | None = None
    time: int | None = None
    segments: Sequence[int] = ()
    kinds: Mapping[int, Literal["text", "tags", "date"]] = field(default_factory=dict)
    """Those of `texts` that are no categories."""
    vector: int | None = None

    @property
    def signature(self) -> Signature:
        """The features, by name."""
        entries, numbers, texts = (tuple(self.names[c] for c in p) for p in (self.entries, self.numbers, self.texts))
        return Signature(entries, numbers, texts)


@dataclass(frozen=True)
class Dropped:
    """The table's rows that have no outcome or no weight."""

    rows: int = 0
    gaps: frozenset[str] = frozenset()
    """The features that have a gap in one of them."""

    def __add__(self, other: "Dropped") -> "Dropped":
        return Dropped(self.rows + other.rows, self.gaps | other.gaps)


_NONE_DROPPED = Dropped()


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows that have an outcome and a weight above zero."""

    rows: Rows
    outcomes: Array
    weights: Array | None = None
    factors: Array | None = None
    """The part of each weight that comes from sampling. The rest counts copies of the row."""
    groups: Indices | None = None
    origins: Indices | None = None
    """Each row's place in its piece of the table, unless that is its place here."""
    first_row: int = 0
    """Where this piece begins in the whole table."""
    dropped: Dropped = _NONE_DROPPED
    times: Array | None = None
    """As `read_times` gives them, until the whole column has settled the way to read them."""
    segments: Sequence[Text] = ()

    def take(self, rows: Indices) -> "Examples":
        """Select rows."""
        weights, factors, groups = taken(self.weights, rows), taken(self.factors, rows), taken(self.groups, rows)
        origins = rows if self.origins is None else self.origins[rows]
        kept = Examples(self.rows.take(rows), self.outcomes[rows], weights, factors, groups, origins, self.first_row)
        if self.times is None and not self.segments:
            return kept
        return replace(kept, times=taken(self.times, rows), segments=[text.take(rows) for text in self.segments])

    @property
    def copies(self) -> Array | None:
        """How many rows each stands for, unless all stand for one."""
        return copies(self.weights, self.factors)

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Make an error about cells name the table's rows."""
        try:
            yield
        except InvalidCellsError as error:
            error.renumber(lambda row: self.first_row + (row if self.origins is None else self.origins[row]))
            raise


def read_examples(plan: Plan, outcome: Outcome | None, table: Table) -> Examples:
    """Read a table by a plan, and drop the rows that cannot count. Without an outcome, no row lacks one."""
    weights, factors, trials = Weighing.read(table, plan.weights, outcome and outcome.trials, sampled=plan.sampled)
    shares = np.zeros(table.height) if outcome is None else read_shares(table, outcome, trials)
    for column in (column for column, kind in plan.kinds.items() if kind == "tags"):
        table.join_lists(column)
    sparse = None if plan.vector is None else checked(table.vector(plan.vector))
    whole = Examples(
        table.read(plan.numbers, plan.texts)._replace(sparse=sparse),
        shares,
        groups=None if plan.groups is None else read_groups(table.text(plan.groups), plan.names[plan.groups]),
        times=None if plan.time is None else read_times(table, plan.time),
        segments=read_segments(table, plan.segments),
    )
    cases = Cases.of(shares, weights, factors)
    if cases.rows is not None:
        left_out = np.flatnonzero(np.bincount(cases.rows, minlength=table.height) == 0)
        gaps = frozenset(compress(plan.signature.used, whole.rows.take(left_out).gap_counts(None).tolist()))
        whole = replace(whole.take(cases.rows), dropped=Dropped(len(left_out), gaps))
    if plan.offset in plan.numbers:
        blank = np.flatnonzero(np.isnan(whole.rows.numbers[:, plan.numbers.index(plan.offset)]))[:LISTED_CELLS].tolist()
        if blank:
            with whole.naming_rows():
                raise InvalidCellsError(
                    BadCell(row, plan.names[plan.offset], "every row needs an offset") for row in blank
                )
    return replace(whole, outcomes=cases.outcomes, weights=cases.weights, factors=cases.factors)


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts of the negative and the positive class."""

    rows: int
    copies: Array
    weights: Array
    dropped: Dropped

    @property
    def class_rows(self) -> Array:
        """About how many of the table's rows each class has."""
        rows: Array = self.copies / self.copies.sum() * self.rows
        return rows

    def __add__(self, other: "Tally") -> "Tally":
        dropped = self.dropped + other.dropped
        return Tally(self.rows + other.rows, self.copies + other.copies, self.weights + other.weights, dropped)


def tally(examples: Examples) -> Tally:
    """Count rows by class."""

    def by_class(values: Array | None) -> Array:
        if values is None:
            events = examples.outcomes.sum()
            return np.array([len(examples.outcomes) - events, events])
        return np.array([values @ (1 - examples.outcomes), values @ examples.outcomes])

    return Tally(len(examples.outcomes), by_class(examples.copies), by_class(examples.weights), examples.dropped)


def reweigh(by_class: Array, examples: Examples) -> Examples:
    """Apply a sampling weight to each class."""
    extra = np.where(examples.outcomes == 1, by_class[1], by_class[0])
    weights, factors = (extra if own is None else own * extra for own in (examples.weights, examples.factors))
    return replace(examples, weights=weights, factors=factors)


def narrow(numbers: Sequence[int], texts: Sequence[int], bags: Sequence[int], examples: Examples) -> Examples:
    """Keep some of the features, and take some of the texts for sparse ones."""
    block = examples.rows.numbers
    block = block if len(numbers) == block.shape[1] else block.take(np.array(numbers, np.intp), axis=1)
    kept, cells = ([examples.rows.texts[index] for index in own] for own in (texts, bags))
    return replace(examples, rows=Rows(block, kept, cells, examples.rows.sparse))


def encode(encoder: Encoder, examples: Examples, *, known_finite: bool = False) -> Block:
    """Encode rows for a solver."""
    with examples.naming_rows():
        design = encoder.encode_examples(examples.rows, known_finite=known_finite)
    return Block(design, examples.outcomes, examples.weights, examples.factors)


def gather(data: Pieces[Examples], chances: Array | None = None) -> Examples:
    """Bring the rows together: all, or each with its class's chance."""
    pieces = data.total(lambda piece: [piece if chances is None or chances.min() >= 1 else _draw(chances, piece)])
    return joined(pieces)


def joined(pieces: Sequence[Examples]) -> Examples:
    """Put pieces together. Groups are numbered within a piece, so those of several are left out."""
    if len(pieces) == 1:
        return pieces[0]
    outcomes = np.concatenate([piece.outcomes for piece in pieces])
    weights, factors = stacked([piece.weights for piece in pieces]), stacked([piece.factors for piece in pieces])
    places = [own.first_row + (np.arange(len(own.outcomes)) if own.origins is None else own.origins) for own in pieces]
    rows, dropped = Rows.joined([piece.rows for piece in pieces]), sum((own.dropped for own in pieces), Dropped())
    segments = [Text.joined(own) for own in zip(*(piece.segments for piece in pieces), strict=True)]
    times = stacked([piece.times for piece in pieces])
    return Examples(rows, outcomes, weights, factors, None, np.concatenate(places), 0, dropped, times, segments)


def _draw(chances: Array, examples: Examples) -> Examples:
    return examples.take(drawn_rows(chances, examples.outcomes, examples.first_row))
