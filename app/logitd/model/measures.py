"""The shape of the measures of quality, in a report and in an evaluation."""

import math
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from logitd.arrays import Array

Figure = float | None
"""None if it is undefined, or overflows."""
Interval = list[Figure] | None
Scheme = Literal["cv", "holdout", "time", "bootstrap", "none"]


def figure(value: float) -> Figure:
    """Keep a number only if it is finite."""
    return float(value) if math.isfinite(value) else None


def figures(values: Array) -> list[Figure]:
    """Keep each number only if it is finite."""
    listed = values.tolist()
    return listed if math.isfinite(sum(listed)) else [value if math.isfinite(value) else None for value in listed]


def count(weight: float) -> int | float:
    """Show a weight as an integer if it is whole."""
    return round(weight) if abs(weight - round(weight)) <= 1e-12 * weight < 1e3 else float(weight)


class ConfusionReport(TypedDict):
    """The weight of each kind of decision."""

    true_positive: int | float
    false_positive: int | float
    false_negative: int | float
    true_negative: int | float


class Roc(TypedDict):
    """The ROC curve, from the highest threshold down."""

    threshold: list[float]
    false_positive_rate: list[Figure]
    true_positive_rate: list[Figure]


class PrecisionRecall(TypedDict):
    """The precision-recall curve, at the ROC curve's thresholds."""

    threshold: list[float]
    precision: list[Figure]
    recall: list[Figure]


class Lift(TypedDict):
    """For the top-scoring share of the rows: the share of the events among them, and how many times chance that is."""

    share: list[float]
    gain: list[Figure]
    lift: list[Figure]


class Calibration(TypedDict):
    """Predicted and observed rates by tenths, and the logistic fits of the outcome on the log-odds."""

    slope: Figure
    intercept: Figure
    """With the slope held at 1: calibration in the large."""
    observed_to_expected: NotRequired[Figure]
    slope_ci: NotRequired[Interval]
    intercept_ci: NotRequired[Interval]
    observed_to_expected_ci: NotRequired[Interval]
    predicted: list[float]
    observed: list[float]
    observed_ci: NotRequired[list[Interval]]
    weight: list[float]


class NetBenefit(TypedDict):
    """The decision curve: true positives less false ones at the threshold's odds, per row. Treating none gives 0."""

    threshold: list[float]
    model: list[float]
    treat_all: list[float]


class Segment(TypedDict):
    """The rows that have one value of a column, or that fall in one period."""

    column: str
    value: str | None
    rows: int | float
    events: int | float
    too_small: bool
    """Whether a class has too few rows for the figures to be relied on."""
    auc: Figure
    auc_ci: Interval
    recall: Figure
    recall_ci: Interval
    precision: Figure
    precision_ci: Interval
    false_positive_rate: Figure
    false_positive_rate_ci: Interval
    positive_rate: Figure
    positive_rate_ci: Interval
    observed_to_expected: Figure
    observed_to_expected_ci: Interval
    calibration_slope: Figure
    calibration_slope_ci: Interval
    log_loss: Figure
    brier: Figure


class Gap(TypedDict):
    """The two segments of a column that are farthest apart in one measure."""

    column: str
    measure: str
    highest: str | None
    lowest: str | None
    gap: float
    ci: Interval


class Corrected(TypedDict):
    """A figure on the rows that were fitted, and how much of that is their luck."""

    apparent: Figure
    optimism: Figure
    corrected: Figure


class Bootstrap(TypedDict):
    """Harrell's correction for optimism."""

    resamples: int
    figures: dict[str, Corrected]


class Quality(TypedDict, total=False):
    """How well scores match outcomes."""

    threshold: float
    accuracy: Figure
    precision: Figure
    recall: Figure
    f1: Figure
    auc: Figure
    auc_ci: list[Figure] | None
    auc_error_bound: float
    """Only where scores were binned: how far the AUC can be from the exact one."""
    average_precision: Figure
    ks: Figure
    log_loss: Figure
    baseline_log_loss: Figure
    """That of always answering the event rate."""
    brier: Figure
    confusion: ConfusionReport
    roc: Roc
    precision_recall: PrecisionRecall
    calibration: Calibration
    lift: Lift
    net_benefit: NetBenefit
    segments: list[Segment]
    gaps: list[Gap]
    periods: list[Segment]


class Validation(Quality):
    """Quality on rows that the scoring model was not fitted to."""

    scheme: Scheme
    splits: NotRequired[list[str]]
    """Only by time: where each tested stretch begins. Its model was fitted to all rows before that."""
    bootstrap: NotRequired[Bootstrap]
