"""The options of training a recommender. A column is given by its name, or its position from 1."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

from nearkin.errors import InvalidInput, quoted
from nearkin.options import Force, Option, ReadOptions, file_option
from nearkin.recommender.event_types import event_type

Method = Literal["blend", "cosine"]
# Ratings are opinions on a scale: low ones are dislikes, and 0 is a rating. Any count, of plays or
# purchases, is a sign of liking. Clicks all have the value 1. Events have types, such as view
# and purchase, each with a weight.
Feedback = Literal["ratings", "counts", "clicks", "events"]
Layout = Literal["rows", "baskets", "matrix"]

MAX_NEIGHBORS = 10_000
MAX_EVENT_WEIGHT = 100

_RANGES = {
    "ridge": (1, 1e9),
    "ridge_slope": (0, 1e3),
    "damping": (0, 1),
    "visit_share": (0, 1),
    "return_share": (0, 1),
    "repeat_share": (0, 100),
    "half_life": (0, 1),
    "trend": (0, 2),
    "popular_share": (0, 100),
    "agreement": (0, 1000),
}


def _setting(help: str) -> Option:
    return Option(help, panel="Settings of the blend (chosen on validation data unless given)")


@dataclass(frozen=True, kw_only=True)
class ColumnOptions(ReadOptions):
    """How to read a table of events."""

    user_column: Annotated[str | None, file_option("The user ids.", "COL")] = None
    item_column: Annotated[str | None, file_option("The item ids.", "COL")] = None
    value_column: Annotated[str | None, file_option("The ratings or counts, or 'none'.", "COL")] = (
        None
    )
    time_column: Annotated[str | None, file_option("The times, or 'none'.", "COL")] = None
    event_column: Annotated[str | None, file_option("The events' types, or 'none'.", "COL")] = None
    order_column: Annotated[str | None, file_option("The order ids, or 'none'.", "COL")] = None
    layout: Annotated[
        Layout | None, file_option("A row for each event, a list on each line, or users x items.")
    ] = None
    unrated: Annotated[
        str | float | None,
        file_option("The rating that means seen but unrated, or 'none'.", "VALUE"),
    ] = None

    def __post_init__(self) -> None:
        if self.layout not in (None, *get_args(Layout)):
            raise InvalidInput(f"the layout must be one of {', '.join(get_args(Layout))}")
        self.unrated_value()

    def unrated_value(self) -> float | None:
        """None if it is left open, and NaN for 'none'."""
        if self.unrated is None:
            return None
        text = str(self.unrated).replace(",", ".")
        try:
            return math.nan if text.lower() == "none" else float(text)
        except ValueError:
            raise InvalidInput(f"--unrated takes a number or 'none', not {quoted(text)}") from None


@dataclass(frozen=True, kw_only=True)
class FitOptions(ColumnOptions):
    """How to read ratings, and how to fit a model to them."""

    items: Annotated[
        str | Path | None, file_option("A table of item ids, titles and attributes.", "FILE")
    ] = None
    feedback: Annotated[Feedback | None, file_option("What the values mean.")] = None
    title_column: Annotated[
        str | None, file_option("The titles, in the items file if there is one.", "COL")
    ] = None

    method: Annotated[
        Method, Option("The blend of item-to-item models, or the textbook's cosine.")
    ] = "blend"
    neighbors: Annotated[
        str | int | None,
        Option(
            "Neighbours kept for each item. Default: 400 for the blend; 20 for cosine, which can "
            "also take all.",
            "N|all",
        ),
    ] = None
    liked: Annotated[
        float | None,
        Option("The least value that counts as liked. Default: 4 of 5 or the like, and any count."),
    ] = None
    event: Annotated[
        Mapping[str, float] | Sequence[str] | None,
        Option("What an event of a type weighs, beside 1 for a purchase: view=0.1.", "NAME=WEIGHT"),
    ] = None
    tune: Annotated[
        bool, Option("Choose the blend's settings on validation data, or take defaults.")
    ] = True
    ranker: Annotated[
        bool, Option("Train the learned ranker, and use it if it wins on validation data.")
    ] = True

    ridge: Annotated[float | None, _setting("EASE's penalty for every item.")] = None
    ridge_slope: Annotated[float | None, _setting("Its further penalty for each like.")] = None
    damping: Annotated[float | None, _setting("How far it holds popular items back: 0 to 1.")] = (
        None
    )
    visit_share: Annotated[
        float | None, _setting("The sequential model's share within an hour of a rating: 0 to 1.")
    ] = None
    return_share: Annotated[float | None, _setting("Its share for a user who returns: 0 to 1.")] = (
        None
    )
    repeat_share: Annotated[
        float | None, _setting("How much a user's own purchases and views count: 0 to 100.")
    ] = None
    half_life: Annotated[
        float | None, _setting("The share of the newest ratings that counts as recent: 0 to 1.")
    ] = None
    trend: Annotated[float | None, _setting("How strongly rising items are favoured: 0 to 2.")] = (
        None
    )
    popular_share: Annotated[
        float | None, _setting("How much recent popularity is added to scores: 0 to 100.")
    ] = None
    agreement: Annotated[
        float | None,
        _setting("How far predictions follow the items that others rated alike: 0 to 1000."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.feedback not in (None, *get_args(Feedback)):
            raise InvalidInput(f"feedback must be one of {', '.join(get_args(Feedback))}")
        if self.method not in get_args(Method):
            raise InvalidInput(
                f"the method must be blend or cosine, not {quoted(str(self.method))}"
            )
        self.neighbor_count()
        object.__setattr__(self, "event", self.event_weights() or None)  # one form for the recipe
        for name, value in self.fixed_settings().items():
            low, high = _RANGES[name]
            flag = "--" + name.replace("_", "-")
            if self.method == "cosine":
                raise InvalidInput(f"{flag} is a setting of the blend, not of the cosine method")
            if not low <= value <= high:
                raise InvalidInput(
                    f"{flag} must be from {low:g} to {high:g}, not {value:g}", reason="OUT_OF_RANGE"
                )

    def fixed_settings(self) -> dict[str, float]:
        """The blend's settings that the user has given. Training chooses the others."""
        values = {name: getattr(self, name) for name in _RANGES}
        return {name: float(value) for name, value in values.items() if value is not None}

    def event_weights(self) -> dict[str, float]:
        """The weights that the user has given, by the types' own names."""
        given = [self.event] if isinstance(self.event, str) else self.event or ()
        if isinstance(given, Mapping):
            given = [f"{name}={weight}" for name, weight in given.items()]
        weights: dict[str, float] = {}
        for text in map(str, given):
            name, _, number = text.rpartition("=")
            try:
                name, weight = event_type(name), float(number)
            except ValueError:
                name = ""
            if not name or not abs(weight) <= MAX_EVENT_WEIGHT:
                raise InvalidInput(
                    f"--event takes a type and a weight from -{MAX_EVENT_WEIGHT} to "
                    f"{MAX_EVENT_WEIGHT}, such as view=0.1, not {quoted(text)}"
                )
            if weights.setdefault(name, weight) != weight:
                raise InvalidInput(f"--event gives two weights for the type {quoted(name)}")
        return weights

    def neighbor_count(self) -> int | None:
        """None for all."""
        if self.neighbors is None:
            return 20 if self.method == "cosine" else 400
        text = str(self.neighbors)
        if text.lower() == "all" and self.method == "cosine":
            return None
        if text.isascii() and text.isdigit() and len(text) < 10 and 1 <= int(text) <= MAX_NEIGHBORS:
            return int(text)
        raise InvalidInput(
            f"--neighbors must be from 1 to {MAX_NEIGHBORS:,}, or all with --method cosine, "
            f"not {quoted(text)}",
            reason="OUT_OF_RANGE",
        )


@dataclass(frozen=True, kw_only=True)
class RecommenderOptions(FitOptions):
    store: Annotated[
        str | None,
        Option(
            "The database of the model's live ratings, if they are not in its folder.",
            "URL",
            envvar="NEARKIN_STORE",
        ),
    ] = None
    live: Annotated[bool, Option("Merge in the model's live ratings.")] = True
    scheduler: Annotated[
        str | None, Option("Train on the Dask cluster of this scheduler.", "ADDRESS")
    ] = None
    force: Force = False
