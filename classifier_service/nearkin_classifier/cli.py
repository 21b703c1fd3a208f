"""The commands `train`, `evaluate` and `serve classifier`. Each imports only what it needs."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nearkin.classifier.options import ClassifierOptions, FitOptions, Store
from nearkin.cli.options import option_groups
from nearkin.cli.output import JsonFlag, print_json, print_table, remark, say
from nearkin_classifier.api.open_inference.options import InferenceOptions
from nearkin_common.registry.own import folder_for
from nearkin_common.service import Service
from nearkin_common.serving import supervisor
from nearkin_common.serving.options import ServerOptions, option

if TYPE_CHECKING:
    from nearkin_classifier.evaluation.forecasts import TwoClasses
    from nearkin_classifier.evaluation.metrics import Evaluation

Data = Annotated[str, typer.Argument(help="A labelled table's file, or 'iris'.", metavar="DATA")]

_MATRIX_CLASSES = 12  # more do not fit a terminal
_LISTED = 20


@option_groups
def train(
    data: Data = "iris",
    *,
    out: Annotated[Path, typer.Option(help="The model folder to write.", metavar="DIR")],
    options: ClassifierOptions,
    as_json: JsonFlag = False,
) -> None:
    """Fit a classifier to a labelled table, with the settings that suit it best."""
    from nearkin_classifier import training
    from nearkin_classifier.model import Settings

    version = training.train(data, out, options)
    parameters, figures = version.manifest["parameters"], version.manifest["evaluation"]
    details = version.manifest["details"]
    features = [feature["name"] for feature in details["features"]]
    if as_json:
        table = {name: details[name] for name in ("label", "rows", "classes")}
        result = {"folder": out, "version": version.name, **table, "features": features}
        print_json(result | {"parameters": parameters, "evaluation": figures})
        return
    say(
        f"Trained {version.name} in {out}: {details['rows']:,} rows, {len(features):,} "
        f"feature{'s' * (len(features) > 1)}, {details['classes']:,} classes of {details['label']}"
    )
    say(f"Settings: {Settings.load(parameters)}")
    if figures:
        say(
            f"Held-out accuracy: {figures['accuracy']:.1%}, against {figures['baseline']:.1%} "
            "for always answering the most frequent class"
        )
    if "random_accuracy" in figures:
        say(f"That is on the latest rows. A random split gives {figures['random_accuracy']:.1%}.")
    if "later_accuracy" in figures:
        say(f"On the latest rows, after training on earlier ones: {figures['later_accuracy']:.1%}")
    remark(f"Serve it with: nearkin serve classifier {shlex.quote(str(out))}")


@option_groups
def evaluate(
    data: Data = "iris",
    *,
    splits: Annotated[
        int | None,
        typer.Option(
            min=1, max=10_000, help="How many splits.", show_default="fewer for a larger table"
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the splits.")] = 0,
    split: Annotated[
        Literal["auto", "random", "time"],
        typer.Option(help="How to hold rows out. auto is both, where a date is a feature."),
    ] = "auto",
    report: Annotated[
        Path | None, typer.Option(help="Also write a page with charts.", metavar="FILE.html")
    ] = None,
    options: FitOptions,
    as_json: JsonFlag = False,
) -> None:
    """Measure accuracy on held-out rows, over splits that each train on 66%."""
    from nearkin_classifier.data.dataset import load
    from nearkin_classifier.evaluation import holdout

    if report:
        from nearkin_classifier.evaluation.report import write
        from nearkin_common.reports import check_report_path

        check_report_path(report)
    dataset = load(data, options)
    result = holdout.evaluate(dataset, splits, seed, way=split)
    if as_json:
        print_json(result.as_json())
    else:
        _print_evaluation(result)
    if report:
        write(report, result)
        remark(f"Wrote {report}")


def _print_evaluation(result: "Evaluation") -> None:
    settings, times = result.settings[0]
    splits, forecasts = len(result.splits), result.forecasts
    say(f"Accuracy  {_accuracy(result)}")
    if result.alternative:
        say(f"          {_accuracy(result.alternative)}")
    say(f"Baseline  {result.baseline:.1%}, always answering the most frequent class")
    if two := forecasts.two_classes:
        say(
            f"AUC       {two.auc:.3f}; average precision {two.average_precision:.3f} for "
            f"{two.positive}, which is {two.share:.1%} of the tested rows"
        )
    say(f"Brier     {forecasts.brier:.3f}; calibration error {forecasts.calibration_error:.1%}")
    say(
        f"Coverage  {forecasts.coverage:.1%} for --coverage 0.95, with "
        f"{forecasts.plausible_labels:.2f} plausible labels a row"
    )
    say(f"Settings  {settings}" + (f" (chosen in {times} of {splits} splits)" * (times < splits)))
    say()
    if two:
        _print_thresholds(two)
        say()
    _print_classes(result)


def _accuracy(result: "Evaluation") -> str:
    splits, (low, high) = len(result.splits), result.interval
    how = f"± {result.spread:.1%} over {splits:,} splits" if splits > 1 else "in one split"
    if cut := result.cut:
        how = f"on rows with {cut.feature} from {cut.start} on, trained on earlier ones"
    return f"{result.accuracy:.1%} {how} (95% interval {low:.1%} to {high:.1%})"


def _print_thresholds(two: "TwoClasses") -> None:
    print_table(
        [">probability", ">of all rows", ">precision", ">recall"],
        [
            [f"{least:.0%}", *("-" if share is None else f"{share:.1%}" for share in shares)]
            for least, *shares in two.thresholds
        ],
        f"Taking a row for {two.positive} from this probability on",
    )


def _print_classes(result: "Evaluation") -> None:
    largest = sorted(result.classes, key=lambda figures: -figures.rows)[:_LISTED]
    print_table(
        ["class", ">rows", ">precision", ">recall", ">F1"],
        [
            [name, f"{rows:,}", *("-" if share is None else f"{share:.1%}" for share in shares)]
            for name, rows, _, *shares in (result.classes if len(largest) < _LISTED else largest)
        ],
        f"The {_LISTED} largest classes" if len(result.classes) > _LISTED else "",
    )
    say()
    names = result.examples.classes
    if len(names) > _MATRIX_CLASSES:
        rows = [[truth, answer, f"{count:,}"] for truth, answer, count in result.mistakes()]
        print_table(["label", "answer", ">times"], rows[:_LISTED], "The most frequent mistakes")
        return
    print_table(
        ["label", *(f">{name}" for name in names)],
        [
            [name, *(f"{result.confusion[truth, answer]:,}" for answer in range(len(names)))]
            for truth, name in enumerate(names)
        ],
        "Confusion matrix: each label's answers, over all splits",
    )


Model = Annotated[
    str,
    typer.Argument(
        metavar="[DIR|DATA]", help="A model folder, or a table to train on.", envvar="NEARKIN_TABLE"
    ),
]
HideRows = Annotated[bool, option("hide-rows", "Reveal no training rows: refuse to explain.")]


@option_groups
def serve(
    model: Model = "iris",
    *,
    hide_rows: HideRows = False,
    store: Store = None,
    inference: InferenceOptions,
    server: ServerOptions,
    options: FitOptions,
) -> None:
    """Serve a classifier over gRPC: Nearkin's own API, and the Open Inference Protocol."""

    def create() -> Service:
        from nearkin_classifier.api.open_inference.service import InferenceService
        from nearkin_classifier.release import trainer

        folder = folder_for(trainer, model, options, store=store)
        return InferenceService(folder.path, inference, hide_rows=hide_rows, store=store)

    supervisor.serve("classifier", create, server, say)
