import shutil

import pytest

from tests.servers import serve
from tests.training import train_classifier


@pytest.fixture(scope="session")
def iris_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("iris-model")
    train_classifier("iris", folder)
    return folder


@pytest.fixture
def iris_folder(iris_model, tmp_path):
    return shutil.copytree(iris_model, tmp_path / "iris")


@pytest.fixture(scope="session")
def iris_server(iris_model):
    with serve("classifier", iris_model) as server:
        yield server


@pytest.fixture(scope="session")
def films_server(films_model, tmp_path_factory):
    """Shared by many tests, so those that write use users of their own, and undo any hiding."""
    with serve(
        "recommender", shutil.copytree(films_model, tmp_path_factory.mktemp("s") / "m")
    ) as server:
        yield server
