"""The options of reading, training and evaluating: one definition for HTTP, the command line and Python."""

import csv
import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic.json_schema import WithJsonSchema

from logitd.errors import InvalidInputError, InvalidOptionError, quoted, suggestion

MOST_ROWS_FOR_CV = 100_000
"""Above this, validation=auto is a holdout."""
_MOST_SKIPPED_LINES = 100_000
_CALL_ARGUMENT = re.compile(r"[^(]*\)|[^(]*$")
_POLICIES = "a number from 0 to 1, f1, youden, recall:0.9, precision:0.9 or cost:5"


def split_names(value: Any) -> Any:
    """Split a comma-separated list, in which a name that holds a comma is put in double quotes."""
    if isinstance(value, Mapping):
        return [f"{column}:{level}" for column, level in value.items()]
    if type(value) is int:
        return [value]
    if not isinstance(value, str):
        return value.tolist() if hasattr(value, "tolist") else value
    try:
        return [name.strip() for name in next(csv.reader([value], skipinitialspace=True), [])]
    except csv.Error as error:
        raise ValueError("it must be a comma-separated list") from error


def _plain(value: Any) -> Any:
    return value.item() if type(value).__module__ == "numpy" else value


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def probability(value: Any) -> float:
    """Read a threshold that must be a number."""
    if not 0 <= (number := _number(value)) <= 1:
        raise ValueError("it must be a number from 0 to 1")
    return number


def _penalty(value: Any) -> float | str:
    if value != "auto" and not 0 <= _number(value) <= 1e100:
        raise ValueError("it must be auto or a number from 0 up")
    return "auto" if value == "auto" else _number(value)


def _threshold(value: Any) -> float | str:
    if 0 <= _number(value) <= 1:
        return _number(value)
    name, _, argument = str(value).strip().lower().partition(":")
    highest = {"recall": 1.0, "precision": 1.0, "cost": 1e100}.get(name, 0.0)
    if (name in ("f1", "youden") and not argument) or 0 < _number(argument) <= highest:
        return f"{name}:{argument.strip()}" if argument else name
    raise ValueError(f"it must be {_POLICIES}")


def _no_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _spelt_out(value: Any) -> Any:
    names = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "colon": ":", "space": " "}
    return names.get(str(value), value)


def _entries(value: Any) -> Any:
    """Split a list of numbers, which may come in pieces that are lists themselves."""
    if not isinstance(parts := split_names(value), list | tuple):
        return parts
    return [own for part in parts for own in (split_names(part) if isinstance(part, str) else [part])]


def _lines(value: Any) -> Any:
    if not isinstance(entries := _entries(value), list):
        return entries
    lines: list[Any] = []
    for entry in entries:
        if ends := re.fullmatch(r"(\d{1,18}) ?[-–] ?(\d{1,18})", str(entry)):
            if not 0 <= int(ends[2]) - int(ends[1]) < _MOST_SKIPPED_LINES - len(lines):
                raise ValueError(f"a range must go upwards, as 2-5 does, over at most {_MOST_SKIPPED_LINES:,} lines")
            lines += range(int(ends[1]), int(ends[2]) + 1)
        else:
            lines.append(entry)
    return lines


def _spellings(value: Any) -> Any:
    entries = split_names(value)
    return [str(entry) for entry in (entries if isinstance(entries, list | tuple) else [entries])]


def _terms(value: Any) -> Any:
    """The commas in `bin(age,25,40)` part no terms."""
    entries = split_names(str(value) if type(value) is int else value)
    if not (isinstance(entries, list | tuple) and all(isinstance(entry, str) for entry in entries)):
        return entries
    terms: list[str] = []
    for entry in entries:
        if terms and _CALL_ARGUMENT.match(entry) and terms[-1].rfind("(") > terms[-1].rfind(")"):
            terms[-1] += f",{entry}"
        else:
            terms.append(entry)
    return terms


