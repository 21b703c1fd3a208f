"""Faults under load. Tests run a few rounds of each, and `benchmarks.reliability` runs many."""

import random
import threading

from nearkin import Recommender
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.registry import ModelFolder
from tests.load import RPCS, callers, channel, outcome
from tests.servers import eventually, serve


def kill_during_writes(folder, store, rounds):
    """kill -9 a server as it takes ratings. Returns those acknowledged, and those of them lost."""
    acknowledged, chance = [], random.Random(0)

    def write(address, user):
        with channel(address) as connection:
            call = connection.unary_unary(RPCS[pb.RateRequest].path)
            for item in map(str, range(100_000)):
                request = pb.RateRequest(user_id=user, item_id=item, rating=4)
                if outcome(call, request.SerializeToString())[0] != "OK":
                    return
                acknowledged.append((user, item))

    for turn in range(rounds):
        with serve("recommender", folder, "--store", store) as server:
            goal = len(acknowledged) + chance.randint(1, 100)
            writers = [
                threading.Thread(target=write, args=(server.address, f"writer-{turn}-{number}"))
                for number in range(4)
            ]
            for writer in writers:
                writer.start()
            eventually(lambda goal=goal: len(acknowledged) >= goal)
            server.kill()
            for writer in writers:
                writer.join()

    with Recommender.load(folder, store=store) as films:
        users = set(films.users()) & {user for user, _ in acknowledged}
        kept = {(user, rated.id) for user in users for rated in films.history(user)}
    return acknowledged, set(acknowledged) - kept


def swap_under_load(server, folder, request, swaps):
    """Publish new versions under load. Returns the statuses, and the versions that answered."""
    model, seen = ModelFolder(folder), set()
    contents = model.current().load()
    with callers(server.address, request, note=lambda r: seen.add(r.model_version)) as statuses:
        eventually(lambda: seen)
        for _ in range(swaps):
            name = model.publish(contents).name
            eventually(lambda name=name: name in seen)
    return statuses, seen


def terminate_under_load(server, request, threads=16):
    """SIGTERM under load. Returns the statuses, and the server's exit status."""
    with callers(server.address, request, threads) as statuses:
        eventually(lambda: statuses["OK"] > 200)
        status = server.stop()
    return statuses, status
