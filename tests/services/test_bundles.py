"""Calls that the asyncio client sends together. Each must end as it would have alone."""

import asyncio
import math
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin import (
    AsyncClassifier,
    AsyncRecommender,
    Classifier,
    DeadlineExceeded,
    NearkinError,
    Recommender,
)
from nearkin.transport.bundles import Bundler
from nearkin.transport.rpcs import BUNDLE
from nearkin.v1.bundle_pb2 import AnswerBundleRequest, AnswerBundleResponse
from nearkin.v1.classifier_pb2 import ClassifyRequest
from nearkin.v1.recommender_pb2 import ForgetRequest, ListUsersRequest, RecommendRequest
from nearkin_classifier.api.service import ClassifierService
from tests.load import RPCS, channel, outcome
from tests.servers import serve

SETOSA = [5.1, 3.5, 1.4, 0.2]
TOKENS = {"NEARKIN_TOKEN": "full", "NEARKIN_PUBLIC_TOKEN": "public"}
# A row with k=7 takes as many seconds as its first value says.
SLOW = """
import time
from nearkin_classifier.api.servicer import ClassifierServicer as Servicer
def classify(self, request, classify=Servicer.classify):
    time.sleep(request.values[0] if request.k == 7 else 0)
    return classify(self, request)
Servicer.classify = classify
"""

flowers = st.lists(st.floats(0, 9) | st.sampled_from([-50.0, math.nan]), min_size=4, max_size=4)
classify_options = st.fixed_dictionaries(
    {}, optional={"k": st.integers(0, 6), "explain": st.booleans(), "coverage": st.just(0.9)}
)
films = st.integers(0, 42)
film_calls = st.one_of(
    st.tuples(st.just("recommend"), st.tuples(st.integers(0, 62), st.integers(0, 22))),
    st.tuples(st.just("similar"), st.tuples(films)),
    st.tuples(st.just("predict"), st.tuples(st.integers(0, 62), st.lists(films, max_size=2))),
    st.tuples(st.just("search"), st.tuples(st.sampled_from(["god", "hamlet", ""]))),
)


@pytest.fixture(scope="module")
def iris(iris_model):
    with serve("classifier", iris_model, "--metrics", "127.0.0.1:0", env=TOKENS, patch=SLOW) as s:
        yield s


@pytest.fixture
def bundles(monkeypatch):
    """The size of each bundle that is sent."""
    sizes, send = [], Bundler._send

    def counting(self, line, calls):
        sizes.append(len(calls))
        return send(self, line, calls)

    monkeypatch.setattr(Bundler, "_send", counting)
    return sizes


def comparable(result):
    return (type(result), str(result), result.reason) if isinstance(result, Exception) else result


def together(kind, address, calls, **options):
    async def gather():
        async with kind(address, **options) as client:
            started = [getattr(client, name)(*args, **keywords) for name, args, keywords in calls]
            return await asyncio.gather(*started, return_exceptions=True)

    return [*map(comparable, asyncio.run(gather()))]


def alone(kind, address, calls, **options):
    results = []
    with kind(address, **options) as client:
        for name, args, keywords in calls:
            try:
                results.append(getattr(client, name)(*args, **keywords))
            except NearkinError as error:
                results.append(error)
    return [*map(comparable, results)]


@settings(max_examples=30)
@given(
    st.lists(flowers, min_size=3, max_size=20),
    st.lists(classify_options, min_size=1, max_size=2),
    st.sampled_from(["full", "full", "public", "wrong"]),
)
def test_each_row_gets_its_own_answer_or_error(iris, rows, options, token):
    calls = [("classify", [row], options[at % len(options)]) for at, row in enumerate(rows)]
    expected = alone(Classifier, iris.address, calls, token=token)
    assert together(AsyncClassifier, iris.address, calls, token=token) == expected


@settings(max_examples=20)
@given(st.lists(film_calls, min_size=8, max_size=30))
def test_each_list_gets_its_own_answer_or_error(films_server, calls):
    calls = [(name, args, {}) for name, args in calls]
    expected = alone(Recommender, films_server.address, calls)
    assert together(AsyncRecommender, films_server.address, calls) == expected


