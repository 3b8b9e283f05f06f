"""What watching and tokens cost scoring, and how fast a journal of ten million rows answers."""

import hashlib
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import logitd
from benchmarks.data import column_names, correlated
from benchmarks.harness import OURS, Ceiling, Comparison, Lead, Run, in_turns, require_close, timed
from benchmarks.load import JSON, at_the_same_time, two_cores
from benchmarks.servers import logitd_command, pinned, resident_mb, running, serving
from logitd.monitoring.journal import Journal, day_of, to_parquet
from logitd.settings import Settings

_UNWATCHED, _OPEN = "With the buffer taken out", "Open to all"
_WITHOUT_BUFFER = """
from logitd.cli import main
from logitd.server.protocols.request import ScoringRequest

def score_alone(self, row, options, source=None):
    live = self.served
    probability = live.model.score_row(row, options, source.header if source else None)[0]
    self.metrics.scored_row(live.scores_key, probability, live.model.threshold_under(options))
    return probability

ScoringRequest.score_alone = score_alone
main()
"""
_PATH = "/models/m/predict_proba"
_ROWS_IN_A_FILE, _DAYS = 20_000, 10


def compare(run: Run) -> Iterator[Comparison]:
    """Every server has the same two versions of a model of 20 numbers."""
    features, outcomes = correlated(5000, 20, run.seed)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for store in ("plain", "shadowed"):
            for promote in (True, False):
                logitd.save(logitd.train(features, outcomes), "m", folder / store, promote=promote)
        yield from _scoring(folder, dict(zip(column_names(20), features[0].tolist(), strict=True)), run)
        yield _with_tokens(folder, run)
        yield from _reading(folder, 10 * _ROWS_IN_A_FILE if run.quick else 10_000_000, run)


def _scoring(folder: Path, row: dict[str, float], run: Run) -> Iterator[Comparison]:
    core, body = two_cores()[0], folder / "body.json"
    body.write_bytes(orjson.dumps({"features": row | {"id": "a1b2c3"}}))
    commands = {
        _UNWATCHED: ([sys.executable, "-c", _WITHOUT_BUFFER, "serve", "--store", str(folder / "plain")], {}),
        "counts": (logitd_command(folder / "plain"), {}),
        "journal": (logitd_command(folder / "shadowed"), {"LOGITD_JOURNAL": str(folder / "journal")}),
    }
    with ExitStack() as stack:
        servers = {name: stack.enter_context(running(pinned(own, core), env)) for name, (own, env) in commands.items()}
        journalling = servers["journal"].client
        journalling.put("/models/m/release", json={"challenger": {"version": 2}}).raise_for_status()
        samples = {
            name: at_the_same_time({OURS: (servers[name], path), _UNWATCHED: (servers[_UNWATCHED], path)}, body, run)
            for name, path in (("counts", _PATH), ("journal", f"{_PATH}?key=id"))
        }
        rows = journalling.get("/models/m/traffic").json()["rows"]
        scored = [own["scored_rows"] for own in journalling.get("/models/m/performance").json()["versions"]]
    require_close("The rows in the journal", scored, [rows, rows], 0)
    checked = "both versions have every row in the journal."
    for title, name, share in (("counts alone", "counts", 0.95), ("a key, the journal and a shadow", "journal", 0.8)):
        yield Comparison(
            f"One row, with {title}",
            "requests/s",
            samples[name],
            checked,
            [Lead(share)],
        )


def _with_tokens(folder: Path, run: Run) -> Comparison:
    """Each of a hundred teams has a token for the one model."""
    core, tokens = two_cores()[0], folder / "tokens.toml"
    entry = '[team-{}]\nsha256 = "{}"\nrole = "score"\nmodels = ["m"]\n'
    tokens.write_text("".join(entry.format(i, hashlib.sha256(b"token-%d" % i).hexdigest()) for i in range(100)))
    command, headers = pinned(logitd_command(folder / "plain"), core), JSON | {"Authorization": "Bearer token-99"}
    with running(command, {"LOGITD_TOKENS_FILE": str(tokens)}) as checking, running(command) as open_to_all:
        refused = checking.client.post(_PATH, headers={"Authorization": "Bearer x"})
        require_close("The status with a wrong token", refused.status_code, 401, 0)
        loads = {OURS: (checking, _PATH), _OPEN: (open_to_all, _PATH)}
        samples = at_the_same_time(loads, folder / "body.json", run, headers)
    return Comparison("One row, with named tokens", "requests/s", samples, "a wrong token is refused.", [Lead(0.97)])


def _fill(journal: Journal, rows: int, seed: int) -> None:
    """Repeat one of the server's own files, with other keys, times and numbers."""
    random, first = np.random.default_rng(seed), journal.read(journal.files("predictions", "m")[0])
    table = first.take(np.arange(_ROWS_IN_A_FILE) % len(first))
    numbers = pa.StructArray.from_arrays(list(random.normal(size=(20, len(table)))), column_names(20))
    for start in range(0, rows, _ROWS_IN_A_FILE):
        places = np.arange(start, start + _ROWS_IN_A_FILE)
        times = (time.time() // 86_400 - 2 * _DAYS) * 86_400 + places * (_DAYS * 86_400 / rows)
        columns = {
            "key": pc.binary_join_element_wise("customer-", pa.array(places).cast(pa.string()), ""),
            "time": pa.array((times * 1e6).astype(np.int64), table["time"].type),
            "probability": random.random(len(places)),
            "other_probability": random.random(len(places)),
            "features": numbers,
        }
        own = pa.table({name: columns.get(name, table[name]) for name in table.column_names})
        journal.write(journal.new_file("predictions", "large", day_of(times[0])), to_parquet(own))


def _reading(folder: Path, rows: int, run: Run) -> Iterator[Comparison]:
    _fill(Journal(Settings(journal=str(folder / "journal"))), rows, run.seed)
    shutil.copytree(folder / "plain", store := folder / "reading")
    logitd.save(logitd.load("m", store), "large", store)
    keys = "customer-" + pl.int_range(0, rows, 2, eager=True).cast(pl.String)
    pl.DataFrame({"key": keys, "outcome": np.arange(len(keys)) % 3 // 2}).write_parquet(
        table := folder / "outcomes.parquet"
    )
    env = {"LOGITD_JOURNAL": str(folder / "journal")}
    with serving(logitd_command(store), env) as client:
        sending = timed(lambda: client.post("/models/large/outcomes", content=table.read_bytes()).raise_for_status())()
    with running(logitd_command(store), env) as (client, pid):
        look_up, measure = (
            partial(client.get, f"/models/large/{route}") for route in ("predictions?key=customer-1234", "performance")
        )
        require_close("The predictions of a key", len(look_up().json()["predictions"]), 1, 0)
        require_close("The rows with an outcome", measure().json()["versions"][0]["rows"], len(keys), 0)
        samples = in_turns({"key": timed(look_up), "performance": timed(measure)}, run.rounds)
        memory = resident_mb(pid, "VmHWM")
    checked = "the key is found once, and every outcome counts."
    yield Comparison(f"Find a key among {rows:,} rows", "seconds", {OURS: samples["key"]}, checked, [Ceiling(1)])
    yield Comparison(f"Join {len(keys):,} outcomes", "seconds", {OURS: [sending]}, checked)
    yield Comparison("`performance` of two versions", "seconds", {OURS: samples["performance"]}, checked, [Ceiling(10)])
    yield Comparison("Its peak, with the server's", "MB", {OURS: [memory]}, checked)
