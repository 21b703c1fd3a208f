"""Reads the models of earlier releases as if they had today's format. Their files stay as is."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from nearkin.recommender.attributes import GENRES
from nearkin_common.arrays import Longs, starts_of
from nearkin_common.ids import plain_id
from nearkin_common.registry import Contents, Part
from nearkin_recommender.data.aggregation import Aggregation
from nearkin_recommender.data.catalog import LISTED, MENTIONED, Catalog, Item
from nearkin_recommender.data.events import ROW, Events
from nearkin_recommender.data.scale import Scale
from nearkin_recommender.data.training_set import Habits
from nearkin_recommender.data.users import Users
from nearkin_recommender.data.vocabulary import Vocabulary
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.live.changes import Included
from nearkin_recommender.scorers.base import Settings


def upgraded(contents: Contents) -> Contents:
    return _from_format_1(contents) if contents.format == 1 else contents


def _from_format_1(old: Contents) -> Contents:
    """Format 1 kept all the scorers in one part, the "ranker"."""
    arrays, numbers, ranker = old.arrays, old.details["numbers"], old.part("ranker")

    times = arrays["histories-times"]
    settings = {name: value for name, value in old.parameters.items() if name != "method"}
    if settings["neighbors"] == "all":
        settings["neighbors"] = None

    def table(name: str, stored_as: str = "table") -> dict[str, Any]:
        return CSR.load(ranker, name).stored(stored_as)

    def members(part: str, *names: str) -> dict[str, Any]:
        return {name: arrays[f"{part}-{name}"] for name in names}

    parts: dict[str, Mapping[str, Any]] = {
        "scale": {"disliked": Scale.disliked, **old.details["scale"]},
        "settings": asdict(Settings(**settings)),
        "habits": Habits()._asdict(),
        "networks": {"placements": ()},
        "aggregation": Aggregation(old.details["scale"]["feedback"], int(times.min())).stored(),
        "catalog": _catalog(old).stored(),
        "users": _users(old).stored(),
        "log": Included().stored(),  # so the whole log is laid over it, which is safe to repeat
        "popularity": {
            "scores": ranker["popularity"],
            "boost": ranker["boost"],
            "share": numbers["ranker-popular_share"],
            "since": numbers["ranker-lately"],
        },
        "similar": CSR.load(Part(arrays), "similar").stored("table"),
        "top-n": members("matrix", "items", "scores", "personal"),
    }
    shares = numbers["ranker-visit_share"], numbers["ranker-return_share"]
    if numbers["ranker-blended"]:
        parts["ease"] = table("taste") | {"shares": (1 - shares[0], 1 - shares[1])}
        if any(shares):
            parts["sequential"] = table("sequence") | {"shares": shares}
    elif len(ranker["relay-starts"]) > 1:
        parts["item-knn"] = table("relay") | table("taste", "raters") | {"factored": True}
    else:
        parts["item-knn"] = table("taste") | {"factored": False}
    if "predictor-pairs" in arrays:
        parts["rating"] = members("predictor", "bias", "counts", "pairs") | {
            "log-popularity": arrays["predictor-fame"],
            "agreement": numbers["predictor-agreement"],
        }
    return Contents.of_parts(old.source, old.parameters, old.evaluation, parts)


def _catalog(old: Contents) -> Catalog:
    """An item with a title and no ratings can only have come from an items file."""
    ids, titles, genres = (old.texts[f"item-{name}"] for name in ("ids", "titles", "genres"))
    ids = _respelled(ids, old.arrays["item-counts"])
    counts, parsed = old.arrays["item-counts"], {text: json.loads(text) for text in set(genres)}
    rows = {text: {GENRES: tuple(names)} if names else {} for text, names in parsed.items()}
    items = {
        item_id: Item(title, rows[text], LISTED if title and not count else MENTIONED)
        for item_id, title, text, count in zip(ids, titles, genres, counts.tolist(), strict=True)
    }
    return replace(Catalog.of(ids, items, counts), scores_unrated=False)


def _users(old: Contents) -> Users:
    """Where two spellings of an id were two users, one gets the events of both."""
    starts, *columns = (
        old.arrays[f"histories-{n}"] for n in ("starts", "items", "values", "times")
    )
    size, lengths = starts[-1], np.diff(starts)
    columns += [np.full(size, ROW, np.uint8), np.zeros(size, np.int32)]
    events = Events.of(starts, *columns)
    ids = Vocabulary(_respelled(old.texts["user-ids"], lengths))
    owners = ids.encode(map(plain_id, ids))
    if (owners != np.arange(len(ids))).any():
        users = owners[events.users]
        order, lengths = np.lexsort((events.times, users)), np.bincount(users, minlength=len(ids))
        events = Events.of(starts_of(lengths), *(column[order] for column in events[1:]))
    return Users(ids, events, lengths, [])


def _respelled(ids: Sequence[str], counts: Longs) -> list[str]:
    """Format 1 kept ids such as 17850.0. Of several spellings, the most used gets the plain one."""
    result = [*ids]
    numbers = {text: number for number, text in enumerate(ids)}
    for number, text in enumerate(ids):
        if (plain := plain_id(text)) == text:
            continue
        other = numbers.get(plain)
        if other is None or counts[number] > counts[other]:
            result[number], numbers[plain] = plain, number
            if other is not None:
                result[other] = text
    return result
