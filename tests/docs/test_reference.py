"""The manual's lists, against the source."""

import re
from pathlib import Path

from nearkin.cli.main import SECTIONS

ROOT = Path(__file__).parents[2]
PACKAGES = "client", "common", "classifier_service", "recommender_service"


def test_the_manual_lists_each_error_reason_once():
    """A reason is a constant that is named for itself, or stands on a line that sets `reason`."""
    source = "".join(file.read_text() for name in PACKAGES for file in (ROOT / name).rglob("*.py"))
    lines = re.findall(r"\breason\b(?<!\.reason).*|default_reason.*", source)
    raised = set(re.findall(r'"([A-Z_]{4,})"', "".join(lines)))
    raised |= set(re.findall(r'^([A-Z_]+) = "\1"', source, re.MULTILINE))
    cells = re.findall(r"^\| (`[A-Z].*?) \|", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)
    listed = re.findall(r"\w+", " ".join(cells))
    assert (set(listed), len(listed)) == (raised, len(raised))


def test_the_manual_shows_each_command():
    page = (ROOT / "docs/commands.md").read_text()
    commands = [each.words for section in SECTIONS.values() for each in section if each.function]
    assert [words for words in commands if f"`nearkin {words}" not in page] == []
