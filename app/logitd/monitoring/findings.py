"""The shapes of what the journal answers. A server can name them without loading a Parquet library."""

from datetime import datetime
from typing import Any

from typing_extensions import TypedDict

from logitd.model.measures import Figure, Quality
from logitd.tables.table import Label


class Prediction(TypedDict):
    """One row as it was answered. The `other_` figures are those of the version that scored it too, in a challenge."""

    time: datetime
    request_id: str
    key: str
    version: int
    threshold: float
    probability: float
    label: Label
    other_version: int | None
    other_threshold: float | None
    other_probability: float | None
    predicts: str
    is_decision: bool
    features: dict[str, Any]
    outcome: Label | None


class KeyPredictions(TypedDict):
    """What a key was answered."""

    model: str
    predictions: list[Prediction]


class Matching(TypedDict):
    """How many of the keys that were sent have a prediction, and how many of those had another outcome before."""

    model: str
    matched: int
    unmatched: int
    corrected: int
    unmatched_keys: list[str]


class VersionPerformance(Quality):
    """One version, on the rows that it scored and that have an outcome."""

    version: int
    rows: int
    scored_rows: int
    answered_rows: int
    """Those of `scored_rows` for which callers got its score, and not a rival's."""
    unlabelled_share: float


class Duel(TypedDict):
    """Two versions on the rows that both scored. Each list is in the order of `versions`."""

    versions: list[int]
    rows: int
    auc: list[Figure]
    log_loss: list[Figure]
    brier: list[Figure]


class Performance(TypedDict):
    """How the scores that were given have turned out."""

    model: str
    unlabelled_share: Figure
    versions: list[VersionPerformance]
    challenges: list[Duel]
