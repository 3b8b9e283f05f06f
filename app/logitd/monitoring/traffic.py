"""Live traffic as counts. They are one vector for each version, so that they add up over time and over workers."""

from itertools import accumulate
from typing import NotRequired

import numpy as np
from typing_extensions import TypedDict

from logitd.arrays import Array, Mask
from logitd.evaluation.drift import BinCounts, Drift, bin_sizes, count_bins, drift
from logitd.features.encoder import Findings
from logitd.features.kinds import FAR
from logitd.model.batch import ScoredPiece
from logitd.model.measures import Figure
from logitd.model.model import Model
from logitd.model.report import Profile
from logitd.regression.blocks import Block

# How far out of range cells lie, in its widths. Each counts as lying at its bin's near end.
_DISTANCES = FAR / 2 * 2.0 ** np.arange(12)
_ROWS, _COUNTED, _SCORES, _POSITIVES, _FAILED, _CHANGED = range(6)
_ODDITIES = ("unseen_level", "outside")


class FeatureTraffic(TypedDict):
    """The shares of the rows in which one feature was odd."""

    feature: str
    null_share: float
    unseen_share: float
    out_of_range_share: float


class VersionTraffic(TypedDict):
    """What one version has scored lately."""

    version: int
    rows: int
    counted_rows: int
    """Those that the other figures rest on: all, or under heavy load a sample."""
    mean_probability: Figure
    positive_rate: Figure
    features: list[FeatureTraffic]
    drift: Drift | None
    failed_share: NotRequired[Figure]
    """Only for a challenger: the rows that it could not score."""
    labels_changed: NotRequired[Figure]
    """Only for a challenger: the rows whose label differs from the live version's."""


class Traffic(VersionTraffic):
    """A model's recent requests."""

    model: str
    window_seconds: float
    challenger: VersionTraffic | None


class TrafficCounts:
    """Lays out one version's vector: a few totals, three oddities for each input, drift's bins, and the far cells."""

    def __init__(self, model: Model, profile: Profile | None) -> None:
        self._model, self.profile = model, profile
        bins = [] if profile is None else bin_sizes(model.schema, profile)
        far = [len(_DISTANCES)] * len(model.schema.numbers) * bool(bins)
        *self._cuts, self.size = accumulate([_CHANGED + 1, 3 * len(model.inputs.used), *bins, *far])
        self._bins = len(bins)

    def of_rows(self, rows: int) -> Array:
        """Count rows that are not looked at."""
        counts = np.zeros(self.size)
        counts[_ROWS] = rows
        return counts

    def of(self, scored: ScoredPiece, findings: Findings, labels: Array, live_labels: Mask) -> Array:
        """Look at scored rows. A label is 0 or 1, or NaN where this version could not score."""
        counts, inputs = np.zeros(self.size), self._model.inputs
        totals, oddities, *bins = np.split(counts, self._cuts)
        probabilities = scored.probabilities[~np.isnan(scored.probabilities)]
        totals[_COUNTED], totals[_FAILED] = len(probabilities), len(labels) - len(probabilities)
        totals[_SCORES], totals[_POSITIVES] = probabilities.sum(), np.nansum(labels)
        totals[_CHANGED] = np.nansum(np.abs(labels - live_labels))
        odd = [findings.cells.get((code, name), 0) for code in _ODDITIES for name in inputs.used]
        oddities[:] = [*scored.read.gap_counts(None), *odd]
        if self.profile is not None and len(probabilities):
            block = Block(scored.design, probabilities)
            found = count_bins(self._model.schema, self.profile, scored.rows.numbers, probabilities, block, None)
            for place, own in zip(bins, found.totals, strict=False):
                place[:] = own
            for place, distances, cells in zip(bins[self._bins :], found.far, found.far_cells, strict=True):
                if cells:
                    place[:] = (
                        np.bincount(_DISTANCES.searchsorted(distances) - 1, minlength=len(place))
                        * cells
                        / len(distances)
                    )
        return counts

    def described(self, version: int, counts: Array, *, is_challenger: bool = False) -> VersionTraffic:
        """Say what a sum of such vectors shows."""
        totals, oddities, *bins = np.split(counts, self._cuts)
        counted, moved = int(totals[_COUNTED]), None
        if self.profile is not None and counted:
            moved = drift(
                self._model.schema,
                self.profile,
                BinCounts.of_histograms(counted, bins[: self._bins], _DISTANCES, bins[self._bins :]),
            )

        def share(place: int, among: float = counted) -> Figure:
            return float(totals[place] / among) if among else None

        shares = dict(zip(self._model.inputs.used, (oddities.reshape(3, -1).T / max(counted, 1)).tolist(), strict=True))
        described: VersionTraffic = {
            "version": version,
            "rows": int(totals[_ROWS]),
            "counted_rows": counted,
            "mean_probability": share(_SCORES),
            "positive_rate": share(_POSITIVES),
            "features": [
                {"feature": name, "null_share": own[0], "unseen_share": own[1], "out_of_range_share": own[2]}
                for name in self._model.inputs.entries
                if (own := shares.get(name))
            ],
            "drift": moved,
        }
        if is_challenger:
            described["failed_share"], described["labels_changed"] = (
                share(_FAILED, counted + totals[_FAILED]),
                share(_CHANGED),
            )
        return described
