"""How the client finds the services and the commands, and what it says when it cannot."""

import dataclasses
import os
import pkgutil
import pydoc
import subprocess
import sys
from pathlib import Path

import pytest

from nearkin import Classifier, ClassifierOptions, InvalidInput, Recommender, RecommenderOptions
from nearkin.cli.main import SECTIONS

ROOT = Path(__file__).parents[2]
COMMANDS = [command for section in SECTIONS.values() for command in section if command.function]
SERVER_EXTRA = ["filelock", "grpc_health", "numba", "pandas", "pyarrow", "scipy", "sklearn"]


def without(modules, code, *arguments, cwd):
    """The last line of stderr from `code`, run as if `modules` were not installed."""
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); import nearkin; {code}"
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.words)
def test_every_command_resolves_to_a_function_of_its_name(command):
    function = pkgutil.resolve_name(command.function)
    assert function.__name__.partition("_")[0] in command.words.split()
    assert function.__doc__


@pytest.mark.parametrize(
    "command", ["train classifier --out m", "serve recommender", "classify --file rows.csv", "demo"]
)
def test_a_command_names_the_missing_extra(command, tmp_path):
    code = "from nearkin.cli.main import main; main()"
    assert "'server' extra" in without(SERVER_EXTRA, code, *command.split(), cwd=tmp_path)


@pytest.mark.parametrize(
    ("modules", "call"),
    [
        (SERVER_EXTRA, "Classifier.load('m')"),
        (SERVER_EXTRA, "Recommender.load('m')"),
        (SERVER_EXTRA, "Recommender.train('movielens', 'm')"),
        (["pandas"], "Classifier.train('iris', 'm')"),  # imported only once training starts
    ],
)
def test_python_names_the_missing_extra(modules, call, tmp_path):
    assert "'server' extra" in without(modules, f"nearkin.{call}", cwd=tmp_path)


@pytest.mark.parametrize(
    ("client", "options"), [(Classifier, ClassifierOptions), (Recommender, RecommenderOptions)]
)
def test_help_shows_the_keywords_of_train(client, options):
    signature, _, text = pydoc.plaintext.docroutine(client.train).partition("\n")
    for field in dataclasses.fields(options):
        assert f" {field.name}: " in signature
        assert f" {field.name}: " in text
    assert "Annotated" not in signature


def test_train_refuses_an_unknown_keyword(tmp_path):
    with pytest.raises(InvalidInput, match="no option 'kk'"):
        Classifier.train("iris", tmp_path, kk=3)


def test_mypy_checks_the_keywords_of_train(tmp_path):
    lines = {
        "from pandas import DataFrame": None,
        "from nearkin import Classifier, Recommender": None,
        "label: str = Classifier.train(DataFrame(), 'm', k=3).classify([1.0]).label": None,
        "Recommender.train(DataFrame(), 'm', method='cosine').recommend('9')": None,
        "Classifier.train(DataFrame(), 'm', kk=3)": "call-arg",
        "Classifier.train(DataFrame(), 'm', k='three')": "arg-type",
        "Recommender.train(DataFrame(), 'm', method='cosin')": "arg-type",
    }
    (tmp_path / "use.py").write_text("\n".join(lines))
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"]
    report = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True).stdout
    errors = [line for line in report.splitlines() if ": error: " in line]
    assert [(int(line.split(":")[1]), line.split()[-1]) for line in errors] == [
        (number, f"[{code}]") for number, code in enumerate(lines.values(), 1) if code
    ]
