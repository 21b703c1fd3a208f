"""What `overview` tells of either service. The protos explain the fields."""

import dataclasses
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, Self, TypeVar

from nearkin.results import ModelInfo
from nearkin.v1 import model_pb2 as pb


@dataclass(slots=True)
class StoredVersion:
    model: ModelInfo
    state: str  # "current", "good", "held back" or "unusable"
    reason: str
    served: bool

    @classmethod
    def of(cls, message: pb.StoredVersion) -> Self:
        name = pb.VersionState.Name(message.state).removeprefix("VERSION_STATE_")
        state = name.lower().replace("_", " ")
        return cls(ModelInfo.of(message.model), state, message.reason, message.served)


@dataclass(slots=True)
class LabelCount:
    label: str
    count: int
    training_share: float


@dataclass(slots=True)
class FeatureDrift:
    name: str
    drift: float
    limit: float
    drifted: bool


@dataclass(slots=True)
class ClassifierTraffic:
    model_version: str
    since: datetime
    row_count: int
    outlier_count: int
    unsure_count: int
    labels: list[LabelCount]
    recent_row_count: int
    features: list[FeatureDrift]

    @classmethod
    def of(cls, message: pb.ClassifierTraffic) -> Self:
        return _read(
            cls,
            message,
            since=message.start_time.ToDatetime(UTC),
            labels=[_read(LabelCount, each) for each in message.labels],
            features=[_read(FeatureDrift, each) for each in message.features],
        )


@dataclass(slots=True)
class PlacementCounts:
    model_version: str
    placement: str
    list_count: int
    fallback_count: int
    unknown_user_count: int
    click_count: int
    cart_count: int
    purchase_count: int
    rating_count: int


@dataclass(slots=True)
class RecommenderTraffic:
    model_version: str
    since: datetime
    placements: list[PlacementCounts]
    item_count: int
    shown_item_count: int
    uncredited_event_count: int

    @classmethod
    def of(cls, message: pb.RecommenderTraffic) -> Self:
        placements = [_read(PlacementCounts, each) for each in message.placements]
        return _read(cls, message, since=message.start_time.ToDatetime(UTC), placements=placements)


Traffic = TypeVar("Traffic", ClassifierTraffic, RecommenderTraffic)
Record = TypeVar("Record")


@dataclass(slots=True)
class Overview(Generic[Traffic]):
    """One server's model versions and live changes, and what it has answered."""

    versions: list[StoredVersion]
    live_changes: dict[str, int]
    traffic: Traffic

    @classmethod
    def of(cls, model: pb.ModelOverview, traffic: Traffic) -> Self:
        versions = [*map(StoredVersion.of, model.versions)]
        return cls(versions, dict(sorted(model.live_changes.items())), traffic)


def _read(kind: type[Record], message: Any, **own: Any) -> Record:
    """A dataclass from the message's fields of the same names, but for those in `own`."""
    names = (field.name for field in dataclasses.fields(kind))  # type: ignore[arg-type]
    return kind(**{name: getattr(message, name) for name in names if name not in own}, **own)
