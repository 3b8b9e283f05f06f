"""The commands. Each imports what it needs, so that help does not wait for NumPy."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from logitd import options as kinds
from logitd.cli import printing
from logitd.cli.flags import JsonFlag, ModelFlag, StoreFlag, TableArgument, given, with_flags
from logitd.cli.output import progress_bar, replacing, show
from logitd.errors import DamagedRecordError, HeldError, counted, needing_extra

if TYPE_CHECKING:
    from logitd.model.model import Model
    from logitd.monitoring.journal import Journal
    from logitd.store.history import History

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


class Place:
    """A model in a store: by the flags, or else the settings."""

    def __init__(self, store: str | None, name: str | None = None) -> None:
        from logitd.settings import read_settings
        from logitd.store.store import check_name, open_store

        self.settings = read_settings(store=store)
        self.name = check_name(self.settings.default_model if name is None else name)
        self.store = open_store(self.settings.store, self.settings.threshold)

    def load(self, kind: type[kinds.VersionOptions], options: dict[str, Any]) -> "Model":
        return self.store.load(self.name, kind.parse(options).version)

    def journal(self) -> "Journal":
        from logitd.monitoring.journal import Journal

        return Journal(self.settings)

    def add(self, model: "Model", promote: bool | None, note: str | None, as_json: bool) -> None:
        """Store a version. One that is held back is shown all the same."""
        try:
            report = self.store.signed(note).add(self.name, model, promote)
        except HeldError as error:
            show(error.report, printing.report, as_json)
            raise
        show(report, printing.report, as_json)

    def change_release(self, wanted: kinds.ReleaseOptions, as_json: bool) -> None:
        self.show_release(self.store.signed(wanted.note).change_release(self.name, wanted), as_json)

    def show_release(self, history: "History", as_json: bool) -> None:
        line = "Model {model}: version {version} is live, with the threshold {threshold:g} (release {release})"
        if history.challenger is not None:
            line += "; version {challenger[version]} challenges it, with a share of {challenger[share]:g}"
        show(self.store.live_release(self.name, history), lambda live: print(line.format(**live)), as_json)


def source(table: str) -> Any:
    """Return what to read: a path, or standard input."""
    return sys.stdin.buffer if table == "-" else table


@app.callback(invoke_without_command=True)
def _logitd(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print logitd's version.")] = False
) -> None:
    """Train and serve binary logistic regression."""
    if version:
        from importlib import metadata

        print(f"logitd {metadata.version('logitd')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="The address; by default LOGITD_HOST or 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="The port; by default LOGITD_PORT or 8000.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes that score; by default LOGITD_WORKERS or 1.")] = None,
    store: StoreFlag = None,
) -> None:
    """Serve the store's models over HTTP."""
    from logitd.server.process.platforms import platform_settings
    from logitd.server.process.serve import serve
    from logitd.settings import read_settings

    flags = given({"host": host, "port": port, "workers": workers, "store": store})
    serve(read_settings(**platform_settings(flags)))


@app.command()
def token(
    new: Annotated[
        str | None, typer.Option(help="Make a token of this name, with its entry for the tokens file.")
    ] = None,
    role: Annotated[str | None, typer.Option(help="Its role: score, the default, or admin.")] = None,
    models: Annotated[str | None, typer.Option(help="Its models; by default all.")] = None,
) -> None:
    """Print your own admin token, which a server uses unless LOGITD_ADMIN_TOKEN is set; or make a named one."""
    from logitd.tokens import new_entry, own_token

    if new is not None:
        print(*new_entry(new, role or "score", kinds.split_names(models)), sep="\n\n", end="")
        return
    if role or models:
        raise typer.BadParameter("--role and --models need it", param_hint="--new")
    print(own_token())
    if os.environ.get("LOGITD_ADMIN_TOKEN") or os.environ.get("LOGITD_ADMIN_TOKEN_FILE"):
        print("logitd: a server started from this shell takes LOGITD_ADMIN_TOKEN instead.", file=sys.stderr)


