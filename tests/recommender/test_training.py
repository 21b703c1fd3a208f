import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from nearkin.errors import InvalidInput
from nearkin.recommender.options import FitOptions
from nearkin.v1 import recommender_pb2 as pb
from nearkin_recommender.cli import models as commands
from nearkin_recommender.data import training_set
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import DAY, Histories
from nearkin_recommender.linalg.blocks import LocalBlocks
from nearkin_recommender.scorers import ease
from nearkin_recommender.training import trial
from nearkin_recommender.training.fit import fit
from tests.recommender.helpers import START, dataset, frame, ids, predict, random_frame, recommend
from tests.training import train_recommender


def run(*arguments):
    app = typer.Typer()
    app.command()(commands.train)
    app.command()(commands.evaluate)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def fashions(days=60):
    """Ratings in which each week's new items are what everybody rates that week."""
    random = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"i{day // 7 * 12 + random.integers(12)}", 5, START + day * DAY + user)
        for day in range(days)
        for user in random.choice(400, 90, replace=False)
    ]
    table = pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"])
    return table.drop_duplicates(["user", "item"])


def test_any_blocks_give_the_same_model(method, monkeypatch):
    monkeypatch.setattr(trial, "_SAMPLE_EVENTS", 4000)
    data = dataset(random_frame(users=300, items=300))
    (histories,) = data.blocks.collect()
    parts = [
        Histories.stacked([*map(histories.user, part)])
        for part in np.split(np.arange(300), [1, 120])
    ]
    whole, parted = (
        fit(replace(data, events=events), FitOptions(method=method))
        for events in (data.events, LocalBlocks([*map(Events.of_histories, parts)]))
    )
    assert whole.parameters == parted.parameters
    assert whole.evaluation == pytest.approx(parted.evaluation)
    np.testing.assert_allclose(whole.similar.weights, parted.similar.weights, atol=1e-5)
    moved = np.abs(whole.top_n.scores - parted.top_n.scores) > 1e-3
    assert moved.mean() <= 0.002  # where rounding decides which of two tied neighbours is read
    if whole.predictor:
        np.testing.assert_allclose(whole.predictor.pairs, parted.predictor.pairs, atol=1e-3)


@pytest.mark.parametrize("latecomers", [0, 1, 25])
def test_training_finds_a_trend_whatever_few_ratings_come_years_later(serve, latecomers):
    late = [(f"late{n % 3}", f"i{n}", 5, START + 3000 * DAY + n) for n in range(latecomers)]
    table = fashions()
    servicer = serve(
        pd.concat([table, pd.DataFrame(late, columns=table.columns)]) if late else table
    )
    chosen = servicer.describe_recommender(pb.DescribeRecommenderRequest()).model.parameters
    assert chosen["ranker"] == "home" or float(chosen["trend"]) + float(chosen["popular_share"])
    for user in ("", "u1"):
        assert all(int(item[1:]) >= 84 for item in ids(recommend(servicer, user, n=5)))


def test_training_finds_that_tastes_decide_the_ratings(serve):
    random = np.random.default_rng(0)
    rows = [
        (user, item, 1 + 3 * ((user + item) % 2 == 0) + random.integers(2))
        for user in range(100)
        for item in random.choice(60, 12, replace=False)
    ]
    servicer = serve(pd.DataFrame(rows, columns=["user", "item", "rating"]))
    history = [{"item_id": str(item), "rating": 5 - 4 * (item % 2)} for item in range(8)]
    even, odd = (p.rating for p in predict(servicer, "", ["20", "21"], history=history).predictions)
    assert even > 3.8
    assert odd < 2.2


def test_fixed_settings_stay(tmp_path):
    chosen = train_recommender(fashions(), tmp_path, trend=0, popular_share=0, ridge=7).manifest[
        "parameters"
    ]
    assert (chosen["trend"], chosen["popular_share"], chosen["ridge"]) == (0, 0, 7)


def test_a_rare_item_beyond_the_head_reaches_those_who_share_its_raters_taste(serve, monkeypatch):
    monkeypatch.setattr(training_set, "_MIN_HEAD", 20)
    monkeypatch.setattr(ease, "_MAX_HEAD", 20)
    rare = frame(" ".join(f"{u},{i},5,{START}" for u in "pq" for i in "XY9"))
    servicer = serve(pd.concat([random_frame().iloc[:, :4].astype(str), rare]), tune=False)
    assert ids(recommend(servicer, history=["X"]))[0] == "Y"
    reply = recommend(servicer, history=["9"], only={"item_ids": ["X"]})
    assert reply.strategy == pb.STRATEGY_PERSONAL


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([0.5, 3, 5], (0.5, 5, 4)),
        ([0, 7, 10], (0, 10, 8)),
        ([3, 4], (1, 5, 4)),
        ([-10, 2.2, 10], (-10, 10, 5)),
        ([20, 55, 100], (1, 100, 80)),
    ],
)
def test_liked_follows_from_the_scale(serve, values, scale):
    servicer = serve(" ".join(f"u,i{n},{v}" for n, v in enumerate(values)), feedback="ratings")
    facts = servicer.describe_recommender(pb.DescribeRecommenderRequest())
    assert (facts.min_rating, facts.max_rating, facts.liked_rating) == scale


def test_liked_can_be_set(serve):
    rows = "u,A,5 u,B,3 w,C,5 x,C,5 v,A,5"
    assert ids(recommend(serve(rows), "v")) == ["C", "B"]
    assert ids(recommend(serve(rows, liked=3), "v")) == ["B", "C"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"method": "als"}, "blend or cosine"),
        ({"neighbors": 0}, "--neighbors"),
        ({"neighbors": "all"}, "--method cosine"),
        ({"ridge": float("nan")}, "--ridge"),
        ({"visit_share": 2}, "--visit-share"),
        ({"method": "cosine", "trend": 1}, "of the blend"),
        ({"liked": 9}, "highest value is 5"),
        ({"rigde": 1}, "no option 'rigde'"),
    ],
)
def test_wrong_options_are_named(tmp_path, options, named):
    with pytest.raises(InvalidInput, match=named):
        train_recommender(frame("u,A,5 u,B,1"), tmp_path, **options)


def test_the_commands(tmp_path):
    file, report = tmp_path / "<b>.csv", tmp_path / "report.html"
    random_frame().to_csv(file, index=False)
    assert "Trained v1" in run("train", file, "--out", tmp_path / "model")
    trained = json.loads(run("train", file, "--out", tmp_path / "model", "--ridge", 9, "--json"))
    assert (trained["version"], trained["parameters"]["ridge"]) == ("v2", 9)

    assert "MSE on the training ratings" in run("evaluate", file, "--method", "cosine")
    evaluation = json.loads(run("evaluate", file, "--json", "--report", report))
    assert list(evaluation["splits"]) == ["same visit", "returning"]
    page = report.read_text()
    assert page.count("<svg") == 2
    assert "&lt;b&gt;.csv" in page
    assert f"{evaluation['splits']['returning']['methods']['blend']['ndcg']['value']:.3f}" in page
