"""A folder of parts reads as one table, here and on a cluster."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nearkin.errors import InvalidInput
from nearkin.recommender.options import FitOptions
from nearkin_common.changelog.change import keyed_hash
from nearkin_recommender.data.events import CLEAR, SET
from nearkin_recommender.data.interactions import Interactions
from nearkin_recommender.data.readers.sources import opened
from nearkin_recommender.distributed import dataset as spreading
from nearkin_recommender.distributed.cluster import connected
from nearkin_recommender.live.merging import ForgottenUsers
from tests.recommender.helpers import flat, load_ratings, noted

HEAD = "user,item,rating,time\n"


def plain(ratings, notes):
    rows = [row if len(row) == 4 else (*row, None) for row in ratings.rows]
    titles = dict(zip(ratings.item_ids, ratings.titles, strict=True))
    facts = {"users": ratings.user_ids, "order": ratings.item_ids, "feedback": ratings.feedback}
    timed = len(ratings.rows[0]) == 4
    return {"rows": rows, "titles": titles, "timed": timed, "notes": notes, **facts}


def read_here(path, changes=(None, None), **options):
    return plain(*load_ratings(path, FitOptions(**options), *changes))


@pytest.fixture(scope="module")
def read_there(cluster):
    with connected(cluster.address) as connection:

        def read(path, changes=(None, None), **options):
            options = FitOptions(**options)
            with opened(path, options) as source, noted() as notes:
                dataset = spreading.spread(connection, source, options, *changes)
            return plain(flat(dataset), notes)

        yield read


@pytest.fixture(params=["here", "on a cluster"])
def read(request):
    return read_here if request.param == "here" else request.getfixturevalue("read_there")


def test_pairs_merge_across_parts_in_the_order_of_their_numbers(read, write):
    parts = {
        "part-2.csv": HEAD + "007,A,1,5\n7,A,2,9\n10,B,4,\n",
        "part-10.csv": "time;rating;item;user\n5;3;A;007\n8;5;A;7\n3;;B;7\n",
        "part-3.csv": HEAD,
        "part-4.csv": "",
        "part-5.csv": "9,B,5,4\n",
        "_SUCCESS": "",
    }
    found = read(write(parts))
    expected = [("007", "A", 3, 5), ("7", "A", 2, 9), ("9", "B", 5, 4), ("10", "B", 4, 3)]
    assert found["rows"] == expected
    assert "data: 7 rows in 5 parts" in found["notes"]
    assert found["notes"][-3:] == [
        "rows with no time, taken as the oldest: 1, first at part-2.csv, line 4, column 'time'",
        "rows skipped for having no value: 1, first at part-10.csv, line 4, column 'rating'",
        "rows merged with another of the same user and item (the latest stands): 2",
    ]


def test_types_are_numbered_alike_in_all_parts(read, write):
    head = "user,item,event\n"
    parts = {"1.csv": head + "u,A,share\nv,A,buy\n", "2.csv": head + "u,B,like\nv,B,share\n"}
    found = read(write(parts), event={"like": 2, "share": 3})
    assert [row[:3] for row in found["rows"]] == [
        ("u", "A", 3),
        ("u", "B", 2),
        ("v", "A", 1),
        ("v", "B", 3),
    ]


def test_a_file_for_each_type(read, write):
    found = read(write({"views.csv": "user,item\nu,A\n", "sales.csv": "qty,item,user\n2,A,u\n"}))
    assert (found["feedback"], found["rows"]) == ("events", [("u", "A", 2.25, None)])


def test_a_return_in_another_part_cancels_a_purchase(read, write):
    head = "customer,product,quantity\n"
    found = read(
        write({"1.csv": head + "u,A,2\nu,B,1\nv,A,1\n", "2.csv": head + "v,A,-1\nu,A,3\n"})
    )
    assert found["rows"] == [("u", "A", 5, None), ("u", "B", 1, None)]
    assert found["users"] == ["u"]


def test_feedback_is_decided_on_all_parts(read, write):
    """The first alone would be clicks."""
    found = read(write({"1.csv": HEAD + "u,A,1,1\nv,A,1,1\n", "2.csv": HEAD + "u,B,5,2\n"}))
    assert (found["feedback"], found["rows"][1]) == ("ratings", ("u", "B", 5, 2))


def test_a_part_without_times_is_the_oldest(read, write):
    found = read(write({"1.csv": HEAD + "u,A,4,\n", "2.csv": HEAD + "u,B,5,70\nu,C,5,80\n"}))
    assert [row[3] for row in found["rows"]] == [70, 70, 80]


@pytest.mark.parametrize("inner", ["", "ratings/", "ratings.csv/year=2024/", "2024/01/"])
def test_titles_come_from_beside_the_parts(read, write, inner):
    parts = {f"{inner}{n}.csv": f"{HEAD}u,{n},{n},1\n" for n in (4, 5)}
    folder = write(parts | {"movies.csv": "item,title\n4,Four\n5,Five\n6,Six\n"})
    for path in [folder, folder / "ratings"] if inner == "ratings/" else [folder]:
        assert read(path)["titles"] == {"4": "Four", "5": "Five", "6": "Six"}


def test_titles_come_from_within_the_parts(read, write):
    head = "user,item,title\n"
    found = read(write({"1.csv": head + "u,A,Alien\n", "2.csv": head + "v,B,Brazil\nv,A,Other\n"}))
    assert found["titles"] == {"A": "Alien", "B": "Brazil"}


GOOD = HEAD + "".join(f"u{n},A,{n % 5 + 1},{n + 1}\n" for n in range(200))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (HEAD + "u,A,4,1\nu,B,good,1\n", "y=2/0.csv, line 3, column 'rating': 'good' is not a"),
        (HEAD + "u,A,4,1\nu,B,45,1\n", "y=2/0.csv, line 3, column 'rating': 45 is far off"),
        (HEAD + "u,A,4,1\nu,B,4\nu,C,4,1\n", "y=2/0.csv, line 3: 3 cells"),
        ("user,item,stars,time\nu,A,4,1\n", "y=2/0.csv has the columns .* but y=1/0.csv has"),
    ],
)
def test_a_fault_names_its_part_and_line(read, write, second, message):
    with pytest.raises(InvalidInput, match=f"^{message}"):
        read(write({"y=1/0.csv": GOOD, "y=2/0.csv": second}))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.csv": GOOD, "test.csv": GOOD}, "name the parts of one table alike"),
        ({"y=1/train.csv": GOOD, "y=1/test.csv": GOOD}, "name the parts of one table alike"),
        ({"1.csv": HEAD, "2.csv": ""}, "no part of data has any rows"),
        ({"1.csv": HEAD + "u,,4,1\n", "2.csv": HEAD + ",A,4,1\n"}, "has no ratings to learn from"),
        ({f"rating={n}/0.csv": "user,item\nu,A\n" for n in (1, 5)}, "in the folder's name only"),
        ({"date=2024-01-31/0.csv": "user,item\nu,A\n"}, "give --time-column none"),
    ],
)
def test_a_doubtful_folder_is_refused(read, write, files, message):
    with pytest.raises(InvalidInput, match=message):
        read(write(files))


def test_values_are_sampled_evenly_from_large_and_small_parts(write):
    """Ten small parts of large counts must not outweigh the ones in a large part."""
    head = "user,item,value\n"
    ones = head + "".join(f"{n},A,1\n" for n in range(210_000))
    parts = {f"{n}.csv": head + "".join(f"{u},B{n},60\n" for u in range(9_000)) for n in range(10)}
    assert load_ratings(write(parts | {"10.csv": ones}))[0].feedback == "counts"


USERS = st.sampled_from(["1", "2", "02", "10", "9", "-3", "x"])
ITEMS = st.sampled_from(["1", "10", "2", "b"])
ROWS = st.tuples(USERS, ITEMS, st.integers(-1, 3), st.sampled_from(["", 5, 6, 7]))
LIVE = st.tuples(USERS, st.sampled_from(["", "1", "new"]), st.sampled_from([None, 2.0]))


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(ROWS, max_size=12), min_size=2, max_size=4),
    st.sampled_from(["ratings", "counts", "clicks"]),
    st.lists(LIVE, max_size=4),
)
def test_a_cluster_reads_what_one_file_holds(
    read_there, tmp_path_factory, monkeypatch, parts, feedback, live
):
    monkeypatch.setattr(spreading, "MAX_BLOCK_ROWS", 6)
    folder = tmp_path_factory.mktemp("parts")
    parts[0].append(("5", "1", 3, ""))
    texts = ["".join(",".join(map(str, row)) + "\n" for row in part) for part in parts]
    for number, text in enumerate(texts):
        (folder / f"{number}.csv").write_text(HEAD + text)
    whole = tmp_path_factory.mktemp("whole") / "all.csv"
    whole.write_text(HEAD + "".join(texts))
    rated = [change for change in live if change[1]]
    records = [
        (n, n, value or 0, 6, SET if value else CLEAR, 0) for n, (*_, value) in enumerate(rated)
    ]
    changes = (
        Interactions.of_records(
            [user for user, *_ in rated], [item for _, item, _ in rated], records
        ),
        ForgottenUsers(b"", {keyed_hash(b"", user): 6 for user, item, _ in live if not item}),
    )

    there = read_there(folder, changes, feedback=feedback)
    assert there == read_here(folder, changes, feedback=feedback)
    assert there | {"notes": []} == read_here(whole, changes, feedback=feedback) | {"notes": []}


def test_a_relative_path_reaches_the_workers(read_there, write, monkeypatch):
    monkeypatch.chdir(write({"1.csv": GOOD, "2.csv": GOOD}))
    assert len(read_there(os.curdir)["rows"]) == 200
