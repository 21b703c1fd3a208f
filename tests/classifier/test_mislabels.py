"""Finding wrong labels, and correcting them."""

import csv

import numpy as np
import pandas as pd
import pytest

from nearkin import Classifier
from nearkin.errors import InvalidInput
from nearkin_classifier import cli as commands
from nearkin_classifier.evaluation.mislabels import find_mislabels
from tests.classifier.test_commands import run
from tests.classifier.test_guided import customers
from tests.servers import nearkin, serve
from tests.training import read, train_classifier


def test_every_row_is_judged_with_the_served_settings(tmp_path):
    table = customers(1_500)
    rule = ((table.x0 > 0.3) & (table.plan != "pro")) ^ (table.x1.abs() < 0.3)
    wrong = set(np.flatnonzero(rule != (table.label == "go")))
    mislabels = find_mislabels(read(table))
    found = set(mislabels.indices)
    assert len(found & wrong) > max(0.7 * len(found), 0.9 * len(wrong))
    assert all(s.label == table.label[s.row - 1] != s.suggested for s in mislabels.suspects)
    served = train_classifier(table, tmp_path).manifest["parameters"]
    assert mislabels.as_json()["served_settings"] == served


def test_a_rare_class_that_cannot_be_learnt_is_not_called_wrong():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=2_000), "label": random.random(2_000) < 0.05})
    assert len(find_mislabels(read(table, scale="standard")).suspects) < 5


def test_the_file_stays_text_and_corrects_the_served_model(tmp_path):
    ids = ["=1+1", "007", "@ada", 'é, "b"', *(f"r{number}" for number in range(196))]
    truths = np.array(["+ve", "-ve"] * 100)
    level = (np.random.default_rng(0).normal(size=200) + 20 * (truths == "+ve")).round(3)
    table = pd.DataFrame({"id": ids, "level": level, "=lab": "=A1", "result": truths})
    table.loc[:3, "result"] = truths[1:5]
    table.to_csv(data := tmp_path / "tests.csv", index=False)
    options = "--id-column", "id", "--label", "result", "-k", 9, "--scale", "none"
    run(commands.evaluate, data, *options, "--splits", 1, "--mislabelled", tmp_path / "fix.csv")
    with (tmp_path / "fix.csv").open(newline="", encoding="utf-8-sig") as file:
        head, *rows = csv.reader(file)
    assert not [cell for row in [head, *rows] for cell in row if cell[0] in "=+@"]
    with (tmp_path / "fix.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([head, *([row[0], row[2], *row[2:]] for row in rows)])

    run(commands.train, data, *options, "--out", tmp_path / "model")
    with serve("classifier", tmp_path / "model") as server, Classifier(server.address) as model:
        done = nearkin("examples", "add", "--file", file.name, "--server", server.address)
        assert "added: 0; corrected: 4" in done.stdout
        labels = {example.id: example.label for example in model.list_examples()}
    assert labels == dict(zip(ids, truths, strict=True))


def test_the_file_never_overwrites_the_table(write):
    path = write("x,label\n0.5,a\n1.5,b\n")
    with pytest.raises(InvalidInput, match="is the data itself"):
        run(commands.evaluate, path, "--mislabelled", path.parent / "." / path.name)
