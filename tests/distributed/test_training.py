"""A cluster trains the model that one machine does."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from nearkin import Recommender
from nearkin_common.registry import ModelFolder
from nearkin_recommender.distributed import dataset
from nearkin_recommender.distributed.blocks import ClusterBlocks
from tests.distributed.cluster import DaskCluster
from tests.distributed.compare import assert_same_model, same_picks
from tests.recommender.helpers import Served, ids, orders_frame, random_frame, ratings_of, recommend
from tests.servers import nearkin
from tests.training import train_recommender


@pytest.fixture(scope="module")
def films():
    return random_frame(users=600, items=400, most=60)


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "cosine"}, {"method": "cosine", "neighbors": "all"}, {"feedback": "counts"}],
    ids=str,
)
def test_the_same_model(cluster, films, in_parts, tmp_path, monkeypatch, options):
    monkeypatch.setattr(dataset, "MAX_BLOCK_ROWS", 4_000)
    if "feedback" in options:
        films = films.drop(columns="timestamp")
    parts = in_parts(films, ending="csv" if options else "parquet")
    there = train_recommender(parts, tmp_path / "there", scheduler=cluster.address, **options)
    assert_same_model(there, train_recommender(parts, tmp_path / "here", **options))


def test_a_shop_gets_its_ranker_and_its_carts(cluster, in_parts, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_BLOCK_ROWS", 2_000)
    parts = in_parts(orders_frame(customers=800))
    there = Served(train_recommender(parts, tmp_path / "there", scheduler=cluster.address))
    here = Served(train_recommender(parts, tmp_path / "here"))
    assert there.model.parameters == here.model.parameters
    assert there.model.networks
    for request in [{"user": "c1"}, {"user": "c2"}, {"cart": ["p4"]}, {"viewing": "p9"}]:
        assert ids(recommend(there, n=1, **request)) == ids(recommend(here, n=1, **request))


def test_the_comparison_sees_one_part_missing(films, in_parts, tmp_path):
    parts = in_parts(films, count=50)
    whole = train_recommender(parts, tmp_path / "whole", method="cosine")
    (parts / "part.7.parquet").unlink()
    with pytest.raises(AssertionError):
        assert_same_model(whole, train_recommender(parts, tmp_path / "less", method="cosine"))


def test_the_command_on_real_ratings(cluster, data, in_parts, tmp_path):
    parts = in_parts(pd.read_csv(data / "ml-latest-small" / "ratings.csv"))
    shutil.copy(data / "ml-latest-small" / "movies.csv", parts)
    options = ["--out", tmp_path / "there", "--scheduler", cluster.address, "--no-tune", "--json"]
    done = nearkin("train", "recommender", parts, *options)
    assert "parts: 100,836 rows in 5 parts" in done.stderr
    assert "training on 2 workers" in done.stderr
    there = ModelFolder(tmp_path / "there", "recommender").current()
    assert json.loads(done.stdout)["version"] == there.name
    here = train_recommender(parts, tmp_path / "here", tune=False)
    assert_same_model(there, here)
    assert same_picks(there, here) > 0.999


def test_a_frame_an_archive_and_live_changes(cluster, films, tmp_path):
    (tmp_path / "set").mkdir()
    films.to_csv(tmp_path / "set" / "ratings.csv", index=False)
    (tmp_path / "set" / "tags.csv").write_text("tag\nfunny\n")
    archive = shutil.make_archive(tmp_path / "films", "zip", tmp_path / "set")
    out = tmp_path / "model"
    train_recommender(films, out, method="cosine")
    with Recommender.load(out) as served:
        served.forget("u1")
        served.rate("newcomer", "3", 4.5)
    for source in (films, archive):
        there = train_recommender(source, out, method="cosine", scheduler=cluster.address)
        servicer = Served(there)
        assert ratings_of(servicer, "newcomer") == {"3": 4.5}
        assert len(ids(recommend(servicer, "newcomer"))) == 10
        assert "u1" not in there.load().texts["users-ids"]
        assert_same_model(there, train_recommender(source, out, method="cosine"))


def test_a_worker_killed_midway(films, in_parts, tmp_path, monkeypatch):
    """It dies with its nanny, holding half of the blocks, while a sum is under way."""
    parts, sums, total = in_parts(films), [], ClusterBlocks._total
    with DaskCluster(workers=1) as cluster:
        doomed = cluster.add_worker()
        cluster.wait_for(2)

        def total_then_kill(blocks, function):
            sums.append(total(blocks, function))
            if len(sums) == 8:
                assert all(cluster.client.has_what().values())
                cluster.kill(doomed)
            return sums[-1]

        monkeypatch.setattr(ClusterBlocks, "_total", total_then_kill)
        there = train_recommender(parts, tmp_path / "there", scheduler=cluster.address, tune=False)
        assert len(sums) > 8
        assert len(cluster.client.nthreads()) == 1
    assert_same_model(there, train_recommender(parts, tmp_path / "here", tune=False))


def test_local_training_does_not_import_dask(write, tmp_path):
    parts = write({f"{n}.csv": f"user,item\nu,{n}\nv,1\n" for n in (1, 2)})
    code = (
        "import sys; from nearkin import Recommender; "
        "Recommender.train(*sys.argv[1:], method='cosine'); print(*sys.modules)"
    )
    modules = subprocess.check_output(
        [sys.executable, "-c", code, parts, tmp_path / "m"], text=True
    )
    assert "nearkin_recommender.data.readers.parts" in modules.split()
    assert not {"dask", "distributed"} & set(modules.split())
