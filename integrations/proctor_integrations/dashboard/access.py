"""Who may read the dashboard, which shows every user's questions."""

import base64
import binascii
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from proctor.errors import InputError

TOKEN_VARIABLE = "PROCTOR_DASHBOARD_TOKEN"
_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"  # the address to listen on
    token: str | None = field(default=None, repr=False)
    names: Collection[str] = ()  # others by which it is reached

    def __post_init__(self) -> None:
        if self.token is None and not all(map(_is_loopback, (self.host, *self.names))):
            raise InputError(f"Other machines could then read every user's questions. Set {TOKEN_VARIABLE} first.")
        if self.token is not None and len(self.token) < _SHORTEST_TOKEN:
            raise InputError(f"{TOKEN_VARIABLE} is too easy to guess. Give it at least {_SHORTEST_TOKEN} characters.")

    def knows(self, host_header: str) -> bool:
        """A page elsewhere can point its own name at this server, and then read it. It cannot forge an address."""
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
        except ValueError:
            return False
        is_ours = name in {known.lower() for known in (self.host, *self.names)}
        return is_ours or _is_loopback(name) or (self.token is not None and _address(name) is not None)

    def admits(self, authorization: str) -> bool:
        """The token comes as a bearer token or, from a browser, as the password of any user."""
        if self.token is None:
            return True
        scheme, _, credentials = authorization.partition(" ")
        given = credentials.encode("latin-1", "replace")
        if scheme.lower() == "basic":
            try:
                given = base64.b64decode(given).partition(b":")[2]
            except binascii.Error:
                return False
        return secrets.compare_digest(given, self.token.encode())


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"
