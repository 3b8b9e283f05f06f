"""Who may score, and who may administer."""

import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from logitd.errors import AccessError
from logitd.server.call import Call
from logitd.settings import Settings

_FORWARDING = (b"forwarded", b"via", b"x-real-ip", b"x-client-ip", b"true-client-ip", b"cf-connecting-ip")


class Access:
    """Checks calls against the tokens."""

    def __init__(self, settings: Settings) -> None:
        admin, api = ([t.get_secret_value().encode()] if t else [] for t in (settings.admin_token, settings.api_token))
        self._admin_tokens, self._score_tokens = admin, (api + admin if api else [])

    def score(self, call: Call) -> None:
        """Let anyone score, unless there is an API token."""
        if self._score_tokens:
            _require(call, self._score_tokens, "LOGITD_API_TOKEN")

    def admin(self, call: Call) -> None:
        """Take the admin token or, if there is none, only a direct local client."""
        if self._admin_tokens:
            _require(call, self._admin_tokens, "LOGITD_ADMIN_TOKEN")
        elif not _is_local(call):
            raise AccessError(
                "This route is open only to a direct local client; start the server with LOGITD_ADMIN_TOKEN set, and "
                "send it as Authorization: Bearer <token>.",
                "forbidden",
            )


def _require(call: Call, tokens: list[bytes], setting: str) -> None:
    scheme, _, given = call.headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer" or not any(hmac.compare_digest(given.strip(), token) for token in tokens):
        raise AccessError(
            f"The token is missing or wrong; send the server's {setting} as Authorization: Bearer <token>."
        )


def _is_loopback(host: str | None) -> bool:
    if host == "localhost":
        return True
    address = ip_address(host or "")
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _is_local(call: Call) -> bool:
    """A local proxy relays strangers, a browser relays other sites' pages, and DNS can point any name at loopback."""
    if any(name in _FORWARDING or name.startswith(b"x-forwarded-") for name in call.headers):
        return False
    host, origin, client = call.header(b"host"), call.header(b"origin"), call.scope.get("client")
    try:
        same_origin = not origin or urlsplit(origin).netloc == host
        return bool(client and same_origin and _is_loopback(client[0]) and _is_loopback(urlsplit(f"//{host}").hostname))
    except ValueError:
        return False
