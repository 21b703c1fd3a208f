"""The commands `train`, `evaluate` and `serve classifier`. Each imports only what it needs."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nearkin.classifier.options import ClassifierOptions, FitOptions, Store
from nearkin.cli.options import option_groups
from nearkin.cli.output import JsonFlag, print_json, print_table, remark, say
from nearkin.errors import quoted
from nearkin_classifier.api.open_inference.options import InferenceOptions
from nearkin_common.registry.own import folder_for
from nearkin_common.service import Service
from nearkin_common.serving import supervisor
from nearkin_common.serving.options import ServerOptions, option

if TYPE_CHECKING:
    from nearkin_classifier.evaluation.forecasts import TwoClasses
    from nearkin_classifier.evaluation.metrics import Evaluation
    from nearkin_classifier.evaluation.mislabels import Mislabels, Suspect

Data = Annotated[str, typer.Argument(help="A labelled table's file, or 'iris'.", metavar="DATA")]

_MATRIX_CLASSES = 12  # more do not fit a terminal
_LISTED, _SUSPECTS = 20, 10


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
    mislabelled: Annotated[
        Path | None,
        typer.Option(
            help="Write the rows whose labels look wrong, to correct and give to `examples add`.",
            metavar="FILE.csv",
        ),
    ] = None,
    options: FitOptions,
    as_json: JsonFlag = False,
) -> None:
    """Measure accuracy on held-out rows, and find the rows whose labels look wrong."""
    from nearkin_classifier.data.dataset import load
    from nearkin_classifier.evaluation import holdout
    from nearkin_classifier.evaluation.mislabels import find_mislabels
    from nearkin_common.outputs import check_output

    check_output(report, data, ".html", ".htm")
    check_output(mislabelled, data, ".csv")
    dataset = load(data, options)
    result, mislabels = holdout.evaluate(dataset, splits, seed, way=split), find_mislabels(dataset)
    if as_json:
        print_json(result.as_json() | mislabels.as_json())
    else:
        _print_evaluation(result, mislabels)
    if report:
        from nearkin_classifier.evaluation.report import write

        write(report, result, mislabels)
        remark(f"Wrote {report}")
    if mislabelled:
        mislabels.write(mislabelled)
        remark(f"Wrote {mislabelled}")
    if mislabelled and mislabels.suspects:
        label, file = quoted(dataset.examples.label_name), shlex.quote(str(mislabelled))
        remark(f"Correct its column {label}, and then run: nearkin examples add --file {file}")


def _print_evaluation(result: "Evaluation", mislabels: "Mislabels") -> None:
    from nearkin_classifier.evaluation import wording

    say("\n".join(wording.verdict(result)) + "\n")
    print_table(["measure", ">value", "meaning"], wording.measures(result))
    say(f"\n{wording.method(result)}")
    say(f"Settings for the whole table: {mislabels.model.settings}\n")
    if two := result.forecasts.two_classes:
        _print_thresholds(two)
        say()
    _print_classes(result)
    say()
    _print_suspects(mislabels.suspects)


def _print_suspects(suspects: "list[Suspect]") -> None:
    title = f"Likely mislabelled rows: {len(suspects):,}"
    if len(suspects) > _SUSPECTS:
        title += f". These are the first {_SUSPECTS}; --mislabelled FILE.csv writes all"
    rows = [
        [s.id, s.row, s.label, s.suggested, f"{s.probability:.0%}"] for s in suspects[:_SUSPECTS]
    ]
    if rows:
        print_table(["id", ">row", "label", "suggested", ">probability"], rows, title)
    else:
        say(title)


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
    from nearkin_classifier.evaluation.wording import CLASS_MEASURES

    largest = sorted(result.classes, key=lambda figures: -figures.rows)[:_LISTED]
    print_table(
        ["class", ">rows", ">precision", ">recall", ">F1"],
        [
            [name, f"{rows:,}", *("-" if share is None else f"{share:.1%}" for share in shares)]
            for name, rows, _, *shares in (result.classes if len(largest) < _LISTED else largest)
        ],
        f"The {_LISTED} largest classes. " * (len(result.classes) > _LISTED) + CLASS_MEASURES,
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
