"""Bounded load from a plain gRPC channel, with retries off so that every failure shows."""

import threading
import time
from collections import Counter
from contextlib import contextmanager

import grpc

from nearkin.classifier.client import SERVICE as CLASSIFIER
from nearkin.recommender.client import SERVICE as RECOMMENDER
from nearkin.transport.rpcs import rpcs_of
from tests.servers import eventually

RPCS = {rpc.request: rpc for service in (CLASSIFIER, RECOMMENDER) for rpc in rpcs_of(service)}
MOST_SECONDS = 600


def channel(address):
    options = [("grpc.enable_retries", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(address, options)


def outcome(call, payload, **options):
    """The status's name, and the reply's bytes or the error."""
    try:
        return "OK", call(payload, **{"timeout": 20} | options)
    except grpc.RpcError as error:
        return error.code().name, error


@contextmanager
def callers(address, request, threads=4, note=lambda reply: None):
    """Repeat `request` while the block runs. Yields the count of each status."""
    rpc, payload = RPCS[type(request)], request.SerializeToString()
    statuses, counting, stop = Counter(), threading.Lock(), threading.Event()
    deadline = time.monotonic() + MOST_SECONDS

    def repeat():
        with channel(address) as connection:
            call = connection.unary_unary(rpc.path)
            while not stop.is_set() and time.monotonic() < deadline:
                status, reply = outcome(call, payload)
                with counting:
                    statuses[status] += 1
                if status == "OK":
                    note(rpc.response.FromString(reply))
                else:
                    time.sleep(0.002)

    running = [threading.Thread(target=repeat) for _ in range(threads)]
    for thread in running:
        thread.start()
    try:
        yield statuses
    finally:
        stop.set()
        for thread in running:
            thread.join()


def offer(address, request, rate, seconds, timeout=2):
    """Send `rate` calls a second, answered or not. Returns each one's (status, seconds, end)."""
    payload, ended = request.SerializeToString(), []
    with channel(address) as connection:
        call = connection.unary_unary(RPCS[type(request)].path)
        start, futures = time.perf_counter(), []
        for number in range(int(rate * seconds)):
            time.sleep(max(0, start + number / rate - time.perf_counter()))

            def finish(future, sent=time.perf_counter()):  # noqa: B008
                now = time.perf_counter()
                ended.append((future.code().name, now - sent, now - start))

            futures.append(call.future(payload, timeout=timeout))
            futures[-1].add_done_callback(finish)
        eventually(lambda: len(ended) == len(futures))
    return ended
