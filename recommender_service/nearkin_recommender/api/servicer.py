"""The read RPCs of RecommenderService, for one version of a model."""

from itertools import islice

import numpy as np

from nearkin import limits
from nearkin.errors import NotFound, quoted
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common import caller
from nearkin_common.registry import Version
from nearkin_recommender.api import requests
from nearkin_recommender.api.replies import ROOM, Replies, check_fits, strategy
from nearkin_recommender.data.histories import NO_TIME
from nearkin_recommender.data.scale import as_written
from nearkin_recommender.data.titles import TitleSearch
from nearkin_recommender.live.state import LiveState
from nearkin_recommender.model import Model
from nearkin_recommender.monitoring.list_ids import CART, HOME, PRODUCT, SIMILAR
from nearkin_recommender.monitoring.monitor import Monitor
from nearkin_recommender.pipeline.explain import MAX_REASONS, top_reasons
from nearkin_recommender.pipeline.new_items import predict_any
from nearkin_recommender.pipeline.predict import check_rated
from nearkin_recommender.pipeline.query import Query
from nearkin_recommender.pipeline.recommender import Recommender

_MAX_GENRES = 1_000
_LIST_BYTES = 128  # at least what a list in a batch takes beside its items
_MAX_EXPLAINED_USERS = 1_000  # in a batch, so that one call does about a second's work at most
_MAX_PREDICTED_USERS = 250


