"""Small inputs on which recommenders go wrong."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from nearkin.errors import Unsupported
from nearkin.v1 import recommender_pb2 as pb
from tests.recommender.helpers import (
    frame,
    ids,
    predict,
    random_frame,
    ratings_of,
    recommend,
    scores,
    similar,
)


def having(**items):
    return " ".join(f"{user},{item}" for user, own in items.items() for item in own)


def test_seen_items_stay_out_and_nothing_pads_the_list(serve, method):
    servicer = serve(having(u1="AB", u2="ABC"), method=method)
    reply = recommend(servicer, "u1")
    assert (ids(reply), reply.strategy) == (["C"], pb.STRATEGY_PERSONAL)
    assert sorted(ids(recommend(servicer, "u1", allow_seen=True))) == ["A", "B", "C"]


def test_the_cut_comes_after_the_filter(serve, method):
    servicer = serve(having(u1="ABC", u2="ABC", u3="ABC", u4="ADE"), method=method)
    assert sorted(ids(recommend(servicer, "u1", n=2))) == ["D", "E"]


def test_with_ties_each_list_starts_the_next(serve, method):
    servicer = serve(having(u="A", v="ABCDE"), method=method)
    lists = [ids(recommend(servicer, "u", n=n)) for n in (1, 2, 3, 4)]
    assert lists == [lists[-1][:n] for n in (1, 2, 3, 4)]


def test_a_batch_with_a_user_who_has_seen_all_and_an_unknown_one(serve, method):
    servicer = serve(having(all="ABC", u="A", v="AB"), method=method)
    request = pb.RecommendBatchRequest(user_ids=["all", "nobody", "v"])
    results = servicer.recommend_batch(request).results
    assert [ids(result) for result in results] == [[], ["A", "B", "C"], ["C"]]
    assert [result.strategy for result in results[1:]] == [
        pb.STRATEGY_POPULAR,
        pb.STRATEGY_PERSONAL,
    ]


def test_zero_is_a_rating(serve, method):
    servicer = serve("p,A,0 q,A,0 q,B,4 r,B,5", method=method)
    assert ids(recommend(servicer, "p")) == ["B"]
    assert np.isfinite(scores(recommend(servicer, "p")) + scores(recommend(servicer, "r"))).all()
    assert np.isfinite(predict(servicer, "r", ["A"]).predictions[0].rating)
    assert ratings_of(servicer, "p") == {"A": 0}


def test_an_id_is_text(serve, method):
    items = ["007", "7", "0", "9007199254740993", "18446744073709551616"]
    table = pd.DataFrame({"user": "7", "item": items, "title": [f"Film {i}" for i in items]})
    servicer = serve(table, method=method)
    for unknown in ("07", "nobody"):
        reply = recommend(servicer, unknown)
        assert reply.strategy == pb.STRATEGY_POPULAR
        assert {i.id: i.title for i in reply.items} == {i: f"Film {i}" for i in items}
        assert all(item.fallback for item in reply.items)


def test_one_shared_rater_does_not_make_items_similar(serve, method):
    servicer = serve(
        having(z="Z", **{f"u{n}": "AB" for n in range(49)}) + " z,A z,B", method=method
    )
    assert ids(similar(servicer, "A")) == ["B", "Z"]


def test_nor_does_one_of_few_raters_in_the_blend(serve):
    others = {f"u{n}": "B" for n in range(300)}
    assert ids(similar(serve(having(p="ABZ", q="AB", r="A", s="A", **others)), "A")) == ["B", "Z"]


def test_a_dislike_is_no_recommendation(serve):
    assert ids(recommend(serve("u,A,5 u,B,5 u,C,1 v,A,5"), "v")) == ["B", "C"]
    right_after = serve("u,B,5,100 u,A,5,200 u,C,1,300 v,A,5,400")
    assert ids(recommend(right_after, "v", at=400)) == ["B", "C"]


def test_buying_one_is_no_dislike_and_counts_have_no_ratings(serve, method):
    table = frame("u,A,5 u,B,1 v,A,1 w,C,3 x,C,2", ["customer", "product", "quantity"])
    servicer = serve(table, method=method)
    assert ids(recommend(servicer, "v")) == ["B", "C"]
    with pytest.raises(Unsupported, match="counts"):
        predict(servicer, "v", ["B"])
    with pytest.raises(Unsupported, match="counts"):
        recommend(servicer, "v", predict=True)


@pytest.mark.parametrize("rows", ["u,A,5", "u,A,1,100", "u,A,3,5 u,B,3,5 v,A,3,5", "u,A v,B"])
def test_the_smallest_data_sets_train(serve, method, rows):
    assert ids(recommend(serve(rows, method=method)))[0] == "A"


def test_a_real_valued_rating_comes_back_as_written(serve):
    assert ratings_of(serve("u,A,3.3 u,B,4.87", feedback="ratings"), "u") == {"A": 3.3, "B": 4.87}


def test_all_distinct_items_train_in_bounded_memory(serve, method):
    numbers = np.arange(65_000)
    table = pd.DataFrame({"user": numbers // 50, "item": numbers, "rating": numbers % 5 + 1})
    serve(random_frame(users=300), method=method)  # compiling is slow while memory is traced
    tracemalloc.start()
    try:
        servicer = serve(table, method=method)
        assert tracemalloc.get_traced_memory()[1] < 1e9
    finally:
        tracemalloc.stop()
    assert int(ids(recommend(servicer, history=["64950"]))[0]) // 50 == 64950 // 50
