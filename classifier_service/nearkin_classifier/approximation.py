"""Trading a scan for a graph, in a large set of vectors whose labels stay the same."""

from dataclasses import replace

from nearkin.progress import note
from nearkin_classifier.index.brute_force import BruteForce
from nearkin_classifier.index.graph import LEAST_AGREEMENT, Graph
from nearkin_classifier.model import Model

_FEWEST_POINTS = 5_000
_FEWEST_COORDINATES = 2_000_000  # which a scan reads in about the time that a graph takes
_WIDE, _FEWEST_WIDE_COORDINATES = 128, 20_000_000  # a vector spread over this many columns


def with_graph(model: Model) -> Model:
    """The model with a graph for its index, where that is faster and validation allows it."""
    scan, settings, features = model.index, model.settings, model.examples.features
    if not isinstance(scan, BruteForce) or len(scan.points) < _FEWEST_POINTS:
        return model
    has_vectors = any(feature.kind in ("vector", "free text") for feature in features)
    is_wide = sum(feature.is_numeric for feature in features) >= _WIDE
    least = _FEWEST_COORDINATES if has_vectors else _FEWEST_WIDE_COORDINATES
    if not (has_vectors or is_wide) or scan.points.size < least:
        return model

    graph, agreement = Graph.build(
        scan.points,
        settings.k,
        lambda found: model.vote.count(found, settings.k, settings.weights)[0],
    )
    agrees = f"gives the label of exact search for {agreement:.2%} of validation rows"
    if graph is None:
        note(f"search is exact: a graph {agrees}, and needs {LEAST_AGREEMENT:.1%}")
        return model
    note(f"search is approximate: its graph {agrees} (--search exact scans every row instead)")
    return replace(model, index=graph)
