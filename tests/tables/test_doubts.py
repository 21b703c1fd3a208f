"""Roles by the columns' cells, unrated values, advice that works, and rows that are skipped."""

import json
import re

import pytest

from nearkin import Recommender
from nearkin.cli.options import Connection
from nearkin.cli.record import record
from nearkin.errors import InvalidInput
from nearkin.options import ReadOptions
from nearkin.recommender.options import ColumnOptions, FitOptions
from nearkin_recommender.data.readers.items import items_to_put
from nearkin_recommender.data.readers.recording import EventFile
from tests.recommender.helpers import load_ratings
from tests.training import read as read_examples

T = 1_700_000_000
DAY = 86_400


def rows(pattern, header=""):
    """Thirty rows. In `pattern`, u, i, r and t are a user, an item, a rating and a timestamp."""
    cells = ({"u": n // 3, "i": 100 + n % 7, "r": 5 - n % 4, "t": T + n, "n": n} for n in range(30))
    return header + "\n" * bool(header) + "".join(pattern.format(**each) + "\n" for each in cells)


@pytest.mark.parametrize("options", [{}, {"feedback": "clicks"}])
def test_times_between_a_session_and_its_items(load, options):
    text = "1,1970-01-02T00:00:09.277Z,214500000,0\n1,1970-01-02T00:01:00.277Z,214500002,S\n"
    ratings, _ = load(text + "2,1970-01-03T00:00:00.000Z,214500002,1\n", **options)
    assert ratings.rows[:2] == [("1", "214500000", 1, DAY + 9), ("1", "214500002", 1, DAY + 60)]


@pytest.mark.parametrize(
    ("header", "pattern", "first"),
    [
        ("", "1970-01-02,{u},{i}", (1, DAY)),
        ("user,item,rating,when", "{u},{i},{r},1970-01-02", (5, DAY)),
        ("user,item,Zeit", "{u},{i},{t}", (1, T)),
        ("user,item,event_date,event_timestamp", "{u},{i},20231114,{t}000000", (1, T)),
        ("user,item,rating,release_date", "{u},{i},{r},1999-01-31", (5,)),
        ("user,item,rating,member since", "{u},{i},{r},200{u}-01-31", (5,)),
        ("user,item,weight", "{u},{i},{i}.5", (1,)),
        ("user,item,rating,user_rating", "{u},{i},3.{i},{r}", (5,)),
        ("user_id,user_pseudo_id,sku,product name", ",{u},,{i}", (1,)),
        (",Unnamed: 0,wer,was,stars", "{n},{n},{u},{i},{r}", (5,)),
        ("user,item,event,total quantity,quantity", "{u},{i},buy,9,{r}", (5,)),
        ("Recommendation ID,wer,was", "v3-home-{n},{u},{i}", (1,)),
    ],
)
def test_cells_count_as_well_as_names_and_places(load, header, pattern, first):
    assert load(rows(pattern, header))[0].rows[0] == ("0", "100", *first)


@pytest.mark.parametrize(
    ("text", "answers", "first"),
    [
        (rows("{u},{r},{i}"), {"user": 1, "item": 3, "value": 2}, (5,)),
        (rows("{u},{t},{i}"), {"user": 1, "item": 3, "time": 2, "value": "none"}, (1, T)),
        (rows("{n},{u},{i},{r}"), {"user": 2, "item": 3, "value": 4}, (5,)),
        (rows("1970-01-02,{u},{i},{r}"), {"value": 4}, (5, DAY)),
        (
            rows("s{u},{r},{u},{i},2.5,1970-01-02", "Laden,Note,Kunde,Ware,Preis,Tag"),
            {"user": "Kunde", "item": "Ware", "value": "Note"},
            (5, DAY),
        ),
        (
            rows("{u},{i},{n},{r},{r}", "user,ware,shelf,food_rating,service_rating"),
            {"item": "ware", "value": "food_rating"},
            (5,),
        ),
    ],
)
def test_one_message_names_every_option_and_following_it_works(load, text, answers, first):
    with pytest.raises(InvalidInput) as caught:
        load(text)
    advice = dict(re.findall(r"--(\w+)-column with (.*)", str(caught.value)))
    answers = {role: str(answers[role]) for role in advice}
    assert all(f"'{answer}'" in advice[role] for role, answer in answers.items())
    ratings, _ = load(text, **{f"{role}_column": answer for role, answer in answers.items()})
    assert ratings.rows[0] == ("0", "100", *first)


def test_doubts_about_cells_are_named_with_those_about_columns(load, save):
    text = rows("{u},{i},a,1,02/01/1970", "user,ware,shelf,value,date").replace(",1,", ",3,", 4)
    with pytest.raises(InvalidInput, match=r"(?s)--item-column.*--feedback.*--date-format"):
        load(text)
    with pytest.raises(InvalidInput, match=r"(?s)--date-format.*--feedback"):
        load(text, item_column="ware")
    ratings, _ = load(text, item_column="ware", feedback="counts", date_format="%d/%m/%Y")
    assert ratings.rows[0] == ("0", "100", 3, DAY)


def test_no_candidate_is_cut_off(load):
    names = [f"field {letter}" for letter in "abcdefghijklmnopqrst"]
    with pytest.raises(InvalidInput, match=r"--item-column .*'field t'"):
        load(rows(",".join(["{u}", *["x{i}"] * 20]), ",".join(["user", *names])))


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("Book Id,Title,Author,My Rating,Average Rating", "{n},Book {n},Author {u},{r},3.{i}"),
        ("Title,Author,Rating", "Book {n},Author {u},{r}"),
        ("Date,Name,Year,Letterboxd URI,Rating", "2024-01-31,Film {n},199{u},boxd.it/{n},{r}"),
    ],
)
def test_one_readers_export_needs_more_users(load, header, pattern):
    with pytest.raises(InvalidInput, match="learns from many users") as caught:
        load(rows(pattern, header))
    assert "--user-column" not in str(caught.value)