def _points(value: Any) -> Any:
    entries = _entries(value)
    score, odds, doubling = (
        map(_number, entries) if isinstance(entries, list | tuple) and len(entries) == 3 else [0] * 3
    )
    if not (abs(score) <= 1e6 and 1e-9 <= odds <= 1e9 and 1 <= doubling <= 1e6):
        raise ValueError(
            "it must be a score, the odds against the event there, and the points that double them: 600,50,20"
        )
    return [score, odds, doubling]


def _mark(value: Any) -> Any:
    return {".": "point", ",": "comma"}.get(str(value), value)


Names = Annotated[list[str], BeforeValidator(split_names)]
FirstIndex = Annotated[int, BeforeValidator(_no_switch), Field(ge=0, le=1)]
Strength = Annotated[float | Literal["auto"], BeforeValidator(_penalty)]
Probability = Annotated[
    float, BeforeValidator(probability), WithJsonSchema({"type": "number", "minimum": 0, "maximum": 1})
]


class Options(BaseModel):
    """Named options. An unknown one is refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )
    cleared: ClassVar[frozenset[str]] = frozenset()
    """The options for which an empty value means the default."""
    takes_null: ClassVar[frozenset[str]] = frozenset()
    """The options for which None counts as given."""

    @model_validator(mode="wrap")
    @classmethod
    def _explained(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """Whoever validates them, None means the default and a mistake gets the same sentence."""
        if not isinstance(given, Mapping):
            raise InvalidOptionError('The options must be an object, as {"threshold": 0.3}.')
        fields = cls.model_fields
        values = {
            name: value
            for name, value in given.items()
            if value is not None or name not in fields or name in cls.takes_null
        }
        # An empty option takes its default, yet counts as given, and so clears an inherited one.
        empty = (name for name, value in values.items() if isinstance(value, str | list | tuple) and not len(value))
        try:
            return validate(values | {name: fields[name].default for name in empty if name in cls.cleared})
        except ValidationError as error:
            fault = error.errors()[0]
        name, why = str(fault["loc"][0]) if fault["loc"] else "", fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            raise InvalidInputError(f"There is no option {quoted(name)}; {suggestion(name, fields)}", "unknown_option")
        where = f"The option {name} is {quoted(given.get(name))}: " if name else "The options cannot be used as given: "
        raise InvalidOptionError(f"{where}{why[:1].lower()}{why[1:].rstrip('.')}.")

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check options as a user gave them."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise refusal(error.errors()[0]) from None

    @classmethod
    def parse_again(cls, given: Mapping[str, Any]) -> Self:
        """Check options that come with every request, and are mostly the last one's."""
        for value in given.values():
            if value.__hash__ is None:
                return cls.parse(given)
        parsed: Self = _remembered(cls, **given)
        return parsed


def refusal(fault: Mapping[str, Any]) -> InvalidInputError:
    """Give back the error that pydantic wrapped."""
    error = fault.get("ctx", {}).get("error")
    if isinstance(error, InvalidInputError):
        return error
    if fault["type"] == "value_error":
        return InvalidOptionError(f"The options cannot be used as given: {error}.")
    return InvalidOptionError(f"The value of {fault['loc'][-1]} is not valid: {fault['msg']}.")


@lru_cache(maxsize=64, typed=True)
def _remembered(kind: type[Options], /, **given: Any) -> Any:
    return kind.parse(given)


class ReadOptions(Options):
    """What settles a file that could be read in more than one way."""

    sheet: Annotated[str | None, BeforeValidator(str)] = None
    """A workbook's sheet, by name or counting from 1; by default the first."""
    encoding: str | None = None
    """A text file's encoding, if not UTF-8, UTF-16 or Windows-1252."""
    separator: Annotated[Literal[",", ";", "\t", "|", ":", " "] | None, BeforeValidator(_spelt_out)] = None
    """What parts a text file's cells: comma, semicolon, tab, pipe, colon or space."""
    decimal: Annotated[Literal["point", "comma"] | None, BeforeValidator(_mark)] = None
    """The decimal mark: point or comma."""
    missing: Annotated[list[str], BeforeValidator(_spellings), Field(max_length=100)] = []
    """More spellings of a gap, as in -999,n.a."""
    header: bool | None = None
    """Whether the first line is the header (true) or data (false)."""
    skip_lines: Annotated[list[Annotated[int, Field(ge=1, lt=2**62)]], BeforeValidator(_lines)] = []
    """Lines to drop, as an editor numbers them: a row of units or totals, or a range such as 2-5."""
    first_index: FirstIndex | None = None
    """What a LIBSVM file calls its first column: 0 or 1."""


