"""One verdict on each column, for training and `inspect` alike: first by its name and type, then by its values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from logitd.errors import InvalidCellsError, InvalidInputError, InvalidOptionError, listed, no_rows, quoted, suggestion
from logitd.features import screening
from logitd.features.kinds import CategoryFeature, NumberFeature, UnusedFeature
from logitd.features.learning import Choices, learn_features, slot_of
from logitd.features.summary import Summary, summarise
from logitd.options import TrainOptions
from logitd.settings import Settings
from logitd.tables.rows import Signature
from logitd.tables.spelling import find_names, loose, require_names
from logitd.tables.table import Survey, default_names
from logitd.training.examples import Examples, Pieces, Plan, Tally, narrow
from logitd.training.recipe import Recipe
from logitd.training.shaping.wishes import Wishes, read_wishes

_SMALL_TABLE = 500
_FEW_ODD_CELLS = 0.1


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
    excluded, insisted = {*roles.values(), *find("ignore")} - {offset}, {*chosen, *categorical, offset} - {None}
    if time is not None and time not in chosen and table.kind(time, strict=False) != "date":
        excluded.add(time)  # a date keeps its place in a row, as it does without this option
    is_every = options.features is None and not options.is_intercept_only
    entries = [at for at in (range(len(table.names)) if is_every else chosen) if at not in excluded]
    entries += [] if offset is None or offset in entries else [offset]
    if faults is None:
        _check_entries([table.names[column] for column in entries], options)
    verdicts: dict[int, str | UnusedFeature] = {}
    for column in entries:
        try:
            with table.naming_lines():
                named = "number" if column == offset else "category" if column in categorical else None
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
    )


def _verdict(table: Survey, column: int, is_insisted: bool) -> str | UnusedFeature:
    """Return the type that a column is read as, or why it is not read."""
    name = table.names[column]
    if not (is_insisted or table.is_flat(column)):
        return UnusedFeature(name=name, type="category", reason="unusable")
    if not is_insisted and screening.is_identifier(table, column):
        return UnusedFeature(name=name, type=table.kind(column, strict=False), reason="identifier")
    if (kind := table.kind(column)) != "date":
        return kind
    return "category" if is_insisted else UnusedFeature(name=name, type="date", reason="date")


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


@dataclass(frozen=True, eq=False)
class Selection:
    """The features of a model, before anything is learnt about them that validation must learn afresh."""

    signature: Signature
    unused: list[UnusedFeature]
    wishes: Wishes
    choices: Choices
    nullable: set[str] | None
    table_order: dict[str, int]
    settings: Settings
    insisted: frozenset[str]
    offset: str | None


def summarise_examples(names: tuple[str, ...], examples: Examples) -> Summary:
    """Summarise rows, and refuse numbers that cannot be fitted."""
    summary = summarise(examples.rows, examples.weights)
    with examples.naming_rows():
        screening.check_magnitudes(examples.rows.numbers, names, summary.numbers)
    return summary


class Screening(NamedTuple):
    """What the values show."""

    choices: Choices
    summary: Summary
    unused: dict[str, UnusedFeature]


def screen(plan: Plan, data: Pieces[Examples], recipe: Recipe, settings: Settings, counts: Tally) -> Screening:
    """Find the columns that turn out to be constant or free text."""
    signature, options = plan.signature, recipe.options
    references = dict(_reference(text, signature) for text in options.reference)
    cased = _named(options.case_sensitive, signature.entries, "case_sensitive")
    choices = Choices(settings.max_levels, cased, references, float(counts.weights.sum() / counts.copies.sum()))
    summary = data.total(partial(summarise_examples, signature.numbers))
    unused = {feature.name: feature for feature in plan.unused}
    rows_per_weight = max(counts.copies.sum(), counts.rows) / counts.weights.sum()
    for name, totals in zip(signature.texts, summary.levels, strict=True):
        if name not in plan.insisted and screening.is_free_text(totals, rows_per_weight):
            unused[name] = UnusedFeature(name=name, type="category", reason="free_text")
            totals.clear()
            totals[None] = 1
    offset = None if plan.offset is None else plan.names[plan.offset]
    for name, feature in learn_features(signature, summary, choices).items():
        if name == offset:
            continue
        if screening.is_constant(feature):
            unused.setdefault(name, UnusedFeature(name=name, type=feature.type, reason="constant"))
        elif name not in plan.insisted and _stays_out(feature, recipe, counts):
            unused.setdefault(name, UnusedFeature(name=name, type=feature.type, reason="dropped"))
        elif isinstance(feature, CategoryFeature) and name in references and slot_of(feature, references[name]) is None:
            advice = suggestion(references[name], feature.slots)
            message = f"reference names {quoted(references[name])}, which is no level of {quoted(name)}; {advice}"
            raise InvalidOptionError(message)
    return Screening(choices, summary, unused)


def select(
    plan: Plan, data: Pieces[Examples], recipe: Recipe, settings: Settings, counts: Tally
) -> tuple[Selection, Pieces[Examples], Summary]:
    """Return the selection, and the rows and their summary narrowed to it."""
    signature, options = plan.signature, recipe.options
    nullable = None if options.nullable is None else _named(options.nullable, signature.entries, "nullable")
    choices, summary, unused = screen(plan, data, recipe, settings, counts)
    if unused and len(unused) == len(signature.entries):
        reason = screening.why_unused(unused[signature.entries[0]])
        raise InvalidInputError(f"No column is left to predict from. {reason}", "no_features")
    numbers, texts = (
        [i for i, name in enumerate(own) if name not in unused] for own in (signature.numbers, signature.texts)
    )
    signature = Signature(
        signature.entries, tuple(signature.numbers[i] for i in numbers), tuple(signature.texts[i] for i in texts)
    )
    offset = None if plan.offset is None else plan.names[plan.offset]
    wishes = read_wishes(options, replace(signature, numbers=tuple(own for own in signature.numbers if own != offset)))
    order = {plan.names[column]: column for column in plan.entries}
    selection = Selection(
        signature, list(unused.values()), wishes, choices, nullable, order, settings, plan.insisted, offset
    )
    return selection, data.map(partial(narrow, numbers, texts)), summary.narrowed(numbers, texts)


def _stays_out(feature: NumberFeature | CategoryFeature, recipe: Recipe, counts: Tally) -> bool:
    """Callers may omit a column that was constant. More rows, or a few odd cells, are no reason to break them."""
    if recipe.live is None or recipe.options.fresh:
        return False
    before = (
        old for old in recipe.live.record.features if old.used is False and loose(old.name) == loose(feature.name)
    )
    reason = next((old.reason for old in before), None)
    if reason != "constant":
        return reason == "dropped"
    if isinstance(feature, CategoryFeature):
        odd_share = 1 - max(feature.shares)
    else:
        low, high = feature.minimum or 0.0, feature.maximum or 0.0
        odd_share = min(feature.fill - low, high - feature.fill) / (high - low or 1.0)
    return bool(odd_share < _FEW_ODD_CELLS or counts.copies.sum() > recipe.live.details.report()["fit"].get("rows", 0))


def _named(names: Iterable[str], entries: Sequence[str], option: str) -> set[str]:
    return {entries[index] for index in require_names(names, entries, option)}


def _reference(text: str, signature: Signature) -> tuple[str, str]:
    # Both the name and the level may hold a colon.
    for at in (index for index, character in enumerate(text[:1000]) if character == ":"):
        if (found := find_names([text[:at]], signature.texts)[0]) is not None:
            return signature.texts[found], text[at + 1 :]
    raise InvalidOptionError(
        f"reference is {quoted(text)}, but it must be a category and its level, as in race:1; the categories are "
        f"{listed(signature.texts) or 'none, so name one with categorical'}."
    )
