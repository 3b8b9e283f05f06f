"""What each feature is worth: the fit and the validation without it."""

from typing import Any

from logitd.evaluation.quality import decisions
from logitd.evaluation.ranking import Ranking
from logitd.model.measures import figure
from logitd.model.report import Importance
from logitd.parallel import map_fits
from logitd.regression.estimator import Estimator
from logitd.regression.fit import Fit
from logitd.regression.significance import chi_square_p
from logitd.training.preparing import Prepared
from logitd.training.validation.held_out import HeldOut, without


def importance(
    prepared: Prepared,
    estimator: Estimator,
    fit: Fit,
    held_out: HeldOut | None,
    threshold: float | str,
    *,
    test: bool,
) -> list[Importance]:
    """Compare the model with each that lacks one feature, the greatest loss of likelihood first."""
    features = list(prepared.schema.fitted)
    whole, *without_each = _measures(held_out, threshold) if held_out else [[None] * 4] * (len(features) + 1)

    def compare(index: int) -> Importance:
        reduced = without(features[index], prepared, estimator, fit)
        ratio = 2 * (fit.log_likelihood - reduced.log_likelihood)
        freedom = len(reduced.aliased) - len(fit.aliased)
        pairs = zip(without_each[index], whole, strict=True)
        accuracy, precision, recall, auc = (None if new is None or old is None else new - old for new, old in pairs)
        return {
            "feature": features[index],
            "likelihood_ratio": figure(ratio),
            "degrees_of_freedom": freedom,
            "p_value": figure(chi_square_p(ratio, freedom)) if test and freedom else None,
            "accuracy_change": accuracy,
            "precision_change": precision,
            "recall_change": recall,
            "auc_change": auc,
        }

    compared = map_fits(compare, range(len(features)), prepared.problem.cells)
    return sorted(compared, key=lambda entry: -(entry["likelihood_ratio"] or 0.0))


def _measures(held_out: HeldOut, threshold: float | str) -> list[list[Any]]:
    """Measure the whole model, and then each that lacks a feature."""
    measures = []
    for folds in ([fold.whole for fold in held_out.folds], *held_out.reduced):
        decided = decisions(held_out.confusion(threshold, folds))
        measures.append(
            [decided["accuracy"], decided["precision"], decided["recall"], figure(Ranking.pooled(folds).auc[0])]
        )
    return measures
