"""Items' attributes, each held as a column that a filter can test all at once."""

import copy
import json
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.recommender.attributes import GENRES, Kind, Value, attribute_key, kind_of
from nearkin_common.arrays import Flags, frozen
from nearkin_common.registry import Part

MAX_ATTRIBUTES = 200

_PATH_STEP = re.compile(r"\s*>\s*")
_MAX_PATH_STEPS = 12


class Column(ABC):
    """Items past the end of `cells` have no value. The first `set` copies the cells."""

    blank: float

    def __init__(self, name: str, kind: Kind, cells: NDArray[Any]) -> None:
        self.name, self.kind, self.cells = name, kind, frozen(cells, cells.dtype)

    @staticmethod
    def of(name: str, values: Sequence[Value | None], kind: Kind | None = None) -> "Column":
        """Values of several kinds, as the parts of a table may have, all become text."""
        kinds = {kind} if kind else {kind_of(value) for value in values if value is not None}
        if len(kinds) == 1 and "text" not in kinds:
            cells = np.array([_number(value) for value in values], np.float64)
            return Numbers(name, kinds.pop(), cells)
        codes: dict[Value | None, int] = {None: 0}
        texts = (value if isinstance(value, tuple | None) else as_text(value) for value in values)
        return Texts(
            name, np.array([codes.setdefault(t, len(codes)) for t in texts], np.intp), codes
        )

    def checked(self, value: Value) -> Value:
        """`value`, if it is of this kind. A time may be written in ISO 8601, in UTC by default."""
        if self.kind == "time" and isinstance(value, str):
            try:
                time = datetime.fromisoformat(value)
                return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
            except (ValueError, OverflowError):
                pass
        if kind_of(value) != self.kind:
            raise InvalidInput(
                f"{quoted(self.name)} holds {self.kind}s, and {quoted(as_text(value))} is a "
                f"{kind_of(value)}",
                reason="WRONG_TYPE",
            )
        return value

    def set(self, item: int, value: Value | None) -> None:
        self.cells = with_room(self.cells, item, self.blank)
        self.cells[item] = self._cell(value)

    def copy(self) -> Self:
        return copy.copy(self)

    @abstractmethod
    def get(self, item: int) -> Value | None: ...

    @abstractmethod
    def any_of(self, values: Sequence[Value]) -> Flags:
        """For each cell, whether it has one of `values`."""

    @abstractmethod
    def _cell(self, value: Value | None) -> float: ...


class Numbers(Column):
    """Times are seconds since 1970, and booleans 0 and 1."""

    blank = np.nan

    def get(self, item: int) -> Value | None:
        number: float = self.cells.item(item) if item < len(self.cells) else np.nan
        if number != number:
            return None
        if self.kind == "time":
            return datetime.fromtimestamp(number, UTC)
        return bool(number) if self.kind == "boolean" else number

    def any_of(self, values: Sequence[Value]) -> Flags:
        return np.isin(self.cells, [_number(value) for value in values])

    def compared(self, comparison: np.ufunc, value: Value) -> Flags:
        return np.asarray(comparison(self.cells, _number(value)))

    def _cell(self, value: Value | None) -> float:
        return _number(value)


class Texts(Column):
    """Each cell is the code of one of the distinct `values`: a text, a list, or None as 0."""

    blank = 0

    def __init__(self, name: str, cells: NDArray[np.intp], values: Iterable[Any]) -> None:
        super().__init__(name, "text", cells)
        self.values: list[str | tuple[str, ...] | None] = list(values)
        self._codes: dict[Value | None, int] = {}
        self._by_term: defaultdict[str, list[int]] = defaultdict(list)
        self._arrays: dict[str, NDArray[np.intp]] = {}  # of those lists, as filters have used them
        self._indexed = 0

    def copy(self) -> Self:
        return type(self)(self.name, self.cells, self.values)

    def get(self, item: int) -> Value | None:
        return self.values[self.cells.item(item)] if item < len(self.cells) else None

    def texts(self, item: int) -> tuple[str, ...]:
        return as_texts(self.get(item))

    def any_of(self, values: Sequence[Value]) -> Flags:
        wanted = np.zeros(len(self.values), np.bool_)
        for text in {text for value in values for text in as_texts(value)}:
            if self.has(text):
                if (term := _term(text)) not in self._arrays:
                    self._arrays[term] = np.array(self._by_term[term], np.intp)
                wanted[self._arrays[term]] = True
        return wanted.take(self.cells, mode="clip")  # the quickest mode; no code is out of range

    def has(self, text: str) -> bool:
        """Whether `text` matches a value that some item has, or has had."""
        for code in range(self._indexed, len(self.values)):
            for term in terms(self.values[code]):
                self._by_term[term].append(code)
                self._arrays.pop(term, None)
        self._indexed = len(self.values)
        return _term(text) in self._by_term

    def most_frequent(self) -> list[str]:
        """The texts in use, each in its first spelling."""
        spellings: dict[str, str] = {}
        counts: defaultdict[str, int] = defaultdict(int)
        for value, count in zip(self.values, np.bincount(self.cells).tolist(), strict=False):
            for text in as_texts(value) if count else ():
                counts[spellings.setdefault(text.casefold(), text)] += count
        return sorted(counts, key=lambda text: -counts[text])

    def _cell(self, value: Any) -> int:
        if not self._codes:
            self._codes = {each: code for code, each in enumerate(self.values)}
        if value not in self._codes:
            self._codes[value] = len(self.values)
            self.values.append(value)
        return self._codes[value]


