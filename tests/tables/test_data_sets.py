"""Folders, archives and names."""

import functools
import hashlib
import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from nearkin.errors import InvalidInput, NotFound, Unavailable
from nearkin.recommender.options import FitOptions
from nearkin_recommender.data.readers import sources
from tests.recommender.helpers import load_ratings

FLAGS = "|0|0|0|0|0|1|0|0|1" + "|0" * 10
EDITIONS = {
    "ml-100k": {
        "u.data": "7\t1\t4\t881250949\n8\t1\t3\t881250950\n",
        "u1.base": "7\t1\t4\t881250949\n",
        "u.item": (
            f"1|Café, Le (1990)|01-Jan-1990||http://example.com/?Caf%E9{FLAGS}\n"
            f"2|unknown||||1{'|0' * 18}\n"
        ).encode("latin-1"),
    },
    "ml-1m": {
        "ratings.dat": "7::1::4::881250949\n8::1::3::881250950\n",
        "users.dat": "7::F::1::10::48067\n",
        "movies.dat": "1::Café, Le (1990)::Comedy|Drama\n2::unknown::\n".encode("latin-1"),
    },
    "ml-10M100K": {
        "ratings.dat": "7::1::4::881250949\n8::1::3::881250950\n",
        "movies.dat": "1::Café, Le (1990)::Comedy|Drama\n2::unknown::(no genres listed)\n",
    },
    "ml-32m": {
        "ratings.csv": "userId,movieId,rating,timestamp\n7,1,4.0,881250949\n8,1,3.0,881250950\n",
        "tags.csv": "userId,movieId,tag,timestamp\n7,1,fun,881250949\n",
        "README.txt": "About these ratings",
        "movies.csv": 'movieId,title,genres\n1,"Café, Le (1990)",Comedy|Drama\n2,unknown,\n',
    },
}


@pytest.fixture
def edition(save, tmp_path):
    """Writes an edition, and gives the ways to point at it."""

    def edition(name):
        paths = [save(content, f"all/{name}/{file}") for file, content in EDITIONS[name].items()]
        archive = Path(shutil.make_archive(tmp_path / name, "zip", tmp_path / "all"))
        folder = paths[0].parent
        return {"file": paths[0], "folder": folder, "parent": folder.parent, "archive": archive}

    return edition


@pytest.mark.parametrize("name", EDITIONS)
@pytest.mark.parametrize("form", ["file", "folder", "parent", "archive"])
def test_every_movielens_edition(edition, name, form):
    ratings, _ = load_ratings(edition(name)[form])
    assert (ratings.user_ids, ratings.item_ids) == (["7", "8"], ["1", "2"])
    assert ratings.rows == [("7", "1", 4, 881250949), ("8", "1", 3, 881250950)]
    assert ratings.titles == ["Café, Le (1990)", "unknown"]
    assert [list(genres) for genres in ratings.genres] == [["Comedy", "Drama"], []]


def test_titles_of_other_items_are_not_taken(save):
    path, items = save("u,A,4\n", "ratings.csv"), save("id,title\n1,Up\n", "movies.csv")
    ratings, notes = load_ratings(path)
    assert ratings.titles == [""]
    assert "lists 0 of the 1 rated items" in notes[-1]
    with pytest.raises(InvalidInput, match="its ids are like '1', and theirs like 'A'"):
        load_ratings(path, FitOptions(items=items))
    assert load_ratings(save("u,1,4\n", "shop.csv"))[0].titles == [""]


def test_a_folder_must_show_its_ratings(save, tmp_path):
    with pytest.raises(InvalidInput, match="no file of ratings"):
        load_ratings(tmp_path)
    save("u,A,4\n", "may.csv")
    assert load_ratings(tmp_path)[0].user_ids == ["u"]
    save("v,A,4\n", "june.csv")
    with pytest.raises(InvalidInput, match=r"which of 'june\.csv', 'may\.csv'"):
        load_ratings(tmp_path)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(NotFound, match="movielens, ml-latest-small"):
        load_ratings("ml-2m")


def test_the_packaged_movielens():
    ratings, _ = load_ratings("movielens")
    sizes = len(ratings.rows), len(ratings.user_ids), len(ratings.item_ids)
    assert (ratings.source, sizes) == ("movielens", (100_004, 671, 9_066))
    godfather = ratings.item_ids.index("858")
    assert ratings.titles[godfather] == "Godfather, The (1972)"
    assert ratings.genres[godfather] == ["Crime", "Drama"]
    assert ratings.titles.count("") == 5


def test_a_download_is_checked_and_kept(edition, tmp_path, monkeypatch):
    checksum = hashlib.md5(edition("ml-1m")["archive"].read_bytes()).hexdigest()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("NEARKIN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(sources, "GROUPLENS", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with pytest.raises(Unavailable, match="the checksum differs"):
                load_ratings("ml-1m")
            assert not list((tmp_path / "home" / "downloads").iterdir())
            with pytest.raises(Unavailable, match=r"ml-100k\.zip.*404"):
                load_ratings("ml-100k")
            monkeypatch.setitem(sources.CHECKSUMS, "ml-1m", f"md5:{checksum}")
            assert load_ratings("ml-1m")[0].titles[0] == "Café, Le (1990)"
        finally:
            server.shutdown()
    assert load_ratings("ml-1m")[0].source == "ml-1m"


@pytest.mark.parametrize(
    ("path", "feedback", "sizes", "item", "title"),
    [
        ("ml-latest-small/ratings.csv", "ratings", (100_836, 610, 9_742), "2", "Jumanji (1995)"),
        (
            "movietweetings-100k/ratings.dat",
            "ratings",
            (100_000, 16_554, 10_506),
            "0002844",
            "Fantômas - À l'ombre de la guillotine (1913)",
        ),
        (
            "lastfm-2k/user_artists.dat",
            "counts",
            (92_834, 1_892, 17_632),
            "1686",
            '"Weird Al" Yankovic',
        ),
    ],
)
def test_real_data_sets(data, path, feedback, sizes, item, title):
    for source in [data / path, (data / path).parent]:
        ratings, _ = load_ratings(source)
        assert (len(ratings.rows), len(ratings.user_ids), len(ratings.item_ids)) == sizes
        assert (ratings.feedback, all(ratings.titles)) == (feedback, True)
        assert ratings.titles[ratings.item_ids.index(item)] == title
