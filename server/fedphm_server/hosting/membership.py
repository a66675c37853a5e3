"""Who may connect. The commands and a running server share one file, under a lock."""

import hashlib
import json
import secrets
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel, Field

from fedphm.errors import ConfigError, DataError
from fedphm.io.atomic import exclusive, write_atomically
from fedphm.io.formats import FORMATS, upgrade
from fedphm.protocol.enrolment import Denial, DeniedError


class Member(BaseModel):
    token_sha256: str
    expires: datetime
    public_key: str | None = None
    revoked: bool = False

    @property
    def state(self) -> str:
        if self.revoked:
            return "revoked"
        if self.public_key:
            return "enrolled"
        return "invited" if datetime.now(UTC) < self.expires else "expired"


class Register(BaseModel):
    format: int = FORMATS["members"]
    members: dict[str, Member] = Field(default_factory=dict)
    revoked_keys: set[str] = Field(default_factory=set)
    """A key stays revoked even when its name is invited again."""


def _sha256(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Membership:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "members.json"
        self._cached: tuple[object, Register] = None, Register()

    def current(self) -> Register:
        """The same object until the file changes, so it is cheap to ask at every request."""
        if self._path.exists():
            stat = self._path.stat()
            if (version := (stat.st_ino, stat.st_mtime_ns, stat.st_size)) != self._cached[0]:
                self._cached = version, self._read()
        return self._cached[1]

    def states(self, online: Container[str] = ()) -> dict[str, str]:
        """Each member's state: invited, expired, enrolled, online or revoked."""
        return {
            name: "online" if member.state == "enrolled" and name in online else member.state
            for name, member in sorted(self.current().members.items())
        }

    def revoked(self) -> set[str]:
        """As of the last whole file: damage is for the gateway to report, and stops no run."""
        with suppress(DataError):
            self.current()
        return {name for name, member in self._cached[1].members.items() if member.revoked}

    def create(self) -> None:
        with self._editing():
            pass

    def check_exists(self) -> None:
        """Without the file, every node would be told that its key and token are unknown."""
        if not self._path.exists():
            raise DataError(
                f"{self._path} is missing; restore it from a copy, or invite every node anew"
            )

    def invite(self, name: str, valid_for: timedelta) -> str:
        """A new token, which replaces any that `name` has not used."""
        token = secrets.token_urlsafe(32)
        with self._editing() as register:
            if name in register.members and register.members[name].state == "enrolled":
                raise ConfigError(
                    f"{name} is enrolled already; to replace its key, revoke it first"
                )
            expires = datetime.now(UTC) + valid_for
            register.members[name] = Member(token_sha256=_sha256(token), expires=expires)
        return token

    def revoke(self, name: str) -> None:
        with self._editing() as register:
            if (member := register.members.get(name)) is None:
                raise ConfigError(f"there is no node called {name}; `fedphm nodes` lists them")
            member.revoked = True
            if member.public_key:
                register.revoked_keys.add(member.public_key)

    def enrol(self, token: str, public_key: str) -> str:
        """Bind the token's name to the key. A repeat is harmless, as after a lost answer."""
        self.check_exists()
        _admissible(self.current(), token, public_key)  # a bad token never takes the lock
        with self._editing() as register:
            name = _admissible(register, token, public_key)
            register.members[name].public_key = public_key
        return name

    def _read(self) -> Register:
        try:
            return Register(**upgrade("members", json.loads(self._path.read_bytes()), self._path))
        except (TypeError, ValueError) as error:
            raise DataError(f"{self._path} is damaged; restore it from a copy") from error

    @contextmanager
    def _editing(self) -> Iterator[Register]:
        lock = self._path.with_suffix(".lock")
        with exclusive(lock, f"another command is holding {lock}", wait=5):
            register = self._read() if self._path.exists() else Register()
            yield register
            write_atomically(self._path, register.model_dump_json(indent=2), private=True)


def _admissible(register: Register, token: str, public_key: str) -> str:
    members, digest = register.members, _sha256(token)
    name = next((name for name in members if members[name].token_sha256 == digest), None)
    if name is None:
        raise DeniedError(Denial.UNKNOWN_TOKEN)
    if members[name].revoked or public_key in register.revoked_keys:
        raise DeniedError(Denial.REVOKED)
    if members[name].public_key not in (None, public_key):
        raise DeniedError(Denial.USED_TOKEN)
    if members[name].state == "expired":
        raise DeniedError(Denial.EXPIRED_TOKEN)
    if any(members[other].public_key == public_key for other in members if other != name):
        raise DeniedError(Denial.FORBIDDEN, "this key belongs to another node")
    return name
