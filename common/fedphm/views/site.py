"""Where a page is served, and under which names it answers."""

import ipaddress
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from fedphm.errors import ConfigError


@dataclass(frozen=True)
class Site:
    host: str = "127.0.0.1"
    port: int | None = None
    """None is the usual port, or a free one if that is taken."""
    names: tuple[str, ...] = ()
    """What else a browser or Prometheus may call this machine."""

    @classmethod
    def parse(cls, option: str, address: str | None, names: str | None = None) -> Self:
        """From the value of `option`, and that of the same option with `-names` after it."""
        known = tuple(name.strip() for name in (names or "").split(",") if name.strip())
        for name in known:
            if _split(name) != (name.lower(), None):
                raise ConfigError(f"{option}-names {name}: leave out scheme, port and path")
        if not address:
            return cls(names=known)
        host, port = _split(address)
        if not host or port is None:
            raise ConfigError(f"{option} {address}: give HOST:PORT, such as 127.0.0.1:8080")
        return cls(host, port, known)

    def answers_to(self, header: str) -> bool:
        """Whether a request's Host header means this machine.

        A foreign site can point its own name at this machine and so read the page through a
        user's browser. It cannot do that with an IP address, so any of those will do.
        """
        host, _ = _split(header)
        with suppress(ValueError):
            return bool(ipaddress.ip_address(host))
        return host in {name.lower() for name in ("localhost", self.host, *self.names)}

    def url(self, port: int) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def _split(address: str) -> tuple[str, int | None]:
    """The host and port of HOST[:PORT], or no host if it is anything else."""
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.netloc == address and parts.username is None:
            return parts.hostname or "", parts.port
    return "", None
