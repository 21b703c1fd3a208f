"""Calls over gRPC, against model servers and plain grpcio servers. Needs Linux and h2load.

Nearkin runs with its limits and metrics on. All servers are up together and take turns, and each
figure is a server's best of three rounds. KServe cannot be told to listen on loopback, so it takes
part only where the benchmark can move into a network namespace of its own.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import grpc
import numpy as np
from sklearn.datasets import load_iris

from benchmarks import rivals
from benchmarks.harness import best_time, duration, peer_python, print_ratios, real_data
from nearkin import Classifier
from nearkin.v1.classifier_pb2 import ClassifyRequest, ClassifyResponse
from nearkin.v1.recommender_pb2 import RecommendRequest, RecommendResponse
from nearkin_classifier.api.open_inference.open_inference_pb2 import (
    ModelInferRequest,
    ModelInferResponse,
)
from tests.load import RPCS
from tests.servers import nearkin

ROUNDS = 3
ROW = [6.7, 3.0, 5.2, 2.3]
CLASSIFY = RPCS[ClassifyRequest].path, ClassifyRequest(values=ROW)
RECOMMEND = RPCS[RecommendRequest].path, RecommendRequest(user_id="9")
INFER = "/inference.GRPCInferenceService/ModelInfer"
NAMESPACE = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


def infer_request(rows):
    request = ModelInferRequest(model_name="iris", raw_input_contents=[rows.tobytes()])
    request.inputs.add(name="rows", datatype="FP64", shape=rows.shape)
    return request


def inferred(reply):
    reply = ModelInferResponse.FromString(reply)
    if reply.raw_output_contents:
        return np.frombuffer(reply.raw_output_contents[0], np.int64)
    return np.asarray(reply.outputs[0].contents.int64_contents)


def best_of_rounds(servers, measure, best=min):
    rounds = [{name: measure(server) for name, server in servers.items()} for _ in range(ROUNDS)]
    return {name: best(each[name] for each in rounds) for name in servers}


def rate_row(work, rates, peer, target):
    ours, theirs = rates["Nearkin"], rates[peer]
    return work, f"{ours:,.0f}/s", peer, f"{theirs:,.0f}/s", ours / theirs, target


def time_row(work, ours, peers, target):
    peer = min(peers, key=peers.get)
    return work, duration(ours), peer, duration(peers[peer]), peers[peer] / ours, target


def iris_rows(scratch, with_kserve):
    nearkin("train", "classifier", "--out", scratch / "iris")
    ours = rivals.nearkin_server("classifier", scratch / "iris")
    commands = {
        "MLServer": rivals.mlserver(scratch / "mlserver", batching=False),
        "MLServer, batching": rivals.mlserver(scratch / "batching", batching=True),
    } | ({"KServe": rivals.kserve_server()} if with_kserve else {})
    infer = INFER, infer_request(np.array([ROW]))
    with ExitStack() as stack:
        peers = {n: stack.enter_context(rivals.running(c, *infer)) for n, c in commands.items()}
        own = {
            "Nearkin": ours,
            "grpcio + scikit-learn": rivals.plain_server("sklearn"),
            "empty grpcio handler": rivals.plain_server("empty"),
        }
        servers = {n: stack.enter_context(rivals.running(c, *CLASSIFY)) for n, c in own.items()}
        assert {inferred(peer.reply).item() for peer in peers.values()} == {2}
        assert {ClassifyResponse.FromString(servers[n].reply).label for n in list(own)[:2]} == {
            "virginica"
        }

        work = "one-row Iris calls, 32 in flight"
        rates = best_of_rounds(servers | peers, rivals.Running.calls_a_second, max)
        yield rate_row(work, rates, max(peers, key=rates.get), 8)
        yield rate_row(work, rates, "grpcio + scikit-learn", 3)
        yield rate_row(work, rates, "empty grpcio handler", 0.7)
        medians = best_of_rounds({"": servers["Nearkin"]} | peers, rivals.Running.median_seconds)
        yield time_row("one-row Iris p50", medians.pop(""), medians, 4)
        for count in (1_000, 100_000):
            yield batch_row(count, servers["Nearkin"], peers)
        yield command_row(["classify", *map(str, ROW), "--server", servers["Nearkin"].address])
    yield from start_rows(
        {"Nearkin": (ours, *CLASSIFY), "MLServer": (commands["MLServer"], *infer)}
    )


def batch_row(count, ours, peers):
    """From an array in the caller's hands to its labels."""
    iris, random, repeats = load_iris(), np.random.default_rng(0), 3 + 30_000 // count
    rows = iris.data[random.integers(150, size=count)] + random.normal(0, 0.2, (count, 4))
    with Classifier(ours.address) as client:
        seconds, labels = best_time(lambda: client.classify_batch(rows).labels, repeats)
    times = {}
    for name, peer in peers.items():
        with grpc.insecure_channel(peer.address) as channel:
            call = channel.unary_unary(INFER, ModelInferRequest.SerializeToString)
            times[name], theirs = best_time(
                lambda call=call: inferred(call(infer_request(rows), timeout=60)), repeats
            )
        assert np.mean(iris.target_names[theirs] == labels) > 0.999  # but for tied votes
    return time_row(f"{count:,} Iris rows, end to end", seconds, times, 3)


