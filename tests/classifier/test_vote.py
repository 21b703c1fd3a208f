"""What a trained model answers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from nearkin.errors import InvalidInput
from nearkin_classifier.fitting import fit
from tests.training import read

SCALERS = {"none": FunctionTransformer, "standard": StandardScaler, "range": MinMaxScaler}


def tapered(distances):
    nearest, span = distances[:, :1], np.ptp(distances, axis=1, keepdims=True)
    return np.exp(-3 * (distances - nearest) / np.maximum(span, 1e-300))


def fitted(rows, labels, **options):
    dataset = read(pd.DataFrame(rows).add_prefix("x").assign(label=labels), **options)
    return fit(dataset.examples, dataset.groups, dataset.fixed)


@given(
    dimensions=st.sampled_from([1, 4, 90]),
    k=st.integers(1, 20),
    scale=st.sampled_from(list(SCALERS)),
    metric=st.sampled_from(["euclidean", "manhattan"]),
    weights=st.sampled_from(["uniform", "distance", "tapered"]),
    seed=st.integers(0, 1000),
)
def test_agrees_with_scikit_learn(dimensions, k, scale, metric, weights, seed):
    random = np.random.default_rng(seed)
    values = random.normal(5, random.uniform(0.1, 9, dimensions), (330, dimensions))
    rows, queries, labels = values[:300], values[300:], random.integers(4, size=300)
    model = fitted(rows, labels, k=k, scale=scale, metric=metric, weights=weights)
    answers = model.classify(queries, explain=True)

    scaler = SCALERS[scale]().fit(rows)
    oracle = KNeighborsClassifier(
        k, metric=metric, weights=tapered if weights == "tapered" else weights, algorithm="kd_tree"
    ).fit(scaler.transform(rows), labels)
    distances, neighbors = oracle.kneighbors(scaler.transform(queries))
    shares = oracle.predict_proba(scaler.transform(queries))
    assert (answers.neighbors.rows == neighbors).all()
    np.testing.assert_allclose(answers.neighbors.distances, distances, rtol=1e-6)
    np.testing.assert_allclose(answers.neighbors.weights.sum(axis=1), 1)
    np.testing.assert_allclose(answers.shares, shares, atol=1e-6)
    np.testing.assert_allclose(shares[np.arange(30), answers.labels], shares.max(axis=1))


@given(k=st.integers(1, 30), seed=st.integers(0, 1000))
def test_rows_tied_at_the_last_place_share_it(k, seed):
    random = np.random.default_rng(seed)
    rows, labels = random.integers(4, size=(80, 3)) / 10, random.integers(3, size=80)
    queries = random.integers(4, size=(10, 3)) / 10
    model = fitted(rows, labels, k=k, scale="none", metric="manhattan", weights="uniform")

    distances = np.abs(queries[:, None] - rows).sum(axis=2).round(6)
    kth = np.sort(distances)[:, [k - 1]]
    inside, tied = distances < kth, distances == kth
    weights = inside + tied * (k - inside.sum(1, keepdims=True)) / tied.sum(1, keepdims=True)
    np.testing.assert_allclose(model.classify(queries).shares, weights @ np.eye(3)[labels] / k)


def test_a_tied_vote_goes_to_the_nearer_class(serve):
    served = serve("x,label\n0,zebra\n3,ant\n", k=2, weights="uniform")
    assert (served.ask(1).label, served.ask(2).label) == ("zebra", "ant")
    assert dict(served.ask(1).probabilities) == {"zebra": 0.5, "ant": 0.5}


@pytest.mark.parametrize("step", [1, -1])
def test_identical_rows_all_vote(serve, step):
    rows = ["1,no\n"] * 5 + ["1,yes\n"] * 95
    reply = serve("x,label\n" + "".join(rows[::step]), k=5).ask(1, explain=True)
    assert (reply.label, reply.probabilities["yes"]) == ("yes", pytest.approx(0.95))
    assert [neighbor.label for neighbor in reply.neighbors] == ["yes"] * 5


@pytest.mark.parametrize("scale", ["auto", "importance", "discriminant"])
def test_the_order_of_columns_and_the_size_of_batches_change_nothing(scale):
    random = np.random.default_rng(1)
    values = random.normal(size=(3_400, 6)).round(1)
    rows, queries = values[:400], values[400:]
    labels = (rows[:, 0] * rows[:, 1] + random.normal(0, 0.5, 400) > 0).astype(int)
    model, order = fitted(rows, labels, scale=scale), [4, 2, 0, 5, 1, 3]
    answers = model.classify(queries).labels
    shuffled = fitted(rows[:, order], labels, scale=scale)
    assert (shuffled.classify(queries[:, order].copy()).labels == answers).all()
    assert [model.classify(query[None]).labels[0] for query in queries] == answers.tolist()


def test_large_numbers_keep_their_differences(serve):
    served = serve("x,label\n1700000000,a\n1700000004,b\n", scale="none", k=1)
    reply = served.ask(1700000003, explain=True)
    assert (reply.label, reply.neighbors[0].distance) == ("b", 1)


def test_a_row_at_no_distance_votes_alone(serve):
    reply = serve("x,label\n0,a\n1,b\n1,b\n", k=3, weights="distance").ask(0)
    assert (reply.label, dict(reply.probabilities)) == ("a", {"a": 1, "b": 0})


def test_a_constant_has_no_say_and_a_tiny_column_counts(serve):
    noise = np.random.default_rng(0).random(60)
    table = pd.DataFrame({"same": 0.1, "noise": noise, "tiny": [1e-12, 2e-12] * 30})
    served = serve(table.assign(label=["a", "b"] * 30))
    assert [served.ask(7, 0.5, tiny).label for tiny in (1e-12, 2e-12)] == ["a", "b"]
    assert served.ask(7, 0.5, 1e-12, explain=True) == served.ask(0.1, 0.5, 1e-12, explain=True)


@pytest.mark.parametrize("k", [5, 0])
def test_k_must_fit_the_rows(serve, k):
    table = "x,label\n0,a\n1,b\n5,b\n"
    with pytest.raises(InvalidInput, match=f"3 training rows, not {k}"):
        serve(table, k=k)
    with pytest.raises(InvalidInput, match=f"3 training rows, not {k}"):
        serve(table).ask(1, k=k)


def test_a_default_k_shrinks(serve):
    assert serve("x,label\n0,a\n1,b\n").ask(0.1).label == "a"


def test_labels_come_back_as_written(serve):
    labels = ["été", "01", "1", "NA", "None"]
    served = serve("x,label\n" + "".join(f"{x}.5,{label}\n" for x, label in enumerate(labels)))
    assert [served.ask(x + 0.5).label for x in range(5)] == labels


def test_hundreds_of_categories_stay_apart(serve):
    towns = [f"town {number}" for number in range(300)]
    labels = np.random.default_rng(0).choice(["a", "b", "c"], 300).tolist()
    served = serve(pd.DataFrame({"town": towns * 4, "label": labels * 4}), k=3)
    assert [served.ask(town).label for town in towns] == labels
    assert served.ask("nowhere").outlier
