"""What training makes of users' tables, and what `classify --file` makes of them later."""

import numpy as np
import pandas as pd
import pytest

from nearkin.classifier.results import ClassifierInfo
from nearkin.errors import InvalidInput
from nearkin.v1 import classifier_pb2 as pb
from nearkin_classifier.data.query_file import QueryFile
from nearkin_common.tables import ReadOptions
from tests.training import read

REAL_TABLES = {  # the label, the features, and an accuracy that any sound model reaches
    "iris/iris.data": ("column5", 4, 0.9),
    "iris/Iris.csv": ("Species", 4, 0.9),
    "iris/Iris_kaggle_with_prose.csv": ("Species", 4, 0.9),
    "iris/Iris_kaggle_with_blank_cells.csv": ("Species", 4, 0.9),
    "iris/iris_r_layout.csv": ("Species", 4, 0.9),
    "penguins/penguins.csv": ("species", 7, 0.96),
    "penguins/penguins_raw.csv": ("Species", 14, 0.96),
    "wine/wine.data": ("column1", 13, 0.95),
    "winequality/winequality-red.csv": ("quality", 11, 0.53),
    "breast-cancer-wisconsin/breast-cancer-wisconsin.data": ("column11", 9, 0.94),
    "pendigits/pendigits.tes": ("column17", 16, 0.97),
    "pendigits/pendigits.tra": ("column17", 16, 0.97),
    "pendigits/pendigits_R_writecsv.csv": ("class", 16, 0.97),
    "sonar/sonar.csv": ("column61", 60, 0.75),
    "ionosphere/ionosphere.csv": ("column35", 34, 0.86),
}
SLOW_TO_TUNE = {"pendigits/pendigits.tra", "pendigits/pendigits_R_writecsv.csv"}


def table(**columns):
    """Forty rows, with a measurement in the middle of the given columns."""
    frame = pd.DataFrame({name: np.resize(values, 40) for name, values in columns.items()})
    frame.insert(len(columns) // 2, "size", np.random.default_rng(0).random(40).round(3))
    return frame


def rows_of(served, path):
    model = served.describe_classifier(pb.DescribeClassifierRequest())
    return QueryFile(path, ClassifierInfo.of(model), ReadOptions()).features


@pytest.mark.parametrize("name", REAL_TABLES)
def test_a_real_table_is_read_with_no_options_and_can_be_classified(serve, data, name):
    label, feature_count, accuracy = REAL_TABLES[name]
    served = serve(data / "tables" / name, **({"scale": "none"} if name in SLOW_TO_TUNE else {}))
    examples = served.model.examples
    assert (examples.label_name, len(examples.features)) == (label, feature_count)
    assert served.version.manifest["evaluation"]["accuracy"] > accuracy

    columns = rows_of(served, data / "tables" / name).values()
    for number in examples.numbers[::40]:
        reply = served.ask(*(column[number - 1] for column in columns), explain=True)
        assert (reply.neighbors[0].distance, reply.outlier) == (0, False)


def test_three_copies_of_iris_give_the_same_answers(serve, data):
    queries = np.random.default_rng(0).uniform(0, 7, (500, 4))
    plain, *others = (
        serve(data / "tables/iris" / name).model.classify(queries).shares
        for name in ("iris.data", "Iris.csv", "Iris_kaggle_with_prose.csv")
    )
    assert all((shares == plain).all() for shares in others)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Id", range(1, 41)),
        ("n", range(40)),
        ("Unnamed: 0", np.arange(40) * 3),
        ("PassengerId", np.random.default_rng(0).permutation(9_000)[:40]),
        ("code", np.random.default_rng(0).permutation(40) + 1),
        ("Name", [f"Person {number}" for number in range(40)]),
    ],
)
def test_an_id_is_left_out_unless_kept(serve, name, values):
    frame = table(**{name: values}, label=["a"] * 20 + ["b"] * 20)
    served = serve(frame)
    assert served.names == ["size"]
    assert f"left out {name!r}" in served.notes
    assert serve(frame, keep=name).names == [name, "size"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("price", np.random.default_rng(0).permutation(90_000)[:40] + 1_000),
        ("num_visits", np.random.default_rng(0).permutation(9_000)[:40]),
        ("store_id", [1, 2, 3]),
        ("hour", range(11)),
        ("humid", np.arange(40) * 2),
        ("year", np.arange(40) // 4 + 2000),
    ],
)
def test_a_measurement_is_not_taken_for_an_id(name, values):
    examples = read(table(**{name: values}, label=["a", "b"])).examples
    assert examples.features[0].name == name


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        ({"colour": ["red", "blue"], "CLASS": [1, 2]}, "CLASS"),
        ({"doors": [2, 4], "make": ["ford", "fiat"]}, "make"),
        ({"cultivar": [1, 2, 3], "weight": np.arange(40) / 7}, "cultivar"),
        ({"Survived": [0, 1], "Class": [1, 2, 3]}, None),
        ({"sex": ["f", "m"], "smoker": ["yes", "no"]}, None),
        ({"sex": ["f", "m"], "bought": [0, 1]}, None),
        ({"label": ["f", "m"], "target": [0, 1]}, None),
        ({"weight": np.arange(40) / 7}, None),
    ],
)
def test_the_label_is_found_or_asked_for(columns, label):
    if label:
        assert read(table(**columns)).examples.label_name == label
    else:
        with pytest.raises(InvalidInput, match=r"cannot tell which column is the label.*--label"):
            read(table(**columns))


