"""The proxy that the environment names for the server, if any.

httpx would read the variables itself, but it fails on some, such as `NO_PROXY=[::1]`.
"""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx

from fedphm.errors import ConfigError


def proxy_for(address: str) -> httpx.Proxy | None:
    """`address` is HOST:PORT."""
    proxies = getproxies()
    if any(_exempts(entry.strip(), address) for entry in proxies.get("no", "").split(",")):
        return None
    if not (url := proxies.get("https") or proxies.get("all")):
        return None
    try:
        return httpx.Proxy(url if "://" in url else f"http://{url}")
    except ValueError, httpx.InvalidURL:
        # Neither the address nor the error is shown, since both may hold a password.
        raise ConfigError(
            f"{'HTTPS_PROXY' if 'https' in proxies else 'ALL_PROXY'} is not a proxy that fedphm "
            "can use; write http://, https:// or socks5://, then [USER:PASSWORD@]HOST:PORT, "
            "with any sign in the password percent-encoded"
        ) from None


def _exempts(entry: str, address: str) -> bool:
    """Whether an entry of NO_PROXY covers the address: as a host, a domain or a network."""
    server = urlsplit(f"//{address}")
    host = server.hostname or ""
    entry = entry.lower().rpartition("://")[2].removesuffix("/").removesuffix(f":{server.port}")
    if entry == "*":
        return True
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.lstrip("*.")
    return bool(domain) and (host == domain or host.endswith(f".{domain}"))
