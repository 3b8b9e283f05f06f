"""Imports a scikit-learn model. Its log-odds are a sum over columns, so each effect is measured by asking it."""

import warnings
from collections.abc import Sequence
from typing import IO, Any

import joblib
import numpy as np
import pandas as pd

from logitd.arrays import Array
from logitd.errors import InvalidInputError, quoted
from logitd.exchange.foreign import foreign_model
from logitd.exchange.pipelines import Input, dissect
from logitd.features.kinds import CategoryFeature, Feature, NumberFeature, UnusedFeature
from logitd.features.schema import Schema
from logitd.model.model import Model
from logitd.model.record import Coefficient, ModelRecord
from logitd.regression.link import inverse_logit
from logitd.tables.spelling import level_text
from logitd.tables.table import default_names

# So long a step that the intercept's rounding vanishes from the slope.
_STEP = 2.0**40
_TOLERANCE = 1e-9
_CHECKED_ROWS = 2000


def import_scikit_learn(file: IO[bytes], target: str, names: Sequence[str] | None) -> Model:
    """Load a joblib or pickle file, which runs code, and check the result against the original."""
    try:
        estimator = joblib.load(file)
    except Exception as error:
        message = f"The file is neither a logitd model nor one that joblib can load: {type(error).__name__}: {error}"
        raise InvalidInputError(message[:400], "invalid_model") from None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        original = _Original(estimator, names)
        model = foreign_model(original.record(target), "imported", 0.5)
        original.check(model)
    return model


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


