"""One Iris row over HTTP and JSON: the gateway and its server, against MLServer's REST.

Nothing is pinned, and Nearkin has its default settings. MLServer's figure is that of its fastest
settings. The servers take turns under h2load, and each figure is the best of three rounds.
"""

import json
import re
import subprocess
import tempfile
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks import rivals
from benchmarks.harness import duration, print_ratios, print_table
from nearkin_classifier.api.open_inference.open_inference_pb2 import ModelInferRequest
from tests.servers import Server, nearkin, serve

ROUNDS, SECONDS, CONNECTIONS = 3, 2, 32
ROW = [6.7, 3.0, 5.2, 2.3]
TENSOR = {"name": "rows", "datatype": "FP64", "shape": [1, 4]}
JSON = {"content-type": "application/json"}
MLSERVERS = {  # whether it batches, and its worker processes
    "MLServer": (False, 0),
    "MLServer, batching": (True, 0),
    "MLServer, batching, a worker": (True, 1),
}


class Target(NamedTuple):
    url: str
    body: bytes

    def answer(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(self.url, self.body, JSON)) as reply:
            return json.load(reply)

    def calls_a_second(self, connections, seconds):
        with tempfile.NamedTemporaryFile() as body:
            Path(body.name).write_bytes(self.body)
            command = [
                "h2load",
                "--h1",
                f"-c{connections}",
                f"-D{seconds * 1000:.0f}ms",
                f"-d{body.name}",
            ]
            command += ["--warm-up-time=200ms", "-Hcontent-type: application/json", self.url]
            report = subprocess.check_output(command, text=True, timeout=60)
        assert "0 3xx, 0 4xx, 0 5xx" in report, report
        return int(re.search(r"(\d+) succeeded", report)[1]) / seconds


def mlserver(stack, folder, batching, workers):
    command_for, file = rivals.mlserver(folder, batching), folder / "settings.json"

    def command(address):
        words = command_for(address)
        settings = json.loads(file.read_text())
        file.write_text(json.dumps(settings | {"parallel_workers": workers, "gzip_enabled": False}))
        return words

    request = ModelInferRequest(
        model_name="iris", inputs=[TENSOR | {"contents": {"fp64_contents": ROW}}]
    )
    path = "/inference.GRPCInferenceService/ModelInfer"
    stack.enter_context(rivals.running(command, path, request))
    url = f"http://127.0.0.1:{json.loads(file.read_text())['http_port']}/v2/models/iris/infer"
    target = Target(url, json.dumps({"inputs": [TENSOR | {"data": ROW}]}).encode())
    assert target.answer()["outputs"][0]["data"] == [2]
    return target


def gateway(stack, folder):
    nearkin("train", "classifier", "--out", folder)
    classifier = stack.enter_context(serve("classifier", folder))
    address = stack.enter_context(Server("gateway", "--classifier", classifier.address)).address
    target = Target(
        f"http://{address}/v1/classifier/classify", json.dumps({"values": ROW}).encode()
    )
    assert target.answer()["label"] == "virginica"
    return target


def best_rates(targets, *load):
    rounds = [{name: t.calls_a_second(*load) for name, t in targets.items()} for _ in range(ROUNDS)]
    return {name: max(each[name] for each in rounds) for name in targets}


def main():
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        targets = {"Nearkin": gateway(stack, scratch / "iris")}
        for number, (name, settings) in enumerate(MLSERVERS.items()):
            targets[name] = mlserver(stack, scratch / str(number), *settings)
        rates, alone = best_rates(targets, CONNECTIONS, SECONDS), best_rates(targets, 1, 0.5)
    print_table(
        ["server", f"{CONNECTIONS} connections", "a lone call"],
        [[name, f"{rates[name]:,.0f}/s", duration(1 / alone[name])] for name in targets],
    )
    ours, peer = rates["Nearkin"], max(MLSERVERS, key=rates.get)
    work = f"one row over HTTP, {CONNECTIONS} connections"
    print_ratios([(work, f"{ours:,.0f}/s", peer, f"{rates[peer]:,.0f}/s", ours / rates[peer], 3)])


if __name__ == "__main__":
    main()
