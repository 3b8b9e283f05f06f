"""A new version and the live one, on the same rows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array
from logitd.errors import InvalidCellsError
from logitd.evaluation.ranking import Ranking
from logitd.model.measures import figure
from logitd.model.model import Model
from logitd.model.report import BothVersions, Comparison
from logitd.model.trial import Trial
from logitd.regression.likelihood import RowFit, inverse_logit
from logitd.regression.significance import Estimate, std_error_of
from logitd.tables.rows import Rows
from logitd.tables.spelling import loose

SURE = 3.0
"""The standard errors from which a difference is beyond chance."""
# One wild score must not decide a comparison of losses.
_LARGEST_LOG_ODDS = 15.0


@dataclass(frozen=True, eq=False)
class Scored:
    """One version's log-odds for a trial's rows."""

    trial: Trial
    log_odds: Array

    @classmethod
    def by(cls, model: Model, trial: Trial, rows: Rows | None = None) -> "Scored":
        """Score a trial's rows, or a changed copy of them."""
        rows = trial.rows_for(model.schema.signature) if rows is None else rows
        return cls(trial, model.scorer.log_odds(model.encoder.encode_examples(rows)))

    @cached_property
    def ranking(self) -> Ranking:
        """The rows by their scores."""
        return Ranking.of(self.log_odds, self.trial.outcomes, self.trial.weights, self.trial.factors)

    def mean(self, values: Array) -> float:
        """Average a value for each row."""
        return float(np.average(values, weights=self.trial.weights))

    def _estimate(self, value: float, influence: Array) -> Estimate:
        return Estimate(value, std_error_of(influence, self.trial.weights, self.trial.factors, self.trial.groups))

    @cached_property
    def _influence(self) -> Array:
        return self.ranking.auc_influence(self.log_odds, self.trial.outcomes)

    def auc(self) -> Estimate:
        """Return the AUC."""
        return self._estimate(self.ranking.auc[0], self._influence)

    def auc_above(self, other: "Scored") -> Estimate:
        """Return how much better this ranks the rows than another version does."""
        return self._estimate(self.ranking.auc[0] - other.ranking.auc[0], self._influence - other._influence)

    def loss_above(self, other: "Scored") -> Estimate:
        """Return how much higher this version's log loss is than another's."""
        clipped = (np.clip(own.log_odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS) for own in (self, other))
        excess = np.subtract(*(RowFit.of(log_odds, self.trial.outcomes).losses() for log_odds in clipped))
        return self._estimate(self.mean(excess), (excess - self.mean(excess)) / self.ranking.weight)


class Contest(NamedTuple):
    """Both versions' scores."""

    new: Scored
    held_out: Scored
    """From fits that did not see the rows or, without validation, the same as `new`."""
    live: Scored

    @classmethod
    def between(cls, new: Model, live: Model) -> "Contest | None":
        """Score the new version's trial, unless the live version cannot take its rows or predicts something else."""
        trial, types = new.trial, {loose(own.name): own.type if own.used else None for own in new.record.features}
        readable = all(types.get(loose(own.name), "") in (own.type, None) for own in live.record.features if own.used)
        if trial is None or not (
            readable and new.classes == live.classes and live.record.has_target(new.record.target)
        ):
            return None
        if not 0 < trial.outcomes.sum() < len(trial.outcomes):
            return None
        try:
            own = Scored.by(new, trial)
            return cls(own, own if trial.held_out is None else Scored(trial, trial.held_out), Scored.by(live, trial))
        except InvalidCellsError:  # such as a value of which the live version takes the logarithm
            return None


def comparison(contest: Contest, new: Model, live: Model, threshold: float) -> Comparison:
    """Describe a contest. `threshold` is the one that the new version would be served with."""
    mean, rankings = contest.new.mean, (contest.held_out.ranking, contest.live.ranking)
    probabilities = [inverse_logit(scored.log_odds) for scored in (contest.new, contest.live)]
    labels = probabilities[0] > threshold, probabilities[1] > live.threshold
    aucs, losses = [own.auc[0] for own in rankings], [own.log_loss() for own in rankings]
    validations = [model.details.report()["validation"] for model in (new, live)]
    used = {loose(name) for name in new.schema.in_use}
    without = [name for name in live.schema.in_use if loose(name) not in used]
    are_validated = all(own.get("auc") and own.get("log_loss") for own in validations)
    # Equal counts and means say nothing of which rows have the events. If that changed, the live version does worse.
    shortfall = Estimate((validations[1].get("auc") or 0.0) - aucs[1], contest.live.auc().std_error)
    if not without and are_validated and _have_the_same_sums(new, live) and not shortfall.exceeds(0, 3):
        # The live version has seen these rows, and its validation has the figures from when it had not.
        aucs, losses = [own["auc"] or 0.0 for own in validations], [own["log_loss"] or 0.0 for own in validations]
    return {
        "live_version": live.details.report()["version"],
        "rows": len(labels[0]),
        "without": without,
        "auc": _both(*aucs),
        "log_loss": _both(*losses),
        "mean_probability": _both(*map(mean, probabilities)),
        "positive_rate": _both(*(mean(own.astype(float)) for own in labels)),
        "labels_changed": mean((labels[0] != labels[1]).astype(float)),
    }


def _both(new: float, live: float) -> BothVersions:
    return {"new": figure(new), "live": figure(live)}


def _have_the_same_sums(new: Model, live: Model) -> bool:
    fits = [model.details.report()["fit"] for model in (new, live)]
    means = {entry.term: entry.mean for entry in live.record.coefficients}
    shared = (entry for entry in new.record.coefficients if entry.term in means)
    same_counts = all(fits[0].get(key) == fits[1].get(key) for key in ("rows", "events"))
    return same_counts and all(math.isclose(entry.mean, means[entry.term], abs_tol=1e-12) for entry in shared)
