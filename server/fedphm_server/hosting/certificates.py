"""A private certificate authority for one federation, and the server certificate that it signs."""

import ipaddress
import ssl
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedphm.errors import ConfigError
from fedphm.io.atomic import write_atomically
from fedphm.protocol.keys import create_key, read_key
from fedphm.protocol.tls import trusting

CA, CA_KEY = "ca.pem", "ca.key"
CERTIFICATE, KEY = "server.pem", "server.key"
_CA_LIFE = timedelta(days=20 * 365)
_SERVER_LIFE = timedelta(days=825)
_FLIGHTS = 3  # the most that each side sends in a handshake


def create_authority(folder: Path) -> None:
    key = create_key(folder / CA_KEY)
    name = _name("fedphm federation authority")
    signing_only = x509.KeyUsage(
        key_cert_sign=True,
        crl_sign=True,
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        _builder(name, key, _CA_LIFE)
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signing_only, critical=True)
        .sign(key, hashes.SHA256())
    )
    write_atomically(folder / CA, certificate.public_bytes(Encoding.PEM))


def issue_certificate(folder: Path, hosts: Sequence[str]) -> None:
    """Nodes trust the authority, so a new certificate needs nothing of them."""
    authority = x509.load_pem_x509_certificate((folder / CA).read_bytes())
    signer = read_key(folder / CA_KEY)
    key = read_key(folder / KEY) if (folder / KEY).exists() else create_key(folder / KEY)
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    certificate = (
        _builder(_name("fedphm server"), key, _SERVER_LIFE)
        .issuer_name(authority.subject)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(issuer, critical=False)
        .sign(signer, hashes.SHA256())
    )
    write_atomically(folder / CERTIFICATE, certificate.public_bytes(Encoding.PEM))


def time_left(certificate: Path) -> timedelta:
    leaf = x509.load_pem_x509_certificates(certificate.read_bytes())[0]
    return leaf.not_valid_after_utc - datetime.now(UTC)


def certificates_in(file: Path) -> str:
    """As PEM, and nothing else of the file: an authority's often holds its private key too."""
    try:
        found = x509.load_pem_x509_certificates(file.read_bytes())
    except ValueError:
        raise ConfigError(f"{file} holds no certificate in PEM form") from None
    return "".join(each.public_bytes(Encoding.PEM).decode() for each in found)


def presenting(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password=b"")
    except OSError as error:
        raise ConfigError(
            f"{certificate} and {key} are not a readable PEM certificate "
            f"and its unencrypted key: {error.strerror}"
        ) from error
    return context


def handshake_fault(server: ssl.SSLContext, authority: str | None, host: str) -> str | None:
    """Why a node would refuse the server, found by a TLS handshake in memory."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    node = trusting(authority).wrap_bio(down, up, server_hostname=host)
    peer = server.wrap_bio(up, down, server_side=True)
    try:
        for side in (node, peer) * _FLIGHTS:
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
    except ssl.SSLError as error:
        return str(getattr(error, "verify_message", error.reason)).rstrip(".")
    return None


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _builder(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # so that a slow clock gets the clearer error
        .not_valid_after(now + life)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
