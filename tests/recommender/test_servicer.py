import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin import limits
from nearkin.errors import InvalidInput, NearkinError, NotFound
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.changelog.change import ERASE, Change, keyed_hash
from tests.recommender.helpers import (
    START,
    Served,
    ids,
    predict,
    random_frame,
    ratings_of,
    recommend,
    scores,
    similar,
)

USERS = [f"u{user}" for user in range(60)]
TIMES = [None, START, START + 2_000_000, START + 3_500_000]


def listed(call, request, field):
    """Everything in `field`, page by page."""
    while True:
        reply = call(request)
        yield from getattr(reply, field)
        if not reply.next_page_token:
            return
        request.page_token = reply.next_page_token


@pytest.mark.parametrize("at", TIMES)
@pytest.mark.parametrize("rules", [{}, {"n": 49}, {"n": 70}, {"genres": ["drama"], "n": 15}])
def test_precomputed_live_and_batch_lists_agree(films, version, at, rules):
    live = Served(version)
    live.state.apply([Change("unrate", user, "unknown") for user in USERS])
    replies = [recommend(films, user, at=at, **rules) for user in USERS]
    assert replies == [recommend(live, user, at=at, **rules) for user in USERS]
    options = rules | ({"at": {"seconds": at}} if at else {})
    request = pb.RecommendBatchRequest(user_ids=USERS * 3, options=options)
    assert list(films.recommend_batch(request).results) == replies * 3
    assert list(live.recommend_batch(request).results) == replies * 3
    assert all(scores(reply) == sorted(scores(reply), reverse=True) for reply in replies)


def test_a_visitor_gets_their_taste_and_hears_of_unknown_items(films):
    reply = recommend(films, history=["1", "4", "7", "what"], n=5)
    comedies = [
        [i.genres[0] for i in r.items].count("Comedy") for r in (recommend(films, n=5), reply)
    ]
    assert comedies[0] < 3 <= comedies[1]
    assert reply.unknown_item_ids == ["what"]


def test_a_visitor_who_only_dislikes_gets_the_popular_items(serve):
    servicer = serve(random_frame(), tune=False)
    assert recommend(servicer, history={"1": 0.5}) == recommend(servicer, exclude=["1"])


def test_the_time_of_the_request_counts_in_the_blend(serve):
    servicer = serve(random_frame(), tune=False)
    last = int(random_frame().query("user == 'u1'").timestamp.max())
    soon, later, never = (scores(recommend(servicer, "u1", at=last + s)) for s in (9, 4000, 10**8))
    assert soon != later == never


def test_filters(films):
    everything = recommend(films, "u1", n=1000)
    order, genre = ids(everything), {item.id: item.genres[0] for item in everything.items}
    assert not set(order) & set(ratings_of(films, "u1"))
    assert ids(recommend(films, "u1", exclude=order[:55])) == order[55:65]
    assert ids(recommend(films, "u1", only={"item_ids": [*order[::-9], "?"]})) == order[::-9][::-1]
    assert ids(recommend(films, "u1", only={})) == []
    horror = [item for item in order if genre[item] == "Horror"]
    assert ids(recommend(films, "u1", genres=["HORROR"])) == horror[:10]
    assert ids(recommend(films, "u1", exclude_genres=["drama", "comedy"], n=20)) == horror[:20]
    with pytest.raises(InvalidInput, match="'Westrn'"):
        recommend(films, "u1", genres=["Westrn"])


def test_diversity_keeps_the_best_item_and_mixes_the_rest(films):
    def likeness(reply):
        near = [{i.id: i.score for i in similar(films, item, 100).items} for item in ids(reply)]
        return sum(row.get(item, 0) for row in near for item in ids(reply))

    for user in USERS[:5]:
        plain, mixed = recommend(films, user), recommend(films, user, diversity=0.7)
        assert (ids(mixed)[0], len(set(ids(mixed)))) == (ids(plain)[0], 10)
        assert likeness(mixed) < likeness(plain)


