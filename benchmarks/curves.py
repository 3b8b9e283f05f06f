"""How fast `terms=auto` fits beside boosting, and how fast its models are served beside plain ones."""

import json
import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm

import logitd
from benchmarks.accuracy import ours
from benchmarks.data import curved, mean_loss
from benchmarks.harness import OURS, BenchmarkError, Ceiling, Comparison, Lead, Run, in_turns, require_close, timed
from benchmarks.load import requests_per_second, two_cores
from benchmarks.peers.boosting import ebm
from benchmarks.public_tables import DEVELOPMENT, UNSEEN
from benchmarks.servers import logitd_command, pinned, serving
from logitd.arrays import Array

_PAIRS = 10


def compare(run: Run) -> Iterator[Comparison]:
    """Fit, and then serve."""
    warnings.simplefilter("ignore")
    yield from _large(run)
    yield _served(run)
    yield from _against_ebm(run)


def _against_ebm(run: Run) -> Iterator[Comparison]:
    """EBM takes long, so it runs once, on every other table. Its processes are started beforehand."""
    ebm(*UNSEEN[3].load(), outer_bags=2, max_rounds=1)
    for table in UNSEEN[3:4] if run.quick else [*DEVELOPMENT, *UNSEEN][::2]:
        features, outcomes = table.load()
        samples = in_turns({OURS: timed(partial(ours, features, outcomes, terms="auto"))}, run.rounds)
        samples["EBM"] = [timed(partial(ebm, features, outcomes))()]
        title = f"Fit `{table.name}`, {len(features):,} × {features.shape[1]}"
        yield Comparison(title, "seconds", samples, "`accuracy` judges the fits of public tables.", [Lead(20)])


def _early_stopped(features: Array, outcomes: Array) -> lightgbm.Booster:
    cut = len(outcomes) * 9 // 10
    rows = lightgbm.Dataset(features[:cut], outcomes[:cut])
    held_out, stopping = rows.create_valid(features[cut:], outcomes[cut:]), lightgbm.early_stopping(20, verbose=False)
    return lightgbm.train({"objective": "binary", "verbosity": -1}, rows, 5000, [held_out], callbacks=[stopping])


def _large(run: Run) -> Iterator[Comparison]:
    rows = 20_000 if run.quick else 1_000_000
    data, (new, outcomes), scorers = curved(rows, run.seed), curved(200_000, run.seed + 1), {}
    fits = {
        OURS: lambda: scorers.update(ours=ours(*data, terms="auto")),
        "LightGBM": lambda: scorers.update(theirs=_early_stopped(*data).predict),
    }
    samples = in_turns({name: timed(fit) for name, fit in fits.items()}, run.rounds)
    losses = [mean_loss(scorers[name](new), outcomes) for name in ("ours", "theirs")]
    checked = "on new rows of the large table, logitd's log loss is {:.4f} and LightGBM's {:.4f}.".format(*losses)
    yield Comparison(f"Fit {rows:,} × 20", "seconds", samples, checked, [Lead(2)])
    tracemalloc.start()
    logitd.train(*data, terms="auto")
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    yield Comparison("Its memory beyond the data, with validation", "MB", {OURS: [peak]}, checked, [Ceiling(1074)])


def _served(run: Run) -> Comparison:
    (features, outcomes), (server_core, load_core) = curved(60_000, run.seed, _PAIRS), two_cores()
    train, row = partial(logitd.train, features, outcomes, validation="none"), features[0].round(4).tolist()
    models = {OURS: train(terms="auto", pairs=_PAIRS), "plain": train()}
    if len(models[OURS].record.terms) != 20 + _PAIRS:
        raise BenchmarkError(f"The model has not 20 curves and {_PAIRS} pairs.")
    with TemporaryDirectory() as folder:
        (body := Path(folder, "body.json")).write_text(json.dumps({"features": row}))
        for name, model in models.items():
            logitd.save(model, name, store := Path(folder, "models"))
        with serving(pinned(logitd_command(store), server_core)) as server:
            loads = {}
            for name, model in models.items():
                url = server.base_url.join(f"/models/{name}/predict_proba")
                found = server.post(url, content=body.read_bytes()).json()["probability"]
                require_close("The served probability", found, model.predict_proba([row]), 0)
                loads[name] = partial(requests_per_second, url, body, run.load_seconds, load_core)
            samples = in_turns(loads, run.rounds)
    title = f"Serve one row of 20 curves and {_PAIRS} pairs ({len(models[OURS].record.coefficients)} coefficients)"
    return Comparison(title, "requests/s", samples, "no request failed.", [Lead(0.6)])
