import pytest

from nearkin.recommender.options import FitOptions
from nearkin_common.tables import ReadOptions, read_table
from tests.recommender.helpers import load_ratings


@pytest.fixture
def read(save):
    def read(content, expected_names=(), **options):
        return read_table(save(content), ReadOptions(**options), expected_names=expected_names)

    return read


@pytest.fixture
def load(save):
    return lambda content, **options: load_ratings(save(content), FitOptions(**options))


@pytest.fixture(scope="session")
def columns():
    """Turns a table into lists of numbers or texts by name, with None for what is missing."""

    def column(table, i):
        if table.is_numeric(i):
            return [None if value != value else value for value in table.numbers(i).tolist()]
        codes, texts = table.codes(i)
        return [texts[code] if code >= 0 else None for code in codes]

    return lambda table: {name: column(table, i) for i, name in enumerate(table.names)}
