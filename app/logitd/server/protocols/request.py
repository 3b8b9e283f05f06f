"""One request to score, in any protocol: its body, its parameters and its scores."""

import secrets
import time
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache, partial
from itertools import compress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from logitd.errors import InvalidInputError, Limit, TooLargeError
from logitd.model.batch import Batch, Decoded, ScoredPiece, Scores, Source, score_options
from logitd.model.model import Model
from logitd.monitoring.observations import Observation, Rules, Watched, key_of, keys_of, rescored
from logitd.options import ProtocolOptions, ScoreOptions
from logitd.server.http.messages import JSON, Call, Reply, bytes_of, encode, version_header
from logitd.server.http.negotiation import warnings_header
from logitd.server.process.metrics import Metrics, scores_key
from logitd.server.protocols.layouts import without_b64
from logitd.server.watch import HeavyRequest, Watch
from logitd.settings import Settings
from logitd.tables.formats.json_text import parse_json
from logitd.tables.read import Reading
from logitd.tables.records import Records

_MOST_PARAMETERS = 100
_PIECE_BYTES = 2**24
# About 10 ms of work each.
_LIGHT_ROWS, _LIGHT_CELLS, _LIGHT_EXPLAINED_CELLS = 25_000, 500_000, 30_000
_LIGHT_B64_BYTES = _LIGHT_TEXT_BYTES = 2**17
_BYTES_PER_EXPLAINED_CELL = 4


class HeavyError(Exception):
    """The request would hold up others or could exhaust memory, so a child process has to score it."""


