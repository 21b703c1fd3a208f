"""How well new products are ranked on Online Retail, and what a live catalog costs.

A tenth of the products are kept out of training, and then added by `put_items` with a title and a
price. Each known customer who buys any of them in the next 14 days has all of them ranked.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import best_time, duration, print_table, real_data
from nearkin import Recommender
from nearkin_recommender.data.catalog import LISTED, Catalog, Item
from nearkin_recommender.live.catalog import LiveCatalog
from nearkin_recommender.live.changes import Included
from nearkin_recommender.live.items import CHANGE_ITEM, item_change
from nearkin_recommender.pipeline.filters import allowed_items
from nearkin_recommender.pipeline.query import Condition, Query

DISCOUNTS = 1 / np.log2(np.arange(2, 12))
ITEMS = 200_000


def split(date, seed):
    """The training rows, the products kept out of them, and each customer's later purchases."""
    files = sorted(real_data("online-retail").glob("*.csv.gz"))
    rows = pd.concat(pd.read_csv(f, dtype={"StockCode": str, "InvoiceNo": str}) for f in files)
    rows = rows[rows.CustomerID.notna() & (rows.Quantity > 0)]
    rows = rows.assign(CustomerID=rows.CustomerID.astype(int).astype(str))
    days = (pd.to_datetime(rows.InvoiceDate) - pd.Timestamp(date)).dt.days
    before, after = rows[days < 0], rows[days.between(0, 13)]
    products = before.drop_duplicates("StockCode", keep="last").sample(frac=0.1, random_state=seed)
    training = before[~before.StockCode.isin(products.StockCode)]
    names = {"StockCode": "id", "Description": "title", "UnitPrice": "price"}
    after = after[after.CustomerID.isin(training.CustomerID)]
    bought = after.groupby("CustomerID").StockCode.agg(set).to_dict()
    return training, products[[*names]].rename(columns=names), bought


def ndcg(lists, wanted):
    gains = [
        sum(DISCOUNTS[place] for place, item in enumerate(items[:10]) if item in bought)
        / DISCOUNTS[: len(bought)].sum()
        for items, bought in zip(lists, wanted.values(), strict=True)
    ]
    return np.mean(gains)


def lists(shop, users, **options):
    return [[item.id for item in picks] for picks in shop.recommend_batch(users, **options)]


def new_products(date, seed):
    training, products, bought = split(date, seed)
    new = set(products.id)
    wanted = {user: items & new for user, items in bought.items() if items & new}
    chance = np.mean([len(w) / len(new) / DISCOUNTS[: len(w)].sum() for w in wanted.values()])
    chance *= DISCOUNTS.sum()
    at = pd.Timestamp(date, tz="UTC").to_pydatetime()
    with (
        tempfile.TemporaryDirectory() as folder,
        Recommender.train(training, Path(folder) / "shop") as shop,
    ):
        without = ndcg(lists(shop, bought, at=at), bought)
        shop.put_items(products)
        among_new = ndcg(lists(shop, wanted, only=new, at=at), wanted)
        for_anyone = ndcg(lists(shop, [""], only=new, at=at) * len(wanted), wanted)
        whole = lists(shop, bought, at=at)
    print_table(
        [f"{len(new)} new products, {len(wanted)} customers", "nDCG@10", "times chance"],
        [
            [name, f"{figure:.3f}", f"{figure / chance:.1f}"]
            for name, figure in [
                ("chance", chance),
                ("the list for a visitor", for_anyone),
                ("each customer's own list", among_new),
            ]
        ],
    )
    share = np.mean([item in new for items in whole for item in items])
    print(
        f"\nOver all products, {len(bought)} customers: nDCG@10 {without:.4f} before `put_items`, "
        f"and {ndcg(whole, bought):.4f} after, with {share:.1%} of the places going to new ones."
    )


def filters():
    random = np.random.default_rng(0)
    columns = random.integers([1, 0, 0, 0], [200, 9, 2_000, 500], (ITEMS, 4)).tolist()
    items = {
        str(i): Item(
            "",
            {
                "price": float(price),
                "stock": float(stock),
                "brand": f"B{brand}",
                "categories": (f"D{shelf % 20} > C{shelf}",),
            },
            LISTED,
        )
        for i, (price, stock, brand, shelf) in enumerate(columns)
    }
    catalog = LiveCatalog(Catalog.of([*items], items), Included())
    tests = {
        "price < 50": Condition("price", "lt", [50.0]),
        "stock > 0": Condition("stock", "gt", [0.0]),
        "one of two brands": Condition("brand", "any_of", ["B1", "B2"]),
        "a category": Condition("categories", "eq", ["D3"]),
    }
    wheres = {name: [test] for name, test in tests.items()} | {"all four": [*tests.values()]}
    rows = []
    for name, where in wheres.items():
        times = []
        for _ in range(200):  # each right after a change, so that nothing can be kept from before
            fields = {"stock": float(random.integers(9)), "brand": f"B{random.integers(2_000)}"}
            catalog.apply([item_change(CHANGE_ITEM, str(random.integers(ITEMS)), 0, fields)])
            start = time.perf_counter()
            allowed_items(Query(10, 0, where=where), catalog)
            times.append(time.perf_counter() - start)
        rows.append([f"filter: {name}", duration(np.median(times))])
    changes = [item_change(CHANGE_ITEM, str(i), 0, {"stock": 1.0}) for i in range(1_000)]
    seconds, _ = best_time(lambda: [catalog.apply([change]) for change in changes])
    rows.append(["a worker applies one change of stock", duration(seconds / len(changes))])
    print_table([f"{ITEMS:,} items", "time"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--date", default="2011-11-01")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    filters()
    if real_data("online-retail"):
        new_products(given.date, given.seed)
