"""Textbook formulas on a dense design, against which the tuned code is checked."""

import numpy as np
from scipy.optimize import linprog
from scipy.special import expit


def with_intercept(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns]).astype(float)


def loans_design(frame):
    """Return the design and the outcomes of `data.loans`, in the report's order."""
    levels = (frame.region == "south", frame.region == "west", frame.owner == "yes")
    return with_intercept(frame.age, frame.income, *levels), (frame.defaulted == "yes").to_numpy(float)


def information(design, theta, weights=1.0):
    probabilities = expit(design @ theta)
    return (design.T * (weights * probabilities * (1 - probabilities))) @ design


def newton(design, y, weights=1.0, ridge=0.0):
    """Minimise -loglik + Σ ridge · θ² / 2."""
    theta = np.zeros(design.shape[1])
    for _ in range(50):
        score = design.T @ (weights * (y - expit(design @ theta))) - ridge * theta
        step = np.linalg.solve(information(design, theta, weights) + ridge * np.eye(len(theta)), score)
        theta += step
        if np.abs(design @ step).max() < 1e-10:
            return theta
    raise AssertionError("The oracle did not converge.")


def std_errors(design, theta):
    return np.sqrt(np.linalg.inv(information(design, theta)).diagonal())


def sandwich_errors(design, y, theta, weights=1.0, groups=None):
    """Return HC0 errors; with groups, cluster-robust ones scaled by G / (G − 1)."""
    scores = design * (weights * (y - expit(design @ theta)))[:, None]
    if groups is not None:
        scores = np.array([scores[groups == group].sum(axis=0) for group in np.unique(groups)])
        scores *= np.sqrt(len(scores) / (len(scores) - 1))
    bread = np.linalg.inv(information(design, theta, weights))
    return np.sqrt((bread @ scores.T @ scores @ bread).diagonal())


def log_likelihood(design, y, theta):
    return -np.logaddexp(0, (1 - 2 * y) * (design @ theta)).sum()


def is_separated(design, y):
    """Whether some θ puts no row on the wrong side and at least one on the right side (Konis's linear program)."""
    signed = design * (2 * y - 1)[:, None]
    result = linprog(-signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(len(y)), bounds=(-1, 1))
    assert result.success
    return bool(-result.fun > 1e-6)
