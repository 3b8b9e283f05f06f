"""The shape of a model's report. A figure that is undefined or overflows is None."""

from collections.abc import Iterable
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from logitd.features.kinds import CategoryFeature, Feature, SparseFeature, UnusedFeature
from logitd.model.measures import Figure, Interval, Validation
from logitd.tables.table import Label
from logitd.warning import DataWarning


class FeatureReport(TypedDict):
    """One entry of a row."""

    name: str
    type: Literal["number", "category", "date", "text", "tags", "vector"]
    used: bool
    nullable: NotRequired[bool]
    levels: NotRequired[list[str]]
    reference: NotRequired[str]
    reason: NotRequired[str]
    terms: NotRequired[int]
    """Only for a sparse feature: how many words, labels, levels or columns have a coefficient."""
    offset: NotRequired[bool]
    """Only there, and true, for the number that is added to the log-odds as it is."""


class CoefficientReport(TypedDict):
    """One term. Intervals are 95% Wald."""

    term: str
    estimate: float
    std_error: Figure
    z: Figure
    p_value: Figure
    ci: list[Figure] | None
    odds_ratio: Figure
    odds_ratio_ci: list[Figure] | None
    impact: Figure
    vif: Figure
    basis: NotRequired[bool]
    """Only there, and true, for one of several columns that make an effect together: read `effects`, not this."""


Contrast = TypedDict(
    "Contrast", {"from": float | str, "to": float | str, "odds_ratio": Figure, "ci": list[Figure] | None}
)


class Band(TypedDict):
    """One value's effect, with its 95% interval."""

    log_odds: Figure
    lower: Figure
    upper: Figure


class Effect(TypedDict):
    """What all of a feature's own terms add to the log-odds, from their mean over the training rows."""

    feature: str
    x: list[float] | list[str]
    log_odds: list[Figure]
    lower: list[Figure] | None
    upper: list[Figure] | None
    missing: NotRequired[Band]
    """Only for a number whose gaps have an effect of their own."""
    shares: NotRequired[list[float]]
    """Only for a category: each level's share of the training rows."""
    degrees_of_freedom: Figure
    p_value: Figure
    contrast: Contrast
    interacts_with: list[str]


class Interaction(TypedDict):
    """What a pair's terms add to the two features' own effects: a row for each y. None stands for a gap."""

    features: list[str]
    x: list[float | str | None]
    y: list[float | str | None]
    log_odds: list[list[Figure]]


MarginalEffect = TypedDict(
    "MarginalEffect",
    {
        "feature": str,
        "from": float | str | None,
        "to": float | str | None,
        "estimate": Figure,
        "std_error": Figure,
        "ci": Interval,
    },
)
"""The mean change in probability between two values; or, if those are None, for one unit more."""


class SparseTerm(TypedDict):
    """A word, a label, a level or a sparse column, with the share of the training rows that have it."""

    term: str
    estimate: float
    share: float


class StrongestTerms(TypedDict):
    """A sparse feature's highest and lowest coefficients."""

    feature: str
    nonzero: int
    terms: list[SparseTerm]


class ScorecardBin(TypedDict):
    """A number's bin holds `low` up to but not `high`, where None is no limit; a category's holds `levels`."""

    bin: str
    low: NotRequired[float | None]
    high: NotRequired[float | None]
    levels: NotRequired[list[str]]
    rows: int | float
    events: int | float
    woe: float
    points: int


class ScorecardFeature(TypedDict):
    """One feature's bins, and its information value."""

    feature: str
    iv: float
    bins: list[ScorecardBin]
    unseen_points: NotRequired[int]
    """Only for a category: what a level that training did not see is given."""


class Scorecard(TypedDict):
    """A row's score is `base` plus the points of its bin in each feature. A higher score is a less likely event."""

    base: int
    scale: list[float]
    """As the option `points` has it."""
    features: list[ScorecardFeature]


class FitReport(TypedDict, total=False):
    """How the fit went. A model that was not trained here has only `method`, `inference` and `undefined`."""

    method: str
    solver: str
    l1: float
    l2: float
    standardize: bool
    converged: bool
    iterations: int
    rows: int | float
    events: int | float
    dropped_rows: int
    aliased: list[str]
    inference: Literal["exact", "approximate", "none"]
    standard_errors: Literal["information", "robust", "cluster"] | None
    groups: int
    """Only for clustered errors: how many groups they rest on."""
    critical_value: float
    """Only for clustered errors: the standard errors in half a 95% interval, by Student's t."""
    log_likelihood: Figure
    null_log_likelihood: Figure
    degrees_of_freedom: Figure
    likelihood_ratio: Figure
    p_value: Figure
    aic: Figure
    bic: Figure
    pseudo_r2: Figure
    undefined: dict[str, str]
    """For each figure that this kind of fit cannot give, the reason."""
    seconds: float


