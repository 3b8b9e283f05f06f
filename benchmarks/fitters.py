"""The libraries that logitd's fit is compared with. Each takes the table as it is, and prepares it as it needs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from statsmodels.discrete.discrete_model import Logit

from benchmarks.scikit import newton_cholesky
from logitd.arrays import Array

Table = Array | pd.DataFrame
Fitter = Callable[[Table, Array, float], Callable[[], Array]]
"""Fits to a tolerance, and returns the way to the fitted probabilities, which is not timed."""


def _scikit(features: Table, outcomes: Array, scaler: Any, estimator: LogisticRegression) -> Callable[[], Array]:
    if isinstance(features, pd.DataFrame):
        one_hot = (OneHotEncoder(drop="first"), make_column_selector(dtype_include="category"))
        scaler = make_column_transformer(one_hot, remainder=scaler)
    fitted = (estimator if scaler == "passthrough" else make_pipeline(scaler, estimator)).fit(features, outcomes)
    return lambda: fitted.predict_proba(features)[:, 1]


def _newton_cholesky(features: Table, outcomes: Array, tolerance: float) -> Callable[[], Array]:
    return _scikit(features, outcomes, "passthrough", newton_cholesky(tolerance))


def _lbfgs(features: Table, outcomes: Array, tolerance: float) -> Callable[[], Array]:
    return _scikit(features, outcomes, StandardScaler(), LogisticRegression(C=np.inf, tol=tolerance, max_iter=10_000))


def _ready_scaled(library: Any, features: Table, outcomes: Array, tolerance: float) -> Callable[[], Array]:
    # Intel's code is used only under an l2 penalty, so there is one that is too weak to count.
    estimator = library.LogisticRegression(C=1e12, tol=tolerance, max_iter=10_000)
    return _scikit(features, outcomes, "passthrough", estimator)


def _glum(features: Table, outcomes: Array, tolerance: float) -> Callable[[], Array]:
    estimator = GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=tolerance, drop_first=True)
    estimator.fit(features, outcomes)
    return lambda: estimator.predict(features)


def _statsmodels(features: Table, outcomes: Array, tolerance: float) -> Callable[[], Array]:
    columns = pd.get_dummies(features, drop_first=True, dtype=float) if isinstance(features, pd.DataFrame) else features
    model = Logit(outcomes, np.column_stack([np.ones(len(outcomes)), columns]), check_rank=False, hasconst=True)
    return model.fit(method="newton", tol=tolerance, maxiter=100, disp=False, skip_hessian=True).predict


FITTERS: dict[str, Fitter] = {
    "newton-cholesky": _newton_cholesky,
    "lbfgs": _lbfgs,
    "glum": _glum,
    "statsmodels": _statsmodels,
}


def for_scaled_columns() -> dict[str, Fitter]:
    """Give the fitters that are fastest where nothing needs scaling. Intel's runs on x86-64 alone."""
    import sklearn.linear_model
    import sklearnex.linear_model

    libraries = {"Intel's scikit-learn extension": sklearnex.linear_model, "lbfgs": sklearn.linear_model}
    return {name: partial(_ready_scaled, library) for name, library in libraries.items()}
