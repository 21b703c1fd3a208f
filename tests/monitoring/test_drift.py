"""A feature that shifts is named within 1,000 rows, and ordinary traffic names none."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine

from nearkin import Classifier
from nearkin_classifier.data.schema import Schema
from nearkin_classifier.model import Answers
from nearkin_classifier.monitoring.monitor import Monitor
from tests.training import read

BUILT_IN = {"iris": load_iris, "digits": load_digits, "wine": load_wine}


class Watch:
    """A monitor and its tally, with no model."""

    def __init__(self, examples):
        self.classes, self.monitor = examples.classes, Monitor(examples)
        self.tally = self.monitor.take()

    def drifted(self, rows):
        sure = np.ones((len(rows), len(self.classes)))
        answers = Answers(np.zeros(len(rows), np.int64), sure, sure, (), None, None)
        self.monitor.note(rows, answers, self.classes)
        self.tally.add(self.monitor.take())
        return [feature.name for feature in self.tally.report().features if feature.drifted]


def examples_of(name, request):
    if name in BUILT_IN:
        return read(BUILT_IN[name](as_frame=True).frame, label="target").examples
    return read(
        request.getfixturevalue("data") / "suite" / f"{name}.parquet", label="label"
    ).examples


@pytest.mark.parametrize("name", [*BUILT_IN, "adult", "credit", "german", "ionosphere", "sonar"])
def test_real_tables(name, request):
    """The traffic is a third of the table, held out and drawn again and again."""
    examples, random = examples_of(name, request), np.random.default_rng(0)
    for _ in range(5):
        held_out, *trained = np.array_split(random.permutation(len(examples)), 3)
        watch = Watch(examples.take(np.concatenate(trained)))
        for count in 100, 100, 300, 500, 1_000, 1_000:
            rows = examples.rows[random.choice(held_out, count)]
            assert watch.drifted(rows) == []

    for index, feature in enumerate(examples.features):
        column, shifted = rows[:, index], rows.copy()
        if feature.is_numeric:  # a column that is nearly all one value has next to no deviation
            is_flat = np.mean(column == np.nanmedian(column)) > 0.9
            shifted[:, index] += (
                np.nanmax(examples.rows[:, index]) + 1 if is_flat else 3 * np.nanstd(column)
            )
        else:
            shifted[:, index] = len(feature.categories) - 1  # the rarest
        assert watch.drifted(shifted) == [feature.name]
        shifted[:, index] = np.nan
        assert watch.drifted(shifted) == [feature.name]
    assert watch.drifted(rows) == []


def test_a_shift_after_a_million_rows_is_named_and_clears():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2_000, 4)), columns=[*"abcd"])
    watch = Watch(read(table.assign(label=table.a > 0)).examples)
    for _ in range(1_000):
        assert watch.drifted(random.normal(size=(1_000, 4))) == []

    def rows_until(names, shift):
        tens = (watch.drifted(random.normal(shift, 1, (10, 4))) for _ in range(100))
        return 10 + 10 * next(step for step, found in enumerate(tens) if found == names)

    assert 100 < rows_until(["c"], [0, 0, 0.5, 0]) <= 1_000
    assert watch.drifted(random.normal([0, 0, 3, 0], 1, (1_000, 4))) == ["c"]
    assert 500 < rows_until([], 0) <= 1_000
    assert watch.drifted(random.normal(0, [1, 2, 1, 1], (1_000, 4))) == ["b"]


def test_memory_stays_flat_though_nobody_asks():
    examples = read("iris").examples
    watch, sure = Watch(examples), np.ones((1, 3))
    tracemalloc.start()
    for _ in range(10_000):
        answers = Answers(np.zeros(1, np.int64), sure, sure, (), None, None)
        watch.monitor.note(examples.rows[:1].copy(), answers, examples.classes)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 10_000
    assert watch.monitor.take().labels == {"setosa": 10_000}


def test_a_sorted_or_periodic_batch_is_sampled_evenly_and_one_row_repeated_is_a_shift():
    examples = read("iris").examples
    watch = Watch(examples)
    assert watch.drifted(examples.rows.repeat(100, axis=0)) == []
    assert watch.drifted(np.tile(examples.rows, (500, 1))) == []
    assert watch.drifted(examples.rows.astype(np.float32).astype(float).repeat(7, axis=0)) == []
    assert len(watch.drifted(examples.rows[:1].repeat(1_000, axis=0))) == 4


def test_real_texts(data):
    spam = pd.read_csv(data / "sms-spam/spam.csv", encoding="latin-1", usecols=[0, 1])
    spam = spam.set_axis(["label", "text"], axis=1).sample(frac=1, random_state=600)
    examples = read(spam[:600], label="label").examples.fitted(np.arange(600))
    banking = pd.read_csv(data / "banking77/test.csv").text[::3]

    def rows(texts):
        return Schema(examples.features).rows(np.empty((len(texts), 0)), {0: list(texts)})

    watch = Watch(examples)
    assert watch.drifted(rows(spam.text[600:1_600])) == []
    assert watch.drifted(rows(banking)) == ["text"]
    assert watch.drifted(rows(spam.text[:600].repeat(2))) == []


TOPICS = [
    "card payment declined terminal limit pin contactless",
    "parcel delivery late courier address tracking box",
    "password login locked reset account email code",
    "refund order wrong size return label money",
]


def tickets(count, random, year=2024):
    topics = random.integers(4, size=count)
    words = [[*text.split(), "please", "help", "today", "my", "the"] for text in TOPICS]
    moments = pd.Timestamp(year, 1, 1) + pd.to_timedelta(random.integers(3e7, size=count), "s")
    vectors = np.eye(4, 16)[topics] + random.normal(0, 0.3, (count, 16))
    return pd.DataFrame(
        {
            "amount": np.where(random.random(count) < 0.1, np.nan, random.lognormal(size=count)),
            "plan": random.choice(["free", "team", "firm"], count, p=[0.6, 0.3, 0.1]),
            "town": [f"t{town}" for town in random.zipf(1.3, count)],  # many are seen only once
            "opened": moments.strftime("%Y-%m-%d"),
            "clock": moments.strftime("%H:%M"),
            "message": [" ".join(random.choice(words[topic], 8)) for topic in topics],
            "embedding": [json.dumps(vector) for vector in vectors.round(3).tolist()],
            "topic": [TOPICS[topic].split()[0] for topic in topics],
        }
    )


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    table, folder = tickets(600, np.random.default_rng(0)), tmp_path_factory.mktemp("desk")
    settings = {"k": 5, "scale": "standard", "metric": "euclidean", "weights": "uniform"}
    with Classifier.train(table, folder, label="topic", keep=["town"], **settings) as client:
        kinds = [feature.kind for feature in client.info().features]
        assert kinds == ["number", "text", "text", "date", "time", "free_text", "vector"]
        yield client


SHIFTS = {
    "nothing, years later": (None, None),
    "cents": ("amount", lambda column: column * 100),
    "often missing": ("amount", lambda column: column.mask(column.index % 2 == 0)),
    "another mix": ("plan", lambda column: column.replace({"free": "firm"})),
    "renamed": ("plan", lambda column: column.replace({"team": "business"})),
    "other codes": ("town", lambda column: "x" + column),
    "a default date": ("opened", lambda column: "1970-01-01"),
    "only at night": ("clock", lambda column: "03" + column.str[2:]),
    "another language": ("message", lambda column: "dzień dobry " + column.index.astype(str)),
    "an offset": (
        "embedding",
        lambda column: [str([x + 0.3 for x in json.loads(v)]) for v in column],
    ),
    "another encoder": ("embedding", lambda column: [str(json.loads(v)[::-1]) for v in column]),
}


@pytest.mark.parametrize("shift", SHIFTS)
def test_every_kind_of_feature(desk, shift):
    name, change = SHIFTS[shift]
    rows = tickets(1_000, np.random.default_rng([*shift.encode()]), year=2027)
    desk.classify_batch(rows.assign(**{name: change(rows[name])}) if name else rows)
    drifted = [feature.name for feature in desk.overview().traffic.features if feature.drifted]
    assert drifted == [name] * bool(name)
