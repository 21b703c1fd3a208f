"""JSON, ARFF, LIBSVM and RecBole's atomic files."""

import json

import pandas as pd
import pytest

from nearkin.errors import InvalidInput
from tests.recommender.helpers import load_ratings
from tests.tables.helpers import parquet_of, zipped
from tests.training import read as read_examples

REVIEWS = [
    {"reviewerID": "007", "asin": 2**64, "overall": 4.125, "unixReviewTime": 1_600_000_000},
    {"asin": "2020-01-01", "reviewerID": 7, "overall": 980, "unixReviewTime": None, "vote": "2"},
]
ARFF = r"""% A poll
@RELATION 'the poll'

@attribute 'first answer' {'n','y'}
@ATTRIBUTE size	NUMERIC
@attribute note string
@attribute floor { 1, 2 }
@attribute party {rouge, "bleu, foncé"}
@data
'n', 1.125, 'it\'s, so', 1, rouge
% in between
y,980,"a",2,"bleu, foncé"
?,?,'?',1,?
{1 3, 2 'b c', 4 "bleu, foncé"}
"""


@pytest.mark.parametrize(
    "text",
    [
        "\r\n\r\n".join(map(json.dumps, REVIEWS)),
        json.dumps(REVIEWS),
        json.dumps({"count": 2, "reviews": REVIEWS}, indent=1),
        pd.DataFrame(REVIEWS).astype({"asin": str, "unixReviewTime": "Int64"}).to_json(),
    ],
    ids=["lines", "list", "member", "columns"],
)
def test_json_keeps_its_values_as_written(read, text):
    table = read(text)
    assert table.names == ["reviewerID", "asin", "overall", "unixReviewTime", "vote"]
    assert [table.texts(i) for i in (0, 1, 4)] == [
        ["007", "7"],
        [str(2**64), "2020-01-01"],
        ["", "2"],
    ]
    assert table.numbers(2).tolist() == [4.125, 980]
    assert table.times(3)[0] == 1_600_000_000


@pytest.mark.parametrize("form", ["json", "parquet"])
def test_nested_objects_become_columns_and_lists_stay(read, form):
    rows = [{"user": {"id": n, "geo": {"town": "Rome"}}, "v": [0.5, n, 2]} for n in (1, 2)]
    text = "\n".join(map(json.dumps, rows))
    table = read(text if form == "json" else parquet_of(pd.DataFrame(rows)))
    assert (table.names, table.find(["userId"])) == (["user.id", "user.geo.town", "v"], 0)
    assert table.vectors(2).tolist() == [[0.5, 1, 2], [0.5, 2, 2]]


def test_half_a_character_in_json_is_replaced(read):
    assert read('{"a": "hi \\ud83d"}\n{"a": "b"}').texts(0) == ["hi ?", "b"]


def test_arff(read, columns):
    table = read(ARFF.replace("\n", "\r\n"))
    assert columns(table) == {
        "first answer": ["n", "y", None, "n"],
        "size": [1.125, 980, None, 3],
        "note": ["it's, so", "a", "?", "b c"],
        "floor": ["1", "2", "1", "1"],
        "party": ["rouge", "bleu, foncé", None, "bleu, foncé"],
    }
    assert table.where(1) == "table.csv, line 12"


@pytest.mark.parametrize("head", [ARFF.partition("@data")[0] + "@data\n", "'a','b',c,d,'Class'\n"])
def test_single_quotes_are_no_part_of_classes_or_categories(save, head):
    rows = "'n',1.5,'it\\'s, so',1,'rouge'\n'y',2.5,\"O'Neil\",2,'bleu, foncé'\n" * 3
    examples = read_examples(save(head + rows)).examples
    assert examples.classes == ["bleu, foncé", "rouge"]
    assert [examples.features[i].categories for i in (0, 2)] == [["n", "y"], ["O'Neil", "it's, so"]]


def test_apostrophes_that_quote_nothing_stay(read):
    titles = ["'71", "'Til Tuesday", "Singin'", "'Allo 'Allo!"]
    table = read("a,b,n\n" + "".join(f"{title},Rockin',1\n" for title in titles))
    assert table.texts(0) == titles


def test_libsvm(read, save, columns):
    text = "# a comment\n+1 1:0.5 3:-2\n-1\n-1 qid:4 2:1e3 # another\n"
    assert columns(read(text)) == {
        "label": [1, -1, -1],
        "feature1": [0.5, 0, 0],
        "feature2": [0, 0, 1000],
        "feature3": [-2, 0, 0],
    }
    assert read_examples(save(text)).examples.classes == ["1", "-1"]
    names = ["feature0", "feature1", "feature2"]
    assert columns(read("0 1:5\n", names)) == dict(
        zip(["label", *names], [[0], [0], [5], [0]], strict=True)
    )
    assert read("u,2024-01-31 10:30\nv,2024-01-31 10:31\n").names == ["column1", "column2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', "line 2: no JSON at character 8.*--skip-bad-rows"),
        ('{"a": 1}\n[2]\n', "line 2: not an object"),
        ('[{"a": 1},\n{"a": 2', "as JSON: .* line 2"),
        (ARFF + "n,1,a\n", "line 15: 3 cells where the table has 5"),
        (ARFF + "{5 1}\n", "line 15: a sparse row"),
        (ARFF.replace("string", "relational"), "'note' is repeated, or relational"),
        ("1 2:1 1:1\n", "as LIBSVM: .*sorted"),
        ("rose 1:1\n", "as LIBSVM: .*rose"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(InvalidInput, match=message):
        read(text)


@pytest.mark.parametrize("given", ["folder", "file", "archive"])
def test_atomic_files(save, given):
    files = {
        "shop.inter": "user_id:token\titem_id:token\trating:float\nu\t1\t4\nv\t2\t5\n",
        "shop.item": "item_id:token\tmovie_title:token_seq\tclass:token_seq\n"
        "1\tThe Oats\tComedy Drama\n2\tFigs\tDrama\n",
        "shop.user": "user_id:token\tage:token\nu\t30\n",
    }
    file, *_ = (save(text, f"shop/{name}") for name, text in files.items())
    paths = {"folder": file.parent, "file": file, "archive": save(zipped(files))}
    ratings, _ = load_ratings(paths[given])
    assert ratings.rows == [("u", "1", 4), ("v", "2", 5)]
    assert (ratings.titles, ratings.genres) == (
        ["The Oats", "Figs"],
        [["Comedy", "Drama"], ["Drama"]],
    )
