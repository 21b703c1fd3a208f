"""The recommender's clients. Their methods are in `calls`."""

from pathlib import Path
from typing import Self

import nearkin
from nearkin.client import AsyncClient, Client, Trainer, awaitable, blocking
from nearkin.extras import needing
from nearkin.plugins import plugin
from nearkin.recommender import calls
from nearkin.v1.recommender_pb2 import DESCRIPTOR

SERVICE = DESCRIPTOR.services_by_name["RecommenderService"]


class Recommender(Client):
    """Recommends items, and takes live ratings.

    >>> with Recommender("127.0.0.1:50052") as films:
    ...     films.similar("858", n=1)[0].title
    'Godfather: Part II, The (1974)'
    """

    service, descriptor = "recommender", SERVICE

    train = Trainer(lambda: nearkin.RecommenderOptions)

    @classmethod
    @needing("server")
    def load(cls, folder: str | Path, *, store: str | None = None) -> Self:
        """The model in `folder`, answering in this process. It needs the 'server' extra."""
        return cls._in_process(plugin("recommender").load(Path(folder), store=store))

    recommend = blocking(calls.recommend)
    recommend_batch = blocking(calls.recommend_batch)
    similar = blocking(calls.similar)
    predict = blocking(calls.predict)
    history = blocking(calls.history)
    users = blocking(calls.users)
    search = blocking(calls.search)
    info = blocking(calls.info)
    overview = blocking(calls.overview)
    record = blocking(calls.record)
    rate = blocking(calls.rate)
    unrate = blocking(calls.unrate)
    forget = blocking(calls.forget)
    hide = blocking(calls.hide)
    show = blocking(calls.show)
    put_items = blocking(calls.put_items)
    get_items = blocking(calls.get_items)
    delete_items = blocking(calls.delete_items)


class AsyncRecommender(AsyncClient):
    """`Recommender` for asyncio."""

    service, descriptor = "recommender", SERVICE

    recommend = awaitable(calls.recommend)
    recommend_batch = awaitable(calls.recommend_batch)
    similar = awaitable(calls.similar)
    predict = awaitable(calls.predict)
    history = awaitable(calls.history)
    users = awaitable(calls.users)
    search = awaitable(calls.search)
    info = awaitable(calls.info)
    overview = awaitable(calls.overview)
    record = awaitable(calls.record)
    rate = awaitable(calls.rate)
    unrate = awaitable(calls.unrate)
    forget = awaitable(calls.forget)
    hide = awaitable(calls.hide)
    show = awaitable(calls.show)
    put_items = awaitable(calls.put_items)
    get_items = awaitable(calls.get_items)
    delete_items = awaitable(calls.delete_items)