class _Original:
    def __init__(self, estimator: Any, names: Sequence[str] | None) -> None:
        self._estimator, self._anatomy = estimator, dissect(estimator)
        self._inputs = self._anatomy.inputs
        self._own_names = getattr([*self._anatomy.transformers, self._anatomy.classifier][0], "feature_names_in_", None)
        own = default_names(len(self._inputs)) if self._own_names is None else self._own_names.tolist()
        self._names = list(names or own)
        if not len(own) == len(self._names) == len(set(self._names)):
            raise InvalidInputError(f"feature_names must give {len(own)} different names.", "invalid_option")
        self._base = [(self._levels(origin) or [0.0])[0] for origin in self._inputs]
        classes = [_plain(label) for label in self._anatomy.classifier.classes_]
        self._threshold, positive = self._decision(classes[1])
        self._sign = 1 if positive == classes[1] else -1
        self._classes = classes[:: self._sign]
        self._at_base = float(self._log_odds([self._base])[0])

    def _decision(self, usual: Any) -> tuple[float, Any]:
        """Return the threshold, as a probability, and the class that it is for."""
        step = self._anatomy.thresholder
        if step is None:
            return 0.5, usual
        tuned = hasattr(step, "best_threshold_")
        threshold = step.best_threshold_ if tuned else step.threshold
        positive = step._curve_scorer._get_pos_label() if tuned else step.pos_label
        if threshold == "auto":
            threshold = 0.5
        elif step.response_method == "decision_function":
            threshold = inverse_logit(np.array([threshold], dtype=float))[0]
        return float(threshold), usual if positive is None else positive

    @staticmethod
    def _levels(origin: Input) -> list[Any]:
        return [level for level in origin.categories or () if not pd.isna(level)]

    def _table(self, rows: Sequence[Sequence[Any]]) -> Any:
        columns = {}
        for at, (origin, cells) in enumerate(zip(self._inputs, zip(*rows, strict=True), strict=True)):
            is_text = any(isinstance(level, str | bool) for level in self._levels(origin))
            columns[at] = pd.Series(cells, dtype=object if is_text else None)
        frame = pd.DataFrame(columns)
        return frame.to_numpy() if self._own_names is None else frame.set_axis(self._own_names, axis=1)

    def _log_odds(self, rows: Sequence[Sequence[Any]]) -> Array:
        return np.asarray(self._sign * self._anatomy.log_odds(self._table(rows)), dtype=np.float64)

    def _effects(self, column: int, values: Sequence[Any]) -> list[float]:
        rows = [[*self._base[:column], value, *self._base[column + 1 :]] for value in values]
        return list((self._log_odds(rows) - self._at_base).tolist())

    def _effect_if_taken(self, column: int, value: Any) -> float | None:
        try:
            return self._effects(column, [value])[0]
        except (ValueError, TypeError):
            return None

    def _null(self, column: int) -> Any:
        missing = [level for level in self._inputs[column].categories or () if pd.isna(level)]
        return None if missing == [None] else np.nan

    def _stranger(self, column: int) -> Any:
        levels = self._levels(self._inputs[column])
        is_text = any(isinstance(level, str | bool) for level in levels)
        return max(map(str, levels), key=len) + "?" if is_text else max(levels, default=0) + 1

    def _number(self, column: int) -> tuple[Feature, list[float]]:
        origin, slope = self._inputs[column], self._effects(column, [_STEP])[0] / _STEP
        null = self._effect_if_taken(column, np.nan)
        fill = (null / slope if null and slope else 0.0) if origin.fill is None else float(origin.fill)
        indicated = null is not None and origin.has_indicator
        feature = NumberFeature(
            name=self._names[column], nullable=null is not None, fill=fill, missing_effect=indicated
        )
        return feature, [slope, (null or 0.0) - slope * fill][: 1 + indicated]

    def _category(self, column: int) -> tuple[Feature, list[float]]:
        name, levels = self._names[column], self._levels(self._inputs[column])
        spelt = [level_text(level) or "" for level in levels]
        if not 0 < len(levels) == len(set(spelt)):
            raise InvalidInputError(f"The column {quoted(name)} has no levels, or two that are spelt alike.")
        null, unseen = (self._effect_if_taken(column, value) for value in (self._null(column), self._stranger(column)))
        effects = self._effects(column, levels) + ([] if null is None else [null])
        feature = CategoryFeature(
            name=name,
            nullable=null is not None,
            levels=spelt,
            missing_effect=null is not None,
            shares=[1 / len(effects)] * len(effects),
            reference_slot=0,
            null_slot=len(effects) - 1,
            # A file may spell the number 1 as 1.0, but to the original "West" is not "west".
            matching="exact" if any(isinstance(level, str) for level in levels) else "loose",
            unseen="refuse" if unseen is None else "mean",
            unseen_effect=unseen,
        )
        return feature, effects[1:]

    def record(self, target: str) -> ModelRecord:
        features: list[Feature] = []
        estimates: list[float] = []
        for column, origin in enumerate(self._inputs):
            if origin.categories is None and not (origin.numeric or origin.has_indicator):
                features.append(UnusedFeature(name=self._names[column], type="number", reason="dropped"))
                continue
            feature, own = self._number(column) if origin.categories is None else self._category(column)
            features.append(feature)
            estimates += own
        terms = zip(Schema(features).columns, estimates, strict=True)
        return ModelRecord(
            target=target,
            classes=(self._classes[0], self._classes[1]),
            threshold=min(max(self._threshold, 0.0), 1.0),
            features=features,
            intercept=float(self._at_base),
            coefficients=[Coefficient(term=column.name, estimate=estimate) for column, estimate in terms],
        )

    def check(self, model: Model) -> None:
        """Compare the two on random rows, with nulls and unseen levels wherever the original takes them."""
        rows = self._random_rows(model)
        ours, table = model.predict_proba(rows), self._table(rows)
        theirs = self._estimator.predict_proba(table)[:, max(self._sign, 0)]
        clear = np.abs(ours - model.threshold) > _TOLERANCE
        same_labels = (model.labels(ours, model.threshold) == self._estimator.predict(table))[clear].all()
        if not ((gap := np.abs(ours - theirs).max()) <= _TOLERANCE and same_labels):
            what = "labels differ" if gap <= _TOLERANCE else f"probabilities differ by up to {gap:.2g}"
            raise InvalidInputError(f"Nothing was stored, since the imported model's {what} from the original's.")

    def _random_rows(self, model: Model) -> list[list[Any]]:
        random, columns = np.random.default_rng(0), []
        slopes = dict(zip(model.schema.wanted.numbers, model.scorer.slopes.tolist(), strict=False))
        live = sum(map(bool, slopes.values()))
        for column, feature in enumerate(model.record.features):
            if isinstance(feature, CategoryFeature):
                choices = self._levels(self._inputs[column]) + [self._stranger(column)] * (feature.unseen != "refuse")
                cells = [choices[at] for at in random.integers(len(choices), size=_CHECKED_ROWS)]
            else:
                # Each column cancels its share of the intercept, so that the probabilities are not all 0 or 1.
                share = random.normal(-self._at_base / max(live, 1), 2 / max(live, 1) ** 0.5, _CHECKED_ROWS)
                cells = (share / (slopes.get(feature.name) or 1.0)).tolist()
            gaps = random.random(_CHECKED_ROWS) < (feature.used is True and feature.nullable) / (4 + len(self._inputs))
            columns.append([self._null(column) if gap else cell for cell, gap in zip(cells, gaps, strict=True)])
        return list(map(list, zip(*columns, strict=True)))
