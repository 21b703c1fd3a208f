"""The page that `evaluate classifier --report` writes."""

from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import NullLocator, PercentFormatter
from sklearn.decomposition import PCA

from nearkin_classifier.data.dataset import Dataset
from nearkin_classifier.data.splits import folds_of, sample
from nearkin_classifier.evaluation.forecasts import Forecasts
from nearkin_classifier.evaluation.holdout import CURVE
from nearkin_classifier.evaluation.metrics import Evaluation, Suspect
from nearkin_classifier.model import Settings
from nearkin_classifier.spaces.guided import training_points
from nearkin_classifier.tuning import Spaces
from nearkin_common.reports import COLORS, GRAY, chart, svg, write_report

_MAPPED_ROWS = 2_000
_MATRIX_CLASSES = 26
_LISTED_CLASSES = 50
_SUSPECTS = 12
_SHOWN_VALUES = 6


def write(path: Path, result: Evaluation) -> None:
    examples, (settings, times) = result.examples, result.settings[0]
    largest = np.argsort(-np.bincount(examples.labels), kind="stable").tolist()
    colors = dict(zip(sorted(largest[: len(COLORS)]), COLORS, strict=False))
    suspects = result.suspects(_SUSPECTS)
    shown = examples.features[:_SHOWN_VALUES]
    write_report(
        path,
        Path(__file__).with_name("report.html"),
        result=result,
        examples=examples,
        settings=settings,
        times=times,
        colors=colors,
        gray=GRAY,
        listed=sorted(largest[:_LISTED_CLASSES]),
        has_matrix=len(examples.classes) <= _MATRIX_CLASSES,
        curve=_curve(result, settings),
        forecasts=result.forecasts,
        reliability=_reliability(result.forecasts),
        map=_map(result.dataset, settings, colors, suspects),
        shown=shown,
        suspects=[
            (
                suspect,
                [f.decode(v) for f, v in zip(shown, examples.rows[suspect.row], strict=False)],
            )
            for suspect in suspects
        ],
    )


def _curve(result: Evaluation, settings: Settings) -> Markup:
    ks = [k for k in sorted({*CURVE, settings.k}) if all(k in t.curve for t in result.splits)]
    accuracies = np.array([[split.curve[k] for k in ks] for split in result.splits])
    mean, spread = accuracies.mean(axis=0), accuracies.std(axis=0)
    axes = chart("neighbours that vote, k", size=(5.2, 3.8))
    axes.fill_between(ks, mean - spread, np.minimum(mean + spread, 1), alpha=0.12, linewidth=0)
    axes.plot(ks, mean, marker="o", markersize=4, linewidth=2)
    if settings.k in ks:
        chosen = mean[ks.index(settings.k)]
        axes.plot(settings.k, chosen, "o", color=COLORS[5], markersize=9, markeredgecolor="white")
    axes.set_xscale("log")
    axes.set_xticks(ks, [str(k) for k in ks])
    axes.xaxis.set_minor_locator(NullLocator())
    low, high = axes.get_ylim()
    axes.set_ylim(max(min(low, high - 0.05), -0.005), min(high, 1.005))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return svg(axes)


def _reliability(forecasts: Forecasts) -> Markup:
    two = forecasts.two_classes
    what = "probability of the rarer class" if two else "probability of the answer"
    axes = chart(what, "how often it was right", size=(5.2, 3.8))
    given, observed, tests = np.transpose(forecasts.bins)
    axes.plot([0, 1], [0, 1], color=GRAY, linestyle="--", linewidth=1)
    axes.plot(given, observed, linewidth=2)
    axes.scatter(given, observed, s=16 + 160 * np.sqrt(tests / tests.sum()), zorder=3)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    return svg(axes)


def _map(
    dataset: Dataset, settings: Settings, colors: dict[int, str], suspects: list[Suspect]
) -> dict[str, Any]:
    """A sample of the rows on the first two principal components of the model's space."""
    random = np.random.default_rng(0)
    examples, folds = dataset.examples.fitted(dataset.groups), folds_of(dataset.groups)
    ringed = np.array([suspect.row for suspect in suspects], np.int64)
    mapped = random.permutation(np.union1d(sample(examples.labels, _MAPPED_ROWS, random), ringed))
    space = Spaces(examples, folds).named(settings.scale)[0].space
    points = training_points(space, examples.rows[mapped], folds[mapped])
    pca = PCA(min(2, *points.shape), random_state=0)
    with np.errstate(invalid="ignore"):  # identical points have no variance to share out
        flat = pca.fit_transform(points)
    x, y = flat[:, 0], flat[:, 1] if flat.shape[1] > 1 else random.random(len(flat))

    axes = chart(size=(5.2, 3.5))
    axes.set_axis_off()
    paints = [colors.get(label, GRAY) for label in examples.labels[mapped].tolist()]
    size = float(np.clip(6_000 / len(mapped), 8, 26))
    axes.scatter(x, y, s=size, c=paints, alpha=0.75, linewidths=0)
    is_ringed = np.isin(mapped, ringed)
    axes.scatter(x[is_ringed], y[is_ringed], s=80, facecolors="none", edgecolors="#1c2530", lw=0.9)
    kept = np.nan_to_num(pca.explained_variance_ratio_.sum(), nan=1)
    return {"chart": svg(axes), "rows": len(mapped), "kept": kept}
