"""A model as files: a small scoring record, with the report and the covariance beside it."""

import io
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import orjson
from pydantic import ValidationError

from logitd.arrays import Array
from logitd.errors import InvalidInputError
from logitd.model.model import Details, Model
from logitd.model.record import FORMAT, ModelRecord
from logitd.model.report import Report

RECORD, REPORT, COVARIANCE = "model.json", "report.json", "covariance.npy"


def to_files(model: Model) -> dict[str, bytes]:
    """Write a model."""
    report = {key: value for key, value in model.details.report().items() if key not in ("model", "version", "live")}
    files = {RECORD: model.record.model_dump_json().encode(), REPORT: orjson.dumps(report)}
    if (covariance := model.details.covariance()) is not None:
        buffer = io.BytesIO()
        np.save(buffer, covariance, allow_pickle=False)
        files[COVARIANCE] = buffer.getvalue()
    return files


def from_files(files: Mapping[str, bytes], default_threshold: float) -> Model:
    """Read a model."""
    return Model(parse_record(files[RECORD]), lazy_details(files.get), default_threshold)


def parse_record(data: bytes) -> ModelRecord:
    """Read a scoring record."""
    try:
        return ModelRecord.model_validate_json(data)
    except ValidationError as error:
        faults = error.errors()
        if any(fault["loc"] == ("format",) for fault in faults):
            raise InvalidInputError(
                f"It is not in format {FORMAT}; upgrade logitd to read it.", "invalid_model"
            ) from None
        place = ".".join(map(str, faults[0]["loc"]))
        raise InvalidInputError(f"It is not a model file: {place}: {faults[0]['msg']}.", "invalid_model") from None


def lazy_details(read: Callable[[str], bytes | None]) -> Details:
    """Fetch the report each time it is wanted, since it is large and seldom read, and the covariance once."""

    def report() -> Report:
        parsed: Report = orjson.loads(read(REPORT) or b"")
        return parsed

    @cache
    def covariance() -> Array | None:
        data = read(COVARIANCE)
        return None if data is None else np.load(io.BytesIO(data), allow_pickle=False)

    return Details(report, covariance)
