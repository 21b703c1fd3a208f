"""Training straight from a SQL query or standard input."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from nearkin import InvalidInput, NearkinError, Recommender
from nearkin_common.tables import ReadOptions, read_table, sql
from tests.live.helpers import files_with, ratings_of
from tests.servers import Postgres, nearkin
from tests.training import train_classifier, train_recommender

QUERY = "SELECT * FROM sales WHERE sku LIKE '%' AND sku <> ':x';"
SALES = """
CREATE TABLE sales (customer INT, sku TEXT, quantity NUMERIC, created_at TIMESTAMP);
INSERT INTO sales VALUES (1, 'X', 2, '2026-01-01 10:00'), (NULL, 'X', 1, '2026-01-01 10:00'),
    (2, 'X', 1, '2026-01-02 10:00'), (2, 'Y', 1.5, '2026-01-02 10:00');
"""


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(SALES)
    return f"sqlite:///{tmp_path}/shop.db"


def test_retraining_takes_the_password_from_the_environment(postgres, tmp_path):
    postgres.run(url := postgres.new_database(), SALES)
    train_recommender(url, folder := tmp_path / "shop", query=QUERY, method="cosine")
    postgres.run(url, "INSERT INTO sales VALUES (3, 'Y', 1, '2026-01-03')")
    assert "NEARKIN_DATA_PASSWORD" in nearkin("retrain", folder, status=1).stderr
    done = nearkin("retrain", folder, env={"NEARKIN_DATA_PASSWORD": Postgres.PASSWORD})
    with Recommender.load(folder) as shop:
        assert ratings_of(shop) == {"1": {"X": 2}, "2": {"X": 1, "Y": 1.5}, "3": {"Y": 1}}
    assert Postgres.PASSWORD not in done.stdout + done.stderr
    assert files_with(folder, Postgres.PASSWORD) == []


def test_no_error_has_the_password(postgres):
    url = postgres.new_database()
    wrong = url.replace(Postgres.PASSWORD, "hunter2")
    for text, query, message in [
        (wrong, QUERY, "cannot open"),
        (wrong, None, "--query SQL"),
        (wrong.replace("hunter2", "a@hunter2"), QUERY, "percent-encoded"),
        (wrong.replace(":hunter2", "") + "?password=hunter2", QUERY, "cannot open"),
        (wrong.replace("postgresql", "nosuch"), QUERY, "cannot open"),
        (url, QUERY, '"sales" does not exist'),
    ]:
        with pytest.raises(NearkinError, match=message) as caught:
            read_table(text, ReadOptions(query=query))
        assert "hunter2" not in str(caught.value)
        assert Postgres.PASSWORD not in str(caught.value)
    assert "hunter2" not in nearkin("serve", "recommender", wrong, status=1).stderr


def test_types_may_differ_between_chunks(database, monkeypatch):
    monkeypatch.setattr(sql, "_CHUNK_ROWS", 1)
    query = "SELECT customer, quantity, coalesce(customer, 'guest') AS mixed FROM sales"
    table = read_table(database, ReadOptions(query=query))
    assert (table.codes(0)[1], table.numbers(1).tolist()) == (["1", "2"], [2, 1, 1, 1.5])
    assert table.codes(2)[1] == ["1", "guest", "2"]


def test_a_query_changes_and_creates_nothing(database, tmp_path):
    with pytest.raises(InvalidInput, match="readonly"):
        read_table(database, ReadOptions(query="DELETE FROM sales"))
    with pytest.raises(NearkinError, match="cannot open"):
        read_table(f"sqlite:///{tmp_path}/typo.db", ReadOptions(query=QUERY))
    assert not (tmp_path / "typo.db").exists()
    with pytest.raises(InvalidInput, match="needs a database"):
        read_table(tmp_path / "shop.db", ReadOptions(query=QUERY))


def test_a_classifier_from_a_query(database, tmp_path):
    query = "SELECT a.quantity + b.quantity AS size, a.sku AS label FROM sales a, sales b"
    version = train_classifier(database, tmp_path / "model", query=query)
    assert version.manifest["source"] == "the query on shop.db"


def test_standard_input(tmp_path):
    command = [
        sys.executable,
        "-m",
        "nearkin",
        "train",
        "recommender",
        "-",
        "--out",
        tmp_path / "m",
    ]
    subprocess.run([*command, "--method", "cosine"], input=b"user,item\na,X\nb,Y\n", check=True)
    with Recommender.load(tmp_path / "m") as shop:
        assert shop.users() == ["a", "b"]
