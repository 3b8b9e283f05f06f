"""Requests a second on one core, against FastAPI services and model servers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import httpx

from benchmarks.fleet import (
    BATCH,
    CHECKS_ONLY,
    EMPTY,
    EVERYONE,
    KSERVE,
    LEVEL_COUNTS,
    MIXED_NUMBERS,
    MLSERVER,
    ONNX,
    PARSING,
    SCIKIT,
    TRITON,
    UNCHECKED,
    Batch,
    prepared,
)
from benchmarks.harness import OURS, Comparison, Lead, Measure, Run, Samples, in_turns, race, ranked_peers
from benchmarks.load import requests_per_second, two_cores
from benchmarks.questions import CHECKED, By, Question, in_arrow, in_binary_tensor, in_json, in_npy

_CHECKED_ROWS = 50


@dataclass(frozen=True)
class _Track:
    run: Run
    folder: Path
    servers: Mapping[str, httpx.Client]

    def load(self, contender: str, question: Question) -> Measure:
        """Check the answer, and return a measure of how often it comes."""
        server, body = self.servers[contender], self.folder / f"{hash(question.body):x}.body"
        question.ask(server)
        body.write_bytes(question.body)
        url = server.base_url.join(question.route)
        return partial(requests_per_second, url, body, self.run.load_seconds, two_cores()[1], question.headers)

    def of_json(self, batch: Batch, rows: int, by: By, contenders: Sequence[str] = EVERYONE) -> Samples:
        """Race on `rows` rows a request. Checking other rows first also warms the servers up."""
        for name in contenders:
            for start in range(0, _CHECKED_ROWS, rows):
                in_json(name, batch.part(start, rows), by).ask(self.servers[name])
        loads = {name: self.load(name, in_json(name, batch.part(0, rows), by)) for name in contenders}
        return race(loads, self.run.rounds, "requests/s")


def compare(run: Run) -> Iterator[Comparison]:
    """Serve the same models from each contender, and load them in turn."""
    with prepared(run.seed) as fleet, fleet.serving((*EVERYONE, UNCHECKED, CHECKS_ONLY, PARSING)) as servers:
        track, numbers = _Track(run, fleet.folder, servers), fleet.numbers
        over_servers = Lead(10, "MLServer and KServe", (MLSERVER, KSERVE))
        yield _comparison(
            "1 row by position",
            track.of_json(numbers, 1, "position", (*EVERYONE, UNCHECKED, CHECKS_ONLY)),
            Lead(4.5),
            Lead(4.5, "FastAPI", [ONNX]),
            over_servers,
        )
        yield _comparison("1 row by name", track.of_json(numbers, 1, "name"), Lead(3), over_servers)
        samples = track.of_json(fleet.categories, 1, "name", (OURS, ONNX, SCIKIT, EMPTY))
        yield _comparison(f"1 row of {MIXED_NUMBERS} numbers and {len(LEVEL_COUNTS)} categories", samples, Lead(4))
        by_position = track.of_json(numbers, BATCH, "position")
        yield _comparison(f"{BATCH:,} rows by position", by_position, Lead(2))
        same_body = Lead(2, "the servers that take this body", (KSERVE, ONNX, SCIKIT))
        samples = track.of_json(numbers, BATCH, "name", (*EVERYONE, PARSING))
        yield _comparison(f"{BATCH:,} rows by name", samples, Lead(2), same_body)
        samples = track.of_json(numbers, BATCH, "column", (OURS, TRITON, MLSERVER, EMPTY))
        yield _comparison(f"{BATCH:,} rows as a JSON tensor for each column", samples, Lead(2))
        yield from _binary(track, numbers, by_position)


def _binary(track: _Track, batch: Batch, by_position: Samples) -> Iterator[Comparison]:
    """The three bodies are all but equal in size, so they share a floor."""
    formats = {"Arrow": in_arrow(batch), "`.npy`": in_npy(batch), "a binary tensor": in_binary_tensor(OURS, batch)}
    loads = {name: track.load(OURS, question) for name, question in formats.items()}
    binary = {f"{name}, binary tensor": track.load(name, in_binary_tensor(name, batch)) for name in (KSERVE, TRITON)}
    loads[EMPTY] = track.load(EMPTY, replace(in_npy(batch), read=None))
    samples, fastest = in_turns(loads | binary, track.run.rounds), ranked_peers(by_position, "requests/s")[0]
    others = {f"{fastest}, JSON": by_position[fastest]} | {name: samples[name] for name in (*binary, EMPTY)}
    targets = Lead(4, "JSON", [f"{fastest}, JSON"]), Lead(1, "a binary tensor", list(binary))
    for name in formats:
        yield _comparison(f"{BATCH:,} rows as {name}", {OURS: samples[name], **others}, *targets)


def _comparison(title: str, samples: Samples, *targets: Lead) -> Comparison:
    return Comparison(title, "requests/s", samples, CHECKED, targets)
