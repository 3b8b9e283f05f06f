"""The model file: all that scoring needs, as JSON."""

import math
from operator import not_
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, InstanceOf, StrictBool, StrictFloat, StrictInt, StrictStr, model_validator
from pydantic.json_schema import SkipJsonSchema

from logitd.features.kinds import Feature, Record, UsedFeature
from logitd.features.terms import Term
from logitd.model.sparse_terms import SparseTerms
from logitd.tables.spelling import loose

Probability = Annotated[float, Field(ge=0, le=1)]
ClassLabel = StrictBool | StrictInt | StrictFloat | StrictStr


class Coefficient(Record):
    """One term's effect on the log-odds. A level's is its contrast with the reference."""

    term: str
    estimate: float
    mean: float = 0.0
    """The term's mean over the training rows."""


class Points(NamedTuple):
    """A scorecard's scale: `score` at `odds` to 1 against the event, and `doubling` more for twice those odds."""

    score: float = 600.0
    odds: Annotated[float, Field(gt=0)] = 50.0
    doubling: Annotated[float, Field(ge=1)] = 20.0

    @property
    def per_log_odds(self) -> float:
        """The points that a row gains when the log-odds of the event rise by 1."""
        return -self.doubling / math.log(2)

    @property
    def at_even_odds(self) -> float:
        """The score of a row whose probability is a half."""
        return self.score + self.per_log_odds * math.log(self.odds)

    @property
    def grid(self) -> tuple[float, float]:
        """The log-odds of a score of 0, and those of one point."""
        return -self.at_even_odds / self.per_log_odds, -1 / self.per_log_odds


class Provenance(Record):
    """The facts by which a later version is judged against this one."""

    event_rate: Probability | None = None
    auc: Probability | None = None
    auc_std_error: float | None = Field(None, ge=0)
    threshold_inherited: bool = False


class ModelRecord(Record):
    """A model as it is stored."""

    format: Literal[1, 2, 3, 4] = 1
    """The lowest that can hold it, so that an older logitd opens all that it would score rightly."""
    target: str
    classes: tuple[ClassLabel, ClassLabel]
    """The negative class, then the positive."""
    threshold: Probability | None = None
    """None leaves it to the server's setting."""
    threshold_policy: str | None = None
    features: list[Feature]
    terms: list[Term] = []
    intercept: float
    coefficients: list[Coefficient]
    """One per column of the schema, in its order. An aliased term's estimate is 0."""
    provenance: Provenance = Provenance()
    decimal: Literal["point", "comma"] | None = Field(None, exclude_if=not_)
    missing: list[str] = Field([], max_length=100, exclude_if=not_)
    """With `decimal`, the options of reading that it was trained with."""
    points: Points | None = Field(None, exclude_if=not_)
    """Only for a scorecard, whose coefficients are whole points on this scale."""
    first_index: Literal[0, 1] | None = Field(None, exclude_if=lambda index: index is None)
    """What the LIBSVM file that it was trained on called the first column."""
    sparse: SkipJsonSchema[InstanceOf[SparseTerms] | None] = Field(None, exclude=True)
    """The coefficients of the sparse features, which are stored in a file of their own."""

    def in_lowest_format(self) -> Self:
        """Format 2 adds `decimal`, `missing` and `unusable`; 3 adds `points`, `plain`, `offset` and kinds of term.

        Format 4 adds sparse features, the parts of dates and `first_index`.
        """
        if self.sparse or self.first_index is not None or any(getattr(own, "date", None) for own in self.features):
            return self.model_copy(update={"format": 4})
        reasons = {own.reason for own in self.features if own.used is False}
        is_plain = all(
            own.plain and not getattr(own, "offset", False) for own in self.features if isinstance(own, UsedFeature)
        )
        if self.points or not (is_plain and all(term.is_in_format_1 for term in self.terms)):
            return self.model_copy(update={"format": 3})
        return self.model_copy(update={"format": 2 if self.decimal or self.missing or "unusable" in reasons else 1})

    def has_target(self, name: str) -> bool:
        """Whether this predicts the same column, however its name is spelt."""
        return loose(self.target) == loose(name)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({feature.name for feature in self.features}) < len(self.features):
            raise ValueError("the features' names must differ")
        used = {feature.name: feature for feature in self.features if isinstance(feature, UsedFeature)}
        if not all(term.suits(used) for term in self.terms):
            raise ValueError("a term must be made of features in use, each of the type that it needs")
        if self.classes[0] == self.classes[1]:
            raise ValueError("the two classes must differ")
        return self
