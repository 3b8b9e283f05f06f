"""The commands that work on the journal."""

import time
from typing import Annotated, Any

import typer

from logitd import options as kinds
from logitd.cli import printing
from logitd.cli.commands import Place, app, source
from logitd.cli.flags import JsonFlag, ModelFlag, StoreFlag, TableArgument, given, with_flags
from logitd.cli.output import show
from logitd.errors import InvalidOptionError, counted

_Key = Annotated[str, typer.Argument(help="The key that the rows were scored with.")]
_OneOrAll = Annotated[str | None, typer.Option("--model", "-m", help="The model's name; by default all models.")]


@app.command()
def predictions(key: _Key, model: ModelFlag = None, store: StoreFlag = None, as_json: JsonFlag = False) -> None:
    """Show what a key was answered."""
    from logitd.monitoring.labelling import look_up

    place = Place(store, model)
    found = look_up(place.journal(), place.name, place.store.load(place.name), key)
    show({"model": place.name, "predictions": found}, _print_predictions, as_json)


@app.command()
@with_flags(kinds.ReadOptions)
def outcomes(
    table: TableArgument, model: ModelFlag = None, store: StoreFlag = None, as_json: JsonFlag = False, **options: Any
) -> None:
    """Join a table of key and outcome to the journal's predictions."""
    from logitd.monitoring.labelling import add_outcomes

    place = Place(store, model)
    found = add_outcomes(
        place.journal(), place.name, place.store.load(place.name), source(table), given(options), place.settings
    )
    show(
        found,
        lambda own: print("{matched:,} matched ({corrected:,} corrected), {unmatched:,} unmatched".format(**own)),
        as_json,
    )


@app.command()
def performance(model: ModelFlag = None, store: StoreFlag = None, as_json: JsonFlag = False) -> None:
    """Show how the scores that were given have turned out."""
    from logitd.monitoring.performance import performance

    place = Place(store, model)
    place.store.load(place.name)
    show(performance(place.journal(), place.name), _print_performance, as_json)


@app.command()
@with_flags(kinds.PruneOptions)
def prune(model: _OneOrAll = None, **options: Any) -> None:
    """Delete the journal's old predictions, with their outcomes."""
    if options["older_than"] is None:
        raise InvalidOptionError("Say what to delete with --older-than, in days.")
    before = time.time() - 86_400 * kinds.PruneOptions.parse(options).older_than
    print(f"Deleted {counted(Place(None).journal().prune(model, before), 'prediction')}")


@app.command()
def erase(key: _Key, model: _OneOrAll = None) -> None:
    """Delete a key's predictions and outcomes from the journal."""
    from logitd.monitoring.observations import key_of

    print(f"Deleted {counted(Place(None).journal().erase(model, key_of(key) or ''), 'prediction')}")


def _print_predictions(found: dict[str, Any]) -> None:
    def line(row: dict[str, Any]) -> list[object]:
        features = ", ".join(f"{name}={cell}" for name, cell in row["features"].items())
        outcome = "-" if row["outcome"] is None else row["outcome"]
        return [
            f"{row['time']:%Y-%m-%d %H:%M:%S}",
            row["version"],
            printing.number(row["probability"]),
            row["label"],
            outcome,
            features,
        ]

    printing.table(
        ("time (UTC)", "version", "probability", "label", "outcome", "features"), map(line, found["predictions"])
    )


def _print_performance(found: dict[str, Any]) -> None:
    for own in found["versions"]:
        print("Version {version}: {scored_rows:,} rows scored, {rows:,} with an outcome".format(**own))
        if own["rows"]:
            printing.quality(own)
        print()
    for duel in found["challenges"]:
        rows = zip(
            duel["versions"], *(map(printing.number, duel[key]) for key in ("auc", "log_loss", "brier")), strict=True
        )
        printing.table((f"On the same {duel['rows']:,} rows", "AUC", "log loss", "Brier"), rows)
    if not found["versions"]:
        print("The journal has no rows of this model.")
