"""The time of each kind of request in the servicer, with its reply built and serialised.

Arguments name the sets: small, 1M, 10M or 32M. "real" is 1M with real-valued ratings.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import synthetic
from benchmarks.harness import best_time, duration, print_table, real_data
from nearkin.v1 import recommender_pb2 as pb
from tests.recommender.helpers import Served
from tests.training import train_recommender


def data_set(name):
    if name == "small":
        return real_data("ml-latest-small") or "movielens"
    if name != "real":
        return synthetic.ratings_file(name)
    table = pd.read_csv(synthetic.ratings_file("1M"))
    return table.assign(rating=table.rating + np.random.default_rng(0).random(len(table)))


def requests(model):
    """For each kind of work, the servicer's method and some requests."""
    random = np.random.default_rng(0)
    users = random.choice(model.users.ids, 100).tolist()
    heaviest = [model.users.ids[model.users.lengths.argmax()]]
    by_length = model.users.lengths.argsort()
    median = [model.users.ids[user] for user in by_length[len(by_length) // 2 - 10 :][:20]]
    items = random.choice(model.catalog.ids[:3000], 1000, replace=False).tolist()
    rare_genres = model.catalog.attributes.genres.most_frequent()[-3:]
    titles = [title for title in model.catalog.titles[:3000:100] if title]

    def top(users, history=(), **options):
        history = [{"item_id": item} for item in history]
        return "recommend", [
            pb.RecommendRequest(user_id=user, history=history, options=options) for user in users
        ]

    def search(queries):
        return "search_items", [pb.SearchItemsRequest(query=query) for query in queries]

    def predict(users, count):
        return "predict", [pb.PredictRequest(user_id=u, item_ids=items[:count]) for u in users]

    batch = pb.RecommendBatchRequest(user_ids=random.choice(model.users.ids, 1000))
    similar = [pb.ListSimilarItemsRequest(item_id=item) for item in items[:100]]
    return {
        "top 10": top(users),
        "top 10, scored, median user": top(median, at={"seconds": 0}),
        "top 10, after a new rating": top(users, items[:1]),
        "the same, heaviest user": top(heaviest, items[:1]),
        "top 10, visitor with 3 likes": top([""] * 20, items[:3]),
        "top 10, unknown user": top(["?"] * 20),
        "top 1,000": top(users, n=1000),
        "top 10 without 1,000 items": top(users, exclude=items),
        "top 10 of rare genres": top(users if rare_genres else [], genres=rare_genres),
        "top 10, diversity 0.5": top(users, diversity=0.5),
        "top 10, explained": top(users, explain=True),
        "top 10, explained, heaviest user": top(heaviest, explain=True),
        "top 10 for 1,000 users": ("recommend_batch", [batch]),
        "predict 10": predict(users, 10),
        "predict 1,000, heaviest user": predict(heaviest, 1000),
        "similar items": ("list_similar_items", similar),
        "1,000 ratings": ("list_ratings", [pb.ListRatingsRequest(user_id=heaviest[0])]),
        "search by title": search(titles),
        "search with a typing error": search(title[1:] for title in titles),
    }


def timings(name):
    with tempfile.TemporaryDirectory() as folder:
        version = train_recommender(data_set(name), Path(folder))
        start = time.perf_counter()
        servicer = Served(version)
        found = {"loading the model": duration(time.perf_counter() - start)}
        for work, (method, asked) in requests(servicer.model).items():

            def answer(call=getattr(servicer, method), asked=asked):  # noqa: B008
                return [call(request).SerializeToString() for request in asked]

            found[work] = duration(best_time(answer)[0] / len(asked)) if asked else ""
    return found


if __name__ == "__main__":
    names = sys.argv[1:] or ["small", "real", "10M"]
    columns = [timings(name) for name in names]
    print_table(["request", *names], [[work, *(c[work] for c in columns)] for work in columns[0]])
