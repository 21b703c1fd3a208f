"""Columns' roles, kinds of feedback, and the merging of rows."""

import pandas as pd
import pytest

from nearkin.errors import InvalidInput
from nearkin.recommender.options import FitOptions
from tests.recommender.helpers import load_ratings

T = 1_700_000_000


@pytest.mark.parametrize(
    ("text", "feedback", "row"),
    [
        (f"userId,movieId,rating,timestamp\nu,A,4,{T}", "ratings", ("u", "A", 4, T)),
        (f"TIME,Score,Item ID,USER_ID\n{T}000,4,A,u", "ratings", ("u", "A", 4, T)),
        (",user,item,rating\n0,u,A,4", "ratings", ("u", "A", 4)),
        ("User-ID;ISBN;Book-Rating\nu;A;0", "ratings", ("u", "A", 0)),
        ("user,item,my_rating,discount\nu,A,4,9", "ratings", ("u", "A", 4)),
        ("user,title,rating\nu,Heat,4", "ratings", ("u", "Heat", 4)),
        ("user,restaurant,rating\nu,A,4", "ratings", ("u", "A", 4)),
        ("user,item,liked\nu,A,no\nu,B,yes", "ratings", ("u", "A", 0)),
        ("user,item,is_liked\nu,A,False\nu,B,True", "ratings", ("u", "A", 0)),
        ("Nutzer;Titel;Note\nu;A;4,5", "ratings", ("u", "A", 4.5)),
        (f"u,A,4,{T}", "ratings", ("u", "A", 4, T)),
        (f"u,A,{T},4", "ratings", ("u", "A", 4, T)),
        ("u,A,4,1970-01-02", "ratings", ("u", "A", 4, 86_400)),
        ("u,A,5,200\nu,A,1,100", "ratings", ("u", "A", 5, 200)),
        ("u,A,-9.5\nu,B,8", "ratings", ("u", "A", -9.5)),
        ("u,A,80\nu,B,55\nv,A,100", "ratings", ("u", "A", 80)),
        ("customer,product,quantity\nu,A,4\nu,B,5", "counts", ("u", "A", 4)),
        ("user,item,play_count\nu,A,4", "counts", ("u", "A", 4)),
        ("u,A,3\nu,B,900\nv,A,12\nv,B,40\nw,A,2", "counts", ("u", "A", 3)),
        (
            "InvoiceNo,StockCode,Quantity,InvoiceDate,UnitPrice,CustomerID\n1,A,6,1970-01-02,2.5,u",
            "counts",
            ("u", "A", 6, 86_400),
        ),
        ("user,item\nu,A", "clicks", ("u", "A", 1)),
        ("user,item,order_id,price\nu,A,5,2.5", "clicks", ("u", "A", 1)),
        ("user,item,rating\nu,A,1\nu,B,1", "clicks", ("u", "A", 1)),
        ("user,item,clicked\nu,B,0\nu,A,1", "clicks", ("u", "A", 1)),
        (f"1,2,{T}", "clicks", ("1", "2", 1, T)),
    ],
)
def test_roles_and_feedback(load, text, feedback, row):
    ratings, _ = load(text)
    assert (ratings.feedback, ratings.rows[0]) == (feedback, row)


MOSTLY_ONES = "".join(f"u,i{n},{1 + (n % 5 == 0) * 2}\n" for n in range(30))
ONE_SLIP = "user,item,rating\n" + "".join(f"u,{n},{n % 5 + 1}\n" for n in range(30)) + "v,1,45\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user\nu\nv", "one column"),
        ("a,b,c,d,e\n1,2,3,4,5", "--user-column"),
        ("5.1,3.5,1.4\n4.9,3.0,1.4", "no ids for the users"),
        ("user,shop,aisle,rating\nu,a,b,4", "--item-column"),
        ("user,item,depth\nu,A,4", "--value-column.*'none'"),
        ("user,item,food_rating,service_rating\nu,A,4,5", "--value-column"),
        ("user,item,opinion\nu,A,like\nu,B,dislike", "--value-column"),
        (MOSTLY_ONES, "--feedback ratings, counts or clicks"),
        (ONE_SLIP, "line 32, column 'rating': 45 is far off"),
        ("user,item,rating\nu,A,4\nu,B,good", "line 3, column 'rating': 'good' is not a number"),
        ("user,item,count\nu,A,1e30", "line 2, column 'count'.*limit"),
        (f"user,item\nu,{'A' * 300}", "line 2, column 'item': .* an id may have 256"),
        ("user,item,rating\nu,,4", "no ratings.*no item"),
    ],
)
def test_a_doubt_names_its_cause(load, text, message):
    with pytest.raises(InvalidInput, match=message):
        load(text)


def test_options_settle_doubts(load):
    assert load(MOSTLY_ONES, feedback="counts")[0].feedback == "counts"
    text = "a,b,c,d,e\n1,2,3,4,5"
    ratings, notes = load(text, user_column="E", item_column="4", value_column="c", time_column="a")
    assert ratings.rows == [("5", "4", 3, 1)]
    assert "users from 'e', items from 'd', ratings from 'c', times from 'a'" in "\n".join(notes)
    text = "user,item,rating,time\nu,A,4,soon"
    assert load(text, feedback="clicks", time_column="none")[0].rows == [("u", "A", 1)]


def test_rows_that_lack_something_are_counted(load):
    ratings, notes = load("user,item,rating,time\nu,A,4,9\n,A,3,1\nv,B,NA,2\nw,C,5,\nu,C,0,7\n")
    assert ratings.rows == [("u", "C", 0, 7), ("u", "A", 4, 9), ("w", "C", 5, 1)]
    assert (ratings.user_ids, ratings.item_ids) == (["u", "w"], ["A", "C"])
    for note in ["no user: 1, first at table.csv, line 3", "no value: 1", "the oldest: 1"]:
        assert note in "\n".join(notes)


def test_counts_add_up_and_returns_cancel(load):
    ratings, notes = load("customer,product,quantity\nu,A,2\nu,A,3\nv,B,1\nv,B,-1\n")
    assert (ratings.rows, ratings.user_ids) == ([("u", "A", 5)], ["u"])
    assert [note.rpartition(": ")[2] for note in notes[-2:]] == ["2", "1"]


def test_ids_stay_as_written_with_their_titles(load, save):
    ids = ["0", "007", "7", "9007199254740993", "18446744073709551616"]
    items = save("id,title\n" + "".join(f"{id},Film {id}\n" for id in ids), "films.csv")
    ratings, _ = load("".join(f"u,{id},4\n" for id in reversed(ids)), items=items)
    assert (ratings.item_ids, ratings.titles) == (ids, [f"Film {id}" for id in ids])


def test_a_data_frame_with_its_own_titles():
    frame = pd.DataFrame({"user": [1, 1, 2], "item": [10, 9, 10], "rating": [4, 5, 3]})
    ratings, _ = load_ratings(frame.assign(title=["Up", "It", "Up"]), FitOptions())
    assert (ratings.item_ids, ratings.titles) == (["9", "10"], ["It", "Up"])
    reviews, _ = load_ratings(frame.assign(title=["Great!", "Superb", "So-so"]))
    assert reviews.titles == ["", ""]
