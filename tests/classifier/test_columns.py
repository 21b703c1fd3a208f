"""Dates, free text and vectors: from a table to an answer."""

import shutil
import subprocess
import sys
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearkin import Classifier
from nearkin.cli.classify_file import classify_file
from nearkin.errors import InvalidInput, NearkinError
from nearkin.options import ReadOptions
from nearkin_classifier.data.schema import Schema
from nearkin_classifier.encoders.sentences import SentenceModel
from tests.training import read

TABLES = Path(__file__).with_name("tables")
EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
TOPICS = {
    "card": ["card", "pin", "chip", "contactless", "plastic"],
    "loan": ["loan", "interest", "mortgage", "borrow", "repay"],
    "app": ["app", "login", "password", "screen", "update"],
}
FILLER = ["my", "the", "please", "help", "with", "why", "is", "not", "today", "again"]


@pytest.fixture
def train(tmp_path):
    return lambda data, **options: Classifier.train(data, out=tmp_path / "model", **options)


def tickets(count=150):
    """A table with every kind of column. The text and the vector each tell the label."""
    random = np.random.default_rng(0)
    topics = np.arange(count) % 3
    words = list(TOPICS.values())
    return pd.DataFrame(
        {
            "id": np.arange(count),
            "opened": pd.to_datetime(random.integers(1.70e9, 1.73e9, count), unit="s"),
            "text": [
                " ".join([*random.choice(FILLER, 4), *random.choice(words[t], 2)]) for t in topics
            ],
            "amount": random.random(count),
            "vector": list(np.eye(5)[topics] + random.normal(0, 0.1, (count, 5))),
            "plan": random.choice(["free", "pro"], count),
            "at": [time(hour, 30) for hour in random.integers(0, 24, count)],
            "label": np.array(list(TOPICS))[topics],
        }
    )


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return Classifier.train(tickets(), out=tmp_path_factory.mktemp("mixed"))


def kinds(data, **options):
    return [feature.kind for feature in read(data, **options).examples.features]


def labelled(model, file, tmp_path, **reading):
    classify_file(
        model, file, ReadOptions(**reading), tmp_path / "out.csv", None, False, None, False
    )
    return pd.read_csv(tmp_path / "out.csv")


def test_dates_are_ordered(train):
    model = train(TABLES / "dates.csv")
    assert model.info().model.evaluation["accuracy"] > 0.9
    assert model.classify(["2025-12-20"]).label == "yes"
    later = model.classify([date(2026, 9, 1)], explain=True)
    assert (later.label, later.outlier) == ("no", False)
    assert later.neighbors[0].features == {"last_login": "2026-01-20"}
    assert read(TABLES / "dates.csv").examples.dates == [0]


def test_a_moment_is_the_same_however_it_is_given(train, write):
    days = pd.date_range("2026-01-01", periods=60)
    table = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "label": days.month == 1})
    model = train(write(table.to_csv(index=False)))
    spellings = [
        *("05/02/2026", "2026-02-05", "2026/2/5", "2026-02-05T01:00:00+01:00", date(2026, 2, 5)),
        *(pd.Timestamp("2026-02-05"), np.datetime64("2026-02-05", "ns")),
        datetime(2026, 2, 5, 2, tzinfo=timezone(timedelta(hours=2))),
    ]
    answers = [model.classify([spelling], explain=True) for spelling in spellings]
    answers += model.classify_batch({"day": spellings}, explain=True)
    answers += model.classify_batch({"day": np.array(["2026-02-05"], "M8[ns]")}, explain=True)
    assert {answer.neighbors[0].row for answer in answers} == {36}
    for wrong in "soon", "2026-02-30", 20260205:
        with pytest.raises(InvalidInput, match=r"feature 'day': .* is not a date"):
            model.classify([wrong])


