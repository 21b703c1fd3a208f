"""`nearkin train`, `evaluate` and `serve recommender`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from nearkin.cli.options import option_groups
from nearkin.cli.output import JsonFlag, print_json, print_table, remark, say
from nearkin.recommender.options import FitOptions, RecommenderOptions
from nearkin_common.registry.own import folder_for
from nearkin_common.service import Service
from nearkin_common.serving import supervisor
from nearkin_common.serving.options import ServerOptions, option

Data = Annotated[
    str, typer.Argument(help="A file of ratings, a folder or archive, or a data set's name.")
]


@option_groups
def train(
    data: Data = "movielens",
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to add a version to.")],
    options: RecommenderOptions,
    as_json: JsonFlag = False,
) -> None:
    """Train a recommender on ratings, counts or clicks."""
    from nearkin_recommender.training import train as training

    version = training.train(data, out, options)
    manifest = version.manifest
    if as_json:
        facts = {name: manifest[name] for name in ("source", "parameters", "evaluation")}
        print_json({"folder": out, "version": version.name, **facts})
        return
    figures = [(name, f"{value:.3f}") for name, value in manifest["evaluation"].items()]
    title = f"Trained {version.name} on {manifest['source']} into {out}"
    print_table(["setting", ">value"], [*manifest["parameters"].items(), *figures], title)
    if figures:
        say("The validation figures chose the settings; `nearkin evaluate` gives unbiased ones.")


@option_groups
def evaluate(
    data: Data = "movielens",
    *,
    split: Annotated[
        Literal["auto", "calendar", "same-visit", "returning", "next-item", "all"],
        typer.Option(help="How to hold data out. auto is the calendar, if that has enough users."),
    ] = "auto",
    options: FitOptions,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with plots.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure a recommender on held-out ratings, beside popularity and the textbook method."""
    from nearkin_common.outputs import check_output
    from nearkin_recommender.data.readers.survey import read_dataset
    from nearkin_recommender.evaluation import summary
    from nearkin_recommender.evaluation.report import notes, tables, verdict, write

    check_output(report, data, ".html", ".htm")
    evaluation = summary.evaluate(read_dataset(data, options), options, split)
    if as_json:
        print_json(asdict(evaluation))
    else:
        say("\n".join(verdict(evaluation)) + "\n")
        for title, meaning, (first, *columns), rows in tables(evaluation):
            print_table([first, *(f">{name}" for name in columns)], rows, f"{title}. {meaning}")
            say()
        for note in notes(evaluation):
            say(note)
    if report:
        write(evaluation, report)
        remark(f"Wrote {report}")


Model = Annotated[
    str,
    typer.Argument(
        metavar="[DIR|DATA]",
        help="A model folder, or ratings to train on.",
        envvar="NEARKIN_RATINGS",
    ),
]
StoreUrl = Annotated[
    str | None,
    option("store", "The database of live ratings. Default: a file in the model folder.", "URL"),
]


@option_groups
def serve(
    model: Model = "movielens",
    *,
    store: StoreUrl = None,
    server: ServerOptions,
    options: FitOptions,
) -> None:
    """Serve recommendations over gRPC, and take live ratings."""

    def create() -> Service:
        from nearkin_recommender.api.service import RecommenderService  # keeps --help quick
        from nearkin_recommender.release import trainer

        return RecommenderService(
            folder_for(trainer, model, options, store=store).path, store=store
        )

    supervisor.serve("recommender", create, server, say)
