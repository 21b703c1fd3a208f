"""Adding, correcting, removing and listing examples, in one model version."""

import os
from datetime import date

import numpy as np
import pandas as pd
import pytest

from nearkin import InvalidInput, PermissionDenied, Unsupported, limits
from nearkin.classifier import examples as sending
from nearkin.v1 import classifier_pb2 as pb
from nearkin_classifier.api import examples as api

CAT = {"size": 3.5, "coat": "long"}


def labels_of(model):
    return {example.id: example.label for example in model.list_examples()}


def test_a_correction_wins_over_copies_with_the_old_label(folder, pets):
    table = pd.concat([pets, *[pets[2:3]] * 30])
    model = folder.train(table, weights="auto")
    target = model.classify(CAT, explain=True).neighbors[1].id
    model.add_examples(CAT | {"kind": "dog"})  # one more among many is only evidence
    assert model.classify(CAT).label == "cat"

    receipt = model.add_examples({"id": target, "kind": " Dog"})
    assert (receipt.ids, receipt.corrected_count, receipt.new_classes) == ([target], 1, [])
    for each in model, folder.load(), folder.train(table, weights="auto"):
        answer = each.classify(CAT, explain=True)
        assert (answer.label, answer.votes["dog"], answer.neighbors[0].id) == ("dog", 1, target)
        assert each.classify_batch([CAT] * 20, explain=True)[19].neighbors[0].id == target
        assert each.classify(CAT | {"size": 3.51}).label == "cat"
        assert each.info().row_count == 43


def test_classes_come_and_go(folder, pets):
    model = folder.train(pets, weights="auto")
    horses = pd.DataFrame(
        {"size": [400.0, 410, 420], "coat": "mane", "kind": ["horse.", "horse", "Horse"]}
    )
    asked = {"size": 411, "coat": "mane"}
    assert model.classify(asked).outlier
    receipt = model.add_examples(horses)
    assert (receipt.added_count, receipt.new_classes) == (3, ["horse"])

    answer = model.classify(
        horses.iloc[1, :2].to_dict() | {"size": 410.5}, explain=True, coverage=0.9
    )
    assert (answer.label, answer.plausible[0]) == ("horse", "horse")
    assert answer.neighbors[0].features == {"size": 410, "coat": "mane"}
    assert not [text for text in answer.warnings if "never saw" in text or "range" in text]
    assert (
        0.5 < answer.probabilities["horse"] < sum(answer.probabilities.values()) == pytest.approx(1)
    )

    model.remove_examples([each for each, label in labels_of(model).items() if label == "cat"])
    batch = model.classify_batch([asked, CAT], coverage=0.99)
    assert (batch.classes, batch.labels) == (["dog", "horse"], ["horse", "dog"])
    assert {label for labels in batch.plausible for label in labels} <= {"dog", "horse"}
    assert model.overview().live_changes == {"examples added": 3, "examples removed": 6}
    assert folder.train(pets).info().classes == ["dog", "horse"]  # the gate sees no loss


def test_k_follows_the_rows_that_are_left(folder, pets):
    model = folder.train(pets)
    ids = [*labels_of(model)]
    model.remove_examples(ids[2:])
    assert {near.id for near in model.classify(CAT, explain=True).neighbors} == {*ids[:2]}
    with pytest.raises(InvalidInput, match="k must be from 1 to 2"):
        model.classify(CAT, k=3)
    with pytest.raises(InvalidInput, match="would leave no example"):
        model.remove_examples(ids)


