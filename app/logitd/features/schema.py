"""The schema: a model's features and extra terms, and the columns of the design that they give."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from logitd.errors import BadCell, InvalidCellsError
from logitd.features.calendar import with_parts
from logitd.features.factors import Basis
from logitd.features.kinds import CategoryFeature, Feature, NumberFeature, SparseFeature, UsedFeature
from logitd.features.terms import Term, own_terms
from logitd.features.vocabulary import Vocabulary
from logitd.regression.design import Design, Layout
from logitd.tables.rows import Rows, Signature

_STAGES = {"smooth": 1, "bin": 1, "pair": 2}


class Column(NamedTuple):
    """One reported term."""

    name: str
    features: tuple[str, ...]
    position: int
    """Its place in θ."""


class Schema:
    """The design's numeric block holds the numbers, then their missing-indicators, then the extra terms.

    The piecewise terms come last. Their columns are many, so the encoder leaves them out, and `widen` adds them to a
    few rows at a time.
    """

    def __init__(
        self, features: Sequence[Feature], terms: Sequence[Term] = (), vocabulary: Vocabulary | None = None
    ) -> None:
        self.features, self.terms = list(features), sorted(terms, key=lambda term: _STAGES.get(term.kind, 0))
        self.numbers = [feature for feature in features if isinstance(feature, NumberFeature)]
        self.categories = [feature for feature in features if isinstance(feature, CategoryFeature)]
        self.indicated = [index for index, feature in enumerate(self.numbers) if feature.missing_effect]
        self.used: dict[str, UsedFeature] = {own.name: own for own in features if isinstance(own, UsedFeature)}
        """The features in use, but for the sparse ones."""
        self.sparse = sorted((own for own in features if isinstance(own, SparseFeature)), key=lambda own: own.name)
        self.vocabulary = vocabulary
        self.dates = {own.name: own.date for own in self.categories if own.date}
        self.plain_width = len(self.numbers) + len(self.indicated)
        self._widths = [term.width(self.used) for term in self.terms]
        self.width = self.plain_width + sum(self._widths)
        self.encoded_width = self.width - sum(len(term.basis) for term in terms if term.is_piecewise)
        groups = (features, self.numbers, self.categories)
        entries, numbers, texts = (tuple(feature.name for feature in group) for group in groups)
        like_gaps = (
            word for own in self.categories if not own.nullable for word in ("NA", "\\N") if word in own.levels
        )
        bags = tuple(own.name for own in self.sparse if own.type != "vector")
        vector = sum(own.terms for own in self.sparse if own.type == "vector")
        self.signature = Signature(entries, numbers, texts, frozenset(like_gaps), bags, vector=vector)

    @cached_property
    def inputs(self) -> Signature:
        """The columns that callers send. They are the features, but that a date stands for its parts."""
        own = self.signature

        def columns(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(self.dates[name].column if name in self.dates else name for name in names))

        lists = frozenset(feature.name for feature in self.sparse if feature.type == "tags")
        return replace(own, entries=columns(own.entries), texts=columns(own.texts + own.bags), bags=(), lists=lists)

    def arranged(self, read: Rows, faults: list[BadCell] | None = None) -> Rows:
        """Turn rows of `inputs` into rows of `signature`. Bad dates go to any `faults`."""
        if not (self.dates or self.signature.bags):
            return read
        if not self.dates:
            return Rows(read.numbers, read.texts[: len(self.categories)], read.texts[len(self.categories) :])
        texts, found = dict(zip(self.inputs.texts, read.texts, strict=True)), [] if faults is None else faults
        texts = with_parts(texts, self.dates, found)
        if found and faults is None:
            raise InvalidCellsError(found)
        return Rows(
            read.numbers,
            [*map(texts.__getitem__, self.signature.texts)],
            [*map(texts.__getitem__, self.signature.bags)],
        )

    @cached_property
    def in_use(self) -> list[str]:
        """The names of all the features in use."""
        return [feature.name for feature in self.features if feature.used]

    @property
    def coefficient_count(self) -> int:
        """The number of reported terms, with the intercept."""
        levels = sum(len(feature.shares) - 1 for feature in self.categories if feature.plain)
        return 1 + self.width - sum(not feature.plain for feature in self.numbers) + levels

    @cached_property
    def fitted(self) -> dict[str, UsedFeature]:
        """The features in use, but for an offset."""
        return {name: own for name, own in self.used.items() if not (own.type == "number" and own.offset)}

    @cached_property
    def basis(self) -> Basis | None:
        """What computes the columns of the piecewise terms, if there are any."""
        columns = [column for term in self.terms if term.is_piecewise for column in term.basis]
        return Basis(columns, self.own_positions, self.categories) if columns else None

    def widen(self, design: Design) -> Design:
        """Give encoded rows all their columns."""
        return design if self.basis is None else self.basis.widen(design)

    @cached_property
    def placed_terms(self) -> list[tuple[Term, range]]:
        """Each extra term, with its places in θ."""
        ends = pairwise(accumulate(self._widths, initial=1 + self.plain_width))
        return [(term, range(*own)) for term, own in zip(self.terms, ends, strict=True)]

    @cached_property
    def terms_of(self) -> dict[tuple[str, ...], list[tuple[Term, range]]]:
        """The extra terms, by the features that they are made of."""
        groups: dict[frozenset[str], list[tuple[Term, range]]] = {}
        for term, positions in self.placed_terms:
            groups.setdefault(frozenset(term.features), []).append((term, positions))
        return {tuple(placed[0][0].features): placed for placed in groups.values()}

    @cached_property
    def own_positions(self) -> dict[str, list[int]]:
        """Where each used feature's own terms are in θ."""
        positions = {feature.name: [1 + index] for index, feature in enumerate(self.numbers)}
        for position, index in enumerate(self.indicated, start=1 + len(self.numbers)):
            positions[self.numbers[index].name].append(position)
        first = 1 + self.width
        for feature in self.categories:
            slots = range(len(feature.shares))
            positions[feature.name] = [first + slot for slot in slots if slot != feature.reference_slot]
            first += len(slots)
        return positions

    @cached_property
    def columns(self) -> list[Column]:
        """Every term but the intercept and the references, in the report's order."""
        return list(self._columns())

    def _columns(self) -> Iterator[Column]:
        for feature in self.used.values():
            own = list(zip(own_terms(feature), self.own_positions[feature.name], strict=True))
            # A number's missing-indicator outlives its plain column.
            for name, position in own if feature.plain else own[1:] if feature.type == "number" else ():
                yield Column(name, (feature.name,), position)
        for term, positions in self.placed_terms:
            for name, position in zip(term.names(self.used), positions, strict=True):
                yield Column(name, tuple(term.features), position)

    @cached_property
    def layout(self) -> Layout:
        """The shape of θ."""
        level_counts = tuple(len(feature.shares) for feature in self.categories)
        measured = np.zeros(1 + self.width + sum(level_counts), dtype=bool)
        measured[1 : 1 + len(self.numbers)] = measured[1 + self.plain_width : 1 + self.encoded_width] = True
        references = tuple(feature.reference_slot for feature in self.categories)
        order = np.array([column.position for column in self.columns], dtype=np.intp)
        offset = next((position for position, own in enumerate(self.numbers, start=1) if own.offset), None)
        return Layout(self.width, level_counts, references, order, measured, offset)

    @cached_property
    def by_position(self) -> dict[int, Column]:
        """The term at each place in θ but the intercept's, references included."""
        columns = {column.position: column for column in self.columns}
        for feature, part in zip(self.categories, self.layout.categories, strict=True):
            position, reference = part.start + feature.reference_slot, feature.slots[feature.reference_slot]
            columns[position] = Column(f"{feature.name}[{reference}]", (feature.name,), position)
        return columns
