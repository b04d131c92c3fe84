"""A site's certificate authority."""

import ipaddress
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# A Pi has no real-time clock. If its time falls back, it must still trust its broker.
_VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)
_AUTHORITY_LIFE = timedelta(days=50 * 365)


@dataclass(frozen=True)
class Credential:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    @property
    def key_pem(self) -> str:
        return self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ).decode()

    @property
    def certificate_pem(self) -> str:
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()


class Authority(Credential):
    @classmethod
    def create(cls, site: str, now: datetime) -> Self:
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name(
            [
                x509.NameAttribute(NameOID.ORGANIZATION_NAME, site),
                x509.NameAttribute(NameOID.COMMON_NAME, "Spanwatch site authority"),
            ]
        )
        builder = _certificate(name, key, name, now + _AUTHORITY_LIFE, authority=True)
        return cls(key, builder.sign(key, hashes.SHA256()))

    @classmethod
    def load(cls, key_pem: bytes, certificate_pem: bytes) -> Self:
        key = serialization.load_pem_private_key(key_pem, password=None)
        certificate = x509.load_pem_x509_certificate(certificate_pem)
        if not isinstance(key, ec.EllipticCurvePrivateKey) or (
            key.public_key() != certificate.public_key()
        ):
            raise ValueError("the key does not belong to the certificate")
        return cls(key, certificate)

    def issue(self, name: str, until: datetime, hosts: Sequence[str] = ()) -> Credential:
        """A server's credential if `hosts` are given, else a client's; neither serves as both."""
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
        until = min(until, self.certificate.not_valid_after_utc)
        builder = (
            _certificate(subject, key, self.certificate.subject, until, authority=False)
            .add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
            .add_extension(self._identifier(), critical=False)
        )
        if hosts:
            names = x509.SubjectAlternativeName(map(_host_name, hosts))
            builder = builder.add_extension(names, critical=False)
        return Credential(key, builder.sign(self.key, hashes.SHA256()))

    def revocation_list_pem(self, serials: Iterable[int]) -> str:
        # OpenSSL refuses every client once the list is out of date, so it lasts as long as we do.
        builder = (
            x509.CertificateRevocationListBuilder()
            .issuer_name(self.certificate.subject)
            .last_update(_VALID_FROM)
            .next_update(self.certificate.not_valid_after_utc)
            .add_extension(self._identifier(), critical=False)
        )
        for serial in serials:
            entry = x509.RevokedCertificateBuilder(serial, _VALID_FROM).build()
            builder = builder.add_revoked_certificate(entry)
        revoked = builder.sign(self.key, hashes.SHA256())
        return revoked.public_bytes(serialization.Encoding.PEM).decode()

    def _identifier(self) -> x509.AuthorityKeyIdentifier:
        return x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())


def _certificate(
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    issuer: x509.Name,
    until: datetime,
    *,
    authority: bool,
) -> x509.CertificateBuilder:
    """With the extensions that strict verification, Python's default since 3.13, asks for."""
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(_VALID_FROM)
        .not_valid_after(until)
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