def test_texts_dates_and_vectors_are_taught_and_merged(folder):
    texts = [
        f"{verb} my {thing} please"
        for verb in ("send", "stop")
        for thing in ["card", "pin", "cash", "fee"]
    ]
    table = pd.DataFrame({"text": texts, "day": "31/01/2026", "v": [[1.0, n] for n in range(8)]})
    table = table.assign(label=["send"] * 4 + ["stop"] * 4)
    model = folder.train(table, free_text="text", label="label")
    old = {"text": texts[0], "day": date(2026, 1, 31), "v": [1, 0]}
    new = {"text": "žluťoučký kůň", "day": "01/02/2026", "v": np.array([-1.0, 0.1])}
    target = model.classify(old, explain=True).neighbors[0].id
    model.add_examples([{"id": target, "label": "stop"}, new | {"id": 7, "label": "horse"}])
    for each in model, folder.train(table, free_text="text", label="label"):
        assert [each.classify(row).label for row in (old, new)] == ["stop", "horse"]
        listed = each.list_examples(live_only=True)[0]
        assert (listed.id, listed.row, listed.features["day"]) == ("7", 0, "2026-02-01")
        assert listed.features["text"] == new["text"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (CAT, "it has no label"),
        (CAT | {"kind": "cat", "size": "big"}, "feature 'size': 'big' is not a number"),
        (CAT | {"kind": "cat", "size": 1e200}, "too large"),
        (CAT | {"kind": "cat", "size": None}, "missing"),
        (CAT | {"kind": "cat", "sise": 1}, "did you mean 'size'"),
        (CAT | {"kind": "cat", "coat": "x" * 2**18}, "its size in bytes"),
        (CAT | {"kind": "cat", "id": "0"}, "'0' is given twice"),
        (CAT | {"kind": "cat", "id": "x" * 257}, "id's length"),
        (CAT | {"kind": "cat", "id": "\0"}, "NUL"),
        (CAT | {"kind": "one class too many"}, "may have 2 classes"),
        ({"id": "nobody", "kind": "cat"}, "no example has the id 'nobody'"),
        ({"id": "new", "kind": "cat", "size": 1}, "no value is given for 'coat'"),
        ({"kind": "cat"}, "an id is needed"),
    ],
)
def test_one_bad_example_refuses_all(untouched, bad, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLASSES", 2)
    good = [CAT | {"id": number, "kind": "dog"} for number in range(5)]
    for size in 10, 2:  # in one request, and in several
        monkeypatch.setattr(sending, "MAX_BATCH_EXAMPLES", size)
        with pytest.raises(InvalidInput, match=rf"^examples\[5\]: .*{message}"):
            untouched.add_examples([*good, bad])
    assert (untouched.info().row_count, untouched.info().model.store) == (12, None)


def test_a_retry_adds_nothing_and_undoes_nothing(folder, pets):
    model, values = folder.train(pets), [{"number": 9}, {"text": "long"}]
    send, example = model._transport.send, pb.Example(label="cat", features=values)
    for request_id in "", "once":
        request = pb.AddExamplesRequest(examples=[example] * 2, request_id=request_id)
        ids = send(request).ids
        assert (send(request).ids, model.info().row_count) == (ids, 14)
        assert model.remove_examples([*ids, "nobody"]).unknown_ids == ["nobody"]
    send(request)
    assert model.info().row_count == 12


def test_pages_hold_through_changes_and_rows_can_be_hidden(folder, pets):
    model = folder.train(pets)
    model.add_examples(pets.assign(id=[f"{'az'[n % 2]}{n}" for n in range(12)]))
    ids, send = [*labels_of(model)], model._transport.send
    assert ids == sorted(set(ids))
    page = send(pb.ListExamplesRequest(page_size=8))
    model.remove_examples([ids[0], ids[8]])
    rest = send(pb.ListExamplesRequest(page_token=page.next_page_token))
    assert [each.id for each in (*page.examples, *rest.examples)] == ids[:8] + ids[9:]
    with pytest.raises(PermissionDenied, match="cannot list them"):
        folder.load(hide_rows=True).list_examples()


def test_a_version_takes_only_so_many(folder, pets, monkeypatch):
    monkeypatch.setattr(api, "_MOST_LESSONS", 15)
    model = folder.train(pets)
    model.add_examples(pets)
    with pytest.raises(Unsupported, match="nearkin retrain"):
        model.add_examples(pets)
    assert folder.train(pets).add_examples(pets).added_count == 12


def test_a_read_only_folder_answers_and_says_why_it_cannot_learn(folder, pets, monkeypatch):
    folder.train(pets)
    files = sorted(folder.path.rglob("*"))
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)  # root may do anything
    model = folder.load()
    with pytest.raises(Unsupported, match="read-only"):
        model.add_examples(pets)
    assert (model.classify(CAT).label, sorted(folder.path.rglob("*"))) == ("cat", files)


def test_an_example_whose_values_are_all_missing_counts(folder, pets):
    table = pets.assign(size=pets["size"].shift(), coat=pets.coat.shift(-1))
    model = folder.train(table)
    model.add_examples({"size": None, "coat": None, "kind": "fox"})
    assert model.classify([None, None]).label == "fox"
