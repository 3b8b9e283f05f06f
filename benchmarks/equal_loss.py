"""Races fits of one table to the same loss, without fitting a large table more often than it must."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import logitd
from benchmarks.data import mean_loss
from benchmarks.fitters import FITTERS, Fitter, Table
from benchmarks.harness import (
    FLOOR,
    OURS,
    BenchmarkError,
    Measure,
    Over,
    Samples,
    race,
    ranked_peers,
    time_inside,
    timed,
    within,
)
from benchmarks.tolerance import TOLERANCES, loosest, reaches
from logitd.arrays import Array
from logitd.parallel import map_blocks, row_blocks, single_threaded_blas
from logitd.regression.objective import Objective
from logitd.regression.problem import Problem
from logitd.training import pipeline, selection

_TRIAL_SECONDS = 4.0
_PATIENCE = 3
"""A peer is stopped after so many times the seconds of the fastest so far."""
_LEAST_PATIENCE_SECONDS = 2.0
_BRIEF_SECONDS = 0.05
_PASSES_AND_REPORT = [
    (pipeline, "fingerprint"),
    (selection, "summarise"),
    (Problem, "of"),
    (Objective, "at"),
    (pipeline, "assemble"),
]


class Trial(NamedTuple):
    """A peer's fit."""

    tolerance: float
    seconds: float
    reached: bool


@dataclass(frozen=True, eq=False)
class Course:
    """A table to fit."""

    features: Table
    outcomes: Array
    fitters: Mapping[str, Fitter] = field(default_factory=FITTERS.copy)

    def tenth(self) -> "Course":
        """Take every tenth row."""
        return Course(self.features[::10].copy(), self.outcomes[::10].copy(), self.fitters)

    def train(self) -> logitd.Model:
        """Fit with logitd."""
        return logitd.train(self.features, self.outcomes, validation="none")

    @cached_property
    def loss(self) -> float:
        """logitd's mean loss."""
        return mean_loss(self.train().predict_proba(self.features), self.outcomes)

    def attempt(self, peer: str, tolerance: float, limit: float) -> Trial:
        """Fit with a peer, and see whether it got there."""
        fits: list[Callable[[], Array]] = []
        fit = partial(self.fitters[peer], self.features, self.outcomes, tolerance)
        seconds = within(limit, timed(lambda: fits.append(fit()), _BRIEF_SECONDS))
        reached = not isinstance(seconds, Over) and reaches(mean_loss(fits[-1](), self.outcomes), self.loss)
        return Trial(tolerance, seconds, reached)

    @cached_property
    def settings(self) -> dict[str, Trial]:
        """Each peer's fit at the loosest tolerance that suffices, or the one that ran out of time."""
        return {peer: self._search(peer) for peer in self.fitters}

    def _search(self, peer: str) -> Trial:
        trials: dict[float, Trial] = {}

        def suffices(tolerance: float) -> bool:
            stopped = next((trial for trial in trials.values() if isinstance(trial.seconds, Over)), None)
            trials[tolerance] = trial = stopped or self.attempt(peer, tolerance, _TRIAL_SECONDS)
            return trial.reached or isinstance(trial.seconds, Over)

        return trials[loosest(suffices)]


def race_fits(course: Course, rounds: int, rehearsal: Course | None = None) -> Samples:
    """Time logitd, the peers and the floor. The peers' tolerances are sought on `rehearsal`, if there is one."""
    _ = course.loss  # warms logitd up
    settings = (rehearsal or course).settings
    trials = _confirm(course, settings) if rehearsal else settings
    measures: dict[str, Measure] = {OURS: timed(course.train, _BRIEF_SECONDS)}
    first: Samples = {}
    for peer, (tolerance, seconds, reached) in (settings | trials).items():
        name = f"{peer} (tol {tolerance:g})" if reached else peer if peer in trials else f"{peer}, a tenth of the rows"
        measures[name] = timed(
            partial(course.fitters[peer], course.features, course.outcomes, tolerance), _BRIEF_SECONDS
        )
        first[name] = [seconds]
    if not isinstance(course.features, pd.DataFrame):
        measures[f"{FLOOR}the bare sums"] = timed(partial(bare_sums, course.features), _BRIEF_SECONDS)
    measures[f"{FLOOR}its passes and report alone"] = time_inside(_PASSES_AND_REPORT, course.train)
    return race(measures, rounds, "seconds", first)


def bare_sums(numbers: Array) -> None:
    """Make what a fit with correlations and exact standard errors needs: two squares, and three passes between."""
    theta = 1 / numbers.shape[1] / np.abs(numbers[:100]).max(axis=0)
    blocks = [numbers[rows] for rows in row_blocks(*numbers.shape)]

    def square(block: Array) -> None:
        np.dot(block.T, block)

    def gradient(block: Array) -> None:
        np.dot(np.exp(np.dot(block, theta)), block)

    def hessian(block: Array) -> None:
        square(block * np.exp(np.dot(block, theta))[:, None])

    with single_threaded_blas():
        for work in (square, gradient, gradient, gradient, hessian):
            list(map_blocks(work, blocks))


def _confirm(course: Course, settings: Mapping[str, Trial]) -> dict[str, Trial]:
    """Fit all rows, the likely winner first. Tighten a tolerance that fails, and try the winner's looser."""
    trials: dict[str, Trial] = {}
    for peer in _ranked({peer: trial for peer, trial in settings.items() if trial.reached}):
        best = min((trial.seconds for trial in trials.values()), default=math.inf)
        limit = max(_PATIENCE * best, _LEAST_PATIENCE_SECONDS)
        for tolerance in TOLERANCES[TOLERANCES.index(settings[peer].tolerance) :]:
            trials[peer] = trial = course.attempt(peer, tolerance, limit)
            if trial.reached or isinstance(trial.seconds, Over):
                break
        else:
            raise BenchmarkError(f"{peer} does not reach logitd's loss at any tolerance.")
    for winner in _ranked(trials)[:1]:
        if trials[winner].tolerance == settings[winner].tolerance:
            looser = course.attempt(winner, 10 * trials[winner].tolerance, math.inf)
            trials[winner] = looser if looser.reached else trials[winner]
    return trials


def _ranked(trials: Mapping[str, Trial]) -> list[str]:
    return ranked_peers({peer: [trial.seconds] for peer, trial in trials.items()}, "seconds")
