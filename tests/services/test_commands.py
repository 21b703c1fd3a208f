"""The commands that call a server."""

import csv
import json

import pytest

from tests.servers import free_address, nearkin


@pytest.fixture
def run(iris_server, films_server):
    env = {"NEARKIN_CLASSIFIER": iris_server.address, "NEARKIN_RECOMMENDER": films_server.address}
    return lambda *arguments, status=0: nearkin(*arguments, env=env, status=status)


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_classify_by_position_and_by_name(run):
    assert run("classify", 5.1, 3.5, 1.4, -0.2).stdout.startswith("setosa")
    named = ["petal_width=2.3", "petal_length=5.2", "sepal_width=3", "sepal_length=6.7"]
    answer = json.loads(run("classify", *named, "--explain", "--json").stdout)
    assert (answer["label"], answer["neighbors"][0]["row"]) == ("virginica", 146)
    assert "far outside" in run("classify", 51, 35, 14, 2).stdout


def test_classify_a_file_keeps_its_columns(run, tmp_path):
    rows, out = tmp_path / "rows.csv", tmp_path / "out.csv"
    rows.write_text(
        "tag;petal_width;petal_length;sepal_width;sepal_length\n007;0,2;1,4;3,5;5,1\n=1+1;2,3;5,2;3;6,7\n"
    )
    run("classify", "--file", rows, "--out", out)
    assert [(row["tag"], row["predicted"]) for row in read_csv(out)] == [
        ("007", "setosa"),
        ("'=1+1", "virginica"),
    ]
    assert "virginica" in run("classify", "--file", rows, "--explain").stdout
    assert "overwrite" in run("classify", "--file", rows, "--out", rows, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["classify"], "either"),
        (["classify", 1, 2, 3, 4, "--explian"], "no option '--explian'"),
        (["classify", "a=1", "a=2"], "twice"),
        (["similar", "hamlet"], "5  Hamlet (1948)"),
        (["similar", "4040"], "no item"),
        (["history", "nobody"], "no ratings"),
        (["recommend", "--all"], "--out"),
        (["rate", "u", "1", 11], "from 1 to 5"),
        (["rate", "u", "the godfathr", 5], "--id"),
        (["recommend", "1", "--server", "nowhere"], "HOST:PORT"),
    ],
)
def test_an_error_is_one_message_on_stderr(run, arguments, cause):
    done = run(*arguments, status=1)
    assert (done.stdout, done.stderr.count("error: ")) == ("", 1)
    assert cause in done.stderr


def test_titles_are_taken_as_typed_and_printed_as_they_are(run):
    assert run("similar", "the godfather").stdout.startswith("Like Godfather, The (1972) [1]")
    assert "[REC] (2007)" in run("search", "rec").stdout
    assert json.loads(run("predict", 9, "cafe", "--json").stdout)[0]["title"] == "Café (1990)"
    picks = json.loads(run("recommend", "--liked", "hamlet 1996", "--explain", "--json").stdout)
    assert picks["items"][0]["because"][0]["id"] == "6"


def test_titles_print_in_a_bare_locale(films_server):
    env = {"NEARKIN_RECOMMENDER": films_server.address, "PYTHONIOENCODING": "ascii"}
    assert "Café" in nearkin("search", "cafe", env=env).stdout


def test_a_fallback_says_that_it_is_one(run):
    assert "popular" in run("recommend", "nobody").stdout
    assert "popular" not in run("recommend", 9, "-n", 3).stdout


def test_everyones_lists_are_exported(run, tmp_path):
    run("recommend", "--all", "-n", 40, "--allow-seen", "--predict", "--out", tmp_path / "all.csv")
    rows = read_csv(tmp_path / "all.csv")
    assert {str(user) for user in range(1, 61)} <= {row["user"] for row in rows}
    assert {row["title"] for row in rows if row["item"] == "4"} == {"'=SUM(A1) (2001)"}


def test_live_ratings(run):
    assert "Café" in run("rate", "typist", "cafe", 4.5).stdout
    assert "does not know" in run("rate", "typist", "sku-1", 2).stdout
    run("unrate", "typist", "sku-1")
    history = json.loads(run("history", "typist", "--json").stdout)
    assert [(rated["id"], rated["rating"]) for rated in history] == [("7", 4.5)]
    run("forget", "typist")
    run("history", "typist", status=1)
    run("hide", "the godfather")
    assert "Godfather, The" not in run("recommend", "-n", 40).stdout
    run("show", "1")
    assert "Godfather, The" in run("recommend", "-n", 40).stdout


def test_status(run):
    report = json.loads(run("status", "--json").stdout)
    assert report["classifier"]["info"]["row_count"] == 150
    assert "720 ratings" in run("status", "recommender").stdout


def test_status_tells_a_refusal_from_silence(run, iris_server, films_server):
    servers = ",".join([films_server.address, iris_server.address, free_address()])
    report = json.loads(
        run("status", "recommender", "--server", servers, "--json", status=1).stdout
    )
    assert [each["state"] for each in report["recommender"]["replicas"]] == [
        "ok",
        "refuses",
        "down",
    ]


def test_an_unreachable_server_is_named_with_the_command_that_starts_it():
    address = free_address()
    message = nearkin("recommend", 1, "--server", address, status=1).stderr
    assert address in message
    assert "nearkin serve recommender" in message


def test_the_wrong_server_is_told_apart(run, iris_server):
    message = run("recommend", 1, "--server", iris_server.address, status=1).stderr
    assert "not a Nearkin recommender" in message


@pytest.mark.parametrize(
    ("query", "other"), [("classify 1 2 3 4", "recommender"), ("recommend 9", "classifier")]
)
def test_a_query_imports_only_what_it_needs(run, query, other, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = {line.split()[-1] for line in run(*query.split()).stderr.splitlines()}
    assert "grpc" in imported
    assert not imported & {"numpy", "numba", "pandas", "sklearn", "nearkin.export"}
    assert not imported & {"nearkin.classifier.options", "nearkin.recommender.options"}
    assert [module for module in imported if other in module] == []
