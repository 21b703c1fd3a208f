import json
import re

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from nearkin.errors import InvalidInput
from nearkin_classifier import cli as commands


def run(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(
        app, [str(argument) for argument in arguments], catch_exceptions=False
    )


def test_train_says_what_it_decided(write, tmp_path, caplog):
    caplog.set_level("INFO", "nearkin.notes")
    path = write(
        "id,x,kind\n" + "".join(f"{n},{n % 2 + n / 99},{'ab'[n % 2]}\n" for n in range(40))
    )
    done = run(commands.train, path, "--out", tmp_path / "model", "-k", "2", "--json")
    result = json.loads(done.stdout)
    assert (result["label"], result["features"], result["parameters"]["k"]) == ("kind", ["x"], 2)
    assert result["evaluation"]["accuracy"] == 1
    assert "left out 'id'" in caplog.text
    assert "Trained v2" in run(commands.train, path, "--out", tmp_path / "model").stdout


def test_evaluate_is_seeded():
    first, again, other = (
        run(commands.evaluate, "--splits", 5, "--seed", seed).stdout for seed in (1, 1, 2)
    )
    assert first == again != other
    assert re.search(r"Accuracy +9\d\.\d%.* ± .*Confusion matrix", first, re.DOTALL)


@pytest.mark.parametrize(("class_count", "width"), [(2, 1), (40, 3), (3, 200)])
def test_the_report_is_self_contained_and_keeps_text_as_text(tmp_path, class_count, width):
    labels = [f"<script>$x^{number % class_count}$ 猫" for number in range(160)]
    table = pd.DataFrame(np.random.default_rng(0).random((160, width))).add_prefix("<img src=x>")
    table.assign(label=labels).to_csv(tmp_path / "t.csv", index=False)
    run(commands.evaluate, tmp_path / "t.csv", "--splits", 2, "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert page.count("<svg") == 3
    assert "&lt;script&gt;$x^1$ 猫" in page
    assert not re.search(r"<script|<img|<link|href=\"[^#]", page)


def test_the_report_maps_rows_that_all_lie_on_one_point(write, tmp_path):
    path = write("x,label\n" + "".join(f"{n + 0.5}e-99,{'ab'[n % 2]}\n" for n in range(30)))
    run(commands.evaluate, path, "--splits", 2, "--report", tmp_path / "r.html")
    assert "hold 100% of their spread" in (tmp_path / "r.html").read_text()


def test_a_report_never_overwrites_the_table(write):
    path = write("x,label\n0.5,a\n1.5,b\n")
    with pytest.raises(InvalidInput, match=r"ends in \.html"):
        run(commands.evaluate, path, "--report", path)
    assert path.read_text() == "x,label\n0.5,a\n1.5,b\n"
