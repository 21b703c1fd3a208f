"""What the classifier answers."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from nearkin.results import ModelInfo, Results, optional
from nearkin.v1 import classifier_pb2 as pb

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(slots=True)
class Neighbor:
    """An example that voted."""

    row: int  # its place among the training table's data rows, counted from 1; 0 if added live
    label: str
    distance: float
    weight: float  # its share of the vote
    features: dict[str, float | str | None] = field(default_factory=dict)  # empty in a batch
    id: str = ""

    @classmethod
    def of(cls, message: pb.Neighbor) -> Self:
        values = _values(message)
        return cls(message.row, message.label, message.distance, message.weight, values, message.id)


@dataclass(slots=True)
class Example:
    """A labelled row."""

    id: str
    label: str
    row: int  # as in a Neighbor
    features: dict[str, float | str | None]  # a vector is None

    @classmethod
    def of(cls, message: pb.Example) -> Self:
        return cls(message.id, message.label, message.row, _values(message))


def _values(message: pb.Neighbor | pb.Example) -> dict[str, float | str | None]:
    return {
        value.name: getattr(value, kind) if (kind := value.WhichOneof("value")) else None
        for value in message.features
    }


@dataclass(slots=True)
class Receipt:
    """Acknowledges a write, which is durable."""

    revision: int  # its place in the store's order
    model_version: str
    ids: list[str]  # of its examples, in their order
    added_count: int = 0
    corrected_count: int = 0
    removed_count: int = 0
    new_classes: list[str] = field(default_factory=list)
    unknown_ids: list[str] = field(default_factory=list)  # of those that were to be removed


@dataclass(slots=True)
class Classification:
    """The label of one row."""

    label: str
    probabilities: dict[str, float]  # of every class, largest first
    neighbors: Results[Neighbor]  # with `explain`, nearest first
    outlier: bool  # the row lies far outside the training data
    model_version: str
    votes: dict[str, float]  # every class's share of the vote; in a batch, only with `explain`
    unlisted_votes: dict[str, float]  # with `explain`, the part from tied rows beyond `neighbors`
    plausible: list[str]  # with `coverage`, the labels that cannot be ruled out, likeliest first
    warnings: list[str]  # why it is an outlier, and which values were filled in

    @classmethod
    def of(cls, reply: pb.ClassifyResponse) -> Self:
        shares = reply.probabilities
        probabilities = largest_first({label: shares[label] for label in shares})
        neighbors = Results(map(Neighbor.of, reply.neighbors), reply.model_version)
        return cls(
            reply.label,
            probabilities,
            neighbors,
            reply.outlier,
            reply.model_version,
            largest_first(dict(votes)) if (votes := reply.votes) else probabilities.copy(),
            largest_first(dict(reply.unlisted_votes)) if neighbors else {},
            reply.plausible[:],
            list(map(warning_text, warnings)) if (warnings := reply.warnings) else [],
        )

    def to_frame(self) -> "DataFrame":
        """A row for each class, with its probability."""
        shares = Results({"label": k, "probability": v} for k, v in self.probabilities.items())
        return shares.to_frame()


def warning_text(warning: pb.FeatureWarning) -> str:
    if not warning.HasField("minimum"):
        return warning.text
    return f"{warning.text} ({warning.minimum:.10g} to {warning.maximum:.10g} in training)"


def largest_first(shares: dict[str, float]) -> dict[str, float]:
    return dict(sorted(shares.items(), key=lambda share: (-share[1], share[0])))


@dataclass(slots=True)
class Feature:
    """A column that the model expects."""

    name: str
    is_text: bool
    may_be_missing: bool
    minimum: float | None
    median: float | None
    maximum: float | None
    categories: list[str]
    kind: str  # number, text (which is categories), date, time, free_text or vector
    dimensions: int | None  # of a vector

    @classmethod
    def of(cls, message: pb.Feature) -> Self:
        return cls(
            message.name,
            message.kind not in (pb.FEATURE_KIND_NUMBER, pb.FEATURE_KIND_VECTOR),
            message.may_be_missing,
            optional(message, "minimum"),
            optional(message, "median"),
            optional(message, "maximum"),
            list(message.categories),
            pb.FeatureKind.Name(message.kind).removeprefix("FEATURE_KIND_").lower(),
            message.dimensions or None,
        )


@dataclass(slots=True)
class ClassifierInfo:
    model: ModelInfo
    features: Results[Feature]
    classes: list[str]
    label_name: str
    row_count: int
    k: int
    rows_hidden: bool
    id_name: str = ""  # the training table's column of ids, if it had one

    @classmethod
    def of(cls, reply: pb.DescribeClassifierResponse) -> Self:
        return cls(
            ModelInfo.of(reply.model),
            Results(map(Feature.of, reply.features), reply.model.version),
            list(reply.classes),
            reply.label_name,
            reply.row_count,
            reply.k,
            reply.rows_hidden,
            reply.id_name,
        )
