"""A model as files: a small scoring record, with the report and the covariance beside it."""

import io
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from logitd.arrays import Array
from logitd.errors import InvalidInputError
from logitd.model.model import Details, Model
from logitd.model.record import ModelRecord
from logitd.model.report import Profile, Report
from logitd.model.sparse_terms import SparseTerms
from logitd.model.trial import Trial

RECORD, REPORT, COVARIANCE = "model.json", "report.json", "covariance.npy"
_SPARSE, _TRIAL = "sparse.npz", "trial.npz"


def portable_report(model: Model) -> dict[str, object]:
    """Return the report without its place in a store."""
    return {key: value for key, value in model.details.report().items() if key not in ("model", "version", "live")}


def to_files(model: Model, *, with_covariance: bool = True, with_trial: bool = False) -> dict[str, bytes]:
    """Write a model. Its trial holds people's rows, and is only for handing it to another process."""
    files = {RECORD: model.record.model_dump_json().encode(), REPORT: to_json(portable_report(model))}
    if model.record.sparse is not None:
        files[_SPARSE] = model.record.sparse.to_bytes()
    if with_trial and model.trial is not None:
        files[_TRIAL] = model.trial.to_bytes()
    if with_covariance and (covariance := model.details.covariance()) is not None:
        buffer = io.BytesIO()
        np.save(buffer, covariance, allow_pickle=False)
        files[COVARIANCE] = buffer.getvalue()
    return files


def scoring_files(model: Model, *, explains: bool, profile: Profile | None = None) -> dict[str, bytes]:
    """Write only what scoring needs, which a model in service has without asking the store."""
    report: Any = {"profile": profile, "fit": {"critical_value": model.critical_value} if explains else {}}
    bare = Model(model.record, model.details._replace(report=lambda: report), model.threshold)
    return to_files(bare, with_covariance=explains)


def from_files(files: Mapping[str, bytes], default_threshold: float) -> Model:
    """Read a model."""
    trial = Trial.from_bytes(files[_TRIAL]) if _TRIAL in files else None
    return Model(read_record(files.get), lazy_details(files.get), default_threshold, trial)


def read_record(read: Callable[[str], bytes | None]) -> ModelRecord:
    """Read a scoring record."""
    try:
        record = ModelRecord.model_validate_json(read(RECORD) or b"")
    except ValidationError as error:
        raise not_a_model(error) from None
    sparse = read(_SPARSE)
    return record if sparse is None else record.model_copy(update={"sparse": SparseTerms.from_bytes(sparse)})


def not_a_model(error: ValidationError) -> InvalidInputError:
    """Say why a document is no model."""
    faults = error.errors()
    if any(fault["loc"] == ("format",) for fault in faults):
        return InvalidInputError(
            "The model is not in a format from 1 to 4; upgrade logitd to read it.", "invalid_model"
        )
    place = ".".join(map(str, faults[0]["loc"]))[:200] or "the whole"
    return InvalidInputError(f"The model is not valid at {place}: {faults[0]['msg']}.", "invalid_model")


def lazy_details(read: Callable[[str], bytes | None]) -> Details:
    """Fetch the report each time it is wanted, since it is large and seldom read, and the covariance once."""

    def report() -> Report:
        parsed: Report = from_json(read(REPORT) or b"")
        return parsed

    @cache
    def covariance() -> Array | None:
        data = read(COVARIANCE)
        return None if data is None else np.load(io.BytesIO(data), allow_pickle=False)

    return Details(report, covariance)
