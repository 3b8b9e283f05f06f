"""A first verdict on each column, by its name and type, for training and `inspect` alike."""

from collections import Counter
from dataclasses import replace
from typing import Any

from logitd.errors import InvalidCellsError, InvalidInputError, InvalidOptionError, listed, no_rows, quoted
from logitd.features import screening
from logitd.features.kinds import UnusedFeature
from logitd.options import TrainOptions
from logitd.settings import Settings
from logitd.tables.spelling import require_names
from logitd.tables.table import Survey, default_names
from logitd.training.examples import Plan

_SMALL_TABLE = 500
_KINDS = {"text": "text", "tags": "tags", "dates": "date"}


def columns_set_aside(table: Survey, options: TrainOptions, settings: Settings) -> list[int]:
    """Refuse a table that is empty or far too wide, and return the columns that options keep from being the outcome."""
    if not (table.height and table.names):
        raise no_rows()
    if len(table.names) > 2 * settings.max_coefficients and options.features is None:
        settings.check_coefficients(len(table.names))
    return [*_roles(table, options).values(), *require_names(options.ignore, table.names, "ignore")]


def _roles(table: Survey, options: TrainOptions) -> dict[str, int]:
    if options.weights_kind == "sampling" and options.weights is None:
        raise InvalidOptionError("weights_kind needs weights, the name of their column.")
    named = {role: getattr(options, role) for role in ("weights", "groups", "trials", "time", "offset")}
    return {role: require_names([name], table.names, role)[0] for role, name in named.items() if name is not None}


def plan_without_features(table: Survey, options: TrainOptions) -> Plan:
    """Find the columns that options give another role."""
    roles, segments = _roles(table, options), require_names(options.by, table.names, "by")
    return Plan(
        names=list(table.names),
        weights=roles.get("weights"),
        sampled=options.weights_kind == "sampling",
        groups=roles.get("groups"),
        entries=[],
        numbers=[],
        texts=[],
        unused=[],
        insisted=frozenset(),
        offset=roles.get("offset"),
        time=roles.get("time"),
        segments=list(dict.fromkeys(segments)),
    )


def make_plan(table: Survey, options: TrainOptions, target: int | None, faults: dict[str, str] | None = None) -> Plan:
    """Decide from the options and the columns' names and types. A column's fault goes to any `faults`."""

    def find(option: str) -> list[int]:
        return require_names(names, table.names, option) if (names := getattr(options, option)) else []

    roles = _roles(table, options) | ({} if target is None else {"target": target})
    offset, time, categorical = roles.get("offset"), roles.pop("time", None), find("categorical")
    chosen = [] if options.is_intercept_only else find("features")
    _check_roles(table, [*roles.items(), *(("features", column) for column in chosen if column != offset)])
    kinds: dict[int, Any] = {at: kind for option, kind in _KINDS.items() for at in find(option)}
    _check_roles(
        table,
        [
            *roles.items(),
            *((option, at) for option in (*_KINDS, "categorical") for at in dict.fromkeys(find(option)) if at in kinds),
        ],
    )
    excluded, insisted = {*roles.values(), *find("ignore")} - {offset}, {*chosen, *categorical, *kinds, offset} - {None}
    if time is not None and time not in {*chosen, *kinds} and table.kind(time, strict=False) != "date":
        excluded.add(time)  # a date keeps its place in a row, as it does without this option
    is_every = options.features is None and not options.is_intercept_only
    entries = [at for at in (range(len(table.names)) if is_every else chosen) if at not in excluded]
    entries += [at for at in (offset, *kinds) if at is not None and at not in entries and at not in excluded]
    if faults is None:
        _check_entries([table.names[column] for column in entries], options)
    verdicts: dict[int, str | UnusedFeature] = {}
    for column in entries:
        try:
            with table.naming_lines():
                named = "number" if column == offset else "category" if column in {*categorical, *kinds} else None
                verdicts[column] = named or _verdict(table, column, column in insisted)
        except InvalidCellsError as error:
            if faults is None:
                raise
            faults[table.names[column]] = str(error)
    # A lone 1, 2, 3, ... is a dose or a rank, if the table is small or the column was given as a bare array.
    is_large = table.height > _SMALL_TABLE and table.names[:1] != default_names(1)
    # So is one in a table of counts, where each value has a single row.
    if options.trials is None and (is_large or sum(isinstance(verdict, str) for verdict in verdicts.values()) > 1):
        for column, verdict in verdicts.items():
            if verdict == "number" and column not in insisted and screening.is_record_number(table, column):
                verdicts[column] = UnusedFeature(name=table.names[column], type="number", reason="identifier")
    return replace(
        plan_without_features(table, options),
        entries=entries,
        numbers=[column for column, verdict in verdicts.items() if verdict == "number"],
        texts=[column for column, verdict in verdicts.items() if verdict == "category"],
        unused=[verdict for verdict in verdicts.values() if isinstance(verdict, UnusedFeature)],
        insisted=frozenset(table.names[column] for column in entries if column in insisted),
        kinds={column: kind for column, kind in kinds.items() if column in verdicts},
        vector=next((column for column, verdict in verdicts.items() if verdict == "vector"), None),
    )


def _verdict(table: Survey, column: int, is_insisted: bool) -> str | UnusedFeature:
    """Return the type that a column is read as, or why it is not read."""
    name = table.names[column]
    if table.is_vector(column):
        return "vector"
    if not (is_insisted or table.is_flat(column)):
        return UnusedFeature(name=name, type="category", reason="unusable")
    if not is_insisted and screening.is_identifier(table, column):
        return UnusedFeature(name=name, type=table.kind(column, strict=False), reason="identifier")
    kind = table.kind(column)
    if is_insisted:
        return "category" if kind == "date" else kind
    is_date = kind == "date" or (kind == "number" and table.has_serial_dates(column))
    return UnusedFeature(name=name, type="date", reason="date") if is_date else kind


def _check_roles(table: Survey, roles: list[tuple[str, int]]) -> None:
    first: dict[int, str] = {}
    for role, column in roles:
        if column in first:
            raise InvalidOptionError(
                f"The column {quoted(table.names[column])} is given as {first[column]} and again as {role}; "
                "give it one role."
            )
        first[column] = role


def _check_entries(names: list[str], options: TrainOptions) -> None:
    if not (names or options.is_intercept_only or options.ignore or options.trials):
        message = "The table has no column to predict from, besides the outcome; terms=1 fits only an intercept."
        raise InvalidInputError(message, "no_features")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InvalidInputError(
            f"More than one column is named {listed(repeated)}; rename or remove all but one.", "repeated_names"
        )
