"""Fixtures for the tests of several folders: a small model of films, stores, and files."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests.conftest import missing
from tests.servers import Postgres, postgres_programs
from tests.training import train_recommender

TITLES = {
    "1": "Godfather, The (1972)",
    "2": "Godfather: Part II, The (1974)",
    "3": "[REC] (2007)",
    "4": "=SUM(A1) (2001)",
    "5": "Hamlet (1948)",
    "6": "Hamlet (1996)",
    "7": "Café (1990)",
}


@pytest.fixture(scope="session")
def ratings_file(tmp_path_factory):
    """Users 1 to 60 rate 12 each of films 1 to 40. Odd users like odd films, and even ones even."""
    folder, random = tmp_path_factory.mktemp("films"), np.random.default_rng(0)
    rows = [
        (
            user,
            film,
            (4 if (user - film) % 2 == 0 else 1) + random.integers(2),
            10**9 + 1000 * user + step,
        )
        for user in range(1, 61)
        for step, film in enumerate(random.permutation(40)[:12] + 1)
    ]
    columns = ["userId", "movieId", "rating", "timestamp"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "ratings.csv", index=False)
    films = [
        (film, TITLES.get(str(film), f"Film number {film}"), "Drama" if film % 2 else "Comedy")
        for film in range(1, 41)
    ]
    pd.DataFrame(films, columns=["movieId", "title", "genres"]).to_csv(
        folder / "movies.csv", index=False
    )
    return folder / "ratings.csv"


@pytest.fixture(scope="session")
def films_model(ratings_file, tmp_path_factory):
    """A model folder that no test serves or changes."""
    folder = tmp_path_factory.mktemp("films-model")
    train_recommender(ratings_file, folder)
    return folder


@pytest.fixture
def films_folder(films_model, tmp_path):
    return shutil.copytree(films_model, tmp_path / "films")


@pytest.fixture(scope="session")
def postgres():
    if not postgres_programs():
        missing("PostgreSQL's server is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """The URL of an empty rating store."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