@pytest.mark.parametrize(("width", "metric"), [(2, "manhattan"), (40, "euclidean")])
def test_rows_searched_together_get_the_very_numbers_that_they_get_alone(tmp_path, width, metric):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(600, width)).round(1)).add_prefix("x")
    table.loc[::9, "x0"] = np.nan
    table["label"] = random.choice(list("abc"), len(table))
    Classifier.train(table, tmp_path, metric=metric, scale="standard").close()
    service = ClassifierService(tmp_path)
    loaded = service.load(service.folder.current())
    rows = random.normal(size=(100, width)).round(1) * random.choice([1, 1, 30], (100, 1))
    rows[::7, 0] = np.nan
    requests = [ClassifyRequest(values=row, coverage=0.8) for row in rows]
    replies = loaded.answer_joined(requests)
    assert replies == [*map(loaded.answer, requests)]
    assert {reply.outlier for reply in replies} == {True, False}
    loaded.close()


def test_a_lone_call_goes_alone_and_many_are_counted_one_by_one(iris, bundles):
    def counts():
        found = re.findall(r'_count{grpc_method="(.+)",grpc_status="(.+)"} (.+)', iris.metrics())
        return pd.Series({(path, status): float(count) for path, status, count in found})

    assert together(AsyncClassifier, iris.address, [("classify", [SETOSA], {})], token="full")
    assert not bundles
    calls, before = [("classify", [SETOSA], {})] * 1_000 + [("classify", [[1]], {})], counts()
    together(AsyncClassifier, iris.address, calls, token="full")
    assert max(bundles) == 256
    added = counts().sub(before, fill_value=0)
    path = RPCS[ClassifyRequest].path[1:]
    assert added[added > 0].to_dict() == {(path, "OK"): 1_000, (path, "INVALID_ARGUMENT"): 1}


def test_a_slow_call_misses_only_its_own_deadline(iris, bundles):
    calls = [("classify", [SETOSA], {})] * 9
    calls[4] = "classify", [[5.0, 3.0, 1.0, 0.0]], {"k": 7}
    results = together(AsyncClassifier, iris.address, calls, token="full", timeout=2)
    assert results.pop(4)[0] is DeadlineExceeded
    assert ({each.label for each in results}, bundles) == ({"setosa"}, [8])


def test_a_cancelled_call_takes_no_other_with_it(iris, bundles):
    async def main():
        async with AsyncClassifier(iris.address, token="full") as client:
            tasks = [asyncio.create_task(client.classify(SETOSA)) for _ in range(10)]
            for cancelled in tasks[2], tasks[3]:  # before it is sent, and after
                await asyncio.sleep(0)
                cancelled.cancel()
            await asyncio.wait(tasks)
            return [task.cancelled() or task.result().label for task in tasks]

    assert asyncio.run(main()) == ["setosa"] * 2 + [True] * 2 + ["setosa"] * 6
    assert bundles == [8]


def test_bundled_reads_see_the_clients_writes_on_any_replica(films_folder, bundles):
    async def main(addresses):
        async with AsyncRecommender(addresses) as client:
            for user in map("new-{}".format, range(6)):
                await client.rate(user, "1", 5)
                lists = await asyncio.gather(*(client.recommend(user) for _ in range(4)))
                assert all(each.user_known for each in lists)

    with serve("recommender", films_folder) as one, serve("recommender", films_folder) as other:
        asyncio.run(main([one.address, other.address]))
    assert bundles


def test_a_server_that_has_no_bundles_gets_single_calls(iris_model, bundles):
    patch = "from nearkin.transport import rpcs; rpcs.BUNDLE = rpcs.BUNDLE._replace(path='/a/b')"
    with serve("classifier", iris_model, patch=patch) as server:
        results = together(AsyncClassifier, server.address, [("classify", [SETOSA], {})] * 1_500)
    assert ({each.label for each in results}, len(bundles)) == ({"setosa"}, 4)


def test_a_bundle_holds_only_small_reads(films_server):
    def status(kind, requests):
        bundle = AnswerBundleRequest(method=RPCS[kind].path, requests=requests)
        return outcome(connection.unary_unary(BUNDLE.path), bundle.SerializeToString())

    with channel(films_server.address) as connection:
        for kind, requests in [
            (ForgetRequest, [b""]),
            (ListUsersRequest, [b""]),
            (ClassifyRequest, [b""]),
            (RecommendRequest, []),
            (RecommendRequest, [b""] * 257),
            (RecommendRequest, [bytes(5_000)]),
        ]:
            assert status(kind, requests)[0] == "INVALID_ARGUMENT"
        assert AnswerBundleResponse.FromString(status(RecommendRequest, [b"\xff"])[1]).failed == [0]
