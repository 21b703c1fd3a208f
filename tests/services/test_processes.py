"""Starting, stopping and supervising."""

import os
import signal
import socket
import subprocess
import threading

import numpy as np
import pandas as pd
import psutil
import pytest

from nearkin import Classifier, Recommender
from nearkin.addresses import Address
from nearkin.v1.classifier_pb2 import ClassifyRequest
from nearkin_common.serving.growth import Load
from tests.faults import terminate_under_load
from tests.load import callers
from tests.servers import NEARKIN, eventually, free_address, nearkin, needs_linux, serve

SETOSA = [5.1, 3.5, 1.4, 0.2]


def all_gone(processes):
    return not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)


@needs_linux
@pytest.mark.parametrize("workers", [1, 2])
def test_a_second_server_on_the_port_is_refused(iris_model, workers):
    with serve("classifier", iris_model, "--workers", workers) as first:
        options = ["--listen", first.address, "--workers", 2]
        assert (
            first.address in nearkin("serve", "classifier", iris_model, *options, status=1).stderr
        )


@needs_linux
@pytest.mark.parametrize("workers", [1, 2])
def test_a_second_server_is_refused_while_the_first_still_starts(iris_model, workers):
    address = free_address()
    options = ["serve", "classifier", iris_model, "--listen", address, "--workers"]
    command = [*NEARKIN, *map(str, options), str(workers), "--metrics", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as first:
        try:
            assert b"serving metrics" in first.stderr.readline()  # it has its port, and no model
            first.send_signal(signal.SIGSTOP)
            refusal = nearkin(*options, 2, status=1).stderr
            assert (f"cannot listen on {address}" in refusal, "loaded" in refusal) == (True, False)
            first.send_signal(signal.SIGCONT)
            assert address.encode() in first.stdout.readline()
        finally:
            first.kill()


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_under_load_gives_only_ok_or_unavailable(iris_model, workers):
    with serve("classifier", iris_model, "--workers", workers) as server:
        children = psutil.Process(server.process.pid).children()
        statuses, status = terminate_under_load(server, ClassifyRequest(values=SETOSA))
    assert (set(statuses), status) == ({"OK", "UNAVAILABLE"}, 0)
    eventually(lambda: all_gone(children))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_running_call_ends_before_the_process(tmp_path, number):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(20_000, 24))).assign(label=["a", "b"] * 10_000)
    Classifier.train(
        table, tmp_path, k=5, scale="none", metric="manhattan", weights="uniform"
    ).close()
    answers = []
    with serve("classifier", tmp_path) as server, Classifier(server.address) as client:
        process = psutil.Process(server.process.pid)
        idle, rows = process.cpu_times().user, random.normal(size=(10_000, 24))
        caller = threading.Thread(target=lambda: answers.extend(client.classify_batch(rows).labels))
        caller.start()
        eventually(lambda: process.cpu_times().user > idle + 0.05)
        process.send_signal(number)
        caller.join()
        assert (len(answers), server.process.wait(30)) == (10_000, 0)


def test_a_dead_worker_is_replaced_and_none_outlives_the_supervisor(iris_model):
    with serve("classifier", iris_model, "--workers", 2) as server:
        victim, survivor = server.workers()
        server.process.send_signal(signal.SIGHUP)  # it reaches both, and stops neither
        eventually(lambda: len(server.events("reloading")) == 2)
        victim.kill()
        for _ in range(5):
            with Classifier(server.address) as iris:
                assert iris.classify(SETOSA).label == "setosa"
        eventually(lambda: len(server.events("loaded a model version")) == 3)
        workers = server.workers()
        assert (len(workers), survivor in workers, victim in workers) == (2, True, False)
        server.kill()
        eventually(lambda: all_gone(workers))


@pytest.mark.parametrize(
    ("load", "cores", "expected"),
    [
        (Load(1, 1.1, 8, 100), 2, True),
        (Load(3, 3.5, 2, 100), 8, True),
        (Load(1, 0.5, 8, 100), 8, False),  # the calls wait for something else, such as the store
        (Load(1, 7.8, 8, 100), 8, False),  # large batches use every core already
        (Load(1, 1.1, 1, 100), 8, False),  # a connection stays on one worker
        (Load(1, 1.0, 8, 100), 1, False),
        (Load(1, 1.1, 8, 400), 8, False),
    ],
)
def test_a_worker_is_added_only_where_it_helps_and_fits(load, cores, expected):
    assert load.needs_another(cores, memory=2_000) is expected


