"""`logitd.train` on tables in memory, against scikit-learn, glum and statsmodels at equal loss."""

import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import logitd
from benchmarks.data import correlated, independent, mixed
from benchmarks.equal_loss import Course, race_fits
from benchmarks.fitters import for_scaled_columns
from benchmarks.harness import OURS, Comparison, Lead, Run
from benchmarks.servers import resident_mb
from benchmarks.tolerance import SAME_LOSS

COLUMNS = 50
_LEVEL_COUNTS = (2, 4, 8, 14, 20, 50, 100, 300)
_CHECKED = f"every peer that finished has logitd's mean loss, within {SAME_LOSS:g}."


def compare(run: Run) -> Iterator[Comparison]:
    """Fit each shape, then measure the memory that a fit takes."""
    rows = 20_000 if run.quick else 1_000_000

    def fit(kind: str, course: Course, rehearsal: Course | None, *targets: Lead) -> Comparison:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="sklearn|glum|statsmodels")  # of tolerances that are too loose
            samples = race_fits(course, run.rounds, rehearsal)
        return Comparison("{:,} × {}, {}".format(*course.features.shape, kind), "seconds", samples, _CHECKED, targets)

    for kind, course in _correlated(rows, run):
        yield fit(kind, tenth := course.tenth(), None, Lead(4 if kind == "correlated" else 3))
        yield fit(kind, course, tenth, Lead(5 if kind == "correlated" else 3))
    level_counts = _LEVEL_COUNTS[:4] if run.quick else _LEVEL_COUNTS
    course = Course(*mixed(rows, 10, level_counts, run.seed))
    yield fit(f"{len(level_counts)} of them categories ({sum(level_counts)} levels)", course, course.tenth(), Lead(4))
    course = Course(*independent(rows, COLUMNS, run.seed), for_scaled_columns())
    yield fit("independent and ready scaled", course, course.tenth(), Lead(1.5))
    course = Course(*correlated(*((10_000, 60) if run.quick else (50_000, 500)), run.seed))
    yield fit("correlated", course, course.tenth(), Lead(2))
    yield fit("correlated", Course(*correlated(1000, 10, run.seed)), None, Lead(1))
    yield _memory(rows, run)


def _correlated(rows: int, run: Run) -> Iterator[tuple[str, Course]]:
    features, outcomes = correlated(rows, COLUMNS, run.seed)
    yield "correlated", Course(features, outcomes)
    order = outcomes.argsort(kind="stable")
    yield "sorted by outcome", Course(features[order], outcomes[order])
    event_rate = 0.1 if run.quick else 0.001
    yield f"{event_rate:.1%} events", Course(*correlated(rows, COLUMNS, run.seed, event_rate))


def _memory(rows: int, run: Run) -> Comparison:
    features, outcomes = correlated(rows, COLUMNS, run.seed)
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        np.save(Path(folder, "features"), features)
        np.save(Path(folder, "outcomes"), outcomes)
        samples = {OURS: [fresh.submit(_extra_mb, Path(folder)).result()], "the array": [features.nbytes / 1e6]}
    return Comparison(f"Extra memory while fitting {rows:,} × {COLUMNS}", "MB", samples, _CHECKED, [Lead(2)])


def _extra_mb(folder: Path) -> float:
    """Return how far a fit lifts the process's peak above what the arrays and the loaded code take."""
    features, outcomes = np.load(folder / "features.npy"), np.load(folder / "outcomes.npy")
    logitd.train(features[:1000], outcomes[:1000], validation="none")
    before = resident_mb(os.getpid())
    logitd.train(features, outcomes, validation="none")
    return resident_mb(os.getpid(), "VmHWM") - before
