"""The classifier's clients. Their methods are in `calls`."""

from pathlib import Path
from typing import Self

import nearkin
from nearkin.classifier import calls
from nearkin.client import AsyncClient, Client, Trainer, awaitable, blocking
from nearkin.extras import needing
from nearkin.plugins import plugin
from nearkin.v1.classifier_pb2 import DESCRIPTOR

SERVICE = DESCRIPTOR.services_by_name["ClassifierService"]


class Classifier(Client):
    """Labels rows by their nearest neighbours.

    >>> with Classifier("127.0.0.1:50051") as iris:
    ...     iris.classify([5.1, 3.5, 1.4, 0.2]).label
    'setosa'
    """

    service, descriptor = "classifier", SERVICE

    train = Trainer(lambda: nearkin.ClassifierOptions)

    @classmethod
    @needing("server")
    def load(cls, folder: str | Path, *, hide_rows: bool = False, store: str | None = None) -> Self:
        """The model in `folder`, answering in this process. It needs the 'server' extra."""
        return cls._in_process(
            plugin("classifier").load(Path(folder), hide_rows=hide_rows, store=store)
        )

    classify = blocking(calls.classify)
    classify_batch = blocking(calls.classify_batch)
    info = blocking(calls.info)
    overview = blocking(calls.overview)
    add_examples = blocking(calls.add_examples)
    remove_examples = blocking(calls.remove_examples)
    list_examples = blocking(calls.list_examples)


class AsyncClassifier(AsyncClient):
    """`Classifier` for asyncio."""

    service, descriptor = "classifier", SERVICE

    classify = awaitable(calls.classify)
    classify_batch = awaitable(calls.classify_batch)
    info = awaitable(calls.info)
    overview = awaitable(calls.overview)
    add_examples = awaitable(calls.add_examples)
    remove_examples = awaitable(calls.remove_examples)
    list_examples = awaitable(calls.list_examples)
