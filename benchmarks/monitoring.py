"""What monitoring costs of a server's call rate. Needs Linux.

Monitoring has no switch, so this module runs the server itself, and on a signal swaps its hooks for
empty ones. One process thus takes turns with and without. The cost is the median over the pairs of
turns, with its quartiles. Arguments choose some of the four models, counted from 0.
"""

import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import load_digits, load_iris

from benchmarks import rivals
from benchmarks.harness import print_table, real_data
from nearkin.v1.classifier_pb2 import ClassifyBatchRequest, ClassifyRequest
from nearkin.v1.recommender_pb2 import RecommendBatchRequest, RecommendRequest
from tests.load import RPCS
from tests.training import train_classifier, train_recommender

PAIRS, TURN_SECONDS, TARGET = 20, 0.4, 0.05
TRAINERS = {"classifier": train_classifier, "recommender": train_recommender}
WITH, WITHOUT = signal.SIGUSR1, signal.SIGUSR2


def serve():
    from nearkin.cli.main import main
    from nearkin_classifier.monitoring.monitor import Monitor as OfAnswers
    from nearkin_recommender.monitoring.monitor import Monitor as OfLists

    same_id = "v1-home-" + "0" * 25
    hooks = {
        WITH: (OfAnswers.note, OfLists.note_list, OfLists.note_lists),
        WITHOUT: (lambda *_: None, lambda *_: same_id, lambda *call: [same_id] * len(call[2])),
    }

    def swap(number, frame):
        OfAnswers.note, OfLists.note_list, OfLists.note_lists = hooks[number]

    for number in hooks:
        signal.signal(number, swap)
    main()


def measure(service, folder, request):
    def command(address):
        own = rivals.nearkin_server(service, folder)(address)
        return [sys.executable, "-m", "benchmarks.monitoring", *own[own.index("serve") :]]

    with rivals.running(command, RPCS[type(request)].path, request) as server:
        process = psutil.Process().children()[-1]
        in_flight = 8 if "Batch" in server.path else 32  # more large batches would be shed
        rates = {WITH: [], WITHOUT: []}
        for pair in range(PAIRS):
            for turn in [WITH, WITHOUT] if pair % 2 else [WITHOUT, WITH]:
                process.send_signal(turn)
                rates[turn].append(server.calls_a_second(TURN_SECONDS, in_flight=in_flight))
    low, cost, high = np.quantile(1 - np.divide(rates[WITH], rates[WITHOUT]), [0.25, 0.5, 0.75])
    return (
        *(f"{np.median(rates[turn]):,.0f}/s" for turn in (WITHOUT, WITH)),
        f"{cost:.1%} ({low:.1%} to {high:.1%})" + " **missed**" * bool(cost >= TARGET),
    )


def models():
    """Each one's service and training data, and its kinds of work: a name and a request."""
    rows = np.resize(load_iris().data, (1_000, 4))
    batch = ClassifyBatchRequest(row_count=len(rows), numbers=rows.ravel())
    works = {"one Iris row": ClassifyRequest(values=rows[0]), "1,000 Iris rows": batch}
    yield "classifier", "iris", works
    digits = load_digits(as_frame=True)
    works = {"one row of digits": ClassifyRequest(values=digits.data.iloc[0])}
    yield "classifier", digits.frame, works
    vectors = np.random.default_rng(0).normal(size=(1_000, 384))
    table = pd.DataFrame({"vector": list(vectors), "label": vectors[:, 0] > 0})
    yield "classifier", table, {"one vector of 384": ClassifyRequest(values=vectors[0] + 0.1)}
    if films := real_data("ml-latest-small"):
        batch = RecommendBatchRequest(user_ids=[str(user) for user in range(1, 101)])
        works = {"top 10 for a user": RecommendRequest(user_id="9"), "for 100 users": batch}
        yield "recommender", films, works


def rows(chosen):
    for number, (service, data, works) in enumerate(models()):
        if not chosen or str(number) in chosen:
            with tempfile.TemporaryDirectory() as scratch:
                TRAINERS[service](data, Path(scratch))
                for work, request in works.items():
                    yield work, *measure(service, scratch, request)


if __name__ == "__main__":
    if sys.argv[1:2] == ["serve"]:
        serve()
    else:
        print_table(["work", "without", "with monitoring", "cost"], rows(sys.argv[1:]))
