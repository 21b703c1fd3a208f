"""Writes the parts of replies."""

from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf.message import Message

from nearkin import limits
from nearkin.errors import InvalidInput
from nearkin.v1 import recommender_pb2 as pb
from nearkin_recommender.data.scale import as_written
from nearkin_recommender.live.catalog import LiveCatalog
from nearkin_recommender.pipeline.query import Picks, Reason

ROOM = limits.MAX_REPLY_BYTES - 2**10  # for what a reply lists

_FRAMING = 64  # bytes: at least what the numbers, tags and lengths of an item or a reason take


class Replies:
    """Writes one catalog's items. Each is serialised once, as setting its fields is slow."""

    def __init__(self, catalog: LiveCatalog) -> None:
        self._catalog = catalog
        self._serialised: dict[int, bytes] = {}
        with catalog.lock:
            self._followed = len(catalog.reworded)
            self._item_bytes = max(map(self._bytes_of, range(len(catalog.ids))))

    @property
    def item_bytes(self) -> int:
        """At least the size of the largest item."""
        if self._followed < len(self._catalog.reworded):
            self._follow()
        return self._item_bytes

    def described(self, item: int) -> dict[str, Any]:
        catalog = self._catalog
        return {
            "id": catalog.ids[item],
            "title": catalog.titles[item],
            "genres": catalog.attributes.genres_of(item),
        }

    def add_items(
        self,
        reply: pb.RecommendResponse | pb.ListSimilarItemsResponse,
        items: Sequence[int],
        scores: Sequence[float],
    ) -> None:
        """Both replies keep their items in field 1, and merging a message appends to that."""
        if self._followed < len(self._catalog.reworded):
            self._follow()
        known = self._serialised.get
        reply.MergeFromString(b"".join([known(item) or self._serialise(item) for item in items]))
        for scored, score in zip(reply.items[:], scores, strict=True):
            scored.score = score

    def write_list(self, reply: pb.RecommendResponse, picks: Picks) -> None:
        items, scores, personal, ratings, reasons, bases = picks
        self.add_items(reply, items, scores)
        reply.strategy = strategy(any(personal))
        if not all(personal):
            for scored, is_personal in zip(reply.items, personal, strict=True):
                scored.fallback = not is_personal
        if ratings:
            for scored, rating in zip(reply.items, ratings, strict=True):
                scored.rating = rating
        if reasons:
            self.add_reasons(reply.items, scores, reasons)
        if bases:
            for scored, base in zip(reply.items, bases, strict=True):
                scored.base = base

    def add_reasons(
        self,
        answers: Iterable[pb.ScoredItem | pb.Prediction],
        totals: Sequence[float],
        reasons: Sequence[Sequence[Reason]],
    ) -> None:
        ids, titles = self._catalog.ids, self._catalog.titles
        for answer, total, because in zip(answers, totals, reasons, strict=True):
            for item, value, contribution, cause in because:
                answer.because.add(
                    id=ids[item],
                    title=titles[item],
                    rating=as_written(value),
                    contribution=contribution,
                    cause=f"CAUSE_{cause.upper()}",
                )
            answer.remainder = total - sum(reason.contribution for reason in because)

    def _serialise(self, item: int) -> bytes:
        with self._catalog.lock:
            listed = pb.RecommendResponse(items=[pb.ScoredItem(**self.described(item))])
            return self._serialised.setdefault(item, listed.SerializeToString())

    def _follow(self) -> None:
        """Drop what has changed."""
        with self._catalog.lock:
            for item in self._catalog.reworded[self._followed :]:
                self._serialised.pop(item, None)
                self._item_bytes = max(self._item_bytes, self._bytes_of(item))
            self._followed = len(self._catalog.reworded)

    def _bytes_of(self, item: int) -> int:
        catalog = self._catalog
        genres = catalog.attributes.genres_of(item)
        texts = "".join([catalog.ids[item], catalog.titles[item], *genres])
        return _FRAMING + len(texts.encode()) + 4 * len(genres)


def strategy(personal: bool) -> pb.Strategy.ValueType:
    return pb.STRATEGY_PERSONAL if personal else pb.STRATEGY_POPULAR


def check_fits(reply: Message) -> None:
    if reply.ByteSize() > limits.MAX_REPLY_BYTES:
        raise InvalidInput(
            f"the reply would be over {limits.MAX_REPLY_BYTES:,} bytes; ask for fewer items",
            reason="REPLY_TOO_LARGE",
        )
