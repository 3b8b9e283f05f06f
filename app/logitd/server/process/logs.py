"""Logs as JSON lines. They name models, routes and requests, and never hold a feature's value or a token."""

import logging
import sys
import traceback
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

_FIELDS = ("by", "method", "route", "status", "seconds", "model", "version", "job", "code")
context: ContextVar[Mapping[str, str]] = ContextVar("log_fields")
"""The ids of the request that is being worked on. Its tasks and threads inherit them."""


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="replace").decode(),
            **(getattr(record, "log_fields", None) or context.get({})),
            **{name: value for name in _FIELDS if (value := getattr(record, name, None)) is not None},
        }
        if record.exc_info and (error := record.exc_info[1]):
            # The exception's own text may quote a user's data, so only its type and place are kept.
            line["error"] = type(error).__name__
            line["traceback"] = [
                f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)
            ]
        return orjson.dumps(line).decode()


def configure() -> None:
    """Send this process's logs to standard error."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("logitd").setLevel(logging.INFO)
    # It logs a caller's mistakes as errors, quoting the body. The caller is told of them already.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    logging.captureWarnings(capture=True)


def log_crash(log_fields: Mapping[str, str] | None = None) -> None:
    """Log the exception that is being handled."""
    logging.getLogger("logitd").exception("Unexpected error", extra={"log_fields": log_fields})
