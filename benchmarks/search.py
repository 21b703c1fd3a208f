"""Exact k-NN (k=5) on normal random points, against scikit-learn, cKDTree, pykdtree and faiss.

Everyone only searches: no checking of rows, and no vote.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import duration, print_ratios, print_table, run_peer
from benchmarks.peers.search_timing import measure
from nearkin_classifier.index import build_index

K = 5
# Points, dimensions, queries, and the target ratios for one row and for a batch.
CASES = {
    "1M x 4": (1_000_000, 4, 100_000, 3, 5),
    "1M x 8": (1_000_000, 8, 30_000, 3, 5),
    "100k x 32": (100_000, 32, 10_000, None, 2),
    "60k x 784": (60_000, 784, 2_000, None, 1.1),
}


def searcher(points):
    """The search that a model does, and what turns its answers into places among `points`."""
    index, order = build_index(points, manhattan=False)

    def search(queries):
        if len(queries) == 1:
            return index.search(queries, K)
        nearest = np.empty((len(queries), K), np.int64)

        def keep(part, found):
            starts, places, _ = found
            nearest[part] = order[places[starts[:-1, None] + np.arange(K)]]

        index.search_in_parts(queries, K, keep)
        return nearest

    return search


def main():
    figures, ratios = [], []
    for name in sys.argv[1:] or CASES:
        count, dimensions, query_count, *targets = CASES[name]
        random = np.random.default_rng(dimensions)
        points, queries = (random.normal(size=(n, dimensions)) for n in (count, query_count))
        search = searcher(points)
        answers = search(queries)
        ours = measure(search, queries, answers)
        with tempfile.TemporaryDirectory() as folder:
            case = Path(folder, "case.npz")
            np.savez(case, points=points, queries=queries, answers=answers)
            peers = run_peer("neighbors", "exact_search", case)
        assert peers["scikit-learn"][2] == 1, f"{name}: scikit-learn finds other neighbours"
        for who, (one, each, agreement) in ({"Nearkin": ours} | peers).items():
            figures.append([name, who, duration(one), f"{1 / each:,.0f}", f"{agreement:.2%}"])
        for place, (work, target) in enumerate(zip(["one row", "batch"], targets, strict=True)):
            if target:
                best = min(peers, key=lambda peer: peers[peer][place])
                pair = ours[place], peers[best][place]
                mine, theirs = (f"{1 / s:,.0f} rows/s" if place else duration(s) for s in pair)
                ratio = pair[1] / pair[0]
                ratios.append([f"exact k-NN, {name}, {work}", mine, best, theirs, ratio, target])
    print_table(["points", "search", "one row", "batch rows/s", "same neighbours"], figures)
    print_ratios(ratios)


if __name__ == "__main__":
    main()
