"""Live examples through edits of the table, retraining, rollback, purge and backups."""

import io
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearkin import Classifier, InvalidInput, Unavailable
from nearkin_common.cli import store as commands
from tests.live.helpers import files_with


def rows_of(model):
    return Counter((*each.features.values(), each.label) for each in model.list_examples())


def rows_in(table):
    return Counter(table.itertuples(False, None))


def id_of(model, size, label=None):
    found = model.list_examples()
    return min(e.id for e in found if e.features["size"] == size and label in (None, e.label))


def with_rows(table, *rows):
    return pd.concat([table, pd.DataFrame(rows, columns=table.columns)], ignore_index=True)


def test_ids_outlast_other_rows_their_order_a_new_label_and_last_digits(folder, pets):
    table = pets.assign(size=pets["size"] / 7)
    before = {e.features["size"]: e.id for e in folder.train(table).list_examples()}
    edited = with_rows(table[1:], (99.0, "bald", "cat"), (table["size"][3], "short", "dog"))
    edited.loc[4, "kind"] = "dog"
    text = edited[::-1].to_csv(index=False, float_format="%.15g")
    after = folder.train(pd.read_csv(io.StringIO(text))[["coat", "size", "kind"]], force=True)
    found = {e.id: e.features["size"] for e in after.list_examples()}
    assert len(found) == 13
    for size in table["size"][1:]:
        assert found[before[size]] == pytest.approx(size)


TWIN = (3.5, "long", "cat")
RIVAL = (3.5, "long", "dog")


@pytest.mark.parametrize(
    ("first", "later", "left"),
    [
        ([TWIN], [RIVAL], []),  # relabelled in the table, and still the row that was removed
        ([TWIN], [RIVAL, TWIN], [RIVAL]),
        ([TWIN, RIVAL], [RIVAL, TWIN], [RIVAL]),
        ([TWIN, RIVAL], [RIVAL], [RIVAL]),
        ([TWIN, RIVAL], [TWIN], []),
        ([TWIN] * 3, [TWIN] * 3, [TWIN] * 2),
        ([TWIN] * 3, [TWIN] * 2, [TWIN] * 2),  # the removed copy is the one that was deleted
        ([TWIN] * 2, [TWIN], [TWIN]),
    ],
)
def test_a_removal_hits_one_row_among_those_with_equal_values(folder, pets, first, later, left):
    others = pets.drop(index=2)
    model = folder.train(with_rows(others, *first))
    model.remove_examples(id_of(model, 3.5, "cat"))
    for _ in range(2):
        model = folder.train(with_rows(others, *later)[::-1])
        assert rows_of(model) == rows_in(with_rows(others, *left))


@pytest.mark.parametrize("seed", range(3))
def test_any_history_leaves_the_examples_that_a_dict_would(folder, pets, seed):
    """A row is known by its size here. Seed 0 has a column of ids, and seed 1 gets one later."""
    random, fresh = np.random.default_rng(seed), iter(np.arange(30.5, 99))
    table, taught, removed, tables = pets, {}, set(), {}

    def train():
        shuffled = table.sample(frac=1, random_state=random)
        with_ids = seed == 0 or (seed == 1 and tables)
        trained = folder.train(
            shuffled.assign(id="p" + shuffled["size"].astype(str)) if with_ids else shuffled,
            force=True,
        )
        tables[folder.current_name()] = dict(zip(table["size"], table.kind, strict=True))
        return trained

    model, added = train(), set()
    for action in random.permutation(["add", "correct", "remove", "train", "back", "purge"] * 3):
        shown = {each.features["size"]: each for each in model.list_examples()}
        size, label = random.choice(sorted(shown)), str(random.choice(["cat", "dog", "fox"]))
        if action == "add":
            added.add(size := next(fresh))
            model.add_examples(
                {"size": size, "coat": "wiry", "kind": taught.setdefault(size, label)}
            )
        elif action == "correct":
            model.add_examples({"id": shown[size].id, "kind": label})
            taught[size] = label
        elif action == "remove":
            removed.add(size)
            model.remove_examples(shown[size].id)
        elif action == "train":
            table = with_rows(
                table.drop(index=random.choice(table.index)), (next(fresh), "long", "dog")
            )
            model = train()
        else:
            if action == "purge":
                commands.purge(folder.path)
            elif folder.fallbacks():
                folder.roll_back()
            model = folder.load()
        labels = tables[folder.current_name()] | dict.fromkeys(added)
        expected = {size: taught.get(size, labels[size]) for size in labels.keys() - removed}
        assert sorted((e.features["size"], e.label) for e in model.list_examples()) == sorted(
            expected.items()
        )


def test_a_column_of_ids(folder, pets):
    names = [f"p{number}" for number in range(12)]
    assert folder.train(pets.assign(id=range(12))).info().id_name == ""  # it may be renumbered
    with pytest.raises(InvalidInput, match="row 12, column 'name': the row repeats the id 'p0'"):
        folder.train(pets.assign(name=[*names[:-1], "p0"]), id_column="name")
    model = folder.train(pets.assign(name=names), id_column="name")
    model.remove_examples("p0")
    model.add_examples([{"name": "p1", "kind": "dog"}, {"id": "p2", "label": "dog"}])

    grown = pets.assign(name=names, size=pets["size"] + 1)
    found = {e.id: e for e in folder.train(grown, id_column="name").list_examples()}
    assert ("p0" in found, found["p1"].label, found["p1"].features["size"]) == (False, "dog", 3.25)
    with pytest.raises(InvalidInput, match="by the column 'name'"):
        folder.train(grown, ignore="name")