def test_a_rating_beside_each_item_is_the_prediction(films, method):
    reply = recommend(films, "u2", at=START, predict=True)
    predictions = predict(films, "u2", ids(reply), at={"seconds": START}).predictions
    if method == "cosine":  # its scores are no ratings
        assert not any(item.HasField("rating") for item in reply.items)
    else:
        assert [item.rating for item in reply.items] == [p.rating for p in predictions]


def test_ratings_and_users_come_in_pages(films):
    request = pb.ListRatingsRequest(user_id="u1", page_size=4)
    found = [(r.rating, r.time.seconds) for r in listed(films.list_ratings, request, "ratings")]
    own = random_frame().query("user == 'u1'")
    assert found == sorted(zip(own.rating, own.timestamp, strict=True), reverse=True)
    assert list(listed(films.list_users, pb.ListUsersRequest(page_size=7), "user_ids")) == sorted(
        USERS
    )


def test_changes_count_at_once(films, version):
    servicer = Served(version)
    apply = servicer.state.apply
    first, seen = ids(recommend(servicer, "u1"))[0], ratings_of(servicer, "u1")
    dropped, *_ = seen
    now = START + 10**8
    apply([Change("rate", "u1", first, 1.5, now), Change("rate", "u1", "new", 5, now)])
    apply([Change("unrate", "u1", dropped, time=now)])
    del seen[dropped]
    assert ratings_of(servicer, "u1") == seen | {first: 1.5, "new": 5}
    assert set(ids(recommend(servicer, "u1", n=1000))) & {first, dropped} == {dropped}
    assert predict(servicer, "u1", ["5", first]) != predict(films, "u1", ["5", first])

    apply([Change(ERASE, keyed_hash(b"", user), revision=1) for user in ("u2", "u3")])
    assert recommend(servicer, "u2", explain=True) == recommend(servicer, "nobody", explain=True)
    assert predict(servicer, "u2", ["5"]) == predict(servicer, "nobody", ["5"])
    with pytest.raises(NotFound):
        ratings_of(servicer, "u2")

    apply([Change("rate", user, "4", 5, now) for user in ("u3", "fresh")])
    visitor = recommend(servicer, history={"4": 5}, at=now)
    assert recommend(servicer, "u3", at=now) == recommend(servicer, "fresh", at=now)
    assert recommend(servicer, "u3", at=now).items == visitor.items
    users = listed(servicer.list_users, pb.ListUsersRequest(page_size=59), "user_ids")
    assert sorted(users) == sorted({*USERS, "fresh"} - {"u2"})


def test_hidden_items_are_left_out_until_shown(version):
    servicer = Served(version)
    apply = servicer.state.apply
    picks, near = ids(recommend(servicer, "u1", n=12)), ids(similar(servicer, "0", 12))
    hidden = [picks[0], near[0], "unknown"]
    apply([Change("hide", "", item, 1) for item in hidden])
    assert ids(recommend(servicer, "u1")) == [i for i in picks if i not in hidden][:10]
    assert ids(similar(servicer, "0")) == [i for i in near if i not in hidden][:10]
    apply([Change("hide", "", item, 0) for item in hidden])
    assert ids(recommend(servicer, "u1")) == picks[:10]


def test_threads_get_the_same_answers(films):
    def ask(user):
        return recommend(films, user, ["3"], at=START, explain=True, predict=True)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, USERS)) == list(map(ask, USERS))


def test_a_batch_whose_reply_could_be_too_large_says_what_fits(serve):
    table = random_frame()
    servicer = serve(table.assign(title=table.title + "é" * 200), method="cosine")
    request = pb.RecommendBatchRequest(user_ids=USERS * 20, options={"n": 50, "explain": True})
    with pytest.raises(InvalidInput) as refusal:
        servicer.recommend_batch(request)
    assert refusal.value.reason == limits.BATCH_TOO_LARGE
    del request.user_ids[int(refusal.value.metadata["max_rows"]) :]
    assert 0.3 < servicer.recommend_batch(request).ByteSize() / limits.MAX_REPLY_BYTES <= 1


