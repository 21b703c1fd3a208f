"""The part of `nearkin status` that adds up and shows the replicas' overviews."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, TypeVar

from nearkin.cli.output import print_table
from nearkin.overview import ClassifierTraffic, Overview, RecommenderTraffic, StoredVersion

Record = TypeVar("Record")

_LISTED = 12


def combined(overviews: Sequence[Overview[Any]]) -> Overview[Any] | None:
    """The first overview, with the traffic of all. A list and its click may reach two replicas."""
    if not overviews:
        return None
    first, everyone = overviews[0].traffic, [overview.traffic for overview in overviews]
    alike = [each for each in everyone if each.model_version == first.model_version]
    if isinstance(first, ClassifierTraffic):
        traffic: Any = _sum(alike)
        labels = _groups((each.labels for each in alike), attrgetter("label"))
        traffic.labels = [*map(_sum, labels)]
        features = _groups((each.features for each in alike), attrgetter("name"))
        traffic.features = sorted((min(each, key=_margin) for each in features), key=_margin)
    else:
        traffic, origin = _sum(everyone), attrgetter("model_version", "placement")
        traffic.placements = [*map(_sum, _groups((each.placements for each in everyone), origin))]
        traffic.item_count = first.item_count
        traffic.shown_item_count = max(each.shown_item_count for each in alike)
    traffic.since = min(each.since for each in alike)
    return dataclasses.replace(overviews[0], traffic=traffic)


def describe_overview(overview: Overview[Any]) -> dict[str, str]:
    """Lines by their headings. Some may be empty."""
    versions, traffic = overview.versions, overview.traffic
    is_plain = [version.state for version in versions] == ["current"]
    lines = {
        "versions": "" if is_plain else "; ".join(map(_version, versions)),
        "live": ", ".join(f"{what}: {count:,}" for what, count in overview.live_changes.items()),
    }
    return lines | (
        _answers(traffic) if isinstance(traffic, ClassifierTraffic) else _lists(traffic)
    )


def print_placements(overview: Overview[Any]) -> None:
    """A row for each version and placement, and a column for each kind of event that has come."""
    if not (placements := getattr(overview.traffic, "placements", None)):
        return
    columns = {"fallbacks": "fallback_count", "unknown users": "unknown_user_count"}
    for event in "click", "cart", "purchase", "rating":
        if any(getattr(each, f"{event}_count") for each in placements):
            columns[f"{event} rate"] = f"{event}_count"
    print_table(
        ["  version", "placement", ">lists", *(f">{heading}" for heading in columns)],
        (
            [f"  {each.model_version}", each.placement, f"{each.list_count:,}"]
            + [_share(getattr(each, field), each.list_count) for field in columns.values()]
            for each in placements
        ),
    )


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + f", … ({len(names):,} in all)" * (len(names) > _LISTED)


def _version(version: StoredVersion) -> str:
    text = f"{version.model.version} {version.state}"
    text += ", served" * (version.served and version.state != "current")
    return text + f" ({version.reason})" * bool(version.reason)


def _answers(traffic: ClassifierTraffic) -> dict[str, str]:
    count, since = traffic.row_count, _since(traffic.since)
    if not count:
        return {"answers": f"none {since}"}
    labels = [
        f"{each.label} {_share(each.count, count)} ({_share(each.training_share, 1)} in training)"
        for each in sorted(traffic.labels, key=lambda each: -each.count)
    ]
    moved = [
        f"{each.name} has moved by {each.drift:.2f} (limit {each.limit:.2f})"
        for each in traffic.features
        if each.drifted
    ]
    calm = f"none in the last {traffic.recent_row_count:,} rows"
    outliers, unsure = _share(traffic.outlier_count, count), _share(traffic.unsure_count, count)
    return {
        "answers": f"{count:,} {since}: {outliers} outliers, {unsure} unsure",
        "labels": listed(labels),
        "drift": listed(moved) or (calm if traffic.features else "too few rows to tell"),
    }


def _lists(traffic: RecommenderTraffic) -> dict[str, str]:
    shown, count = traffic.shown_item_count, traffic.item_count
    since = _since(max(traffic.since, datetime.now(UTC) - timedelta(hours=24)))
    uncredited = f"events with an unknown recommendation_id: {traffic.uncredited_event_count:,}"
    return {
        "shown": f"{_share(shown, count)} of the catalog ({shown:,} of {count:,}) {since}",
        "no credit": uncredited * bool(traffic.uncredited_event_count),
    }


def _since(time: datetime) -> str:
    return f"since {time:%Y-%m-%d %H:%M} UTC"


def _share(part: float, whole: int) -> str:
    """With a second decimal where it is small, as a purchase rate is."""
    return f"{part / whole:.{2 if 0 < part < whole / 100 else 1}%}" if whole else "-"


def _margin(feature: Any) -> float:
    return float(feature.limit - feature.drift)


def _groups(
    lists: Iterable[Iterable[Record]], key: Callable[[Record], object]
) -> list[list[Record]]:
    groups: dict[object, list[Record]] = {}
    for records in lists:
        for record in records:
            groups.setdefault(key(record), []).append(record)
    return [*groups.values()]


def _sum(records: Sequence[Any]) -> Any:
    """The first of some dataclasses, with the counts of all."""
    names = [field.name for field in dataclasses.fields(records[0]) if field.name.endswith("count")]
    counts = {name: sum(getattr(record, name) for record in records) for name in names}
    return dataclasses.replace(records[0], **counts)
