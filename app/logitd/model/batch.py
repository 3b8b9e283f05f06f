"""The one way from any source of rows to scores, labels and warnings: HTTP, protocols, commands and Python take it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitd.arrays import Array
from logitd.errors import BadCell, InvalidCellsError, InvalidInputError, InvalidOptionError, counted, listed
from logitd.features.encoder import Findings
from logitd.features.levels import class_of
from logitd.options import DecisionOptions, ScoreOptions
from logitd.regression.design import Design
from logitd.tables.formats.json_text import Document
from logitd.tables.objects import model_rows
from logitd.tables.read import Reading, is_file, opened, read_data, read_pieces
from logitd.tables.records import Records
from logitd.tables.rows import Rows, Signature
from logitd.tables.spelling import MISSING_NUMBERS, Gaps, loose, require_names
from logitd.tables.table import Table
from logitd.warning import DataWarning, warning

if TYPE_CHECKING:
    from logitd.model.model import Model


class Decoded(NamedTuple):
    """Rows that have been read already, for this model or for one that takes all its columns."""

    rows: Rows
    inputs: Signature
    warnings: Sequence[DataWarning] = ()

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.rows.numbers)

    def select(self, signature: Signature, faults: list[BadCell] | None = None) -> Rows:
        """Pick out a model's columns."""
        if signature.used == self.inputs.used:
            return self.rows
        numbers, texts = (
            require_names(own, given, "challenger")
            for own, given in ((signature.numbers, self.inputs.numbers), (signature.texts, self.inputs.texts))
        )
        return self.rows._replace(numbers=self.rows.numbers[:, numbers], texts=[self.rows.texts[at] for at in texts])

    def blank(self, gaps: Gaps) -> None:
        """Their gaps are nulls already."""

    def line_of(self, row: int) -> None:
        """They come from no file."""


Source = Table | Records
_DEFAULTS = ScoreOptions.model_construct()


def score_options(given: Mapping[str, Any]) -> ScoreOptions:
    """Check a request's options."""
    return ScoreOptions.parse_again(given) if given else _DEFAULTS


class ScoredPiece(NamedTuple):
    """One piece. `read`, `rows` and `design` hold only the rows that could be scored."""

    read: Rows
    """Of the model's inputs."""
    rows: Rows
    design: Design
    probabilities: Array
    """NaN for a row that could not be scored."""


class Scores(NamedTuple):
    """All pieces."""

    probabilities: Array
    explanations: Array | None
    """A row for each, with the columns of `Explainer.columns`."""
    kept: dict[str, list[Any]]


