"""Approximate search, and when it is taken."""

import numpy as np
import pandas as pd
import pytest

from nearkin_classifier.index import graph
from nearkin_classifier.index.brute_force import BruteForce
from nearkin_classifier.index.graph import Graph

SETTINGS = {"k": 5, "weights": "uniform"}


@pytest.fixture(scope="module")
def vectors():
    """Enough for a graph, and 500 more to ask about. They fill 8 of their 384 dimensions."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(6_000, 8))
    table = {
        "vector": list(hidden @ random.normal(size=(8, 384))),
        "label": hidden[:, :4].argmax(1),
    }
    return pd.DataFrame(table)


def test_a_large_set_gets_a_graph_that_answers_as_exact_search(serve, vectors):
    served = serve(vectors[500:], **SETTINGS)
    exact = serve(vectors[500:], search="exact", **SETTINGS).model
    assert (type(served.model.index), type(exact.index)) == (Graph, BruteForce)
    assert "search is approximate: its graph gives the label of exact search for" in served.notes

    rows = exact.schema.rows(np.stack(vectors.vector[:500]), {})
    ours, theirs = (model.classify(rows, explain=True) for model in (served.model, exact))
    assert np.mean(ours.labels == theirs.labels) >= 0.99
    same = ours.neighbors.rows == theirs.neighbors.rows
    assert same.mean() > 0.98
    np.testing.assert_allclose(
        ours.neighbors.distances[same], theirs.neighbors.distances[same], 1e-4
    )
    assert len(set(served.model.classify(rows[:1], 1_000, explain=True).neighbors.rows[0])) == 1_000


def test_a_graph_that_changes_labels_is_not_taken(monkeypatch):
    monkeypatch.setattr(graph, "_BREADTHS", (8,))  # as narrow as a usual one is among millions
    random = np.random.default_rng(0)
    points, labels = random.normal(size=(2_000, 64)), random.integers(0, 9, 2_000)
    index, agreement = Graph.build(points, 1, lambda found: labels[found[1]])
    assert index is None
    assert 0.2 < agreement < 0.995
