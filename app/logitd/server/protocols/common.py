"""What the protocols share: the way in to the scorer, the shapes of rows, and the parameters."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from logitd.errors import InvalidCellsError, InvalidInputError, Limit, quoted
from logitd.features.encoder import Findings
from logitd.options import ProtocolOptions, VersionOptions
from logitd.server.bodies import SMALL_BYTES
from logitd.server.call import Call, Headers, Reply, json_reply
from logitd.server.formats import warnings_header
from logitd.server.problems import Problem, problem_headers
from logitd.server.served import Served
from logitd.server.service import Service
from logitd.tables.json_text import is_json, parse_json
from logitd.tables.records import read_records
from logitd.tables.rows import Rows, Wanted
from logitd.tables.spelling import find_names
from logitd.tables.table import absent

_DEFAULTS = ProtocolOptions()


class Error(TypedDict):
    """What is wrong, where, and what to do."""

    error: str


def status_of(problem: Problem) -> int:
    """These protocols say 400 for bad input."""
    return 400 if problem["status"] == 422 else problem["status"]


def error_reply(problem: Problem) -> Reply:
    """Refuse as KServe, Triton and TensorFlow Serving do."""
    return json_reply({"error": problem["detail"]}, status_of(problem), problem_headers(problem))


async def served_at(service: Service, call: Call) -> Served:
    """Return the version that the path or the query names."""
    version = call.path.get("version") or call.query().get("version")
    return await service.served(call, version and VersionOptions.parse({"version": version}).version)


@dataclass(slots=True)
class Scores:
    """Scored rows."""

    served: Served
    probabilities: NDArray[Any]
    threshold: float
    method: str
    headers: Headers

    def labels(self) -> NDArray[Any]:
        """Return each row's label."""
        return self.served.model.labels(self.probabilities, self.threshold)

    def by_class(self) -> NDArray[Any]:
        """Return the probabilities of the negative class and of the positive."""
        return np.column_stack([1 - self.probabilities, self.probabilities])

    def predictions(self) -> NDArray[Any]:
        """Return what scikit-learn's method of that name would."""
        return self.by_class() if self.method == "predict_proba" else self.labels()


@dataclass(slots=True)
class Exchange:
    """One request to score."""

    service: Service
    call: Call
    served: Served
    body: bytes

    def json(self, data: bytes | None = None) -> Any:
        """Parse the body, or a part of it."""
        return parse_json(self.body if data is None else data, self.service.settings.max_json_depth)

    def score(self, rows: Rows, *parameters: Any) -> Scores:
        """Score. Of the query and each set of `parameters`, the later wins."""
        given = self.call.query()
        for own in parameters:
            if own is not None and not isinstance(own, dict):
                raise InvalidInputError("The parameters must be an object.")
            given |= own or {}
        known = {name: value for name, value in given.items() if _is_ours(name)} if given else None
        options = ProtocolOptions.parse(known) if known else _DEFAULTS
        served, findings = self.served, Findings(options.strict)
        threshold = served.model.threshold if options.threshold is None else options.threshold
        _, probabilities = served.score(rows, findings, threshold)
        headers = [served.header, *warnings_header(findings.notices)] if findings.notices else [served.header]
        return Scores(
            served, probabilities, threshold, options.predict_method or self.service.settings.predict_method, headers
        )


@lru_cache(maxsize=256)
def _is_ours(name: str) -> bool:
    """Parameters meant for the old server are ignored; one that is nearly ours is a slip, and is refused."""
    return bool(get_close_matches(name[:100].lower(), ProtocolOptions.model_fields, cutoff=0.85))


async def answer(respond: Callable[[Exchange], Reply], service: Service, call: Call) -> Reply:
    """Receive a body and let a protocol respond to it."""
    body = await service.bodies.read(call, service.score_limit)
    exchange = Exchange(service, call, await served_at(service, call), body)
    if len(body) <= SMALL_BYTES and is_json(body):
        return respond(exchange)
    return await service.off_loop(partial(_respond_inflated, respond, exchange))


def _respond_inflated(respond: Callable[[Exchange], Reply], exchange: Exchange) -> Reply:
    if exchange.call.header(b"content-encoding").lower() in ("gzip", "deflate"):
        exchange.body = _inflated(exchange.body, exchange.service.score_limit)
    return respond(exchange)


def _inflated(body: bytes, limit: Limit) -> bytes:
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)
    try:
        plain = inflater.decompress(body, limit.most + 1)
    except zlib.error as error:
        raise InvalidInputError(f"The body is not compressed as Content-Encoding says: {error}.") from None
    limit.check(len(plain))
    if not inflater.eof or inflater.unused_data:
        raise InvalidInputError("The compressed body is cut short, or has more after its end.")
    return plain


def rows_of(data: Any, wanted: Wanted) -> Rows:
    """Read rows, named or by position; one flat row; or an object of columns."""
    if isinstance(data, dict):
        return named_columns(data, wanted)
    if not isinstance(data, list | np.ndarray):
        raise InvalidInputError(f"The data must be an array of rows or an object of columns, not {quoted(data)}.")
    first = data[0] if isinstance(data, list) and data else ()
    if (
        type(first) is dict
        and first
        and type(next(iter(first.values()))) is list
        and all(type(row) is dict for row in data)
    ):
        # KServe spells a named row with a list for each value.
        data = [dict(zip(block, row, strict=True)) for block in data for row in _transposed(block)]
    elif not isinstance(first, list | dict | tuple):
        data = [[cell] for cell in data] if len(wanted.entries) == 1 else [data]
    return read_records(data, wanted)


def _transposed(columns: Mapping[str, Any]) -> list[list[Any]]:
    cells = [
        [own[0] if type(own) is list and len(own) == 1 else own for own in column] if type(column) is list else [column]
        for column in (own.tolist() if isinstance(own, np.ndarray) else own for own in columns.values())
    ]
    if len(set(map(len, cells))) > 1:
        raise InvalidInputError("The columns differ in length; give each a value for every row.")
    return list(map(list, zip(*cells, strict=True)))


def named_columns(columns: Mapping[str, Any], wanted: Wanted) -> Rows:
    """Read an object of columns."""
    return named_rows(list(columns), _transposed(columns), wanted)


def named_rows(names: Sequence[str], rows: Any, wanted: Wanted) -> Rows:
    """Read rows by position under a header of their own."""
    return read_records(rows, _under(tuple(names), wanted))


@lru_cache(maxsize=64)
def _under(names: tuple[str, ...], wanted: Wanted) -> Wanted:
    found = find_names(wanted.used, names)
    if lacking := [name for name, column in zip(wanted.used, found, strict=True) if column is None]:
        raise InvalidCellsError((absent(None, name, names) for name in lacking), "absent_feature")
    ours = dict(zip(found, wanted.used, strict=True))
    return Wanted(tuple(ours.get(column, name) for column, name in enumerate(names)), wanted.numbers, wanted.texts)
