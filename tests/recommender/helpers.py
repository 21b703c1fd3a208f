"""Small data sets, and the questions that tests ask of a servicer."""

import logging.handlers
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd

from nearkin.progress import notes
from nearkin.recommender.options import FitOptions
from nearkin.v1 import recommender_pb2 as pb
from nearkin_recommender.api.servicer import RecommenderServicer
from nearkin_recommender.data.events import LIVE, Events
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.readers.survey import read_dataset
from nearkin_recommender.live.state import LiveState
from nearkin_recommender.model import Model

START = 1_500_000_000
WEEK = 7 * 86_400
GENRES = ["Drama", "Comedy", "Horror"]


def frame(text, columns=("user", "item", "rating", "timestamp")):
    """A table of rows like "u,A,5", with spaces between them."""
    rows = [row.split(",") for row in text.split()]
    return pd.DataFrame(rows, columns=list(columns[: len(rows[0])]))


def random_frame(seed=0, users=60, items=90, most=40):
    """Ratings in visits, by users of three tastes, of items with titles and genres."""
    random = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        odds = (1 + 4 * (np.arange(items) % 3 == user % 3)) / np.arange(5, items + 5)
        rated = random.choice(items, random.integers(3, most), replace=False, p=odds / odds.sum())
        pauses = random.choice([0, 40, 200_000], len(rated), p=[0.2, 0.7, 0.1])
        times = START + random.integers(3_000_000) + np.cumsum(pauses)
        for item, time in zip(rated, times, strict=True):
            stars = np.clip(random.normal(3 + (item % 3 == user % 3), 1), 0.5, 5)
            film = f"Film {item} ({1950 + item})", GENRES[item % 3]
            rows.append((f"u{user}", str(item), round(2 * stars) / 2, time, *film))
    return pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp", "title", "genres"])


def series_frame(users=600, items=400):
    """Ratings by users who follow each week's hits, and go on with the series that they like."""
    random, rows = np.random.default_rng(0), []
    for user in range(users):
        time, item, rated = START + random.integers(40 * WEEK), random.integers(items), {}
        for _ in range(random.integers(8, 25)):
            rated.setdefault(item, (random.choice([1, 2, 4, 5], p=[0.1, 0.1, 0.4, 0.4]), time))
            time += random.choice([60, WEEK], p=[0.8, 0.2])
            hit = (time // WEEK * 37 + 11 * random.integers(4)) % items
            sequel = item // 8 * 8 + random.integers(8)
            follows = rated[item][0] > 3 and random.random() < 0.5
            item = sequel if follows else random.choice([hit, random.integers(items)], p=[0.7, 0.3])
        rows += [(f"u{user}", str(i), *both, f"Saga{i // 8} part {i}") for i, both in rated.items()]
    return pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp", "title"])


def orders_frame(customers=400, items=120):
    """Order lines. Customers buy their own staples again, and an even item with the next one."""
    random, rows = np.random.default_rng(0), []
    for customer in range(customers):
        staples = random.choice(items, 3, replace=False)
        for order in range(random.integers(2, 9)):
            time, pair = START + random.integers(30 * WEEK), 2 * random.integers(items // 2)
            for item in {*staples[random.random(3) < 0.6].tolist(), pair, pair + 1}:
                rows.append((f"c{customer}", f"p{item}", 1, time, f"{customer}-{order}"))
    return pd.DataFrame(rows, columns=["customer_id", "product_id", "quantity", "time", "order_id"])


def dataset(table):
    return read_dataset(table, FitOptions())


def flat(dataset):
    """A data set as plain lists. A row is a user, an item, a value and, if it has times, a time."""
    histories, catalog = Histories.stacked(dataset.blocks.collect()), dataset.catalog
    users = [dataset.user_ids[user] for user in histories.users]
    items = [catalog.ids[item] for item in histories.items]
    times = [histories.times.tolist()] * dataset.timed
    return SimpleNamespace(
        source=dataset.description.source,
        feedback=dataset.description.aggregation.feedback,
        rows=list(zip(users, items, histories.values.tolist(), *times, strict=True)),
        user_ids=list(dict.fromkeys(users)),
        item_ids=catalog.ids,
        titles=catalog.titles,
        genres=[list(genres) for genres in catalog.genres],
    )


def events_of(dataset):
    """Each event of a data set as a user, an item, a type, a value, a time and an order."""
    events = Events.stacked(dataset.events.collect())
    item_ids = [*dataset.catalog.ids, *dataset.other_item_ids]
    types = [*dataset.description.aggregation.weights]
    rows = zip(events.users, *(column.tolist() for column in events[1:]), strict=True)
    return [
        (dataset.user_ids[user], item_ids[item], types[kind % LIVE], value, time, order)
        for user, item, value, time, kind, order in rows
    ]


@contextmanager
def noted():
    """Gives a list, which at the end holds the notes that were made within the block."""
    handler, texts = logging.handlers.BufferingHandler(1000), []
    notes.addHandler(handler)
    notes.setLevel("INFO")
    try:
        yield texts
    finally:
        notes.removeHandler(handler)
    texts += [record.getMessage() for record in handler.buffer]


def load_ratings(data, options=FitOptions(), *live):  # noqa: B008
    with noted() as texts:
        return flat(read_dataset(data, options, *live)), texts


class Served(RecommenderServicer):
    """A version's servicer, which takes live changes with no store."""

    def __init__(self, version):
        self.model = Model.load(version.load())
        self.state = LiveState(self.model)
        no_ids = SimpleNamespace(  # so that equal lists are equal replies
            note_list=lambda *_: "", note_lists=lambda _, lists, __: [""] * len(lists)
        )
        super().__init__(version, self.model, self.state, no_ids)


def recommend(servicer, user="", history=(), at=None, viewing="", cart=(), **options):
    """`history` is item ids that were liked, or a mapping of item id to rating."""
    ratings = history if isinstance(history, dict) else dict.fromkeys(history)
    entries = [pb.HistoryEntry(item_id=item, rating=rating) for item, rating in ratings.items()]
    if at is not None:
        options["at"] = {"seconds": at}
    return servicer.recommend(
        pb.RecommendRequest(
            user_id=user, history=entries, viewing=viewing, cart=cart, options=options
        )
    )


def ids(reply):
    return [item.id for item in reply.items]


def scores(reply):
    return [item.score for item in reply.items]


def similar(servicer, item, n=10):
    return servicer.list_similar_items(pb.ListSimilarItemsRequest(item_id=item, n=n))


def predict(servicer, user, items, **fields):
    return servicer.predict(pb.PredictRequest(user_id=user, item_ids=items, **fields))


def ratings_of(servicer, user):
    reply = servicer.list_ratings(pb.ListRatingsRequest(user_id=user))
    return {rated.id: rated.rating for rated in reply.ratings}
