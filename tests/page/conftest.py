"""The models that the page is tried on, besides Iris and the films."""

import numpy as np
import pandas as pd
import pytest

from nearkin.errors import HeldBack
from tests.deploy.balancer import nginx
from tests.interfaces.conftest import (  # noqa: F401
    MARKUP,
    PUBLIC_TOKEN,
    READ_TOKEN,
    TOKEN,
    gateway,
    gateway_for,
)
from tests.servers import free_address, serve
from tests.services.conftest import films_server, iris_folder, iris_model, iris_server  # noqa: F401
from tests.training import train_classifier, train_recommender

TOKENS = {
    "NEARKIN_TOKEN": TOKEN,
    "NEARKIN_READ_TOKEN": READ_TOKEN,
    "NEARKIN_PUBLIC_TOKEN": PUBLIC_TOKEN,
}
PROXY = """
pid /tmp/nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path /tmp/body;
    proxy_temp_path /tmp/proxy;
    fastcgi_temp_path /tmp/fastcgi;
    scgi_temp_path /tmp/scgi;
    uwsgi_temp_path /tmp/uwsgi;
    server {
        listen %s;
        location /tools/nearkin/ { proxy_pass http://%s/; proxy_buffering off; }
        location / { return 404; }
    }
}
"""


@pytest.fixture(scope="session")
def tickets_server(tmp_path_factory):
    """A wide table with every kind of column, of which the gate has held back a second version."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("tickets")
    team = np.arange(120) % 3
    topics = [
        "refund invoice charged twice",
        "parcel courier late lost",
        "password login locked out",
    ]
    words = [f"word{number}" for number in range(60)]
    table = pd.DataFrame(
        {
            "message": [" ".join([topics[each], *random.choice(words, 3)]) for each in team],
            "opened": pd.date_range("2026-01-01", periods=120).strftime("%Y-%m-%d"),
            "hour": [f"{9 + each}:{random.integers(60):02}" for each in team],
            "embedding": list(np.eye(3)[team] + random.normal(0, 0.1, (120, 3)).round(2)),
            "channel": np.array(["mail", "mail", "chat", MARKUP])[np.arange(120) % 4],
            "amount": np.where(np.arange(120) < 3, np.nan, random.uniform(1, 90, 120).round(2)),
            **{f"sensor_{n}": (team + random.normal(0, 9, 120)).round(1) for n in range(1, 41)},
            "team": np.array(["billing", "delivery", MARKUP])[team],
        }
    )
    settings = {"label": "team", "k": 12, "scale": "importance", "metric": "euclidean"}
    train_classifier(table, folder, **settings)
    with pytest.raises(HeldBack):
        train_classifier(table.drop(columns="amount"), folder, **settings)
    with serve("classifier", folder, env=TOKENS) as server:
        yield server


@pytest.fixture(scope="session")
def shop_server(tmp_path_factory):
    """Each customer keeps to one colour, and buys mugs with saucers and pots with tea."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("shop")
    prices = {"mug": 8, "saucer": 4.5, "pot": 24, "tea": 3}
    colours = ["red", "blue", "green", MARKUP]
    products = [
        (f"{kind}-{number}", f"{colour} {kind}", price, colour)
        for number, colour in enumerate(colours)
        for kind, price in prices.items()
    ]
    columns = ["sku", "title", "price", "colour"]
    pd.DataFrame(products, columns=columns).to_csv(folder / "products.csv", index=False)
    lines = [
        (f"{number}-{day}", customer, f"2026-01-{day:02}", f"{kind}-{number % 4}", 1)
        for number, customer in enumerate(["ada lovelace", *(f"c{n}" for n in range(60))])
        for day in range(1, 5)
        for kind in [("mug", "saucer"), ("pot", "tea")][random.integers(2)]
    ]
    orders = pd.DataFrame(lines, columns=["order_id", "customer_id", "date", "sku", "quantity"])
    train_recommender(orders, folder / "model", items=folder / "products.csv", tune=False)
    with serve("recommender", folder / "model", env=TOKENS) as server:
        yield server


@pytest.fixture(scope="session")
def proxied(tickets_server, shop_server, tmp_path_factory):
    """The page of those two, which need tokens, under a path behind nginx."""
    address = free_address()
    with (
        gateway_for(tickets_server.address, shop_server.address) as behind,
        nginx(PROXY % (address, behind.address), address, tmp_path_factory.mktemp("nginx")),
    ):
        yield f"http://{address}/tools/nearkin/"


@pytest.fixture(scope="session")
def site(gateway):  # noqa: F811
    """The page of Iris and the films."""
    return f"http://{gateway.address}/"