@app.command()
@with_flags(kinds.TrainOptions)
def train(
    table: Annotated[
        str | None, typer.Argument(help="A file, a folder, a glob, an s3:// address, or - for standard input.")
    ] = None,
    model: ModelFlag = None,
    store: StoreFlag = None,
    cluster: Annotated[str | None, typer.Option(help="A Dask scheduler's address; by default LOGITD_CLUSTER.")] = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Fit a table, and store and release the new version."""
    from logitd.training import train as training
    from logitd.training.sources.opening import Context

    place = Place(store, model)
    if table is None and kinds.TrainOptions.parse(options).source is None:
        raise typer.BadParameter("give a table, or --source journal", param_hint="TABLE")
    with progress_bar() as progress:
        context = Context(place.settings, place.store.predecessor(place.name), progress)
        if table is None:
            from logitd.monitoring.labelling import train_on_journal

            trained = train_on_journal(place.journal(), place.name, given(options), context)
        else:
            trained = training.train(source(table), None, given(options), context, cluster)
    place.add(*trained, as_json)


@app.command()
@with_flags(kinds.RecalibrateOptions)
def recalibrate(
    table: TableArgument, model: ModelFlag = None, store: StoreFlag = None, as_json: JsonFlag = False, **options: Any
) -> None:
    """Fit the model's intercept, and with --slope a factor on its slopes, to a table; store and release the result."""
    from logitd.training import train as training
    from logitd.training.sources.opening import Context

    place = Place(store, model)
    with progress_bar() as progress:
        context = Context(place.settings, place.load(kinds.RecalibrateOptions, options), progress)
        trained = training.recalibrate(source(table), None, given(options), context)
    place.add(*trained, as_json)


@app.command()
@with_flags(kinds.ScoreOptions)
def predict(
    table: TableArgument,
    output: Annotated[str, typer.Option("--output", "-o", help="A .csv, .tsv, .jsonl, .parquet or .arrow file.")] = "-",
    model: ModelFlag = None,
    store: StoreFlag = None,
    **options: Any,
) -> None:
    """Score a file of any size, and write its columns with probability and label."""
    from logitd.cli.predicting import scored_frames, write_frames
    from logitd.model.batch import Batch
    from logitd.tables.read import opened

    batch = Batch(Place(store, model).load(kinds.ScoreOptions, options), given(options))
    with opened(source(table)) as file, progress_bar() as progress:
        size = file.seek(0, os.SEEK_END)

        def frames() -> Iterator[Any]:
            for frame in scored_frames(batch, file):
                progress("scoring", file.tell() / size)
                yield frame

        write_frames(frames(), output)
    for entry in batch.warnings():
        print(printing.plain(f"logitd: warning: {entry['message']}"), file=sys.stderr)


@app.command()
@with_flags(kinds.EvaluateOptions)
def evaluate(
    table: TableArgument, model: ModelFlag = None, store: StoreFlag = None, as_json: JsonFlag = False, **options: Any
) -> None:
    """Measure a model's quality and drift on a table."""
    from logitd.evaluation.evaluate import evaluate

    loaded = (place := Place(store, model)).load(kinds.EvaluateOptions, options)
    with progress_bar() as progress:
        progress("evaluating", 0.1)
        evaluation = evaluate(loaded, source(table), None, given(options), place.settings)
    show({"model": place.name, "version": loaded.report["version"], **evaluation}, printing.evaluation, as_json)


@app.command()
@with_flags(kinds.VersionOptions)
def report(
    output: Annotated[str | None, typer.Option("--output", "-o", help="An HTML file that opens offline.")] = None,
    model: ModelFlag = None,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Show a version's report."""
    from logitd.console import report_page

    described = Place(store, model).load(kinds.VersionOptions, options).report
    if output is None:
        show(described, printing.report, as_json)
        return
    with replacing(output) as file:
        file.write(orjson.dumps(described) if as_json or output.endswith(".json") else report_page(described))


@app.command()
def models(store: StoreFlag = None, as_json: JsonFlag = False) -> None:
    """List the models in the store."""
    opened = Place(store).store
    rows: list[dict[str, Any]] = []
    for name, length in sorted(opened.log.lengths().items()):
        try:
            history = opened.history(name, length)
            if history.live:
                opened.require_files(name, history, history.live.version)
        except DamagedRecordError as error:
            rows.append({"name": name, "version": None, "fault": str(error)})
            continue
        if history.versions:
            live = next((entry for entry in opened.versions(history) if entry["live"]), {"version": None})
            rows.append({"name": name, **live, "release": history.release_number, "versions": len(history.versions)})
    show({"models": rows}, printing.models, as_json)


@app.command()
def verify(store: StoreFlag = None, as_json: JsonFlag = False) -> None:
    """Check every file of a store, or of a backup, against its checksum."""
    from logitd.store.verify import verify

    show(found := verify(Place(store).store), printing.verification, as_json)
    if faults := len(found["faults"]):
        raise DamagedRecordError(f"The store is not whole: it has {counted(faults, 'fault')}.")


@app.command()
@with_flags(kinds.RollbackOptions)
def promote(
    version: Annotated[str | None, typer.Argument(help="The version; by default the live one stays.")] = None,
    threshold: Annotated[str | None, typer.Option(help="The threshold, if not the one that it last had.")] = None,
    model: ModelFlag = None,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Make a version live, or change the live threshold."""
    place = Place(store, model)
    wanted = kinds.ReleaseOptions.parse({"version": version, "threshold": threshold, **options})
    place.change_release(wanted, as_json)


@app.command()
@with_flags(kinds.RollbackOptions)
def challenge(
    version: Annotated[str, typer.Argument(help="The version to try, or none to end that.")],
    share: Annotated[
        str | None, typer.Option(help="The share of one-row requests that it answers; by default 0.")
    ] = None,
    model: ModelFlag = None,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Try a version beside the live one."""
    place, challenger = Place(store, model), None if version == "none" else {"version": version, "share": share}
    wanted = kinds.ReleaseOptions.parse({"challenger": challenger, **options})
    place.change_release(wanted, as_json)


@app.command()
@with_flags(kinds.RollbackOptions)
def rollback(model: ModelFlag = None, store: StoreFlag = None, as_json: JsonFlag = False, **options: Any) -> None:
    """Go back one release, threshold included."""
    place, asked = Place(store, model), kinds.RollbackOptions.parse(options)
    place.show_release(place.store.signed(asked.note).roll_back(place.name, asked.expected_release), as_json)


@app.command("import")
@with_flags(kinds.ImportOptions)
def import_(
    file: Annotated[str, typer.Argument(help="A logitd export, a bare θ, a scikit-learn file or an MLflow folder.")],
    model: ModelFlag = None,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Store a finished model as a new version. Loading a joblib or pickle file runs its code, so trust it."""
    from logitd.exchange.document import from_json
    from logitd.tables.formats.json_text import is_json
    from logitd.tables.read import head_of, opened

    place, parsed = Place(store, model), kinds.ImportOptions.parse(options)
    live = place.store.predecessor(place.name)
    if file != "-" and Path(file).is_dir():
        with needing_extra("sklearn", "Import from MLflow"):
            from logitd.exchange.loading import mlflow_model_file
        file = str(mlflow_model_file(Path(file)))
    with opened(source(file)) as saved:
        if is_json(head_of(saved)):
            kinds.UploadOptions.parse(given(options))
            imported = from_json(saved.read(), live, place.settings)
        else:
            with needing_extra("sklearn", "Import from scikit-learn"):
                from logitd.exchange.scikit import import_scikit_learn
            target = parsed.target or (live.record.target if live else "y")
            imported = import_scikit_learn(saved, target, parsed.feature_names)
    place.settings.check_coefficients(imported.schema.coefficient_count)
    place.add(imported, parsed.promote, parsed.note, as_json)


@app.command()
@with_flags(kinds.ExportOptions)
def export(
    output: Annotated[str, typer.Option("--output", "-o", help="A file, whose extension may name the format.")] = "-",
    model: ModelFlag = None,
    store: StoreFlag = None,
    **options: Any,
) -> None:
    """Write a model as JSON, ONNX or one SQL expression, or a scorecard's table as CSV."""
    from logitd.exchange.export import MEDIA_TYPES, export

    suffix = Path(output).suffix.lower().removeprefix(".")
    parsed = kinds.ExportOptions.parse({"format": suffix if suffix in MEDIA_TYPES else None} | given(options))
    content = export(Place(store, model).load(kinds.ExportOptions, options), parsed.format, parsed.dialect)
    with replacing(output) as file:
        file.write(content)
