"""Imports a scikit-learn model, and checks the result against it."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import random_array

from logitd.errors import InvalidInputError, InvalidOptionError, quoted
from logitd.exchange.loading import blaming, load
from logitd.exchange.pipelines import dissect
from logitd.exchange.probing import Probe, stranger
from logitd.exchange.upgrading import make_binomial
from logitd.exchange.vectorisers import as_vector, random_texts, text_feature, text_terms
from logitd.features.kinds import CategoryFeature, Feature, NumberFeature, SparseFeature, UnusedFeature
from logitd.features.schema import Schema
from logitd.model.foreign import foreign_model
from logitd.model.model import Model
from logitd.model.record import Coefficient, ModelRecord
from logitd.regression.likelihood import inverse_logit
from logitd.sparse import Sparse
from logitd.tables.spelling import level_text
from logitd.tables.table import default_names

# So long a step that the intercept's rounding vanishes from the slope.
_STEP = 2.0**40
_TOLERANCE = 1e-9
# An original that computes in float32 is itself no more exact than this.
_SINGLE_TOLERANCE = 1e-5
_CHECKED_ROWS, _CHECKED_CELLS = 2000, 2**21


def import_scikit_learn(file: IO[bytes], target: str, names: Sequence[str] | None) -> Model:
    """Load a saved estimator, and check the result against the original."""
    estimator, version = load(file)
    with blaming("Nothing was stored, since the estimator could not be run", version), warnings.catch_warnings():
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
        make_binomial(self._anatomy)
        self._inputs = self._anatomy.inputs
        own = self._anatomy.names or (["text"] if self._anatomy.takes_text else default_names(len(self._inputs)))
        self._names = list(names or own)
        if not len(own) == len(self._names) == len(set(self._names)):
            raise InvalidOptionError(f"feature_names must give {len(own)} different names.")
        classes = [_plain(label) for label in self._anatomy.classifier.classes_]
        self._threshold, positive = self._decision(classes[1])
        self._sign = 1 if positive == classes[1] else -1
        self._classes = classes[:: self._sign]

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self._anatomy)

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

    def _number(self, column: int, slope: float, null: float | None) -> tuple[Feature, list[float]]:
        origin = self._inputs[column]
        fill = 0.0 if origin.fill is None else float(origin.fill)
        indicated = null is not None and origin.has_indicator
        # A scaler before the imputer, or a cast to the type of the training data, makes it another number.
        if null is not None and slope and not indicated and abs(null - slope * fill) > _TOLERANCE / 1000:
            fill = null / slope
        feature = NumberFeature(
            name=self._names[column], nullable=null is not None, fill=fill, missing_effect=indicated
        )
        return feature, [slope, (null or 0.0) - slope * fill][: 1 + indicated]

    def _category(self, column: int, null: float | None) -> tuple[Feature, list[float]]:
        name, levels = self._names[column], self._inputs[column].categories or []
        spelt = [level_text(level) or "" for level in levels]
        if not 0 < len(levels) == len(set(spelt)):
            raise InvalidInputError(f"The column {quoted(name)} has no levels, or two that are spelt alike.")
        effects = self._probe.effects([(column, level) for level in levels]) + ([] if null is None else [null])
        (unseen,) = self._probe.effects_if_taken([(column, stranger(self._inputs[column]))])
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
            unseen_effect=None if unseen is None else self._sign * unseen,
        )
        return feature, effects[1:]

    def _features(self) -> Iterator[tuple[Feature, list[float]]]:
        """Give each input column's feature, with the effects of its terms on scikit-learn's second class."""
        inputs, probe = dict(enumerate(self._inputs)), self._probe
        numbers = [at for at, own in inputs.items() if own.categories is None and (own.numeric or own.has_indicator)]
        steps = dict(zip(numbers, probe.effects([(at, _STEP) for at in numbers]), strict=True))
        gaps = [(at, own.null) for at, own in inputs.items() if own.imputed or own.categories is not None]
        nulls = {at: effect for (at, _), effect in zip(gaps, probe.effects_if_taken(gaps), strict=True)}
        for at, origin in inputs.items():
            if origin.text is not None:
                yield text_feature(self._names[at], origin.text), []
            elif at in steps:
                yield self._number(at, steps[at] / _STEP, nulls.get(at))
            elif origin.categories is not None:
                yield self._category(at, nulls[at])
            else:
                yield UnusedFeature(name=self._names[at], type="number", reason="dropped"), []

    def record(self, target: str) -> ModelRecord:
        classifier = self._anatomy.classifier
        slopes = self._sign * np.ravel(Sparse.of(classifier.coef_).matrix().toarray())
        if self._inputs:
            measured, intercept = list(self._features()), self._probe.at_base
            texts = [
                (own, origin.text)
                for (own, _), origin in zip(measured, self._inputs, strict=True)
                if origin.text and isinstance(own, SparseFeature)
            ]
            sparse = text_terms(texts, slopes) if texts else None
        else:
            vector, sparse = as_vector(slopes)
            measured, intercept = [(vector, [])], float(np.ravel(classifier.intercept_)[0])
        features = [feature for feature, _ in measured]
        estimates = (self._sign * effect for _, effects in measured for effect in effects)
        terms = zip(Schema(features).columns, estimates, strict=True)
        return ModelRecord(
            target=target,
            classes=(self._classes[0], self._classes[1]),
            threshold=min(max(self._threshold, 0.0), 1.0),
            features=features,
            intercept=self._sign * intercept,
            sparse=sparse,
            coefficients=[Coefficient(term=column.name, estimate=estimate) for column, estimate in terms],
        ).in_lowest_format()

    def check(self, model: Model) -> None:
        """Compare the two on random rows, with nulls and unseen levels wherever the original takes them."""
        if self._inputs:
            rows = self._random_rows(model)
            ours, table = model.predict_proba(rows.tolist()), self._probe.table(rows)
        else:
            table = random_array((_CHECKED_ROWS, width := model.inputs.vector), density=10 / width, format="csr", rng=0)
            ours = model.predict_proba(table)
        theirs = self._estimator.predict_proba(table)[:, max(self._sign, 0)]
        tolerance = _SINGLE_TOLERANCE if theirs.dtype == np.float32 else _TOLERANCE
        clear = np.abs(ours - model.threshold) > tolerance
        same_labels = (model.labels.take(ours > model.threshold) == self._estimator.predict(table))[clear].all()
        if not ((gap := np.abs(ours - theirs).max()) <= tolerance and same_labels):
            how = "labels differ" if gap <= tolerance else f"probabilities differ by up to {gap:.2g}"
            raise InvalidInputError(f"Nothing was stored, since the imported model's {how} from the original's.")

    def _random_rows(self, model: Model) -> NDArray[Any]:
        random, height = np.random.default_rng(0), min(_CHECKED_ROWS, _CHECKED_CELLS // len(self._inputs) + 1)
        rows = np.empty((height, len(self._inputs)), dtype=object)
        slopes = dict(zip(model.schema.signature.numbers, model.scorer.slopes.tolist(), strict=False))
        live = max(sum(map(bool, slopes.values())), 1)
        for cells, origin, feature in zip(rows.T, self._inputs, model.record.features, strict=True):
            if origin.text is not None:
                cells[:] = random_texts(origin.text.counter, height, random)
                continue
            if isinstance(feature, CategoryFeature):
                choices = [*(origin.categories or ()), *[stranger(origin)] * (feature.unseen != "refuse")]
                cells[:] = np.array(choices, dtype=object)[random.permutation(height) % len(choices)]
            else:
                # Each column cancels its share of the intercept, so that the probabilities are not all 0 or 1.
                share = random.normal(-model.record.intercept / live, 2 / live**0.5, height)
                cells[:] = share / (slopes.get(feature.name) or 1.0)
            if feature.used is True and feature.nullable:
                cells[random.random(height) < 1 / (4 + len(self._inputs))] = origin.null
        return rows