VersionNumber = Annotated[int, BeforeValidator(_no_switch), Field(ge=1, lt=2**63)]


class VersionOptions(Options):
    """Which version of a model."""

    version: VersionNumber | None = None
    """The version, if not the live one."""


class DecisionOptions(Options):
    """How to judge rows."""

    threshold: Probability | None = None
    """A row is positive when its probability is above this; by default the model's."""
    strict: bool | None = None
    """true refuses unseen levels and numbers far out of range; false takes those, and any null."""
    on_error: Literal["fail", "null"] = "fail"
    """null gives a row that cannot be scored a null, and scores the others."""


class BatchOptions(DecisionOptions, ReadOptions):
    """The options of scoring with a model that is in hand."""


class ScoreOptions(BatchOptions, VersionOptions):
    """The options of scoring."""

    keep: Names = []
    """Columns to echo, or * for all."""
    key: str | None = None
    """The column that identifies a row in the journal."""

    @property
    def keeps_all(self) -> bool:
        """Whether every column is echoed."""
        return self.keep == ["*"]


class ProtocolOptions(DecisionOptions):
    """The options of scoring through another server's protocol."""

    predict_method: Literal["predict", "predict_proba"] | None = None
    """predict gives labels, and predict_proba both classes' probabilities."""
    first_index: FirstIndex | None = None
    """What a LIBSVM file calls its first column: 0 or 1."""
    key: str | None = None
    """The column that identifies a row in the journal."""


class ReportOptions(VersionOptions):
    """The options of reading a report."""

    format: Literal["json", "html"] = "json"
    """json, or html for a page that opens without a server."""


class ExportOptions(VersionOptions):
    """The options of exporting."""

    format: Literal["json", "onnx", "sql", "csv"] = "json"
    """json, onnx or sql; or csv for a scorecard's table or a wide model's terms."""
    dialect: Literal["postgres", "mysql", "bigquery", "snowflake", "tsql"] = "postgres"
    """The SQL to write: postgres, which SQLite and DuckDB also run, mysql, bigquery, snowflake or tsql."""


class NoteOptions(Options):
    """The option of every change to a model."""

    note: Annotated[str, Field(max_length=1000)] | None = None
    """Why the change is made, for the model's log."""


class RollbackOptions(NoteOptions):
    """The options of changing what is live."""

    expected_release: Annotated[int, BeforeValidator(_no_switch), Field(ge=0, lt=2**63)] | None = None
    """The number of the release that this is meant to replace; it is refused if another is live."""


class ChallengerOptions(Options):
    """A version to try beside the live one."""

    version: VersionNumber
    """The version."""
    share: Probability = 0.0
    """The share of one-row requests that it answers; 0 makes it a shadow."""


class ReleaseOptions(RollbackOptions, VersionOptions):
    """What to make live."""

    threshold: Probability | None = None
    """The threshold, if not the one that the version last had."""
    challenger: ChallengerOptions | None = None
    """A version to try beside the live one; null ends that."""

    takes_null = frozenset({"challenger"})

    @field_validator("challenger", mode="before")
    @classmethod
    def _with_a_version(cls, given: Any) -> Any:
        if given is not None and not (isinstance(given, Mapping) and "version" in given):
            raise ValueError('it must be null, or like {"version": 4, "share": 0.1}')
        return given

    @property
    def is_about_challenger(self) -> bool:
        """Whether this begins, changes or ends a challenge, and leaves the live version as it is."""
        return self.version is None and self.threshold is None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.is_about_challenger and "challenger" not in self.model_fields_set:
            raise ValueError("give version, threshold or both; or challenger")
        if self.challenger is not None and not self.is_about_challenger:
            raise ValueError("give challenger by itself, without version or threshold")
        return self


