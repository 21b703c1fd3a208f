"""An evaluation as tables and sentences, for the terminal and for a self-contained page."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from nearkin_common.reports import COLORS, chart, svg, write_report
from nearkin_recommender.evaluation.protocol import (
    CALENDAR,
    CART,
    NEXT_ITEM,
    NEXT_ORDER,
    RANDOM,
    RETURNING,
    SAME_VISIT,
)
from nearkin_recommender.evaluation.summary import Estimate, Evaluation, Figures

_MEANINGS = {
    SAME_VISIT: "each user's last fifth, which often follows the rest within minutes",
    RETURNING: "what users rated after more than a day away",
    NEXT_ITEM: "each user's last item",
    CALENDAR: "the 14 days after each of three dates, with nobody's future in training",
    NEXT_ORDER: "each customer's first order in the 14 days after each of three dates",
    CART: "an item hidden in each order of those days that has 2 to 30",
    RANDOM: "a random fifth of each user's items, as the data has no times",
}


class Section(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


def tables(evaluation: Evaluation) -> Iterator[Section]:
    """One for each measure, with a row for each method and the splits side by side."""
    measures: dict[str, Callable[[Figures], object]] = {
        "nDCG@10": lambda figures: figures.ndcg,
        f"Lead of {evaluation.method} in nDCG@10, user by user": lambda figures: figures.lead,
        "Recall@10": lambda figures: figures.recall,
        "Coverage: the share of items in some top 10": lambda figures: f"{figures.coverage:.1%}",
        "RMSE on held-out ratings": lambda figures: figures.rmse,
        "MAE on held-out ratings": lambda figures: figures.mae,
    }
    splits = list(evaluation.splits.values())
    for title, measure in measures.items():
        rows = [
            [method, *(_cell(measure, split.methods.get(method)) for split in splits)]
            for method in _methods(evaluation)
        ]
        rows = [row for row in rows if any(row[1:])]
        if rows:
            yield Section(title, ["method", *evaluation.splits], rows)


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
    if evaluation.splits:
        yield "Brackets hold 95% bootstrap intervals over users."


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
        charts=charts if methods else {},
        legend=list(zip(COLORS, methods, strict=False)),
        tables=list(tables(evaluation)),
        notes=list(notes(evaluation)),
    )


def _methods(evaluation: Evaluation) -> list[str]:
    return [*dict.fromkeys(name for split in evaluation.splits.values() for name in split.methods)]


def _cell(measure: Callable[[Figures], object], figures: Figures | None) -> str:
    return "" if figures is None or (value := measure(figures)) is None else str(value)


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
