"""Every feature from the caller's side: the command, the blocking client and the asyncio client.

Arguments name the sizes. "small" is Iris and the packaged MovieLens. "large" is a seeded table of
200,000 rows, with text columns, duplicates and 50 classes, and the seeded set of 1M ratings.
"""

import asyncio
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

from benchmarks import synthetic
from benchmarks.harness import best_time, duration, print_table
from nearkin import AsyncClassifier, AsyncRecommender, Classifier, Recommender
from nearkin_common.registry import ModelFolder
from tests.servers import eventually, nearkin, serve

BATCH = 100_000


def mixed_table(count):
    random = np.random.default_rng(0)
    labels = random.integers(50, size=count)
    table = pd.DataFrame(random.normal(size=(50, 6))[labels] * 2 + random.normal(size=(count, 6)))
    table = table.round(1).add_prefix("x")
    table["colour"] = np.array(["red", "green", "blue"])[(labels + (table.x0 > 1)) % 3]
    table["town"] = np.char.add("town ", random.integers(30, size=count).astype(str))
    table["label"] = np.char.add("class ", labels.astype(str))
    return table.iloc[random.integers(count, size=count)]


def titled_ratings(folder):
    """The 1M set in a folder, beside made-up titles and genres."""
    folder.mkdir()
    ratings = shutil.copy(synthetic.ratings_file("1M"), folder / "ratings.csv")
    items, random = pd.read_csv(ratings).iloc[:, 1].unique(), np.random.default_rng(0)
    words = ["".join(random.choice([*"aeioubdklmnrst"], 6)) for _ in range(2_000)]
    titles = [" ".join(random.choice(words, 3)) for _ in items]
    genres = [f"genre {number}" for number in random.geometric(0.3, len(items))]
    table = pd.DataFrame({"item": items, "title": titles, "genres": genres})
    table.to_csv(folder / "items.csv", index=False)
    return folder


def classifier_work(table, scratch):
    """For each feature, the command's arguments and what a client does."""
    rows = table.drop(columns="label").sample(BATCH, replace=True, random_state=0)
    rows.to_csv(scratch / "rows.csv", index=False)
    row = rows.iloc[0].to_dict()
    pairs = [f"{name}={value}" for name, value in row.items()]
    return {
        "classify": (["classify", *pairs], lambda c: c.classify(row)),
        "classify, explained": (
            ["classify", *pairs, "--explain"],
            lambda c: c.classify(row, explain=True),
        ),
        f"classify {BATCH:,} rows": (
            ["classify", "--file", scratch / "rows.csv", "--out", scratch / "out.csv"],
            lambda c: c.classify_batch(rows),
        ),
    }


def recommender_work(films, scratch):
    users = films.users()
    user, heavy = users[8], max(users[:700], key=lambda each: len(films.history(each)))
    item = films.recommend().items[0]
    genre, title = films.info().genres[-1], item.title
    return {
        "top 10": (["recommend", user], lambda c: c.recommend(user)),
        "top 10 of a rare genre": (
            ["recommend", user, "--genre", genre],
            lambda c: c.recommend(user, genres=genre),
        ),
        "top 10 for a visitor": (
            ["recommend", "--liked", item.id],
            lambda c: c.recommend(history=item.id),
        ),
        "top 10, explained, heavy user": (
            ["recommend", heavy, "--explain"],
            lambda c: c.recommend(heavy, explain=True),
        ),
        "top 10 for everyone": (
            ["recommend", "--all", "--out", scratch / "all.csv"],
            lambda c: c.recommend_batch(users),
        ),
        "predict, heavy user": (["predict", heavy, item.id], lambda c: c.predict(heavy, item.id)),
        "similar": (["similar", item.id], lambda c: c.similar(item.id)),
        "search with a typing error": (["search", title[1:]], lambda c: c.search(title[1:])),
        "history, heavy user": (["history", heavy], lambda c: c.history(heavy)),
        "rate": (["rate", "new", item.id, 4], lambda c: c.rate("new", item.id, 4)),
    }


def timed(work, server, blocking, awaitable):
    """The best times of the command and of both clients."""
    arguments, call = work
    command = best_time(lambda: nearkin(*arguments, "--server", server.address), 2)[0]
    with blocking(server.address) as client:
        repeats = 2 + int(0.2 / best_time(lambda: call(client), 1)[0])
        sync = best_time(lambda: call(client), repeats)[0]

    async def best():
        times = []
        async with awaitable(server.address) as client:
            for _ in range(repeats):
                start = time.perf_counter()
                await call(client)
                times.append(time.perf_counter() - start)
        return min(times)

    return [duration(seconds) for seconds in (command, sync, asyncio.run(best()))]


def reload_time(folder, client):
    """From a version becoming current to its first answer."""
    model = ModelFolder(folder)
    name = model.publish(model.current().load()).name
    return best_time(lambda: eventually(lambda: client.info().model.version == name), 1)[0]


def timings(size, scratch):
    iris = load_iris()
    small = pd.DataFrame(iris.data).add_prefix("x").assign(label=iris.target_names[iris.target])
    table = small if size == "small" else mixed_table(200_000)
    table.to_csv(scratch / "table.csv", index=False)
    ratings = "movielens" if size == "small" else titled_ratings(scratch / "ratings")
    services = [
        (
            Classifier,
            AsyncClassifier,
            scratch / "table.csv",
            lambda _: classifier_work(table, scratch),
        ),
        (Recommender, AsyncRecommender, ratings, lambda films: recommender_work(films, scratch)),
    ]
    for blocking, awaitable, data, work_for in services:
        service, folder = blocking.service, scratch / blocking.service
        for arguments in (["train", service, data, "--out", folder], ["evaluate", service, data]):
            seconds = best_time(lambda arguments=arguments: nearkin(*arguments), 1)[0]
            yield f"{arguments[0]} {service}", [duration(seconds), "", ""]
        with serve(service, folder) as server, blocking(server.address) as client:
            for name, work in work_for(client).items():
                yield name, timed(work, server, blocking, awaitable)
            yield f"reload {service}", ["", duration(reload_time(folder, client)), ""]


def main(sizes):
    columns = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(dict(timings(size, Path(scratch))))
    print_table(
        [
            "feature",
            *(f"{size}: {way}" for size in sizes for way in ("command", "blocking", "asyncio")),
        ],
        ([name, *(cell for column in columns for cell in column[name])] for name in columns[0]),
    )


if __name__ == "__main__":
    main(sys.argv[1:] or ["small", "large"])
