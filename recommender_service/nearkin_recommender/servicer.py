"""The read RPCs of RecommenderService, for one version of a model."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from nearkin import limits
from nearkin.errors import NotFound, quoted
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.registry import Version
from nearkin_recommender.answers.recommender import NOTHING, Picks, Recommender
from nearkin_recommender.answers.rules import Rules
from nearkin_recommender.answers.search import TitleSearch
from nearkin_recommender.live.changes import Changes
from nearkin_recommender.messages import requests
from nearkin_recommender.messages.replies import MAX_REASONS, ItemWriter, add_reasons, described
from nearkin_recommender.model.histories import NO_TIME
from nearkin_recommender.model.model import Model
from nearkin_recommender.model.ranker import LATER
from nearkin_recommender.model.scale import as_written

_MAX_GENRES = 1_000
_MAX_EXPLAINED_USERS = 1_000  # in a batch, so that one call does about a second's work at most
_MAX_PREDICTED_USERS = 250
_ROOM = limits.MAX_REPLY_BYTES - 2**10  # for what a reply lists


class RecommenderServicer:
    def __init__(self, version: Version, changes: Changes | None = None) -> None:
        self._version = version
        self._version_name = version.name
        self._model = model = Model.from_contents(version.load())
        self.scale = model.scale
        self._recommender = Recommender(model, changes)
        self._search = TitleSearch(model.catalog)
        self._items = ItemWriter(model.catalog)
        self._list_ends = {
            personal: pb.RecommendResponse(
                strategy=_strategy(personal), model_version=version.name
            ).SerializeToString()
            for personal in (False, True)
        }
        self._warm_up()

    def knows_item(self, item_id: str) -> bool:
        return item_id in self._model.catalog.numbers

    def recommend(self, request: pb.RecommendRequest) -> pb.RecommendResponse:
        options, user_id = request.options, request.user_id
        rules = requests.read_rules(options)
        just_rated, unknown = requests.read_history(request.history, self._model)
        (picks,) = self._recommender.recommend((user_id,), rules, just_rated)
        reply = pb.RecommendResponse()
        self._write_list(reply, picks)
        detailed = options.explain or options.predict
        if detailed:
            self._add_details(reply.items, picks, user_id, just_rated, rules.at, options)
        if unknown:
            reply.unknown_item_ids.extend(unknown)
        if unknown or detailed or rules.n * self._items.largest > _ROOM:
            requests.check_fits(reply)
        return reply

    def recommend_batch(self, request: pb.RecommendBatchRequest) -> pb.RecommendBatchResponse:
        options = request.options
        rules = requests.read_rules(options)
        item_bytes = self._items.largest * (1 + MAX_REASONS * options.explain)
        max_rows = min(
            max(1, _ROOM // (min(rules.n, len(self._model.catalog)) * item_bytes + 64)),
            _MAX_EXPLAINED_USERS if options.explain or rules.diversity else limits.MAX_BATCH_USERS,
            _MAX_PREDICTED_USERS if options.predict else limits.MAX_BATCH_USERS,
        )
        limits.check_batch(len(request.user_ids), max_rows)
        reply = pb.RecommendBatchResponse()
        user_ids, add_result = list(request.user_ids), reply.results.add
        detailed = options.explain or options.predict
        for user_id, picks in zip(
            user_ids, self._recommender.recommend(user_ids, rules), strict=True
        ):
            self._write_list(result := add_result(), picks)
            if detailed:
                self._add_details(result.items, picks, user_id, NOTHING, rules.at, options)
        if max_rows == 1:
            requests.check_fits(reply)
        return reply

    def list_similar_items(
        self, request: pb.ListSimilarItemsRequest
    ) -> pb.ListSimilarItemsResponse:
        n = requests.read_n(request)
        items, scores = self._recommender.similar(self._model.catalog.number(request.item_id), n)
        reply = pb.ListSimilarItemsResponse(model_version=self._version_name)
        reply.MergeFromString(self._items.write(items.tolist(), scores.tolist()))
        requests.check_fits(reply)
        return reply

    def predict(self, request: pb.PredictRequest) -> pb.PredictResponse:
        recommender, catalog = self._recommender, self._model.catalog
        recommender.check_rated()
        limits.check_range("the number of items", len(request.item_ids), 1, limits.MAX_N)
        items = [catalog.number(item_id) for item_id in request.item_ids]
        at = requests.read_time(request)
        just_rated, _ = requests.read_history(request.history, self._model)
        history = recommender.users.history(request.user_id, just_rated, at)
        ratings, parts = recommender.predict(request.user_id, history, items, at, request.explain)

        reply = pb.PredictResponse(
            strategy=_strategy(len(history.items) > 0), model_version=self._version_name
        )
        for item, rating in zip(items, ratings.tolist(), strict=True):
            reply.predictions.add(id=catalog.ids[item], title=catalog.titles[item], rating=rating)
        if parts is not None:
            add_reasons(reply.predictions, ratings.tolist(), parts, np.abs(parts), history, catalog)
        requests.check_fits(reply)
        return reply

    def list_ratings(self, request: pb.ListRatingsRequest) -> pb.ListRatingsResponse:
        start, size = requests.read_page(request)
        history, waiting = self._recommender.users.ratings(request.user_id)
        known, waiting_ids = len(history.items), list(waiting)
        if not known and not waiting:
            raise NotFound(
                f"the user {quoted(request.user_id)} has no ratings", reason="UNKNOWN_USER"
            )
        values = np.append(history.values, np.array([v for v, _ in waiting.values()], np.float32))
        times = np.append(history.times, np.array([time for _, time in waiting.values()], np.int64))
        end = start + min(
            size, max(1, _ROOM // (self._items.largest + 4 * limits.MAX_ID_LENGTH * bool(waiting)))
        )
        page = np.lexsort((times, values))[::-1][start:end]

        reply = pb.ListRatingsResponse(
            next_page_token=str(end) if end < len(values) else "", model_version=self._version_name
        )
        for place, value, time in zip(
            page.tolist(), values[page].tolist(), times[page].tolist(), strict=True
        ):
            if place < known:
                item = described(self._model.catalog, history.items.item(place))
            else:
                item = {"id": waiting_ids[place - known]}
            rated = reply.ratings.add(**item, rating=as_written(value))
            if time != NO_TIME:
                rated.time.seconds = time
        return reply

    def list_users(self, request: pb.ListUsersRequest) -> pb.ListUsersResponse:
        start, size = requests.read_page(request)
        user_ids: list[str] = []
        room, token = _ROOM, ""
        for place, user_id in islice(self._recommender.users.from_place(start), size + 1):
            room -= len(user_id.encode()) + 4
            if len(user_ids) == size or (room < 0 and user_ids):
                token = str(place)
                break
            user_ids.append(user_id)
        return pb.ListUsersResponse(
            user_ids=user_ids, next_page_token=token, model_version=self._version_name
        )

    def search_items(self, request: pb.SearchItemsRequest) -> pb.SearchItemsResponse:
        limits.check_range("the query's length", len(request.query), 1, limits.MAX_QUERY_LENGTH)
        catalog = self._model.catalog
        reply = pb.SearchItemsResponse(model_version=self._version_name)
        for item, match in self._search.find(request.query, requests.read_n(request)):
            count = catalog.counts.item(item)
            reply.items.add(**described(catalog, item), rating_count=count, match=match)
        requests.check_fits(reply)
        return reply

    def describe_recommender(
        self, request: pb.DescribeRecommenderRequest
    ) -> pb.DescribeRecommenderResponse:
        model, scale = self._model, self._model.scale
        reply = pb.DescribeRecommenderResponse(
            model=self._version.info(),
            user_count=len(model.user_ids),
            item_count=len(model.catalog),
            rating_count=len(model.histories.items),
            feedback=pb.Feedback.Value(f"FEEDBACK_{scale.feedback.upper()}"),
            genres=model.catalog.genre_names[:_MAX_GENRES],
        )
        if scale.is_rated:
            reply.min_rating, reply.max_rating = scale.low, scale.high
            reply.liked_rating = scale.liked
        return reply

    def _write_list(self, reply: pb.RecommendResponse, picks: Picks) -> None:
        items, scores, personal = picks
        reply.MergeFromString(self._items.write(items, scores) + self._list_ends[any(personal)])
        if not all(personal):
            for item, is_personal in zip(reply.items, personal, strict=True):
                item.fallback = not is_personal

    def _add_details(
        self,
        items: Sequence[pb.ScoredItem],
        picks: Picks,
        user_id: str,
        just_rated: Mapping[int, float],
        at: int,
        options: pb.RecommendOptions,
    ) -> None:
        history = self._recommender.users.history(user_id, just_rated, at)
        if options.predict:
            ratings, _ = self._recommender.predict(user_id, history, picks.items, at)
            for item, rating in zip(items, ratings.tolist(), strict=True):
                item.rating = rating
        if options.explain:
            parts = self._recommender.explain_scores(history, picks.items, at)
            add_reasons(items, picks.scores, parts, parts, history, self._model.catalog)

    def _warm_up(self) -> None:
        """Compile or load every kernel that a request can reach."""
        recommender, rules = self._recommender, Rules(n=1, at=LATER, allow_seen=True)
        recommender.recommend([""], rules)
        recommender.recommend(["", ""], rules)
        history = recommender.users.history("", {0: 1.0}, rules.at)
        recommender.explain_scores(history, [0], rules.at)
        if self._model.scale.is_rated:
            recommender.predict("", history, [0], rules.at)


def _strategy(personal: bool) -> pb.Strategy.ValueType:
    return pb.STRATEGY_PERSONAL if personal else pb.STRATEGY_POPULAR
