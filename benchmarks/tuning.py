"""`l1=auto`, against glum's and scikit-learn's cross-validated fits on the same penalties and folds."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from glum import GeneralizedLinearRegressorCV
from joblib import parallel_config
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import StandardScaler

import logitd
from benchmarks.data import correlated, mean_loss
from benchmarks.harness import FLOOR, OURS, Comparison, Lead, Over, Run, in_turns, require_close, timed, within
from logitd.arrays import Array
from logitd.training.validation.folds import _in_turn

_PENALTIES = 25
_SAME_OBJECTIVE = 1e-6


class _Choice(NamedTuple):
    l1: float
    intercept: float
    slopes: Array
    """Per standard deviation."""


def compare(run: Run) -> Iterator[Comparison]:
    """A peer takes long, so it runs once, and is stopped when it can no longer be the fastest."""
    rows, columns = (3_000, 15) if run.quick else (100_000, 100)
    features, outcomes = correlated(rows, columns, run.seed)
    train = partial(logitd.train, features, outcomes, validation="none")
    chosen = train(l1="auto").report["fit"]["l1"]
    pull = np.abs((outcomes - outcomes.mean()) @ features / features.std(axis=0)).max()
    penalties = pull * 1.000001 * np.logspace(0, -4, _PENALTIES)
    require_close("logitd's penalty, against the peers' candidates,", np.abs(penalties / chosen - 1).min(), 0, 1e-6)
    folds = PredefinedSplit(_in_turn(outcomes == 1, np.random.default_rng([1, 0])))  # as logitd deals them
    measures = {OURS: timed(partial(train, l1="auto")), f"{FLOOR}one pass": timed(lambda: outcomes @ features, 0.05)}
    samples, limit = in_turns(measures, run.rounds), math.inf
    peers: dict[str, Callable[[Array, Array, Array, PredefinedSplit], _Choice]] = {
        "glum (n_jobs=1)": partial(_glum, 1),
        "glum (n_jobs=-1)": partial(_glum, -1),
        "scikit-learn saga": _saga,
    }
    choices: list[_Choice] = []
    for name, peer in peers.items():
        tune = partial(peer, features, outcomes, penalties, folds)
        samples[name] = [seconds := within(limit, timed(lambda tune=tune: choices.append(tune())))]
        limit = limit if isinstance(seconds, Over) or run.quick else seconds
    for choice in choices:
        _check_fit(choice, train(l1=choice.l1), features, outcomes)
    steps = max(round(abs(math.log(choice.l1 / chosen, penalties[0] / penalties[1]))) for choice in choices)
    checked = (
        f"every peer that finished chose a penalty within {steps} steps of logitd's, "
        f"and at that penalty their mean penalised losses agree within {_SAME_OBJECTIVE:g}."
    )
    yield Comparison(f"`l1=auto`, {rows:,} × {columns}", "seconds", samples, checked, [Lead(3)])


def _glum(jobs: int, features: Array, outcomes: Array, penalties: Array, folds: PredefinedSplit) -> _Choice:
    alphas = penalties / len(outcomes)
    search = GeneralizedLinearRegressorCV(family="binomial", l1_ratio=1, alphas=alphas, cv=folds, n_jobs=jobs)
    search.fit(StandardScaler().fit_transform(features), outcomes)
    return _Choice(search.alpha_ * len(outcomes), search.intercept_, search.coef_)


def _saga(features: Array, outcomes: Array, penalties: Array, folds: PredefinedSplit) -> _Choice:
    """scikit-learn's only solver that takes a lasso penalty and leaves the intercept free."""
    search = LogisticRegressionCV(
        Cs=1 / penalties, l1_ratios=[1], cv=folds, solver="saga", scoring="neg_log_loss", max_iter=1000, n_jobs=-1
    )
    with parallel_config(backend="loky"):  # processes can be stopped, and threads cannot
        search.set_params(use_legacy_attributes=False).fit(StandardScaler().fit_transform(features), outcomes)
    return _Choice(1 / search.C_, search.intercept_.item(), search.coef_.ravel())


def _check_fit(choice: _Choice, model: logitd.Model, features: Array, outcomes: Array) -> None:
    def objective(probabilities: Array, slopes: Array) -> float:
        return mean_loss(probabilities, outcomes) + choice.l1 * float(np.abs(slopes).sum()) / len(outcomes)

    log_odds = choice.intercept + StandardScaler().fit_transform(features) @ choice.slopes
    slopes = np.array([entry["estimate"] for entry in model.report["coefficients"][1:]]) * features.std(axis=0)
    ours, theirs = (
        objective(model.predict_proba(features), slopes),
        objective(1 / (1 + np.exp(-log_odds)), choice.slopes),
    )
    require_close("A peer's penalised loss", theirs, ours, _SAME_OBJECTIVE)
