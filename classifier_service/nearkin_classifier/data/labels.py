"""Reading the label column as classes."""

import unicodedata

import numpy as np

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.limits import MAX_CLASSES, MAX_LABEL_BYTES
from nearkin_classifier.encoders.category import normalize
from nearkin_common.arrays import Ints
from nearkin_common.tables import Table
from nearkin_common.tables.missing import is_missing

_FRACTIONAL_CLASSES, _WHOLE_CLASSES = 12, 30  # with more, numbers may be a quantity


def read_labels(table: Table, position: int, *, are_codes: bool) -> tuple[Ints, list[str]]:
    """Each row's class, or -1 where it has none; and the classes, in order.

    `are_codes` says that numbers are classes, however much they look like a quantity.
    """
    codes, texts = table.codes(position)
    _check_count(table, position, texts)
    name = quoted(table.names[position])
    if not are_codes and _is_quantity(texts, len(table)):
        raise InvalidInput(
            f"{table.source}: {name} is a quantity, with {len(texts):,} different numbers, and a "
            "classifier answers with classes; sort it into bands, or name another column with "
            f"--label. If the numbers are codes, give --text {position + 1}",
            reason="TOO_MANY_CLASSES",
        )
    counts = dict(zip(texts, np.bincount(codes + 1)[1:].tolist(), strict=True))
    meant = _meant_spellings(counts)
    classes = sorted(
        set(meant.values()), key=lambda text: (len(text) if text.isdecimal() else np.inf, text)
    )
    if len(classes) < 2:
        raise InvalidInput(
            f"{table.source}: {name} has {'only one class' if texts else 'no labels'}, and a "
            "classifier needs two; name another column with --label",
            reason="TOO_FEW_CLASSES",
        )

    if unlabelled := np.count_nonzero(codes < 0):
        first = table.where(int(codes.argmin()), position)
        table.notes.append(
            f"rows left out for having no label: {unlabelled:,}; the first is {first}"
        )
    if doubtful := [text for text in classes if is_missing(text)]:
        table.notes.append(
            f"{listed(doubtful)} counts as a class; only an empty label leaves its row out"
        )
    # The notes below replace the table's own, which says that all spellings are kept apart.
    table.notes[:] = [n for n in table.notes if not n.startswith(f"{table.source}: in {name}, ")]
    if strays := [text for text in texts if meant[text] != text]:
        table.notes.append(
            f"labels read as their usual spelling: {sum(counts[text] for text in strays):,} "
            f"({listed(strays)})"
        )
    keys = [_key(text) for text in classes]
    if len(set(keys)) < len(keys):
        alike = sorted((text for text in classes if keys.count(_key(text)) > 1), key=_key)
        table.notes.append(f"labels that look alike stay different classes: {listed(alike)}")
    index = {text: index for index, text in enumerate(classes)}
    return np.array([*(index[meant[text]] for text in texts), -1], np.int32)[codes], classes


def _check_count(table: Table, position: int, texts: list[str]) -> None:
    name = quoted(table.names[position])
    if len(table) >= 100 and len(texts) > 0.9 * len(table):  # a measurement, or an id
        raise InvalidInput(
            f"{table.source}: {name} has {len(texts):,} different values in {len(table):,} rows, "
            "so it holds no classes; name another column with --label",
            reason="TOO_MANY_CLASSES",
        )
    if len(texts) > MAX_CLASSES or sum(len(text.encode()) for text in texts) > MAX_LABEL_BYTES:
        raise InvalidInput(
            f"{table.source}: {name} has {len(texts):,} classes; the limit is {MAX_CLASSES:,}, "
            f"with {MAX_LABEL_BYTES:,} bytes of names in all",
            reason="TOO_MANY_CLASSES",
        )


def _is_quantity(texts: list[str], rows: int) -> bool:
    """Whether these are many numbers with fractions, or scattered whole ones with few rows each."""
    try:
        numbers = np.array([t.replace(",", ".") for t in texts if not is_missing(t)], np.float64)
    except ValueError:
        return False
    count = len(numbers)
    if (numbers != numbers.round()).any():
        return count > _FRACTIONAL_CLASSES
    return bool(count > _WHOLE_CLASSES and np.ptp(numbers) > 3 * count and rows < 10 * count)


def _meant_spellings(counts: dict[str, int]) -> dict[str, str]:
    """For each label, its most frequent Unicode form, or the spelling that it is a rare slip of."""
    meant: dict[str, str] = {}
    forms: dict[str, str] = {}
    usual: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], len(text), text)):
        form = forms.setdefault(unicodedata.normalize("NFC", text), text)
        first = usual.setdefault(_key(text), text)
        is_slip = counts[text] * (5 if counts[text] <= 2 else 20) <= counts[first]
        meant[text] = meant.get(form) or (first if is_slip else text)
    return meant


def _key(label: str) -> str:
    return normalize(label).rstrip(".")
