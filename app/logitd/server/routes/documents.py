"""The shapes of requests and replies, for OpenAPI. The examples run against the shipped model."""

from datetime import datetime
from typing import Any, Literal, NotRequired

from pydantic import ConfigDict
from typing_extensions import TypedDict

from logitd.model.report import FeatureReport
from logitd.options import EvaluateOptions, Options, RecalibrateOptions, TrainOptions
from logitd.store.store import VersionSummary
from logitd.tables.table import Label

Row = dict[str, Label | None] | list[Label | None]
_FEATURES = ["worst perimeter", "worst concave points"]
_MEASUREMENTS = [[85, 0.06], [92, 0.15], [101, 0.09], [118, 0.11], [97, 0.12], [110, 0.08], [126, 0.17], [150, 0.2]]
_DIAGNOSES = ["benign"] * 4 + ["malignant"] * 4
_TABLE: dict[str, Any] = {"X": _MEASUREMENTS, "y": _DIAGNOSES, "feature_names": _FEATURES, "target": "diagnosis"}


def examples(*values: Any) -> dict[str, Any]:
    return {f"example {number}": {"value": value} for number, value in enumerate(values, 1)}


TRAINING_EXAMPLES = examples({**_TABLE, "positive": "malignant", "promote": False})
EVALUATION_EXAMPLES, RELEASE_EXAMPLES = examples(_TABLE), examples({"version": 1, "threshold": 0.5})
RECALIBRATION_EXAMPLES = examples({**_TABLE, "promote": False})
MODEL_EXAMPLES = examples({"intercept": -19.3, "coefficients": dict(zip(_FEATURES, (0.128, 40.7), strict=True))})


class _Data(Options):
    # Looking for docstrings would parse this file once for each class, at every start.
    model_config = ConfigDict(use_attribute_docstrings=False)

    X: list[Row] | None = None
    y: list[Label | None] | None = None
    rows: list[Row] | None = None


class TrainingRequest(TrainOptions, _Data):
    """`X` and `y`, or `rows`, with any options beside them."""


class RecalibrationRequest(RecalibrateOptions, _Data):
    """`X` and `y`, or `rows`, with any options beside them."""


class EvaluationRequest(EvaluateOptions, _Data):
    """`X` and perhaps `y`, or `rows`, with any options beside them."""


class KeyOutcome(TypedDict):
    """What became of a row."""

    key: str | int
    outcome: Label | None


class OutcomesRequest(TypedDict):
    """Outcomes as JSON."""

    rows: list[KeyOutcome]


class ModelSummary(TypedDict):
    """What a caller needs to know. A model with no live version has only its name."""

    name: str
    version: int | None
    release: NotRequired[int]
    """The live release's number, which `expected_release` takes."""
    live_since: NotRequired[datetime | None]
    threshold: NotRequired[float]
    target: NotRequired[str]
    classes: NotRequired[list[Label]]
    positive_class: NotRequired[Label]
    features: NotRequired[list[FeatureReport]]
    fault: NotRequired[str]
    """Which of its records is damaged or missing."""


class LogEntry(TypedDict):
    """One change to a model."""

    kind: str
    time: datetime
    version: int | None
    threshold: float | None
    live: bool
    share: NotRequired[float]
    by: str | None
    note: str | None


class Versions(TypedDict):
    """The versions that exist, and every change that was ever made."""

    model: str
    release: int
    """The live release's number, which `expected_release` takes."""
    versions: list[VersionSummary]
    events: list[LogEntry]


class Identity(TypedDict):
    """Both are null for a token that is missing or wrong."""

    name: str | None
    role: Literal["score", "admin"] | None


class ModelList(TypedDict):
    """Every model."""

    models: list[ModelSummary]


class Health(TypedDict):
    """The answer to a probe."""

    status: str
