"""A server's TLS files, which it follows as they are renewed."""

import math
import time
from datetime import timedelta
from pathlib import Path
from typing import Self

import grpc

from nearkin.errors import InvalidInput
from nearkin.logs import log
from nearkin.transport.tls import PemFiles, is_wanted
from nearkin_common.serving.metrics import NoMetrics
from nearkin_common.serving.options import ServerOptions

_CHECK_SECONDS = 1
_WARN_SECONDS = 86_400  # between two warnings of the same kind
_NOTICE = timedelta(days=14)  # before expiry; or a fifth of its life, if it is short-lived


class Certificates:
    """New connections get the latest files that fit together. Open ones go on as they are."""

    def __init__(self, cert: Path, key: Path, client_ca: Path | None, metrics: NoMetrics) -> None:
        self._paths, self._metrics = (client_ca, key, cert), metrics
        self._check_at, self._logged_cause = 0.0, ""
        self._take(PemFiles.read(*self._paths))

    @classmethod
    def of(cls, options: ServerOptions, metrics: NoMetrics) -> Self | None:
        cert, key, client_ca = options.tls_cert, options.tls_key, options.tls_client_ca
        if cert and key:
            return cls(cert, key, client_ca, metrics)
        if cert or key or client_ca:
            raise InvalidInput("TLS needs both --tls-cert and --tls-key")
        if is_wanted():
            raise InvalidInput(
                "NEARKIN_TLS asks for TLS, but this server has no certificate; give --tls-cert and "
                "--tls-key, or unset NEARKIN_TLS to serve plain text"
            )
        return None

    def credentials(self) -> grpc.ServerCredentials:
        """gRPC asks for the current files before each handshake."""
        given = self._configuration

        def if_renewed() -> grpc.ServerCertificateConfiguration | None:
            nonlocal given
            before, given = given, self._configuration
            return None if given is before else given

        return grpc.dynamic_ssl_server_credentials(given, if_renewed, bool(self._files.ca))  # type: ignore[arg-type]

    def check(self, *, now: bool = False) -> None:
        """Take up changed files, and say so when the certificate nears its end."""
        if time.monotonic() < self._check_at and not now:
            return
        self._check_at = time.monotonic() + _CHECK_SECONDS
        try:
            if (files := PemFiles.read(*self._paths)) != self._files:
                self._take(files)
            self._logged_cause = ""
        except InvalidInput as error:  # as between the writes of a certificate and of its key
            if str(error) != self._logged_cause or now:
                log.error("kept the old certificate", extra={"cause": str(error)})
            self._logged_cause = str(error)
        self._report()

    def _take(self, files: PemFiles) -> None:
        from cryptography import x509  # slow to import

        files.check(*self._paths)
        assert files.key
        assert files.cert
        try:
            chain = x509.load_pem_x509_certificates(files.cert)
        except ValueError as error:
            raise InvalidInput(f"{self._paths[-1]} is not a valid certificate: {error}") from error
        start, self._expiry = chain[0].not_valid_before_utc, chain[0].not_valid_after_utc
        self._warn_at = (self._expiry - min(_NOTICE, (self._expiry - start) / 5)).timestamp()
        self._files, self._is_new = files, True
        self._configuration = grpc.ssl_server_certificate_configuration(
            [(files.key, files.cert)], files.ca
        )

    def _report(self) -> None:
        now, end = time.time(), self._expiry.timestamp()
        facts = {"file": self._paths[-1], "expires": self._expiry.isoformat()}
        if self._is_new:
            self._is_new = False
            self._metrics.certificate_loaded(end)
            log.info("loaded a certificate", extra=facts)
        if now >= self._warn_at:
            self._warn_at = min(now + _WARN_SECONDS, end if now < end else math.inf)
            if now < end:
                log.warning("the certificate expires soon", extra=facts)
            else:
                log.error("the certificate has expired", extra=facts)
