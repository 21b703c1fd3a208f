import json
import subprocess
import sys
from datetime import UTC, datetime

import httpx
import numpy as np
import pytest

from nearkin import Classifier, Recommender
from nearkin.gateway.protos import ROUTES
from nearkin.limits import MAX_REQUEST_BYTES
from tests.deploy.balancer import nginx
from tests.deploy.test_files import SERVICES
from tests.interfaces.conftest import PUBLIC_NAME, READ_TOKEN, TOKEN, client_of, gateway_for, tool
from tests.servers import free_address, nearkin, serve

CLASSIFY, RECOMMEND = "/v1/classifier/classify", "/v1/recommender/recommend"
BATCH = "/v1/classifier/classify-batch"
FLOWER = {"values": [5.1, 3.5, 1.4, 0.2]}
JSON = {"content-type": "application/json"}
TEMPORARY_FOLDERS = "client_body", "fastcgi", "proxy", "scgi", "uwsgi"


def refusal(response):
    return response.status_code, response.json()["error"]["reason"]


@pytest.fixture(scope="module")
def proxied(gateway, tmp_path_factory):
    """The address of an nginx that strips one path from its requests, and keeps another."""
    address = free_address()
    configuration = f"""
        pid /tmp/nginx.pid; events {{}}
        http {{
            access_log off;
            {"".join(f"{use}_temp_path /tmp/{use};" for use in TEMPORARY_FOLDERS)}
            server {{
                listen {address};
                location /stripped/ {{ proxy_pass http://{gateway.address}/; }}
                location /kept {{ proxy_pass http://{gateway.address}; }}
            }}
        }}"""
    with nginx(configuration, address, tmp_path_factory.mktemp("nginx")):
        yield address


def test_an_answer_says_how_far_to_trust_it(http):
    reply = http.post(CLASSIFY, json={"values": [6.5, 2.9, 52, 1.8], "coverage": 0.9}).json()
    assert (reply["outlier"], reply["plausible"]) == (True, ["virginica"])
    (warning,) = reply["warnings"]
    assert (warning["feature"], warning["minimum"], warning["maximum"]) == ("petal_length", 1, 6.9)
    batch = {"row_count": 2, "numbers": [*FLOWER["values"], 5.1, None, 1.4, 0.2], "coverage": 0.9}
    reply = http.post(BATCH, json=batch).json()
    assert (reply["plausible"], reply["warnings"][0]["rows"]) == ([0, 3], [1])


def test_answers_are_those_of_grpc(http, iris_server, films_server):
    rows = np.random.default_rng(0).uniform(0, 8, (500, 4))
    batch = {"row_count": len(rows), "numbers": rows.ravel().tolist()}
    reply = http.post(BATCH, json=batch).json()
    with Classifier(iris_server.address) as iris:
        expected = list(iris.classify_batch(rows).labels)
    assert [reply["classes"][label] for label in reply["labels"]] == expected

    options = {"n": 5, "explain": True, "at": "2001-09-10T02:00:00+02:00"}
    reply = http.post(RECOMMEND, json={"user_id": "9", "options": options}).json()
    with Recommender(films_server.address) as films:
        picks = films.recommend("9", n=5, at=datetime(2001, 9, 10, tzinfo=UTC))
    assert [(item["id"], item["score"]) for item in reply["items"]] == [
        (item.id, item.score) for item in picks.items
    ]
    assert reply["strategy"] == "STRATEGY_PERSONAL"
    assert reply["items"][0]["fallback"] is False
    assert "rating" not in reply["items"][0]


def test_standard_and_short_forms_get_the_same_answers(http):
    def answer(path, body):
        return http.post(path, json=body).raise_for_status().json()

    def listed(**body):
        return [item["id"] for item in answer(RECOMMEND, body)["items"]]

    expected = listed(user_id="9", options={"n": 3, "genres": ["Drama"]})
    assert len(expected) == 3
    assert listed(userId="9", options={"n": "3", "genres": ["Drama"], "at": None}) == expected
    assert listed(user_id=9, options={"n": 3, "where": {"genres": "Drama"}}) == expected

    names = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
    named = dict(zip(names, FLOWER["values"], strict=True))
    assert answer(CLASSIFY, {"features": named}) == answer(CLASSIFY, FLOWER)
    flat = answer(BATCH, {"rowCount": "2", "numbers": [5.1, 3.5, "1.4", 0.2, 5.1, "NaN", 1.4, 0.2]})
    assert answer(BATCH, {"rows": [named, named | {"sepal_width": None}]}) == flat
    assert http.get("/v1/recommender/list-users?pageSize=2").json()["user_ids"] == ["1", "2"]


