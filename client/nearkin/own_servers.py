"""TLS for a client that shares a server's variables: `up`'s gateway, or a health check."""

from collections.abc import Mapping
from typing import Any

from nearkin.transport.tls import read_pem


def client_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """What such a client needs besides, in order to trust the server's own certificate."""
    if not (certificate := environment.get("NEARKIN_TLS_CERT")):
        return {}
    needed = {"NEARKIN_TLS_CA": certificate, "NEARKIN_TLS_SERVER_NAME": _name_in(certificate)}
    return {name: value for name, value in needed.items() if value and not environment.get(name)}


def _name_in(path: str) -> str:
    """A name that the certificate is valid for, which the server's local address may not be."""
    from cryptography import x509

    certificate = x509.load_pem_x509_certificates(read_pem(path))[0]
    names: list[Any] = [
        each.value
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for each in extension.value
        if isinstance(each, x509.DNSName | x509.IPAddress)
    ]
    names += [
        each.value for each in certificate.subject.get_attributes_for_oid(x509.OID_COMMON_NAME)
    ]
    return str(names[0]).replace("*", "nearkin") if names else ""
