"""The Nearkin client: `Classifier` and `Recommender`, their asyncio versions, and their errors."""

import importlib
from typing import TYPE_CHECKING

from nearkin.errors import (
    DamagedModel,
    DeadlineExceeded,
    HeldBack,
    InvalidInput,
    NearkinError,
    NotFound,
    Overloaded,
    PermissionDenied,
    Unauthenticated,
    Unavailable,
    Unsupported,
)

if TYPE_CHECKING:
    from nearkin.classifier.client import AsyncClassifier, Classifier
    from nearkin.classifier.options import ClassifierOptions as ClassifierOptions
    from nearkin.recommender.client import AsyncRecommender, Recommender
    from nearkin.recommender.options import RecommenderOptions as RecommenderOptions
    from nearkin.transport.tls import Tls

__all__ = [
    "AsyncClassifier",
    "AsyncRecommender",
    "Classifier",
    "DamagedModel",
    "DeadlineExceeded",
    "HeldBack",
    "InvalidInput",
    "NearkinError",
    "NotFound",
    "Overloaded",
    "PermissionDenied",
    "Recommender",
    "Tls",
    "Unauthenticated",
    "Unavailable",
    "Unsupported",
]

# Imported on first use, so that training loads no gRPC, and a query no training options.
_MODULES = {
    "AsyncClassifier": "classifier.client",
    "AsyncRecommender": "recommender.client",
    "Classifier": "classifier.client",
    "ClassifierOptions": "classifier.options",
    "Recommender": "recommender.client",
    "RecommenderOptions": "recommender.options",
    "Tls": "transport.tls",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
        return getattr(importlib.import_module(f"nearkin.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
