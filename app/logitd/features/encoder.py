"""The one encoder: rows become a design, in training and in scoring alike."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, SupportsInt

import numpy as np

from logitd.arrays import Array, Indices, Mask
from logitd.errors import LISTED_CELLS, BadCell, InvalidCellsError, counted, listed, quoted
from logitd.features.algebra import array_algebra
from logitd.features.counting import count_terms, weigh
from logitd.features.kinds import FAR, CategoryFeature, NumberFeature, SparseFeature
from logitd.features.levels import NULL, UNSEEN, LevelMatcher
from logitd.features.schema import Schema
from logitd.features.vocabulary import LONGEST_CELL
from logitd.regression.design import Design
from logitd.sparse import Sparse
from logitd.tables.rows import Rows, Text
from logitd.warning import DataWarning, warning

_NOT_NULLABLE = "a value is required, since the feature is not nullable"
_WAYS_ON = "; send one, or use strict=false to fill it in, on_error=null to skip the row, or nullable in training"
_NO_LOGARITHM = "is undefined for this value; a logarithm needs one above {}"
_LOWEST = {"log": 0, "log1p": -1}
_UNDEFINED = "is undefined or overflows for this value; correct the value, or change the term"
INFINITE = "an infinite value cannot be used"
# Squares of such numbers, summed over many rows, must stay inside a float's range.
LARGEST = 1e100


class Findings:
    """How much encoding is to allow, and what it came across in all the pieces so far."""

    __slots__ = ("cells", "faults", "most_faults", "sentences", "strict")

    def __init__(self, strict: bool | None = None, most_faults: int | None = LISTED_CELLS) -> None:
        self.strict, self.most_faults = strict, most_faults
        self.faults: list[BadCell] = []
        self.cells: dict[tuple[str, str], int] = {}
        """For each kind of oddity and each feature, how many cells have it."""
        self.sentences: dict[tuple[str, str], tuple[str, str]] = {}
        """For those that are warned of, what goes before and after the count."""

    def note(self, code: str, column: str, cells: SupportsInt, *sentence: str) -> None:
        """Count odd cells."""
        self.cells[code, column] = self.cells.get((code, column), 0) + int(cells)
        if sentence:
            self.sentences.setdefault((code, column), (sentence[0], sentence[1]))

    def warnings(self) -> list[DataWarning]:
        """Put the counts into words."""
        return [
            warning(code, f"{quoted(column)} {before} in {counted(self.cells[code, column], 'row')}{after}", [column])
            for (code, column), (before, after) in self.sentences.items()
        ]

    def refuse(self, rows: Mask, column: str, message: str | Callable[[int], str]) -> None:
        """Note cells that cannot be encoded."""
        for row in np.flatnonzero(rows)[: self.most_faults].tolist():
            self.faults.append(BadCell(row, column, message if isinstance(message, str) else message(row)))

    def nulls(self, rows: Mask, column: str, *, nullable: bool, stand_in: str | None) -> None:
        """Note nulls. `stand_in` is what they are scored as, unless they have an effect of their own."""
        if not (nullable or self.strict is False):
            self.refuse(rows, column, _NOT_NULLABLE + _WAYS_ON * (self.most_faults is not None))
        elif stand_in is not None:
            self.note("imputed", column, rows.sum(), "is null", f", which was scored as {stand_in}.")


class Encoder:
    """Encodes rows by a schema. An unseen level gets the code one past its category's slots."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._fills = np.array([feature.fill for feature in schema.numbers])
        self._range = np.array([feature.range for feature in schema.numbers]).reshape(-1, 2).T.copy()
        self._matchers = [LevelMatcher(feature) for feature in schema.categories]

    def encode(self, rows: Rows, findings: Findings) -> Design:
        """Encode rows to score, or raise for the cells that the findings' rules refuse."""
        # What is inside the training range is finite too, so that most rows take one check.
        if not (inside := self._in_range(rows.numbers)):
            self._check_range(rows.numbers, findings)
        return self._encode(rows, findings, known_finite=inside)

    def encode_examples(self, rows: Rows, *, known_finite: bool = False) -> Design:
        """Encode rows to fit or to validate on, of which no null, level or far number is refused."""
        return self._encode(rows, Findings(strict=False), known_finite=known_finite)

    def _in_range(self, numbers: Array) -> bool:
        return bool(((numbers >= self._range[0]) & (numbers <= self._range[1])).all())

    def _check_range(self, numbers: Array, findings: Findings) -> None:
        outside = (numbers < self._range[0]) | (numbers > self._range[1])
        for column in np.unique(np.flatnonzero(outside) % numbers.shape[1]).tolist():
            _note_outliers(self._schema.numbers[column], numbers[:, column], outside[:, column], findings)

    def _encode(self, rows: Rows, findings: Findings, *, known_finite: bool) -> Design:
        schema, numbers = self._schema, rows.numbers
        finite = known_finite or np.count_nonzero(np.isfinite(numbers)) == numbers.size
        if not finite or schema.encoded_width > len(schema.numbers):
            numbers = np.zeros((len(numbers), schema.encoded_width))
            numbers[:, : len(schema.numbers)] = rows.numbers
            if not finite:
                self._fill_gaps(numbers, findings)
        codes = []
        for feature, matcher, text in zip(schema.categories, self._matchers, rows.texts, strict=True):
            if (slots := matcher.slots(text)).min(initial=0) < 0:
                _place_strangers(feature, text, slots, findings)
            codes.append(slots)
        design = Design(numbers, codes, self._sparse(rows, findings) if schema.sparse else None)
        if schema.encoded_width > schema.plain_width and not findings.faults:
            self.add_terms(design, findings)
        if findings.faults:
            faults, findings.faults = findings.faults, []
            raise InvalidCellsError(faults)
        return design

    def _sparse(self, rows: Rows, findings: Findings) -> Sparse:
        if rows.sparse is not None:
            return rows.sparse
        features, vocabulary = self._schema.sparse, self._schema.vocabulary
        assert vocabulary is not None
        sparse, known = weigh(features, vocabulary, count_terms(features, rows.bags))
        found, first = known.tolist(), 0
        for feature, text in zip(features, rows.bags, strict=True):
            own, first = found[first : first + len(text.values)], first + len(text.values)
            if not all(own) or (feature.type == "category" and not all(text.values)):
                check_cells(feature, text, findings, own)
        return sparse

    def add_terms(self, design: Design, findings: Findings) -> None:
        """Work out the columns of the extra terms, but for the piecewise ones."""
        schema = self._schema
        algebra = array_algebra(schema, partial(_as_encoded, schema, design))
        with np.errstate(all="ignore"):
            for term, positions in (own for own in schema.placed_terms if not own[0].is_piecewise):
                for position, values in zip(positions, term.values(algebra), strict=True):
                    design.numbers[:, position - 1] = values
                    if not (usable := np.abs(values) <= LARGEST).all():
                        why = _NO_LOGARITHM.format(_LOWEST[term.kind]) if term.kind in _LOWEST else _UNDEFINED
                        findings.refuse(~usable, term.features[0], f"the term {quoted(term.name)} {why}")
                        break

    def _fill_gaps(self, numbers: Array, findings: Findings) -> None:
        schema = self._schema
        given = numbers[:, : len(schema.numbers)]
        gaps = ~np.isfinite(given)
        for index in np.flatnonzero(gaps.any(axis=0)).tolist():
            feature, nulls = schema.numbers[index], np.isnan(given[:, index])
            findings.refuse(gaps[:, index] & ~nulls, feature.name, INFINITE)
            if feature.offset:
                findings.refuse(nulls, feature.name, "every row needs an offset")
            elif nulls.any():
                stand_in = None if feature.missing_effect else f"{feature.fill:.6g}"
                findings.nulls(nulls, feature.name, nullable=feature.nullable, stand_in=stand_in)
        numbers[:, len(schema.numbers) : len(schema.numbers) + len(schema.indicated)] = gaps[:, schema.indicated]
        np.copyto(given, self._fills, where=gaps)


