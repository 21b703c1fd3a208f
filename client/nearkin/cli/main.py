"""Finds the command that was typed, and imports only that one."""

import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import typer

from nearkin import extras
from nearkin.cli.output import remark
from nearkin.errors import NearkinError
from nearkin.progress import notes


class Command(NamedTuple):
    words: str
    function: str  # as MODULE:NAME
    summary: str
    extra: str = "server"  # what to install where the module cannot be imported


# fmt: off
SECTIONS = {
    "Run": [
        Command("demo", "nearkin.cli.demo:demo", "Take a tour of both services."),
        Command("up", "nearkin.cli.up:up", "Run both services until Ctrl-C."),
        Command("serve", "", "Run one service."),
        Command("serve classifier", "nearkin_classifier.cli:serve", "Label rows."),
        Command("serve recommender", "nearkin_recommender.cli.models:serve", "Recommend items."),
        Command("gateway", "nearkin.cli.gateway:gateway", "Offer HTTP and a page.", "gateway"),
        Command("status", "nearkin.cli.status:status", "Show what the servers are serving."),
    ],
    "Ask": [
        Command("classify", "nearkin.cli.classify:classify", "Label a row, or a file of rows."),
        Command("recommend", "nearkin.cli.recommend:recommend", "Recommend items."),
        Command("similar", "nearkin.cli.lookups:similar", "List the items most like one."),
        Command("predict", "nearkin.cli.lookups:predict", "Predict a user's ratings."),
        Command("history", "nearkin.cli.lookups:history", "List a user's ratings."),
        Command("search", "nearkin.cli.lookups:search", "Find items by title."),
    ],
    "Live ratings": [
        Command("record", "nearkin.cli.record:record", "Record a file of events."),
        Command("rate", "nearkin.cli.writes:rate", "Set a user's rating of an item."),
        Command("unrate", "nearkin.cli.writes:unrate", "Take a rating back."),
        Command("forget", "nearkin.cli.writes:forget", "Remove a user."),
        Command("hide", "nearkin.cli.writes:hide", "Keep items out of recommendations."),
        Command("show", "nearkin.cli.writes:show", "Show hidden items again."),
    ],
    "Live examples": [
        Command("examples", "", "Add, correct, remove or list a classifier's examples."),
        Command("examples add", "nearkin.cli.examples:add", "Add or correct those of a file."),
        Command("examples remove", "nearkin.cli.examples:remove", "Remove some, by their ids."),
        Command("examples list", "nearkin.cli.examples:list_examples", "List those that vote."),
    ],
    "Stores": [
        Command("purge", "nearkin_common.cli.store:purge", "Erase what was forgotten or removed."),
        Command("backup", "nearkin_common.cli.store:backup", "Copy a model and its live changes."),
        Command("store", "", "Export the live changes, or change their database."),
        Command("store export", "nearkin_common.cli.store:export", "Write them as a table."),
        Command("store move", "nearkin_common.cli.store:move", "Copy them to another."),
        Command("store adopt", "nearkin_common.cli.store:adopt", "Take a database as it is."),
    ],
    "Catalog": [
        Command("items", "", "Add, change, show or delete items."),
        Command("items put", "nearkin.cli.catalog:put", "Add or change the items of a file."),
        Command("items get", "nearkin.cli.catalog:get", "Show their titles and attributes."),
        Command("items delete", "nearkin.cli.catalog:delete", "Take them out of the catalog."),
    ],
    "Models": [
        Command("train", "", "Fit a model into a model folder."),
        Command("train classifier", "nearkin_classifier.cli:train", "On a labelled table."),
        Command("train recommender", "nearkin_recommender.cli.models:train", "On ratings."),
        Command("evaluate", "", "Measure a model on held-out data."),
        Command("evaluate classifier", "nearkin_classifier.cli:evaluate", "On a table."),
        Command("evaluate recommender", "nearkin_recommender.cli.models:evaluate", "On ratings."),
        Command("retrain", "nearkin_common.cli.models:retrain", "Train again, once or on a timer."),
        Command("versions", "nearkin_common.cli.models:versions", "List a model's versions."),
        Command("promote", "nearkin_common.cli.models:promote", "Serve a held-back version."),
        Command("rollback", "nearkin_common.cli.models:rollback", "Go back to a version."),
    ],
}
# fmt: on

_TAKE_NEGATIVE_NUMBERS = {"classify", "rate"}


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # or gRPC prints each failed TLS handshake
    gc.set_threshold(50_000)  # at the usual 700, collections take a tenth of the time of importing
    if isinstance(sys.stdout, io.TextIOWrapper):  # titles must not fail in a bare locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.showwarning = lambda message, *where: remark(f"warning: {message}")
    _print_notes()
    try:
        _build_app(sys.argv[1:])(prog_name="nearkin")
    except (NearkinError, OSError) as error:
        remark(f"error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def _print_notes() -> None:
    class Remarks(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            remark(record.getMessage())

    notes.addHandler(Remarks())
    notes.setLevel(logging.INFO)
    notes.propagate = False


def _build_app(arguments: Sequence[str]) -> typer.Typer:
    """An app that imports the typed command. The others are placeholders, for --help."""
    app = typer.Typer(
        callback=_nearkin,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, tokens among them
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    groups = {"": app}
    for section, commands in SECTIONS.items():
        for words, function, summary, extra in commands:
            parent, _, name = words.rpartition(" ")
            panel = None if parent else section
            if not function:
                groups[name] = typer.Typer(help=summary, no_args_is_help=True)
                app.add_typer(groups[name], name=name, rich_help_panel=panel)
            elif words.split() == list(arguments[: len(words.split())]):
                module, _, attribute = function.partition(":")
                settings = {"ignore_unknown_options": name in _TAKE_NEGATIVE_NUMBERS}
                command = extras.needing(extra)(getattr(extras.require(module, extra), attribute))
                groups[parent].command(name, context_settings=settings)(command)
            else:
                groups[parent].command(name, help=summary, rich_help_panel=panel)(_unreachable)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nearkin {version('nearkin')}")
        raise typer.Exit


def _nearkin(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Nearest-neighbour services: a classifier and a recommender that explain their answers."""


def _unreachable() -> None:
    raise typer.BadParameter("the command must come first")
