"""Finds the outcome's column, its two classes, and which of them is positive."""

from collections.abc import Collection

from logitd.errors import InvalidInputError, InvalidOptionError, listed, quoted
from logitd.evaluation.outcomes import Outcome, holds_proportions, lacking_trials
from logitd.features.learning import merge_spellings
from logitd.features.levels import by_value, class_of
from logitd.model.record import ModelRecord
from logitd.options import TrainOptions
from logitd.tables.spelling import MISSING_NUMBERS, find_names, is_numeral, level_text, loose, require_names
from logitd.tables.table import Label, Survey

_USUAL_NAMES = ("y", "target", "label", "class", "outcome")
_USUAL_PAIRS = (("0", "1"), ("-1", "1"), ("no", "yes"), ("f", "t"))


def find_outcome(table: Survey, options: TrainOptions, live: ModelRecord | None, taken: Collection[int]) -> Outcome:
    """Find the column and its classes."""
    if options.successes is not None and options.trials is None:
        raise lacking_trials()
    if options.trials is not None and options.outcome is None and live is None:
        raise InvalidOptionError("trials needs successes, the column that counts each row's events.")
    column = find_target(table, options.outcome, live, taken)
    if not table.has_header and options.outcome is None:
        table.names[column] = "y"
    name = table.names[column]
    if options.trials is not None:
        if options.positive is not None:
            raise InvalidOptionError("positive cannot be used with trials, since successes counts the events.")
        return Outcome(column, name, (0, 1), trials=require_names([options.trials], table.names, "trials")[0])
    if options.weights is not None and options.positive is None and holds_proportions(table, column):
        return Outcome(column, name, (0, 1), is_proportion=True)
    return Outcome(column, name, find_classes(table, column, options.positive, live))


def find_target(table: Survey, named: str | None, live: ModelRecord | None, taken: Collection[int]) -> int:
    """Return the outcome's column. `taken` are the columns that options have given another role."""
    if named is not None:
        return require_names([named], table.names, "target")[0]
    if live is not None and (found := find_names([live.target], table.names)[0]) is not None:
        return found
    *others, last = [column for column in range(len(table.names)) if column not in taken] or [0]
    if not table.has_header or loose(table.names[last]) in _USUAL_NAMES:
        return last
    candidates = [column for column in [*others, last] if two_values(table, column)]
    if candidates == [last]:
        return last
    names = listed([table.names[column] for column in candidates])
    raise InvalidInputError(
        f"Name the outcome with target; the columns with two values are {names}."
        if candidates
        else f"No column has exactly two values, as an outcome must; the columns are {listed(table.names)}.",
        "ambiguous_target",
    )


def two_values(table: Survey, column: int) -> list[str]:
    """Return a column's values if it has exactly two, and else none."""
    # Spellings can make more of two values, but not many more.
    values = _values(table, column) if table.is_flat(column) and 2 <= table.distinct(column) <= 20 else []
    return sorted(values) if len(values) == 2 else []


def _values(table: Survey, column: int) -> list[str]:
    values = list(merge_spellings(table.totals(column)).weights)
    present = [value for value in values if loose(value) not in MISSING_NUMBERS]
    if not present or not all(is_numeral(by_value(value)) for value in present):
        return values
    return list({by_value(value): value for value in reversed(present)}.values())


def find_classes(table: Survey, column: int, positive: Label | None, live: ModelRecord | None) -> tuple[Label, Label]:
    """Return the negative class and the positive one."""
    values, name = sorted(_values(table, column)), quoted(table.names[column])
    if len(values) != 2:
        advice = "" if len(values) < 2 else "; correct the odd ones, list them in missing, or name another with target"
        raise InvalidInputError(
            f"The outcome {name} must have exactly two values but has {len(values):,}: "
            f"{listed(values) or 'every cell is empty'}{advice}.",
            "not_binary",
        )
    labels = [table.label(column, value) for value in values]
    if values == ["f", "t"] and not isinstance(positive, str) and not (live and "t" in live.classes):
        labels = [False, True]
    elif (types := set(map(type, labels))) == {int, float}:
        labels = [float(label) for label in labels]
    elif len(types) > 1:
        labels = list(values)
    known = [class_of(value, live.classes) for value in values] if live else []
    if live and set(known) == {0, 1} and list(map(_key, labels)) == [_key(live.classes[at or 0]) for at in known]:
        # The same pair in another letter case is no change for callers.
        labels = [live.classes[at or 0] for at in known]
    if positive is not None:
        index = class_of(level_text(positive) or "", labels)
        if index is None:
            message = f"positive is {quoted(positive)}, but the outcome {name} holds {listed(labels)}."
            raise InvalidOptionError(message)
    elif (index := known.index(1) if set(known) == {0, 1} else _usual_positive(values)) is None:
        raise InvalidInputError(
            f"The outcome {name} holds {quoted(labels[0])} and {quoted(labels[1])}; say which one to predict with "
            "positive.",
            "ambiguous_positive",
        )
    return labels[1 - index], labels[index]


def _key(label: Label) -> tuple[type, Label]:
    return type(label), loose(label) if isinstance(label, str) else label


def _usual_positive(values: list[str]) -> int | None:
    keys = [by_value(value) for value in values]
    return next((keys.index(pair[1]) for pair in _USUAL_PAIRS if set(keys) == set(pair)), None)
