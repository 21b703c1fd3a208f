"""Makes the fixtures of a new format from seeded, made-up data: python -m tests.formats.make

It never touches those of an older format. They stay as their release wrote them.
"""

import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from nearkin import Classifier, Recommender
from nearkin_common.registry.version import FORMAT

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def answers(folder):
    """What a model in `folder` must go on answering, flat enough to compare."""
    if folder.name.startswith("classifier"):
        with Classifier.load(folder) as model:
            row = [each.categories[0] if each.is_text else 0.5 for each in model.info().features]
            answer = model.classify(row, explain=True)
        return [answer.label, *(x for n in answer.neighbors for x in (n.row, n.distance))]
    with Recommender.load(folder) as model:
        found = [*model.users(), *(x for r in model.history("1") for x in (r.id, r.rating))]
        lists = [model.recommend(user, 3, at=NOON).items for user in ("1", "3", "new")]
        for items in [*lists, model.similar("4", 3)]:
            found += [x for item in items for x in (item.id, item.title, item.score)]
        return [*found, model.predict("3", "4", at=NOON)[0].rating]


def main():
    root, random = Path(__file__).with_name(str(FORMAT)), np.random.default_rng(0)
    root.mkdir()
    table = pd.DataFrame(random.normal(size=(24, 2)).round(2), columns=["x", "y"])
    table = table.assign(colour=["red", "blue", None] * 8, label=np.where(table.x > 0, "01", "été"))
    Classifier.train(table, root / "classifier", k=3, scale="whiten").close()

    pairs = [(user, item) for user in range(1, 13) for item in random.permutation(10)[:5]]
    ratings = pd.DataFrame(pairs, columns=["user", "item"])
    ratings["rating"] = random.integers(1, 6, len(pairs))
    ratings["timestamp"] = 10**9 + 100 * np.arange(len(pairs))
    ratings["title"] = "Film " + ratings.item.astype(str)
    Recommender.train(ratings, root / "recommender-cosine", method="cosine").close()
    with Recommender.train(ratings, root / "recommender") as films:
        films.rate("new", "4", 5, at=NOON)
        films.rate("1", "unknown", 3.5, at=NOON)
        films.unrate("1", films.history("1")[0].id)
        films.forget("2")
        films.hide("7")

    expected = {folder.name: answers(folder) for folder in sorted(root.iterdir())}
    for unwanted in [*root.glob("recommender-cosine/[rs]*.*"), *root.glob("*/.*.lock")]:
        unwanted.unlink()
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in expected.items())
    (root / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
