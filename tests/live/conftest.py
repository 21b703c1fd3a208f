import pytest

from tests.training import train_recommender

COUNTS = """user,item,quantity,date
a,X,8,2026-01-01
a,Y,1,2026-01-01
b,X,1,2026-01-02
b,Z,1,2026-01-02
"""


@pytest.fixture
def shop(tmp_path):
    """Trains the folder `shop.folder` on COUNTS and some more lines."""

    def train(more="", **options):
        (tmp_path / "counts.csv").write_text(COUNTS + more)
        return train_recommender(tmp_path / "counts.csv", train.folder, **options)

    train.folder = tmp_path / "shop"
    train()
    return train
