"""The Python interface."""

import os
from typing import Any

from logitd.errors import InvalidInputError
from logitd.evaluation import evaluate as evaluation
from logitd.model.model import Model
from logitd.settings import read_settings
from logitd.store.store import Store, open_store
from logitd.streaming import training
from logitd.training.pipeline import Context

Location = str | os.PathLike[str] | None


def train(data: Any, y: Any = None, *, cluster: Any = None, **options: Any) -> Model:
    """Fit arrays `X, y`; or, with `target=`, a path, a list of rows, or a pandas, Polars or Dask frame."""
    model, promote = training.train(data, y, options, Context(read_settings()), cluster)
    if promote is not None:
        raise InvalidInputError("Training in Python stores nothing; give promote to logitd.save.", "invalid_option")
    return model


def evaluate(model: Model, data: Any, y: Any = None, **options: Any) -> evaluation.Evaluation:
    """Measure a model's drift on a table, and its quality if the outcomes are there."""
    return evaluation.evaluate(model, data, y, options, read_settings())


def save(model: Model, name: str | None = None, store: Location = None, *, promote: bool | None = None) -> int:
    """Store a new version and return its number. It goes live unless `promote` or a `HeldError` says otherwise."""
    opened, name = _open(name, store)
    return opened.add(name, model, promote)["version"]


def load(name: str | None = None, store: Location = None, *, version: int | None = None) -> Model:
    """Return a stored model, by default its live version."""
    opened, name = _open(name, store)
    return opened.load(name, version)


def _open(name: str | None, store: Location) -> tuple[Store, str]:
    settings = read_settings()
    opened = open_store(settings.store if store is None else store, settings.threshold)
    return opened, settings.default_model if name is None else name