class Served(Watched):
    """A version in service."""

    def __init__(self, name: str, version: int, model: Model, *, is_in_use: bool = True) -> None:
        """`is_in_use` is true for the live version and the challenger, and false for one that is only looked at."""
        super().__init__(name, version, model)
        self.version_text, self.usual_rules = str(version), Rules(self, None, None, is_in_use)
        self.scores_key = scores_key(name, version)
        self.header, self.key = version_header(version), secrets.token_hex(8)
        self.most_light_rows = min(_LIGHT_CELLS // (model.schema.width + len(model.schema.categories) + 1), _LIGHT_ROWS)
        self.cuts_text = bool(model.schema.signature.bags or model.schema.dates)
        self.can_explain_at_once = False
        """Whether explaining needs nothing more from the store."""


@dataclass(slots=True)
class ScoringRequest:
    """A request whose body has arrived."""

    call: Call
    served: Served
    body: bytes | IO[bytes]
    settings: Settings
    metrics: Metrics
    in_server: bool
    """Whether this runs on the server's event loop, where only light work may be done."""
    watch: Watch | HeavyRequest
    """What takes the rows that were scored, in the server or in a child."""
    explains: bool = False
    _held: Observation | None = None

    def leave_to_child(self) -> None:
        """Stop here, unless this is the child."""
        if self.in_server:
            raise HeavyError

    def content(self) -> bytes:
        """Return the body, inflated if its header says that it is compressed."""
        content = bytes_of(self.body)
        if self.call.headers.get(b"content-encoding", b"").lower() not in (b"gzip", b"deflate"):
            return content
        self.leave_to_child()
        return _inflated(content, self.settings.limit("max_score_bytes"))

    def json(self, data: bytes) -> Any:
        """Parse the body, or a part of it."""
        return parse_json(data, self.settings.max_json_depth)

    def json_with_b64(self, data: bytes) -> Any:
        """Parse a body whose text may be in base64."""
        if data.find(b'"b64"') < 0:
            return self.json(data)
        if len(data) > _LIGHT_B64_BYTES:
            self.leave_to_child()
        return without_b64(self.json(data))

    def reading(self, batch: Batch, *, every_row: bool = False) -> Reading:
        """Say how to read the body as a file."""
        depth, limit = self.settings.max_json_depth, self.settings.limit("max_score_bytes")
        return Reading(batch.options, depth, limit, piece_bytes=_PIECE_BYTES, every_row=every_row)

    def batch(self, options: Mapping[str, Any]) -> Batch:
        """Begin to score."""
        return Batch(self.served.model, options, self._admit)

    def _admit(self, rows: int) -> None:
        if rows > self.served.most_light_rows or self._held is not None:
            self.leave_to_child()
        if self.served.cuts_text and not (isinstance(self.body, bytes) and len(self.body) <= _LIGHT_TEXT_BYTES):
            self.leave_to_child()
        if not self.explains:
            return
        if (cells := rows * self.served.model.explainer.width) > _LIGHT_EXPLAINED_CELLS:
            self.leave_to_child()
        most = self.settings.max_score_bytes // _BYTES_PER_EXPLAINED_CELL
        if cells > most and rows > self.served.most_light_rows:
            raise TooLargeError(
                f"The explanations would hold over {most:,} numbers, a quarter of the limit LOGITD_MAX_SCORE_BYTES; "
                "send fewer rows at a time."
            )

    def score(self, batch: Batch, sources: Iterable[Source | Decoded]) -> Scores:
        """Score, and count what was scored. From then on, `served` is the version that answers."""
        scores = self._observed(batch, batch.score_all(sources, partial(self._note, batch), explain=self.explains))
        self.metrics.scored(self.served.scores_key, batch, scores.probabilities)
        return scores

    def score_if_alone(self, source: Records, options: ScoreOptions) -> float | None:
        """Try `score_alone`, if the source has one row and the body is small."""
        is_light = isinstance(self.body, bytes) and len(self.body) <= _LIGHT_TEXT_BYTES and not self.explains
        return self.score_alone(source.rows[0], options, source) if is_light and len(source.rows) == 1 else None

    def score_alone(self, row: Any, options: ScoreOptions, source: Records | None = None) -> float | None:
        """Score and count a request's only row. Give None unless it is ordinary and sure to be the live version's."""
        live, watch = self.served, self.watch
        if live.share or not isinstance(watch, Watch):
            return None
        if (scored := live.model.score_row(row, options, source.header if source else None)) is None:
            return None
        if (column := options.key) is None and not watch.wants(live):
            watch.rows[live] += 1
        else:
            key = None if column is None else key_of(self._key_cell(row, column, source), column)
            watch.add_row(self._rules(options), scored, key, self.call.id, len(bytes_of(self.body)))
        self.metrics.scored_row(live.scores_key, scored[0], live.model.threshold_under(options))
        return scored[0]

    def _key_cell(self, row: Any, column: str, source: Records | None) -> Any:
        if type(row) is dict and column in row:
            return row[column]
        return (source or Records([row])).column(column, self.served.model.inputs, "key")[0]

    def _rules(self, options: ScoreOptions) -> Rules:
        live = self.served
        if options.strict is None and options.threshold is None and not self.explains:
            return live.usual_rules
        return Rules(live, options.strict, options.threshold, live.usual_rules.is_decision and not self.explains)

    def _observed(self, batch: Batch, scores: Scores) -> Scores:
        """Hand over the last piece. If it is a lone row that falls to the challenger, return that one's score."""
        if (held := self._held) is None:
            return scores
        live, rules = self.served, self._rules(batch.options)
        may_differ = live.share and batch.height == 1 and not self.explains and self.call.version() is None
        if may_differ and live.is_challenged(held.keys[0] if held.keys else None):
            scores, held = self._by_challenger(batch, scores, held)
        self.watch.add(rules, held, len(self.body) if isinstance(self.body, bytes) else 0)
        return scores

    def _note(self, batch: Batch, source: Source | Decoded, scored: ScoredPiece) -> None:
        """Hold a piece back until the next comes, since a lone row may yet be the challenger's."""
        probabilities, keys = scored.probabilities, None
        if (column := batch.options.key) is not None:
            assert not isinstance(source, Decoded)
            keys = keys_of(source.column(column, batch.model.inputs, "key"), column)
        if batch.errors:
            good = ~np.isnan(probabilities)
            probabilities, keys = probabilities[good], keys and list(compress(keys, good))
        if len(probabilities):
            if self._held is not None:
                self.watch.add(self._rules(batch.options), self._held, 0)
            self._held = Observation(scored.read, probabilities, keys, [self.call.id], [time.time()], False)

    def _by_challenger(self, batch: Batch, scores: Scores, held: Observation) -> tuple[Scores, Observation]:
        """Answer with the challenger, unless it cannot score the row."""
        challenger = self.served.challenger
        assert challenger is not None
        scored, own = rescored(challenger.model, Decoded(held.read, batch.model.inputs), batch.options.strict)
        if own.errors:
            return scores, held
        self.served, batch.model, batch.findings = challenger, challenger.model, own.findings
        return scores._replace(probabilities=scored.probabilities), held._replace(is_challengers=True)


class Prediction:
    """Scores as other servers' protocols give them."""

    __slots__ = ("_batch", "_given", "_request", "headers", "method", "options", "probabilities")

    def __init__(self, request: ScoringRequest, *parameters: Any) -> None:
        """Of the query and each set of parameters, the later wins."""
        given = request.call.query()
        for own in parameters:
            if own is not None:
                given |= as_parameters(own)
        if known := given and {name: value for name, value in given.items() if _is_ours(name[:100])}:
            ProtocolOptions.parse_again(known)
        self.method = known.pop("predict_method", None) or request.settings.predict_method
        self._request, self._given, self.options = request, known, score_options(known)
        self._batch: Batch | None = None

    @property
    def batch(self) -> Batch:
        """The rows' batch, which one ordinary row does without."""
        self._batch = self._batch or self._request.batch(self._given)
        return self._batch

    @property
    def model(self) -> Model:
        """The model that answers."""
        return self._request.served.model

    def score_records(self, source: Records) -> None:
        """Score rows that came as JSON."""
        if (probability := self._request.score_if_alone(source, self.options)) is None:
            self.score([source])
        else:
            self.probabilities, self.headers = np.array([probability]), [self._request.served.header]

    def score(self, sources: Iterable[Source]) -> None:
        """Score any rows."""
        self.probabilities = self._request.score(self.batch, sources).probabilities
        if not self.batch.height:
            raise InvalidInputError("The request has no rows.", "empty_table")
        self.headers = [self._request.served.header, *warnings_header(self.batch.warnings())]

    def labels(self) -> NDArray[Any]:
        """Label the rows."""
        if self._batch is not None:
            return self._batch.labels(self.probabilities)
        model = self.model
        return model.labels[1:] if self.probabilities.item() > model.threshold_under(self.options) else model.labels[:1]

    def positive_place(self) -> int:
        """Return the positive class's index. Callers expect scikit-learn's order, in which the labels are sorted."""
        negative, positive = self.model.classes
        return int(isinstance(negative, str) != isinstance(positive, str) or negative < positive)  # type: ignore[operator]

    def by_class(self) -> NDArray[Any]:
        """Return both classes' probabilities."""
        place, both = self.positive_place(), np.empty((len(self.probabilities), 2))
        both[:, place], both[:, 1 - place] = self.probabilities, 1 - self.probabilities
        return both

    def predictions(self) -> NDArray[Any]:
        """Return what scikit-learn's method of that name would."""
        return self.by_class() if self.method == "predict_proba" else self.labels()

    def reply(self, *keys: str) -> Reply:
        """Answer with the predictions under some keys."""
        content: dict[str, Any] = dict.fromkeys(keys, self.predictions())
        if self._batch is not None and self._batch.errors:
            content["errors"] = self._batch.errors
        return Reply(200, encode(content), [JSON, *self.headers])


def as_parameters(given: Any) -> dict[str, Any]:
    """Check a request's or a tensor's parameters."""
    if given is None:
        return {}
    if type(given) is not dict or len(given) > _MOST_PARAMETERS:
        raise InvalidInputError(f"The parameters must be an object of at most {_MOST_PARAMETERS} keys.")
    return given


@lru_cache(maxsize=256)
def _is_ours(name: str) -> bool:
    """Parameters meant for the old server are ignored; one that is nearly ours is a slip, and is refused."""
    return bool(get_close_matches(name.lower(), ProtocolOptions.model_fields, cutoff=0.85))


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
