"""The Python interface."""

import os
from typing import Any
from warnings import warn

from logitd.errors import InvalidOptionError, quoted
from logitd.evaluation import evaluate as evaluation
from logitd.model.model import Model
from logitd.options import NoteOptions
from logitd.settings import read_settings
from logitd.store import verify as verification
from logitd.store.gate import in_live_order
from logitd.store.store import Store, open_store
from logitd.training import train as training
from logitd.training.recipe import lost_options
from logitd.training.sources.opening import Context

Location = str | os.PathLike[str] | None


def train(data: Any, y: Any = None, *, like: Model | None = None, cluster: Any = None, **options: Any) -> Model:
    """Fit arrays `X, y`; or, with `target=`, a path, a list of rows, or a pandas, Polars or Dask frame.

    `like` is a model whose recipe fills in the options that are not given.
    """
    if not isinstance(like, Model | None):
        raise InvalidOptionError("like must be a model, such as logitd.load(name).")
    model, promote, note = training.train(data, y, options, Context(read_settings(), like, any_target=True), cluster)
    if promote is not None or note is not None:
        raise InvalidOptionError("Training in Python stores nothing; give promote and note to logitd.save.")
    return model if like is None else in_live_order(model, like)


def recalibrate(model: Model, data: Any, y: Any = None, *, cluster: Any = None, **options: Any) -> Model:
    """Return the model with its intercept, and with `slope=True` a factor on its slopes, fitted to a new table."""
    for name in options.keys() & {"promote", "note", "version"}:
        raise InvalidOptionError(f"Recalibrating in Python takes no {name}; give it to logitd.load or logitd.save.")
    return training.recalibrate(data, y, options, Context(read_settings(), model), cluster).model


def evaluate(model: Model, data: Any, y: Any = None, **options: Any) -> evaluation.Evaluation:
    """Measure a model's drift on a table, and its quality if the outcomes are there."""
    return evaluation.evaluate(model, data, y, options, read_settings())


def save(
    model: Model,
    name: str | None = None,
    store: Location = None,
    *,
    promote: bool | None = None,
    note: str | None = None,
) -> int:
    """Store a new version and return its number. It goes live unless `promote` or a `HeldError` says otherwise."""
    opened, name = _open(name, store)
    if (live := opened.predecessor(name)) and (lost := lost_options(model, live)):
        warn(
            f"The live version of {quoted(name)} was trained with {', '.join(lost)}, and this model was not; to "
            f"inherit its recipe, train with like=logitd.load({name!r}).",
            stacklevel=2,
        )
    return opened.signed(NoteOptions.parse({"note": note}).note).add(name, model, promote)["version"]


def load(name: str | None = None, store: Location = None, *, version: int | None = None) -> Model:
    """Return a stored model, by default its live version."""
    opened, name = _open(name, store)
    return opened.load(name, version)


def verify(store: Location = None) -> verification.Verification:
    """Check every file of a store against its checksum. The store is whole if `faults` is empty."""
    return verification.verify(_open(None, store)[0])


def _open(name: str | None, store: Location) -> tuple[Store, str]:
    settings = read_settings()
    opened = open_store(settings.store if store is None else store, settings.threshold)
    return opened, settings.default_model if name is None else name
