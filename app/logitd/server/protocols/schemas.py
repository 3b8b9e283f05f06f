"""The protocols' shapes, for OpenAPI. The examples run against the shipped model."""

from typing import Any, NotRequired

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypedDict

from logitd.tables.table import Label


class Instances(BaseModel):
    """Rows under exactly one of the data keys. V1 takes `instances` and `inputs` alone."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"instances": [[110.5, 0.12]]}]})
    instances: list[Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None
    dataframe_split: dict[str, Any] | None = None
    dataframe_records: list[dict[str, Any]] | None = None
    params: dict[str, Any] | None = None
    parameters: dict[str, Any] | None = None


class Predictions(TypedDict):
    """Labels or, with `predict_method=predict_proba`, both classes' probabilities, in the labels' sort order."""

    predictions: list[Label | list[float]]
    outputs: NotRequired[list[Label | list[float]]]


class Tensor(TypedDict):
    """A tensor, in row-major order."""

    name: str
    datatype: str
    shape: list[int]
    data: NotRequired[list[Any]]
    parameters: NotRequired[dict[str, Any]]


class InferenceRequest(BaseModel):
    """One input of rows by position, or an input for each feature."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"inputs": [{"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [110.5, 0.12]}]}]
        }
    )
    id: str | None = None
    inputs: list[Tensor]
    outputs: list[dict[str, Any]] | None = None
    parameters: dict[str, Any] | None = None


class InferenceReply(TypedDict):
    """The outputs that were asked for."""

    model_name: str
    model_version: str
    id: str
    outputs: list[Tensor]