def _as_encoded(schema: Schema, design: Design, name: str) -> list[Any]:
    if name in schema.signature.numbers:
        return [np.ascontiguousarray(design.numbers[:, position - 1]) for position in schema.own_positions[name]]
    return [design.codes[schema.signature.texts.index(name)]]


def _place_strangers(feature: CategoryFeature, text: Text, slots: Indices, findings: Findings) -> None:
    """Give nulls and unseen levels their codes."""
    nulls, unseen = slots == NULL, slots == UNSEEN
    if nulls.any():
        stand_in = None if feature.missing_effect else quoted(feature.slots[feature.null_slot])
        findings.nulls(nulls, feature.name, nullable=feature.nullable, stand_in=stand_in)
        slots[nulls] = feature.null_slot
    if not unseen.any():
        return
    slots[unseen] = len(feature.shares)
    is_refused = feature.unseen == "refuse" if findings.strict is None else findings.strict
    _note_unseen(feature.name, text, unseen, findings, f"levels {listed(feature.levels)}" if is_refused else None)


def check_cells(feature: SparseFeature, text: Text, findings: Findings, known: Sequence[int] = ()) -> None:
    """Note the cells that are too long; and, from how many `known` terms each has, a category's nulls and strangers."""

    def rows(flags: Iterable[object]) -> Mask:
        return np.fromiter(flags, bool).take(text.row_codes())

    message = f"the text is over the limit of {LONGEST_CELL:,} characters"
    findings.refuse(rows(len(cell or "") > LONGEST_CELL for cell in text.values), feature.name, message)
    if feature.type != "category" or not known:
        return
    nulls, strangers = rows(not (cell and cell.strip()) for cell in text.values), ~rows(known)
    if nulls.any():
        stand_in = "a level with no effect" if (nulls & strangers).any() else None
        findings.nulls(nulls, feature.name, nullable=feature.nullable, stand_in=stand_in)
    if (unseen := strangers & ~nulls).any():
        _note_unseen(feature.name, text, unseen, findings, f"{feature.terms:,} levels" if findings.strict else None)


def _note_unseen(column: str, text: Text, unseen: Mask, findings: Findings, refused_for: str | None) -> None:
    """`refused_for` names the levels that there are, if no other may be used."""
    if refused_for is not None:
        advice = f"is not among the {refused_for}; correct it, or allow it with strict=false"
        findings.refuse(unseen, column, lambda row: f"{quoted(text.cell(row))} {advice}")
    else:
        levels = listed(list(dict.fromkeys(map(text.cell, np.flatnonzero(unseen)[:LISTED_CELLS].tolist()))), 5)
        findings.note("unseen_level", column, unseen.sum(), "has a level not seen in training", f": {levels}.")


def _note_outliers(feature: NumberFeature, values: Array, outside: Mask, findings: Findings) -> None:
    findings.note("outside", feature.name, np.count_nonzero(outside))
    far = outside.copy()
    far[outside] = np.isfinite(values[outside]) & (feature.ranges_outside(values[outside]) > FAR)
    if not far.any():
        return
    where = f"is far outside the training range of {feature.minimum:.6g} to {feature.maximum:.6g}"
    if findings.strict:
        findings.refuse(far, feature.name, lambda row: f"{values[row]:.6g} {where}; correct it, or leave out strict")
    else:
        advice = f", first as {values[far][0]:.6g}, so the score is an extrapolation; check its unit."
        findings.note("out_of_range", feature.name, far.sum(), where, advice)