@pytest.mark.parametrize(
    ("rule", "cycles"),
    [
        (lambda times: times.hour < 6, ("day",)),
        (lambda times: times.day_of_week >= 5, ("week",)),
        (lambda times: times.month.isin([12, 1, 2]), ("year",)),
        (lambda times: times > "2022-05-01", ()),
        (lambda times: times.second % 2, ()),
    ],
)
def test_a_cycle_is_used_where_the_labels_follow_it(rule, cycles):
    times = pd.to_datetime(np.random.default_rng(0).integers(1.58e9, 1.72e9, 2_000), unit="s")
    dataset = read(pd.DataFrame({"when": times, "label": rule(times)}))
    assert dataset.examples.fitted(dataset.groups).features[0].cycles == cycles


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["2026-01", "2026-02"], "date"),
        (["31 Jan 2026", "1 Feb 2026"], "date"),
        (["January 31, 2026", "February 1, 2026"], "date"),
        (["31.01.2026 09:30", "01.02.2026 10:00"], "date"),
        ([datetime(2026, 1, 1, tzinfo=UTC), None], "date"),
        (["9:30", "23:59:01"], "time"),
        (["1.2.10", "1.3.11"], "category"),
        (["May", "June"], "category"),
        (["10-14", "15-19"], "category"),
        (["45:10", "12:30"], "category"),
        (["[18, 25]", "[26, 35]"], "category"),
        (["strongly agree with it", "do not agree at all"], "category"),
        (["[1, 2e-1, 3]", "[4. 5.\n 6.]", "{7,8,9}", ""], "vector"),
        ([f"我的银行卡还没有收到{number}" for number in range(40)], "free text"),
    ],
)
def test_a_columns_kind_is_found(values, kind):
    assert kinds(pd.DataFrame({"x": (values * 40)[:40], "label": ["a", "b"] * 20})) == [kind]


def test_dates_with_two_readings_ask_for_their_format(write):
    file = write("day,seen,label\n01/02/2026,2026-01-01,a\n03/04/2026,2026-01-02,b\n")
    with pytest.raises(InvalidInput, match="two readings; give --date-format"):
        read(file)
    assert kinds(file, date_format="%d/%m/%Y") == ["date", "date"]
    assert kinds(file, text="day") == ["category", "date"]


def test_messages_are_learnt_from_and_their_stray_columns_left_out(train):
    model = train(TABLES / "messages.csv")
    assert [(f.name, f.kind) for f in model.info().features] == [("v2", "free_text")]
    nearest = model.classify(["offer later, call late: milk"], explain=True).neighbors
    assert {"v2": "offer later call late milk"} in [each.features for each in nearest]


def test_a_word_above_sentences_is_their_header(write):
    file = write("text,label\nwhere is my card,card\nI cannot log in,app\n")
    assert [(f.name, f.kind) for f in read(file).examples.features] == [("text", "free text")]


def test_nine_in_ten_of_held_out_spam_is_found(train, data, tmp_path):
    table = pd.read_csv(data / "sms-spam/spam.csv", encoding="latin-1").drop_duplicates("v2")
    assert kinds(data / "sms-spam/spam.csv") == ["free text"]
    held = table[::4]
    answers = np.array(train(table.drop(held.index)).classify_batch(held).labels)
    assert np.mean(answers[held.v1 == "spam"] == "spam") >= 0.9
    assert np.mean(answers[held.v1 == "ham"] == "ham") >= 0.99


def test_text_does_not_give_away_the_labels_that_it_was_fitted_on(train):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in random.integers(0, 3_000, 8)) for _ in range(300)]
    table = pd.DataFrame({"text": texts, "label": random.integers(0, 2, 300)})
    assert train(table).info().model.evaluation["accuracy"] < 0.6
    dataset = read(table)
    points = dataset.examples.fitted(dataset.groups).rows[:, 1:]
    nearest = (points @ points.T - 9 * np.eye(300)).argmax(axis=1)
    assert np.mean(table.label.to_numpy()[nearest] == table.label) < 0.6