class LookupOptions(Options):
    """The options of looking in the journal."""

    key: Annotated[str, Field(min_length=1)]
    """The key that the rows were scored with."""


class PruneOptions(Options):
    """The options of pruning the journal."""

    older_than: float = Field(ge=0, le=1e5)
    """The age in days from which rows are deleted."""


class UploadOptions(NoteOptions):
    """The options of adding a finished model."""

    promote: bool | None = None
    """Whether the new version goes live; by default it does unless that would hurt callers."""


class ImportOptions(UploadOptions):
    """The options of importing from scikit-learn."""

    target: str | None = None
    """The outcome's name; by default the live version's, or else y."""
    feature_names: Names | None = None
    """Names for the estimator's input columns, in order."""


class DeleteOptions(NoteOptions):
    """The options of deleting a model."""

    confirm: str | None = None
    """The model's name, again."""


class TableOptions(ReadOptions):
    """Which columns of a table are not features."""

    target: str | None = None
    """The outcome's column."""
    feature_names: Names | None = None
    """Names for columns that have none."""
    weights: str | None = None
    """The column of weights."""
    weights_kind: Literal["frequency", "sampling"] = "frequency"
    """A frequency weight repeats its row; sampling weights give robust standard errors."""
    groups: str | None = None
    """The column whose equal values belong together, as one patient's rows do; intervals and folds allow for it."""

    successes: str | None = None
    """With trials, in place of target: the column that counts each row's events."""
    trials: str | None = None
    """The column that counts the cases that each row stands for."""
    time: str | None = None
    """A column of dates or numbers: quality is given for each period, and validation never trains on the future."""
    day_first: bool | None = None
    """Whether 03/04/2026 is in April (true) or in March (false), if the column does not tell."""
    by: Annotated[Names, Field(max_length=20)] = []
    """Columns for whose values quality is given apart."""

    cleared = frozenset(
        {"feature_names", "weights", "weights_kind", "groups", "successes", "trials", "time", "day_first", "by"}
    )

    @property
    def outcome(self) -> str | None:
        """The outcome's column, under either of its names."""
        return self.successes if self.target is None else self.target

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if self.successes is not None and self.target not in (None, self.successes):
            raise ValueError("successes takes the place of target, so give only one of them")
        return self


class EvaluateOptions(VersionOptions, TableOptions):
    """The options of evaluating."""

    threshold: Probability | None = None
    """The threshold to judge, if not the model's."""


class FitOptions(UploadOptions, TableOptions):
    """What training and recalibrating share."""

    prevalence: float | None = Field(None, gt=0, lt=1)
    """The true event rate of a downsampled table."""
    validation: Literal["auto", "cv", "holdout", "time", "bootstrap", "none"] = "auto"
    """Five folds, a holdout of 20%, by time, the bootstrap, or none; auto goes by time, or by the number of rows."""
    resamples: Annotated[int, BeforeValidator(_no_switch), Field(ge=10, le=10_000)] | None = None
    """How many the bootstrap draws; by default 200, or fewer of a large table or a learnt model."""
    threshold: Annotated[float | str, BeforeValidator(_threshold)] | None = None
    """A number, or a policy: f1, youden, recall:0.9, precision:0.9, cost:5."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of the folds."""

    @property
    def is_by_time(self) -> bool:
        """Whether rows may be predicted only from earlier ones."""
        return self.time is not None and self.validation not in ("cv", "holdout", "bootstrap")

    def for_training(self) -> "TrainOptions":
        """Give the options of training that these are, or hold."""
        if isinstance(self, TrainOptions):
            return self
        return TrainOptions.parse(
            {name: getattr(self, name) for name in self.model_fields_set & {*FitOptions.model_fields}}
        )


class RecalibrateOptions(VersionOptions, FitOptions):
    """The options of recalibrating."""

    slope: bool = False
    """Whether to fit a new slope as well as a new intercept."""


