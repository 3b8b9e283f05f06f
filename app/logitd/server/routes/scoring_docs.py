"""Describes the scoring routes to FastAPI, for OpenAPI alone: `server/scoring.py` answers them."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NotRequired

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel
from typing_extensions import TypedDict

from logitd.model.explainer import Explanation
from logitd.model.measures import Figure
from logitd.options import DecisionOptions, Names, ProtocolOptions, ScoreOptions
from logitd.server.http.negotiation import TABLE_MEDIA
from logitd.server.refusals import Cell
from logitd.server.routes.documents import Row, examples
from logitd.server.routes.metadata import MLFLOW, V1, V2
from logitd.server.routes.routing import TAKES_TABLES, add_at, router
from logitd.server.scoring import PROTOCOLS
from logitd.tables.table import Label
from logitd.warning import DataWarning

_ROWS = examples(
    {"features": {"worst perimeter": 110.5, "worst concave points": 0.12}},
    {"instances": [[85.0, 0.06], [150.0, 0.2]], "threshold": 0.3},
)
_INSTANCES = examples({"instances": [[110.5, 0.12]]})
_TENSORS = examples({"inputs": [{"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [110.5, 0.12]}]})


class RowsRequest(DecisionOptions):
    """One row in `features`, or many in `instances`; each by name or by position."""

    features: Row | None = None
    instances: list[Row] | None = None
    keep: Names = []
    key: str | None = None


class _Scored(TypedDict):
    model: str
    version: int
    positive_class: Label
    keep: NotRequired[dict[str, Any]]
    errors: NotRequired[list[Cell]]
    warnings: NotRequired[list[DataWarning]]


class Probabilities(_Scored, total=False):
    """`probability` for one row, `probabilities` for many."""

    probability: Figure
    probabilities: list[Figure]


class Labels(Probabilities, total=False):
    """`label` for one row, `labels` for many."""

    threshold: float
    label: Label | None
    labels: list[Label | None]


class OneExplanation(_Scored, Explanation):
    """For one row."""

    threshold: float


class ManyExplanations(_Scored):
    """For many rows."""

    threshold: float
    explanations: list[Explanation | None]


Explanations = OneExplanation | ManyExplanations | Probabilities


class Instances(BaseModel):
    """Rows under exactly one of the data keys. V1 takes `instances` and `inputs` alone."""

    instances: list[Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None
    dataframe_split: dict[str, Any] | None = None
    dataframe_records: list[dict[str, Any]] | None = None
    params: dict[str, Any] | None = None
    parameters: dict[str, Any] | None = None


class Predictions(TypedDict):
    """Labels or, with `predict_method=predict_proba`, both classes' probabilities, in the labels' sort order."""

    predictions: list[Label | list[Figure] | None]
    outputs: NotRequired[list[Label | list[Figure] | None]]


class TensorJson(TypedDict):
    """A tensor, in row-major order."""

    name: str
    datatype: str
    shape: list[int]
    data: NotRequired[list[Any]]
    parameters: NotRequired[dict[str, Any]]


class InferenceRequest(BaseModel):
    """One input of rows by position, or an input for each feature."""

    id: str | None = None
    inputs: list[TensorJson]
    outputs: list[dict[str, Any]] | None = None
    parameters: dict[str, Any] | None = None


class InferenceReply(TypedDict):
    """The outputs that were asked for."""

    model_name: str
    model_version: str
    id: str
    outputs: list[TensorJson]


async def _native(
    options: Annotated[ScoreOptions, Query()], rows: Annotated[RowsRequest, Body(openapi_examples=_ROWS)]
) -> None: ...


async def _instances(
    options: Annotated[ProtocolOptions, Query()], rows: Annotated[Instances, Body(openapi_examples=_INSTANCES)]
) -> None: ...


async def _tensors(
    options: Annotated[ProtocolOptions, Query()], rows: Annotated[InferenceRequest, Body(openapi_examples=_TENSORS)]
) -> None: ...


_ABOUT: dict[str, tuple[str, str, Any, Any]] = {
    "predict_proba": ("scoring", "The probability of the positive class", _native, Probabilities),
    "classify": ("scoring", "The label: positive when the probability is above the threshold", _native, Labels),
    "explain": ("scoring", "Why a row got its score", _native, Explanations),
    "mlflow": (MLFLOW, "Score rows", _instances, Predictions | list[Any]),
    "v1": (V1, "Score rows", _instances, Predictions),
    "v2": (V2, "Score tensors", _tensors, InferenceReply),
}


_OPERATIONS = {"mlflow": "invocations", "v1": "v1_predict", "v2": "v2_infer"}


def scoring_routers(templates: Mapping[str, str]) -> Iterator[APIRouter]:
    """Describe each path by its protocol."""
    for path, protocol in templates.items():
        tag, summary, handler, reply = _ABOUT[protocol]
        routes, takes_tables = router(tag, "score", PROTOCOLS[protocol].refuse), protocol not in ("v1", "v2")
        # Generators would give a reply the type of any medium that is listed, so the others are only described.
        others = f"JSON, or as Accept asks: {', '.join(TABLE_MEDIA)}" if takes_tables else "JSON, or binary tensors"
        about = {
            "name": _OPERATIONS.get(protocol, protocol),
            "summary": summary,
            "response_model": reply,
            "response_description": others,
        }
        add_at(routes, "POST", (path,), openapi_extra=TAKES_TABLES if takes_tables else None, **about)(handler)
        yield routes