def command_row(arguments):
    commands = {"": [Path(sys.executable).with_name("nearkin"), *arguments]}
    commands['python -c "import grpc"'] = [sys.executable, "-c", "import grpc"]
    times = best_of_rounds(
        commands, lambda command: best_time(lambda: subprocess.check_output(command), 5)[0]
    )
    return time_row(f"`nearkin {arguments[0]}`, whole process", times.pop(""), times, 0.4)


def start_rows(starts):
    def measure(start):
        with rivals.running(*start) as server:
            return server.ready_seconds, server.memory

    (seconds, memory), (their_seconds, their_memory) = best_of_rounds(starts, measure).values()
    yield time_row("classifier ready", seconds, {"MLServer": their_seconds}, 2)
    megabytes = [f"{size / 1e6:.0f} MB" for size in (memory, their_memory)]
    yield "its memory", megabytes[0], "MLServer", megabytes[1], their_memory / memory, 1


def film_rows(scratch, data):
    nearkin("train", "recommender", data, "--out", scratch / "films")
    commands = {
        "Nearkin": rivals.nearkin_server("recommender", scratch / "films"),
        "grpcio + implicit": rivals.plain_server("implicit", data),
        "empty grpcio handler": rivals.plain_server("empty"),
    }
    with ExitStack() as stack:
        servers = {
            n: stack.enter_context(rivals.running(c, *RECOMMEND)) for n, c in commands.items()
        }
        lists = [RecommendResponse.FromString(server.reply).items for server in servers.values()]
        assert [len(items) for items in lists] == [
            10,
            10,
            0,
        ]  # the methods differ, and so the items
        rates = best_of_rounds(servers, rivals.Running.calls_a_second, max)
        yield rate_row("top 10 for a user, 32 in flight", rates, "grpcio + implicit", 1)
        yield rate_row("top 10 for a user, 32 in flight", rates, "empty grpcio handler", 0.6)
        yield command_row(["recommend", "9", "--server", servers["Nearkin"].address])


def main(isolated):
    if not shutil.which("h2load"):
        sys.exit("the serving benchmark needs h2load (Debian: nghttp2-client)")
    if not isolated:
        if (
            shutil.which("unshare")
            and subprocess.run([*NAMESPACE, "true"], check=False).returncode == 0
        ):
            for peer in ("plain", "mlserver", "kserve"):  # no package index is reached from there
                peer_python(peer)
            os.execvp(
                "unshare", [*NAMESPACE, sys.executable, "-m", "benchmarks.serving", "isolated"]
            )
        print("KServe is left out: no network namespace can be made here")
    os.sched_setaffinity(0, {rivals.LOAD_CORE})
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(iris_rows(Path(scratch), with_kserve=isolated))
        if data := real_data("ml-latest-small"):
            rows += film_rows(Path(scratch), data)
    print_ratios(rows)


if __name__ == "__main__":
    main(isolated=sys.argv[1:] == ["isolated"])
