"""What is wrong with a cluster is said clearly, and leaves no model."""

import os
import socket
import sys
from contextlib import ExitStack

import pytest

from nearkin.errors import InvalidInput, NotFound, Unavailable, Unsupported
from nearkin_recommender.distributed import cluster as connecting
from nearkin_recommender.training import train
from tests.distributed.cluster import DaskCluster
from tests.servers import free_address
from tests.training import train_recommender


@pytest.fixture
def attempt(write, tmp_path):
    parts = write({f"{n}.csv": f"user,item\nu,{n}\nv,1\n" for n in (1, 2)})
    yield lambda address, **more: train_recommender(
        parts, tmp_path / "model", scheduler=address, **more
    )
    assert not (tmp_path / "model").exists()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_SECONDS", 1)
    monkeypatch.setattr(connecting, "PATIENCE_SECONDS", 1)


def test_no_scheduler(attempt, impatient):
    with pytest.raises(Unavailable, match="no Dask scheduler answers at"):
        attempt(free_address())
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unavailable):
        attempt(f"127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "127.0.0.1", "http://127.0.0.1:1", "127.0.0.1:port"])
def test_no_address(attempt, impatient, address):
    with pytest.raises(InvalidInput, match="such as tcp://"):
        attempt(address)


def test_no_extra(attempt, monkeypatch):
    for name in list(sys.modules):
        if name.startswith("nearkin_recommender.distributed"):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "dask", None)
    with pytest.raises(Unsupported, match="'dask' extra"):
        attempt("127.0.0.1:1")


def test_unfit_workers(attempt, tmp_path, monkeypatch):
    """What stands first on a worker's path hides the Nearkin that is installed."""
    files = {
        "other/nearkin-0.0.1.dist-info/METADATA": "Name: nearkin\nVersion: 0.0.1\n",
        "none/nearkin_recommender/__init__.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    with DaskCluster(workers=0) as cluster:
        with monkeypatch.context() as patch:
            patch.setattr(connecting, "PATIENCE_SECONDS", 0.5)
            with pytest.raises(Unavailable, match="has had no worker"):
                attempt(cluster.address)
        for folder, message in [("other", "has Nearkin 0.0.1 on"), ("none", "cannot load Nearkin")]:
            worker = cluster.add_worker({"PYTHONPATH": str(tmp_path / folder)})
            cluster.wait_for(1)
            with pytest.raises(Unsupported, match=f"the worker tcp://127.0.0.1:\\d+ {message}"):
                attempt(cluster.address)
            cluster.kill(worker)
            cluster.wait_for(0)


def test_a_worker_with_a_wrong_address_is_named_also_if_it_joins_late(
    cluster, attempt, monkeypatch
):
    monkeypatch.setattr(connecting, "CONNECT_SECONDS", 2)
    closed, count = f"tcp://{free_address()}", len(cluster.client.nthreads())
    wrong = [
        "--no-nanny",
        "--listen-address",
        f"tcp://{free_address()}",
        "--contact-address",
        closed,
    ]
    named = f"the worker {closed} runs, but the scheduler cannot reach it"
    with ExitStack() as cleanup:
        with pytest.raises(Unavailable, match=named), connecting.connected(cluster.address) as dask:  # noqa: PT012
            worker = cluster.add_worker(addresses=wrong)
            cleanup.callback(cluster.wait_for, count)
            cleanup.callback(cluster.kill, worker)
            dask.fetch(dask._client.submit(abs, -1, workers=[closed]))
        with pytest.raises(Unavailable, match=named):
            attempt(cluster.address)


def test_a_worker_that_sees_other_data(cluster, attempt, monkeypatch):
    """The part is gone by the time that a worker looks for it."""
    ship = connecting.Cluster.ship

    def remove_then_ship(connection, function):
        function.args[0].unlink()
        return ship(connection, function)

    monkeypatch.setattr(connecting.Cluster, "ship", remove_then_ship)
    with pytest.raises(NotFound, match="every worker must see the data at the same path"):
        attempt(cluster.address)


def test_workers_that_keep_dying(monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    with (
        DaskCluster(workers=1) as cluster,
        pytest.raises(Unavailable, match="workers keep dying"),
        connecting.connected(cluster.address) as connection,
    ):
        connection.fetch(connection.call(0, connection.ship(os._exit), 1))


def test_a_worker_too_small_to_work(attempt, monkeypatch):
    monkeypatch.setattr(connecting, "PATIENCE_SECONDS", 1)
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE", "0.01")
    with DaskCluster(workers=1) as cluster, pytest.raises(Unavailable, match="lack of memory"):
        attempt(cluster.address)


def test_a_scheduler_that_dies(attempt, monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_SECONDS", 2)
    with DaskCluster(workers=1) as cluster:
        monkeypatch.setattr(train, "check_scale", lambda _: cluster.kill(cluster.scheduler))
        with pytest.raises(Unavailable, match="lost the Dask scheduler"):
            attempt(cluster.address)
