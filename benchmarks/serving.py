"""Calls over gRPC, against model servers and plain grpcio servers. Needs Linux.

    python -m benchmarks.serving [iris] [batches] [films] [adult] [texts]

Nearkin has its default settings, and nothing is pinned. A rival is tried with several settings,
and goes on with its fastest. The floor is such a rival: an empty grpcio handler, blocking or under
asyncio. The servers of a section take turns, and each figure is the best of three rounds.
"""

import asyncio
import operator
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

from benchmarks import rivals
from benchmarks.harness import best_time, duration, peer_python, print_ratios, real_data
from benchmarks.rivals import CORES, Running, nearkin_server, plain_server, running
from benchmarks.suite import read_table
from nearkin import AsyncClassifier, AsyncRecommender, Classifier, Recommender
from nearkin.classifier import calls
from nearkin.v1.classifier_pb2 import ClassifyRequest, ClassifyResponse
from nearkin.v1.recommender_pb2 import RecommendRequest, RecommendResponse
from nearkin_classifier.api.open_inference.open_inference_pb2 import (
    ModelInferRequest,
    ModelInferResponse,
)
from tests.load import RPCS
from tests.servers import nearkin

ROUNDS, GATHERED = 3, 10_000
# Where the work is heavy, calls come on several connections, so that a server can use several
# processes. Nearkin is first loaded for some seconds, in which it adds workers if it sees fit.
CONNECTIONS, SETTLING_SECONDS = 8, 7
FLOOR = "empty grpcio handler"
CLASSIFY, RECOMMEND = RPCS[ClassifyRequest].path, RPCS[RecommendRequest].path
INFER = "/inference.GRPCInferenceService/ModelInfer"
TABLES = {"adult": ("guided row of adult", "CatBoost"), "banking77": ("Banking77 text", "TF-IDF")}
# KServe cannot be told to listen on loopback, so it runs in a network namespace.
ISOLATE = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def flowers(count):
    """Iris's rows, each moved a little."""
    random = np.random.default_rng(0)
    return load_iris().data[random.integers(150, size=count)] + random.normal(0, 0.2, (count, 4))


def infer_request(rows):
    request = ModelInferRequest(model_name="iris", raw_input_contents=[rows.tobytes()])
    request.inputs.add(name="rows", datatype="FP64", shape=rows.shape)
    return request


def inferred(reply):
    reply = ModelInferResponse.FromString(reply)
    if reply.raw_output_contents:
        return np.frombuffer(reply.raw_output_contents[0], np.int64)
    return np.asarray(reply.outputs[0].contents.int64_contents)


def agreement(ours, peer, classes, count=100):
    """The share of the first requests that get the same label from both."""
    labels = [ClassifyResponse.FromString(reply).label for reply in ours.replies(count)]
    theirs = [classes[inferred(reply).item()] for reply in peer.replies(count)]
    return np.mean(np.array(labels) == theirs)


def fastest(stack, commands, path, requests, connections=1):
    """Tries each command. Returns the name of the one that answers most calls, and its server."""
    servers = {n: stack.enter_context(running(c, path, *requests)) for n, c in commands.items()}
    tries = best_of_rounds(servers, lambda server: server.calls_a_second(0.5, connections), max, 2)
    print(", ".join(f"{name}: {rate:,.0f}/s" for name, rate in tries.items()), flush=True)
    return (name := max(tries, key=tries.get)), servers[name]


def floor(stack, path, requests):
    styles = {f"floor, {style}": plain_server("empty", style) for style in (1, 8, "asyncio")}
    return fastest(stack, styles, path, requests)[1]


def mlservers(scratch, *model):
    settings = {"MLServer": (False, 0), "MLServer, batching": (True, 0)}
    settings[f"MLServer, batching, {CORES} workers"] = True, CORES
    return {
        name: rivals.mlserver(scratch / f"mlserver-{number}", *each, *model)
        for number, (name, each) in enumerate(settings.items())
    }


def best_of_rounds(servers, measure, best=min, count=ROUNDS):
    rounds = [{name: measure(server) for name, server in servers.items()} for _ in range(count)]
    return {name: best(each[name] for each in rounds) for name in servers}


