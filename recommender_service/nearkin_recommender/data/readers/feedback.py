"""Tells ratings, counts and clicks apart, by their column's name and then by their values."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.recommender.options import ColumnOptions, Feedback
from nearkin_common.tables.table import Table, key
from nearkin_recommender.data.readers import names

USUAL_TOP, _HIGHEST_TOP = 10, 100  # of rating scales
_HIGH_CODES = (99, 999, 9999)  # for no answer, as surveys write it
_SAMPLE = 100_000  # values
_YES_NO = dict.fromkeys(["true", "yes", "like", "up", "x", "wahr", "vrai", "verdadero"], 1.0)
_YES_NO |= dict.fromkeys(["false", "no", "dislike", "down", "falsch", "faux", "falso"], 0.0)


def is_yes_or_no(table: Table, i: int) -> bool:
    texts = [] if table.is_numeric(i) or table.lists(i) else table.codes(i)[1]
    return bool(texts) and all(text.lower() in _YES_NO for text in texts)


def values_of(table: Table, i: int) -> NDArray[np.float64]:
    """A column of feedback as numbers, with yes and no as 1 and 0."""
    if is_yes_or_no(table, i):
        codes, texts = table.codes(i)
        return np.array([*(_YES_NO[text.lower()] for text in texts), np.nan])[codes]
    return table.numbers(i)


@dataclass(frozen=True)
class Spread:
    """How the values of a column are spread. The spreads of a table's parts add up."""

    name: str
    count: int = 0
    low: float = np.inf
    high: float = -np.inf
    farthest: tuple[float, str] = (0.0, "")  # from 0, and where it stands
    sample: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, table: Table, i: int, column: NDArray[np.float64]) -> Self:
        known = column[~np.isnan(column)]
        if not len(known):
            return cls(table.names[i])
        low, high = float(known.min()), float(known.max())
        value = max(high, low, key=abs)
        farthest = value, table.where(int((column == value).argmax()), i)
        sample = known[:: _step(len(known))].copy()
        return cls(table.names[i], len(known), low, high, farthest, sample)

    def __add__(self, other: Self) -> Self:
        count = self.count + other.count
        samples = [one.sample[:: _step(count) // _step(one.count)] for one in (self, other)]
        return replace(
            self,
            count=count,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            farthest=max(self.farthest, other.farthest, key=lambda found: abs(found[0])),
            sample=np.concatenate(samples),
        )

    def without(self, value: float) -> Self:
        """The spread of the other values, with their ends as the sample shows them."""
        rest = self.sample[self.sample != value]
        if not len(rest):
            return type(self)(self.name)
        return replace(
            self,
            count=self.count * len(rest) // len(self.sample),
            low=float(rest.min()) if self.low == value else self.low,
            high=float(rest.max()) if self.high == value else self.high,
            sample=rest,
        )


def _step(count: int) -> int:
    """Between sampled values. A power of two, so that a sample can be thinned to a larger one."""
    return 1 << (count // _SAMPLE).bit_length()


def find_unrated(spread: Spread | None, options: ColumnOptions) -> float | None:
    """The value that means seen but unrated: as given, or one that stands apart from the scale."""
    if (given := options.unrated_value()) is not None:
        return None if np.isnan(given) else given
    if spread is None or names.ends_in(spread.name, names.COUNT):
        return None
    for value in spread.low, spread.high:
        rest = spread.without(value)
        if len(np.unique(rest.sample)) < 3 or rest.low < 0 or not 4 <= rest.high <= _HIGHEST_TOP:
            continue
        if value < 0 or (value in _HIGH_CODES and rest.high <= USUAL_TOP):
            return value
        # Real zeros are about as rare as the other low ratings.
        zeros, low = np.sum(spread.sample == 0), np.sum(rest.sample <= rest.high / 5)
        if value == 0 and zeros >= max(5, len(spread.sample) / 5, 4 * low):
            return 0.0
    return None


def feedback_of_types(
    source: str, types: Collection[str], has_values: bool, given: Feedback | None
) -> Feedback:
    """Rows that name their types are events, unless they are all ratings or all order lines."""
    if given == "ratings" and (others := [name for name in types if name != "rating"]):
        raise InvalidInput(f"{source} has events that are no ratings: {listed(others)}")
    if given or set(types) == {"rating"}:
        return given or "ratings"
    if set(types) == {"purchase"}:
        return "counts" if has_values else "clicks"
    return "events"


def decide_feedback(source: str, spread: Spread | None, given: Feedback | None) -> Feedback:
    """What the values mean; with none, the rows are clicks."""
    if spread is None and given == "ratings":
        raise InvalidInput(f"{source} has no column of ratings; give --value-column")
    if given or spread is None:
        return given or "clicks"
    name, low, high, sample = spread.name, spread.low, spread.high, spread.sample
    if names.ends_in(name, names.COUNT):
        return "counts"
    if not spread.count or low == high == 1:
        return "clicks"
    if key(name) in names.CLICK and high == 1:
        return "clicks"

    median, bulk = np.quantile(np.abs(sample), [0.5, 0.99], method="lower")
    is_whole = low >= 0 and bool((sample % 1 == 0).all())
    # Most counts are small and a few are huge, while ratings gather in the upper half of a scale.
    mostly_ones = is_whole and median <= 1 and (spread.count >= 20 or high <= 1)
    long_tail = low >= 0 and high > USUAL_TOP and 5 * median <= high
    is_named = names.ends_in(name, (*names.RATING, *names.LIKE))
    if long_tail and not is_named and (mostly_ones or bulk > USUAL_TOP):
        return "counts"
    if bulk <= USUAL_TOP and max(high, -low) > max(2 * bulk, USUAL_TOP):
        value, place = spread.farthest
        raise InvalidInput(
            f"{place}: {value:g} is far off the scale of the other ratings; "
            "mend it, or say what the values are with --feedback",
            reason="BAD_CELL",
        )
    is_scale = high <= _HIGHEST_TOP and not long_tail and not mostly_ones
    if is_scale or (is_named and not (long_tail and high > _HIGHEST_TOP)):
        return "ratings"
    raise InvalidInput(
        f"{source}: cannot tell what the values of {quoted(name)} are (they run "
        f"from {low:g} to {high:g}, with a median of {median:g}); "
        "give --feedback ratings, counts or clicks",
        reason="AMBIGUOUS_FILE",
    )
