"""What the client asks of a service in its own process. Each service registers its plugin as an
entry point, so the client does not import it or know its module's name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar, overload

from nearkin.extras import needing

if TYPE_CHECKING:  # a query must not pay for these imports
    from google.protobuf.message import Message
    from pandas import DataFrame

    from nearkin.classifier.options import ClassifierOptions  # noqa: F401
    from nearkin.classifier.results import ClassifierInfo
    from nearkin.options import ReadOptions
    from nearkin.recommender.options import ColumnOptions, RecommenderOptions  # noqa: F401
    from nearkin.recommender.results import RecommenderInfo

Data: TypeAlias = "str | Path | DataFrame"  # a data set's name, a file or folder, or the table
Options = TypeVar("Options", contravariant=True)


class Transport(Protocol):
    """Takes a request to a service, over gRPC or in this process, and returns the reply."""

    def send(self, request: Message) -> Any: ...
    def close(self) -> None: ...


class Plugin(Protocol[Options]):
    trainer: Any  # for the registry: a `nearkin_common.registry.recipe.Trainer`

    def train(self, data: Data, folder: Path, options: Options) -> Transport:
        """Add a version to the model folder, and load it."""


class RowFile(Protocol):
    """A file of rows to classify."""

    @property
    def features(self) -> Mapping[str, Any]:
        """Each feature's column, as `classify_batch` takes it."""

    @property
    def names(self) -> Sequence[str]:
        """The names of all its columns."""

    def cells(self) -> Iterator[tuple[str, ...]]:
        """Its rows, as they are written."""

    def __len__(self) -> int: ...


class EventFile(Protocol):
    """A file of events to record, or of examples to add."""

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        """Its rows, as `record` or `add_examples` takes them."""

    def place(self, index: int) -> str:
        """The file and line of one of those."""


class ClassifierPlugin(Plugin["ClassifierOptions"], Protocol):
    def load(self, folder: Path, *, hide_rows: bool, store: str | None) -> Transport: ...
    def read_examples(
        self, file: Path, model: ClassifierInfo, options: ReadOptions
    ) -> EventFile: ...
    def read_rows(self, file: Path, model: ClassifierInfo, options: ReadOptions) -> RowFile: ...


class RecommenderPlugin(Plugin["RecommenderOptions"], Protocol):
    def load(self, folder: Path, *, store: str | None) -> Transport: ...
    def read_events(
        self, data: str, model: RecommenderInfo, options: ColumnOptions
    ) -> EventFile: ...

    def read_items(
        self, file: Path, types: Mapping[str, str], options: ReadOptions, title_column: str | None
    ) -> Sequence[Mapping[str, Any]]:
        """A file's items, as `put_items` takes them. `types` are those of known attributes."""


@overload
def plugin(service: Literal["classifier"]) -> ClassifierPlugin: ...
@overload
def plugin(service: Literal["recommender"]) -> RecommenderPlugin: ...
@overload
def plugin(service: str) -> Plugin[Any]: ...
def plugin(service: str) -> Any:
    from importlib.metadata import distribution  # slow to import, and no query needs it

    with needing("server"):
        return distribution("nearkin").entry_points.select(group="nearkin.plugins")[service].load()
