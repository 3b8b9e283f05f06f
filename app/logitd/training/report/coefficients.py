"""The report's tables of terms: their coefficients and their correlations."""

import numpy as np

from logitd.arrays import Array, Indices, Mask
from logitd.features.schema import Schema
from logitd.model.measures import figures
from logitd.model.model import Model
from logitd.model.report import CoefficientReport, Correlations
from logitd.model.sparse_terms import named_estimates
from logitd.regression.covariance import variance_inflation
from logitd.regression.fit import Fit
from logitd.regression.problem import Problem
from logitd.regression.significance import correlation_p, critical_value, two_sided_p

_MOST_CORRELATED_TERMS = 50


def std_errors(covariance: Array | None, means: Array) -> Array:
    """Return the intercept's and each term's, from a covariance that begins with the mean log-odds."""
    if covariance is None:
        return np.full(len(means), np.nan)
    to_intercept = np.append(1, -means[1:])
    return np.sqrt(np.maximum(np.append(to_intercept @ covariance @ to_intercept, covariance.diagonal()[1:]), 0))


def coefficient_table(
    schema: Schema, fit: Fit, covariance: Array | None, ranges: Array, groups: int | None
) -> list[CoefficientReport]:
    """Describe the intercept and each term that was not dropped. `ranges` has each position's highest less lowest."""
    order = np.append(0, schema.layout.order)
    errors = std_errors(covariance, fit.problem.term_means[order])
    free = np.zeros(schema.layout.size, dtype=bool)
    free[fit.objective.free] = True
    kept = np.flatnonzero(free[order])
    positions = order[kept]
    names = ["intercept", *(column.name for column in schema.columns)]
    estimates = fit.theta[positions]
    impacts = np.append(np.nan, (estimates * ranges[positions])[1:])
    inflation, compared = np.full(len(positions), np.nan), np.flatnonzero(~_piecewise(schema, positions))[1:]
    inflation[compared] = variance_inflation(fit.problem, positions[compared])
    return describe_terms(
        [names[index] for index in kept.tolist()], estimates, errors[kept], impacts, inflation, groups
    )


def wide_table(model: Model) -> list[CoefficientReport]:
    """Describe a wide model's intercept, its dense terms and its strongest sparse ones."""
    record, offset = model.record, model.schema.used.keys() - model.schema.fitted.keys()
    terms = [
        ("intercept", record.intercept),
        *((own.term, own.estimate) for own in record.coefficients if own.term not in offset),
    ]
    names, estimates = zip(*terms, *named_estimates(model.strongest, is_vector=bool(model.inputs.vector)), strict=True)
    unknown = np.full(len(names), np.nan)
    return describe_terms(list(names), np.array(estimates), unknown, unknown, unknown, None)


def _piecewise(schema: Schema, positions: Indices) -> Mask:
    """The pieces of a curve overlap by design, so they take no part in inflation factors and correlations."""
    return (schema.encoded_width < positions) & (positions <= schema.width)


def describe_terms(
    names: list[str], estimates: Array, errors: Array, impacts: Array, vifs: Array, groups: int | None
) -> list[CoefficientReport]:
    """Give each term its test, its interval and its odds ratio."""
    with np.errstate(all="ignore"):
        reach = critical_value(groups) * errors
        z, low, high = estimates / errors, estimates - reach, estimates + reach
        columns = [errors, z, two_sided_p(z, groups), low, high, *np.exp([estimates, low, high]), impacts, vifs]
    return [
        {
            "term": name,
            "estimate": estimate,
            "std_error": error,
            "z": z_value,
            "p_value": p_value,
            "ci": None if error is None else [lower, upper],
            "odds_ratio": ratio,
            "odds_ratio_ci": None if error is None else [lower_ratio, upper_ratio],
            "impact": impact,
            "vif": vif,
        }
        for name, estimate, error, z_value, p_value, lower, upper, ratio, lower_ratio, upper_ratio, impact, vif in zip(
            names, estimates.tolist(), *map(figures, columns), strict=True
        )
    ]


def correlations(schema: Schema, problem: Problem, rows: float) -> Correlations:
    """Correlate the terms: all of them, or the 50 with the strongest ties to another feature."""
    order = schema.layout.fitted
    positions: Indices = order[problem.varying[order] & ~_piecewise(schema, order)]
    spreads = problem.spreads[positions]
    r = np.clip(problem.covariance.take(positions, 0).take(positions, 1) / spreads / spreads[:, None], -1, 1)
    if len(positions) > _MOST_CORRELATED_TERMS:
        _, owners = np.unique([schema.by_position[at].features[0] for at in positions.tolist()], return_inverse=True)
        strongest = np.where(owners == owners[:, None], 0.0, np.abs(r)).max(axis=1)
        kept = np.sort(np.argsort(-strongest, kind="stable")[:_MOST_CORRELATED_TERMS])
        positions, r = positions[kept], r[np.ix_(kept, kept)]
    np.fill_diagonal(r, 1.0)
    terms = [schema.by_position[position].name for position in positions.tolist()]
    return {"terms": terms, "r": r.tolist(), "p_value": [figures(row) for row in correlation_p(r, rows)]}
