"""A ledger as Prometheus metrics.

A label's values are the server's own names for versions, placements and events, or else a capped
number of the model's classes and features. None comes from a query.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from nearkin.v1.model_pb2 import ClassifierTraffic, RecommenderTraffic
from nearkin_common.monitoring.ledger import OTHER, Ledger

MAX_NAMES = 100  # of classes, and of features

_MAX_LENGTH = 100  # of a name

_Samples = Iterable[tuple[Sequence[str], float]]  # each with its labels' values


class LedgerCollector(Collector):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def collect(self) -> Iterator[Metric]:
        traffic = self._ledger.report()
        if isinstance(traffic, ClassifierTraffic):
            yield from _of_classifier(traffic)
        elif traffic:
            yield from _of_recommender(traffic)


def _of_classifier(traffic: ClassifierTraffic) -> Iterator[Metric]:
    def metric(name: str, about: str, value: float) -> Metric:
        return _family(f"classifier_{name}", about, ["version"], [([traffic.model_version], value)])

    def by(label: str, name: str, about: str, values: Iterable[tuple[str, float]]) -> Metric:
        samples = (([traffic.model_version, key], value) for key, value in values)
        return _family(f"classifier_{name}", about, ["version", label], samples)

    counts: Counter[str] = Counter()
    shares: dict[str, float] = {}
    for place, each in enumerate(traffic.labels):
        name = each.label[:_MAX_LENGTH] if place < MAX_NAMES else OTHER
        counts[name] += each.count
        shares[name] = shares.get(name, 0) + each.training_share
    yield by("label", "answers_total", "Rows that got the label.", counts.items())
    yield by("label", "training_share", "The label's share of the training rows.", shares.items())
    yield metric("outliers_total", "Rows that were outliers.", traffic.outlier_count)
    yield metric("unsure_total", "Rows whose label had a low probability.", traffic.unsure_count)

    # Reversed, so that of two names that begin alike the more drifted one stands.
    named = {each.name[:_MAX_LENGTH]: each for each in reversed(traffic.features[:MAX_NAMES])}
    drifts = ((name, each.drift) for name, each in named.items())
    limits = ((name, each.limit) for name, each in named.items())
    drifted = sum(each.drifted for each in traffic.features)
    yield by("feature", "drift", "How far the latest rows are from training's, 0 to 1.", drifts)
    yield by("feature", "drift_limit", "The most drift that chance explains.", limits)
    yield metric("drifted_features", "Features whose drift is over its limit.", drifted)


def _of_recommender(traffic: RecommenderTraffic) -> Iterator[Metric]:
    labels = ["version", "placement"]
    rows = [([each.model_version, each.placement], each) for each in traffic.placements]
    for name, field, about in [
        ("lists", "list_count", "Lists served."),
        ("fallbacks", "fallback_count", "Lists in which every item is a fallback."),
        ("unknown_users", "unknown_user_count", "Lists asked for an unknown user id."),
    ]:
        samples = ((key, getattr(each, field)) for key, each in rows)
        yield _family(f"recommender_{name}_total", about, labels, samples)
    yield _family(
        "recommender_credited_events_total",
        "Events that carried the id of such a list.",
        [*labels, "event"],
        (
            ([*key, event], getattr(each, f"{event}_count"))
            for key, each in rows
            for event in ("click", "cart", "purchase", "rating")
        ),
    )
    yield _family(
        "recommender_uncredited_events_total",
        "Events whose list id is of no version in the model folder.",
        [],
        [([], traffic.uncredited_event_count)],
    )
    yield _family(
        "recommender_catalog_coverage",
        "The share of the catalog that was listed in the last 24 hours.",
        ["version"],
        [([traffic.model_version], traffic.shown_item_count / max(traffic.item_count, 1))],
    )


def _family(name: str, about: str, labels: Sequence[str], samples: _Samples) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"nearkin_{name}", about, labels=labels)
    for values, value in samples:
        family.add_metric(values, value)
    return family
