"""`nearkin demo`. The tour only reads, so it leaves no ratings behind."""

import os
import shlex

import typer

from nearkin import extras
from nearkin.classifier.client import Classifier
from nearkin.cli.classify import print_classification
from nearkin.cli.lookups import print_similar
from nearkin.cli.output import printable, say
from nearkin.cli.recommend import print_recommendations
from nearkin.cli.status import describe
from nearkin.cli.up import Child, Ratings, Table
from nearkin.recommender.client import Recommender
from nearkin.recommender.results import FoundItem

_FLOWER = ["6.0", "2.8", "4.8", "1.6"]  # near the border between two species
_FILM = "The Godfather"
_USER = "9"


def demo(table: Table = "iris", ratings: Ratings = "movielens") -> None:
    """Start both servers on free ports, show a tour through the client, and stop them."""
    extras.require("grpc_health", "server")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name == "NEARKIN_HOME" or not name.startswith("NEARKIN_")
    } | {"NEARKIN_LISTEN": "127.0.0.1:0", "NEARKIN_LOG_LEVEL": "warning"}
    with (
        Child("classifier", ["serve", "classifier", table], environment) as first,
        Child("recommender", ["serve", "recommender", ratings], environment) as second,
    ):
        addresses = first.wait_until_serving(), second.wait_until_serving()
        with Classifier(addresses[0], token="", tls=False) as classifier:
            _tour_classifier(classifier, addresses[0])
        with Recommender(addresses[1], token="", tls=False) as recommender:
            _tour_recommender(recommender, addresses[1])
    say("\nTo type such commands yourself, start both servers with: nearkin up")


def _tour_classifier(classifier: Classifier, address: str) -> None:
    info = classifier.info()
    say(f"\nThe classifier, over gRPC at {address}: {describe(info)}")
    typical = [f.categories[0] if f.is_text else f"{f.median:g}" for f in info.features]
    row = _FLOWER if info.model.source == "iris" else typical
    _prompt("classify", *row, "--explain")
    print_classification(classifier.classify(row, explain=True))


def _tour_recommender(recommender: Recommender, address: str) -> None:
    info = recommender.info()
    say(f"\nThe recommender, over gRPC at {address}: {describe(info)}")
    item, typed = _famous_item(recommender)
    _prompt("similar", typed, "-n", "5")
    print_similar(item, recommender.similar(item.id, 5))

    users, predict = recommender.users(), info.feedback == "ratings"
    user = _USER if _USER in users else users[0]
    _prompt("recommend", user, "-n", "5", *["--predict"] * predict)
    print_recommendations(recommender.recommend(user, 5, predict=predict))

    _prompt("recommend", "--liked", typed, "-n", "5", "--explain")
    print_recommendations(recommender.recommend(n=5, history=[item.id], explain=True))


def _famous_item(recommender: Recommender) -> tuple[FoundItem, str]:
    """A well-known film, or else the most popular item; and what to type for it."""
    titled = [item for item in recommender.search(_FILM) if item.match == "title"]
    if len(titled) == 1:
        return titled[0], _FILM
    popular = recommender.recommend(n=1).items[0].id
    return recommender.search(popular)[0], popular


def _prompt(*words: str) -> None:
    typer.secho(printable(f"\n$ nearkin {shlex.join(words)}"), fg="cyan")
