"""Tokens."""

import json
from datetime import UTC, datetime

import pytest

from nearkin import Classifier, PermissionDenied, Recommender, Unauthenticated
from nearkin.addresses import Address
from nearkin.errors import InvalidInput
from nearkin.transport.rpcs import rpcs_of
from nearkin.v1 import recommender_pb2
from nearkin_classifier.api.open_inference.service import InferenceService
from nearkin_common.serving import public
from nearkin_common.serving.access import check_access
from nearkin_common.serving.options import ServerOptions
from nearkin_recommender.api.service import RecommenderService
from tests.load import channel, outcome
from tests.servers import nearkin, serve

TOKENS = {"NEARKIN_TOKEN": "full-secret", "NEARKIN_READ_TOKEN": "read-secret"}
TOKENS["NEARKIN_PUBLIC_TOKEN"] = "public-secret"
WRITES = {"record", "rate", "unrate", "forget", "set_hidden", "put_items", "delete_items"}
WRITES |= {"add_examples", "remove_examples"}
NOT_PUBLIC = WRITES | {"list_users", "list_ratings", "recommend_batch", "get_items", "get_overview"}
NOT_PUBLIC |= {"list_examples"}
SETOSA = [5.1, 3.5, 1.4, 0.2]


@pytest.mark.parametrize(
    ("service", "folder"),
    [(InferenceService, "iris_folder"), (RecommenderService, "films_folder")],
)
def test_every_rpc_with_every_token(service, folder, request):
    paths = {rpc.path: rpc.name for each in service.descriptors for rpc in rpcs_of(each)}
    paths = {path: name for path, name in paths.items() if name not in service.health_methods}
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
            is_closed = name in WRITES | public.FULL_TOKEN_RPCS
            assert read_only == "PERMISSION_DENIED" if is_closed else read_only not in refusals
            limited = status(path, "Bearer public-secret")
            assert limited == "PERMISSION_DENIED" if name in NOT_PUBLIC else limited not in refusals
            assert status(path, "bearer full-secret") not in refusals
        assert status("/grpc.health.v1.Health/Check", None) == "OK"
    assert "secret" not in server.log


def test_every_rpc_and_field_is_classified_for_the_public_token():
    services = [*InferenceService.descriptors, *RecommenderService.descriptors]
    rpcs = [rpc for service in services for rpc in rpcs_of(service)]
    assert sorted({rpc.name for rpc in rpcs}) == sorted([*public.OPEN_RPCS, *public.CLOSED_RPCS])
    opened = [rpc for rpc in rpcs if rpc.name in public.OPEN_RPCS]
    kinds = [kind.DESCRIPTOR for rpc in opened for kind in (rpc.request, rpc.response)]
    for kind in kinds:
        fields = public.FIELDS.get(kind.name, public.Fields())
        assert sorted(kind.fields_by_name) == sorted(" ".join(fields).split()), kind.name
        inside = [field for field in kind.fields if field.name not in fields.closed.split()]
        kinds += filter(None, map(public.inner_type, inside))
    assert set(public.FIELDS) <= {kind.name for kind in kinds}


def test_a_field_that_nobody_has_classified_is_closed(monkeypatch, request):
    request.addfinalizer(public._plan.cache_clear)
    public._plan.cache_clear()
    monkeypatch.setitem(public.FIELDS, "RecommendOptions", public.Fields("n"))
    monkeypatch.setitem(public.FIELDS, "ScoredItem", public.Fields("id"))
    with pytest.raises(PermissionDenied, match="diversity"):
        public.check_request(recommender_pb2.RecommendRequest(options={"n": 1, "diversity": 1}))
    reply = recommender_pb2.RecommendResponse(items=[{"id": "1", "title": "Hamlet"}])
    public.redact(reply)
    assert reply == recommender_pb2.RecommendResponse(items=[{"id": "1"}])


