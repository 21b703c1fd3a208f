"""TLS: what a failure says, renewing certificates, and never falling back to plain text."""

import asyncio
import os
import pty
import re
import select
import signal
import socket
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from nearkin import AsyncClassifier, Classifier, InvalidInput, Tls, Unavailable
from nearkin.addresses import Address
from nearkin_common.serving.access import check_access
from nearkin_common.serving.options import ServerOptions
from tests.servers import NEARKIN, eventually, nearkin, serve

SETOSA = [5.1, 3.5, 1.4, 0.2]
AUTHORITY, STRANGER = trustme.CA(), trustme.CA()
NOW = datetime.now(UTC).replace(microsecond=0)


def issue(path, issuer=AUTHORITY, days=90):
    """Writes a certificate that ends in so many days, and its key. Returns both paths."""
    end = NOW + timedelta(days)
    issued = issuer.issue_cert(
        "127.0.0.1", "localhost", not_before=end - timedelta(365), not_after=end
    )
    issued.cert_chain_pems[0].write_to_path(path)
    issued.private_key_pem.write_to_path(key := path.with_suffix(".key"))
    return path, key


@pytest.fixture
def ca(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca")
    return tmp_path / "ca"


def label(address, tls):
    with Classifier(address, tls=tls, timeout=10) as iris:
        return iris.classify(SETOSA).label


def failures(*attempts):
    """What each (address, tls) raises. They run together, as each is tried for a second."""

    async def attempt(address, tls):
        async with AsyncClassifier(address, tls=tls) as iris:
            with pytest.raises(Unavailable) as failure:
                await iris.classify(SETOSA)
        return str(failure.value)

    async def together():
        return await asyncio.gather(*(attempt(*each) for each in attempts))

    return asyncio.run(together())


def test_a_failure_names_its_cause(iris_model, iris_server, ca, tmp_path):
    (cert, key), (old, old_key) = issue(tmp_path / "server"), issue(tmp_path / "old", days=-1)
    client, other = issue(tmp_path / "client"), tmp_path / "other"
    STRANGER.cert_pem.write_to_path(other)
    options = ["--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca]
    with (
        serve("classifier", iris_model, *options) as server,
        serve("classifier", iris_model, "--tls-cert", old, "--tls-key", old_key) as expired,
    ):
        address = server.address
        assert label(address, Tls(ca, *client)) == "setosa"
        assert label(address.replace("127.0.0.1", "localhost"), Tls(ca, *client)) == "setosa"
        names = "NEARKIN_TLS_CA", "NEARKIN_TLS_CLIENT_CERT", "NEARKIN_TLS_CLIENT_KEY"
        env = dict(zip(names, map(str, [ca, *client]), strict=True))
        nearkin("status", "classifier", "--server", address, env=env)

        causes = {
            "its certificate has expired": (expired.address, Tls(ca)),
            f"not from an authority in {other}": (address, Tls(other, *client)),
            "not from a public authority": (address, True),
            "for another name": (address, Tls(ca, *client, "other")),
            "requires a client certificate": (address, Tls(ca)),
            f"client certificate {old} has expired": (address, Tls(ca, old, old_key)),
            "not from the authority": (address, Tls(ca, *issue(tmp_path / "s", STRANGER))),
            "a server that uses TLS": (address, False),
            "does not use TLS": (iris_server.address, Tls(ca)),
        }
        for cause, message in zip(causes, failures(*causes.values()), strict=True):
            assert (cause in message, "start it" in message) == (True, False), message
        assert expired.events("the certificate has expired")


def test_a_wrong_file_is_named(ca, tmp_path):
    (cert, _), (_, key) = issue(tmp_path / "one"), issue(tmp_path / "two")
    with pytest.raises(InvalidInput, match=r"two\.key is not the unencrypted key"):
        check_access(Address("127.0.0.1", 0), ServerOptions(tls_cert=cert, tls_key=key))
    with pytest.raises(InvalidInput, match=r"two\.key is not the unencrypted key"):
        Classifier(tls=Tls(ca, cert, key))
    with pytest.raises(InvalidInput, match=r"two\.key holds no certificate"):
        Classifier(tls=Tls(key))


def test_renewed_files_are_taken_up_by_servers_and_clients(iris_model, ca, tmp_path):
    (cert, key), client = issue(tmp_path / "server", days=3), issue(tmp_path / "client", days=-1)
    options = ["--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca]

    def days_left():
        (end,) = re.findall(r"^nearkin_certificate_expiry\w+ (.+)", server.metrics(), re.M)
        return (float(end) - NOW.timestamp()) / 86_400

    with (
        serve("classifier", iris_model, *options, "--metrics", "127.0.0.1:0") as server,
        Classifier(server.address, tls=Tls(ca, *client)) as iris,
    ):
        issue(client[0])
        assert iris.classify(SETOSA).label == "setosa"
        assert (len(server.events("the certificate expires soon")), days_left()) == (1, 3)

        cert.write_bytes(issue(tmp_path / "half")[0].read_bytes())
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: server.events("kept the old certificate"))
        assert label(server.address, Tls(ca, *client)) == "setosa"

        STRANGER.cert_pem.write_to_path(tmp_path / "new-ca")
        issue(cert, STRANGER)
        eventually(lambda: len(server.events("loaded a certificate")) == 2)
        assert label(server.address, Tls(tmp_path / "new-ca", *client)) == "setosa"
        assert iris.classify(SETOSA).label == "setosa"  # on the connection that it had
        assert (len(server.events("the certificate expires soon")), days_left()) == (1, 90)


def test_a_server_still_stops_when_its_terminal_closes(iris_model):
    window, terminal = pty.openpty()
    command = [*NEARKIN, "serve", "classifier", iris_model, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE) as server:
        try:
            assert b"serving" in server.stdout.readline()
            os.close(terminal)
            os.close(window)
            server.send_signal(signal.SIGHUP)  # as the shell then does
            assert server.wait(60) == 0
        finally:
            server.kill()


@pytest.mark.parametrize("value", ["1", "on", "ON", " True ", "yes", "y"])
def test_the_switch_turns_tls_on_and_a_server_with_no_certificate_refuses(value, monkeypatch):
    monkeypatch.setenv("NEARKIN_TLS", value)
    assert Tls.from_environment() == Tls()
    with pytest.raises(InvalidInput, match="no certificate"):
        check_access(Address("127.0.0.1", 0), ServerOptions())


@pytest.mark.parametrize(
    "setting",
    ["NEARKIN_TLS=required", "NEARKIN_TLS=ca.pem", "NEARKIN_SSL=1", "NEARKIN_TLS_CA_FILE=ca.pem"],
)
def test_a_slip_never_means_plain_text(setting, monkeypatch):
    name, value = setting.split("=")
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidInput, match=name):
        Classifier()
    with pytest.raises(InvalidInput, match=name):
        check_access(Address("127.0.0.1", 0), ServerOptions())
    with pytest.raises(InvalidInput, match="tls is"):
        Classifier(tls="")


def test_only_a_proxy_that_is_meant_for_grpc_is_used(iris_server, monkeypatch):
    named = iris_server.address.replace("127.0.0.1", "LOCALHOST")  # not taken for loopback
    for name in "no_proxy", "no_grpc_proxy":
        monkeypatch.delenv(name, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in "http_proxy", "https_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        assert label(named, False) == label([named, iris_server.address], False) == "setosa"
        assert not select.select([proxy], [], [], 0)[0]

        monkeypatch.setenv("grpc_proxy", os.environ["http_proxy"])
        with Classifier(named, timeout=0.2) as iris, pytest.raises(TimeoutError):
            iris.info()
        assert select.select([proxy], [], [], 60)[0]
