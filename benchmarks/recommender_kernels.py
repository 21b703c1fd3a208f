"""The recommender's kernels against the fastest libraries: the cosine build, top 10s, and EASE.

Everyone starts from the same users x items matrix in memory, with items in the order of their ids.
Arguments narrow the run: any of small, 10M, cosine and ease.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from nearkin_recommender.fitting.blocks import LocalBlocks
from nearkin_recommender.fitting.neighbors import Cosines
from nearkin_recommender.fitting.sparse import as_matrix, user_rows
from nearkin_recommender.fitting.statistics import by_popularity
from nearkin_recommender.fitting.taste import Taste
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.ranker import Ranker, rank
from nearkin_recommender.model.scale import AS_GIVEN, BY_RATING, Liking
from nearkin_recommender.sources import load_ratings
from scipy.sparse import load_npz, save_npz

from benchmarks import synthetic
from benchmarks.harness import best_time, duration, print_ratios, real_data, run_peer
from benchmarks.memory import best_time_and_memory, size
from nearkin_common.kernels import thread_count

K, N, SAMPLED_USERS, RIDGE, KEPT = 100, 10, 600, 100.0, 400
RUNS, EASE_RUNS = 5, 2  # each side's figure is the best of so many
TARGETS = {"small": {"build": 3, "ease": 6}, "10M": {"build": 4, "ease": 3}}


def cosine_rows(name, histories, items, folder, targets):
    def build():
        blocks, order, counts = by_popularity(LocalBlocks([histories]), items)
        cosines = Cosines(blocks.map(lambda block: user_rows(block, block.values)), counts)
        return cosines.nearest(K), blocks.collect()[0], order

    ours = {}
    ours["build"], (table, renumbered, order) = best_time(build, RUNS)
    numbers = np.argsort(order)
    save_npz(folder / "table.npz", as_matrix(table, items)[numbers][:, numbers], compressed=False)

    ranker = Ranker.of(table, Liking(AS_GIVEN, 0.0), np.zeros(items, np.float32))
    everyone, everything = np.arange(histories.user_count), np.ones(items, np.bool_)

    def top(users):
        return rank(ranker, renumbered, users, users, everything, False, N)

    singles = np.split(everyone[:SAMPLED_USERS], SAMPLED_USERS)
    seconds, lists = best_time(lambda: [top(user) for user in singles], RUNS)
    ours["one user"] = seconds / SAMPLED_USERS
    ours["all users"], _ = best_time(lambda: top(everyone), RUNS)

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
        blocks, order, counts = by_popularity(LocalBlocks([histories]), items)
        return Taste(blocks, counts, Liking(BY_RATING, -np.inf)).solve(RIDGE, 0.0, kept), order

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
        ratings, _ = load_ratings(small if scale == "small" else synthetic.ratings_file(scale))
        rated, items = np.unique(ratings.items, return_inverse=True)
        histories = Histories.of_rows(
            ratings.users, items.astype(np.int32), ratings.values, None, len(ratings.user_ids)
        )
        name = ratings.source if scale == "small" else scale
        with tempfile.TemporaryDirectory() as folder:
            matrix = as_matrix(user_rows(histories, histories.values), len(rated))
            save_npz(Path(folder) / "ratings.npz", matrix, compressed=False)
            for part in [part for part in parts if part in wanted] or parts:
                yield from parts[part](name, histories, len(rated), Path(folder), TARGETS[scale])


if __name__ == "__main__":
    print_ratios(rows(sys.argv[1:]))