def with_ratings(values):
    return "user,item,rating\n" + "".join(f"{n % 4},{n},{v}\n" for n, v in enumerate(values))


@pytest.mark.parametrize(
    ("values", "options", "left"),
    [
        ([-1, 5, 7, 10], {}, {5, 7, 10}),
        ([0, 0, 0, 5, 7, 10] * 3, {}, {5, 7, 10}),
        ([99, 1, 3, 5], {}, {1, 3, 5}),
        ([0, *[1, 2, 5, 7, 10] * 9], {}, {0, 1, 2, 5, 7, 10}),
        ([-1, 0, 1] * 9, {}, {-1, 0, 1}),
        ([-2, -1, 0, 3, 5] * 9, {}, {-2, -1, 0, 3, 5}),
        ([-1, 5, 7, 10], {"unrated": "none"}, {-1, 5, 7, 10}),
        ([0, 4, 5], {"unrated": 0}, {4, 5}),
    ],
)
def test_a_value_apart_from_the_scale_is_no_rating(load, values, options, left):
    ratings, _ = load(with_ratings(values), **options)
    assert (ratings.feedback, {row[2] for row in ratings.rows}) == ("ratings", left)


def test_the_few_zeros_of_real_ratings_stay(data):
    ratings, _ = load_ratings(data / "movietweetings-100k" / "ratings.dat")
    assert (len(ratings.rows), min(row[2] for row in ratings.rows)) == (100_000, 0)


def test_unrated_items_are_seen(save, tmp_path):
    text = "user,item,rating\na,X,9\na,Y,-1\nb,X,10\nb,Y,8\nb,Z,5\nc,Z,-1\n"
    with Recommender.train(save(text), tmp_path / "m", method="cosine") as films:
        assert (films.info().min_rating, films.info().max_rating) == (1, 10)
        assert [rated.id for rated in films.history("a")] == ["X"]
        lists = films.recommend_batch(["a", "c", "a"])
        assert [{item.id for item in each} for each in lists] == [{"Z"}, {"X", "Y"}, {"Z"}]
        assert "Y" in [item.id for item in films.recommend("a", allow_seen=True)]
        films.forget("c")
        assert len(films.recommend("c")) == 3
    assert [event["value"] for event in EventFile(str(save(text)), "ratings", ColumnOptions())] == [
        9,
        10,
        8,
        5,
    ]
    with pytest.raises(InvalidInput, match="--unrated needs ratings"):
        load_ratings(save("user,item,quantity\nu,A,2\n"), FitOptions(unrated=0))


