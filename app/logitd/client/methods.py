"""The calls that a client offers. Each takes `model=`, for a model other than the client's."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar
from urllib.parse import quote
from warnings import warn

import httpx
import numpy as np

from logitd.client.payloads import file_body, json_body, lacks_names, rows_body, table_body
from logitd.client.transport import Request
from logitd.options import EvaluateOptions, RecalibrateOptions, TableOptions, TrainOptions
from logitd.tables.table import default_names

Result = TypeVar("Result")


def _picking(key: str, convert: Callable[[Any], Any]) -> Callable[[httpx.Response], Any]:
    def read(response: httpx.Response) -> Any:
        reply = response.json()
        for entry in reply.get("warnings", ()):
            warn(entry["message"], stacklevel=5)
        return convert(reply[key])

    return read


def _labels(labels: list[Any]) -> Any:
    return np.array(labels, dtype=object if None in labels or (labels and isinstance(labels[0], str)) else None)


class Calls(ABC, Generic[Result]):
    """Rows are one dict, a list of dicts or lists, an array, a frame, or a file's path or bytes."""

    model: str

    @abstractmethod
    def _run(self, request: Request) -> Result: ...

    def _path(self, model: str | None, rest: str = "") -> str:
        # A name of dots would otherwise climb the path.
        return f"/models/{quote(model or self.model, safe='').replace('.', '%2E')}{rest}"

    def predict_proba(self, rows: Any, *, model: str | None = None, **options: Any) -> Result:
        """Return an array of each row's probability of the positive class."""
        read = _picking("probabilities", partial(np.array, dtype=float))
        return self._run(Request("POST", self._path(model, "/predict_proba"), options, rows_body(rows), read=read))

    def classify(
        self, rows: Any, threshold: float | None = None, *, model: str | None = None, **options: Any
    ) -> Result:
        """Return an array of each row's label."""
        query, read = {"threshold": threshold, **options}, _picking("labels", _labels)
        return self._run(Request("POST", self._path(model, "/classify"), query, rows_body(rows), read=read))

    def score(self, rows: Any, *, model: str | None = None, **options: Any) -> Result:
        """Return the whole reply of `classify`: the version, the probabilities, the labels and any warnings."""
        return self._run(Request("POST", self._path(model, "/classify"), options, rows_body(rows)))

    def explain(self, rows: Any, *, model: str | None = None, **options: Any) -> Result:
        """Return a list of each row's explanation."""
        read = _picking("explanations", list)
        return self._run(Request("POST", self._path(model, "/explain"), options, rows_body(rows), read=read))

    def train(
        self, data: Any = None, y: Any = None, *, model: str | None = None, wait: bool = True, **options: Any
    ) -> Result:
        """Train a new version and return its report; or, without `wait`, its job."""
        body, query = (b"", options) if data is None else table_body(data, y, options, TrainOptions)
        headers = {} if wait else {"Prefer": "respond-async"}
        return self._run(
            Request("POST", self._path(model, "/train"), query, body, headers, repeatable=False, slow=True)
        )

    def recalibrate(self, data: Any, y: Any = None, *, model: str | None = None, **options: Any) -> Result:
        """Store a version with a new intercept, and with `slope=True` a new slope, and return its report."""
        return self._with_table("/recalibrate", RecalibrateOptions, data, y, model, options)

    def evaluate(self, data: Any, y: Any = None, *, model: str | None = None, **options: Any) -> Result:
        """Return quality and drift on a table."""
        return self._with_table("/evaluate", EvaluateOptions, data, y, model, options)

    def _with_table(
        self, route: str, kind: type[TableOptions], data: Any, y: Any, model: str | None, options: dict[str, Any]
    ) -> Result:
        """Send a table that has a model's features."""

        def request(given: dict[str, Any]) -> Request:
            body, query = table_body(data, y, given, kind)
            return Request("POST", self._path(model, route), query, body, repeatable=kind is EvaluateOptions, slow=True)

        def by_name(response: httpx.Response) -> Request:
            about = response.json()
            names = [feature["name"] for feature in about["features"]] if about["version"] else None
            if names and about["features"][0]["type"] == "vector":
                names = default_names(about["features"][0]["terms"])
            return request(
                {"target": about.get("target"), **options, "feature_names": names, "version": about["version"]}
            )

        if y is None or not lacks_names(data, options):
            return self._run(request(options))
        # Arrow needs names for the columns, and only the server knows them.
        return self._run(Request("GET", self._path(model), {"version": options.get("version")}, read=by_name))

    def job(self, job_id: str) -> Result:
        """Return a job's progress or result."""
        return self._run(Request("GET", f"/jobs/{quote(job_id, safe='')}"))

    def jobs(self) -> Result:
        """Return a list of the latest jobs."""
        return self._run(Request("GET", "/jobs", read=_picking("jobs", list)))

    def cancel(self, job_id: str) -> Result:
        """Cancel a job."""
        return self._run(Request("DELETE", f"/jobs/{quote(job_id, safe='')}"))

    def models(self) -> Result:
        """Return a list of every model."""
        return self._run(Request("GET", "/models", read=_picking("models", list)))

    def describe(self, version: int | None = None, *, model: str | None = None) -> Result:
        """Return a version's features, classes and threshold."""
        return self._run(Request("GET", self._path(model), {"version": version}))

    def report(self, version: int | None = None, *, model: str | None = None) -> Result:
        """Return a version's report."""
        return self._run(Request("GET", self._path(model, "/report"), {"version": version}))

    def versions(self, *, model: str | None = None) -> Result:
        """Return a list of the versions."""
        return self._run(Request("GET", self._path(model, "/versions"), read=_picking("versions", list)))

    def release(
        self,
        version: int | None = None,
        threshold: float | None = None,
        *,
        model: str | None = None,
        expected_release: int | None = None,
        note: str | None = None,
    ) -> Result:
        """Make a version live, or change the live threshold."""
        body = json_body({"version": version, "threshold": threshold, "note": note})
        return self._release(model, {"expected_release": expected_release}, body)

    def _release(self, model: str | None, query: dict[str, Any], body: Any) -> Result:
        # Sent again after a lost answer, one that expects a release would be refused for its own change.
        repeatable = query.get("expected_release") is None
        return self._run(Request("PUT", self._path(model, "/release"), query, body, repeatable=repeatable))

    def challenge(self, version: int | None, share: float = 0.0, *, model: str | None = None, **options: Any) -> Result:
        """Try a version beside the live one, on a share of the one-row requests; None ends that."""
        body = json_body({"challenger": None if version is None else {"version": version, "share": share}})
        return self._release(model, options, body)

    def traffic(self, version: int | None = None, *, model: str | None = None) -> Result:
        """Return the nulls, unseen levels and drift of recent requests."""
        return self._run(Request("GET", self._path(model, "/traffic"), {"version": version}))

    def predictions(self, key: Any, *, model: str | None = None) -> Result:
        """Return a list of what a key was answered."""
        return self._run(
            Request(
                "GET", self._path(model, "/predictions"), {"key": key}, read=_picking("predictions", list), slow=True
            )
        )

    def outcomes(self, table: Any, *, model: str | None = None, **options: Any) -> Result:
        """Send a table of `key` and `outcome`."""
        return self._run(Request("POST", self._path(model, "/outcomes"), options, rows_body(table), slow=True))

    def performance(self, *, model: str | None = None) -> Result:
        """Return the quality of the scores that were given."""
        return self._run(Request("GET", self._path(model, "/performance"), slow=True))

    def live_release(self, *, model: str | None = None) -> Result:
        """Return the live release: its number, version and threshold."""
        return self._run(Request("GET", self._path(model, "/release")))

    def rollback(
        self, *, model: str | None = None, expected_release: int | None = None, note: str | None = None
    ) -> Result:
        """Go back one release."""
        query = {"expected_release": expected_release, "note": note}
        return self._run(Request("POST", self._path(model, "/rollback"), query, repeatable=False))

    def export(
        self, format: str = "json", version: int | None = None, *, model: str | None = None, dialect: str | None = None
    ) -> Result:
        """Return the bytes of the model as `json`, `onnx` or `sql`, whose `dialect` is by default `postgres`."""
        query = {"format": format, "version": version, "dialect": dialect}
        return self._run(Request("GET", self._path(model, "/export"), query, read=lambda response: response.content))

    def upload(self, document: Any, *, model: str | None = None, **options: Any) -> Result:
        """Add an exported model or a bare θ as a new version, and return its report."""
        body = file_body(document) or json_body(document)
        return self._run(Request("POST", self._path(model, "/versions"), options, body, repeatable=False))