class Batch:
    """Rows that one model scores under one set of options, in as many pieces as they come in."""

    __slots__ = ("_given", "_read_warnings", "admit", "errors", "findings", "height", "is_single", "model", "options")

    def __init__(self, model: "Model", given: Mapping[str, Any], admit: Callable[[int], None] | None = None) -> None:
        """`admit` is told of the rows so far before each piece is scored, and may refuse them."""
        self.model, self._given, self.admit = model, given, admit
        self.options = score_options(given)
        self.findings, self.height, self.is_single = Findings(), 0, False
        self.errors: list[BadCell] = []
        self._read_warnings: dict[str, DataWarning] = {}

    @property
    def threshold(self) -> float:
        """The threshold in force."""
        return self.model.threshold_under(self.options)

    def sources(self, data: Any, reading: Reading, *, json_wins: bool = False) -> Iterator[Source]:
        """Read a file piece by piece, or take rows that are in memory."""
        verbatim = reading.verbatim or bool(self.options.keep or self.options.key)
        reading = self.model.reading(replace(reading, options=self.options, verbatim=verbatim))
        if type(data).__name__ == "Series" and len(self.model.inputs.entries) == 1:
            data = [[cell] for cell in data.to_list()]
        if not is_file(data):
            yield Records(data) if isinstance(data, list | tuple) else self._source(read_data(data, reading), json_wins)
            return
        with opened(data) as file:
            for piece in read_pieces(file, reading):
                if isinstance(piece, Table) and not piece.has_header:
                    _allow_for_outcome(piece, self.model)
                yield self._source(piece, json_wins)

    def _source(self, piece: Table | Document, json_wins: bool) -> Source:
        return self.records(piece.content, json_wins=json_wins) if isinstance(piece, Document) else piece

    def records(self, content: Any, *, json_wins: bool) -> Records:
        """Take the rows of a JSON document, and any options beside them. A training document is taken too."""
        if type(content) is not dict:
            return Records(content)
        if "rows" in content or "X" in content:
            rows, names = Document(content).rows, content.get("feature_names")
            is_named = isinstance(names, list) and isinstance(rows, list | np.ndarray)
            ours = {name: content[name] for name in DecisionOptions.model_fields if name in content}
            content = {name: value for name, value in ours.items() if name != "threshold" or type(value) is not str}
            content["instances"] = [_named(names, row) for row in rows] if is_named else rows
        self.is_single = "features" in content
        if self.is_single == ("instances" in content):
            raise InvalidInputError(
                'The JSON must hold either "features" (one row) or "instances" (many); its keys are '
                f"{listed(list(content)) or 'none'}."
            )
        rows = [content.pop("features")] if self.is_single else content.pop("instances")
        if "version" in content:
            raise InvalidOptionError("The option version belongs in the query.")
        if content:
            first, second = (self._given, content) if json_wins else (content, self._given)
            later = {name: value for name, value in second.items() if value is not None or name not in first}
            self.options = ScoreOptions.parse_again({**first, **later})
        return Records(rows)

    def score(self, source: Source | Decoded) -> ScoredPiece:
        """Score the next piece."""
        model, first, findings = self.model, self.height, self.findings
        self.height += source.height
        if self.admit is not None:
            self.admit(self.height)
        for entry in source.warnings:
            self._read_warnings.setdefault(entry["code"], entry)
        findings.strict = self.options.strict
        if self.options.missing or model.record.missing:
            source.blank(Gaps(model.missing(self.options)))
        if model.record.decimal and isinstance(source, Table):
            source.usual_decimal = model.record.decimal
        try:
            if self.options.on_error == "null":
                return self._score_what_can_be(source, first)
            rows = model.schema.arranged(read := _select(model, source, None))
            design = model.encoder.encode(rows, findings)
            return ScoredPiece(read, rows, design, model.scorer.probabilities(design))
        except InvalidCellsError as error:
            error.add_lines(source.line_of)
            error.renumber(first.__add__)
            raise

    def _score_what_can_be(self, source: Source | Decoded, first: int) -> ScoredPiece:
        """Set the bad rows aside and try again. Reading, features, terms and overflow can each find some."""
        model, findings, faults = self.model, self.findings, list[BadCell]()
        read, findings.most_faults = _select(model, source, faults), None
        every = model.schema.arranged(read, faults)
        while True:
            failed = np.zeros(source.height, dtype=bool)
            failed[[fault.row for fault in faults if fault.row is not None]] = True
            good, before = np.flatnonzero(~failed), (dict(findings.cells), dict(findings.sentences))
            try:
                design = model.encoder.encode(rows := every.take(good), findings)
                probabilities = np.full(source.height, np.nan)
                probabilities[good] = model.scorer.probabilities(design)
                break
            except InvalidCellsError as error:
                faults += [replace(fault, row=int(good[fault.row])) for fault in error.found]
                findings.cells, findings.sentences = before
        for row, fault in sorted(((fault.row or 0, fault) for fault in faults), key=lambda pair: pair[0]):
            self.errors.append(BadCell(first + row, fault.column, fault.message, source.line_of(row)))
        return ScoredPiece(rows if every is read else read.take(good), rows, design, probabilities)

    def score_all(
        self,
        sources: Iterable[Source | Decoded],
        each: Callable[[Source | Decoded, ScoredPiece], None] | None = None,
        *,
        explain: bool = False,
    ) -> Scores:
        """Score every piece, show it to `each`, and keep what a reply needs."""
        probabilities, explanations, kept = [], [], dict[str, list[Any]]()
        for source in sources:
            scored = self.score(source)
            if each is not None:
                each(source, scored)
            probabilities.append(scored.probabilities)
            if explain:
                table = np.full((source.height, self.model.explainer.width), np.nan)
                table[~np.isnan(scored.probabilities)] = self.model.explainer.table(scored.design, self.threshold)
                explanations.append(table)
            if self.options.keep:
                assert not isinstance(source, Decoded)
                self._keep(source, kept)
        return Scores(_joined(probabilities), _joined(explanations) if explain else None, kept)

    def alone(self, probability: float) -> Scores:
        """Take the score of an only row, which was ordinary and so was scored without arrays."""
        self.height = 1
        return Scores(np.array([probability]), None, {})

    def _keep(self, source: Source, kept: dict[str, list[Any]]) -> None:
        if self.options.keeps_all:
            table = source.as_table() if isinstance(source, Records) else source
            columns = {name: table.cells(column) for column, name in enumerate(table.names)}
        else:
            columns = {name: source.column(name, self.model.inputs) for name in self.options.keep}
        # A piece of JSON Lines need not have the columns of the others.
        for name in kept | columns:
            cells = kept.get(name) or kept.setdefault(name, [None] * (self.height - source.height))
            cells += columns.get(name) or [None] * source.height

    def labels(self, probabilities: Array) -> NDArray[Any]:
        """Label scored rows. One that could not be scored gets None."""
        labels = self.model.labels.take(probabilities > self.threshold)
        if self.errors:
            labels = labels.astype(object)
            labels[np.isnan(probabilities)] = None
        return labels

    def reasons(self, first: int, rows: int) -> list[str | None]:
        """Say for each of so many rows why it has no score."""
        reasons: list[str | None] = [None] * rows
        for fault in takewhile(lambda fault: (fault.row or 0) >= first, reversed(self.errors)):
            reasons[(fault.row or 0) - first] = str(replace(fault, row=None))
        return reasons

    def warnings(self) -> list[DataWarning]:
        """Say what reading and encoding came across."""
        if not (self._read_warnings or self.findings.sentences or self.errors):
            return []
        found = [*self._read_warnings.values(), *self.findings.warnings()]
        if self.errors:
            rows = counted(len({fault.row for fault in self.errors}), "row")
            message = f"{rows} could not be scored. {InvalidCellsError(self.errors)}"
            found.append(warning("unscored_rows", message, filter(None, (fault.column for fault in self.errors))))
        return found


def _select(model: "Model", source: Source | Decoded, faults: list[BadCell] | None) -> Rows:
    return (
        model_rows(source, model.inputs, faults) if isinstance(source, Table) else source.select(model.inputs, faults)
    )


def _allow_for_outcome(table: Table, model: "Model") -> None:
    """A file without a header that the model was trained on has the same x1, x2, ..., and the outcome besides."""
    entries, target = model.inputs.entries, model.record.target
    outcome = table.names.index(target) if target in table.names else len(table.names) - 1
    if set(entries) <= set(table.names) - {table.names[outcome]}:
        values = (value for value in table.totals(outcome) if loose(value or "") not in MISSING_NUMBERS)
        table.has_header = all(class_of(value or "", model.classes) is not None for value in values)


def _named(names: Any, row: Any) -> Any:
    return dict(zip(map(str, names), row, strict=False)) if isinstance(row, list | np.ndarray) else row


def _joined(pieces: list[Array]) -> Array:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
