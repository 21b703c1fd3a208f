import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nearkin import limits
from nearkin.errors import InvalidInput, PermissionDenied
from nearkin.v1 import classifier_pb2 as pb
from nearkin.wire import put_arrays
from nearkin_classifier.api.servicer import ClassifierServicer
from tests.training import train_classifier

SETOSA = [5.1, 3.5, 1.4, 0.2]
PETS = """\
weight,coat,legs,label
4.0,fur,4,cat
4.5,fur,4,cat
,fur,4,cat
0.3,feathers,2,bird
0.4,feathers,2,bird
0.2,NA,2,bird
"""


def batch(rows, **fields):
    request = pb.ClassifyBatchRequest(row_count=len(rows), **fields)
    put_arrays(request, numbers=rows)
    return request


def test_explains_a_flower(iris):
    reply = iris.classify(pb.ClassifyRequest(values=SETOSA, k=150, explain=True))
    assert reply.label == "setosa"
    first, second = (next(n for n in reply.neighbors if n.row == row) for row in (1, 2))
    assert (first.distance, second.distance) == (0, pytest.approx(0.538516, abs=1e-6))
    assert [(f.name, f.number) for f in first.features] == [*zip(iris.names, SETOSA, strict=True)]
    assert (reply.model_version, reply.outlier) == ("v1", False)


def test_describes_iris(iris):
    reply = iris.describe_classifier(pb.DescribeClassifierRequest())
    assert dict(reply.model.parameters) == {
        "k": "3",
        "scale": "none",
        "metric": "euclidean",
        "weights": "uniform",
    }
    assert reply.model.evaluation["accuracy"] == pytest.approx(0.958, abs=0.02)
    first = reply.features[0]
    assert (first.name, first.minimum, first.median, first.maximum) == (
        "sepal_length",
        4.3,
        5.8,
        7.9,
    )
    assert (reply.label_name, reply.row_count, len(reply.classes)) == ("species", 150, 3)


def test_takes_features_by_name(iris):
    named = {"petal_width": 2.3, "sepal_length": "6.9", "petal_length": 5.9, "sepal_width": 3.1}
    assert iris.ask(**named) == iris.ask(6.9, 3.1, 5.9, 2.3)
    del named["sepal_width"]
    with pytest.raises(InvalidInput, match="no value is given for 'sepal_width'"):
        iris.ask(**named)
    with pytest.raises(InvalidInput, match="'sepal_widht'; did you mean 'sepal_width'"):
        iris.ask(**named, sepal_widht=3)


@pytest.mark.parametrize("value", [math.inf, -1e308])
def test_names_the_row_and_feature_of_a_bad_value(iris, value):
    bad = [5.1, 3.5, value, 0.2]
    with pytest.raises(InvalidInput, match="row 1, feature 'petal_length'"):
        iris.classify(pb.ClassifyRequest(values=bad))
    with pytest.raises(InvalidInput, match="row 1002, feature 'petal_length'"):
        iris.classify_batch(batch([SETOSA, bad], row_offset=1000))


def test_refuses_a_wrong_width(iris):
    with pytest.raises(InvalidInput, match="row 1 has 3 values, and the model has 4 features"):
        iris.classify(pb.ClassifyRequest(values=SETOSA[:3]))


def test_flags_rows_in_other_units(iris):
    rows = iris.model.examples.rows
    jittered = rows + np.random.default_rng(0).normal(0, 0.1, rows.shape)
    one_in_millimetres = rows * [1, 10, 1, 1]
    request = batch(np.vstack([jittered.clip(0.1), rows * 10, rows / 100, one_in_millimetres]))
    assert list(iris.classify_batch(request).outliers) == list(range(150, 600))
    assert iris.ask(*rows[0] / 100).outlier


def test_a_batch_answers_as_single_rows_do_under_concurrent_callers(iris):
    rows = np.random.default_rng(0).uniform(0, 7, (3_000, 4))
    request = batch(rows[:, ::-1], feature_names=iris.names[::-1], explain=True, k=4)
    with ThreadPoolExecutor(4) as pool:
        reply, *others = pool.map(iris.classify_batch, [request] * 4)
        singles = list(pool.map(lambda row: iris.ask(*row, explain=True, k=4), rows[:200]))
    assert all(other == reply for other in others)
    assert [reply.classes[label] for label in reply.labels[:200]] == [s.label for s in singles]
    assert reply.probabilities[:600] == [s.probabilities[c] for s in singles for c in reply.classes]
    assert reply.neighbors.rows[:800] == [n.row for s in singles for n in s.neighbors]


@pytest.mark.parametrize("fields", [{}, {"k": 100, "explain": True}])
def test_the_largest_batch_that_it_offers_fits_a_reply(iris, fields):
    with pytest.raises(InvalidInput) as refusal:
        iris.classify_batch(pb.ClassifyBatchRequest(row_count=10**6, **fields))
    assert refusal.value.reason == limits.BATCH_TOO_LARGE
    outliers = np.full((int(refusal.value.metadata["max_rows"]), 4), 99.0)
    size = iris.classify_batch(batch(outliers, **fields)).ByteSize()
    assert limits.MAX_REPLY_BYTES / 2 < size <= limits.MAX_REPLY_BYTES


def test_an_explanation_too_large_for_a_reply_is_refused(serve):
    table = pd.DataFrame(np.random.default_rng(0).random((300, 100))).add_prefix("x" * 200)
    fixed = {"k": 1, "scale": "none", "metric": "euclidean", "weights": "uniform"}
    served = serve(table.assign(label=["a", "b"] * 150), **fixed)
    with pytest.raises(InvalidInput, match="do not fit in one reply"):
        served.ask(*[0.5] * 100, k=300, explain=True)


