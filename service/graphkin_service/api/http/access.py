"""Who may call: whoever holds a key or, where no key is set, programs on this machine."""

import re
from functools import lru_cache
from hashlib import blake2s
from hmac import compare_digest
from ipaddress import IPv4Address, IPv6Address, ip_address

from pydantic import SecretStr

from graphkin_service.errors import CannotStart, ForeignRequest, Unauthorized
from graphkin_service.settings import Settings

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d+)?", re.ASCII)
_OPEN_UP = "set GRAPHKIN_API_KEY, or pass --no-auth (GRAPHKIN_NO_AUTH=1) on a network you trust"
_ALLOW = "add its name to GRAPHKIN_ALLOWED_HOSTS, or set GRAPHKIN_API_KEY"
_ALLOW_SITE = "add the site's name to GRAPHKIN_ALLOWED_HOSTS"
_SEND_KEY = "send the header `Authorization: Bearer KEY` (in the SDK, `api_key`)"


class Access:
    """Making one refuses settings that would expose the service by accident."""

    def __init__(self, settings: Settings) -> None:
        self._full = _key_digest(settings.api_key, "GRAPHKIN_API_KEY")
        self._read = _key_digest(settings.read_key, "GRAPHKIN_READ_KEY")
        self._any_address = settings.no_auth
        self._allowed = {
            _name_in(host) or host for host in re.findall(r"[^,\s]+", settings.allowed_hosts)
        }
        self.needs_key = bool(self._full)
        if self._read and self._full in (b"", self._read):
            problem = "it only makes sense beside another key"
            raise CannotStart("GRAPHKIN_READ_KEY", problem, "set GRAPHKIN_API_KEY to another value")
        if not (self.needs_key or self._any_address or _is_loopback(settings.host)):
            raise CannotStart("--host", f"other machines could reach {settings.host}", _OPEN_UP)

    def may_write(self, authorization: bytes) -> bool:
        """Which of the two keys this header holds. Raises if it is neither."""
        scheme, _, key = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise Unauthorized("Authorization", "no bearer key was given", _SEND_KEY)
        # Digests have one length, so the time taken tells nothing of a key's length either.
        given = blake2s(key.strip()).digest()
        full, read = compare_digest(given, self._full), compare_digest(given, self._read)
        if not (full or read):
            raise Unauthorized("Authorization", "this is not one of the service's keys", _SEND_KEY)
        return full

    def require_local(self, address: str | None, host: str | None, origin: str | None) -> None:
        """Without a key, keep out other machines, and other sites' pages in a local browser.

        `address` is where the connection arrived, which holds however the app was started.
        """
        if address and not (self._any_address or _is_loopback(address)):
            raise ForeignRequest("address", "without a key, only loopback is served", _OPEN_UP)
        if host is not None and not self._answers_to(_name_in(host)):
            raise ForeignRequest("Host", "the service does not answer to this name", _ALLOW)
        if origin is not None:
            is_own_page = origin.partition("://")[2].lower() == (host or "/").lower()
            if not (is_own_page or self.allows_origin(origin)):
                raise ForeignRequest("Origin", "the request comes from another site", _ALLOW_SITE)

    def allows_origin(self, origin: str) -> bool:
        """Whether pages of this other site may call. `*` stands for every host, but for no site."""
        return _name_in(origin.partition("://")[2]) in self._allowed

    def _answers_to(self, name: str | None) -> bool:
        if name is None:
            return False
        if _is_loopback(name) or name in self._allowed or "*" in self._allowed:
            return True
        # A site can point its own name at this machine, but not an address or a dotless name.
        return self._any_address and ("." not in name or _address(name) is not None)


def _key_digest(key: SecretStr | None, variable: str) -> bytes:
    if key is None:
        return b""
    text = key.get_secret_value().strip()
    if not re.fullmatch("[ -~]+", text):
        raise CannotStart(variable, "it cannot be sent in a header", "use printable ASCII")
    return blake2s(text.encode()).digest()


@lru_cache(64)
def _name_in(authority: str) -> str | None:
    match = _AUTHORITY.fullmatch(authority.lower())
    return (match[1] or match[2]) if match else None


@lru_cache(64)
def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(name)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
