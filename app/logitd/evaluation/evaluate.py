"""A model's quality and drift on a table."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, NotRequired, TypeVar

import numpy as np

from logitd.arrays import Array, Indices, taken
from logitd.errors import InvalidCellsError, InvalidInputError, listed, no_rows, quoted
from logitd.evaluation.drift import FEWEST_ROWS, BinCounts, Drift, count_bins, drift
from logitd.evaluation.intervals import Clustering
from logitd.evaluation.outcomes import (
    Cases,
    Outcome,
    Weighing,
    holds_proportions,
    lacking_trials,
    read_groups,
    read_shares,
)
from logitd.evaluation.periods import Timeline, TimeSurvey
from logitd.evaluation.quality import quality
from logitd.evaluation.ranking import to_bins
from logitd.evaluation.segments import Breakdown, Ranked, read_segments, small_segments
from logitd.model.batch import Batch
from logitd.model.measures import Quality
from logitd.model.model import Model
from logitd.options import EvaluateOptions, TableOptions
from logitd.parallel import single_threaded_blas
from logitd.regression.blocks import Block
from logitd.settings import Settings
from logitd.tables.datetimes import read_times
from logitd.tables.read import Reading, inflated, is_file, memory_needed, opened, piece_bytes_within, read_pieces
from logitd.tables.rows import Text
from logitd.tables.spelling import Gaps, find_names, require_names
from logitd.tables.submission import plain_options, read_submission
from logitd.tables.table import Survey, Table
from logitd.warning import DataWarning, warning

Asked = TypeVar("Asked", bound=TableOptions)


class Evaluation(Quality):
    """Drift, and quality if the table has the outcome."""

    model: NotRequired[str]
    version: NotRequired[int]
    rows: int
    drift: Drift | None
    warnings: list[DataWarning]


def evaluate(model: Model, data: Any, outcomes: Any, given: Mapping[str, Any], settings: Settings) -> Evaluation:
    """Score a table, in pieces if it is large. Nulls and unseen levels are what drift is about, so none is refused."""
    signature, plain = model.inputs, plain_options(given)
    reading = model.reading(Reading.of(EvaluateOptions.parse(plain), settings))
    is_alone = outcomes is None and all(plain[name] is given[name] for name in given)
    with ExitStack() as stack:
        in_pieces = False
        if is_alone and is_file(data):
            raw, budget = stack.enter_context(opened(data)), settings.memory_budget()
            data = stack.enter_context(inflated(raw, reading))
            in_pieces = (memory_needed(data, reading, settings) or 0) > budget

        def pieces() -> Iterator[tuple[Table, EvaluateOptions]]:
            parts = (
                read_pieces(data, replace(reading, piece_bytes=piece_bytes_within(budget // 4)))
                if in_pieces
                else [data]
            )
            read = (
                read_submission(part, outcomes, given, EvaluateOptions, reading, signature.entries) for part in parts
            )
            return ((table, options) for table, options in read if table.height)

        stack.enter_context(single_threaded_blas())
        evaluator = _Evaluator(model, in_pieces=in_pieces)
        if in_pieces and plain.get("time"):
            # How dates are read, and their periods, depend on the whole column.
            evaluator.survey_times(pieces())
            data.seek(0)
        for piece in pieces():
            evaluator.add(*piece)
    return evaluator.result()


def with_usual_columns(options: Asked, model: Model, table: Survey, *, weighted: bool = False) -> Asked:
    """Take the columns of groups and of trials that a model was trained with, if the table has them too.

    Its weights are taken if asked for, or if the outcome is a share of them.
    """
    recipe, target = model.details.report().get("recipe", {}), options.outcome or model.record.target
    if recipe.get("weights") and model.classes == (0, 1) and not (weighted or recipe.get("trials")):
        weighted = any(at is not None and holds_proportions(table, at) for at in find_names([target], table.names))
    wanted = (name for name in ("groups", "trials", *["weights"] * weighted) if name not in options.model_fields_set)
    usual = {
        name: recipe[name] for name in wanted if recipe.get(name) and find_names([recipe[name]], table.names) != [None]
    }
    if "weights" in usual and "weights_kind" not in options.model_fields_set:
        usual["weights_kind"] = recipe["weights_kind"]
    return options.model_copy(update=usual)


def outcome_for(model: Model, table: Survey, options: TableOptions) -> Outcome:
    """Find the outcome of a model that has been trained already."""
    if options.successes is not None and options.trials is None:
        raise lacking_trials()
    (column,) = require_names([options.outcome or model.record.target], table.names, "target")
    trials = None if options.trials is None else require_names([options.trials], table.names, "trials")[0]
    is_proportion = options.weights is not None and model.classes == (0, 1) and holds_proportions(table, column)
    return Outcome(column, model.record.target, model.classes, is_proportion, trials)


def name_columns_like(table: Survey, model: Model) -> None:
    """Take a table without a header for the model's entries, and then its outcome."""
    entries = model.inputs.entries
    if not table.has_header and len(table.names) == len(entries) + 1:
        table.name_columns(entries, model.record.target)


