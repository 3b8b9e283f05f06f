"""Every worker's metrics, for Prometheus. A counter is there at zero, or `increase` would miss its first rise."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily as Histogram

from logitd.arrays import Array
from logitd.errors import StoreError
from logitd.monitoring.observations import Watched
from logitd.server.process.metrics import SCORES, SECONDS
from logitd.server.process.shared import Key
from logitd.server.service import Service
from logitd.tokens import Caller

_BY_FEATURE, _BY_VERSION = ["model", "feature"], ["model", "version"]
_USUAL_ACTIONS, _USUAL_STATUSES = ("predict_proba", "classify"), ("200", "422", "500")


def _family(kind: Any, name: str, about: str, labels: Sequence[str], values: Mapping[Any, float]) -> Any:
    family = kind(f"logitd_{name}", about, labels=labels)
    for own, value in values.items():
        family.add_metric(own, value)
    return family


def _histogram(
    name: str, about: str, labels: Sequence[str], edges: Sequence[float], series: Mapping[Key, Array]
) -> Metric:
    family = Histogram(f"logitd_{name}", about, labels=labels)
    for own, numbers in series.items():
        buckets = zip([*map(str, edges), "+Inf"], numbers[: len(edges) + 1].cumsum().tolist(), strict=True)
        family.add_metric(own, list(buckets), float(numbers[len(edges) + 1]))
    return family


class Exposition:
    """One scrape."""

    def __init__(self, service: Service, caller: Caller) -> None:
        self._service, self._caller = service, caller
        self._live = {name: entry.live for name, entry in service.catalog.entries.items() if entry.live}
        self._totals: dict[str, dict[Key, Array]] = defaultdict(dict)
        for (kind, *labels), numbers in (entry for own in service.metrics.everyone for entry in own.arrays()):
            self._totals[kind][tuple(labels)] = numbers + self._totals[kind].get(tuple(labels), 0.0)

    def text(self) -> bytes:
        """Write it."""
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        """Give every family."""
        for part in (self._requests, self._scores, self._traffic, self._state):
            for family in part():
                family.samples = [own for own in family.samples if self._may_see(own.labels.get("model"))]
                yield family

    def _may_see(self, model: str | None) -> bool:
        return model is None or self._caller.may_use(model)

    def _summed(self, kind: str, zeros: Any = (), part: slice = slice(None)) -> dict[Key, float]:
        return dict.fromkeys(zeros, 0.0) | {
            labels: float(own[part].sum()) for labels, own in self._totals[kind].items()
        }

    def _requests(self) -> Iterator[Metric]:
        routes = [(f"/models/{{name}}/{action}", name) for action in _USUAL_ACTIONS for name in self._live]
        routes += [
            (f"/{action}", name)
            for action in _USUAL_ACTIONS
            for name in self._live.keys() & {self._service.settings.default_model}
        ]
        requests = self._summed(
            "requests",
            ((route, "POST", status, name) for (route, name), status in product(routes, _USUAL_STATUSES)),
            slice(-1),
        )
        yield _family(Counter, "requests", "Requests.", ["route", "method", "status", "model"], requests)
        failed = Tally(dict.fromkeys(product(["", *self._live], ("4xx", "5xx")), 0))
        for (_, _, status, model), count in requests.items():
            if status >= "400":
                failed[model, f"{status[0]}xx"] += int(count)
        yield _family(
            Counter,
            "failed_requests",
            "Requests that were refused or failed, on any route.",
            ["model", "status"],
            failed,
        )
        by_route: dict[Key, Array] = {}
        for (route, method, _, model), numbers in self._totals["requests"].items():
            by_route[route, method, model] = numbers + by_route.get((route, method, model), 0.0)
        yield _histogram("request_duration_seconds", "Time to answer.", ["route", "method", "model"], SECONDS, by_route)

    def _scores(self) -> Iterator[Metric]:
        versions = [
            (name, own.version_text) for name, live in self._live.items() for own in (live, live.challenger) if own
        ]
        scores = dict.fromkeys(versions, np.zeros(len(SCORES) + 3)) | self._totals["scores"]
        yield _histogram("score", "The probabilities that were given.", _BY_VERSION, SCORES, scores)
        yield _family(Counter, "rows", "Rows scored.", _BY_VERSION, self._summed("scores", versions, slice(-2)))
        positives = self._summed("scores", versions, slice(-1, None))
        yield _family(Counter, "positive_rows", "Rows above the threshold.", _BY_VERSION, positives)
        inputs, models = (
            {name: live.model.inputs for name, live in self._live.items()},
            [(name,) for name in self._live],
        )
        texts, numbers = (
            [(name, column) for name, own in inputs.items() for column in getattr(own, kind)]
            for kind in ("texts", "numbers")
        )
        for name, about, labels, kind, zeros in (
            ("unseen_levels", "Cells with a level that training did not see.", _BY_FEATURE, "unseen", texts),
            ("out_of_range", "Cells outside the training range.", _BY_FEATURE, "out_of_range", numbers),
            (
                "challenger_failed_rows",
                "Rows that a challenger could not score.",
                ["model"],
                "challenger_failed",
                models,
            ),
            ("journal_rows", "Rows written to the journal.", ["model"], "journal_rows", models),
            ("journal_dropped_rows", "Rows that the journal had no room for.", ["model"], "journal_dropped", models),
            ("journal_failures", "Writes to the journal that failed.", [], "journal_failures", [()]),
            (
                "jobs_finished",
                "Training jobs that ended.",
                ["status"],
                "jobs_finished",
                [("succeeded",), ("failed",), ("cancelled",)],
            ),
        ):
            yield _family(Counter, name, about, labels, self._summed(kind, zeros))

    def _traffic(self) -> Iterator[Metric]:
        readable: dict[str, Watched] = {}
        for name, live in self._live.items():
            with suppress(StoreError):
                _, readable[name] = live.counts, live
        found = dict(zip(readable, self._service.watch.traffic(list(readable.values())), strict=True))
        nulls = {(name, own["feature"]): own["null_share"] for name, seen in found.items() for own in seen["features"]}
        drifts = {name: seen["drift"] for name, seen in found.items() if seen["drift"]}
        psi = {(name, own["feature"]): own["psi"] for name, drift in drifts.items() for own in drift["features"]}
        drifted = {(name, feature): feature in drifts[name]["drifted"] for name, feature in psi}
        yield _family(
            Gauge,
            "traffic_rows",
            "Rows in the window.",
            ["model"],
            {(name,): own["rows"] for name, own in found.items()},
        )
        yield _family(Gauge, "null_share", "The share of recent rows with a null.", _BY_FEATURE, nulls)
        yield _family(Gauge, "drift_psi", "The stability index of recent rows.", _BY_FEATURE, psi)
        yield _family(Gauge, "drifted", "Whether the shift is sizeable and beyond chance.", _BY_FEATURE, drifted)
        scores = {(name,): drift["score"]["psi"] for name, drift in drifts.items()}
        yield _family(Gauge, "score_drift_psi", "The stability index of recent scores.", ["model"], scores)

    def _state(self) -> Iterator[Metric]:
        catalog, live = self._service.catalog, {(name,): own for name, own in self._live.items()}
        damaged = dict.fromkeys(live, 0) | {(name,): 1 for name in catalog.faults}
        challengers = {name: own.challenger.version for name, own in live.items() if own.challenger}
        yield _family(Gauge, "jobs", "Training jobs in hand.", ["status"], self._summed("jobs"))
        yield _family(
            Gauge, "live_version", "The live version.", ["model"], {name: own.version for name, own in live.items()}
        )
        yield _family(Gauge, "challenger_version", "The challenger.", ["model"], challengers)
        yield _family(
            Gauge,
            "threshold",
            "The live threshold.",
            ["model"],
            {name: own.model.threshold for name, own in live.items()},
        )
        yield _family(Gauge, "model_damaged", "A record cannot be read.", ["model"], damaged)
        is_whole = (named := self._service.access.named) is None or named.fault is None
        yield _family(Gauge, "tokens_file_up", "Whether any tokens file can be read.", [], {(): is_whole})
        is_up = catalog.store_up and not self._service.store.log.has_vanished
        yield _family(Gauge, "store_up", "Whether the store answers.", [], {(): is_up})