def test_other_features_and_labels(folder, pets, caplog):
    caplog.set_level("INFO", "nearkin.notes")
    table = pets.assign(age=["1", "two", "three"] * 4)
    model = folder.train(table)
    row = {"size": 9.5, "coat": "long", "kind": "cat"}
    model.add_examples([row | {"id": "fits", "age": "4"}, row | {"id": "odd", "age": "old"}])

    table = table.assign(age=[1.5, 2.5, 3.5] * 4, legs=[4.0, 3.0] * 6)
    model = folder.train(table, force=True)
    assert [each.features for each in model.list_examples(live_only=True)] == [
        {"size": 9.5, "coat": "long", "age": 4, "legs": None}
    ]
    assert "the first is 'odd': feature 'age': 'old' is not a number" in caplog.text
    folder.roll_back("v1")
    assert len(folder.load().list_examples(live_only=True)) == 2

    folder.promote("v2")
    folder.load().remove_examples(id_of(model, 1.5))
    wider = folder.train(table.assign(ears=[2.5, 1.5, 0.5] * 4), keep="ears")
    assert 1.5 not in [each.features["size"] for each in wider.list_examples()]
    with pytest.raises(InvalidInput, match="by their former features"):
        folder.train(table, ignore="coat")
    with pytest.raises(InvalidInput, match="has live examples of 'kind'"):
        folder.train(table, label="coat")


def test_purge_leaves_nothing_of_a_removed_example(folder, pets, store, postgres):
    notes = [f"a {word} and quiet pet, number {n}" for n, word in enumerate(["kind", "wild"] * 6)]
    table = with_rows(
        pets.assign(note=notes, id=[*"abcdefghijkl"]),
        (7777.5, "SECRETcoat", "SECRETkind", "the SECRETword in this one", "SECRETid"),
    )
    options = {"store": store, "weights": "auto", "free_text": "note", "group": "coat2"}
    table["coat2"] = [*"aabbccddeeffg"]
    model = folder.train(table, **options)
    model.add_examples(table[-1:].assign(id="SECRETlive", size=8888.5))
    model = folder.train(table, **options)
    model.remove_examples(["SECRETid", "SECRETlive"])
    assert "SECRET" not in str(model.list_examples())

    commands.purge(folder.path, store)
    files = postgres.files_of(store) if "postgres" in store else folder.path.parent
    for text in "SECRET", "secretword", "cretw":  # the last two as terms of the text
        assert files_with(folder.path, text) + files_with(files, text) == []
    for name in folder.version_names():
        folder.promote(name)
        model = folder.load(store=store)
        assert (model.info().features[0].maximum, model.info().row_count) == (26.25, 12)
        assert model.classify(table.iloc[0], coverage=0.9).plausible
    assert folder.train(table, **options).info().row_count == 12


def test_a_model_of_format_1_learns_forgets_and_is_purged(folder):
    shutil.copytree(Path(__file__).parents[1] / "formats" / "1" / "classifier", folder.path)
    model = folder.load()
    gone, corrected, *rest = model.list_examples()
    model.remove_examples(gone.id)
    model.add_examples({"id": corrected.id, "label": "other"})
    for step in lambda: None, lambda: commands.purge(folder.path):
        step()
        model = folder.load()
        answer = model.classify(gone.features, k=len(rest) + 1, explain=True)
        assert {near.id for near in answer.neighbors} == {each.id for each in [corrected, *rest]}
        assert model.classify(corrected.features).label == "other"
    assert folder.current().manifest["format"] == 2


def test_the_store_is_backed_up_exported_moved_and_missed(folder, pets, tmp_path, monkeypatch):
    monkeypatch.setenv("NEARKIN_STORE", f"sqlite:///{tmp_path}/of-the-recommender.db")
    model = folder.train(pets)
    model.add_examples({"id": "=a", "size": 9, "coat": "long", "kind": "cat"})
    model.remove_examples(id_of(model, 1.5))
    expected = rows_of(model)

    commands.export(folder.path, tmp_path / "changes.csv")
    changes = pd.read_csv(tmp_path / "changes.csv").drop(columns="time").astype(object).fillna("")
    assert changes.to_numpy().tolist() == [
        [1, "put", "'=a", "cat", 9, "long"],
        [2, "remove", "", "", "", ""],
    ]
    commands.backup(folder.path, tmp_path / "backup")
    commands.move(folder.path, f"sqlite:///{tmp_path}/moved.db")
    with Classifier.load(tmp_path / "backup") as backup:
        assert rows_of(backup) == rows_of(folder.load()) == expected

    (tmp_path / "moved.db").unlink()
    with pytest.raises(Unavailable, match="missing or empty"):
        folder.load()
    commands.adopt(folder.path)
    assert rows_of(folder.load()) == rows_in(pets)
    assert not (tmp_path / "of-the-recommender.db").exists()
