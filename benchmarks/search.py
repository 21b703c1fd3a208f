"""Exact k-NN (k=5) on normal random points, against scikit-learn, cKDTree, pykdtree and faiss.

Everyone only searches: no checking of rows, and no vote. The argument `vectors` instead asks a
whole model, with its graph, about one row among 200,000 vectors of 384.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import best_time, duration, print_ratios, print_table, run_peer
from benchmarks.peers.search_timing import measure
from nearkin.classifier.options import ClassifierOptions
from nearkin_classifier.approximation import with_graph
from nearkin_classifier.data.dataset import load
from nearkin_classifier.fitting import fit
from nearkin_classifier.index import build_index
from nearkin_common.kernels import thread_count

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


def vectors(count=200_000, dimensions=384, filled=24, query_count=2_000):
    """Unit vectors that fill few of their dimensions, as embeddings do, in ten touching classes."""
    import faiss

    random = np.random.default_rng(0)
    labels = random.integers(0, 10, count + query_count)
    hidden = random.normal(size=(10, filled))[labels] + random.normal(size=(len(labels), filled))
    points = (hidden @ random.normal(size=(filled, dimensions))).astype(np.float32)
    points += random.standard_normal(points.shape, np.float32) / 2
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points, queries = points[:count], points[count:]

    start = time.perf_counter()
    table = pd.DataFrame({"vector": list(points), "label": labels[:count]})
    dataset = load(table, ClassifierOptions())
    exact = fit(dataset.examples, dataset.groups, dataset.fixed)
    model = with_graph(exact)
    print(
        f"{model.settings}, {type(model.index).__name__}: {duration(time.perf_counter() - start)}"
    )
    rows = model.schema.rows(queries.astype(np.float64), {})
    ours, truth = (each.classify(rows, explain=True) for each in (model, exact))
    pairs = zip(ours.neighbors.rows, truth.neighbors.rows, strict=True)
    recall = np.mean([np.isin(*pair).mean() for pair in pairs])
    agreement = np.mean(ours.labels == truth.labels)
    print(f"New rows get exact search's label {agreement:.2%}, and {recall:.1%} of its neighbours")

    flat = faiss.IndexFlatIP(dimensions)
    flat.add(points)

    def each(ask, some):
        return best_time(lambda: [ask(query) for query in some])[0] / len(some)

    mine = each(lambda query: model.classify(model.schema.row([query])), queries.astype(np.float64))
    theirs = np.inf
    for threads in {1, thread_count()}:
        faiss.omp_set_num_threads(threads)
        theirs = min(theirs, each(lambda q: flat.search(q[None], model.settings.k), queries[:50]))
    work = f"one row among {count:,} vectors of {dimensions}"
    print_ratios([[work, duration(mine), "faiss flat", duration(theirs), theirs / mine, 20]])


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
    (vectors if sys.argv[1:] == ["vectors"] else main)()
