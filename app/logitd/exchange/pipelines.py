"""Walks a scikit-learn estimator, to make sure that its log-odds are a sum over its input columns."""

import pkgutil
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import compose, impute, linear_model, pipeline, preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.utils.validation import check_is_fitted

from logitd.errors import InvalidInputError
from logitd.exchange.vectorisers import Vectorised, unsupported

_CLASSIFIERS = (linear_model.LogisticRegression, linear_model.LogisticRegressionCV, linear_model.SGDClassifier)
_SCALERS = tuple(getattr(preprocessing, f"{kind}Scaler") for kind in ("Standard", "Robust", "MinMax", "MaxAbs"))
_WIDE = 1000
_LEVEL_TYPES = (str, int, float, np.number, np.bool_)


def _if_installed(*names: str) -> list[type]:
    """Find those of these classes that the installed scikit-learn is new enough to have."""
    found = []
    for name in names:
        with suppress(ImportError, AttributeError):
            found.append(pkgutil.resolve_name(f"sklearn.{name}"))
    return found


_THRESHOLDS = _if_installed("model_selection:FixedThresholdClassifier", "model_selection:TunedThresholdClassifierCV")
_WRAPPERS = [*_THRESHOLDS, *_if_installed("frozen:FrozenEstimator")]


@dataclass
class InputColumn:
    """What the steps do with one input column."""

    numeric: bool = False
    categories: list[Any] | None = None
    fill: Any = None
    null: Any = np.nan
    """What the steps take for a missing value."""
    imputed: bool = False
    has_indicator: bool = False
    text: Vectorised | None = None


class _Column(NamedTuple):
    """A column between two steps. A flag depends only on a level or on being null, so any step keeps it additive."""

    origin: InputColumn
    state: Literal["raw", "scaled", "flag", "term"]


@dataclass
class Anatomy:
    """An estimator, taken apart."""

    transformers: list[Any] = field(default_factory=list)
    classifier: Any = None
    thresholder: Any = None
    inputs: list[InputColumn] = field(default_factory=list)
    """There are none for a bare classifier of a wide matrix."""
    names: list[str] | None = None
    takes_text: bool = False
    """Whether its input is a list of texts, and no table."""

    def log_odds(self, rows: Any) -> Any:
        """Run the steps."""
        for step in self.transformers:
            rows = step.transform(rows)
        # In single precision, the differences between rows would lose most of their digits.
        rows = rows.astype(np.float64) if isinstance(rows, np.ndarray) or sparse.issparse(rows) else rows
        return self.classifier.decision_function(rows)


def cannot_import(step: object, why: str = "") -> InvalidInputError:
    """Name a step that cannot be imported."""
    return InvalidInputError(
        f"Cannot import {type(step).__name__}{why}. logitd takes LogisticRegression, LogisticRegressionCV or a "
        "log-loss SGDClassifier, after linear scalers, SimpleImputer, OneHotEncoder, CountVectorizer, "
        "TfidfVectorizer and TfidfTransformer.",
        "unsupported_step",
    )


def dissect(estimator: Any) -> Anatomy:
    """Take an estimator apart, or refuse it."""
    anatomy = Anatomy()
    while type(estimator) in (pipeline.Pipeline, *_WRAPPERS):
        if type(estimator) is pipeline.Pipeline:
            *steps, estimator = (step for _, step in estimator.steps)
            anatomy.transformers += [step for step in steps if step not in (None, "passthrough")]
        else:
            anatomy.thresholder = anatomy.thresholder or (estimator if type(estimator) in _THRESHOLDS else None)
            estimator = getattr(estimator, "estimator_", estimator.estimator)
    if type(estimator) not in _CLASSIFIERS:
        raise cannot_import(estimator, " (save its best_estimator_)" * hasattr(estimator, "best_estimator_"))
    if getattr(estimator, "loss", "log_loss") != "log_loss":
        raise cannot_import(estimator, f" with loss={estimator.loss!r}")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise cannot_import(estimator, " that is not fitted") from None
    if len(estimator.classes_) != 2:
        raise cannot_import(estimator, f" with {len(estimator.classes_)} classes")
    anatomy.classifier = estimator
    first = [*anatomy.transformers, estimator][0]
    while type(first) is pipeline.Pipeline and not hasattr(first, "n_features_in_"):
        first = first.steps[0][1]
    anatomy.takes_text = isinstance(first, CountVectorizer)
    if isinstance(first, HashingVectorizer | DictVectorizer | FeatureHasher | pipeline.FeatureUnion):
        raise cannot_import(first)
    if not anatomy.transformers and first.n_features_in_ > _WIDE and not hasattr(first, "feature_names_in_"):
        return anatomy
    anatomy.inputs = [InputColumn() for _ in range(1 if anatomy.takes_text else first.n_features_in_)]
    anatomy.names = first.feature_names_in_.tolist() if hasattr(first, "feature_names_in_") else None
    last = _through(anatomy.transformers, [_Column(origin, "raw") for origin in anatomy.inputs])
    for place, (origin, state) in reversed(list(enumerate(last))):
        origin.numeric |= state not in ("flag", "term")
        if state == "term" and origin.text is not None:
            origin.text = origin.text._replace(first=place)
    if any(origin.numeric and origin.categories is not None for origin in anatomy.inputs):
        raise cannot_import(preprocessing.OneHotEncoder(), " on a column that is also used as a number")
    return anatomy


