"""In a fixed space, a model with any live changes answers as one built from the resulting rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nearkin_classifier.fitting import fit
from nearkin_classifier.index.brute_force import BruteForce
from nearkin_classifier.index.graph import Graph
from nearkin_classifier.index.kd_tree import KdTree
from nearkin_classifier.live import index
from nearkin_classifier.live.changes import Target
from nearkin_classifier.live.deciders import MANY
from nearkin_classifier.live.state import LiveState
from nearkin_classifier.vote import Vote
from nearkin_common.changelog.change import keyed_hash
from tests.training import read

KEY = b"key"
WORDS = [
    "my",
    "card",
    "has",
    "not",
    "come",
    "where",
    "is",
    "the",
    "cash",
    "refund",
    "top",
    "up",
    "failed",
    "pin",
    "lost",
    "app",
    "new",
    "old",
]
COLUMNS = {
    "tree": lambda r, n: {f"x{i}": r.normal(size=n) for i in range(3)},
    "manhattan": lambda r, n: {f"x{i}": r.normal(size=n) for i in range(3)},
    "copies": lambda r, n: {"x": r.integers(3, size=n) / 2, "c": r.choice([*"abc"], n)},
    "scan": lambda r, n: {f"x{i}": r.normal(size=n) for i in range(70)},
    "graph": lambda r, n: {"v": list(r.normal(size=(n, 70)))},
    "text": lambda r, n: {"text": [" ".join(r.choice(WORDS, 7)) for _ in range(n)]},
}
INDEXES = {"scan": BruteForce, "graph": Graph, "text": BruteForce}


def trained(kind):
    random = np.random.default_rng(0)
    table = pd.DataFrame(COLUMNS[kind](random, 300)).assign(label=random.choice([*"pqr"], 300))
    table.loc[:1, "label"] = "rare"
    metric = "manhattan" if kind == "manhattan" else "euclidean"
    dataset = read(table, k=5, scale="none", metric=metric, weights="tapered", label="label")
    model = fit(dataset.examples, dataset.groups, dataset.fixed)
    if kind == "graph":  # so broad that it is exact
        graph = Graph.build(model.index.points, 5, lambda found: found[0][1:] * 0)[0]
        model = replace(model, index=replace(graph, breadth=1_000))
    assert isinstance(model.index, INDEXES.get(kind, KdTree))
    return model, table.drop(columns="label").to_dict("records")


def built(model, examples):
    """The plain twin: all distances, and one vote over them. `examples` are (row, label)."""
    rows, labels = map(np.array, zip(*examples, strict=True))
    classes, labels = np.unique(labels, return_inverse=True)
    points, which = np.unique(model.space.points(rows), axis=0, return_inverse=True)
    vote = Vote.build(which, labels.astype(np.int32), len(classes))

    def answer(queries, k):
        gaps = model.space.points(queries)[:, None] - points
        distances = np.linalg.norm(gaps, 1 if model.settings.metric == "manhattan" else 2, axis=2)
        starts = np.arange(len(queries) + 1) * len(points)
        found = starts, distances.argsort().ravel(), np.sort(distances).ravel()
        return vote.count(found, k, "tapered")[:2], np.sort(distances[:, which])[:, :k]

    return classes.tolist(), answer


@pytest.mark.parametrize("kind", COLUMNS)
def test_it_answers_as_a_model_of_the_resulting_rows(kind, monkeypatch):
    monkeypatch.setattr(index, "_FEWEST_SCANNED", 6)
    monkeypatch.setattr(index, "_FEWEST_IN_GRAPH", 2_000)
    (model, records), random = trained(kind), np.random.default_rng([*COLUMNS].index(kind))
    table, state, revision = model.examples, LiveState(model), 0
    ids = table.ids_of(np.arange(len(table)))
    plain = {each: (table.rows[n], table.classes[table.labels[n]]) for n, each in enumerate(ids)}
    values_of, latest = dict(zip(ids, records, strict=True)), {}

    def drawn(count):
        return pd.DataFrame(COLUMNS[kind](random, count)).to_dict("records")

    def encoded(some):
        return model.schema.rows_of([[*values.values()] for values in some])

    for turn in range(25):
        changes = []
        count = 400 if turn == 22 else random.choice([1, 3, 40])  # that one leaves fewer than k
        for values in drawn(count):
            action = "remove" if turn == 22 else random.choice(["add", "put", "relabel", "remove"])
            label = str(random.choice(["p", "q", "r", "new", f"of turn {turn}"]))
            some = [*plain][-5:] if random.random() < 0.3 else [*plain]
            name = f"e{random.integers(200)}" if action == "add" else str(random.choice(some))
            target, revision = state.roster.find(name)[1], revision + 1
            if action == "remove" and len(plain) > 3:
                del plain[name]
                changes.append(target.erase()._replace(subject=keyed_hash(KEY, name)))
            else:
                is_put = action != "relabel"
                changes.append(
                    target.teach(label, values if is_put else None, corrects=name in plain)
                )
                values_of[name] = values if is_put else values_of[name]
                latest.pop(name, None)
                latest[name] = name in plain
                plain[name] = (encoded([values])[0] if is_put else plain[name][0], label)
            changes[-1] = changes[-1]._replace(revision=revision)
        before, queries = state.model, drawn(12)
        if kind == "copies":
            queries = [values | {"x": values["x"] + 0.25} for values in queries]
        queries = encoded(queries)
        earlier = before.classify(queries, explain=True)
        state.apply(changes, KEY)

        live, (classes, answer) = state.model, built(model, plain.values())
        assert (live.examples.classes, len(live.examples)) == (classes, len(plain))
        for k in None, min(20, len(plain)):
            (labels, shares), distances = answer(queries, k or min(5, len(plain)))
            answers = live.classify(queries, k, explain=True)
            np.testing.assert_allclose(
                answers.shares, shares, atol=1e-3 if kind == "graph" else 1e-9
            )
            np.testing.assert_allclose(answers.neighbors.distances, distances, 1e-5, 1e-9)
            assert (answers.labels == labels).all()
            rows = answers.neighbors.rows.ravel()
            shown = [classes[label] for label in live.examples.labels[rows]]
            assert [plain[each][1] for each in live.examples.ids_of(rows)] == shown
        np.testing.assert_equal(before.classify(queries, explain=True)[:2], earlier[:2])

        # The latest example with some values decides them, unless it is one more of many.
        if name := next((each for each in reversed(latest) if each in plain), None):
            own = encoded([values_of[name]])
            copies = kind == "copies" and sum((row == own).all() for row, _ in plain.values())
            answers = live.classify(own, explain=True)
            decides = (
                answers.neighbors.weights[0, 0] == 1
                and live.examples.ids_of(answers.neighbors.rows[0])[0] == name
            )
            assert decides == (latest[name] or copies < MANY)
            assert not decides or classes[answers.labels[0]] == plain[name][1]


def test_a_taught_class_is_no_outlier_in_the_guided_space():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(200, 3)), columns=[*"abc"])
    dataset = read(
        table.assign(label=table.a * table.b > 0), k=7, scale="guided", metric="manhattan"
    )
    state = LiveState(fit(dataset.examples, dataset.groups, dataset.fixed))
    places = random.normal([6, 0, 0], 0.2, (9, 3))
    values = [dict(zip("abc", place, strict=True)) for place in places.tolist()]
    state.apply([Target(str(v)).teach("new", v, corrects=False) for v in values], KEY)
    answers = state.model.classify(np.array([[6.0, 0, 0], [6, 0, 30]]))
    assert (state.model.examples.classes[answers.labels[0]], *answers.outliers) == (
        "new",
        False,
        True,
    )