def test_zeros_are_recorded_where_the_scale_has_them(save, tmp_path, monkeypatch):
    folder = tmp_path / "m"
    Recommender.train(save(with_ratings([0, 3, 5, 10])), folder, method="cosine").close()
    monkeypatch.setattr(Connection, "open", lambda _, kind: kind.load(folder))
    file = save("user,item,rating\n" + "".join(f"new,{n},{n * (n > 6)}\n" for n in range(10)))
    record.__wrapped__(file=str(file), columns=ColumnOptions(), connection=Connection())
    with Recommender.load(folder) as films:
        assert len(films.history("new")) == 10


def test_the_recommendation_behind_an_event_is_passed_on(save):
    file = save("recommendationId,user,item\nv3-home-5f,u,A\n,u,B\n")
    events = EventFile(str(file), "clicks", ColumnOptions())
    assert [event["recommendation_id"] for event in events] == ["v3-home-5f", None]


def test_bad_rows_are_skipped_on_request_and_counted(load):
    good = rows("{u},{i},{r},{t}", "user,item,rating,time")
    text = good.replace("\n1,", "\n9,1\n9,1,good,5\n9,1,4,soon\n9.78031E+12,1,4,5\n1,", 1)
    text = text.replace(",5\n", f",{T}\n")
    with pytest.raises(InvalidInput, match=r"line 5: 2 cells.*--skip-bad-rows .* \(1\)"):
        load(text)
    ratings, notes = load(text, skip_bad_rows=True)
    assert ratings.rows == load(good)[0].rows
    assert sum(map(int, re.findall(r"skipped (\d) bad row", "\n".join(notes)))) == 4


def test_a_column_that_is_all_bad_is_not_skipped(load):
    text = rows("{u},{i},PG-{r}", "user,item,rating") + "9,1,4\n"
    with pytest.raises(InvalidInput, match=r"is not a number$"):
        load(text, skip_bad_rows=True)


def test_a_broken_header_is_not_skipped(load):
    with pytest.raises(InvalidInput, match="line 1: 2 cells") as caught:
        load(rows("{i},{u},{r}", "item,user"), skip_bad_rows=True)
    assert "--skip-bad-rows" not in str(caught.value)


def test_bad_rows_of_an_items_file(load, save):
    items = save("id,title,price\nA,Up,1\nB,I, Robot,2\nC,It,ask\nD,Heat,4\n", "items.csv")
    with pytest.raises(InvalidInput, match=r"items\.csv, line 3.*--skip-bad-rows"):
        load("user,item\nu,A\nu,B\n", items=items)
    ratings, notes = load("user,item\nu,A\nu,B\n", items=items, skip_bad_rows=True)
    assert ratings.titles == ["Up", "", "It", "Heat"]
    assert "items.csv: skipped 1 bad row" in "\n".join(notes)
    put = items_to_put(items, {"price": "number"}, ReadOptions(skip_bad_rows=True), None)
    assert [(item["id"], item["price"]) for item in put] == [("A", 1), ("D", 4)]


def test_a_classifier_names_all_doubts_and_skips_bad_rows(save):
    entries = [
        {"day": "02/01/2024", "size": n / 8, "a": "xy"[n % 2], "b": "pq"[n // 10]}
        for n in range(20)
    ]
    entries[3]["size"] = "big"
    file = save("\n".join(map(json.dumps, entries)) + '\n{"day": ')
    with pytest.raises(InvalidInput, match=r"(?s)--date-format.*--label"):
        read_examples(file, skip_bad_rows=True)
    examples = read_examples(file, skip_bad_rows=True, date_format="%d/%m/%Y", label="b").examples
    assert len(examples) == 19
