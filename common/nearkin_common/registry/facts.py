"""What a service tells the gate of a version: the facts that the next version must keep to.

Each kind of fact knows how it can get worse. `set_by` names the options that may rightly change it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

from nearkin.errors import listed

_SHRUNK = 0.6  # what is left of a size that has shrunk sharply; sliding windows vary far less
_WIDENED = 1.25
_STANDARD_ERRORS = 3  # by which a score must fall

Changes = Mapping[str, Any]  # the options that the user has changed on purpose, and their values


@dataclass(frozen=True)
class Fact(ABC):
    name: str
    _: KW_ONLY
    set_by: Collection[str] = ()

    @abstractmethod
    def worse_than(self, old: Self, changes: Changes) -> str:
        """How it is worse, or "" if it is not."""


@dataclass(frozen=True)
class Size(Fact):
    count: int

    def worse_than(self, old: Self, changes: Changes) -> str:
        shrunk = old.count and self.count <= _SHRUNK * old.count
        return f"{self.name} fell from {old.count:,} to {self.count:,}" if shrunk else ""


@dataclass(frozen=True)
class Attribute(Fact):
    """Something that callers show or filter by, such as titles."""

    share: float  # of the data that has it

    def worse_than(self, old: Self, changes: Changes) -> str:
        if not old.share or self.share > _SHRUNK * old.share:
            return ""
        if not self.share:
            return f"the {self.name} are gone"
        return f"{self.name} cover {self.share:.0%} of the data, down from {old.share:.0%}"


@dataclass(frozen=True)
class Constant(Fact):
    value: str

    def worse_than(self, old: Self, changes: Changes) -> str:
        changed = self.value != old.value
        return f"the {self.name} changed from {old.value} to {self.value}" if changed else ""


@dataclass(frozen=True)
class Choices(Fact):
    """The answers that callers may count on. More of them break nobody."""

    values: Sequence[str]

    def worse_than(self, old: Self, changes: Changes) -> str:
        gone = sorted({*old.values} - {*self.values})
        return f"{self.name} are gone: {listed(gone)}" if gone else ""


@dataclass(frozen=True)
class Range(Fact):
    """A narrower one refuses values that callers send. On a much wider one they mean less."""

    low: float
    high: float

    def worse_than(self, old: Self, changes: Changes) -> str:
        narrowed = self.low > old.low or self.high < old.high
        widened = self.high - self.low >= _WIDENED * (old.high - old.low) > 0
        ends = f"from {old.low:g}-{old.high:g} to {self.low:g}-{self.high:g}"
        return f"the {self.name} changed {ends}" if narrowed or widened else ""


@dataclass(frozen=True)
class Inputs(Fact):
    """The values that callers must send, by name or in order."""

    kinds: Mapping[str, str]
    named_by: Collection[str]  # the options that may rightly change the columns that they name

    def worse_than(self, old: Self, changes: Changes) -> str:
        values = (changes[option] for option in self.named_by if option in changes)
        columns = [name for v in values for name in (v if isinstance(v, list) else [v])]
        named = {*map(_key, columns)}
        shared = [name for name in old.kinds if name in self.kinds]
        differences = {
            "are gone": [name for name in old.kinds if name not in self.kinds],
            "are new, and required": [name for name in self.kinds if name not in old.kinds],
            "changed their kind": [name for name in shared if old.kinds[name] != self.kinds[name]],
        }
        unasked = {
            how: rest
            for how, names in differences.items()
            if (rest := [name for name in names if _key(name) not in named])
        }
        positions = sum(column.isdigit() for column in columns)  # each accounts for one column
        if sum(map(len, unasked.values())) > positions:
            return "; ".join(f"{self.name} {how}: {listed(n)}" for how, n in unasked.items())
        in_order = shared == [name for name in self.kinds if name in old.kinds]
        return "" if in_order else f"the order of the {self.name} changed"


def _key(column: str) -> str:
    """Options may name a column in any case, and without its punctuation."""
    return "".join(filter(str.isalnum, column.casefold()))


class Estimate(NamedTuple):
    value: float
    error: float  # its standard error


@dataclass(frozen=True)
class Score(Fact):
    """A figure on held-out data, where higher is better."""

    measure: Callable[[], Estimate | None]  # may be slow; None if there is too little data
    tolerance: float  # the share of it that may be lost, as data drifts

    def worse_than(self, old: Self, changes: Changes) -> str:
        if not (before := old.measure()) or not (now := self.measure()):
            return ""
        noise = _STANDARD_ERRORS * math.hypot(before.error, now.error)
        if before.value - now.value <= max(noise, self.tolerance * before.value):
            return ""
        return f"{self.name} fell from {before.value:.3f} to {now.value:.3f}"


@dataclass(frozen=True)
class Facts:
    sizes: Sequence[Size]
    interface: Sequence[Fact]
    scores: Sequence[Score]
    settings: Mapping[str, Any]  # the values that options had in effect, given or not
    headline: str  # the name of the figure in the version's evaluation that sums it up