@pytest.mark.parametrize("others", [{}, {"site": "main"}, {"note": ["late"] + [None] * 39}])
def test_a_model_with_nothing_to_go_on_is_refused(train, others):
    names = [f"{stem}{number}" for number in range(20) for stem in ("anna", "piotr")]
    table = pd.DataFrame({"name": names, **others, "label": ["f", "m"] * 20})
    with pytest.raises(InvalidInput, match=r"no column to learn from.*--free-text"):
        train(table)
    assert train(table[["name", "label"]], free_text="name").classify(["annabel"]).label == "f"


def test_vectors_are_compared_by_cosine(train):
    model = train(TABLES / "embedding.parquet")
    assert model.info().model.parameters["metric"] == "cosine"
    for row in {"embedding": [30, 40]}, [np.array([3, 4])], ["[0.3, 0.4]"], [3, 4]:
        nearest = model.classify(row, explain=True).neighbors[0]
        assert (nearest.row, nearest.label) == (4, "b")
        assert nearest.distance == pytest.approx(1 - (0.06 + 0.72) / np.hypot(0.1, 0.9))
    assert model.classify_batch(np.array([[9.0, 1], [1, 9]])).labels == ["a", "b"]
    for wrong in [1, 2, 3], [1, np.nan], [np.inf, 1], "[1, x]", 7:
        with pytest.raises(InvalidInput, match=r"row 2, feature 'embedding': .* a vector of 2"):
            model.classify_batch({"embedding": [[1, 0], wrong]})


def test_a_batch_of_long_vectors_is_bounded_and_split(train):
    table = pd.DataFrame({"v": list(np.eye(2, 5_000)), "label": ["a", "b"]})
    assert len(train(table).classify_batch({"v": [None] * 1_000})) == 1_000
    assert Schema(read(table).examples.features).max_batch_rows == 400


def test_euclidean_distance_keeps_a_vectors_length(train):
    table = pd.DataFrame({"v": [[1, 1], [9, 8]], "label": ["near", "far"]})
    assert train(table, k=1).classify([[9, 9]]).label == "near"
    assert train(table, k=1, metric="euclidean").classify([[9, 9]]).label == "far"
    with pytest.raises(InvalidInput, match="cosine needs one unscaled feature"):
        train("iris", metric="cosine")


@pytest.mark.parametrize("odd", [[1.0, 2.0], [1.0, None, 2.0], []])
def test_an_odd_vector_in_training_is_named(odd):
    with pytest.raises(InvalidInput, match="row 3, column 'v': not a vector of 3"):
        read(pd.DataFrame({"v": [[1.0, 2, 3], [3.0, 2, 1], odd], "label": ["a", "b", "a"]}))


def test_a_mix_answers_alike_in_rows_batches_and_files(mixed, tmp_path):
    described = [feature.kind for feature in mixed.info().features]
    assert described == ["date", "free_text", "number", "vector", "text", "time"]
    table = tickets(180)[150:]
    batch = mixed.classify_batch(table)
    assert batch.labels == table.label.tolist()
    for answer, row in zip(batch, table.to_dict("records"), strict=True):
        assert mixed.classify(row).probabilities == pytest.approx(answer.probabilities)
    table.to_parquet(tmp_path / "rows.parquet")
    table.to_csv(tmp_path / "rows.csv", index=False)
    for name in "rows.parquet", "rows.csv":
        answers = labelled(mixed, tmp_path / name, tmp_path)
        assert answers.predicted.tolist() == batch.labels
        np.testing.assert_allclose(answers.probability, batch.probabilities.max(axis=1), atol=1e-3)


def test_columns_that_training_left_out_are_passed_over(mixed):
    table = tickets(3).assign(id=[uuid.uuid4() for _ in range(3)])
    assert mixed.classify_batch(table).labels == table.label.tolist()
    with pytest.raises(InvalidInput, match="no feature 'amuont'; did you mean 'amount'"):
        mixed.classify_batch(table.rename(columns={"amount": "amuont"}))


