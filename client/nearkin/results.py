"""What the results of both services share."""

import dataclasses
import importlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self, TypeVar

from nearkin.v1 import model_pb2

if TYPE_CHECKING:
    from pandas import DataFrame

Entry = TypeVar("Entry")


def frame(data: Any) -> "DataFrame":
    """A DataFrame, for callers who have pandas."""
    return importlib.import_module("pandas").DataFrame(data)  # type: ignore[no-any-return]


class Results(list[Entry]):
    """A list that shows one entry a line, and knows which model version gave it."""

    def __init__(self, entries: Iterable[Entry] = (), model_version: str = "") -> None:
        super().__init__(entries)
        self.model_version = model_version

    def to_frame(self) -> "DataFrame":
        return frame(list(self))

    def __repr__(self) -> str:
        return "[\n" + "".join(f"  {entry!r},\n" for entry in self) + "]" if self else "[]"


@dataclasses.dataclass(slots=True)
class StoreState:
    """How a server stands with its store of live changes."""

    url: str
    revision: int
    reachable: bool
    failure: str

    @classmethod
    def of(cls, message: model_pb2.StoreState) -> Self:
        return cls(message.url, message.revision, message.reachable, message.failure)


@dataclasses.dataclass(slots=True)
class ModelInfo:
    """The model version that a service answers from."""

    version: str
    created: datetime
    source: str
    parameters: dict[str, str]
    evaluation: dict[str, float]
    store: StoreState | None = None

    @classmethod
    def of(cls, message: model_pb2.ModelInfo) -> Self:
        return cls(
            message.version,
            message.create_time.ToDatetime(UTC),
            message.source,
            dict(sorted(message.parameters.items())),
            dict(sorted(message.evaluation.items())),
            StoreState.of(message.store) if message.HasField("store") else None,
        )


def optional(message: Any, field: str) -> float | None:
    return float(getattr(message, field)) if message.HasField(field) else None
