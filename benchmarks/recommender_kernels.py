"""The recommender's kernels against the fastest libraries: the cosine build, top 10s, and EASE.

Everyone starts from the same users x items matrix in memory, with items in the order of their ids.
Arguments narrow the run: any of small, 10M, cosine and ease.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import load_npz, save_npz

from benchmarks import synthetic
from benchmarks.harness import best_time, duration, print_ratios, real_data, run_peer
from benchmarks.memory import best_time_and_memory, size
from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import frozen
from nearkin_common.kernels import thread_count
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.readers.survey import read_dataset
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.data.training_set import by_popularity
from nearkin_recommender.linalg.blocks import LocalBlocks
from nearkin_recommender.pipeline.rank import Ranking
from nearkin_recommender.pipeline.retrieve import Retriever
from nearkin_recommender.scorers.ease import Regression
from nearkin_recommender.scorers.item_knn import Cosines, ItemKnn
from nearkin_recommender.scorers.popularity import Popularity

K, N, SAMPLED_USERS, RIDGE, KEPT = 100, 10, 600, 100.0, 400
RUNS, EASE_RUNS = 5, 2  # each side's figure is the best of so many
TARGETS = {"small": {"build": 3, "ease": 6}, "10M": {"build": 4, "ease": 3}}
ALL_LIKED = Scale("ratings", low=0, high=0, liked=0, mean=0, spread=1)  # every weight is 1


def by_count(histories, items):
    counts = np.bincount(histories.items, minlength=items)
    blocks, order = by_popularity(LocalBlocks([histories]), counts)
    return blocks, order, counts[order]


def cosine_rows(name, histories, items, folder, targets):
    def build():
        blocks, order, counts = by_count(histories, items)
        cosines = Cosines(blocks.map(lambda block: block.matrix(block.values)), counts)
        return cosines.nearest(K), blocks.collect()[0], order

    ours = {}
    ours["build"], (table, renumbered, order) = best_time(build, RUNS)
    numbers = np.argsort(order)
    save_npz(folder / "table.npz", table.scipy(items)[numbers][:, numbers], compressed=False)

    zeros = frozen(np.zeros(items), np.float32)
    ranking = Ranking(Retriever([ItemKnn(table, ALL_LIKED)], Popularity(zeros, zeros)))
    times, everything = np.zeros(histories.user_count, np.int64), np.ones(items, np.bool_)

    def top(users, times):
        return ranking.lists(users, times, everything, False, N)

    singles, time = [renumbered.user(user) for user in range(SAMPLED_USERS)], times[:1]
    seconds, lists = best_time(lambda: [top(user, time) for user in singles], RUNS)
    ours["one user"] = seconds / SAMPLED_USERS
    ours["all users"], _ = best_time(lambda: top(renumbered, times), RUNS)

    theirs = run_peer("item_knn", "item_knn", folder, thread_count(), RUNS)
    for peer in theirs["build"]:
        neighbors = load_npz(folder / f"{peer}.npz")
        for item in range(0, items, 50):
            cosines = np.sort(neighbors[[order[item]]].data)[::-1][1:]
            np.testing.assert_allclose(table.row(item)[1][: len(cosines)], cosines, atol=1e-4)
    scores = np.concatenate([found.scores for found in lists])
    np.testing.assert_allclose(scores, np.load(folder / "scores.npy"), rtol=1e-4)

    for work, label, target in [
        ("build", "top-100 cosine build", targets["build"]),
        ("one user", "top 10 from the same table, one user", 4),
        ("all users", "top 10 from the same table, all users", 3),
    ]:
        peer, seconds = min(theirs[work].items(), key=lambda entry: entry[1])
        figures = duration(ours[work]), peer, duration(seconds)
        yield f"{label}, {name}", *figures, seconds / ours[work], target


def ease_rows(name, histories, items, folder, targets):
    """Both solve for every item, with every rating as a like.

    LensKit always keeps every weight. Nearkin is measured as it trains by default, keeping the
    largest of each row, and like for like, keeping all.
    """

    def fit(kept):
        blocks, order, counts = by_count(histories, items)
        likes = blocks.map(lambda block: block.matrix(np.ones(len(block.items), np.float32)))
        return Regression(likes, counts).solve(RIDGE, 0.0, kept), order

    peer = "LensKit, every weight"
    theirs = [
        run_peer("lenskit", "lenskit_ease", folder, RIDGE, solver, EASE_RUNS)
        for solver in ("torch", "scipy")
    ]
    their_seconds, their_peak = np.min(theirs, axis=0)
    for label, kept, time_target, memory_target in [
        (f"pruned to {KEPT} weights a row", KEPT, targets["ease"], 3),
        ("every weight", items, 1, 1),
    ]:
        seconds, peak, (table, order) = best_time_and_memory(partial(fit, kept), EASE_RUNS)
        sampled = zip(np.argsort(order)[::100], np.load(folder / "weights.npy"), strict=True)
        for item, expected in sampled:
            columns, weights = table.row(item)
            np.testing.assert_allclose(weights, expected[order[columns]], atol=1e-4)
            dropped = np.delete(expected, order[columns])
            assert np.abs(dropped).max() <= np.abs(weights).min() + 1e-4

        work = f"EASE fit, {label}, {name}"
        figures = duration(seconds), peer, duration(their_seconds)
        yield work, *figures, their_seconds / seconds, time_target
        if name == "10M":
            figures = size(peak), peer, size(their_peak)
            yield f"{work}: added memory", *figures, their_peak / peak, memory_target


def rows(wanted):
    parts = {"cosine": cosine_rows, "ease": ease_rows}
    for scale in [scale for scale in TARGETS if scale in wanted] or TARGETS:
        small = real_data("ml-latest-small") or "movielens"
        dataset = read_dataset(
            small if scale == "small" else synthetic.ratings_file(scale), FitOptions()
        )
        (whole,) = dataset.blocks.collect()
        rated, items = np.unique(whole.items, return_inverse=True)
        matrix = whole._replace(items=items).matrix(whole.values).scipy(len(rated)).sorted_indices()
        histories = Histories.of(matrix.indptr, matrix.indices, matrix.data, np.zeros(matrix.nnz))
        name = dataset.description.source if scale == "small" else scale
        with tempfile.TemporaryDirectory() as folder:
            save_npz(Path(folder) / "ratings.npz", matrix, compressed=False)
            for part in [part for part in parts if part in wanted] or parts:
                yield from parts[part](name, histories, len(rated), Path(folder), TARGETS[scale])


if __name__ == "__main__":
    print_ratios(rows(sys.argv[1:]))