def test_columns_are_given_by_name_or_position(serve):
    served = serve(
        table(sex=["f", "m"], town=["x", "y", "z"], smoker=[0, 1]), label=1, ignore="TOWN"
    )
    assert (served.model.examples.label_name, served.names) == ("sex", ["size", "smoker"])


def test_labels_that_look_alike_are_pointed_out(serve):
    assert "different classes: 'Cat', 'cat'" in serve("x,label\n.5,Cat\n.7,cat\n.9,dog\n").notes


def test_unlabelled_rows_are_counted_and_keep_their_numbers(serve):
    served = serve("x,label\n0.5,a\n1.5,\n2.5,b\n")
    assert "no label: 1; the first is table0.csv, line 3" in served.notes
    assert served.ask(2.5, explain=True).neighbors[0].row == 3


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,label\n1.5,a\n2.5,a\n", {}, "only one class"),
        ("label\na\nb\n", {"header": True}, "no column to learn from"),
        ("x,label\n1,a\n1e200,b\n", {}, "line 3, column 'x': 1e.200 is too large"),
        ("x,y\n" + "".join(f"{x % 7},{x}.5\n" for x in range(200)), {"label": "y"}, "no classes"),
        ("x,label\n1.5,a\n2.5,b\n", {"scale": "huge"}, "scale must be auto, standard"),
        ("x,label\n1.5,a\n2.5,b\n", {"lable": "x"}, "no option 'lable'"),
    ],
)
def test_refusals_name_the_cause(serve, text, options, message):
    with pytest.raises(InvalidInput, match=message):
        serve(text, **options)


@pytest.mark.parametrize(
    "text",
    [
        "5.1,3.5,1.4,0.2\n4.9,3.0,1.4,0.2\n",
        "5.1,3.5,1.4,0.2,setosa\n4.9,3.0,1.4,0.2,setosa\n",
        "note;Petal Width;PETAL.LENGTH;sepal_width;sepal_length\na;0,2;1,4;3,5;5,1\n"
        "b;0,2;1,4;3;4,9\n",
    ],
)
def test_rows_to_classify_are_matched_by_name_or_position(iris, write, text):
    rows = rows_of(iris, write(text))
    assert list(rows) == iris.names
    assert np.transpose([*rows.values()]).tolist() == [[5.1, 3.5, 1.4, 0.2], [4.9, 3, 1.4, 0.2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5.1,3.5,1.4,0.2,1\n4.9,3.0,1.4,0.2,1\n", "nothing tells which"),
        ("5.1,3.5,1.4\n4.9,3.0,1.4\n", "has 3 columns"),
        (
            "sepal_length,sepal_width,petal_length,pw\n5.1,3.5,1.4,0.2\n",
            "no column for 'petal_width'",
        ),
    ],
)
def test_doubtful_rows_to_classify_are_refused(iris, write, text, message):
    with pytest.raises(InvalidInput, match=message):
        rows_of(iris, write(text))


def test_an_id_in_front_is_not_taken_for_a_headerless_models_first_feature(serve, write):
    served = serve("0.5,1.5,a\n2.5,3.5,b\n")
    with pytest.raises(InvalidInput, match="nothing tells which"):
        rows_of(served, write("1,0.5,1.5\n2,2.5,3.5\n"))


def test_words_after_the_last_numeric_feature_are_set_aside(serve, tmp_path):
    (tmp_path / "rows").write_text("5.1,3.5,1.4,0.2,Iris-setosa\n6.7,3.0,5.2,2.3,Iris-virginica\n")
    assert rows_of(serve("iris"), tmp_path / "rows")["petal_width"].tolist() == [0.2, 2.3]


def test_dates_to_classify_may_be_a_spreadsheets_day_numbers(serve, write):
    served = serve("day,label\n2024-01-30,a\n2024-01-31,b\n")
    assert rows_of(served, write("day\n45322\n")) == {"day": ["2024-01-31T00:00:00"]}