class Attributes(dict[str, Column]):
    """Columns by the keys of their names."""

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Value]]) -> Self:
        names = {name: attribute_key(name) for name in set().union(*rows)}
        columns = cls()
        for key in sorted(set(names.values())):
            name, *others = sorted(name for name in names if names[name] == key)
            values = [row.get(name) for row in rows]
            for other in others:
                values = [row.get(other, value) for row, value in zip(rows, values, strict=True)]
            columns[key] = Column.of(name, values)
        return columns

    @property
    def genres(self) -> Texts | None:
        column = self.get(GENRES) or self.get("categories")
        return column if isinstance(column, Texts) else None

    def genres_of(self, item: int) -> tuple[str, ...]:
        return column.texts(item) if (column := self.genres) else ()

    def find(self, name: str) -> Column | None:
        """Categories also answer to the name of genres, where there are no others."""
        key = attribute_key(name)
        return self.get(key) or (self.genres if key == GENRES else None)

    def named(self, name: str) -> Column:
        if column := self.find(name):
            return column
        known = listed([column.name for column in self.values()], 20) or "none"
        raise InvalidInput(
            f"items have no attribute {quoted(name)}; their attributes: {known}",
            reason="UNKNOWN_ATTRIBUTE",
        )

    def row(self, item: int) -> dict[str, Value]:
        cells = ((column.name, column.get(item)) for column in self.values())
        return {name: value for name, value in cells if value is not None}

    def stored(self) -> dict[str, Any]:
        stored: dict[str, Any] = {"attributes": tuple((c.name, c.kind) for c in self.values())}
        for place, column in enumerate(self.values()):
            stored[f"attribute-{place}"] = column.cells
            if isinstance(column, Texts):
                stored[f"attribute-{place}-values"] = [*map(json.dumps, column.values)]
        return stored

    @classmethod
    def load(cls, part: Part) -> Self:
        columns = cls()
        for place, (name, kind) in enumerate(part["attributes"]):
            cells = part[f"attribute-{place}"]
            if kind == "text":
                values = json.loads(f"[{','.join(part[f'attribute-{place}-values'])}]")
                values = (tuple(value) if isinstance(value, list) else value for value in values)
                columns[attribute_key(name)] = Texts(name, cells, values)
            else:
                columns[attribute_key(name)] = Numbers(name, kind, cells)
        return columns


def with_room(cells: NDArray[Any], item: int, blank: float) -> NDArray[Any]:
    """`cells` if `item` can be written there, or else a copy with room to spare."""
    if item < len(cells) and cells.flags.writeable:
        return cells
    room = 0 if item < len(cells) else item + item // 8 + 16 - len(cells)
    return np.pad(cells, (0, room), constant_values=blank)


def as_text(value: Value) -> str:
    if isinstance(value, tuple):
        return "|".join(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def as_texts(value: Value | None) -> tuple[str, ...]:
    return value if isinstance(value, tuple) else (value,) if isinstance(value, str) else ()


def terms(value: Value | None) -> set[str]:
    """All that a text or a list matches. A category path matches each run of its steps."""
    return {term for text in as_texts(value) for term in _runs(_term(text))}


def _term(text: str) -> str:
    return _PATH_STEP.sub(">", " ".join(text.casefold().split()))


def _runs(path: str) -> Iterator[str]:
    steps = path.split(">")
    if len(steps) > _MAX_PATH_STEPS:  # it is no path; perhaps HTML
        steps = [path]
    for start in range(len(steps)):
        for end in range(start + 1, len(steps) + 1):
            yield ">".join(steps[start:end])


def _number(value: Any) -> float:
    if isinstance(value, datetime):
        return value.timestamp()
    return np.nan if value is None else float(value)
