from contextlib import ExitStack

import pandas as pd
import pytest

from nearkin import Classifier
from nearkin_common.registry import ModelFolder

FIXED = {"label": "kind", "k": 3, "scale": "standard", "metric": "euclidean", "weights": "uniform"}


class Folder(ModelFolder):
    """A model folder, which closes the clients that it gives."""

    def __init__(self, path, closing):
        super().__init__(path, "classifier")
        self._closing = closing

    def train(self, table, **options):
        return self._closing.enter_context(Classifier.train(table, self.path, **FIXED | options))

    def load(self, **options):
        return self._closing.enter_context(Classifier.load(self.path, **options))


@pytest.fixture
def folder(tmp_path):
    with ExitStack() as closing:
        yield Folder(tmp_path / "model", closing)


@pytest.fixture(scope="session")
def untouched(tmp_path_factory, pets):
    """A model of the pets that no test changes."""
    with Classifier.train(pets, tmp_path_factory.mktemp("pets"), **FIXED) as model:
        yield model


@pytest.fixture(scope="session")
def pets():
    """Too few rows for training to spend time on measuring them."""
    sizes = [1.5, 2.25, 3.5, 4.25, 5.5, 6.25, 21.5, 22.25, 23.5, 24.25, 25.5, 26.25]
    return pd.DataFrame(
        {"size": sizes, "coat": ["long", "short"] * 6, "kind": ["cat"] * 6 + ["dog"] * 6}
    )
