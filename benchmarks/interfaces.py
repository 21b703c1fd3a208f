"""Each interface beside direct gRPC, on Iris and MovieLens, for one caller.

A time runs from the caller's Python values to labels or ids, so it includes the caller's encoding.
The interfaces take turns, and each figure is the median call of the best round.
"""

import http.client
import statistics
import tempfile
import timeit
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from sklearn.datasets import load_iris

from benchmarks.harness import duration, print_table
from nearkin import Classifier, Recommender
from nearkin.transport.remote import Remote
from nearkin_classifier.api.open_inference import open_inference_pb2 as inference
from tests.servers import Server, serve

ROUNDS = 3
INTERFACES = ["gRPC", "inference protocol", "gateway", "in process"]


class OverHttp:
    def __init__(self, address):
        self.connection = http.client.HTTPConnection(address)
        self.close = self.connection.close

    def post(self, route, **request):
        headers = {"content-type": "application/json"}
        self.connection.request("POST", f"/v1/{route}", msgspec.json.encode(request), headers)
        return msgspec.json.decode(self.connection.getresponse().read())

    def labels(self, rows):
        if len(rows) == 1:
            return [self.post("classifier/classify", values=rows[0].tolist())["label"]]
        numbers = rows.ravel().tolist()
        reply = self.post("classifier/classify-batch", row_count=len(rows), numbers=numbers)
        return np.array(reply["classes"], object)[reply["labels"]]

    def lists(self, users):
        if len(users) == 1:
            results = [self.post("recommender/recommend", user_id=users[0])]
        else:
            results = self.post("recommender/recommend-batch", user_ids=users)["results"]
        return [[item["id"] for item in result["items"]] for result in results]


def labels(client, rows):
    if len(rows) == 1:
        return [client.classify(rows[0].tolist()).label]
    return client.classify_batch(rows).labels


def lists(client, users):
    results = [client.recommend(users[0])] if len(users) == 1 else client.recommend_batch(users)
    return [[item.id for item in result.items] for result in results]


def inferred(remote, rows):
    request = inference.ModelInferRequest(model_name="iris", raw_input_contents=[rows.tobytes()])
    request.inputs.add(name="rows", datatype="FP64", shape=rows.shape)
    raw, found, end = remote.send(request).raw_output_contents[0], [], 0
    while end < len(raw):
        start = end + 4
        end = start + int.from_bytes(raw[end:start], "little")
        found.append(raw[start:end].decode())
    return found


def compare(work, ways, given, repeats):
    """A table row: each interface's time, and its ratio to gRPC's."""
    calls = {name: partial(way, given) for name, way in zip(INTERFACES, ways, strict=True) if way}
    expected = list(calls["gRPC"]())
    assert all(list(call()) == expected for call in calls.values()), work
    times = dict.fromkeys(calls, float("inf"))
    for _ in range(ROUNDS):
        for name, call in calls.items():
            median = statistics.median(timeit.repeat(call, number=1, repeat=repeats))
            times[name] = min(times[name], median)
    cells = {name: f"{duration(t)} ({t / times['gRPC']:.2f}x)" for name, t in times.items()}
    return [work, duration(times["gRPC"]), *(cells.get(name, "") for name in INTERFACES[1:])]


def main():
    with ExitStack() as stack:
        keep = stack.enter_context
        scratch = Path(keep(tempfile.TemporaryDirectory()))
        own_iris = keep(Classifier.train("iris", scratch / "iris"))
        own_films = keep(Recommender.train("movielens", scratch / "films", tune=False))
        classifier = keep(serve("classifier", scratch / "iris")).address
        recommender = keep(serve("recommender", scratch / "films")).address
        gateway = keep(Server("gateway", "--classifier", classifier, "--recommender", recommender))
        iris, films = keep(Classifier(classifier)), keep(Recommender(recommender))
        web = keep(closing(OverHttp(gateway.address)))
        service = inference.DESCRIPTOR.services_by_name["GRPCInferenceService"]
        tensors = Remote("classifier", service, classifier, timeout=30, token=None, tls=False)
        stack.callback(tensors.close)

        table, random = [], np.random.default_rng(0)
        ways = [partial(labels, iris), partial(inferred, tensors), web.labels]
        ways.append(partial(labels, own_iris))
        for count, repeats in [(1, 300), (1_000, 30), (100_000, 1)]:
            rows = random.choice(load_iris().data, count) + random.normal(0, 0.2, (count, 4))
            table.append(compare(f"Iris rows: {count:,}", ways, rows.round(2), repeats))
        ways = [partial(lists, films), None, web.lists, partial(lists, own_films)]
        for count, repeats in [(1, 300), (500, 3)]:
            users = [str(9 + number) for number in range(count)]
            table.append(compare(f"top 10, users: {count:,}", ways, users, repeats))
    print_table(["work", *INTERFACES], table)


if __name__ == "__main__":
    main()
