import itertools

import pytest

from nearkin.v1 import classifier_pb2 as pb
from nearkin_classifier.api.servicer import ClassifierServicer
from tests.training import train_classifier


class Served(ClassifierServicer):
    """A servicer, with shorthand for asking it about one row."""

    def ask(self, *values, k=None, explain=False, **named):
        features = [
            pb.FeatureValue(name=name, **{"text" if isinstance(value, str) else "number": value})
            for name, value in [*(("", value) for value in values), *named.items()]
        ]
        return self.classify(pb.ClassifyRequest(features=features, k=k, explain=explain))

    @property
    def names(self):
        return [feature.name for feature in self.model.examples.features]


@pytest.fixture
def write(tmp_path):
    numbers = itertools.count()

    def write(text):
        path = tmp_path / f"table{next(numbers)}.csv"
        path.write_text(text)
        return path

    return write


@pytest.fixture
def serve(tmp_path, write, caplog):
    """Train on a DataFrame, a path or a table's text, and serve the model."""

    def serve(data, **options):
        caplog.set_level("INFO", "nearkin.notes")
        caplog.clear()
        data = write(data) if isinstance(data, str) and "\n" in data else data
        served = Served(train_classifier(data, tmp_path / "model", force=True, **options))
        served.notes = "\n".join(caplog.messages)
        return served

    return serve


@pytest.fixture(scope="session")
def iris(tmp_path_factory):
    return Served(train_classifier("iris", tmp_path_factory.mktemp("iris")))
