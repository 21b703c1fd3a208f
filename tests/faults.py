"""Faults under load. Tests run a few rounds of each, and `benchmarks.reliability` runs many."""

import random
import threading

from nearkin import Classifier
from nearkin.v1 import classifier_pb2
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.changelog import location
from nearkin_common.registry import ModelFolder
from tests.load import RPCS, callers, channel, outcome
from tests.servers import START_SECONDS, eventually, serve


def kill_during_writes(folder, store, rounds):
    """kill -9 a server as it takes single ratings and batches of 200 events.

    Returns the changes acknowledged, and those lost: of them, or of a batch that is there in part.
    """
    acknowledged, batches, chance = [], [], random.Random(0)

    def write(address, user):
        with channel(address) as connection:
            for number in range(100_000):
                items = [f"{user}-{number}-{n}" for n in range(200 if number % 2 else 1)]
                request = pb.RateRequest(user_id=user, item_id=items[0], rating=4)
                if number % 2:
                    batches.append(items)
                    events = [
                        pb.Event(user_id=f"{user}-{n % 50}", item_id=item, value=4)
                        for n, item in enumerate(items)
                    ]
                    request = pb.RecordRequest(events=events)
                call = connection.unary_unary(RPCS[type(request)].path)
                if outcome(call, request.SerializeToString())[0] != "OK":
                    return
                acknowledged.extend(items)

    for turn in range(rounds):
        with serve("recommender", folder, "--store", store) as server:
            _kill_amid(server, write, turn, acknowledged, chance.randint(1, 3000))

    with location.opened(ModelFolder(folder), store) as log:
        kept = {change.item for page in log.since(0) for change in page.changes}
    return acknowledged, _lost(acknowledged, batches, kept)


def kill_during_teaching(folder, store, rounds):
    """kill -9 an Iris server as it takes single examples and batches of 50.

    Returns the ids acknowledged, and those lost: of them, or of a batch that is there in part.
    """
    acknowledged, batches, chance = [], [], random.Random(0)

    def write(address, writer):
        with channel(address) as connection:
            call = connection.unary_unary(RPCS[classifier_pb2.AddExamplesRequest].path)
            for number in range(100_000):
                batches.append(
                    ids := [f"{writer}-{number}-{n}" for n in range(50 if number % 2 else 1)]
                )
                request = classifier_pb2.AddExamplesRequest()
                for each in ids:
                    values = [{"number": chance.uniform(0, 8)} for _ in range(4)]
                    request.examples.add(id=each, label=f"class {number % 5}", features=values)
                # A model's first write compiles kernels, where none are cached.
                if outcome(call, request.SerializeToString(), timeout=START_SECONDS)[0] != "OK":
                    return
                acknowledged.extend(ids)

    for turn in range(rounds):
        with serve("classifier", folder, *(["--store", store] if store else [])) as server:
            _kill_amid(server, write, turn, acknowledged, chance.randint(1, 500))

    with Classifier.load(folder, store=store) as model:
        kept = {example.id for example in model.list_examples(live_only=True)}
    return acknowledged, _lost(acknowledged, batches, kept)


def _kill_amid(server, write, turn, acknowledged, more):
    """Run four writers, and kill the server once it has acknowledged `more` changes."""
    goal = len(acknowledged) + more
    writers = [
        threading.Thread(target=write, args=(server.address, f"writer-{turn}-{number}"))
        for number in range(4)
    ]
    for writer in writers:
        writer.start()
    eventually(lambda: len(acknowledged) >= goal)
    server.kill()
    for writer in writers:
        writer.join()


def _lost(acknowledged, batches, kept):
    begun = {each for batch in batches if kept.intersection(batch) for each in batch}
    return begun.union(acknowledged) - kept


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
