"""The learned ranker: when it is used, what it gains, and that its reasons are true."""

import numpy as np
import pytest

from nearkin.recommender.options import FitOptions
from nearkin.v1 import recommender_pb2 as pb
from nearkin_recommender.evaluation import protocol
from nearkin_recommender.pipeline.rank import CANDIDATES
from nearkin_recommender.pipeline.retrieve import LATER
from nearkin_recommender.ranker.network import Examples, forward
from tests.recommender import oracles
from tests.recommender.helpers import (
    START,
    WEEK,
    Served,
    dataset,
    ids,
    noted,
    random_frame,
    recommend,
    scores,
    series_frame,
)
from tests.training import train_recommender

AT = START + 30 * WEEK


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with noted() as notes:
        version = train_recommender(series_frame(), tmp_path_factory.mktemp("model"))
    return Served(version), notes


@pytest.fixture(scope="module")
def sagas(trained):
    return trained[0]


def own_ratings(user):
    own = series_frame().query(f"user == 'u{user}'")
    return dict(zip(own.item, own.rating.astype(float), strict=True))


def test_training_says_whether_it_is_used(trained, serve):
    sagas, notes = trained
    assert sagas.model.parameters["ranker"] == "home"
    assert any(note.startswith("the learned ranker is used for the home page") for note in notes)
    assert serve(random_frame()).model.parameters["ranker"] == "none"


def test_it_beats_the_first_stage_on_held_out_items():
    data = dataset(series_frame())
    _, _, next_item, *_ = protocol.rounds(data)
    ranked, first = (
        protocol.compare(data, next_item, FitOptions(ranker=ranker))[0]["next item"]["blend"].ndcg
        for ranker in (True, False)
    )
    assert ranked.mean() > 1.1 * first.mean()


def test_scores_bases_and_reasons_are_those_of_the_formulas(sagas):
    model, home = sagas.model, sagas.model.placements.home
    for user in range(0, 600, 60):
        history = oracles.histories_of(model).user(user)
        at = int(history.times[-1]) + 100
        listed = recommend(sagas, model.users.ids[user], at=at, explain=True).items
        items = model.catalog.ids.encode([item.id for item in listed])
        first = oracles.blend_parts(model, history, at).sum(axis=0)[items].astype(np.float32)
        (features,) = home.sources.features(history, np.array([at]), items[None], first[None])
        sums = oracles.table_sums(home.sources, history)[:, items]
        np.testing.assert_allclose(features[-len(sums) :], sums, atol=1e-4)

        expected = oracles.network_scores(home.network, features)
        bases = oracles.network_scores(home.network, home.sources.without_history(features))
        assert [item.score for item in listed] == pytest.approx(expected, abs=1e-3)
        assert [item.base for item in listed] == pytest.approx(bases, abs=1e-3)


def test_taking_away_the_top_reason_lowers_a_score_more_than_a_random_item(sagas):
    random, by_reason, at_random = np.random.default_rng(0), [], []
    table = series_frame()
    for _, own in list(table.groupby("user"))[:60]:
        ratings = dict(zip(own.item, own.rating.astype(float), strict=True))
        reply = recommend(sagas, history=ratings, at=AT, explain=True)
        best = next(item for item in reply.items if item.because)
        for falls, gone in [(by_reason, best.because[0].id), (at_random, random.choice(own.item))]:
            rest = {item: value for item, value in ratings.items() if item != gone}
            (after,) = scores(recommend(sagas, history=rest, at=AT, only={"item_ids": [best.id]}))
            falls.append(best.score - after)
    assert np.mean(by_reason) > 3 * abs(np.mean(at_random))
    assert np.mean(np.array(by_reason) > 0) > 0.9


@pytest.mark.parametrize("is_ranked", [True, False])
def test_a_dislike_promotes_nothing(is_ranked, sagas, serve):
    servicer = sagas if is_ranked else serve(random_frame(), tune=False)
    for disliked in map(str, range(10, 40)):
        history = {"0": 5, "50": 5, disliked: 1}
        reply = recommend(servicer, history=history, at=AT, n=80, explain=True)
        assert disliked not in {reason.id for item in reply.items for reason in item.because}


def test_filters_apply_before_candidates_are_cut(sagas):
    everything = ids(recommend(sagas, "u1", at=AT, n=1000))
    assert len(set(everything)) == len(sagas.model.catalog) - len(own_ratings(1)) > CANDIDATES
    last = everything[-30:]
    assert ids(recommend(sagas, "u1", at=AT, n=30, only={"item_ids": last})) == last
    assert ids(recommend(sagas, "u1", at=AT, n=30, exclude=everything[:-30])) == last


def test_the_candidates_hold_the_allowed_items_that_are_related_to_the_latest(sagas):
    home, history = sagas.model.placements.home, oracles.histories_of(sagas.model).user(7)
    latest = history.items[history.values >= 3][-1]
    related = [
        item for item in home.sources.nominees.related.row(latest)[0] if item not in history.items
    ]
    allowed = home.retriever.everything.copy()
    allowed[related[:3]] = False
    (candidates,) = home.candidates(history, np.array([AT]), allowed, False).items
    assert set(related[3:10]) <= set(candidates[:140])
    assert allowed[candidates].all()
    assert not set(history.items) & set(candidates)


def test_precomputed_batched_and_scored_lists_are_the_same(sagas):
    users = [f"u{user}" for user in range(150)]
    for at in (AT, LATER // 10):
        request = pb.RecommendBatchRequest(user_ids=users, options={"at": {"seconds": at}})
        for user, result in zip(users, sagas.recommend_batch(request).results, strict=True):
            scored = recommend(sagas, user, at=at, explain=True)
            assert ids(result) == ids(scored)
            assert scores(result) == pytest.approx(scores(scored), abs=1e-4)


def test_the_network_learns_what_no_weighted_sum_can():
    """The wanted candidate is the one whose two features are closest."""
    features = np.random.default_rng(0).normal(size=(3000, 4, 20)).astype(np.float32)
    wanted = np.abs(features[:, 2] - features[:, 3]).argmin(axis=1)
    targets = np.eye(20, dtype=np.float32)[wanted]
    network = Examples(features.copy(), targets, 0 * targets).fit(np.arange(2500), seed=0)
    found, ranks = np.empty(20, np.float32), []
    for each, place in zip(features[2500:], wanted[2500:], strict=True):
        forward(network, each.copy(), found)
        ranks.append((found > found[place]).sum())
    assert np.mean(ranks) < 2  # chance gives 9.5
