"""A model that was not trained here, and so has coefficients but no evidence."""

from typing import Any, cast

import numpy as np

from logitd.model.measures import figure
from logitd.model.model import Details, Model
from logitd.model.record import ModelRecord
from logitd.model.report import CoefficientReport, Report, describe_features
from logitd.model.sparse_terms import named_estimates


def foreign_model(record: ModelRecord, method: str, default_threshold: float) -> Model:
    """Give a record the little report that it allows."""
    model = Model(record, Details(lambda: report, lambda: None), default_threshold)
    terms = [("intercept", record.intercept), *((entry.term, entry.estimate) for entry in record.coefficients)]
    terms += named_estimates(model.strongest, is_vector=bool(model.schema.signature.vector))
    report: Report = {
        "target": record.target,
        "classes": list(record.classes),
        "positive_class": record.classes[1],
        "threshold": model.threshold,
        "threshold_policy": record.threshold_policy,
        "features": describe_features(record.features),
        "coefficients": [_bare(*term) for term in terms],
        "strongest": model.strongest,
        "fit": {"method": method, "inference": "none", "undefined": {"std_error": "The model was not trained here."}},
        "validation": {"scheme": "none"},
        "importance": None,
        "correlations": None,
        "profile": None,
        "warnings": [],
    }
    return model


def _bare(term: str, estimate: float) -> CoefficientReport:
    with np.errstate(over="ignore"):
        odds_ratio = figure(np.exp(estimate))
    unknown: Any = {key: None for key in CoefficientReport.__annotations__ if key != "basis"}
    return cast("CoefficientReport", unknown | {"term": term, "estimate": estimate, "odds_ratio": odds_ratio})
