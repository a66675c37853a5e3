"""How a node gets in: the invitation, the enrolment request, and the reasons to be turned away."""

import re
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from fedphm.document import Document
from fedphm.errors import FedphmError

ENROL_ROUTE = "/v1/enrol"
VERSION_HEADER = "fedphm-version"
PROCESS_HEADER = "fedphm-process"
"""Random for each start of a node, so that the server can tell it from a copy of it."""
RECEIVED_HEADER = "fedphm-received"
"""The id of the last message that reached the node, so that one lost on its way is sent again."""
POLL_SECONDS = 10
"""How long the server holds a node's poll open when there is no work."""


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,47}", name):
        raise ValueError(
            "a node's name is up to 48 letters, digits, '.', '_' and '-', "
            "and starts with a letter or digit"
        )
    return name


NodeName = Annotated[str, AfterValidator(check_name)]


class ServerAccess(Document):
    """The `[server]` table of a node's config."""

    address: str = Field(pattern=r"^(\[[0-9A-Fa-f:.]+\]|[\w.-]+):\d{1,5}$")
    token: SecretStr | None = None
    ca: str | None = None
    """PEM text. Without it the node trusts the system's certificate authorities."""


class Enrolment(Document):
    token: str
    public_key: str


class Denial(StrEnum):
    VERSION = "version"
    CLOCK = "clock"
    UNKNOWN_KEY = "unknown-key"
    REVOKED = "revoked"
    UNKNOWN_TOKEN = "unknown-token"
    USED_TOKEN = "used-token"
    EXPIRED_TOKEN = "expired-token"
    UNAUTHENTICATED = "unauthenticated"
    DUPLICATE = "duplicate"
    FORBIDDEN = "forbidden"
    TOO_LARGE = "too-large"
    MALFORMED = "malformed"
    INCOMPLETE = "incomplete"


class DeniedError(FedphmError):
    """The server turns a request away. Both arguments travel to the node as JSON."""

    def __init__(self, denial: Denial, detail: str = "") -> None:
        super().__init__(f"{denial} ({detail})" if detail else denial)
        self.denial = denial
        self.detail = detail