@pytest.mark.parametrize("name", ["opened", "text", "amount", "vector", "plan", "at"])
def test_a_missing_value_does_not_fail_its_batch(mixed, name):
    rows = tickets(3).to_dict("records")
    rows[1][name] = None
    answers = mixed.classify_batch(rows)
    assert answers.labels[::2] == ["card", "app"]
    assert np.isfinite(answers.probabilities).all()
    warning = f"{name!r} is missing, and was filled in"
    assert [warning in answer.warnings for answer in answers] == [False, True, False]


def test_a_file_with_a_missing_value_is_labelled(train, tmp_path):
    answers = labelled(train(TABLES / "fares-train.csv"), TABLES / "fares-new.csv", tmp_path)
    assert answers.predicted.notna().tolist() == [True] * 4
    assert answers.warnings[2].endswith("'fare' is missing, and was filled in")


def test_a_change_of_kind_or_length_is_held_back(train):
    table = pd.DataFrame({"day": ["2026-01-01", "2026-01-02"], "label": ["a", "b"]})
    train(table.assign(v=[[1, 2], [2, 1]]))
    for changed in (
        table.assign(v=[[1, 2, 3], [3, 2, 1]]),
        table.assign(day="x", v=[[1, 2], [2, 1]]),
    ):
        with pytest.raises(NearkinError, match="changed their kind"):
            train(changed)


def test_a_quantity_is_no_label_unless_it_is_called_codes():
    with pytest.raises(InvalidInput, match="'target' is a quantity, with 20 different numbers"):
        read(TABLES / "numeric-target.csv")
    assert len(read(TABLES / "numeric-target.csv", text="target").examples.classes) == 20


def test_stray_spellings_of_a_label_are_merged_and_counted(caplog):
    labels = ["stay"] * 20 + ["Stay", "stay."] + ["parti\u00e9"] * 9 + ["partie\u0301"] * 9
    caplog.set_level("INFO", "nearkin.notes")
    examples = read(pd.DataFrame({"x": np.arange(40) / 7, "label": labels})).examples
    assert examples.classes == ["parti\u00e9", "stay"]
    assert np.bincount(examples.labels).tolist() == [18, 22]
    assert "labels read as their usual spelling: 11" in caplog.text
    assert "kept apart" not in caplog.text


def test_serving_a_mix_imports_no_training_library(mixed, tmp_path_factory):
    script = (
        "import sys, nearkin; model = nearkin.Classifier.load(sys.argv[1]); "
        "print(model.classify(['2024-01-01', 'my pin', 1, [1, 0, 0, 0, 0], 'pro', '9:30']).label, "
        "*{'pandas', 'pyarrow', 'sklearn'} & set(sys.modules))"
    )
    folder = tmp_path_factory.getbasetemp() / "mixed0"
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True) == "card\n"


def test_a_sentence_model_knows_words_that_training_lacks_and_is_stored(train, tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    network = hub.try_to_load_from_cache(EMBEDDING_MODEL, "onnx/model.onnx")
    if not network:
        pytest.skip(f"{EMBEDDING_MODEL} has not been downloaded; .ci/run fetches it")
    folder = shutil.copytree(Path(network).parents[1], tmp_path / "minilm")
    texts = [
        f"{start} {thing}"
        for thing in ("dog", "cat", "horse", "car", "bus", "van")
        for start in ("I saw a", "there is a", "look at that")
    ]
    table = pd.DataFrame({"text": texts, "label": ["animal"] * 9 + ["vehicle"] * 9})
    train(table, embedding_model=folder)
    shutil.rmtree(folder)
    answers = Classifier.load(tmp_path / "model").classify_batch(
        [["a puppy"], ["a lorry"], ["a kitten"]]
    )
    assert answers.labels == ["animal", "vehicle", "animal"]


def test_a_folder_without_an_embedding_model_is_named(tmp_path):
    with pytest.raises(InvalidInput, match=r"needs tokenizer\.json, and onnx/model\.onnx"):
        SentenceModel.open(str(tmp_path))
    with pytest.raises(InvalidInput, match="needs free text"):
        read("iris", embedding_model=tmp_path)
