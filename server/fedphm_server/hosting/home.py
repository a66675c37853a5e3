"""The coordinator's folder: `server.toml`, certificates, members, and who is online."""

import ipaddress
import json
import logging
import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import tomli_w
from pydantic import AfterValidator, Field

from fedphm.document import Document, validate
from fedphm.errors import ConfigError, FedphmError
from fedphm.io.atomic import exclusive, write_atomically
from fedphm.io.formats import FORMATS, upgrade
from fedphm.io.toml import read_toml
from fedphm.protocol.enrolment import check_name
from fedphm_server.hosting import certificates
from fedphm_server.hosting.membership import Membership

log = logging.getLogger(__name__)

SERVER_FILE = "server.toml"
DEFAULT_PORT = 9092
_SERVER_LOCK, _ONLINE_FILE = "server.lock", "online.json"
_EXPIRY_WARNING = timedelta(days=60)
_FIRST_RUN = {"model": "trend"}  # the default elsewhere is the paper's, which is less accurate


def _check_host(host: str) -> str:
    if not (_address(host) or re.fullmatch(r"[A-Za-z0-9_]([\w.-]{0,251}\w)?", host, re.ASCII)):
        raise ValueError(f"{host!r} is not a host name or IP address; leave out scheme and port")
    return host


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class ServerFile(Document):
    hosts: list[Annotated[str, AfterValidator(_check_host)]] = Field(min_length=1)
    """What nodes may call the server. Invitations give the first."""
    port: int = Field(DEFAULT_PORT, ge=1, le=65535)
    bind: str
    certificate: Path = Path(certificates.CERTIFICATE)
    key: Path = Path(certificates.KEY)
    ca: Path | None = None
    """What nodes are told to trust. Without it they use their system's authorities."""
    run: dict[str, Any] = Field(default_factory=dict)


def _default_bind(hosts: Iterable[str]) -> str:
    """Loopback if that is all that the hosts name, and otherwise every interface."""
    addresses = [_address("127.0.0.1" if host == "localhost" else host) for host in hosts]
    if len(set(addresses)) == 1 and addresses[0] and addresses[0].is_loopback:
        return str(addresses[0])
    return "::" if any(address and address.version == 6 for address in addresses) else "0.0.0.0"