def gathered(kind, address, method, arguments):
    """Calls a second through the asyncio client, from starting them to holding every result."""

    async def gather():
        async with kind(address) as client:
            await client.info()
            start = asyncio.get_running_loop().time()
            await asyncio.gather(*map(getattr(client, method), arguments))
            return len(arguments) / (asyncio.get_running_loop().time() - start)

    return asyncio.run(gather())


def rate_row(work, ours, peer, rates, target):
    return work, f"{ours:,.0f}/s", peer, f"{rates[peer]:,.0f}/s", ours / rates[peer], target


def time_row(work, ours, peers, target):
    peer = min(peers, key=peers.get)
    return work, duration(ours), peer, duration(peers[peer]), peers[peer] / ours, target


def command_row(arguments):
    commands = {"": [Path(sys.executable).with_name("nearkin"), *arguments]}
    commands['python -c "import grpc"'] = [sys.executable, "-c", "import grpc"]
    times = best_of_rounds(
        commands, lambda command: best_time(lambda: subprocess.check_output(command), 3)[0]
    )
    return time_row(f"`nearkin {arguments[0]}`, whole process", times.pop(""), times, 0.4)


def iris(stack, scratch):
    nearkin("train", "classifier", "--out", scratch / "iris")
    rows, own, peers = (
        flowers(GATHERED),
        nearkin_server("classifier", scratch / "iris"),
        mlservers(scratch),
    )
    requests = [ClassifyRequest(values=row) for row in rows[:1_000]]
    tensors = [infer_request(row[None]) for row in rows[:1_000]]
    yield from start_rows((own, CLASSIFY, requests[0]), (peers["MLServer"], INFER, tensors[0]))

    ours = stack.enter_context(running(own, CLASSIFY, *requests))
    name, peer = fastest(stack, peers, INFER, tensors)
    assert agreement(ours, peer, load_iris().target_names) > 0.95
    plain = stack.enter_context(running(plain_server("sklearn", "asyncio"), CLASSIFY, *requests))
    servers = {"": ours, FLOOR: floor(stack, CLASSIFY, requests), name: peer}
    servers["grpcio + scikit-learn"] = plain
    measures = {each: server.calls_a_second for each, server in servers.items()}
    measures["gathered"] = partial(
        gathered, AsyncClassifier, ours.address, "classify", rows.tolist()
    )
    rates = best_of_rounds(measures, operator.call, max)
    for rival, target in (FLOOR, 0.9), (name, 6), ("grpcio + scikit-learn", 3):
        yield rate_row("one-row Iris calls, 32 in flight", rates[""], rival, rates, target)
    yield rate_row(f"{GATHERED:,} one-row calls, gathered", rates["gathered"], FLOOR, rates, 3)
    yield command_row(["classify", "6.7", "3.0", "5.2", "2.3", "--server", ours.address])


def start_rows(ours, theirs):
    def measure(start):
        with running(*start) as server:
            return server.ready_seconds, server.memory

    starts = best_of_rounds({"": ours, "MLServer": theirs}, measure)
    (seconds, memory), (their_seconds, their_memory) = starts.values()
    yield time_row("classifier ready", seconds, {"MLServer": their_seconds}, 2)
    megabytes = [f"{size / 1e6:.0f} MB" for size in (memory, their_memory)]
    yield "its memory", megabytes[0], "MLServer", megabytes[1], their_memory / memory, 1


