"""The recommender's clients. Their methods are in `plans`."""

from pathlib import Path
from typing import Self

from nearkin.client import AsyncClient, Client, Trainer, awaitable, blocking
from nearkin.plugins import plugin
from nearkin.recommender import plans
from nearkin.recommender.options import RecommenderOptions
from nearkin.v1.recommender_pb2 import DESCRIPTOR

SERVICE = DESCRIPTOR.services_by_name["RecommenderService"]


class Recommender(Client):
    """Recommends items, and takes live ratings.

    >>> with Recommender("127.0.0.1:50052") as films:
    ...     films.similar("858", n=1)[0].title
    'Godfather: Part II, The (1974)'
    """

    service, descriptor = "recommender", SERVICE

    train = Trainer(RecommenderOptions)

    @classmethod
    def load(cls, folder: str | Path, *, store: str | None = None) -> Self:
        """The model in `folder`, answering in this process. It needs the 'server' extra."""
        return cls._in_process(plugin("recommender").load(Path(folder), store=store))

    recommend = blocking(plans.recommend)
    recommend_batch = blocking(plans.recommend_batch)
    similar = blocking(plans.similar)
    predict = blocking(plans.predict)
    history = blocking(plans.history)
    users = blocking(plans.users)
    search = blocking(plans.search)
    info = blocking(plans.info)
    rate = blocking(plans.rate)
    unrate = blocking(plans.unrate)
    forget = blocking(plans.forget)
    hide = blocking(plans.hide)
    show = blocking(plans.show)


class AsyncRecommender(AsyncClient):
    """`Recommender` for asyncio."""

    service, descriptor = "recommender", SERVICE

    recommend = awaitable(plans.recommend)
    recommend_batch = awaitable(plans.recommend_batch)
    similar = awaitable(plans.similar)
    predict = awaitable(plans.predict)
    history = awaitable(plans.history)
    users = awaitable(plans.users)
    search = awaitable(plans.search)
    info = awaitable(plans.info)
    rate = awaitable(plans.rate)
    unrate = awaitable(plans.unrate)
    forget = awaitable(plans.forget)
    hide = awaitable(plans.hide)
    show = awaitable(plans.show)
