"""Telling a failure that waiting will cure from one that needs a person, and saying what to do."""

import ssl

import httpx

from fedphm import __version__
from fedphm.errors import FederationError
from fedphm.protocol.enrolment import Denial, DeniedError
from fedphm_client.config import NodeConfig

# OpenSSL's verification codes.
_OUT_OF_DATE = (9, 10)
_OTHER_HOST = (62, 64)

_MOST_QUOTED = 100  # characters of what a server or proxy says

_REMEDIES = {
    Denial.VERSION: "the server runs fedphm {detail} and this node {version}; install {detail}",
    Denial.CLOCK: "this machine's clock is {detail} the server's; set both by NTP",
    Denial.UNKNOWN_KEY: "the server does not know this node's key; ask for a new invitation",
    Denial.UNKNOWN_TOKEN: "the server does not know this token; ask for a new invitation",
    Denial.EXPIRED_TOKEN: "the invitation's token has expired; ask for a new invitation",
    Denial.USED_TOKEN: (
        "the invitation's token was already used, with a key other than the one in {folder}. "
        "Restore that folder, or ask the operator to revoke {name} and invite it again"
    ),
    Denial.REVOKED: (
        "the operator has revoked this node. To come back, ask for a new invitation, "
        "and delete node.key from {folder}"
    ),
    Denial.DUPLICATE: (
        "another process is connected as {name}, with a copy of the key in {folder}. "
        "Stop one of the two; a second fleet needs an invitation of its own"
    ),
    Denial.FORBIDDEN: "the server refused this node: {detail}",
    Denial.UNAUTHENTICATED: "the server rejects this node's signature; does a proxy alter headers?",
}


def denial_of(error: httpx.HTTPError) -> DeniedError | None:
    if not isinstance(error, httpx.HTTPStatusError):
        return None
    try:
        body = error.response.json()
        return DeniedError(Denial(body["denial"]), str(body["detail"])[:_MOST_QUOTED])
    except KeyError, TypeError, ValueError:
        return None


def diagnose(error: httpx.HTTPError, node: NodeConfig, address: str) -> FederationError | None:
    """The error to stop with, or None if it is worth trying again."""
    if denied := denial_of(error):
        remedy = _REMEDIES.get(denied.denial)
        words = {"detail": denied.detail, "version": __version__, "folder": node.folder}
        return FederationError(remedy.format(name=node.name, **words)) if remedy else None
    if isinstance(error, httpx.HTTPStatusError):
        status = error.response.status_code
        if status >= 500 or status == httpx.codes.TOO_MANY_REQUESTS:
            return None
        return FederationError(
            f"{address} is not a fedphm server (HTTP {status}); check the address"
        )
    if isinstance(error, httpx.ProxyError):
        return _proxy_refusal(str(error), address)

    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if not isinstance(cause, ssl.SSLCertVerificationError):
        return None
    if cause.verify_code in _OTHER_HOST:
        return FederationError(
            f"host name mismatch: the server's certificate is not for {address}. Use the address "
            "in the invitation, or ask the operator to add this one with `fedphm renew --host`"
        )
    if cause.verify_code in _OUT_OF_DATE:
        return FederationError(
            f"the server's {cause.verify_message}; check this machine's clock, "
            "or ask the operator to run `fedphm renew`"
        )
    return FederationError(
        f"wrong CA: the certificate of {address} is not signed by the authority that this node "
        "trusts. Check the address, or ask the operator for a new invitation"
    )


def _proxy_refusal(answer: str, address: str) -> FederationError | None:
    """httpx gives a proxy's answer only as text: an HTTP status line, or words for SOCKS."""
    if answer.startswith(("407", "Invalid username", "Requested ")):
        return FederationError(
            f"the proxy wants a name and password that it accepts ({answer[:_MOST_QUOTED]}); "
            "set HTTPS_PROXY=http://USER:PASSWORD@HOST:PORT"
        )
    if answer.startswith(("400", "401", "403", "405", "Malformed")) or "not allowed" in answer:
        return FederationError(
            f"the proxy refuses to connect to {address} ({answer[:_MOST_QUOTED]}); "
            "have that allowed, correct HTTPS_PROXY, or add the host to NO_PROXY"
        )
    return None


def outage(error: httpx.HTTPError, address: str, proxy: httpx.Proxy | None) -> str:
    """What to log of a failure that waiting may cure."""
    if proxy and isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return f"cannot reach the proxy {proxy.url.netloc.decode()}, or {address} through it"
    answer = str(error)[:_MOST_QUOTED]
    through = f" through the proxy ({answer})" if isinstance(error, httpx.ProxyError) else ""
    return f"cannot reach {address}{through}, as is usual between runs"