class RecommenderServicer:
    def __init__(self, version: Version, model: Model, state: LiveState, monitor: Monitor) -> None:
        self._version, self._version_name = version, version.name
        self._model, self._state, self._monitor = model, state, monitor
        self._recommender = Recommender(model, state)
        self._search = TitleSearch(state.catalog)
        self._replies = Replies(state.catalog)
        self._recommender.warm_up()

    def recommend(self, request: pb.RecommendRequest) -> pb.RecommendResponse:
        just_rated, unknown = requests.read_history(
            request.history, self._model, self._state.catalog
        )
        query = requests.read_query(request.options, self._model, just_rated)
        user_id, placement = request.user_id, HOME
        if request.viewing or request.cart:
            placement = PRODUCT if request.viewing else CART
            query, unplaced = requests.read_placement(request, self._state.catalog, query)
            unknown = [*dict.fromkeys(unknown + unplaced)]
        (picks,) = self._recommender.recommend((user_id,), query)
        known = self._state.has_ratings(user_id)
        reply = pb.RecommendResponse(model_version=self._version_name, user_known=known)
        self._replies.write_list(reply, picks)
        if unknown:
            reply.unknown_item_ids.extend(unknown)
        if unknown or query.explain or query.n * self._replies.item_bytes > ROOM:
            check_fits(reply)
        reply.id = self._monitor.note_list(placement, picks, bool(user_id) and not known)
        return reply

    def recommend_batch(self, request: pb.RecommendBatchRequest) -> pb.RecommendBatchResponse:
        query = requests.read_query(request.options, self._model, {})
        item_bytes = self._replies.item_bytes * (1 + MAX_REASONS * query.explain)
        max_users = min(
            max(1, ROOM // (min(query.n, len(self._state.catalog.ids)) * item_bytes + _LIST_BYTES)),
            _MAX_EXPLAINED_USERS if query.explain or query.diversity else limits.MAX_BATCH_USERS,
            _MAX_PREDICTED_USERS if query.predict else limits.MAX_BATCH_USERS,
        )
        limits.check_batch(len(request.user_ids), max_users)
        reply, check_caller = pb.RecommendBatchResponse(), caller.checker()
        user_ids, is_known = request.user_ids[:], self._state.has_ratings
        lists, results, unknown_users = [], [], 0
        for user_id, picks in zip(
            user_ids, self._recommender.recommend(user_ids, query), strict=True
        ):
            check_caller()
            known = is_known(user_id)
            result = reply.results.add(model_version=self._version_name, user_known=known)
            self._replies.write_list(result, picks)
            lists.append(picks)
            results.append(result)
            unknown_users += not known and bool(user_id)
        if max_users == 1:
            check_fits(reply)
        list_ids = self._monitor.note_lists(HOME, lists, unknown_users)
        for result, list_id in zip(results, list_ids, strict=True):
            result.id = list_id
        return reply

    def list_similar_items(
        self, request: pb.ListSimilarItemsRequest
    ) -> pb.ListSimilarItemsResponse:
        query = Query(
            requests.read_n(request),
            0,
            where=requests.read_where(request.where) if request.where else (),
        )
        picks = self._recommender.similar(self._state.catalog.number(request.item_id), query)
        reply = pb.ListSimilarItemsResponse(model_version=self._version_name)
        self._replies.add_items(reply, picks.items, picks.scores)
        for place in range(sum(picks.personal), len(picks.items)):
            reply.items[place].fallback = True
        check_fits(reply)
        reply.id = self._monitor.note_list(SIMILAR, picks)
        return reply

    def predict(self, request: pb.PredictRequest) -> pb.PredictResponse:
        model, catalog = self._model, self._state.catalog
        check_rated(model)
        limits.check_range("the number of items", len(request.item_ids), 1, limits.MAX_N)
        items = [catalog.number(item_id) for item_id in request.item_ids]
        just_rated, _ = requests.read_history(request.history, model, catalog)
        query = Query(len(items), requests.read_time(request), just_rated)
        context = self._recommender.context(request.user_id, query)
        new = self._recommender.new_items.current()
        ratings, parts = predict_any(model, new, context, items, request.explain)

        reply = pb.PredictResponse(
            strategy=strategy(len(context.history.items) > 0), model_version=self._version_name
        )
        for item, rating in zip(items, ratings.tolist(), strict=True):
            reply.predictions.add(id=catalog.ids[item], title=catalog.titles[item], rating=rating)
        if parts is not None:
            reasons = top_reasons(context.history, parts, np.abs(parts))
            self._replies.add_reasons(reply.predictions, ratings.tolist(), reasons)
        check_fits(reply)
        return reply

    def list_ratings(self, request: pb.ListRatingsRequest) -> pb.ListRatingsResponse:
        start, size = requests.read_page(request)
        _, items, values, times, _ = self._state.ratings(request.user_id)
        if not len(items):
            raise NotFound(
                f"the user {quoted(request.user_id)} has no ratings", reason="UNKNOWN_USER"
            )
        known = len(self._model.catalog)
        item_bytes = self._replies.item_bytes + 4 * limits.MAX_ID_LENGTH * (items.max() >= known)
        end = start + min(size, max(1, ROOM // int(item_bytes)))
        page = np.lexsort((times, values))[::-1][start:end]

        reply = pb.ListRatingsResponse(
            next_page_token=str(end) if end < len(items) else "", model_version=self._version_name
        )
        for item, value, time in zip(
            *(each[page].tolist() for each in (items, values, times)), strict=True
        ):
            rated = reply.ratings.add(**self._replies.described(item), rating=as_written(value))
            if time != NO_TIME:
                rated.time.seconds = time
        return reply

    def list_users(self, request: pb.ListUsersRequest) -> pb.ListUsersResponse:
        start, size = requests.read_page(request)
        user_ids: list[str] = []
        room, token = ROOM, ""
        for place, user_id in islice(self._state.users_from(start), size + 1):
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
            count = catalog.counts.item(item) if item < len(catalog) else 0
            reply.items.add(**self._replies.described(item), rating_count=count, match=match)
        check_fits(reply)
        return reply

    def describe_recommender(
        self, request: pb.DescribeRecommenderRequest
    ) -> pb.DescribeRecommenderResponse:
        model, scale, attributes = self._model, self._model.scale, self._state.catalog.attributes
        reply = pb.DescribeRecommenderResponse(
            model=self._version.info(),
            user_count=model.user_count,
            item_count=len(self._state.catalog),
            rating_count=model.rating_count,
            feedback=pb.Feedback.Value(f"FEEDBACK_{scale.feedback.upper()}"),
            repeats=model.habits.repeats,
            genres=attributes.genres.most_frequent()[:_MAX_GENRES] if attributes.genres else (),
        )
        for column in attributes.values():
            reply.attributes.add(name=column.name, type=f"ATTRIBUTE_TYPE_{column.kind.upper()}")
        if scale.is_rated:
            reply.min_rating, reply.max_rating = scale.low, scale.high
            reply.liked_rating = scale.liked
        return reply