def batches(stack, scratch, with_kserve):
    """One call at a time."""
    nearkin("train", "classifier", "--out", scratch / "iris")
    own, row = nearkin_server("classifier", scratch / "iris"), flowers(1)
    ours = stack.enter_context(running(own, CLASSIFY, ClassifyRequest(values=row[0])))
    commands = {"MLServer": rivals.mlserver(scratch / "mlserver", batching=False)}
    commands |= {"KServe": rivals.kserve_server()} if with_kserve else {}
    peers = {
        n: stack.enter_context(running(c, INFER, infer_request(row))) for n, c in commands.items()
    }
    medians = best_of_rounds({"": ours} | peers, Running.median_seconds)
    yield time_row("one Iris row alone, median", medians.pop(""), medians, 4)

    client = stack.enter_context(Classifier(ours.address))
    labellers = {"": lambda rows: client.classify_batch(rows).labels}
    for name, peer in peers.items():
        channel = stack.enter_context(grpc.insecure_channel(peer.address))
        call = channel.unary_unary(INFER, ModelInferRequest.SerializeToString)
        labellers[name] = lambda rows, call=call: inferred(call(infer_request(rows), timeout=60))
    for count in 1_000, 100_000:
        yield batch_row(flowers(count), labellers)


def batch_row(rows, labellers):
    """From an array in the caller's hands to its labels."""
    ours, *others = (label(rows) for label in labellers.values())
    assert all(np.mean(load_iris().target_names[theirs] == ours) > 0.95 for theirs in others)
    repeats = 3 + 50_000 // len(rows)
    times = best_of_rounds(labellers, lambda label: best_time(lambda: label(rows), repeats)[0])
    return time_row(f"{len(rows):,} Iris rows, end to end", times.pop(""), times, 3)


def films(stack, scratch):
    data = real_data("ml-latest-small")
    nearkin("train", "recommender", data, "--out", scratch / "films")
    counts = pd.read_csv(data / "ratings.csv", dtype=str).userId.value_counts()
    asks = [RecommendRequest(user_id=user) for user in counts.index]
    own = nearkin_server("recommender", scratch / "films")
    ours = stack.enter_context(running(own, RECOMMEND, *asks))
    yield command_row(["recommend", "9", "--server", ours.address])

    empty, users = floor(stack, RECOMMEND, asks), np.resize(counts.index, GATHERED).tolist()
    measures = {"": ours.calls_a_second, FLOOR: empty.calls_a_second}
    measures["gathered"] = partial(gathered, AsyncRecommender, ours.address, "recommend", users)
    rates = best_of_rounds(measures, operator.call, max)
    yield rate_row("top 10 for varied users, precomputed", rates[""], FLOOR, rates, 0.6)
    yield rate_row(f"{GATHERED:,} such top 10s, gathered", rates["gathered"], FLOOR, rates, 3)
    yield from live_rows(stack, ours, empty, counts, data)


def live_rows(stack, ours, empty, counts, data):
    """Every user has just rated their first recommendation, so that each list is scored afresh."""
    with Recommender(ours.address) as client:
        assert "home" in client.info().model.parameters["ranker"]
        lists = zip(counts.index, client.recommend_batch(counts.index, n=1), strict=True)
        client.record([{"user": user, "item": top.items[0].id, "value": 4} for user, top in lists])
    middle = counts[counts.between(*counts.quantile([0.4, 0.6]))].index
    asks = [RecommendRequest(user_id=user) for user in middle]
    name = "grpcio + implicit + LightGBM"
    commands = {
        name: plain_server("two_stage", "asyncio", 1, data),
        f"{name}, {CORES} processes": plain_server("two_stage", "asyncio", CORES, data),
    }
    name, peer = fastest(stack, commands, RECOMMEND, asks, CONNECTIONS)
    for server in ours, peer:  # their methods differ, and so their items
        assert {len(RecommendResponse.FromString(r).items) for r in server.replies(20)} == {10}

    typical, heaviest = peer.payloads, ours.payloads[:1]
    replace(ours, payloads=typical).calls_a_second(SETTLING_SECONDS, CONNECTIONS)
    for whom, payloads, target in [
        (f"{len(middle)} users of about {counts.median():.0f} ratings", typical, 0.4),
        (f"the user with {counts.max():,} ratings", heaviest, 0.15),
    ]:
        measures = {
            each: partial(replace(server, payloads=payloads).calls_a_second, 1, CONNECTIONS)
            for each, server in [("", ours), (name, peer)]
        }
        measures[FLOOR] = partial(empty.calls_a_second, 0.7)
        rates = best_of_rounds(measures, operator.call, max)
        yield rate_row(f"live top 10, {whom}", rates[""], FLOOR, rates, target)
        yield rate_row(f"live top 10, {whom}", rates[""], name, rates, 2)