def test_text_and_missing_values(serve):
    pets = serve(PETS, text=["legs"])
    assert pets.ask(None, "fur", 4).label == "cat"
    assert pets.ask(0.2, "NA", "2") == pets.ask(0.2, None, 2) == pets.ask("0.2", "", 2)
    nearest = pets.ask(0.2, None, 2, explain=True).neighbors[0]
    assert (nearest.row, nearest.distance) == (6, 0)
    assert [f.WhichOneof("value") for f in nearest.features] == ["number", None, "text"]
    assert pets.ask(4.2, " FUR", 4, explain=True) == pets.ask(4.2, "fur", 4, explain=True)
    assert pets.ask(4.2, "scales", 4).outlier
    with pytest.raises(InvalidInput, match="row 1, feature 'legs': the value is missing"):
        pets.ask(4.2, "fur", None)

    coats = pb.TextColumn(position=1, values=["fur", ""])
    reply = pets.classify_batch(batch([[math.nan, 4], [0.3, 2]], text_columns=[coats]))
    assert [reply.classes[label] for label in reply.labels] == ["cat", "bird"]
    weights = pb.TextColumn(position=0, values=["1", "heavy"])
    with pytest.raises(InvalidInput, match="row 2, feature 'weight': 'heavy' is not a number"):
        pets.classify_batch(batch([[4], [2]], text_columns=[weights, coats]))


def test_hidden_rows_stay_hidden(serve):
    hidden = ClassifierServicer(serve(PETS).version, hide_rows=True)
    with pytest.raises(PermissionDenied):
        hidden.classify(pb.ClassifyRequest(values=[4, 1, 4], explain=True))
    with pytest.raises(PermissionDenied):
        hidden.classify_batch(batch([[4, 1, 4]], explain=True))
    reply = hidden.describe_classifier(pb.DescribeClassifierRequest())
    assert reply.rows_hidden
    assert not any(f.categories or f.HasField("median") for f in reply.features)


numbers = st.floats() | st.sampled_from([0.0, 4.0, 1e99])
texts = st.text(max_size=3) | st.sampled_from(["fur", "4", "1e999", "nan", "x" * 20_000])
names = st.sampled_from(["", "", "weight", "coat", "legs", "x" * 20_000])
options = {"k": st.none() | st.integers(-2, 8) | st.just(2**31 - 1), "explain": st.booleans()}
values = st.builds(pb.FeatureValue, name=names, number=st.none() | numbers, text=st.none() | texts)
columns = st.builds(pb.TextColumn, position=st.integers(0, 4), values=st.lists(texts, max_size=2))
requests = (
    st.builds(pb.ClassifyRequest, values=st.lists(numbers, min_size=2, max_size=3), **options)
    | st.builds(pb.ClassifyRequest, features=st.lists(values, max_size=4), **options)
    | st.builds(
        pb.ClassifyBatchRequest,
        row_count=st.integers(0, 2),
        feature_names=st.lists(names, max_size=3),
        numbers=st.lists(numbers, max_size=6),
        text_columns=st.lists(columns, max_size=2),
        **options,
    )
)


def test_any_request_gets_an_answer_or_a_short_refusal(serve):
    pets = serve(PETS, scale="discriminant")

    @settings(max_examples=500)
    @given(requests)
    @example(pb.ClassifyRequest(values=[4, 1, 4]))
    def check(request):
        try:
            if isinstance(request, pb.ClassifyRequest):
                shares, count = pets.classify(request).probabilities.values(), 1
            else:
                shares, count = pets.classify_batch(request).probabilities, request.row_count
        except InvalidInput as error:
            refusals.append(str(error))
        else:
            assert sum(shares) == pytest.approx(count)

    refusals = []
    check()
    assert max(map(len, refusals)) < 300


@pytest.mark.parametrize(
    ("count", "dimensions", "scale"),
    [(45_000, 3, "none"), (3_400, 40, "none"), (1_000, 3, "guided")],
)
def test_serving_loads_every_kernel_first_and_nothing_heavy(tmp_path, count, dimensions, scale):
    table = pd.DataFrame(np.random.default_rng(0).random((count, dimensions)))
    labelled = table.add_prefix("x").assign(label=table[0] > 0.5)
    version = train_classifier(labelled, tmp_path, k=1, scale=scale, metric="euclidean")
    script = f"""
import sys, numba.core.dispatcher, pathlib
from nearkin.v1 import classifier_pb2 as pb
from nearkin_classifier.api.servicer import ClassifierServicer
from nearkin_common.registry import Version
servicer = ClassifierServicer(Version.open(pathlib.Path({str(version.path)!r})))
numba.core.dispatcher.Dispatcher.compile = None
for rows, k in (1, 1), (1, 1000), (40_000, 1):
    numbers = [0.5] * rows * {dimensions}
    request = pb.ClassifyBatchRequest(row_count=rows, numbers=numbers, k=k, explain=True)
    servicer.classify_batch(request)
servicer.classify(pb.ClassifyRequest(values=[0.5] * {dimensions}))
servicer.classify(pb.ClassifyRequest(values=[0.0] * {dimensions}, coverage=0.9))
servicer.classify(pb.ClassifyRequest(values=[9.0] * {dimensions}))
assert not {{"lightgbm", "pandas", "pyarrow", "sklearn", "matplotlib"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
