"""Scores one ordinary row in plain floats, since arrays would cost several times the arithmetic.

A row is ordinary if there is nothing to say of it: no fault, no warning and no number outside its training range. Any
other is left to the encoder. Both ways add in the same order, so they give the same bits.
"""

import math
import struct
from collections.abc import Sequence
from operator import getitem
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from logitd.features.counting import CellWeigher
from logitd.features.encoder import Encoder, Findings
from logitd.features.kinds import CategoryFeature, NumberFeature
from logitd.features.levels import exact_slots
from logitd.features.schema import Schema
from logitd.features.vocabulary import LONGEST_CELL
from logitd.model.scorer import Scorer
from logitd.regression.design import Design
from logitd.regression.likelihood import inverse_logit
from logitd.tables.rows import Signature
from logitd.tables.spelling import level_text

ScoredRow = tuple[float, bytes, Sequence[str | None]]
"""A probability, and the row as it was read: its numbers as float64, and its texts."""


def _ordinary_number(feature: NumberFeature) -> Any:
    low, high = feature.range
    number: Any = Annotated[float, msgspec.Meta(ge=low, le=high)]
    return number | None if feature.nullable and feature.missing_effect else number


def _ordinary_slots(feature: CategoryFeature) -> dict[str | None, int]:
    return exact_slots(feature) | ({None: feature.null_slot} if feature.nullable and feature.missing_effect else {})


class RowScorer:
    """For a model whose inputs are its features, which one with dates or a matrix's are not."""

    def __init__(self, schema: Schema, encoder: Encoder, scorer: Scorer) -> None:
        self._schema, self._encoder, self._scorer = schema, encoder, scorer
        fields = [(f"x{place}", _ordinary_number(feature)) for place, feature in enumerate(schema.numbers)]
        self._numbers = msgspec.defstruct("Numbers", fields, array_like=True, gc=False)
        self._pack = struct.Struct(f"{len(fields)}d").pack
        self._slots = [*map(_ordinary_slots, schema.categories)]
        self._effects = [effects.tolist() for effects in scorer.effects]
        self._sparse_slopes = scorer.sparse_slopes.data
        self._weighers = [
            (CellWeigher(feature, vocabulary), feature.type == "category")
            for feature in schema.sparse
            if (vocabulary := schema.vocabulary)
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        """Its views and generated types cannot be pickled, so a copy of the model makes them anew."""
        return RowScorer, (self._schema, self._encoder, self._scorer)

    def score(self, row: Any, header: Signature) -> ScoredRow | None:
        """Score a dict, or a list under a header; or return None if the row is not ordinary."""
        try:
            pick_numbers, pick_texts = header.getters[type(row)]
            if type(row) is list and len(row) != len(header.entries):
                return None
            log_odds, read, slots = 0.0, b"", []
            if texts := pick_texts(row):
                texts = [cell if type(cell) is str else level_text(cell) for cell in texts]
                slots = [*map(getitem, self._slots, texts)]
            if self._schema.width:
                log_odds, read = self._of_numbers(astuple(msgspec.convert(pick_numbers(row), self._numbers)), slots)
            if self._weighers:
                log_odds += self._of_sparse(texts[len(slots) :])
        except (LookupError, TypeError, ValueError, OverflowError):
            return None
        log_odds += self._scorer.intercept
        for effect in map(getitem, self._effects, slots) if slots else ():
            log_odds += effect
        return (inverse_logit(log_odds), read, texts) if math.isfinite(log_odds) else None

    def _of_numbers(self, numbers: Sequence[float | None], slots: list[int]) -> tuple[float, bytes]:
        schema = self._schema
        if schema.encoded_width == len(numbers):
            read = self._pack(*numbers)
            row = np.frombuffer(read)
        else:
            encoded, gaps = [*numbers, *[0.0] * (schema.encoded_width - len(numbers))], [*numbers]
            for indicator, place in enumerate(schema.indicated, len(numbers)):
                if numbers[place] is None:
                    encoded[place], encoded[indicator], gaps[place] = schema.numbers[place].fill, 1.0, math.nan
            row, read = np.array(encoded), self._pack(*gaps)
        if schema.terms:
            design = Design(row[None], [*np.array(slots, np.intp)[:, None]] if slots else ())
            if schema.encoded_width > schema.plain_width:
                self._encoder.add_terms(design, findings := Findings())
                if findings.faults:
                    raise ValueError("a term is undefined")
            row = schema.widen(design).numbers[0]
        return float(self._scorer.products(row)), read

    def _of_sparse(self, cells: Sequence[str | None]) -> float:
        total, slopes = 0.0, self._sparse_slopes
        for (weigher, is_category), cell in zip(self._weighers, cells, strict=True):
            if len(cell := cell or "") > LONGEST_CELL or (is_category and not cell.strip()):
                raise ValueError("too long a cell, or a null level")
            if is_category:
                total += slopes[weigher.level(cell)]
            else:
                for column, value in weigher.terms(cell).items():
                    total += value * slopes[column]
        return total
