import pytest

from tests.recommender.helpers import Served, frame, random_frame
from tests.training import train_recommender


@pytest.fixture(scope="session", params=["blend", "cosine"])
def method(request):
    return request.param


@pytest.fixture(scope="session")
def serve(tmp_path_factory):
    """Trains on a table, or on rows like "u,A,5", and gives the servicer."""

    def serve(data, **options):
        table = frame(data) if isinstance(data, str) else data
        return Served(train_recommender(table, tmp_path_factory.mktemp("model"), **options))

    return serve


@pytest.fixture(scope="session")
def version(method, tmp_path_factory):
    """A model of `random_frame()` in which every part of the method has a say."""
    pins = {"trend": 0.5, "popular_share": 0.25, "damping": 0.1} if method == "blend" else {}
    out = tmp_path_factory.mktemp("model")
    return train_recommender(random_frame(), out, method=method, tune=False, **pins)


@pytest.fixture(scope="session")
def films(version):
    return Served(version)