class TrainOptions(FitOptions):
    """The options of training."""

    positive: Annotated[bool | int | float | str | None, BeforeValidator(_plain)] = None
    """The class whose probability is predicted; needed unless it is 1, true or yes."""
    features: Names | None = None
    """The columns to use; by default all that are no identifier, date or free text."""
    ignore: Names = []
    """Columns not to use."""
    nullable: Names | None = None
    """The features for which scoring accepts a null; by default those with gaps."""
    categorical: Names = []
    """Numeric columns to treat as categories."""
    text: Names = []
    """Columns of free text, whose words and word pairs are used."""
    tags: Names = []
    """Columns that have a list of labels in each cell."""
    dates: Names = []
    """Columns of dates, whose weekday, month and hour are used."""
    case_sensitive: Names = []
    """Categories in which letter case matters."""
    reference: Names = []
    """Reference levels, as in race:1; by default each category's most frequent."""
    terms: Annotated[list[str], BeforeValidator(_terms), Field(max_length=5000)] = []
    """auto learns curves and pairs; or extra terms: age^2, log(income), smooth(age), bin(age), age:region, -age."""
    pairs: Annotated[int, BeforeValidator(_no_switch), Field(ge=0, le=1000)] | None = None
    """The most pairs that terms=auto may add; 0 keeps the model additive."""
    monotone: Names = []
    """The direction of a number's whole effect, as in debt:up,age:down."""
    per: Names = []
    """The step of a number's reported odds ratio, as in age:10; by default quartile to quartile."""
    scorecard: bool | None = None
    """Whether to bin every feature and scale to whole points."""
    points: Annotated[list[float], BeforeValidator(_points)] | None = None
    """A scorecard's scale; by default 600,50,20: 600 at odds of 50 to 1 against the event, 20 more to double them."""
    offset: str | None = None
    """A column that is added to the log-odds as it is; scoring needs it too."""
    l1: Strength = 0.0
    """The lasso penalty, or auto."""
    l2: Strength = 0.0
    """The ridge penalty, or auto."""
    standardize: bool = True
    """Whether penalties apply to coefficients per standard deviation."""
    method: Literal["mle", "firth", "fisher", "perceptron"] = "mle"
    """Maximum likelihood, Firth's method, the linear discriminant or the pocket perceptron."""
    solver: Literal["newton", "gradient_descent", "swarm"] = "newton"
    """The way to the maximum likelihood."""
    importance: bool = False
    """Whether to refit without each feature in turn."""
    marginal_effects: bool = False
    """Whether to work out each feature's average effect on the probability."""
    source: Literal["journal"] | None = None
    """journal trains on the rows that were scored and have an outcome, in place of a table."""
    fresh: bool = False
    """Whether to inherit no option from the live version."""

    @property
    def inherits_threshold(self) -> bool:
        """Whether the threshold is left to the live version."""
        return not self.fresh and "threshold" not in self.model_fields_set

    @property
    def is_intercept_only(self) -> bool:
        """Whether `terms` is just 1, as in R's y ~ 1."""
        return self.terms == ["1"]

    @property
    def is_scorecard(self) -> bool:
        """Giving `points` asks for a scorecard too."""
        return self.points is not None if self.scorecard is None else self.scorecard

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.method != "mle" and (self.l1 or self.l2 or self.solver != "newton"):
            raise ValueError(f"method={self.method} takes no l1, l2 or solver")
        return self


MEANINGS = ("decimal", "missing")
"""The options of reading that say what a cell means, and so are stored with a model."""
_NOT_INHERITED = {*ReadOptions.model_fields, "promote", "importance", "marginal_effects", "fresh", "source", "note"} - {
    *MEANINGS
}
RECIPE = tuple(name for name in TrainOptions.model_fields if name not in _NOT_INHERITED)
"""The options that shape a model or its validation."""
# An empty list of nullable features is no default: it says that there are none.
TrainOptions.cleared = frozenset(RECIPE) - {"target", "nullable"}


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


LIST_OPTIONS = {
    name for kind in (TrainOptions, ScoreOptions) for name, own in kind.model_fields.items() if _is_list(own.annotation)
}
"""The options that may be given in several pieces."""
