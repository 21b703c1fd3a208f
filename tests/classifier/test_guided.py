"""The guided space."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from nearkin.errors import InvalidInput, Unsupported
from nearkin_classifier.data.splits import folds_of
from nearkin_classifier.fitting import fit
from nearkin_classifier.spaces import boosting
from nearkin_classifier.spaces.guided import training_points
from nearkin_classifier.spaces.trees import ALL_FOLDS, Trees
from tests.classifier.test_vote import tapered
from tests.training import read


def customers(count, seed=0):
    """Two sharp rules, among columns that say nothing."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(count, 8))).add_prefix("x")
    table["plan"] = random.choice(["basic", "pro", "team"], count)
    leaves = ((table.x0 > 0.3) & (table.plan != "pro")) ^ (table.x1.abs() < 0.3)
    return table.assign(label=np.where(leaves ^ (random.random(count) < 0.03), "go", "stay"))


def fitted(table, **options):
    dataset = read(table, **options)
    return fit(dataset.examples, dataset.groups, dataset.fixed)


@pytest.fixture(scope="module")
def examples():
    return read(customers(1_800)).examples


@pytest.fixture(scope="module")
def model(examples):
    return fit(examples.take(np.arange(800)), np.arange(800), read(customers(20)).fixed)


@pytest.mark.parametrize("class_count", [2, 4])
def test_the_trees_give_lightgbms_probabilities(class_count):
    import lightgbm

    random = np.random.default_rng(0)
    points = random.normal(size=(300, 5)).round(1)
    labels = np.digitize(
        points[:, 3] + points[:, 1], [-0.5, 0.5][: class_count - 1]
    )  # one is absent
    options = {"objective": "binary", "verbose": -1, "num_threads": 1}
    if class_count > 2:
        options |= {"objective": "multiclass", "num_class": class_count}
    axes, folds = np.array([3, 0, 1]), np.arange(300) % 2
    boosters = [
        lightgbm.train(options, lightgbm.Dataset(points[own][:, axes], labels[own]), 12)
        for own in (folds != 0, folds != 1)
    ]
    trees = Trees.parse([*enumerate(b.model_to_string() for b in boosters)], axes, class_count)
    expected = np.array([b.predict(points[:, axes], num_threads=1) for b in boosters])
    expected = expected if class_count > 2 else np.stack([1 - expected, expected], axis=2)
    np.testing.assert_allclose(trees.probabilities(points, folds), expected[folds, np.arange(300)])
    everyone = np.full(300, ALL_FOLDS)
    np.testing.assert_allclose(trees.probabilities(points, everyone), expected.mean(axis=0))


def test_auto_takes_the_guide_where_it_wins(model, examples):
    unguided = fitted(customers(1_800)[:800], scale="importance")
    ours, theirs = (
        np.mean(each.classify(examples.rows[800:]).labels != examples.labels[800:])
        for each in (model, unguided)
    )
    assert model.settings.scale == "guided"
    assert ours < min(0.07, theirs - 0.02)


def test_auto_leaves_the_guide_where_distances_say_it_all():
    points = np.random.default_rng(0).random((600, 2))
    stripes = (5 * points.sum(axis=1)).astype(int) % 2
    assert (
        fitted(pd.DataFrame(points).add_prefix("x").assign(label=stripes)).settings.scale
        != "guided"
    )


@pytest.mark.parametrize("is_sharp", [False, True])
def test_a_large_table_pays_for_a_guide_only_where_it_gains(monkeypatch, is_sharp):
    """Narrow stripes are lost on random cuts, and smooth classes need no trees at all."""
    fitted_models, train = [], boosting.Boosting._train
    monkeypatch.setattr(
        boosting.Boosting, "_train", lambda *args: fitted_models.append(args) or train(*args)
    )
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 60)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(21_000, 3))).add_prefix("x")
    stripes = (table.x0.clip(-1, 1) * 12).round() % 2 > 0
    labels = stripes if is_sharp else table.x0 + table.x1 > random.normal(size=len(table))
    model = fitted(table.assign(label=labels), k=41, metric="euclidean")
    assert (model.settings.scale == "guided", len(fitted_models)) == (is_sharp, 1 + 5 * is_sharp)


def test_the_answer_is_the_vote_of_the_nearest_points(model, examples):
    points = training_points(model.space, model.examples.rows, folds_of(np.arange(800)))
    oracle = KNeighborsClassifier(model.settings.k, weights=tapered, algorithm="kd_tree")
    oracle.fit(points, model.examples.labels)
    answers, queries = model.classify(examples.rows[800:]), model.space.points(examples.rows[800:])
    np.testing.assert_allclose(answers.shares, oracle.predict_proba(queries), atol=1e-9)
    assert (answers.labels == answers.shares.argmax(axis=1)).all()
    alone = [model.classify(row[None]).probabilities[0] for row in examples.rows[800:830]]
    np.testing.assert_allclose(alone, answers.probabilities[:30])


def test_the_neighbours_look_like_the_query(model, examples):
    queries = examples.rows[800:]
    neighbors = model.examples.rows[model.classify(queries, explain=True).neighbors.rows[:, :5]]
    differences = abs(neighbors - queries[:, None]).mean(axis=(0, 1))
    by_chance = abs(queries - queries[::-1]).mean(axis=0)
    assert (differences < 0.85 * by_chance).all()  # even in the columns that the guide ignores


def test_a_training_row_is_its_own_nearest_neighbour(model):
    answers = model.classify(model.examples.rows, explain=True)
    assert (answers.neighbors.rows[:, 0] == np.arange(800)).all()
    assert not answers.neighbors.distances[:, 0].any()
    assert not answers.outliers.any()


def test_the_order_of_columns_changes_nothing():
    table, queries = customers(300), customers(200, seed=1)
    labels = []
    for step in 1, -1:
        model = fitted(table.iloc[:, ::step], scale="guided")
        rows = [model.schema.row(list(r.values()), list(r)) for r in queries.to_dict("records")]
        labels.append(model.classify(np.vstack(rows)).labels)
    assert (labels[0] == labels[1]).all()


@pytest.mark.parametrize(
    "text",
    [
        "x,label\n" + "".join(f"{n}.5,{'ab'[n > 2]}\n" for n in range(6)),
        "x,label\n" + "".join(f"{n}.5,{'a' if n else 'b'}\n" for n in range(40)),
        "x,label\n" + "".join(f"{n}.5,{'abc'[n // 20]}\n" for n in range(41)),
        "x,label\n" + "1,a\n1,b\n1,a\n" * 10,
    ],
    ids=["six rows", "a lone second class", "a lone third class", "a constant"],
)
def test_a_poor_table_can_still_be_guided(serve, text):
    reply = serve(text, scale="guided").ask(1.5)
    assert (reply.label, sum(reply.probabilities.values())) == ("a", pytest.approx(1))


def test_too_few_rows_for_a_guide_are_refused(serve):
    with pytest.raises(InvalidInput, match="at least 5 different rows"):
        serve("x,label\n0.5,a\n1.5,b\n", scale="guided")


def test_without_openmp_auto_says_so_and_goes_on(serve, monkeypatch):
    def missing():
        raise Unsupported("the guided space needs OpenMP")

    monkeypatch.setattr(boosting, "_lightgbm", missing)
    served = serve(customers(3_000), k=15, metric="euclidean")
    assert served.model.settings.scale != "guided"
    assert "needs OpenMP" in served.notes
