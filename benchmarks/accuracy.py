"""`terms=auto` against boosting, and scorecards against optbinning, on public tables."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

import logitd
from benchmarks.harness import OURS, Comparison, Figures, Lead, Run, in_turns, timed
from benchmarks.peers.boosting import ebm, tuned_lightgbm
from benchmarks.public_tables import DEVELOPMENT, UNSEEN, Fitter, PublicTable, held_out_accuracy
from benchmarks.report import verdict
from logitd.arrays import Array

_CREDIT_AND_CHURN = ("credit_data", "lending_club", "HMDA", "mlc_churn", "wa_churn")
_METHOD = "each figure pools the held-out scores of three stratified folds, the same for every model"


def ours(features: pd.DataFrame, outcomes: Array, **options: Any) -> Callable[[pd.DataFrame], Array]:
    """Fit with the report, and without validation, as the peers do."""
    return partial(logitd.train(features, outcomes, validation="none", **options).predict_proba, strict=False)


def _optbinning(features: pd.DataFrame, outcomes: Array) -> Callable[[pd.DataFrame], Array]:
    categories = list(features.select_dtypes("category"))
    plain = partial(pd.DataFrame.astype, dtype=dict.fromkeys(categories, object))
    binning = BinningProcess(list(features), categorical_variables=categories)
    scale = {"pdo": 20, "odds": 50, "scorecard_points": 600}
    card = Scorecard(binning, LogisticRegression(), "pdo_odds", scale).fit(
        plain(features), outcomes, metric_missing="empirical"
    )
    return lambda rows: card.predict_proba(plain(rows))[:, 1]


def compare(run: Run) -> Iterator[Comparison | Figures]:
    """Judge every model on the same folds."""
    warnings.simplefilter("ignore")
    fitters: dict[str, Fitter] = {
        "`terms=auto`": partial(ours, terms="auto"),
        "LightGBM": tuned_lightgbm,
        "EBM": partial(ebm, outer_bags=4),
        "Plain": ours,
    }
    parts = {"Ten tables that it was tuned on": DEVELOPMENT, "Ten that it was not": UNSEEN}
    results = []
    for title, tables in parts.items():
        results.append(found := _judge(tables[3:4] if run.quick else tables, fitters))
        yield Figures(title, _rows(found, list(fitters)), f"AUC, and log loss in brackets; {_METHOD}.")
    yield _verdicts(np.array([own for part in results for own in part.values()]))
    tables = [table for table in (*DEVELOPMENT, *UNSEEN) if table.name in _CREDIT_AND_CHURN][: 1 if run.quick else None]
    cards: dict[str, Fitter] = {OURS: partial(ours, scorecard=True), "optbinning": _optbinning}
    found = _judge(tables, cards)
    ahead = verdict(np.diff(np.mean(list(found.values()), axis=0)[:, 0]).item() < 0)
    yield Figures("Scorecards", _rows(found, list(cards)), f"a higher mean AUC than optbinning's is {ahead}.")
    for table in tables:
        samples = in_turns({name: timed(partial(fit, *table.load())) for name, fit in cards.items()}, run.rounds)
        yield Comparison(f"A scorecard of `{table.name}`", "seconds", samples, "their accuracy is below.", [Lead(1)])


def _judge(tables: Sequence[PublicTable], fitters: Mapping[str, Fitter]) -> dict[str, Array]:
    """Give for each table a row for each model: the AUC and the log loss."""
    found = {}
    for table in tables:
        features, outcomes = table.load()
        name = f"{table.package}'s `{table.name}`, {len(features):,} × {features.shape[1]}"
        found[name] = np.array([held_out_accuracy(fit, features, outcomes) for fit in fitters.values()])
    return found


def _rows(found: Mapping[str, Array], models: list[str]) -> list[list[str]]:
    every = {**found, "**Mean**": np.mean(list(found.values()), axis=0)}
    return [
        ["Table", *models],
        *([name, *(f"{auc:.4f} ({loss:.4f})" for auc, loss in own)] for name, own in every.items()),
    ]


def _verdicts(found: Array) -> Figures:
    (area, loss), *peers, (plain_area, plain_loss) = found.mean(axis=0)
    (best_area, _), (_, best_loss) = np.max(peers, axis=0), np.min(peers, axis=0)
    worst = (found[:, 0, 0] - found[:, -1, 0]).min()
    rows = [
        ["Figure", "`terms=auto`", "LightGBM", "EBM", "Plain", "Target", "Result"],
        [
            "Mean AUC",
            *(f"{own:.4f}" for own in (area, *np.array(peers)[:, 0], plain_area)),
            "at least the best",
            verdict(area >= best_area),
        ],
        [
            "Mean log loss",
            *(f"{own:.4f}" for own in (loss, *np.array(peers)[:, 1], plain_loss)),
            "within 1% of the best",
            verdict(loss <= 1.01 * best_loss),
        ],
        ["Least gain in AUC over the plain fit", f"{worst:+.4f}", "", "", "", "above −0.003", verdict(worst > -0.003)],
    ]
    return Figures("All twenty", rows, f"{_METHOD}.")
