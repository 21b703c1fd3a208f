"""Baskets, lists of items, and matrices of users and items."""

import json

import pandas as pd
import pytest

from nearkin.errors import InvalidInput
from nearkin.recommender.options import FitOptions
from tests.recommender.helpers import load_ratings
from tests.tables.helpers import parquet_of, workbook

BASKETS = [["oats", "figs", "rye bread"], ["tofu", "figs"], ["oats"], ["figs", "oats"], ["tofu"]]
PADDED = pd.DataFrame([*map(dict, map(enumerate, BASKETS))])
NAMES = ["ann", "bob", "cy", "di", "ed"]
RATINGS = [("ann", "10", 4), ("ann", "20", 2), ("bob", "30", 5), ("cy", "10", 3), ("cy", "40", 1)]
PIVOT = pd.DataFrame(RATINGS, columns=["userId", "item", "v"]).pivot_table("v", "userId", "item")


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def baskets_of(ratings):
    return [{item for own, item, *_ in ratings.rows if own == user} for user in ratings.user_ids]


@pytest.mark.parametrize(
    "content",
    [
        lines(BASKETS),
        "sep=,\nOur baskets\n\n" + lines(BASKETS) + "# the end\n",
        lines(BASKETS, "; ").replace("\n", "\r\n\r\n"),
        lines([[f'"{",".join(basket)}"'] for basket in BASKETS]),
        PADDED.to_csv(index=False),
        lines([["Item(s)", "Item 1", "Item 2", "Item 3"], *([len(b), *b] for b in BASKETS)]),
        workbook(data=BASKETS),
        parquet_of(PADDED),
        parquet_of({"items": BASKETS}),
        "".join(json.dumps({"products": basket}) + "\n" for basket in BASKETS),
        pd.DataFrame([dict.fromkeys(basket, True) for basket in BASKETS])
        .fillna(False)
        .to_csv(index=False),
    ],
    ids=lambda content: type(content).__name__,
)
def test_baskets(load, content):
    ratings, _ = load(content)
    assert (ratings.feedback, baskets_of(ratings)) == ("clicks", [*map(set, BASKETS)])


def test_a_basket_is_no_user_of_another_file(load):
    users = [set(load(lines(rows))[0].user_ids) for rows in (BASKETS, BASKETS, BASKETS[::-1])]
    assert users[0] == users[1]
    assert len(users[0] & users[2]) == 1  # the middle one


@pytest.mark.parametrize(
    "content",
    [
        lines([name, *basket] for name, basket in zip(NAMES, BASKETS, strict=True)),
        pd.DataFrame({"user": NAMES, "items": BASKETS}).to_csv(index=False),
        json.dumps(dict(zip(NAMES, BASKETS, strict=True))),
        json.dumps({name: dict.fromkeys(b, 1) for name, b in zip(NAMES, BASKETS, strict=True)}),
        pd.DataFrame({"products": map(", ".join, BASKETS), "customer": NAMES}).to_csv(),
        pd.DataFrame(
            {"user": NAMES, "line_items": [[{"id": 9, "sku": i} for i in b] for b in BASKETS]}
        ).to_json(orient="records", lines=True),
    ],
)
def test_each_users_items_on_one_line(load, content):
    ratings, _ = load(content)
    assert (ratings.user_ids, baskets_of(ratings)) == (NAMES, [*map(set, BASKETS)])


def test_real_sequences(data):
    ratings, _ = load_ratings(data / "sequences" / "lastfm.txt")
    assert (len(ratings.user_ids), len(ratings.item_ids), ratings.user_ids[0]) == (1090, 3646, "1")


@pytest.mark.parametrize(
    "text",
    [
        "1,2,5\n1,3\n2,1,4,1600000000\n2,3,5\n3,2\n3,1,1\n",
        "u,Up,5\nu,Good, Bad, Ugly,4\nv,Up,3\nv,I, Robot,2\nw,Good, Bad, Ugly,1\nw,Up,2\n",
        "user,item,event\nu,A,view\nu,A,buy,o1\nv,B\nv,A,view\nw,B,buy,o2\n",
    ],
)
def test_a_broken_table_is_not_taken_for_baskets(load, text):
    with pytest.raises(InvalidInput, match=r"cells? where the table has"):
        load(text)


@pytest.mark.parametrize(
    "data",
    [
        PIVOT,
        PIVOT.to_csv(),
        PIVOT.fillna(0).to_csv(sep=";", decimal=","),
        PIVOT.fillna(99).to_csv(),
        PIVOT.rename_axis(None).to_csv(),
        PIVOT.T.rename_axis("movie").to_csv(),
        PIVOT.reset_index().to_csv(),
    ],
    ids=["frame", "empty", "0", "99", "no corner", "turned", "row names"],
)
def test_a_matrix_of_ratings(save, data):
    ratings, _ = load_ratings(save(data) if isinstance(data, str) else data)
    assert (ratings.feedback, ratings.rows) == ("ratings", RATINGS)


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("x", ""), ("TRUE", "FALSE")])
def test_a_matrix_of_marks(load, yes, no):
    text = "user,band a,band b,band c\n1,Y,Y,N\n2,N,Y,\n3,N,N,Y\n".replace("Y", yes)
    ratings, _ = load(text.replace("N", no))
    assert (ratings.feedback, ratings.user_ids) == ("clicks", ["1", "2", "3"])
    assert baskets_of(ratings) == [{"band a", "band b"}, {"band b"}, {"band c"}]


def test_what_only_may_be_a_matrix_or_baskets_is_asked_about(load):
    plays = "user,a,b,c\nu,120,30,7\nv,3,800,15\nw,44,1,2\n"
    with pytest.raises(InvalidInput, match="--layout matrix"):
        load(plays)
    assert load(plays, layout="matrix")[0].rows[:2] == [("u", "a", 120), ("u", "b", 30)]
    fives = "a,b,c,d,e\nb,c,d,e,f\nc,a,f,b,d\n"
    with pytest.raises(InvalidInput, match="--layout baskets"):
        load(fives, header=False)
    assert baskets_of(load(fives, layout="baskets")[0])[1] == {*"bcdef"}
    with pytest.raises(InvalidInput, match="where the table has"):
        load(lines(BASKETS), layout="rows", header=False)
    with pytest.raises(InvalidInput, match="one of rows, baskets, matrix"):
        FitOptions(layout="wide")