@dataclass(frozen=True)
class Home:
    path: Path
    settings: ServerFile

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / SERVER_FILE).is_file():
            raise ConfigError(f"{path} has no {SERVER_FILE}; make one with `fedphm init`")
        file = path / SERVER_FILE
        settings = upgrade("server config", read_toml(file), file)
        return cls(path, validate(ServerFile, settings, lambda key: f"{file}: {key}"))

    @classmethod
    def create(cls, path: Path, hosts: list[str], **given: object) -> Self:
        """Make certificates too, unless `given` names the operator's own."""
        if any((path / name).exists() for name in (SERVER_FILE, certificates.CA_KEY)):
            raise ConfigError(f"{path} is a coordinator's folder already")
        values = {key: value for key, value in given.items() if value is not None}
        if own := values.keys() & {"certificate", "key", "ca"}:
            if not own >= {"certificate", "key"}:
                raise ConfigError("your own certificate needs both --certificate and --key")
        else:
            values["ca"] = certificates.CA
        values = {"hosts": hosts, "bind": _default_bind(hosts), "run": _FIRST_RUN, **values}
        home = cls(path, validate(ServerFile, values, lambda key: f"--{key.rstrip('s')}"))
        if own:
            home._prove_certificate()
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not own:
            certificates.create_authority(path)
            certificates.issue_certificate(path, hosts)
        home.membership.create()
        home._write_settings()
        return home

    def renew(self, hosts: list[str]) -> None:
        if not (self.path / certificates.CA_KEY).exists():
            raise ConfigError(f"{self.path} uses your own certificate; replace its files instead")
        values = self.settings.model_dump() | {"hosts": hosts or self.settings.hosts}
        renewed = Home(self.path, validate(ServerFile, values, lambda _: "--host"))
        certificates.issue_certificate(self.path, renewed.settings.hosts)
        if hosts:
            renewed._write_settings()

    @property
    def certificate(self) -> Path:
        return self.path / self.settings.certificate

    @property
    def key(self) -> Path:
        return self.path / self.settings.key

    @property
    def last_summary(self) -> Path:
        return self.path / "last-summary.json"

    def check_ready(self) -> None:
        """Raise now what would otherwise be told to the first node."""
        self.membership.check_exists()
        self.membership.current()
        certificates.presenting(self.certificate, self.key)
        if certificates.time_left(self.certificate) < timedelta(0):
            raise ConfigError(f"{self.certificate} has expired; run `fedphm renew {self.path}`")

    def warn_of_expiry(self) -> None:
        if (left := certificates.time_left(self.certificate)) < _EXPIRY_WARNING:
            log.warning("%s expires in %d days; see `fedphm renew`", self.certificate, left.days)

    def _prove_certificate(self) -> None:
        """Shake hands as a node will, under each of the server's names."""
        server, authority = certificates.presenting(self.certificate, self.key), self._authority()
        for host in self.settings.hosts:
            if fault := certificates.handshake_fault(server, authority, host):
                trusted = self.settings.ca or "the system's authorities"
                raise ConfigError(
                    f"nodes that call {host} and trust {trusted} would refuse {self.certificate}: "
                    f"{fault}. It must list each --host, and hold the whole chain up to --ca"
                )

    def _authority(self) -> str | None:
        ca = self.settings.ca
        return certificates.certificates_in(self.path / ca) if ca else None

    @cached_property
    def membership(self) -> Membership:
        return Membership(self.path)

    def invite(
        self,
        name: str,
        out: Path,
        valid_for: timedelta,
        *,
        host: str | None = None,
        data: Mapping[str, Any] | None = None,
    ) -> None:
        """Write the one file that a node needs."""
        host = host or self.settings.hosts[0]
        try:
            check_name(name)
        except ValueError as error:
            raise ConfigError(f"{name!r}: {error}") from None
        if host not in self.settings.hosts:
            raise ConfigError(f"--host {host} is not one of {', '.join(self.settings.hosts)}")
        if out.exists() or not out.parent.is_dir():
            raise ConfigError(f"{out} exists already, or its folder does not; choose another --out")
        server = {"address": f"{f'[{host}]' if ':' in host else host}:{self.settings.port}"}
        ca = {"ca": authority} if (authority := self._authority()) else {}
        server |= {"token": self.membership.invite(name, valid_for), **ca}
        text = tomli_w.dumps(
            {"format": FORMATS["node config"], "name": name, "server": server},
            multiline_strings=True,
        )
        ending = tomli_w.dumps({"data": data}) if data else '# [data]\n# path = "engines.csv"\n'
        heading = f"# Add a [data] table like the one at the end, and run: fedphm node {name}.toml"
        write_atomically(out, f"{heading}\n{text}\n{ending}", private=True)

    def serving(self) -> AbstractContextManager[None]:
        return exclusive(self.path / _SERVER_LOCK, f"a server is running from {self.path}", wait=1)

    def note_online(self, names: Iterable[str]) -> None:
        write_atomically(self.path / _ONLINE_FILE, json.dumps(sorted(names)))

    def states(self) -> dict[str, str]:
        """Each member's state: invited, expired, enrolled, online or revoked."""
        try:
            with exclusive(self.path / _SERVER_LOCK, ""):
                online: list[str] = []
        except FedphmError:
            note = self.path / _ONLINE_FILE
            online = json.loads(note.read_text()) if note.exists() else []
        return self.membership.states(online)

    def _write_settings(self) -> None:
        settings = self.settings.model_dump(mode="json", exclude_none=True)
        content = tomli_w.dumps({"format": FORMATS["server config"], **settings})
        write_atomically(self.path / SERVER_FILE, content)
