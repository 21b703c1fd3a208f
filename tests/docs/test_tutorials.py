"""Follows each tutorial in an empty folder, with the commands and the output on its own page."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.servers import START_SECONDS, Server

PAGES = sorted((Path(__file__).parents[2] / "docs" / "tutorials").glob("*.md"))

_FIGURE = r"([+-]?\d+(?:\.\d+%?|%))"


def steps(page):
    """Each command with the output that is shown for it, or None.

    A `console` block has both. A `text` block holds the output of the `python` block before it.
    """
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
    for (kind, body), (next_kind, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if kind == "console":
            yield from (step.split("\n", 1) for step in re.split(r"(?m)^\$ ", body)[1:])
        elif kind == "python":
            yield f"python - <<'END'\n{body}END", shown if next_kind == "text" else None
        elif kind == "sh":
            yield body, None


def agrees(printed, shown):
    """Spacing is free, … stands for any text, and a fraction may be 0.02 or 2 points off."""
    parts = re.split(_FIGURE, "".join(word + " " for word in shown.split()))
    texts = (re.escape(text).replace(r"…\ ", "…").replace("…", ".*?") for text in parts[::2])
    found = re.fullmatch(_FIGURE.join(texts), "".join(word + " " for word in printed.split()))
    return bool(found) and all(
        _value(ours) == pytest.approx(_value(theirs), abs=0.02, rel=0.02)
        for ours, theirs in zip(found.groups(), parts[1::2], strict=True)
    )


def _value(figure):
    return float(figure[:-1]) / 100 if figure.endswith("%") else float(figure)


def test_only_last_digits_may_differ():
    shown = "setosa  96.0%\n…\nk=3, took … s"
    assert agrees("setosa 95.3%\nand more\nk=3, took 1.5 s", shown)
    for wrong in (
        "setosa 91.0% k=3, took 1 s",
        "setosa 96.0% k=5, took 1 s",
        "rosa 96.0% k=3, took 1 s",
    ):
        assert not agrees(wrong, shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_tutorial_prints_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with ExitStack() as servers:
        for command, shown in steps(page.read_text()):
            if command.startswith("nearkin serve"):  # on a free port, in place of the usual one
                _, *arguments = command.split()
                server = servers.enter_context(Server(*arguments))
                monkeypatch.setenv(f"NEARKIN_{arguments[1].upper()}", server.address)
                continue
            status, printed = _run(command)
            assert status == 0, f"$ {command}\n{printed}"
            assert shown is None or agrees(printed, shown), f"$ {command}\n{printed}"


def _run(command):
    both = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, shell=True, text=True, timeout=START_SECONDS, **both)
    return done.returncode, done.stdout
