"""Loads a scikit-learn estimator from a joblib, pickle or skops file, and learns which version saved it."""

import io
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import joblib
import sklearn
import yaml  # type: ignore[import-untyped]
from sklearn.exceptions import InconsistentVersionWarning

from logitd.errors import InvalidInputError, LogitdError, needing_extra
from logitd.exchange.upgrading import restore_lost_names, upgrade

# The first scikit-learn that runs on NumPy 2, which logitd needs.
_OLDEST_INSTALLABLE = (1, 4, 2)
# What the steps that we import hold, beyond the types that skops trusts by itself.
_TRUSTED = re.compile(
    r"""numpy\.dtype
    | (sklearn\._loss\.)?_loss\.CyHalfBinomialLoss
    | sklearn\.linear_model\._sgd_fast\.Log
    | sklearn\.compose\._column_transformer\.(_RemainderColsList|make_column_selector)
    | sklearn\.model_selection\._split\.(Stratified)?KFold
    | sklearn\.(metrics\._scorer|model_selection\._classification_threshold)\._(Curve)?Scorer
    | sklearn\.metrics\._(classification|ranking)\.[a-z0-9_]+_score
    | sklearn\.utils\._metadata_requests\.(Method)?MetadataRequest""",
    re.VERBOSE,
)


class Saved(NamedTuple):
    """An estimator, and the version of scikit-learn that saved it."""

    estimator: Any
    version: str


def mlflow_model_file(folder: Path) -> Path:
    """Find the file that an MLflow model's MLmodel names."""
    try:
        flavors = yaml.safe_load((folder / "MLmodel").read_bytes())["flavors"]
        if "sklearn" in flavors:
            return folder / str(flavors["sklearn"]["pickled_model"])
        why = f"its MLmodel has no sklearn flavor, only {', '.join(flavors)}"
    except OSError as error:
        why = f"its file MLmodel cannot be read: {error.strerror}"
    except (yaml.YAMLError, KeyError, TypeError):
        why = "its MLmodel is not YAML that names a model file under flavors"
    raise InvalidInputError(f"{folder} is not the folder of an MLflow scikit-learn model: {why}.", "invalid_model")


def load(file: IO[bytes]) -> Saved:
    """Load an estimator, fit to run under the installed version. Any format but skops runs the file's code."""
    content = file.read()
    # A file that is called skops is taken to be safe, so it must never be unpickled.
    is_skops = content.startswith(b"PK") or str(getattr(file, "name", "")).endswith(".skops")
    what = "The file must be a logitd export, or an estimator saved by joblib, pickle or skops, and it did not load"
    restore_lost_names()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InconsistentVersionWarning)
        with blaming(what, content=content):
            estimator = _load_skops(content) if is_skops else joblib.load(io.BytesIO(content))
    messages = [warning.message for warning in caught]
    others = [own.original_sklearn_version for own in messages if isinstance(own, InconsistentVersionWarning)]
    version = max(others, key=_numbers, default=sklearn.__version__)
    if _numbers(version)[:2] > _numbers(sklearn.__version__)[:2]:
        raise InvalidInputError(f"An older scikit-learn may misread this file.{_way_on(version)}", "invalid_model")
    if others:
        with blaming(what, version):
            upgrade(estimator, _numbers(version))
    return Saved(estimator, version)


def _load_skops(content: bytes) -> Any:
    with needing_extra("sklearn", "Import of a skops file"):
        import skops.io  # type: ignore[import-untyped]
    types = skops.io.get_untrusted_types(data=content)
    if strange := [name for name in types if not _TRUSTED.fullmatch(name)]:
        raise InvalidInputError(
            f"The skops file holds {', '.join(strange[:3])}, which logitd does not trust. "
            f"If you do, load it yourself and save it with joblib.{_way_on(_version_in(content))}",
            "invalid_model",
        )
    return skops.io.loads(content, trusted=types)


@contextmanager
def blaming(what: str, version: str | None = None, *, content: bytes = b"") -> Iterator[None]:
    """Explain whatever other people's code raises, above all when another version of scikit-learn saved it.

    If that `version` is not known yet, it is looked for in the file's `content`.
    """
    try:
        yield
    except LogitdError:
        raise
    except Exception as error:
        cause = f"{what}: {type(error).__name__}: {error}"[:400].rstrip(".")
        raise InvalidInputError(f"{cause}.{_way_on(version or _version_in(content))}", "invalid_model") from error


def _way_on(version: str | None) -> str:
    if version is None or version == sklearn.__version__:
        return ""
    if _numbers(version) >= _OLDEST_INSTALLABLE:
        advice = f"Import it under its own version, after `pip install scikit-learn=={version}`"
    else:
        advice = "logitd cannot run beside a version before 1.4.2, so fit the model again under a later one"
    return f" It was saved by scikit-learn {version}, and {sklearn.__version__} is installed. {advice}."


def _version_in(content: bytes) -> str | None:
    """Find the version without loading, which may fail before any estimator says it."""
    with suppress(zlib.error):
        content = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(content)  # either zlib or gzip
    found = re.search(rb"_sklearn_version.{1,300}?(\d\.\d+(\.\d+)?)", content, re.DOTALL)
    return found[1].decode() if found else None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))
