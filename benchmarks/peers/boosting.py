"""LightGBM and InterpretML's explainable boosting machine, each as a `Fitter`."""

from collections.abc import Callable

import lightgbm
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier

from logitd.arrays import Array

LIGHTGBM = {"objective": "binary", "learning_rate": 0.05, "feature_fraction": 0.7, "verbosity": -1, "seed": 0}


def tuned_lightgbm(features: pd.DataFrame, outcomes: Array) -> Callable[[pd.DataFrame], Array]:
    """Choose 4 or 16 leaves, and the number of trees, by an inner four-fold validation."""
    rows, trials = lightgbm.Dataset(features, outcomes, free_raw_data=False), []
    for leaves in (4, 16):
        stopping = [lightgbm.early_stopping(50, verbose=False)]
        curve = lightgbm.cv(LIGHTGBM | {"num_leaves": leaves}, rows, 3000, nfold=4, callbacks=stopping)
        losses = curve["valid binary_logloss-mean"]
        trials.append((losses[-1], leaves, len(losses)))
    _, leaves, trees = min(trials)
    return lightgbm.train(LIGHTGBM | {"num_leaves": leaves}, rows, trees).predict


def ebm(features: pd.DataFrame, outcomes: Array, **settings: int) -> Callable[[pd.DataFrame], Array]:
    """Fit on every core, and otherwise at the defaults."""
    model = ExplainableBoostingClassifier(**{"n_jobs": -1} | settings).fit(features, outcomes)
    return lambda rows: model.predict_proba(rows)[:, 1]
