"""Repeats, and the lists of the home page, a product page and a cart."""

import pytest

from nearkin.recommender.options import FitOptions
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.changelog.change import Change
from nearkin_recommender.evaluation import report
from nearkin_recommender.evaluation.summary import evaluate
from nearkin_recommender.training.fit import fit
from tests.recommender.helpers import START, dataset, frame, ids, orders_frame, recommend, similar

ORDERS = orders_frame()


@pytest.fixture(scope="module")
def shop(serve):
    return serve(ORDERS)


def bought(customer):
    return ORDERS[ORDERS.customer_id == customer].product_id.value_counts()


def test_the_home_page_holds_what_is_bought_again_and_says_so(shop):
    assert shop.describe_recommender(pb.DescribeRecommenderRequest()).repeats
    for customer in ORDERS.customer_id.unique()[:40]:
        counts = bought(customer)
        if counts.iloc[0] >= 3:
            listed = {item.id: item for item in recommend(shop, customer, explain=True).items}
            reason = listed[counts.index[0]].because[0]
            assert (reason.id, reason.cause) == (counts.index[0], pb.CAUSE_REPEAT)
        discoveries = ids(recommend(shop, customer, allow_seen=False))
        assert len(discoveries) == 10
        assert not set(discoveries) & set(counts.index)


def test_films_are_not_repeated(films):
    assert not films.describe_recommender(pb.DescribeRecommenderRequest()).repeats
    assert "0" not in ids(recommend(films, history=["0"], n=89))
    assert "0" in ids(recommend(films, history=["0"], n=90, allow_seen=True))


def test_a_cart_gets_what_completes_it(shop):
    for first in range(0, 100, 10):
        cart = [f"p{first}", f"p{first + 3}"]
        reply = recommend(shop, "c1", cart=[*cart, "nothing"], explain=True)
        assert set(ids(reply)[:2]) == {f"p{first + 1}", f"p{first + 2}"}
        assert not set(ids(reply)) & set(cart)
        assert {item.because[0].cause for item in reply.items[:2]} == {pb.CAUSE_CART}
        assert reply.unknown_item_ids == ["nothing"]


def test_a_cart_needs_no_orders_in_the_data(films):
    reply = recommend(films, cart=["3", "6"], n=88)
    assert reply.strategy == pb.STRATEGY_PERSONAL
    assert len(set(ids(reply)) - {"3", "6"}) == 88


def test_a_product_page_follows_the_product(shop, films):
    for item in range(0, 100, 10):
        reply = recommend(shop, "c1", viewing=f"p{item}", explain=True)
        assert ids(reply)[0] == f"p{item + 1}"
        assert reply.items[0].because[0].cause == pb.CAUSE_VIEWING
        assert f"p{item}" not in ids(reply)
    assert ids(recommend(films, viewing="7", n=1)) == ids(similar(films, "7", n=1))
    page, home = ids(recommend(films, "u1", viewing="7")), ids(recommend(films, "u1"))
    near = ids(similar(films, "7", n=20))
    assert len(set(page) & set(near)) > max(6, len(set(home) & set(near)))


def test_a_viewed_item_stays_recommendable_and_a_bought_one_does_not(serve):
    rows = " ".join(f"u{n},A,view u{n},B,view u{n},B,purchase u{n},C{n},view" for n in range(5))
    shop = serve(frame(rows, ("user", "item", "event")))
    reply = recommend(shop, "u0", explain=True)
    assert "B" not in ids(reply)
    assert {item.id: item.because[0].cause for item in reply.items[:2]}["C0"] == pb.CAUSE_INTEREST


def test_a_live_view_stays_recommendable_in_a_model_of_purchases(serve):
    shop = serve("u,A u,B v,A v,B w,A")
    shop.state.apply([Change("event:view", "w", "B", 1, START)])
    assert ids(recommend(shop, "w")) == ["B"]
    shop.state.apply([Change("event:purchase", "w", "B", 1, START + 1)])
    assert ids(recommend(shop, "w")) == []


def test_a_ranker_is_not_reused_on_data_that_gives_other_features(shop):
    assert shop.model.networks
    once_each = dataset(ORDERS.drop_duplicates(["customer_id", "product_id"]))
    assert not fit(once_each, FitOptions(tune=False), like=shop.model).networks
    assert fit(dataset(ORDERS), FitOptions(), like=shop.model).networks == shop.model.networks


def test_a_mistyped_user_is_told_from_one_without_overlap(serve):
    servicer = serve("u,A v,B w,B w,C")
    assert [recommend(servicer, user).user_known for user in ("u", "uu", "")] == [
        True,
        False,
        False,
    ]
    results = servicer.recommend_batch(pb.RecommendBatchRequest(user_ids=["u", "uu"])).results
    assert [result.user_known for result in results] == [True, False]


def test_orders_are_evaluated_as_next_orders_and_carts():
    evaluation = evaluate(dataset(ORDERS), FitOptions(ranker=False))
    ndcg = {
        name: {method: figures.ndcg.value for method, figures in split.methods.items()}
        for name, split in evaluation.splits.items()
    }
    assert list(ndcg) == ["next order", "cart", "calendar"]
    for task, rule in [("next order", "bought before"), ("cart", "cosine over orders")]:
        assert ndcg[task][rule] > 3 * ndcg[task]["recent popularity"]
        assert ndcg[task]["blend"] > 0.95 * ndcg[task][rule]
    rows = {method: cells for method, *cells in next(report.tables(evaluation)).rows}
    assert [*map(bool, rows["cosine over orders"])] == [False, True, False]