class Importance(TypedDict):
    """What changes when one feature, with all its terms, is left out: a negative change is a loss."""

    feature: str
    likelihood_ratio: Figure
    degrees_of_freedom: int
    p_value: Figure
    accuracy_change: Figure
    precision_change: Figure
    recall_change: Figure
    auc_change: Figure


class Correlations(TypedDict):
    """Pearson's r between terms, and the p-value of each."""

    terms: list[str]
    r: list[list[float]]
    p_value: list[list[Figure]]


class Surface(TypedDict):
    """The log-odds on a grid over two features' training ranges: a row for each y."""

    features: list[str]
    x: list[float]
    y: list[float]
    log_odds: list[list[float]]


class Boundary(TypedDict):
    """The hyperplane `offset + Σ normal · term = 0`, on whose positive side a row is labelled positive."""

    threshold: float
    offset: Figure
    normal: dict[str, float]
    surface: Surface | None
    """Only for a model of two numbers."""


class Bins(TypedDict):
    """A distribution: the share up to each edge, then above the last, then of nulls."""

    edges: list[float]
    shares: list[float]


class Profile(TypedDict):
    """The training rows' distributions, against which drift is measured."""

    rows: float
    sampled_rows: float
    numbers: dict[str, Bins]
    score: Bins
    levels: NotRequired[dict[str, list[float]]]
    """Only after recalibration, whose rows are not those that the features describe: each slot's share."""
    sparse: NotRequired[dict[str, list[float]]]
    """For each sparse feature, the share of rows in each of its bins."""
    unseen: NotRequired[dict[str, float]]
    """For each, the share of new rows that are expected to have no known term."""


class DataReport(TypedDict):
    """The table that was fitted."""

    rows: int
    columns: int
    fingerprint: str
    """A checksum of the values that were read, whatever the file's format and the order of its rows."""


class Recalibration(TypedDict):
    """The new log-odds are `intercept + slope ×` those of another version."""

    of_version: int | None
    intercept: float
    intercept_ci: Interval
    slope: float
    slope_ci: Interval


class BothVersions(TypedDict):
    """One figure of the new version and of the live one."""

    new: Figure
    live: Figure


class Comparison(TypedDict):
    """A new version and the one that was live, on the same rows of the new table."""

    live_version: int
    rows: int
    without: list[str]
    """The features that only the live version uses. It was given nulls for them."""
    auc: BothVersions
    log_loss: BothVersions
    mean_probability: BothVersions
    positive_rate: BothVersions
    labels_changed: float
    """The share of the rows whose label differs, each version at its own threshold."""


class Report(TypedDict):
    """All that training found. The first three keys are there once the model is stored."""

    model: NotRequired[str]
    version: NotRequired[int]
    live: NotRequired[bool]
    target: str
    classes: list[Label]
    positive_class: Label
    threshold: float
    threshold_policy: str | None
    recipe: NotRequired[dict[str, Any]]
    """The options in force. A model that was not trained here has none."""
    inherited: NotRequired[list[str]]
    comparison: NotRequired[Comparison | None]
    held_because: NotRequired[str | None]
    features: list[FeatureReport]
    coefficients: list[CoefficientReport]
    effects: NotRequired[list[Effect]]
    interactions: NotRequired[list[Interaction]]
    strongest: NotRequired[list[StrongestTerms]]
    marginal_effects: NotRequired[list[MarginalEffect] | None]
    scorecard: NotRequired[Scorecard | None]
    recalibration: NotRequired[Recalibration]
    data: NotRequired[DataReport]
    fit: FitReport
    validation: Validation
    importance: list[Importance] | None
    correlations: Correlations | None
    boundary: NotRequired[Boundary]
    profile: Profile | None
    warnings: list[DataWarning]


def describe_features(features: Iterable[Feature]) -> list[FeatureReport]:
    """Say what a caller needs to know about each entry of a row."""
    return list({own["name"]: own for own in map(_describe, features)}.values())


def _describe(feature: Feature) -> FeatureReport:
    if isinstance(feature, CategoryFeature) and feature.date:
        return {"name": feature.date.column, "type": "date", "used": True, "nullable": feature.nullable}
    described: FeatureReport = {"name": feature.name, "type": feature.type, "used": feature.used}
    if isinstance(feature, UnusedFeature):
        described["reason"] = feature.reason
        return described
    described["nullable"] = feature.nullable
    if isinstance(feature, CategoryFeature):
        described["levels"] = feature.levels
        described["reference"] = feature.slots[feature.reference_slot]
    elif isinstance(feature, SparseFeature):
        described["terms"] = feature.terms
    elif feature.offset:
        described["offset"] = True
    return described
