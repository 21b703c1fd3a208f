"""Tokens and TLS."""

import pytest
import trustme

from nearkin import Classifier, PermissionDenied, Recommender, Tls, Unauthenticated, Unavailable
from nearkin.addresses import Address
from nearkin.errors import InvalidInput
from nearkin.transport.rpcs import rpcs_of
from nearkin_classifier.api.service import ClassifierService
from nearkin_common.serving.access import check_access
from nearkin_common.serving.options import ServerOptions
from nearkin_recommender.api.service import RecommenderService
from tests.load import channel, outcome
from tests.servers import nearkin, serve

TOKENS = {"NEARKIN_TOKEN": "full-secret", "NEARKIN_READ_TOKEN": "read-secret"}
WRITES = {"rate", "unrate", "forget", "set_hidden"}
SETOSA = [5.1, 3.5, 1.4, 0.2]


@pytest.mark.parametrize(
    ("service", "folder"),
    [(ClassifierService, "iris_folder"), (RecommenderService, "films_folder")],
)
def test_every_rpc_with_every_token(service, folder, request):
    paths = {rpc.path: rpc.name for each in service.descriptors for rpc in rpcs_of(each)}
    paths = {path: name for path, name in paths.items() if path.startswith("/nearkin.")}
    paths["/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"] = "reflect"
    refusals = {"UNAUTHENTICATED", "PERMISSION_DENIED"}
    folder = request.getfixturevalue(folder)
    with serve(service.kind, folder, env=TOKENS) as server, channel(server.address) as connection:

        def status(path, header):
            metadata = [("authorization", header)] if header else []
            code, reply = outcome(connection.unary_unary(path), b"", metadata=metadata)
            assert "secret" not in str(reply)
            return code

        for path, name in paths.items():
            for header in (
                None,
                "Bearer wrong-secret",
                "Bearer ",
                "full-secret",
                "Basic full-secret",
            ):
                assert status(path, header) == "UNAUTHENTICATED", (path, header)
            read_only = status(path, "Bearer read-secret")
            assert read_only == "PERMISSION_DENIED" if name in WRITES else read_only not in refusals
            assert status(path, "bearer full-secret") not in refusals
        assert status("/grpc.health.v1.Health/Check", None) == "OK"
    assert "secret" not in server.log


def test_the_client_sends_its_token(films_folder):
    with serve("recommender", films_folder, env=TOKENS) as server:
        with (
            Recommender(server.address) as anyone,
            pytest.raises(Unauthenticated, match="NEARKIN_TOKEN"),
        ):
            anyone.recommend("9")
        with Recommender(server.address, token="read-secret\n") as reader:
            assert reader.recommend("9").items
            with pytest.raises(PermissionDenied):
                reader.forget("9")
        nearkin("forget", 9, "--server", server.address, env=TOKENS)
    assert "secret" not in nearkin("serve", "recommender", "--help", env=TOKENS).stdout


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "example.invalid"])
def test_beyond_loopback_needs_authentication_or_an_explicit_flag(host):
    address = Address(host, 50051)
    with pytest.raises(InvalidInput, match="--allow-unauthenticated"):
        check_access(address, ServerOptions())
    with pytest.raises(InvalidInput, match="blank"):
        check_access(address, ServerOptions(token=" "))
    check_access(address, ServerOptions(token="secret"))
    check_access(address, ServerOptions(allow_unauthenticated=True))


def test_a_server_checks_access_before_loading_a_model():
    options = ["no such table", "--listen", "0.0.0.0:0"]
    done = nearkin("serve", "classifier", *options, env={"NEARKIN_TOKEN": ""}, status=1)
    assert "--allow-unauthenticated" in done.stderr


def test_a_client_warns_before_sending_a_token_in_plain_text():
    with pytest.warns(UserWarning, match="without TLS"):
        Classifier("192.0.2.1:50051", token="secret").close()  # no call, so nothing is sent


@pytest.fixture
def pem(tmp_path):
    authority, stranger = trustme.CA(), trustme.CA()
    blobs = {"ca": authority.cert_pem, "stranger-ca": stranger.cert_pem}
    for name, issuer in [("server", authority), ("client", authority), ("stranger", stranger)]:
        issued = issuer.issue_cert("127.0.0.1", "localhost")
        blobs |= {name: issued.cert_chain_pems[0], f"{name}-key": issued.private_key_pem}
    for name, blob in blobs.items():
        blob.write_to_path(tmp_path / name)
    return tmp_path.joinpath


def label(address, tls):
    with Classifier(address, tls=tls, timeout=10) as iris:
        return iris.classify(SETOSA).label


def test_tls(iris_model, pem):
    with serve(
        "classifier", iris_model, "--tls-cert", pem("server"), "--tls-key", pem("server-key")
    ) as server:
        assert label(server.address, Tls(pem("ca"))) == "setosa"
        assert label(server.address.replace("127.0.0.1", "localhost"), Tls(pem("ca"))) == "setosa"
        nearkin(
            "status",
            "classifier",
            "--server",
            server.address,
            env={"NEARKIN_TLS_CA": str(pem("ca"))},
        )
        for wrong in (False, Tls(pem("stranger-ca")), Tls(pem("ca"), server_name="other")):
            with pytest.raises(Unavailable):
                label(server.address, wrong)


def test_mutual_tls(iris_model, pem):
    options = [
        "--tls-cert",
        pem("server"),
        "--tls-key",
        pem("server-key"),
        "--tls-client-ca",
        pem("ca"),
    ]
    with serve("classifier", iris_model, *options) as server:
        assert label(server.address, Tls(pem("ca"), pem("client"), pem("client-key"))) == "setosa"
        for wrong in (Tls(pem("ca")), Tls(pem("ca"), pem("stranger"), pem("stranger-key"))):
            with pytest.raises(Unavailable):
                label(server.address, wrong)


def test_a_key_that_does_not_match_the_certificate_is_named(pem):
    options = ServerOptions(tls_cert=pem("server"), tls_key=pem("client-key"))
    with pytest.raises(InvalidInput, match="client-key"):
        check_access(Address("127.0.0.1", 0), options)


def test_a_server_can_hide_its_training_rows(iris_model):
    with (
        serve("classifier", iris_model, "--hide-rows") as server,
        Classifier(server.address) as iris,
    ):
        assert (iris.classify(SETOSA).label, iris.info().features[0].maximum) == ("setosa", None)
        with pytest.raises(PermissionDenied):
            iris.classify_batch([SETOSA], explain=True)