class _Evaluator:
    """Adds up what each piece shows."""

    def __init__(self, model: Model, *, in_pieces: bool) -> None:
        self._model, self._in_pieces, self._report = model, in_pieces, model.details.report()
        self._batch, self._threshold = Batch(model, {"strict": False, "missing": []}), model.threshold
        self._counts: BinCounts | None = None
        self._ranked: Ranked | None = None
        self._timeline: Timeline | None = None
        self._why_no_quality: DataWarning | None = None
        self._weight, self._unknown, self._target = 0.0, 0, ""
        self._clustering, self._by = Clustering(), list[str]()

    def survey_times(self, pieces: Iterable[tuple[Table, EvaluateOptions]]) -> None:
        """Settle how the column of times is read."""
        surveys, first = [], 0
        for table, options in pieces:
            name_columns_like(table, self._model)
            (column,) = _columns(table, options, "time")
            with table.naming_rows(first):
                surveys.append(TimeSurvey.of(read_times(table, column)))
            first += table.height
        if surveys:
            self._timeline = reduce(add, surveys).timeline(table.names[column], options.day_first)

    def add(self, table: Table, options: EvaluateOptions) -> None:
        model, first = self._model, self._batch.height
        name_columns_like(table, model)
        options = with_usual_columns(options, model, table)
        if model.record.missing and "missing" not in options.model_fields_set:
            table.blank(Gaps(model.record.missing))
        _, rows, design, probabilities = self._batch.score(table)
        with table.naming_rows(first):
            weighing = Weighing.read(
                table,
                _column(table, options, "weights"),
                _column(table, options, "trials"),
                sampled=options.weights_kind == "sampling",
            )
            groups = self._groups(table, options)
        block = Block(design, self._shares(table, options, weighing, first), weighing.weights, weighing.factors)
        self._weight += table.height if block.weights is None else float(block.weights.sum())
        self._threshold = model.threshold if options.threshold is None else options.threshold
        if (profile := self._report["profile"]) is not None:
            counts = count_bins(model.schema, profile, rows.numbers, probabilities, block, groups)
            self._counts = counts if self._counts is None else self._counts + counts
        self._rank(table, options, block, groups)

    def _rank(self, table: Table, options: EvaluateOptions, block: Block, groups: Indices | None) -> None:
        cases = Cases.of(block.outcomes, block.weights, block.factors)
        rows = np.arange(table.height) if cases.rows is None else cases.rows
        segments, starts = self._segments(table, options), self._period_starts(table, options)
        if not len(rows):
            return
        log_odds = self._model.scorer.log_odds(block.design)[rows]
        self._clustering = Clustering.of(log_odds, cases, taken(groups, rows))
        log_odds, segments = to_bins(log_odds) if self._in_pieces else log_odds, [text.take(rows) for text in segments]
        ranked = Ranked.of(log_odds, cases, segments, taken(starts, rows))
        self._ranked = ranked if self._ranked is None else self._ranked + ranked

    def _segments(self, table: Table, options: EvaluateOptions) -> list[Text]:
        columns = list(dict.fromkeys(_columns(table, options, "by")))
        self._by = [table.names[column] for column in columns]
        return read_segments(table, columns)

    def _period_starts(self, table: Table, options: EvaluateOptions) -> Array | None:
        if (column := _column(table, options, "time")) is None:
            return None
        with table.naming_lines():
            readings = read_times(table, column)
        self._timeline = self._timeline or TimeSurvey.of(readings).timeline(table.names[column], options.day_first)
        return self._timeline.starts(readings[:, self._timeline.way])

    def _shares(self, table: Table, options: EvaluateOptions, weighing: Weighing, first: int) -> Array:
        """Drift needs no outcome, so one that is absent or unreadable costs only the measures of quality."""
        record = self._model.record
        if options.outcome is None and find_names([record.target], table.names) == [None]:
            message = (
                f"The table has no column {quoted(record.target)}, so only drift was measured. If the "
                "outcome has another name, give it as target."
            )
            self._why_no_quality = warning("no_outcome", message)
        elif self._why_no_quality is None:
            target = (outcome := outcome_for(self._model, table, options)).column
            try:
                with table.naming_rows(first):
                    shares = read_shares(table, outcome, weighing.trials)
                self._unknown, self._target = self._unknown + int(np.isnan(shares).sum()), table.names[target]
                return shares
            except InvalidCellsError as error:
                message = f"Only drift was measured, since the outcome cannot be read. {error}"
                self._why_no_quality = warning("bad_outcome", message, [table.names[target]])
        return np.full(table.height, np.nan)

    def _groups(self, table: Table, options: EvaluateOptions) -> Indices | None:
        if (column := _column(table, options, "groups")) is None:
            return None
        if self._in_pieces:
            message = "The table is too large for LOGITD_TRAIN_MEMORY, which rules out groups; clear it with groups=."
            raise InvalidInputError(message, "needs_memory")
        return read_groups(table.text(column), table.names[column])

    def result(self) -> Evaluation:
        if not self._weight:
            raise InvalidInputError("Every weight is 0.") if self._batch.height else no_rows()
        profile, warnings, measured = self._report["profile"], self._batch.warnings(), self._quality()
        moved = drift(self._model.schema, profile, self._counts) if profile and self._counts else None
        if self._why_no_quality is not None:
            warnings.append(self._why_no_quality)
        elif self._unknown:
            message = f"{self._unknown:,} of the rows have no outcome, and count towards drift alone."
            warnings.append(warning("dropped_rows", message, [self._target]))
        warnings = [*warnings, *small_segments(measured), *_drift_warnings(moved)]
        result: Evaluation = {"rows": self._batch.height, "drift": moved, "warnings": warnings}
        return {**measured, **result}

    def _quality(self) -> Quality:
        if self._ranked is None or self._why_no_quality is not None:
            return {}
        ranking, threshold, clustering = self._ranked.whole, self._threshold, self._clustering
        parts = Breakdown([self._ranked], [threshold], clustering).measures(self._by, self._timeline)
        return quality(ranking, threshold, ranking.confusion(threshold), clustering, binned=self._in_pieces) | parts


def _columns(table: Table, options: EvaluateOptions, option: str) -> list[int]:
    names = getattr(options, option)
    names = [] if names is None else [names] if isinstance(names, str) else names
    return require_names(names, table.names, option)


def _column(table: Table, options: EvaluateOptions, option: str) -> int | None:
    return next(iter(_columns(table, options, option)), None)


def _drift_warnings(moved: Drift | None) -> Iterator[DataWarning]:
    if moved is None:
        yield warning("no_profile", "Drift is unknown, since the model was not trained here.")
    elif unknown := [shift["feature"] for shift in moved["features"] if shift["level"] == "unknown"]:
        message = (
            f"There are too few rows to tell whether {listed(unknown)} drifted; that takes {FEWEST_ROWS} "
            "independent rows, here and in training."
        )
        yield warning("too_few_rows", message, unknown)
