"""Learns how strongly to shrink each block of coefficients, by maximising the marginal likelihood.

A block has a normal prior whose covariance is a sum of kernels, each times its own variance. The updates are those of
Fellner and Schall (Wood and Fasiolo 2017), on the log scale. Variances of one kind have a common log-normal prior,
whose centre is learnt too, so that a term borrows strength from its like and does not chase its own noise.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices

_CENTRE_SPREAD = 1.5
_LONGEST_STEP = 2.0
_LOG_VARIANCES = (-13.0, 5.0)


class Hyperprior(NamedTuple):
    """What to expect of one kind of variance."""

    variance: float
    spread: float
    """The standard deviation of their logarithms."""


class _Shrunk(NamedTuple):
    positions: Indices
    kernels: Array
    components: slice


class Prior:
    """A normal prior on some coefficients, which grows as terms are added."""

    def __init__(self, hyperpriors: Mapping[str, Hyperprior]) -> None:
        self._kinds = list(hyperpriors)
        variances, self._spreads = np.array(list(hyperpriors.values())).T
        self._expected = self._centres = np.log(variances)
        self._blocks: list[_Shrunk] = []
        self._kind_of, self._logs = np.zeros(0, np.intp), np.zeros(0)
        self._fixed: dict[int, float] = {}

    def add(self, positions: Indices, kernels: Mapping[str, Array]) -> None:
        """Shrink a block, with a variance to be learnt for each kind of kernel."""
        first, kinds = len(self._logs), [self._kinds.index(kind) for kind in kernels]
        self._blocks.append(_Shrunk(positions, np.array(list(kernels.values())), slice(first, first + len(kinds))))
        self._kind_of, self._logs = np.append(self._kind_of, kinds), np.append(self._logs, self._centres[kinds])

    def remove(self, positions: Indices) -> None:
        """Forget the block at these positions."""
        self._blocks = [block for block in self._blocks if block.positions is not positions]

    def fix(self, position: int, variance: float) -> None:
        """Shrink one coefficient by a variance that stays."""
        self._fixed[position] = variance

    def covariance(self, size: int) -> Array:
        """Return the covariance, with zeros where there is no prior."""
        return self._matrix(size, inverted=False)

    def precision(self, size: int) -> Array:
        """Return its inverse, likewise."""
        return self._matrix(size, inverted=True)

    def _matrix(self, size: int, *, inverted: bool) -> Array:
        matrix, variances = np.zeros((size, size)), np.exp(self._logs)
        for positions, kernels, components in self._blocks:
            covariance = (variances[components, None, None] * kernels).sum(axis=0)
            matrix[positions[:, None], positions] = np.linalg.inv(covariance) if inverted else covariance
        for position, variance in self._fixed.items():
            matrix[position, position] = 1 / variance if inverted else variance
        return matrix

    def update(self, precision: Array, posterior: Array, theta: Array) -> None:
        """Take one step, given the mode and the covariance of the posterior under `precision`."""
        used, allowed, curvature = np.zeros((3, len(self._logs)))
        variances = np.exp(self._logs)
        for positions, kernels, components in self._blocks:
            square = positions[:, None], positions
            own, scaled = precision[square], variances[components, None, None] * kernels
            pull, shares = own @ theta[positions], scaled @ (own - own @ posterior[square] @ own)
            used[components], allowed[components] = scaled @ pull @ pull, np.einsum("cii->c", shares)
            curvature[components] = np.einsum("cij,cji->c", shares, shares)
        slope = (used - allowed) / 2
        # The expected curvature alone would overshoot where a term is far stronger than its variance allows.
        curvature = np.maximum(np.maximum(curvature, 0.35 * (used + allowed)) / 2, 1e-12)
        pooling = self._spreads[self._kind_of] ** -2
        self._pool(self._logs + slope / curvature, 1 / (1 / curvature + 1 / pooling))
        step = (slope - (self._logs - self._centres[self._kind_of]) * pooling) / (curvature + pooling)
        self._logs = np.clip(self._logs + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP), *_LOG_VARIANCES)

    def _pool(self, estimates: Array, weights: Array) -> None:
        sums, totals = (np.bincount(self._kind_of, own, len(self._kinds)) for own in (estimates * weights, weights))
        self._centres = (sums + self._expected / _CENTRE_SPREAD**2) / (totals + 1 / _CENTRE_SPREAD**2)
