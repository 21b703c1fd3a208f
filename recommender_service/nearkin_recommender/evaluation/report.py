"""An evaluation as tables and sentences, for the terminal and for a self-contained page."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from nearkin_common.reports import COLORS, chart, svg, write_report
from nearkin_common.verdict import Estimate
from nearkin_recommender.evaluation.protocol import (
    CALENDAR,
    CART,
    NEXT_ITEM,
    NEXT_ORDER,
    RANDOM,
    RETURNING,
    SAME_VISIT,
)
from nearkin_recommender.evaluation.summary import Evaluation, Figures

_MEANINGS = {
    SAME_VISIT: "each user's last fifth, which often follows the rest within minutes",
    RETURNING: "what users rated after more than a day away",
    NEXT_ITEM: "each user's last item",
    CALENDAR: "the 14 days after each of three dates, with nobody's future in training",
    NEXT_ORDER: "each customer's first order in the 14 days after each of three dates",
    CART: "an item hidden in each order of those days that has 2 to 30",
    RANDOM: "a random fifth of each user's items, as the data has no times",
}
_BASELINES = {
    "cosine": "the textbook's item-based method",
    "popularity": "the same most frequent items for everyone",
    "recent popularity": "the most frequent items of the last 14 days",
    "bought before": "the customer's own purchases, recent ones first",
    "cosine over orders": "what most often shares an order with the cart's items",
}

Cell = Estimate | str


class Measure(NamedTuple):
    name: str
    meaning: str
    of: Callable[[Figures], Cell | None]


_MEASURES = [
    Measure(
        "nDCG@10",
        "How near the top of a top 10 a user's held-out likes or purchases stand: 1 if they fill "
        "its first places, and 0 if it has none.",
        lambda figures: figures.ndcg,
    ),
    Measure(
        "Recall@10",
        "The share of a user's held-out likes or purchases that are in their top 10.",
        lambda figures: figures.recall,
    ),
    Measure(
        "Lead in nDCG@10",
        "The recommender's nDCG@10 less each baseline's, user by user. An interval that holds 0 is "
        "a tie.",
        lambda figures: figures.lead,
    ),
    Measure(
        "Coverage",
        "The share of all items that are in somebody's top 10.",
        lambda figures: f"{figures.coverage:.1%}",
    ),
    Measure(
        "RMSE",
        "How far predicted ratings are from held-out ones, with large errors counting more. Lower "
        "is better.",
        lambda figures: figures.rmse,
    ),
    Measure(
        "MAE",
        "How far a predicted rating is from the held-out one, on average. Lower is better.",
        lambda figures: figures.mae,
    ),
]


class Section(NamedTuple):
    title: str
    meaning: str
    columns: list[str]
    rows: list[list[Cell]]


def verdict(evaluation: Evaluation) -> list[str]:
    """A sentence on all the splits together, and then one on each."""
    splits, details = defaultdict(list), []
    for name, split in evaluation.splits.items():
        splits[split.verdict.phrase].append(name)
        baseline, lead = split.verdict.baseline, split.verdict.lead
        ours, theirs = (split.methods[each].ndcg.value for each in (evaluation.method, baseline))
        details.append(
            f"{name.capitalize()}: nDCG@10 is {ours:.3f}, against {theirs:.3f} for {baseline}. "
            f"The difference is {lead.value:+.3f} "
            f"(95% interval {lead.low:+.3f} to {lead.high:+.3f})."
        )
    if not splits:
        return ["The data is too small to compare the recommender with a baseline."]
    clauses = (
        f"{phrase} the best baseline" + f" ({', '.join(names)})" * (len(splits) > 1)
        for phrase, names in splits.items()
    )
    return [f"The recommender {', and '.join(clauses)}.", *details]


def tables(evaluation: Evaluation) -> Iterator[Section]:
    """One for each measure, with a row for each method and the splits side by side."""
    for title, meaning, measure in _MEASURES:
        rows = []
        for method in _methods(evaluation):
            found = (split.methods.get(method) for split in evaluation.splits.values())
            cells = [(figures and measure(figures)) or "" for figures in found]
            rows += [[method, *cells]] if any(cells) else []
        if rows:
            yield Section(title, meaning, ["method", *evaluation.splits], rows)


def notes(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.training_mse is not None:
        yield (
            f"MSE on the training ratings: {evaluation.training_mse:.4f}. This is the textbook's "
            "figure, and it is not held out."
        )
    for name, split in evaluation.splits.items():
        yield f"{name.capitalize()} ({split.users:,} lists) tests {_MEANINGS[name]}."
    for name in evaluation.skipped:
        yield f"{name.capitalize()} is left out, as it leaves nobody to score."
    if evaluation.others:
        yield f"With --split all, these are tested too: {', '.join(evaluation.others)}."
    for name in _methods(evaluation)[1:]:
        yield f"{name.capitalize()} is {_BASELINES[name]}."
    if evaluation.splits:
        yield "The range beside a figure is its 95% bootstrap interval over users."


def write(evaluation: Evaluation, path: Path) -> None:
    methods = _methods(evaluation)
    charts = {
        "nDCG@10": _bars(evaluation, methods, lambda figures: figures.ndcg),
        "Recall@10": _bars(evaluation, methods, lambda figures: figures.recall),
    }
    write_report(
        path,
        Path(__file__).with_name("report.html"),
        evaluation=evaluation,
        verdict=verdict(evaluation),
        outcomes=[split.verdict.outcome for split in evaluation.splits.values()],
        charts=charts if methods else {},
        legend=list(zip(COLORS, methods, strict=False)),
        tables=list(tables(evaluation)),
        notes=list(notes(evaluation)),
        trainings={  # a shop's tasks share the calendar's
            name: split.settings
            for name, split in evaluation.splits.items()
            if name not in (NEXT_ORDER, CART)
        },
    )


def _methods(evaluation: Evaluation) -> list[str]:
    return [*dict.fromkeys(name for split in evaluation.splits.values() for name in split.methods)]


def _bars(
    evaluation: Evaluation, methods: list[str], measure: Callable[[Figures], Estimate]
) -> Markup:
    """A group of bars for each split, with their intervals."""
    axes, groups = chart(), np.arange(len(evaluation.splits))
    for number, method in enumerate(methods):
        figures = [split.methods.get(method) for split in evaluation.splits.values()]
        estimates = [measure(each) if each else Estimate(0, 0, 0) for each in figures]
        values, lows, highs = np.array([(e.value, e.low, e.high) for e in estimates]).T
        width = 0.8 / len(methods)
        places = groups + width * (number - (len(methods) - 1) / 2)
        axes.bar(places, values, 0.9 * width, color=COLORS[number])
        axes.vlines(places, lows, highs, color=COLORS[-1], linewidth=1)
    axes.set_xticks(groups, list(evaluation.splits))
    return svg(axes)