@needs_linux
def test_under_lasting_load_a_server_adds_a_worker_that_takes_calls_and_stops_with_it(iris_model):
    patch = """
from nearkin_common.serving import growth
growth.LOOKS = 2
growth.Load.needs_another = lambda load, *limits: load.workers == 1 < load.connections
"""

    def reaches(worker):
        with Classifier(server.address) as iris:
            assert iris.classify(SETOSA).label == "setosa"
            return any(each.raddr for each in worker.net_connections())

    with serve("classifier", iris_model, patch=patch) as server:
        with pytest.raises(OSError, match="in use"):
            socket.create_server(Address.parse(server.address), reuse_port=True)
        assert not server.workers()
        with callers(server.address, ClassifyRequest(values=SETOSA), 8) as statuses:
            eventually(server.workers)
        (added,) = server.workers()
        eventually(lambda: reaches(added))
        assert (set(statuses), server.stop(), all_gone([added])) == ({"OK"}, 0, True)


def test_a_write_through_one_worker_shows_at_once_on_the_others(films_folder):
    with serve("recommender", films_folder, "--workers", 2) as server:
        readers = [Recommender(server.address) for _ in range(8)]  # each has its own connection
        with Recommender(server.address) as writer:
            for rating in (1, 2, 3, 4, 5):
                writer.rate("new", "1", rating)
                assert {reader.history("new")[0].rating for reader in readers} == {rating}
        for reader in readers:
            reader.close()


def test_up_trains_once_and_stops_both_on_ctrl_c(ratings_file, tmp_path):
    env = {"NEARKIN_HOME": str(tmp_path)}
    env |= {f"NEARKIN_{name}": free_address() for name in ("CLASSIFIER", "RECOMMENDER", "GATEWAY")}
    logs = []
    for _ in range(2):
        with subprocess.Popen(
            [*NEARKIN, "up", "--ratings", ratings_file],
            env=os.environ | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as up:
            try:
                assert any("Ctrl-C" in line for line in up.stdout), up.stderr.read()
                assert nearkin("status", env=env).stdout.count(" v1, ") == 2
                children = psutil.Process(up.pid).children(recursive=True)
            finally:
                up.send_signal(signal.SIGINT)
            logs.append(up.communicate(timeout=30)[1])
        assert up.returncode == 0
        assert all_gone(children)
    assert [log.count("Training") for log in logs] == [2, 0]
    assert all(str(tmp_path) in log for log in logs)


@pytest.mark.parametrize(
    ("command", "number"),
    [("up", signal.SIGTERM)]
    + [pytest.param(each, signal.SIGKILL, marks=needs_linux) for each in ("up", "demo")],
)
def test_training_stops_with_the_command_that_started_it(tmp_path, command, number):
    env = {f"NEARKIN_{name}": free_address() for name in ("CLASSIFIER", "RECOMMENDER", "GATEWAY")}
    env = os.environ | env | {"NEARKIN_HOME": str(tmp_path)}
    with subprocess.Popen(
        [*NEARKIN, command], env=env, stderr=subprocess.PIPE, text=True
    ) as parent:
        assert any("Training the recommender" in line for line in parent.stderr)
        children = psutil.Process(parent.pid).children()
        parent.send_signal(number)
        parent.wait(30)
        eventually(lambda: all_gone(children))
    assert len(children) == 2
    assert not list(tmp_path.glob("models/recommender/*/**/v1"))


def test_serving_a_changed_file_retrains(tmp_path):
    table = tmp_path / "table.csv"
    for version, label in [("v1", "a"), ("v2", "b")]:
        far = "b" if label == "a" else "a"
        table.write_text(f"x,label\n0.5,{label}\n0.7,{label}\n9.5,{far}\n9.7,{far}\n")
        with serve("classifier", table) as server, Classifier(server.address) as client:
            answer = client.classify([0.6], k=1)
        assert (answer.label, answer.model_version) == (label, version)


def test_the_demo_shows_both_services_and_leaves_no_ratings(tmp_path):
    tour = nearkin("demo", env={"NEARKIN_HOME": str(tmp_path)}).stdout
    for shown in ("versicolor", "distance", "Godfather: Part II", "nearkin recommend 9"):
        assert shown in tour
    with Recommender.load(tmp_path / "models" / "recommender" / "movielens") as films:
        assert len(films.users()) == films.info().user_count == 671
        assert films.forget("nobody").revision == 1
