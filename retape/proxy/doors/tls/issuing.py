"""Makes certificates. Its library is slow to load, so it is imported only for a set of hosts that is new."""

import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

# The agent's clock may be frozen at any date.
_VALID = datetime(1970, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC)
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def issue(hosts: Iterable[str]) -> bytes:
    """In PEM: a key, its certificate for `hosts`, and last a new CA's. The CA's key is gone, so it signs no other."""
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca_name = f"CN=retape CA {secrets.token_hex(8)}"

    def signed(name: str, owner: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        issuer, subject = map(x509.Name.from_rfc4514_string, (ca_name, name))
        builder = x509.CertificateBuilder(issuer, subject, owner.public_key(), x509.random_serial_number(), *_VALID)
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(owner.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
            x509.BasicConstraints(ca=owner is ca_key, path_length=None),
            *extensions,
        ):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(ca_key, hashes.SHA256()).public_bytes(Encoding.PEM)

    names = x509.SubjectAlternativeName(map(_general_name, hosts))
    return (
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        + signed("CN=retape", key, names, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]))
        + signed(ca_name, ca_key, _SIGNS_CERTIFICATES)
    )


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)
