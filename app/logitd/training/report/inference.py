"""Decides which inference a fit allows, and describes the fit as a whole."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from logitd.arrays import Array
from logitd.errors import InvalidOptionError
from logitd.model.measures import count, figure
from logitd.model.report import FitReport
from logitd.options import TrainOptions
from logitd.regression.covariance import cluster_meat, covariance_of, effective_coefficients, row_meat
from logitd.regression.fit import Fit, maximum_likelihood
from logitd.regression.objective import Penalty
from logitd.regression.significance import chi_square_p, critical_value, group_count
from logitd.training.examples import Examples, Pieces, Tally, encode, gather
from logitd.training.preparing import Prepared
from logitd.training.wide.fitting import WideFit

Kind = Literal["information", "robust", "cluster"]


@dataclass(frozen=True, eq=False)
class Inference:
    """A fit's covariance, and the reason for each figure that it cannot give."""

    covariance: Array | None
    """Of the mean log-odds and the coefficients, in the report's order."""
    kind: Kind | None
    undefined: dict[str, str]
    clusters: int | None = None
    """How many groups a cluster-robust covariance rests on."""
    prior: Array | None = None
    """The precision of the learnt terms' prior, on the scale of the covariance."""


NO_INFERENCE = Inference(
    None,
    None,
    dict.fromkeys(
        ("std_error", "p_value", "aic", "bic", "degrees_of_freedom"),
        "A wide model has too many coefficients for a Hessian, and is penalised.",
    ),
)


def infer(options: TrainOptions, prepared: Prepared, data: Pieces[Examples], fit: Fit) -> Inference:
    """Work out the covariance that suits the method, the weights and the groups."""
    undefined, weighted = {}, options.weights_kind == "sampling" or options.prevalence is not None
    if options.groups is not None:
        undefined["p_value"] = "Rows in a group are not independent, as a likelihood-ratio test needs."
    if options.l1 or options.l2 or options.method == "firth":
        undefined["p_value"] = "A penalised fit is not at the likelihood's maximum, as a likelihood-ratio test needs."
    if prepared.problem.is_restrained:
        undefined["p_value"] = "A shrunk or constrained fit is not at the likelihood's maximum, as this test needs."
    if weighted:
        undefined |= dict.fromkeys(("p_value", "aic", "bic"), "Under sampling weights there is no true likelihood.")
    if options.method in ("fisher", "perceptron"):
        reason = f"method={options.method} does not maximise the likelihood; use method=mle."
        return Inference(None, None, dict.fromkeys(("std_error", "p_value", "aic", "bic"), reason))
    if fit.objective.penalty.l1:
        reason = "An l1 penalty selects terms, which Wald errors do not allow for; refit the chosen ones without it."
        return Inference(None, None, undefined | {"std_error": reason})
    meat = row_meat(fit) if weighted and options.groups is None else None
    clusters = None
    if options.groups is not None:
        examples = gather(data)
        assert examples.groups is not None
        if (clusters := group_count(examples.groups)) < 2:
            raise InvalidOptionError("All rows are in one group; groups needs at least two.")
        meat = cluster_meat(fit, encode(prepared.encoder, examples), examples.groups, prepared.schema.widen)
    kind: Kind = "cluster" if options.groups is not None else "robust" if weighted else "information"
    order = np.append(0, prepared.schema.layout.order)
    covariance = covariance_of(fit, meat).take(order, axis=0).take(order, axis=1)
    if (prior := prepared.problem.prior) is not None and meat is not None:
        prior = prior * (fit.solution.hessian[0, 0] / meat[0, 0])
    return Inference(covariance, kind, undefined, clusters, prior)


def fit_report(
    options: TrainOptions, prepared: Prepared, fit: Fit | WideFit, found: Inference, counts: Tally
) -> FitReport:
    """Describe the fit as a whole."""
    problem, log_likelihood = prepared.problem, fit.log_likelihood
    if isinstance(fit, WideFit):
        solver, penalty, iterations, aliased, used = "truncated_newton", fit.penalty, fit.iterations, [], math.nan
    else:
        solver, penalty, iterations = options.solver, fit.objective.penalty, fit.solution.iterations
        aliased, used = fit.aliased.tolist(), effective_coefficients(fit)
    null = float(counts.weights @ np.log(counts.weights / problem.weight))
    if problem.layout.offset is not None:  # as in R, the null model keeps the offset
        null = maximum_likelihood(
            replace(problem, prior=None, constraints=()), Penalty(), among=np.zeros(0, np.intp)
        ).log_likelihood
    ratio = 2 * (log_likelihood - null)

    def unless_undefined(name: str, value: float) -> float | None:
        return None if name in found.undefined else figure(value)

    clustered: FitReport = {}
    if found.clusters is not None:
        clustered = {"groups": found.clusters, "critical_value": critical_value(found.clusters)}
    return {
        "method": options.method,
        "solver": solver,
        "l1": penalty.l1,
        "l2": penalty.l2,
        "standardize": penalty.standardize,
        "converged": True,
        "iterations": iterations,
        "rows": count(counts.copies.sum()),
        "events": count(counts.copies[1]),
        "dropped_rows": counts.dropped.rows,
        "aliased": [prepared.schema.by_position[position].name for position in aliased],
        "inference": "none"
        if found.covariance is None
        else "approximate"
        if penalty or problem.is_restrained
        else "exact",
        "standard_errors": found.kind,
        **clustered,
        "log_likelihood": figure(log_likelihood),
        "null_log_likelihood": figure(null),
        "degrees_of_freedom": figure(used - 1),
        "likelihood_ratio": figure(ratio),
        "p_value": unless_undefined("p_value", chi_square_p(ratio, used - 1)),
        "aic": unless_undefined("aic", 2 * used - 2 * log_likelihood),
        "bic": unless_undefined("bic", math.log(problem.weight) * used - 2 * log_likelihood),
        "pseudo_r2": figure(1 - log_likelihood / null),
        "undefined": found.undefined,
    }
