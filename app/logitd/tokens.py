"""The secrets that open a server: those of the settings and of the tokens file, and the user's own admin token."""

import hashlib
import json
import os
import re
import secrets
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from logitd.errors import InvalidInputError, InvalidOptionError, LogitdError, suggestion
from logitd.settings import MODEL_NAME_PATTERN, VARIABLES, Settings

# Kubernetes names these after each Service in the namespace, whatever the Service is for.
_SERVICE_LINK = re.compile(r"_SERVICE_(HOST|PORT)|_PORT(_\d+_(TCP|UDP|SCTP)\w*)?$")
_Digest = Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")]


def refuse_unknown_variables() -> None:
    """Refuse a misspelt token's variable, which would leave the server more open than was meant."""
    known = [name for name in VARIABLES if "TOKEN" in name]
    for name in map(str.upper, os.environ):
        if name.startswith("LOGITD_") and "TOKEN" in name and name not in known and not _SERVICE_LINK.search(name):
            raise InvalidOptionError(f"There is no setting {name}; {suggestion(name, known)}")


def configured_token(settings: Settings, role: Literal["admin", "api"]) -> str | None:
    """Return the token that a variable or its `_FILE` form gives. One that is set but unusable is an error."""
    value, path = getattr(settings, f"{role}_token"), getattr(settings, f"{role}_token_file")
    variable = f"LOGITD_{role.upper()}_TOKEN"
    if value is not None and path is not None:
        raise InvalidOptionError(f"Both {variable} and {variable}_FILE are set; set only one.")
    if os.environ.get(f"{variable}_FILE") == "":
        raise InvalidOptionError(f"{variable}_FILE is set but empty; name a file, or unset it.")
    if path is None:
        return None if value is None else _checked(value.get_secret_value(), variable)
    try:
        return _checked(Path(path).read_text("utf-8-sig"), f"The file that {variable}_FILE names")
    except (OSError, UnicodeError) as error:
        # Not the path, since people put the token itself there by mistake.
        why = getattr(error, "strerror", "it is not UTF-8 text")
        raise InvalidInputError(f"The file that {variable}_FILE names cannot be read: {why}.") from None


def _checked(text: str, source: str) -> str:
    if not (token := text.strip()).isprintable() or not token:
        raise InvalidOptionError(f"{source} must hold one token, on one line.")
    return token


class Caller(NamedTuple):
    """Whose a token is, and what it opens."""

    name: str
    is_admin: bool
    models: frozenset[str] | None = None
    """None is all of them."""

    def may_use(self, model: str) -> bool:
        """Whether the token is for a model."""
        return self.models is None or model in self.models


class _Entry(BaseModel, extra="forbid"):
    sha256: _Digest | Annotated[list[_Digest], Field(min_length=1)]
    role: Literal["score", "admin"]
    models: list[Annotated[str, Field(pattern=MODEL_NAME_PATTERN)]] | None = None


def digest_of(token: bytes) -> str:
    """Hash a token. It is random and long, so a quick hash is enough."""
    return hashlib.sha256(token).hexdigest()


def new_entry(name: str, role: str, models: list[str] | None) -> tuple[str, str]:
    """Make a token, and its entry for the tokens file. The role comes last, so an entry cut short opens nothing."""
    if models == []:
        raise InvalidInputError("The list of models is empty; name some, or leave --models out for all.")
    token = secrets.token_hex(24)
    heading = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
    entry = f'[{heading}]\nsha256 = "{digest_of(token.encode())}"\n'
    entry += f"models = {json.dumps(models)}\n" * bool(models) + f"role = {json.dumps(role)}\n"
    parse_tokens(entry.encode())
    return token, entry


def parse_tokens(content: bytes) -> dict[str, Caller]:
    """Read a tokens file, by each token's hash. No error quotes a value, which may be a token by mistake."""
    try:
        entries = TypeAdapter(dict[str, _Entry]).validate_python(tomllib.loads(content.decode("utf-8-sig")))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInputError(
            f"The tokens are not valid at {'.'.join(map(str, fault['loc'][:2]))}: {fault['msg']}."
        ) from None
    except ValueError as error:
        place = re.search(r"line \d+", str(error))
        raise InvalidInputError(f"The tokens are not valid TOML{f' at {place[0]}' if place else ''}.") from None
    callers: dict[str, Caller] = {}
    for name, entry in entries.items():
        if name in ("admin", "api"):
            raise InvalidInputError(f"The name {name} stands for the server's own token; give this one another.")
        caller = Caller(name, entry.role == "admin", None if entry.models is None else frozenset(entry.models))
        for digest in [entry.sha256] if isinstance(entry.sha256, str) else entry.sha256:
            if callers.setdefault(digest.lower(), caller) != caller:
                raise InvalidInputError(f"The tokens {callers[digest.lower()].name} and {name} are the same one.")
    return callers


def _own_token_path() -> Path:
    from platformdirs import user_config_path

    return user_config_path("logitd") / "admin-token"


def saved_token() -> str | None:
    """Return this user's own admin token, if one has been made."""
    with suppress(OSError, UnicodeError, RuntimeError):
        return _own_token_path().read_text().strip() or None
    return None


def own_token() -> str:
    """Return this user's own admin token, making it if need be."""
    try:
        if not (path := _own_token_path()).exists():
            _create(path)
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
        return _checked(path.read_text(), "The file admin-token in the configuration folder")
    except (OSError, UnicodeError, RuntimeError) as error:
        why = getattr(error, "strerror", None) or error
        raise LogitdError(f"No token can be kept in the user's configuration folder: {why}.", "forbidden") from None


def _create(path: Path) -> None:
    """Link a whole file into place, so that of two processes that start together both get the first one's token."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as staged, suppress(FileExistsError):
        print(secrets.token_hex(24), file=staged, flush=True)
        os.fsync(staged.fileno())
        os.link(staged.name, path)
