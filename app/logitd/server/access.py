"""Who may score, and who may administer."""

import asyncio
import logging
import os
import time
from pathlib import Path
from typing import Self

from logitd.errors import AccessError, InvalidInputError, InvalidOptionError, LogitdError, quoted
from logitd.server.http.messages import Call
from logitd.settings import Settings
from logitd.tokens import Caller, configured_token, digest_of, own_token, parse_tokens, refuse_unknown_variables

_REREAD_SECONDS = 0.25
_MOST_REMEMBERED = 1000
_log = logging.getLogger(__name__)


class NamedTokens:
    """Follows the tokens file. While it is broken or gone, the tokens that it last held stay in force."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._content = self._read()[0]
        self.callers = self._settled = parse_tokens(self._content)
        self.fault: str | None = None

    def _read(self) -> tuple[bytes, float]:
        """Return the content and its age."""
        try:
            with self._path.open("rb") as file:
                return file.read(), abs(time.time() - os.fstat(file.fileno()).st_mtime)
        except OSError as error:
            raise InvalidInputError(
                f"The file that LOGITD_TOKENS_FILE names cannot be read: {error.strerror}."
            ) from None

    def reread(self) -> None:
        """A file that has only just changed may be half written, so that adds tokens but takes none away yet."""
        try:
            content, age = self._read()
            callers = self._settled if content == self._content else parse_tokens(content)
        except InvalidInputError as error:
            if self.fault != str(error):
                _log.error("%s The tokens stay as they were.", error, extra={"code": "tokens_file"})
            self.callers, self.fault = self._settled, str(error)
            return
        if age > _REREAD_SECONDS:
            self._content, self._settled = content, callers
        self.callers, self.fault = callers | self._settled, None


class Access:
    """Checks calls against the tokens. Where a call comes from counts for nothing, since a proxy looks local."""

    def __init__(
        self, admin_token: str | None, api_token: str | None, named: NamedTokens | None, *, is_own: bool = False
    ) -> None:
        self.admin_token, self.named = admin_token, named
        self.is_own = is_own
        """Whether the admin token is the one that `logitd token` prints."""
        self.why_closed = ""
        self._is_open = api_token is None and named is None
        given = ((api_token, Caller("api", False)), (admin_token, Caller("admin", True)))
        self._fixed = {digest_of(token.encode()): caller for token, caller in given if token is not None}
        self._by_header: dict[bytes, Caller] = {}
        self._due = 0.0

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Read the tokens. With no admin token set, take the user's own; if there can be none, admin is closed."""
        refuse_unknown_variables()
        if os.environ.get("LOGITD_TOKENS_FILE") == "":
            raise InvalidOptionError("LOGITD_TOKENS_FILE is set but empty; name a file, or unset it.")
        admin, api = configured_token(settings, "admin"), configured_token(settings, "api")
        named = None if settings.tokens_file is None else NamedTokens(settings.tokens_file)
        try:
            return cls(admin or own_token(), api, named, is_own=admin is None)
        except LogitdError as error:
            closed = cls(None, api, named)
            if named is None:
                closed.why_closed = f"Admin routes are closed. {error} Set LOGITD_ADMIN_TOKEN, and restart."
            return closed

    async def follow(self) -> None:
        """Keep reading the tokens file, so that an idle server too sees a revocation before the file can break."""
        while self.named is not None:
            await asyncio.sleep(_REREAD_SECONDS)
            self.named.reread()

    def identify(self, call: Call) -> Caller | None:
        """A header that was right a moment ago is not hashed again. Any other has the file read again first."""
        header = call.headers.get(b"authorization", b"")
        if (now := time.monotonic()) < self._due and (caller := self._by_header.get(header)) is not None:
            return caller
        if now >= self._due or len(self._by_header) > _MOST_REMEMBERED:
            self._due, self._by_header = now + _REREAD_SECONDS, {}
        if self.named is not None:
            self.named.reread()
        scheme, _, token = header.partition(b" ")
        digest = digest_of(token.strip()) if scheme.lower() == b"bearer" else ""
        if caller := self._fixed.get(digest) or (self.named.callers.get(digest) if self.named else None):
            self._by_header[header] = caller
        return caller

    def score(self, call: Call, model: str | None) -> None:
        """Let anyone score, unless there is an API token or a tokens file. `model` is what the call is about."""
        if self._is_open:
            return
        if (caller := self.identify(call)) is None:
            raise _unauthorized("send your token" if self.named else "send the server's LOGITD_API_TOKEN")
        call.caller = caller
        if caller.models is not None and model not in caller.models:
            _require_model(caller, model)

    def probe(self, call: Call, model: str) -> None:
        """Let anyone ask whether a model is ready, unless teams are kept from knowing each other's models."""
        if self.named is not None:
            self.score(call, model)

    def admin(self, call: Call, model: str | None) -> None:
        """Take only a token with that role."""
        if self.why_closed:
            raise AccessError(self.why_closed, "forbidden")
        caller = self.identify(call)
        if caller is None or (not caller.is_admin and caller in self._fixed.values()):
            own = "run `logitd token` as the user who started the server, and send what it prints"
            raise _unauthorized(
                "send your token" if self.named else own if self.is_own else "send the server's LOGITD_ADMIN_TOKEN"
            )
        call.caller = caller
        if not caller.is_admin:
            raise AccessError(f"The token {quoted(caller.name)} may only score.", "forbidden")
        _require_model(caller, model)


def _require_model(caller: Caller, model: str | None) -> None:
    if model is not None and not caller.may_use(model):
        raise AccessError(f"The token {quoted(caller.name)} is not for this model.", "forbidden")


def _unauthorized(advice: str) -> AccessError:
    return AccessError(f"The token is missing or wrong; {advice} as Authorization: Bearer <token>.")