@pytest.mark.parametrize(
    ("query", "expected", "match"),
    [
        ("3", ["3"], pb.MATCH_ID),
        ("the godfather", ["0", "1"], pb.MATCH_TITLE),
        ("Godfather, The (1972)", ["0"], pb.MATCH_TITLE),
        ("AMELIE", ["2"], pb.MATCH_TITLE),
        ("le fabuleux destin d\u2019amélie poulain", ["2"], pb.MATCH_TITLE),
        ("heat", ["4", "3"], pb.MATCH_TITLE),
        ("heat 1972", ["3"], pb.MATCH_TITLE),
        ("se7en", ["5"], pb.MATCH_TITLE),
        ("千と千尋", ["6"], pb.MATCH_TITLE),
        ("part godfather", ["1"], pb.MATCH_WORDS),
        ("godfahter", ["0"], pb.MATCH_CLOSE),
        ("zzz", [], None),
        ("?!", [], None),
    ],
)
def test_search(serve, query, expected, match):
    titles = [
        *("Godfather, The (1972)", "Godfather: Part II, The (1974)"),
        *("Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)", "Heat (1972)", "Heat (1995)"),
        *("Seven (a.k.a. Se7en) (1995)", "千と千尋"),
    ]
    rows = [("u", str(item), title) for item, title in enumerate(titles)] + [("v", "4", titles[4])]
    servicer = serve(pd.DataFrame(rows, columns=["user", "item", "title"]), method="cosine")
    reply = servicer.search_items(pb.SearchItemsRequest(query=query))
    assert ids(reply) == expected
    assert not expected or reply.items[0].match == match


def _messages(descriptor):
    """Any message of that type, as a dict, with a leaning to values that are nearly right."""
    texts = st.sampled_from(["", "1", "7", "u1", "Drama", "9" * 20_000, "\0"]) | st.text(max_size=4)
    numbers = st.integers(-2, 12) | st.sampled_from([1000, -(2**31), 2**31 - 1])
    kinds = {
        "string": texts,
        "bool": st.booleans(),
        "int32": numbers,
        "int64": st.sampled_from([START, 0, -(2**63), 2**63 - 1, -62_135_596_800, 253_402_300_799]),
        "double": st.sampled_from([0.5, 1, 1e308, np.inf, np.nan, -1]),
    }
    by_type = {getattr(descriptor.fields[0], f"TYPE_{k.upper()}"): v for k, v in kinds.items()}
    fields = {}
    for field in descriptor.fields:
        one = _messages(field.message_type) if field.message_type else by_type[field.type]
        fields[field.name] = st.lists(one, max_size=3) if field.is_repeated else one
    return st.fixed_dictionaries({}, optional=fields)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("recommend", pb.RecommendRequest),
        ("recommend_batch", pb.RecommendBatchRequest),
        ("list_similar_items", pb.ListSimilarItemsRequest),
        ("predict", pb.PredictRequest),
        ("list_ratings", pb.ListRatingsRequest),
        ("list_users", pb.ListUsersRequest),
        ("search_items", pb.SearchItemsRequest),
    ],
)
def test_any_request_gets_an_answer_or_a_short_refusal(films, name, kind):
    @settings(max_examples=200)
    @given(_messages(kind.DESCRIPTOR))
    def check(fields):
        try:
            text = str(getattr(films, name)(kind(**fields)))
        except NearkinError as error:
            text = str(error)
            assert len(text) < 400
        else:
            assert ": nan" not in text
            assert "inf\n" not in text

    check()


def test_serving_is_warm_and_light(version, tmp_path):
    script = f"""
import sys
from numba.core.registry import CPUDispatcher
from nearkin import Recommender
films = Recommender.load({str(shutil.copytree(version.path.parent.parent, tmp_path / "m"))!r})
CPUDispatcher.compile = None
films.rate("u2", "1", 4)
options = dict(explain=True, predict=True, genres=["Drama"], diversity=0.5)
for user in ("", "u1", "u2"):
    films.recommend(user, **options)
    films.recommend(user, history=["1"])
    films.recommend_batch([user] * 200, **options)
    films.predict(user, ["1"], explain=True)
films.history("u2")
assert not {{"pandas", "pyarrow", "sklearn", "matplotlib"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
