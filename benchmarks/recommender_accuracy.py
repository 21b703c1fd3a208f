"""nDCG@10 of the default recommender against tuned rivals and the baselines, on the same splits.

Each rival is tuned on the same cut of the training part, and its lists are kept in .bench. Nearkin
gets no hint of which split it is on. Name data sets as arguments to run only those.
"""

import hashlib
import json
import sys
from collections import defaultdict

import numpy as np

from benchmarks.harness import HERE, WORK, print_table, real_data, run_peer
from nearkin.recommender.options import FitOptions
from nearkin_common.verdict import estimate
from nearkin_recommender.data.readers.survey import read_dataset
from nearkin_recommender.evaluation import protocol
from nearkin_recommender.training import holdout
from nearkin_recommender.training.holdout import Evaluator

DATA_SETS = ["ml-latest-small", "movietweetings-100k", "lastfm-2k"]
TIMELESS_RIVALS = ["EASE", "ALS", "BM25"]
RIVALS = [*TIMELESS_RIVALS, "temporal EASE", "sequential rules", "tuned recent popularity"]
INNER_CUTS = {
    protocol.SAME_VISIT: holdout.same_visit,
    protocol.RETURNING: holdout.returning,
    protocol.RANDOM: holdout.at_random,
    protocol.CALENDAR: lambda h: holdout.calendar(h, h.times.max() - holdout.CALENDAR_WINDOW),
}
MIN_TUNING_USERS = 30  # as in Nearkin's own choice of settings
CACHE = WORK / "accuracy"
RIVAL_SOURCES = ["rankers.py", "tuned_ranker.py", "item_knn.txt"]


def digest(parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()[:20]


def inputs(train, scale):
    """The ways in which a rival may weigh ratings, from the flattest to the steepest."""
    values = train.values
    if scale.is_rated:
        graded = ((values - scale.low) / (scale.liked - scale.low)) ** 2
        return {"all": np.ones_like(values), "graded": graded, "liked": values >= scale.liked}
    logs, roots = np.log1p(values), np.sqrt(values)
    own_means = np.bincount(train.users, roots)[train.users] / train.lengths[train.users]
    return {"all": np.ones_like(values), "logs": logs / logs.mean(), "roots": roots / own_means}


def problem_file(dataset, scale, split, with_answers=False):
    """What a rival may know of a split, in a file that is named for its contents."""
    evaluator, train, weights = Evaluator(split, scale), split.train, inputs(split.train, scale)
    arrays = {
        "starts": train.starts,
        "items": train.items,
        "times": train.times,
        "shape": np.array([train.user_count, len(dataset.catalog)]),
        "judged": evaluator.users,
        "request_times": evaluator.times,
        "input_names": np.array(list(weights)),
        "inputs": np.array(list(weights.values()), np.float32),
    }
    if with_answers:
        test = split.test
        liked = test.where((test.values >= scale.liked) & np.isin(test.users, evaluator.users))
        arrays["relevant"] = np.array([np.searchsorted(evaluator.users, liked.users), liked.items])
    CACHE.mkdir(parents=True, exist_ok=True)
    path = CACHE / f"{digest(array.tobytes() for array in arrays.values())}.npz"
    np.savez(path, **arrays)
    return path


def rival_result(rival, problems):
    """The settings that it chose on the first problem, and its lists for each of the others."""
    sources = [(HERE / "peers" / name).read_bytes() for name in RIVAL_SOURCES]
    key = digest([rival.encode(), *sources, *(problem.name.encode() for problem in problems)])
    path = CACHE / f"{key}.json"
    if not path.exists():
        path.write_text(json.dumps(run_peer("item_knn", "tuned_ranker", rival, *problems)))
    return json.loads(path.read_text())


def rivals_ndcg(dataset, scale, name, dates):
    """Each rival's nDCG for each judged user. The calendar's first date chooses for all three."""
    validation = INNER_CUTS[name](dates[0].train)
    if len(Evaluator(validation, scale).users) < MIN_TUNING_USERS:
        validation = holdout.returning(dates[0].train)
    problems = [problem_file(dataset, scale, validation, with_answers=True)]
    problems += [problem_file(dataset, scale, split) for split in dates]
    for rival in RIVALS if dataset.timed else TIMELESS_RIVALS:
        result = rival_result(rival, problems)
        print(
            dataset.description.source, name, rival, result["settings"], sep=", ", file=sys.stderr
        )
        for split, lists in zip(dates, result["lists"], strict=True):
            yield rival, Evaluator(split, scale).ndcg(np.array(lists))


def own_ndcg(dataset, dates):
    """The same for the blend and the baselines of `nearkin evaluate`."""
    for split in dates:
        outcomes, _ = protocol.compare(dataset, protocol.Round.of("", split), FitOptions())
        for method, outcome in outcomes[""].items():
            yield method, outcome.ndcg


def grouped(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def rows(data_set):
    dataset = read_dataset(real_data(data_set), FitOptions())
    scale = dataset.scale(None)
    splits = (each for one in protocol.rounds(dataset) for each in one.splits.items())
    for name, dates in grouped(each for each in splits if each[0] in INNER_CUTS).items():
        results = [*rivals_ndcg(dataset, scale, name, dates), *own_ndcg(dataset, dates)]
        ndcg = {method: np.concatenate(parts) for method, parts in grouped(results).items()}
        ours = ndcg.pop("blend")
        best = max(ndcg, key=lambda method: ndcg[method].mean())
        yield [
            data_set,
            name,
            f"{len(ours):,}",
            f"{ours.mean():.3f}",
            *(f"{ndcg[rival].mean():.3f}" if rival in ndcg else "" for rival in RIVALS),
            f"{max(ndcg[method].mean() for method in ndcg if method not in RIVALS):.3f}",
            f"{best}: {estimate(ours - ndcg[best])}",
        ]


def main(data_sets=DATA_SETS):
    if real_data("") is None:
        print("Recommender accuracy needs the real data sets: set NEARKIN_TEST_DATA.")
        return
    print_table(
        ["data", "split", "lists", "Nearkin", *RIVALS, "best baseline", "lead over the best rival"],
        (row for name in data_sets for row in rows(name)),
    )


if __name__ == "__main__":
    main(sys.argv[1:] or DATA_SETS)
