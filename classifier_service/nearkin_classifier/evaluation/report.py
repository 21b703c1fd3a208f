"""The page that `evaluate classifier --report` writes."""

from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import NullLocator, PercentFormatter
from sklearn.decomposition import PCA

from nearkin_classifier.data.splits import folds_of, sample
from nearkin_classifier.evaluation import wording
from nearkin_classifier.evaluation.forecasts import Forecasts
from nearkin_classifier.evaluation.metrics import Evaluation
from nearkin_classifier.evaluation.mislabels import Mislabels
from nearkin_classifier.spaces.guided import training_points
from nearkin_common.arrays import Longs
from nearkin_common.reports import COLORS, GRAY, chart, svg, write_report

_MAPPED_ROWS, _RINGED_ROWS = 2_000, 50
_LISTED_CLASSES = 100
_SHOWN_VALUES = 6
_TICKS = (1, 2, 5, 10, 20, 50, 100, 200, 500)


def write(path: Path, result: Evaluation, mislabels: Mislabels) -> None:
    examples, settings = result.examples, mislabels.model.settings
    largest = np.argsort(-np.bincount(examples.labels), kind="stable").tolist()
    colors = dict(zip(sorted(largest[: len(COLORS)]), COLORS, strict=False))
    shown = ([*values.items()][:_SHOWN_VALUES] for values in mislabels.values())
    write_report(
        path,
        Path(__file__).with_name("report.html"),
        result=result,
        examples=examples,
        verdict=wording.verdict(result),
        method=wording.method(result),
        measures=wording.measures(result),
        class_measures=wording.CLASS_MEASURES,
        settings=settings,
        colors={examples.classes[code]: color for code, color in colors.items()},
        gray=GRAY,
        listed=[result.classes[code] for code in sorted(largest[:_LISTED_CLASSES])],
        curve=_curve(result, settings.k),
        reliability=_reliability(result.forecasts),
        map=_map(mislabels, folds_of(result.dataset.groups), colors),
        suspects=[*zip(mislabels.suspects, shown, strict=True)],
    )


def _curve(result: Evaluation, served_k: int) -> Markup:
    ks = sorted(set.intersection(*(set(split.curve) for split in result.splits)))
    accuracies = np.array([[split.curve[k] for k in ks] for split in result.splits])
    mean, spread = accuracies.mean(axis=0), accuracies.std(axis=0)
    axes = chart("neighbours that vote, k")
    axes.fill_between(ks, mean - spread, np.minimum(mean + spread, 1), alpha=0.12, linewidth=0)
    axes.plot(ks, mean, marker="o", markersize=4, linewidth=2)
    axes.axvline(served_k, color=COLORS[5], linestyle="--", linewidth=1.5)
    axes.set_xscale("log")
    ticks = [k for k in _TICKS if k <= max(*ks, served_k)]
    axes.set_xticks(ticks, [str(k) for k in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    low, high = axes.get_ylim()
    axes.set_ylim(max(min(low, high - 0.05), -0.005), min(high, 1.005))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return svg(axes)


def _reliability(forecasts: Forecasts) -> Markup:
    two = forecasts.two_classes
    what = "probability of the rarer class" if two else "probability of the answer"
    axes = chart(what, "how often it was right")
    given, observed, tests = np.transpose(forecasts.bins)
    axes.plot([0, 1], [0, 1], color=GRAY, linestyle="--", linewidth=1)
    axes.plot(given, observed, linewidth=2)
    axes.scatter(given, observed, s=16 + 160 * np.sqrt(tests / tests.sum()), zorder=3)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    return svg(axes)


def _map(mislabels: Mislabels, folds: Longs, colors: dict[int, str]) -> dict[str, Any]:
    """A sample of the rows on the first two principal components of the model's space."""
    random, examples = np.random.default_rng(0), mislabels.model.examples
    ringed = mislabels.indices[:_RINGED_ROWS]
    mapped = random.permutation(np.union1d(sample(examples.labels, _MAPPED_ROWS, random), ringed))
    points = training_points(mislabels.model.space, examples.rows[mapped], folds[mapped])
    pca = PCA(min(2, *points.shape), random_state=0)
    with np.errstate(invalid="ignore"):  # identical points have no variance to share out
        flat = pca.fit_transform(points)
    x, y = flat[:, 0], flat[:, 1] if flat.shape[1] > 1 else random.random(len(flat))

    axes = chart()
    axes.set_axis_off()
    paints = [colors.get(label, GRAY) for label in examples.labels[mapped].tolist()]
    size = float(np.clip(4_000 / len(mapped), 5, 18))
    axes.scatter(x, y, s=size, c=paints, alpha=0.75, linewidths=0)
    is_ringed = np.isin(mapped, ringed)
    axes.scatter(x[is_ringed], y[is_ringed], s=50, facecolors="none", edgecolors="#1c2530", lw=0.9)
    kept = np.nan_to_num(pca.explained_variance_ratio_.sum(), nan=1)
    return {"chart": svg(axes), "rows": len(mapped), "kept": kept}
