"""Any table gives the same result in whichever way it is saved."""

import gzip
from datetime import UTC, datetime

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from nearkin.errors import NearkinError
from nearkin.recommender.options import FitOptions
from nearkin_common.ids import MARKS, plain_id
from nearkin_common.tables import ReadOptions, read_table
from tests.recommender.helpers import load_ratings

LATE_DAY = datetime(2024, 1, 31, 10, 30)  # which tells days from months
ids = st.from_regex(r"0?[1-9][0-9]{0,18}|[A-Zé漢][a-z,;' \"]{0,6}[0-9]", fullmatch=True)
times = st.datetimes(datetime(2001, 1, 1), datetime(2030, 1, 1))
ratings = st.lists(
    st.tuples(ids, ids, st.integers(3, 10).map(lambda n: n / 2), times),
    min_size=3,
    max_size=12,
    unique_by=lambda row: row[:2],
)
texts = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
        "decimal": st.sampled_from(".,"),
        "date_format": st.sampled_from(
            ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S"]
        ),
        "quoting": st.sampled_from([0, 1]),
        "index": st.booleans(),
    }
)
WRITERS = [
    lambda frame, text: frame.to_csv(**text).encode(),
    lambda frame, text: frame.to_csv(**text).encode("utf-16"),
    lambda frame, text: gzip.compress(frame.to_csv(**text).encode("utf-8-sig")),
    lambda frame, _: frame.to_json(orient="records", lines=True, date_format="iso").encode(),
    lambda frame, _: frame.to_parquet(),
]


@given(
    rows=ratings,
    order=st.permutations(range(4)),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    write=st.sampled_from(WRITERS),
    text=texts,
)
def test_ratings_are_the_same_however_they_are_saved(
    tmp_path_factory, rows, order, case, write, text
):
    rows = [("u", "i", 4.5, LATE_DAY), *rows]
    frame = pd.DataFrame(rows, columns=[*map(case, ["user id", "item_id", "rating", "date"])])
    path = tmp_path_factory.mktemp("saved") / "ratings"
    path.write_bytes(write(frame.iloc[:, order], text))
    expected = {(*row[:3], int(row[3].replace(tzinfo=UTC).timestamp())) for row in rows}
    assert set(load_ratings(path)[0].rows) == expected


@given(
    cells=st.lists(st.text("ab ,'\"\\%{}?é\t", min_size=1).map(str.strip).filter(bool), min_size=1),
    is_sparse=st.booleans(),
)
def test_what_weka_quotes_is_read_back(tmp_path_factory, cells, is_sparse):
    quoted = ["'" + cell.replace("\\", "\\\\").replace("'", "\\'") + "'" for cell in cells]
    rows = (f"{{0 {cell}, 1 1}}\n" if is_sparse else f"{cell},1\n" for cell in quoted)
    path = tmp_path_factory.mktemp("weka") / "t.arff"
    head = "@relation r\n@attribute a string\n@attribute n real\n@data\n"
    path.write_bytes((head + "".join(rows)).encode())
    assert read_table(path).texts(0) == cells


@given(
    places=st.sets(st.integers(1, 18), max_size=4), bad=st.sampled_from(["7", "u,i,4,9", "u,i,x"])
)
def test_skipping_bad_rows_leaves_exactly_the_others(tmp_path_factory, places, bad):
    lines = [bad if n in places else f"u{n},i{n % 3},{n % 5 + 1}" for n in range(20)]
    path = tmp_path_factory.mktemp("bad") / "t.csv"
    path.write_text("\n".join(["user,item,rating", *lines]))
    ratings, _ = load_ratings(path, FitOptions(skip_bad_rows=True))
    assert set(ratings.user_ids) == {f"u{n}" for n in range(20) if n not in places}


@given(st.lists(st.sampled_from([*"017.-+eE '\"=a", ".0", "e+0", '="']), max_size=7).map("".join))
def test_a_plain_id_stays_and_any_other_has_a_mark(text):
    plain = plain_id(text)
    assert plain_id(plain) == plain
    assert plain == text or any(mark in text for mark in MARKS)


PIECES = [*"ab1,;\t \n\"'{}[]:?#%", '{"a":', "@relation r\n", "@attribute a ", "@data\n", "1 1:"]


@given(
    text=st.lists(st.sampled_from(PIECES), max_size=40).map("".join),
    baskets=st.sampled_from([None, True, False]),
)
def test_any_text_gives_a_table_or_one_of_our_errors(tmp_path_factory, text, baskets):
    path = tmp_path_factory.mktemp("any") / "t"
    path.write_text(text)
    try:
        table = read_table(path, ReadOptions(), baskets=baskets)
        assert {len(table.texts(i)) for i in range(len(table.names))} == {len(table)}
    except NearkinError:
        pass