def _through(steps: list[Any], columns: list[_Column]) -> list[_Column]:
    for step in steps:
        columns = _after(step, columns)
    return columns


def _after(step: Any, columns: list[_Column]) -> list[_Column]:
    kind = type(step)
    if step in (None, "passthrough") or (kind is preprocessing.FunctionTransformer and step.func is None):
        return columns
    if kind is pipeline.Pipeline:
        return _through([inner for _, inner in step.steps], columns)
    if kind in (CountVectorizer, TfidfVectorizer, TfidfTransformer):
        return _vectorised(step, columns)
    if any(column.state == "term" for column in columns):
        raise cannot_import(step, " after a vectoriser")
    if kind is compose.ColumnTransformer:
        branches = [(inner, step._transformer_to_input_indices[name]) for name, inner, _ in step.transformers_]
        used = [(inner, indices) for inner, indices in branches if inner != "drop" and len(indices)]
        return [column for inner, indices in used for column in _after(inner, [columns[at] for at in indices])]
    if kind in _SCALERS:
        if getattr(step, "clip", False):
            raise cannot_import(step, " with clip=True")
        return [_Column(origin, "flag" if state == "flag" else "scaled") for origin, state in columns]
    if kind is impute.SimpleImputer:
        return _imputed(step, columns)
    if kind is preprocessing.OneHotEncoder:
        return _encoded(step, columns)
    raise cannot_import(step)


def _vectorised(step: Any, columns: list[_Column]) -> list[_Column]:
    origin, state = columns[0]
    if any(column.origin is not origin for column in columns):
        raise cannot_import(step, " on several columns")
    if type(step) is TfidfTransformer and state == "term" and origin.text and origin.text.weigher is None:
        origin.text = origin.text._replace(weigher=step)
    elif type(step) is not TfidfTransformer and state == "raw" and origin.text is None:
        origin.text = Vectorised(step, step if type(step) is TfidfVectorizer else None)
    else:
        raise cannot_import(step, " on a column that is no text, or that has been through one already")
    if why := unsupported(origin.text):
        raise cannot_import(step, f" with {why}")
    return [_Column(origin, "term")] * len(origin.text.counter.vocabulary_)


def _encoded(step: Any, columns: list[_Column]) -> list[_Column]:
    for (origin, state), categories in zip(columns, step.categories_, strict=True):
        if state == "scaled":
            raise cannot_import(step, " after a scaler")
        if state == "raw":
            levels = [level for level in categories.tolist() if not pd.isna(level)]
            if categories.dtype.kind in "Mm" or not all(isinstance(level, _LEVEL_TYPES) for level in levels):
                raise cannot_import(step, " on levels that are not text, numbers or booleans")
            origin.categories = list(dict.fromkeys([*(origin.categories or ()), *levels]))
            if not origin.imputed and {level is None for level in categories if pd.isna(level)} == {True}:
                origin.null = None
    return [_Column(InputColumn(), "flag")] * len(step.get_feature_names_out())


def _imputed(step: Any, columns: list[_Column]) -> list[_Column]:
    if not pd.isna(step.missing_values):
        raise cannot_import(step, f" with missing_values={step.missing_values!r}")
    kept = []
    for column, fill in zip(columns, np.asarray(step.statistics_).tolist(), strict=True):
        if not column.origin.imputed:
            column.origin.imputed, column.origin.null = True, None if step.missing_values is None else np.nan
        if step.keep_empty_features or not pd.isna(fill):
            kept.append(column)
            if column.state == "raw" and column.origin.fill is None:
                column.origin.fill = fill
    for at in step.indicator_.features_ if step.add_indicator else ():
        columns[at].origin.has_indicator = True
        kept.append(_Column(columns[at].origin, "flag"))
    return kept
