"""A trained model."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple
from warnings import warn

import numpy as np
from numpy.typing import NDArray

from logitd.arrays import Array
from logitd.errors import InvalidInputError
from logitd.features.encoder import Encoder
from logitd.features.schema import Schema
from logitd.model.batch import Batch, Scores
from logitd.model.effects import Effects, profiled_quantiles, with_basis_marked
from logitd.model.explainer import Explainer, Explanation
from logitd.model.measures import figure
from logitd.model.one_row import RowScorer, ScoredRow
from logitd.model.record import ModelRecord
from logitd.model.report import Report, StrongestTerms, Surface, describe_features
from logitd.model.scorer import Scorer
from logitd.model.trial import Trial
from logitd.options import BatchOptions, DecisionOptions, ReadOptions, ScoreOptions
from logitd.regression.likelihood import logit
from logitd.regression.significance import Z_95
from logitd.tables.read import Reading
from logitd.tables.records import Records, is_one_row
from logitd.tables.rows import Rows, Signature

_GRID = 25
# These change neither how an ordinary row is read nor its score.
_OPTIONS_OF_A_LONE_ROW = {"threshold", "strict", "on_error", "version", "key"}


class Details(NamedTuple):
    """The large parts of a model, which scoring does not need and which are fetched on demand."""

    report: Callable[[], Report]
    covariance: Callable[[], Array | None]
    """Of the mean log-odds and the coefficients, in the record's order."""


