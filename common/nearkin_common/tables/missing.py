"""The usual spellings of a missing value."""

MISSING = frozenset(
    {"", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "\\n"}
    | {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "missing"}
)


def is_missing(text: str) -> bool:
    """Whether `text`, standing where a number should, means that there is none."""
    return text.strip().lower() in MISSING
