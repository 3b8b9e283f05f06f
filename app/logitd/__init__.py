"""Trains and serves binary logistic regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logitd.api import evaluate, load, recalibrate, save, train, verify
    from logitd.client import AsyncClient, Client
    from logitd.errors import HeldError, InvalidInputError, LogitdError, NotFoundError
    from logitd.model.model import Model

__all__ = [
    "AsyncClient",
    "Client",
    "HeldError",
    "InvalidInputError",
    "LogitdError",
    "Model",
    "NotFoundError",
    "evaluate",
    "load",
    "recalibrate",
    "save",
    "train",
    "verify",
]


def __getattr__(name: str) -> Any:
    # On demand, so that the command line's help does not wait for NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'logitd' has no attribute {name!r}")
    home = "errors" if name.endswith("Error") else "client" if name.endswith("Client") else "api"
    return getattr(import_module(f"logitd.{home}"), name)
