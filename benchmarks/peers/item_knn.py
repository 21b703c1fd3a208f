"""Times the peers' top-100 cosine builds, and their top 10s from a given table.

Arguments: a folder with `ratings.npz` and `table.npz`, the threads, and the runs of each piece of
work. Each peer's scores are saved in the folder.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import similaripy
from implicit._nearest_neighbours import NearestNeighboursScorer
from implicit.nearest_neighbours import CosineRecommender, ItemItemRecommender
from scipy.sparse import csr_matrix, diags, load_npz, save_npz
from sparse_dot_topn import sp_matmul_topn

from benchmarks.harness import best_time

K, N, SAMPLED_USERS = 100, 10, 600


def builds(ratings, threads):
    """Each finds K neighbours, the item itself among them."""

    def with_implicit():
        model = CosineRecommender(K=K, num_threads=threads)
        model.fit(ratings, show_progress=False)
        return model.similarity

    def with_similaripy():
        return similaripy.cosine(
            ratings.T.tocsr(), ratings, k=K, verbose=False, format_output="csr", num_threads=threads
        )

    def with_sparse_dot_topn():
        norms = np.sqrt(np.bincount(ratings.indices, ratings.data**2)).astype(np.float32)
        units = ratings @ diags(1 / norms)
        return sp_matmul_topn(units.T.tocsr(), units, K, n_threads=threads)

    return {
        "implicit": with_implicit,
        "similaripy": with_similaripy,
        "sparse_dot_topn": with_sparse_dot_topn,
    }


def main(folder, threads, runs):
    warnings.simplefilter("ignore")
    ratings, table = (csr_matrix(load_npz(folder / f"{name}.npz")) for name in ("ratings", "table"))
    result = {"build": {}, "one user": {}, "all users": {}}
    for peer, build in builds(ratings, threads).items():
        result["build"][peer], neighbors = best_time(build, runs)
        save_npz(folder / f"{peer}.npz", neighbors, compressed=False)

    model = ItemItemRecommender()
    model.similarity = table.astype(np.float64)
    model.scorer = NearestNeighboursScorer(model.similarity)
    histories = ratings.astype(np.float64)
    everyone = np.arange(ratings.shape[0])
    rows = [histories[user] for user in everyone[:SAMPLED_USERS]]
    seconds, lists = best_time(lambda: [model.recommend(0, row, N) for row in rows], runs)
    result["one user"]["implicit"] = seconds / len(rows)
    np.save(folder / "scores.npy", [np.resize(scores, N) for _, scores in lists])

    for peer, work in {
        "implicit": lambda: model.recommend(everyone, histories, N),
        "similaripy": lambda: similaripy.dot_product(
            ratings, table, k=N, filter_cols=ratings, verbose=False, num_threads=threads
        ),
        # It cannot leave seen items out, so it is let off that part of the work.
        "sparse_dot_topn": lambda: sp_matmul_topn(ratings, table, N, n_threads=threads),
    }.items():
        result["all users"][peer], _ = best_time(work, runs)
    print(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