def adult(stack, scratch):
    def tensors(row):
        numbers = [value for name, value in row.items() if name in numeric]
        texts = [v.encode() if v == v else b"" for name, v in row.items() if name not in numeric]
        return [
            {
                "name": "numbers",
                "datatype": "FP64",
                "shape": [1, len(numbers)],
                "contents": {"fp64_contents": numbers},
            },
            {
                "name": "categories",
                "datatype": "BYTES",
                "shape": [1, len(texts)],
                "contents": {"bytes_contents": texts},
            },
        ]

    table = read_table("adult")
    numeric, tested = set(table.select_dtypes("number")), table[table.index % 5 == 0]
    options = ["--scale", "guided"]
    yield from table_rows(
        stack, scratch, "adult", table.drop(tested.index), tested, tensors, options
    )


def texts(stack, scratch):
    def tensors(row):
        contents = {"bytes_contents": [row["text"].encode()]}
        return [{"name": "text", "datatype": "BYTES", "shape": [1, 1], "contents": contents}]

    train, test = (
        pd.read_csv(real_data(f"banking77/{name}.csv"), header=0, names=["text", "label"])
        for name in ("train", "test")
    )
    yield from table_rows(stack, scratch, "banking77", train, test, tensors, [])


def table_rows(stack, scratch, model, train, test, tensors, options):
    """Held-out rows, one a call, against MLServer around a model of the same training rows."""
    train.to_csv(file := scratch / "train.csv", index=False)
    nearkin("train", "classifier", file, "--out", scratch / model, *options)
    rows = test.drop(columns="label").sample(2_000, random_state=0).to_dict("records")
    own = nearkin_server("classifier", scratch / model)
    ours = stack.enter_context(running(own, CLASSIFY, *(next(calls.classify(r)) for r in rows)))
    commands = mlservers(scratch, model, file)
    requests = [ModelInferRequest(model_name=model, inputs=tensors(row)) for row in rows]
    name, peer = fastest(stack, commands, INFER, requests, CONNECTIONS)
    assert agreement(ours, peer, sorted(set(train.label.astype(str)))) > 0.8

    work, around = TABLES[model]
    name += f" ({around})"
    ours.calls_a_second(SETTLING_SECONDS, CONNECTIONS)
    servers = {"": ours, name: peer}
    rates = best_of_rounds(servers, lambda each: each.calls_a_second(1.5, CONNECTIONS), max)
    yield rate_row(f"one {work} a call, 32 in flight", rates[""], name, rates, 2)
    unbatched = stack.enter_context(running(commands["MLServer"], INFER, *requests))
    medians = best_of_rounds({"": ours, f"MLServer ({around})": unbatched}, Running.median_seconds)
    yield time_row(f"one {work} alone, median", medians.pop(""), medians, 2)


def isolate_batches():
    """Runs that section in a network namespace, and returns whether one could be made."""
    if subprocess.run(["sh", "-c", '"$@"', "-", *ISOLATE, "true"], check=False).returncode:
        print("KServe is left out: no network namespace can be made here")
        return False
    for peer in "mlserver", "kserve":  # no package index is reached from there
        peer_python(peer)
    subprocess.run([*ISOLATE, sys.executable, "-m", "benchmarks.serving", "isolated"], check=True)
    return True


SECTIONS = {
    "iris": iris,
    "batches": lambda *arguments: batches(*arguments, with_kserve=False),
    "isolated": lambda *arguments: batches(*arguments, with_kserve=True),
    "films": films,
    "adult": adult,
    "texts": texts,
}


def main(names):
    for name in names or [name for name in SECTIONS if name != "isolated"]:
        if name in ("films", "adult", "texts") and not real_data(""):
            print(f"{name} is left out: NEARKIN_TEST_DATA is not set")
        elif not (name == "batches" and isolate_batches()):
            with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
                print_ratios(SECTIONS[name](stack, Path(scratch)))


if __name__ == "__main__":
    main(sys.argv[1:])
