"""The second verdict on each column, by its values: which features a model has, and which of them are sparse."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from logitd.errors import InvalidInputError, InvalidOptionError, listed, quoted, suggestion
from logitd.features import screening
from logitd.features.kinds import CategoryFeature, DatePart, NumberFeature, SparseFeature, UnusedFeature
from logitd.features.learning import Choices, learn_features, slot_of
from logitd.features.summary import Summary, summarise
from logitd.features.vocabulary import Vocabulary
from logitd.options import TrainOptions
from logitd.settings import Settings
from logitd.tables.rows import Signature
from logitd.tables.spelling import find_names, loose, require_names
from logitd.training.date_parts import with_date_parts
from logitd.training.examples import Examples, Pieces, Plan, Tally, narrow
from logitd.training.recipe import Recipe
from logitd.training.shaping.wishes import Wishes, read_wishes
from logitd.training.wide.terms import with_sparse_columns

_FEW_ODD_CELLS = 0.1
_FEW_LEVELS = 100
"""In a wide model, a category with more is a sparse feature."""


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
    dates: Mapping[str, DatePart]
    sparse: Sequence[SparseFeature]
    vocabulary: Vocabulary | None
    """Only for a wide model."""


def summarise_examples(names: tuple[str, ...], examples: Examples, uncounted: Collection[int] = ()) -> Summary:
    """Summarise rows, and refuse numbers that cannot be fitted."""
    summary = summarise(examples.rows, examples.weights, uncounted)
    with examples.naming_rows():
        screening.check_magnitudes(examples.rows.numbers, names, summary.numbers)
    return summary


class Screening(NamedTuple):
    """What the values show."""

    signature: Signature
    data: Pieces[Examples]
    choices: Choices
    summary: Summary
    unused: dict[str, UnusedFeature]
    dates: dict[str, DatePart]
    sparse: list[SparseFeature]


def screen(plan: Plan, data: Pieces[Examples], recipe: Recipe, settings: Settings, counts: Tally) -> Screening:
    """Find the columns that turn out to be constant, free text or sparse."""
    options = recipe.options
    signature, data, dates = with_date_parts(plan, data, options.day_first)
    references = dict(_reference(text, signature) for text in options.reference)
    cased = _named(options.case_sensitive, signature.entries, "case_sensitive")
    choices = Choices(settings.max_levels, cased, references, float(counts.weights.sum() / counts.copies.sum()))
    uncounted = {signature.texts.index(plan.names[at]) for at, kind in plan.kinds.items() if kind != "date"}
    summary = data.total(partial(summarise_examples, signature.numbers, uncounted=uncounted))
    unused, levels = (
        {feature.name: feature for feature in plan.unused},
        dict(zip(signature.texts, summary.levels, strict=True)),
    )
    rows_per_weight = max(counts.copies.sum(), counts.rows) / counts.weights.sum()
    for name, totals in levels.items():
        if name not in plan.insisted and name not in dates and screening.is_free_text(totals, rows_per_weight):
            unused[name] = UnusedFeature(name=name, type="category", reason="free_text")
            totals.clear()
    sparse = _sparse_features(plan, levels, options, settings, choices)
    dense = [
        at for at, name in enumerate(signature.texts) if name not in unused and all(own.name != name for own in sparse)
    ]
    seen = (
        replace(signature, texts=tuple(signature.texts[at] for at in dense)),
        replace(summary, levels=[summary.levels[at] for at in dense]),
    )
    offset = None if plan.offset is None else plan.names[plan.offset]
    for name, feature in learn_features(*seen, choices).items():
        if name == offset:
            continue
        if screening.is_constant(feature):
            unused.setdefault(name, UnusedFeature(name=name, type=feature.type, reason="constant"))
        elif name not in plan.insisted and name not in dates and _stays_out(feature, recipe, counts):
            unused.setdefault(name, UnusedFeature(name=name, type=feature.type, reason="dropped"))
        elif isinstance(feature, CategoryFeature) and name in references and slot_of(feature, references[name]) is None:
            advice = suggestion(references[name], feature.slots)
            message = f"reference names {quoted(references[name])}, which is no level of {quoted(name)}; {advice}"
            raise InvalidOptionError(message)
    return Screening(signature, data, choices, summary, unused, dates, sparse)


def _sparse_features(
    plan: Plan, levels: Mapping[str, Counter[str | None]], options: TrainOptions, settings: Settings, choices: Choices
) -> list[SparseFeature]:
    """A category of many levels is pooled only if nothing asks for a wide model, or an option rules that out."""
    kinds: dict[str, Any] = {plan.names[at]: kind for at, kind in plan.kinds.items() if kind != "date"}
    kinds |= {} if plan.vector is None else {plan.names[plan.vector]: "vector"}
    if ruled_out := _needing_a_hessian(options):
        if kinds:
            raise InvalidOptionError(
                f"{ruled_out[0]} cannot be used with text, tags or a wide sparse matrix; leave it out."
            )
        return []
    sizes = {name: len(totals) - (None in totals) for name, totals in levels.items()}
    named, is_penalised = set(map(loose, options.categorical)), bool(options.l1 or options.l2)
    is_asked = any(
        size > settings.max_levels and (is_penalised or loose(name) in named) for name, size in sizes.items()
    )
    is_too_large = sum(min(size, settings.max_levels) for size in sizes.values()) > settings.max_coefficients
    if kinds or is_asked or (is_too_large and "max_coefficients" not in settings.model_fields_set):
        most = min(settings.max_levels, _FEW_LEVELS)
        kinds |= {name: "category" for name, size in sizes.items() if size > most}
    if clash := kinds.keys() & choices.references.keys():
        raise InvalidOptionError(f"{quoted(min(clash))} is sparse, so it has no reference; leave it out of reference.")
    return [
        SparseFeature(
            name=name,
            type=kind,
            nullable=kind in ("text", "tags") or bool(levels.get(name, {}).keys() & {None, ""}),
            terms=0,
            case_sensitive=name in choices.case_sensitive,
            counts="log" if kind == "text" else "binary",
            unit_length=kind == "text",
        )
        for name, kind in sorted(kinds.items())
    ]


def _needing_a_hessian(options: TrainOptions) -> list[str]:
    given = {
        f"method={options.method}": options.method != "mle",
        f"solver={options.solver}": options.solver != "newton",
        "scorecard": options.is_scorecard,
        "monotone": options.monotone,
        "importance": options.importance,
        "marginal_effects": options.marginal_effects,
        "validation=bootstrap": options.validation == "bootstrap",
    }
    return [name for name, is_given in given.items() if is_given]


def select(
    plan: Plan, data: Pieces[Examples], recipe: Recipe, settings: Settings, counts: Tally
) -> tuple[Selection, Pieces[Examples], Summary]:
    """Return the selection, and the rows and their summary narrowed to it."""
    options = recipe.options
    signature, data, choices, summary, unused, dates, sparse = screen(plan, data, recipe, settings, counts)
    entries, columns = _without_constant_parts(signature.entries, unused, dates), plan.signature.entries
    nullable = None if options.nullable is None else _named(options.nullable, columns, "nullable")
    if unused and unused.keys() >= set(entries):
        raise InvalidInputError(
            f"No column is left to predict from. {screening.why_unused(unused[entries[0]])}", "no_features"
        )
    bags = tuple(feature.name for feature in sparse if feature.type != "vector")
    numbers, texts = (
        [at for at, name in enumerate(own) if name not in unused and name not in bags]
        for own in (signature.numbers, signature.texts)
    )
    data, vocabulary = data.map(partial(narrow, numbers, texts, list(map(signature.texts.index, bags)))), None
    # A LIBSVM file does not show the last columns if they are empty, but callers may still send them.
    least_width = live.inputs.vector if (live := recipe.live) and live.record.first_index is not None else 0
    if sparse:
        sparse, vocabulary, data = with_sparse_columns(sparse, data, counts, settings, least_width)
    signature = Signature(
        entries,
        tuple(signature.numbers[at] for at in numbers),
        tuple(signature.texts[at] for at in texts),
        bags=bags,
        vector=sum(feature.terms for feature in sparse if feature.type == "vector"),
    )
    offset = None if plan.offset is None else plan.names[plan.offset]
    if offset in (nullable or ()):
        raise InvalidOptionError(f"The offset {quoted(offset)} cannot be nullable, since nothing can stand in for it.")
    order = {plan.names[column]: column for column in plan.entries}
    selection = Selection(
        signature=signature,
        unused=[unused[name] for name in entries if name in unused],
        wishes=read_wishes(
            options, replace(signature, numbers=tuple(own for own in signature.numbers if own != offset))
        ),
        choices=choices,
        nullable=nullable,
        table_order=order | {name: order[date.column] for name, date in dates.items()},
        settings=settings,
        insisted=plan.insisted,
        offset=offset,
        dates={name: date for name, date in dates.items() if name not in unused},
        sparse=sparse,
        vocabulary=vocabulary,
    )
    return selection, data, summary.narrowed(numbers, texts)


def _without_constant_parts(
    entries: Sequence[str], unused: dict[str, UnusedFeature], dates: Mapping[str, DatePart]
) -> tuple[str, ...]:
    """Dates without times have no hour. A column that has no part left stays in a row, unused."""
    varying = {date.column for name, date in dates.items() if name not in unused}
    unused |= {
        own: UnusedFeature(name=own, type="date", reason="constant")
        for date in dates.values()
        if (own := date.column) not in varying
    }
    names = (dates[name].column if name in dates and name in unused else name for name in entries)
    return tuple(dict.fromkeys(name for name in names if name not in varying))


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
