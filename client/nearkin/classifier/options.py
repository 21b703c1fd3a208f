"""The options of training a classifier. A column is given by its name, or its position from 1."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args, get_type_hints

from nearkin.errors import InvalidInput, quoted
from nearkin.options import Force, Option, ReadOptions

AUTO = "auto"

Store = Annotated[
    str | None,
    Option(
        "The database of the model's live examples, if they are not in its folder.",
        "URL",
        envvar="NEARKIN_CLASSIFIER_STORE",
    ),
]


def _column(help: str) -> Option:
    return Option(help, "COL", "Columns")


def _setting(help: str, flag: str | None = None) -> Option:
    return Option(help, panel="Settings, chosen by validation", flag=flag)


@dataclass(frozen=True, kw_only=True)
class FixedSettings:
    """The settings that the user has fixed. Training chooses the others."""

    k: Annotated[int | None, _setting("How many neighbours vote.", "-k")] = None
    scale: Annotated[
        Literal[
            "auto", "standard", "range", "none", "whiten", "importance", "discriminant", "guided"
        ],
        _setting("How features are scaled before distances are measured."),
    ] = "auto"
    metric: Annotated[
        Literal["auto", "euclidean", "manhattan", "cosine"], _setting("The kind of distance.")
    ] = "auto"
    weights: Annotated[
        Literal["auto", "uniform", "distance", "tapered"],
        _setting("How much more a nearer neighbour's vote counts."),
    ] = "auto"
    search: Annotated[
        Literal["auto", "exact"], _setting("Whether a graph may search a large set of vectors.")
    ] = "auto"

    def __post_init__(self) -> None:
        if self.k is not None and not hasattr(self.k, "__index__"):
            raise InvalidInput(f"k must be a whole number, not {quoted(str(self.k))}")
        for name in "scale", "metric", "weights", "search":
            if (value := getattr(self, name)) not in (AUTO, *_values(name)):
                raise InvalidInput(
                    f"{name} must be auto, {', '.join(_values(name))}; not {quoted(str(value))}"
                )

    @property
    def all_given(self) -> bool:
        return self.k is not None and AUTO not in (self.scale, self.metric, self.weights)

    def candidates(self, name: str) -> Sequence[str]:
        """The values of "scale", "metric" or "weights" that are left to choose from."""
        if getattr(self, name) != AUTO:
            return [getattr(self, name)]
        return [value for value in _values(name) if value != "cosine"]  # which the columns decide


@dataclass(frozen=True, kw_only=True)
class FitOptions(ReadOptions, FixedSettings):
    """How to read a labelled table, and how to fit a model to it."""

    label: Annotated[str | None, _column("The column to predict.")] = None
    id_column: Annotated[
        str | None, _column("The column of ids, by which examples are corrected and removed.")
    ] = None
    ignore: Annotated[Sequence[str], _column("A column to leave out.")] = ()
    keep: Annotated[
        Sequence[str], _column("A column to learn from, though it looks like an id.")
    ] = ()
    text: Annotated[
        Sequence[str], _column("A column whose numbers are categories, like postcodes.")
    ] = ()
    free_text: Annotated[
        Sequence[str], _column("A column of free text, though it looks like names or categories.")
    ] = ()
    embedding_model: Annotated[
        str | None,
        Option("A sentence-embedding model in ONNX, for free text.", "NAME|DIR", "Columns"),
    ] = None
    group: Annotated[
        str | None, _column("A column, such as a patient, whose rows stay together in every split.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "label", "group", "id_column":
            if (column := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(column))
        if (model := self.embedding_model) is not None:  # retraining may run in another folder
            source = Path(model).absolute() if Path(model).is_dir() else model
            object.__setattr__(self, "embedding_model", str(source))
        for name in "ignore", "keep", "text", "free_text":
            given = getattr(self, name)
            columns = () if given is None else [given] if isinstance(given, str | int) else given
            object.__setattr__(self, name, tuple(map(str, columns)))


@dataclass(frozen=True, kw_only=True)
class ClassifierOptions(FitOptions):
    store: Store = None
    force: Force = False


@functools.cache
def _values(name: str) -> Sequence[str]:
    return get_args(get_type_hints(FixedSettings)[name])[1:]
