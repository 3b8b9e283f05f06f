"""What the commands do."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson

from logitd.cli import printing
from logitd.errors import HeldError
from logitd.settings import Settings, read_settings
from logitd.store.store import Store, check_name, open_store
from logitd.training import pipeline


class Place(NamedTuple):
    """A model in a store."""

    settings: Settings
    store: Store
    name: str

    @classmethod
    def of(cls, store: str | None, name: str | None) -> "Place":
        """Take the flags, or else the settings."""
        settings = read_settings(store=store)
        name = check_name(settings.default_model if name is None else name)
        return cls(settings, open_store(settings.store, settings.threshold), name)


def show(content: Any, readable: Callable[[Any], None], *, as_json: bool) -> None:
    """Print for a program or for a person."""
    if as_json:
        sys.stdout.buffer.write(orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE))
    else:
        readable(content)


def train(place: Place, table: str, options: dict[str, Any], *, as_json: bool) -> None:
    """Fit and store. A version that is held back is shown all the same."""
    context = pipeline.Context(place.settings, place.store.live_record(place.name))
    model, promote = pipeline.train(table, None, options, context)
    try:
        report = place.store.add(place.name, model, promote)
    except HeldError as error:
        show(error.report, printing.report, as_json=as_json)
        raise
    show(report, printing.report, as_json=as_json)
