"""Starts Nearkin and its rivals as servers, with nothing pinned, and measures them."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import grpc
import numpy as np
import psutil

from benchmarks.harness import HERE, WORK, peer_python
from benchmarks.load import answer_times
from tests.load import outcome
from tests.servers import NEARKIN, START_SECONDS, free_address

CORES = len(os.sched_getaffinity(0))

_RUNTIMES = {
    "iris": "mlserver_sklearn.SKLearnModel",
    "adult": "benchmarks.peers.mlserver_models.Adult",
    "banking77": "benchmarks.peers.mlserver_models.Banking77",
}


@dataclass
class Running:
    address: str
    path: str  # of the RPC to load
    payloads: list[bytes]  # which are sent in turn
    ready_seconds: float = 0
    memory: int = 0  # resident bytes once ready

    def calls_a_second(self, seconds=1.5, connections=1, in_flight=32):
        times = answer_times(
            self.address, self.path, self.payloads, seconds, in_flight, connections
        )
        return len(times) / times[-1]

    def median_seconds(self, seconds=0.5):
        """With one call at a time."""
        return np.median(np.diff(answer_times(self.address, self.path, self.payloads, seconds, 1)))

    def replies(self, count):
        with grpc.insecure_channel(self.address) as channel:
            return [channel.unary_unary(self.path)(each, 60) for each in self.payloads[:count]]


@contextlib.contextmanager
def running(command_for, path, *requests):
    """Start `command_for(address)`, and time it up to its answer to the first of the requests."""
    address, payloads = free_address(), [request.SerializeToString() for request in requests]
    command = list(map(str, command_for(address)))
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = psutil.Popen(command, cwd=HERE.parent, stdout=log, stderr=log)
        try:
            status = ""
            while status != "OK":
                if process.poll() is not None or time.perf_counter() > start + START_SECONDS:
                    log.seek(0)
                    raise RuntimeError(f"{command} did not start:\n{log.read()}")
                time.sleep(0.01)
                own = [("grpc.use_local_subchannel_pool", 1)]
                with grpc.insecure_channel(address, own) as channel:
                    status, reply = outcome(channel.unary_unary(path), payloads[0])
                assert status not in ("UNKNOWN", "INTERNAL"), reply
            ready = time.perf_counter() - start
            memory = sum(each.memory_info().rss for each in [process, *process.children(True)])
            yield Running(address, path, payloads, ready, memory)
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for each in [process, *process.children(True)]:
                    each.kill()
            process.wait()


def nearkin_server(service, folder):
    return lambda address: [*NEARKIN, "serve", service, folder, "--listen", address]


def plain_server(model, style, processes=1, *arguments):
    command = [peer_python("plain"), "-m", "benchmarks.peers.plain_server", model]
    return lambda address: [*command, address, style, processes, *arguments]


def kserve_server():
    command = [peer_python("kserve"), "-m", "benchmarks.peers.kserve_server"]
    return lambda address: [*command, _port(address), _port(free_address())]


def mlserver(folder, batching, workers=0, model="iris", *table):
    """With no log or metrics. The model is fitted on first use, on `table` if it needs one."""
    python, file = peer_python("mlserver"), WORK / f"mlserver-{model}.joblib"
    if not file.exists():
        fit = [python, "-m", "benchmarks.peers.mlserver_models", model, file, *table]
        subprocess.run(fit, cwd=HERE.parent, stdout=sys.stderr, check=True)
    folder.mkdir()
    described = {
        "name": model,
        "implementation": _RUNTIMES[model],
        "parameters": {"uri": str(file)},
    }
    described |= {"max_batch_size": 32, "max_batch_time": 0.002} if batching else {}
    (folder / "model-settings.json").write_text(json.dumps(described))

    def command(address):
        settings = {
            "host": "127.0.0.1",
            "grpc_port": _port(address),
            "http_port": _port(free_address()),
            "grpc_max_message_length": 2**24,
            "debug": False,
            "parallel_workers": workers,
            "metrics_endpoint": None,
            "metrics_dir": str(folder / "metrics"),
            "environments_dir": str(folder / "environments"),
        }
        (folder / "settings.json").write_text(json.dumps(settings))
        return ["env", f"PYTHONPATH={HERE.parent}", python.with_name("mlserver"), "start", folder]

    return command


def _port(address):
    return int(address.rpartition(":")[2])
