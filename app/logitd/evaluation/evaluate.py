"""A model's quality and drift on a table."""

from collections.abc import Mapping
from typing import Any, NotRequired

import numpy as np

from logitd.errors import InvalidInputError
from logitd.evaluation.drift import Drift, drift
from logitd.evaluation.outcomes import read_outcomes, read_weights
from logitd.evaluation.quality import quality
from logitd.evaluation.ranking import Ranking
from logitd.features.encoder import Findings
from logitd.model.model import Model
from logitd.model.report import Quality
from logitd.notices import Notice, notice
from logitd.options import EvaluateOptions
from logitd.parallel import single_threaded_blas
from logitd.regression.blocks import Block
from logitd.regression.link import inverse_logit
from logitd.settings import Settings
from logitd.tables.reading import Reading
from logitd.tables.spelling import find_names, require_names
from logitd.tables.submission import plain_options, read_submission
from logitd.tables.table import Table


class Evaluation(Quality):
    """Drift, and quality if the table has the outcome."""

    model: NotRequired[str]
    version: NotRequired[int]
    rows: int
    drift: Drift | None
    warnings: list[Notice]


def evaluate(model: Model, data: Any, outcomes: Any, given: Mapping[str, Any], settings: Settings) -> Evaluation:
    """Score a table. Nulls and unseen levels are what drift is about, so none is refused."""
    reading = Reading.of(EvaluateOptions.parse(plain_options(given)), settings, wanted=model.schema.wanted)
    table, options = read_submission(data, outcomes, given, EvaluateOptions, reading, model.schema.wanted.entries)
    if not table.height:
        raise InvalidInputError("The table has no rows.", "empty_table")
    with table.naming_lines(), single_threaded_blas():
        return _evaluate(model, table, options)


def _target(model: Model, table: Table, options: EvaluateOptions) -> int | None:
    entries = model.schema.wanted.entries
    if not table.has_header and len(table.names) == len(entries) + 1:
        table.names, table.has_header = [*entries, model.record.target], True
    if options.target is not None:
        return require_names([options.target], table.names, "target")[0]
    return find_names([model.record.target], table.names)[0]


def _evaluate(model: Model, table: Table, options: EvaluateOptions) -> Evaluation:
    target, findings = _target(model, table, options), Findings(strict=False, any_null=True)
    rows = table.select(model.schema.wanted)
    design = model.encoder.encode(rows, findings)
    outcomes = np.full(table.height, np.nan) if target is None else read_outcomes(table, target, model.classes)
    weights = None
    if options.weights is not None:
        weights = read_weights(table, require_names([options.weights], table.names, "weights")[0])
        if not weights.any():
            raise InvalidInputError("Every weight is 0.")
    block = Block(design, outcomes, weights, weights if options.weights_kind == "sampling" else None)
    log_odds, profile = model.scorer.log_odds(design), model.details.report()["profile"]
    moved = None if profile is None else drift(model.schema, profile, rows.numbers, inverse_logit(log_odds), block)
    result: Evaluation = {"rows": table.height, "drift": moved, "warnings": [*table.notices, *findings.notices]}
    if profile is None:
        result["warnings"].append(notice("no_profile", "Drift is unknown, since the model was not trained here."))
    if target is None:
        return result
    if unknown := np.count_nonzero(np.isnan(outcomes)):
        message = f"{unknown:,} of the rows have no outcome, and count towards drift alone."
        result["warnings"].append(notice("dropped_rows", message, [table.names[target]]))
    known = np.flatnonzero(~np.isnan(block.weighted(outcomes)) & (block.weighted(np.ones(table.height)) > 0))
    if len(known):
        ranking = Ranking.of(log_odds[known], *block.take(known)[1:])
        threshold = model.threshold if options.threshold is None else options.threshold
        return {**quality(ranking, threshold, ranking.confusion(threshold)), **result}
    return result
