"""Writes a small made-up shop's exports, orders.csv and products.csv. Use your own instead."""

import csv
import random
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

COLOURS = ["Red", "Blue", "Green", "White", "Black"]
KINDS = {"mug": 8, "saucer": 4, "teapot": 24, "tea": 6, "candle": 5, "lantern": 32}
GOES_WITH = {"mug": "saucer", "teapot": "tea", "lantern": "candle"}
USED_UP = ["tea", "candle"]

random.seed(0)
with Path("products.csv").open("w", newline="") as file:
    rows = csv.writer(file)
    rows.writerow(["sku", "title", "category", "price", "stock"])
    for colour, kind in product(COLOURS, KINDS):
        category = "Home > Light" if kind in ("candle", "lantern") else "Home > Kitchen"
        rows.writerow([f"{colour}-{kind}".upper(), f"{colour} {kind}", category, KINDS[kind], 20])

with Path("orders.csv").open("w", newline="") as file:
    rows = csv.writer(file)
    rows.writerow(["order_id", "customer_id", "created_at", "sku", "quantity"])
    for customer in ["ada", *(f"c{number}" for number in range(300))]:
        colour, staple = random.choice(COLOURS), random.choice(USED_UP)
        for number in range(random.randint(3, 6)):
            time = datetime(2024, 1, 1) + timedelta(minutes=random.randrange(300_000))
            for kind in sorted({staple, *random.choice([*GOES_WITH.items()] + [()] * 3)}):
                sku = f"{colour}-{kind}".upper()
                rows.writerow([f"{customer}-{number}", customer, time, sku, random.randint(1, 3)])