class Model:
    """Scores rows: an array, a frame, a path, a list of rows, or one row as a dict."""

    def __init__(
        self, record: ModelRecord, details: Details, default_threshold: float, trial: Trial | None = None
    ) -> None:
        self.record = record
        self.details = details
        self.trial = trial
        """Only a model that has just been trained has one."""
        self.schema = schema = Schema(
            record.features, record.terms, record.sparse.vocabulary if record.sparse else None
        )
        self.inputs = schema.inputs
        """The columns that callers send."""
        self.classes = record.classes
        self.threshold = default_threshold if record.threshold is None else record.threshold
        terms = [entry.term for entry in record.coefficients]
        is_whole = sum(own.terms for own in schema.sparse) == (len(record.sparse.estimates) if record.sparse else 0)
        if (
            not is_whole
            or schema.coefficient_count != 1 + len(terms)
            or [column.name for column in schema.columns] != terms
        ):
            raise InvalidInputError("The model's coefficients do not match its features.", "invalid_model")
        self.theta = self._by_position(record.intercept, [entry.estimate for entry in record.coefficients])
        if record.sparse is not None:
            self.theta = np.append(self.theta, record.sparse.estimates)
        self.encoder = Encoder(schema)
        self.scorer = Scorer(schema, self.theta)

    def _by_position(self, first: float, rest: list[float]) -> Array:
        values = np.zeros(self.schema.layout.size)
        values[0], values[self.schema.layout.order] = first, rest
        return values

    def __repr__(self) -> str:
        return f"<logitd.Model of {self.record.target!r} = {self.classes[1]!r}, {len(self.record.features)} features>"

    @property
    def report(self) -> Report:
        """The coefficients, the validation and the warnings."""
        record = self.record
        return {
            **self.with_effects(),
            "threshold": self.threshold,
            "threshold_policy": record.threshold_policy,
            "boundary": {
                "threshold": self.threshold,
                "offset": figure(record.intercept - logit(self.threshold)),
                "normal": {entry.term: entry.estimate for entry in record.coefficients},
                "surface": self._surface(),
            },
        }

    def with_report(self, additions: Any) -> "Model":
        """Return the same model with more in its stored report."""
        report, model = self.details.report() | additions, copy(self)
        model.details = self.details._replace(report=lambda: report)
        return model

    def with_effects(self) -> Report:
        """Return the stored report. If it has no effects, as an imported model's has not, they are worked out now."""
        if "effects" in (report := self.details.report()):
            return report
        quantiles, groups = profiled_quantiles(self.schema, report["profile"]), report["fit"].get("groups")
        effects = Effects(self.schema, self.theta, self.means, self.details.covariance(), quantiles, groups)
        table = with_basis_marked(self.schema, report["coefficients"])
        return {
            **report,
            "coefficients": table,
            "effects": effects.of_features(),
            "interactions": list(effects.of_pairs()),
        }

    def reordered(self, names: Sequence[str]) -> "Model":
        """Return the same model with its features in another order, which `names` gives."""
        record, place = self.record, {name: index for index, name in enumerate(names)}
        features = sorted(record.features, key=lambda feature: place[feature.name])
        schema, columns = Schema(features, record.terms), self.schema.columns
        own = len(columns) - (schema.width - schema.plain_width)
        order = [*sorted(range(own), key=lambda index: place[columns[index].features[0]]), *range(own, len(columns))]
        coefficients = [record.coefficients[index] for index in order]
        report, covariance = self.details.report().copy(), self.details.covariance()
        ranks = {entry.term: rank for rank, entry in enumerate(coefficients)}
        intercept, *terms = report["coefficients"]
        report["coefficients"] = [intercept, *sorted(terms, key=lambda row: ranks.get(row["term"], len(ranks)))]
        report["features"] = describe_features(features)
        if "effects" in report:
            report["effects"] = sorted(report["effects"], key=lambda effect: place[effect["feature"]])
        if covariance is not None:
            positions = [0, *(1 + index for index in order)]
            covariance = covariance[np.ix_(positions, positions)]
        record = record.model_copy(update={"features": features, "coefficients": coefficients})
        return Model(record, Details(lambda: report, lambda: covariance), self.threshold, self.trial)

    def _surface(self) -> Surface | None:
        ranges = [(feature.minimum, feature.maximum) for feature in self.schema.numbers]
        axes = [np.linspace(low, high, _GRID) for low, high in ranges[:2] if low is not None and high is not None]
        if self.schema.categories or self.schema.sparse or not len(axes) == len(ranges) == 2:
            return None
        try:
            grid = Rows(np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)]), ())
            log_odds = self.scorer.log_odds(self.encoder.encode_examples(grid)).reshape(_GRID, _GRID).round(3)
        except InvalidInputError:  # a term such as x^-1 is undefined inside the range
            return None
        x, y = (axis.tolist() for axis in axes)
        return {"features": list(self.schema.signature.numbers), "x": x, "y": y, "log_odds": log_odds.tolist()}

    def missing(self, options: ReadOptions) -> list[str]:
        """Return the spellings of a gap: the options', or else those that the model was trained with."""
        return options.missing if "missing" in options.model_fields_set else self.record.missing

    def reading(self, reading: Reading) -> Reading:
        """Say how to read a table for this model."""
        options, record = reading.options, self.record
        if record.missing:
            options = options.model_copy(update={"missing": self.missing(options)})
        # As text, 1.234 waits for the model's decimal mark.
        verbatim = reading.verbatim or record.decimal == "comma"
        return replace(
            reading, options=options, signature=self.inputs, verbatim=verbatim, first_index=record.first_index
        )

    def predict_proba(self, data: Any, **options: Any) -> Array:
        """Return each row's probability of the positive class."""
        return self._score(data, options)[1].probabilities

    def classify(self, data: Any, threshold: float | None = None, **options: Any) -> NDArray[Any]:
        """Return each row's label: the positive class where the probability is above the threshold."""
        batch, scores = self._score(data, {"threshold": threshold, **options})
        return batch.labels(scores.probabilities)

    def explain(self, data: Any, threshold: float | None = None, **options: Any) -> list[Explanation | None]:
        """Return each row's log-odds, contributions, reasons, interval and distance to the boundary."""
        explanations = self._score(data, {"threshold": threshold, **options}, explain=True)[1].explanations
        assert explanations is not None
        return self.explainer.described(explanations)

    def _score(self, data: Any, options: dict[str, Any], *, explain: bool = False) -> tuple[Batch, Scores]:
        reading, batch = Reading(BatchOptions.parse_again(options)), Batch(self, options)
        if not is_one_row(data):
            scores = batch.score_all(batch.sources(data, reading), explain=explain)
        elif not explain and (scored := self.score_row(data, batch.options)):
            scores = batch.alone(scored[0])
        else:
            scores = batch.score_all([Records([data])], explain=explain)
        for entry in batch.warnings():
            warn(entry["message"], stacklevel=3)
        return batch, scores

    def threshold_under(self, options: DecisionOptions) -> float:
        """Return the threshold in force."""
        return self.threshold if options.threshold is None else options.threshold

    def score_row(self, row: Any, options: ScoreOptions, header: Signature | None = None) -> ScoredRow | None:
        """Score one row without a `Batch`; or return None, unless the row and the options are ordinary."""
        if self._row_scorer is None or not options.model_fields_set <= _OPTIONS_OF_A_LONE_ROW:
            return None
        return self._row_scorer.score(row, header or self.inputs)

    @cached_property
    def _row_scorer(self) -> RowScorer | None:
        is_direct = not (self.schema.dates or self.inputs.vector or self.record.missing)
        return RowScorer(self.schema, self.encoder, self.scorer) if is_direct else None

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The classes, as an array."""
        alike = type(self.classes[0]) is type(self.classes[1]) is not str
        return np.array(self.classes, dtype=None if alike else object)

    @cached_property
    def means(self) -> Array:
        """The mean over the training rows of the column at each place in θ."""
        means = self._by_position(1.0, [entry.mean for entry in self.record.coefficients])
        return means if self.record.sparse is None else np.append(means, self.record.sparse.vocabulary.means)

    @cached_property
    def strongest(self) -> list[StrongestTerms]:
        """The leading terms of each sparse feature."""
        return list(self.record.sparse.strongest(self.schema.sparse)) if self.record.sparse else []

    @cached_property
    def explainer(self) -> Explainer:
        """Splits scores into their parts."""
        covariance, points = self.details.covariance, self.record.points
        return Explainer(self.schema, self.scorer, self.means, covariance, lambda: self.critical_value, points)

    @cached_property
    def critical_value(self) -> float:
        """The standard errors in half a 95% interval."""
        return self.details.report()["fit"].get("critical_value", Z_95)
