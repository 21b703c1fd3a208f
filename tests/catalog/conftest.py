import numpy as np
import pandas as pd
import pytest

from nearkin import Recommender
from tests.training import train_recommender

THINGS, COLOURS = ["mug", "lamp", "sock"], ["red", "blue", "green", "white", "black"]


def products(count=150):
    return pd.DataFrame(
        {
            "sku": f"P{i}",
            "title": f"{COLOURS[i % 5]} {THINGS[i % 3]} no{i}",
            "price": 1 + i % 40,
            "stock": i % 4,
            "brand": ["Acme", "Best"][i % 2],
            "categories": f"Home > {THINGS[i % 3].title()}s",
        }
        for i in range(count)
    )


@pytest.fixture(scope="session")
def clicks():
    """Each user keeps to one of THINGS, and now and then takes another."""
    random = np.random.default_rng(0)
    rows = []
    for user in range(120):
        odds = 1 + 30 * (np.arange(150) % 3 == user % 3)
        rows += [(f"u{user}", f"P{i}") for i in random.choice(150, 14, False, odds / odds.sum())]
    return pd.DataFrame(rows, columns=["user", "item"])


@pytest.fixture
def train(clicks, tmp_path):
    """Trains `train.folder`. A table is first written as the items file."""

    def train(items=None, **options):
        if items is not None:
            items.to_csv(tmp_path / "items.csv", index=False)
        options = {"tune": False, "items": tmp_path / "items.csv", **options}
        return train_recommender(clicks, train.folder, **options)

    train.folder = tmp_path / "shop"
    train(products())
    return train


@pytest.fixture
def shop(train):
    with Recommender.load(train.folder) as shop:
        yield shop