def test_the_public_token_gets_lists_but_no_history(films_folder):
    with (
        serve("recommender", films_folder, env=TOKENS) as server,
        Recommender(server.address, token="public-secret") as shop,
        Recommender(server.address, token="read-secret") as reader,
    ):
        at = datetime(2030, 1, 1, tzinfo=UTC)
        visitor = {"history": ["1"], "explain": True, "only": ["3", "5"], "n": 40, "at": at}
        assert shop.recommend(**visitor) == reader.recommend(**visitor)
        assert shop.predict(None, ["3"], history=["1"], explain=True)[0].because[0].id == "1"
        assert (shop.similar("1"), shop.search("rec")) == (
            reader.similar("1"),
            reader.search("rec"),
        )
        own = {"n": 20, "exclude": ["1"], "predict": True, "diversity": 0.2}
        lists = [[item.id for item in each.recommend("9", **own)] for each in (shop, reader)]
        assert lists[0] == lists[1]

        for probe in (
            {"explain": True},
            {"allow_seen": True},
            {"only": ["1"]},
            {"only": []},
            {"genres": "Drama"},
            {"exclude_genres": "Drama"},
            {"history": ["1"]},
            {"at": at},
            {"n": 21},
            {"exclude": list(range(21))},
        ):
            with pytest.raises(PermissionDenied, match="with a user id"):
                shop.recommend("9", **probe)
        with pytest.raises(PermissionDenied, match="user_id"):
            shop.predict("9", ["1"])

        env = {"NEARKIN_RECOMMENDER": server.address, "NEARKIN_TOKEN": "public-secret"}
        assert "Godfather" in nearkin("recommend", 9, "-n", 20, env=env).stdout
        for flags in [], ["--json"]:
            shown = nearkin("status", "recommender", *flags, env=env).stdout
            assert ("ratings.csv" in shown, "sqlite" in shown, "v1" in shown) == (
                False,
                False,
                True,
            )
        assert json.loads(shown)["recommender"]["replicas"][0]["store"]["reachable"]
        assert reader.info().model.store.url.startswith("sqlite")


def test_the_public_token_gets_labels_but_no_rows(iris_model):
    with (
        serve("classifier", iris_model, env={"NEARKIN_PUBLIC_TOKEN": "public-secret"}) as server,
        Classifier(server.address, token="public-secret") as iris,
        Classifier(server.address) as anyone,
    ):
        assert iris.classify(SETOSA).label == iris.classify_batch([SETOSA]).labels[0] == "setosa"
        info = iris.info()
        assert (info.rows_hidden, info.model.source, len(info.classes)) == (True, "", 3)
        assert {(f.minimum, f.median, f.maximum) for f in info.features} == {(None, None, None)}
        with pytest.raises(PermissionDenied, match="explain"):
            iris.classify(SETOSA, explain=True)
        with pytest.raises(PermissionDenied, match="explain"):
            iris.classify_batch([SETOSA], explain=True)
        with pytest.raises(Unauthenticated):
            anyone.classify(SETOSA)


@pytest.mark.parametrize("other", ["token", "read_token"])
def test_the_tokens_must_differ(other):
    options = ServerOptions(public_token="secret\n", **{other: "secret"})
    with pytest.raises(InvalidInput, match="differ"):
        check_access(Address("127.0.0.1", 0), options)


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
    check_access(address, ServerOptions(public_token="secret"))
    check_access(address, ServerOptions(allow_unauthenticated=True))


def test_a_server_checks_access_before_loading_a_model():
    options = ["no such table", "--listen", "0.0.0.0:0"]
    done = nearkin("serve", "classifier", *options, env={"NEARKIN_TOKEN": ""}, status=1)
    assert "--allow-unauthenticated" in done.stderr


def test_a_client_warns_before_sending_a_token_in_plain_text():
    with pytest.warns(UserWarning, match="without TLS"):
        Classifier("192.0.2.1:50051", token="secret").close()  # no call, so nothing is sent


def test_a_server_can_hide_its_training_rows(iris_model):
    with (
        serve("classifier", iris_model, "--hide-rows") as server,
        Classifier(server.address) as iris,
    ):
        assert (iris.classify(SETOSA).label, iris.info().features[0].maximum) == ("setosa", None)
        with pytest.raises(PermissionDenied):
            iris.classify_batch([SETOSA], explain=True)