def test_null_is_unset_and_empty_is_not(http):
    for only, count in [(None, 10), ({}, 0), ({"item_ids": ["7"]}, 1)]:
        assert len(http.post(RECOMMEND, json={"options": {"only": only}}).json()["items"]) == count


def test_a_rating_is_written_by_post_and_read_by_get(http):
    rating = {"user_id": "web é&", "item_id": "7", "rating": 4, "time": "2020-01-02T03:04:05Z"}
    assert refusal(http.get("/v1/recommender/rate", params=rating)) == (405, "WRONG_METHOD")
    revision = http.post("/v1/recommender/rate", json=rating).json()["revision"]
    (rated,) = http.get(
        "/v1/recommender/list-ratings",
        params={"user_id": "web é&", "page_size": 5},
        headers={"nearkin-revision": str(revision)},
    ).json()["ratings"]
    assert (rated["title"], rated["rating"], rated["time"]) == ("Café (1990)", 4, rating["time"])


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        (CLASSIFY, '{"value": [1]}', "unknown field 'value'; the fields are 'values', "),
        (RECOMMEND, '{"options": {"count": 3}}', "'where' - at `$.options`"),
        (CLASSIFY, '{"values": [1, true, 1, 1]}', "$.values[1]"),
        (CLASSIFY, '{"values": [1, null, 1, 1]}', "'sepal_width': the value is missing"),
        (CLASSIFY, '{"values": [1, 1e999, 1, 1]}', "out of range"),
        (CLASSIFY, '{"values": [1, 1, 1, 1], "k": 0}', "k must be from 1"),
        (CLASSIFY, '{"k": 4294967297}', "$.k"),
        (CLASSIFY, '{"k": "three"}', "$.k"),
        (CLASSIFY, '{"features": {"petal_width": {"a": 1}}}', "a feature is a number, a text"),
        (RECOMMEND, '{"user_id": 9.5}', "9.5 is of the wrong type - at `$.user_id`"),
        (RECOMMEND, '{"user_id": 9, "userId": 8}', "user_id is given twice"),
        (RECOMMEND, '{"options": []}', "expected an object"),
        (RECOMMEND, '{"options": {"where": {"year": {"below": 1}}}}', "unknown field 'below'"),
        (BATCH, '{"rows": [[1, 2, 3, 4], [1, 2]]}', "row 2 has 2 values"),
        (BATCH, '{"rows": [[1, 2, 3, 4]], "numbers": []}', "either rows or numbers"),
        (BATCH, '{"rows": [[1, 2, 3, 4]], "rowCount": 1}', "row_count is given twice"),
        (BATCH, '{"rows": [1, 2, 3, 4]}', "all lists of values"),
        (CLASSIFY, '{"features": [{"number": 1, "text": "1"}]}', "only one of number and text"),
        (CLASSIFY, '{"values": [1,', "truncated"),
        (CLASSIFY, "[" * 100_000, "recursion"),
        (CLASSIFY, '{"' + "x" * 20_000 + '": 1}', "unknown field"),
        (CLASSIFY + "?k=1", json.dumps(FLOWER), "in the body"),
        (RECOMMEND, '{"user_id": "\\ud800"}', "RecommendRequest"),
        (RECOMMEND, b'{"user_id": "\xff"}', "RecommendRequest"),
        (RECOMMEND, '{"options": {"at": "2020-01-01T00:00:00"}}', "timezone"),
        (RECOMMEND, '{"options": {"at": "0001-01-01T00:00:00+23:00"}}', "RecommendRequest"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_bodies_are_refused_by_name(http, path, body, named):
    response = http.post(path, content=body, headers=JSON)
    assert response.status_code == 400
    assert named in response.json()["error"]["message"]
    assert len(response.content) < 1_000


def test_statuses(http):
    similar = "/v1/recommender/list-similar-items"
    assert http.get(similar, params={"item_id": "none"}).json()["error"]["status"] == "NOT_FOUND"
    assert refusal(http.get(f"{similar}?item_id=1&item_id=2")) == (400, "MALFORMED")
    assert refusal(http.get(f"{similar}?item=1")) == (400, "MALFORMED")
    assert refusal(http.get(f"{similar}?item_id=1&n=null")) == (400, "MALFORMED")
    assert refusal(http.get(f"{similar}?item_id=null"))[0] == 404
    assert refusal(http.get("/v1/nothing")) == (404, "NO_ROUTE")
    assert refusal(http.post(CLASSIFY, content=json.dumps(FLOWER))) == (415, "NOT_JSON")
    for value in ("é".encode(), "x" * 9_000):
        response = http.post(CLASSIFY, json=FLOWER, headers={"authorization": value})
        assert refusal(response) == (400, "BAD_HEADER")
    response = http.post(BATCH, json={"row_count": 10**6})
    assert int(response.json()["error"]["metadata"]["max_rows"]) <= 100_000


def test_bodies_are_limited_with_or_without_a_length(http):
    body = json.dumps(FLOWER).encode().ljust(MAX_REQUEST_BYTES)
    assert http.post(CLASSIFY, content=body, headers=JSON).json()["label"] == "setosa"
    for content in (body + b" ", iter([body, b" "])):
        assert refusal(http.post(CLASSIFY, content=content, headers=JSON)) == (413, "TOO_LARGE")


def test_other_sites_are_refused(http, gateway):
    for headers, reason in [
        ({"origin": "http://other.test"}, "CROSS_ORIGIN"),
        ({"origin": "null"}, "CROSS_ORIGIN"),
        ({"sec-fetch-site": "same-site"}, "CROSS_ORIGIN"),
        ({"host": "other.test", "origin": "http://other.test"}, "UNKNOWN_HOST"),
        ({"host": "127.0.0.1.other.test:80", "sec-fetch-site": "same-origin"}, "UNKNOWN_HOST"),
    ]:
        assert refusal(http.post(CLASSIFY, json=FLOWER, headers=headers)) == (403, reason)
    assert http.get("/", headers={"host": "other.test"}).status_code == 403
    for headers in [
        {"origin": f"http://{gateway.address}"},
        {"host": "[::1]"},
        {"host": "[::1]:8"},
    ]:
        assert http.post(CLASSIFY, json=FLOWER, headers=headers).status_code == 200


def test_it_passes_on_tokens_and_holds_none(parcels_server, films_folder):
    tokens = {"NEARKIN_TOKEN": TOKEN, "NEARKIN_READ_TOKEN": READ_TOKEN}
    with (
        serve("recommender", films_folder, env=tokens) as films,
        gateway_for(parcels_server.address, films.address, env=tokens) as gateway,
        client_of(gateway) as http,
    ):
        statuses = [
            http.post("/v1/recommender/forget", json={"user_id": "1"}, headers=headers).status_code
            for token in (TOKEN, READ_TOKEN, "wrong", None)
            for headers in [{"authorization": f"Bearer {token}"} if token else {}]
        ]
        assert statuses == [200, 403, 401, 401]
        assert http.post(CLASSIFY).headers["www-authenticate"] == "Bearer"
        assert TOKEN not in gateway.log


def test_servers_that_are_down_or_swapped(iris_server):
    named = ["--allow-host", "Nearkin.test"]
    with gateway_for(free_address(), iris_server.address, *named) as gateway:
        with client_of(gateway) as http:
            assert refusal(http.post(CLASSIFY, json=FLOWER)) == (503, "UNREACHABLE")
            assert refusal(http.post(RECOMMEND)) == (502, "WRONG_SERVER")
            assert http.get("/healthz", headers={"host": "nearkin.test:80"}).status_code == 200
            ready = http.get("/readyz")
            assert (ready.status_code, any(ready.json()["services"].values())) == (503, False)
        assert gateway.stop() == 0
        assert gateway.log == ""


def test_it_is_ready_while_its_servers_answer(http):
    services = {"classifier": True, "recommender": True}
    assert http.get("/readyz").raise_for_status().json() == {"status": "ok", "services": services}


def test_metrics_have_no_label_that_a_caller_chose(http, gateway):
    http.post(CLASSIFY, json=FLOWER)
    http.get("/v1/made-up")
    http.request("PATCH", CLASSIFY + "?made-up")
    metrics = gateway.metrics()
    for route, status in [(CLASSIFY, 200), ("other", 404), ("other", 405)]:
        assert f'_count{{http_response_status_code="{status}",http_route="{route}"}}' in metrics
    assert "made-up" not in metrics


@pytest.mark.parametrize("path", ["stripped", "kept"])
def test_behind_a_proxy_under_a_path(proxied, path):
    """nginx rewrites Host, and a browser sends no Sec-Fetch-Site to a site in plain HTTP."""
    with httpx.Client(trust_env=False, follow_redirects=True) as browser:
        page = browser.get(f"http://{proxied}/{path}").raise_for_status()
        assert page.url.path == f"/{path}/"
        document = browser.get(page.url.join("openapi.json"))
        root = str(document.url.join(document.json()["servers"][0]["url"])).removesuffix("/")
        for origin, status in [(PUBLIC_NAME, 200), ("shop.test", 403), ("other.test:8443", 403)]:
            headers = {"origin": f"http://{origin}"}
            assert browser.post(root + CLASSIFY, json=FLOWER, headers=headers).status_code == status


def test_composes_health_check_passes_by_a_proxy(gateway):
    *_, script = SERVICES["gateway"]["healthcheck"]["test"]
    command = [sys.executable, "-c", script.replace("127.0.0.1:8080", gateway.address)]
    subprocess.run(command, env={"http_proxy": f"http://{free_address()}"}, check=True)


def test_unsafe_or_busy_addresses_are_refused(gateway):
    assert "--allow-remote" in nearkin("gateway", "--listen", "0.0.0.0:0", status=1).stderr
    assert gateway.address in nearkin("gateway", "--listen", gateway.address, status=1).stderr


def test_it_needs_nothing_of_the_server_extra():
    script = "import sys, nearkin.cli.gateway; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"nearkin_common", "numba", "pandas", "prometheus_client"} & set(modules)


def test_the_document_describes_every_rpc_and_field(http):
    document = http.get("/openapi.json").json()
    assert len(document["paths"]) == len(ROUTES) >= 15
    assert document["paths"][CLASSIFY]["post"]["summary"] == "Labels one row"
    for name, schema in document["components"]["schemas"].items():
        assert schema["description"], name
        assert all(f.get("description") for n, f in schema["properties"].items() if n != "error")


def test_schemathesis(iris_server, films_folder, tmp_path):
    program = tool("schemathesis", "schemathesis")
    with (
        serve("recommender", films_folder) as films,
        gateway_for(iris_server.address, films.address) as gateway,
    ):
        done = subprocess.run(
            [
                *(program, "run", f"http://{gateway.address}/openapi.json"),
                *("--checks=all", "--max-examples=3", "--seed=1"),
                "--phases=examples,coverage,fuzzing",
                # Which well-formed rows and ids are valid depends on the model, not on the schema.
                "--exclude-checks=positive_data_acceptance",
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert '"level": "error"' not in gateway.log


def test_events_are_recorded_or_the_bad_one_is_named(http):
    event = {"user_id": "ada", "item_id": "1", "value": 4, "time": "2026-05-01T14:00:00.5+02:00"}
    refused = http.post("/v1/recommender/record", json={"events": [event, {"user_id": "b"}]})
    assert refusal(refused) == (400, "OUT_OF_RANGE")
    assert "events[1]" in refused.json()["error"]["message"]
    assert http.post("/v1/recommender/record", json={"events": [event]}).json()["revision"]
    (rated,) = http.get("/v1/recommender/list-ratings?user_id=ada").json()["ratings"]
    assert (rated["rating"], rated["time"]) == (4, "2026-05-01T12:00:00Z")
