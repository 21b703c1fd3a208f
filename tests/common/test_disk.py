"""Who can read a model folder, and what overwritten files and a full disk do to it."""

import os
import resource
import shutil
import stat
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from nearkin import Classifier, PermissionDenied, Recommender
from nearkin_common.registry import Contents, ModelFolder
from tests.servers import NEARKIN, eventually, serve
from tests.training import train_classifier

CONTENTS = Contents("test", {}, arrays={"numbers": np.arange(3)})
SETOSA = [5.1, 3.5, 1.4, 0.2]
SERVICE_USER = 10001


def modes(folder):
    return {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.rglob("*")]}


@pytest.fixture(params=[0o000, 0o077])
def umask(request):
    before = os.umask(request.param)
    yield
    os.umask(before)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [(None, {0o700, 0o600}), (0o755, {0o700, 0o600}), (0o2750, {0o2750, 0o640})],
)
def test_only_the_owner_and_a_chosen_group_can_read(tmp_path, ratings_file, umask, mode, expected):
    folder = tmp_path / "model"
    if mode:
        folder.mkdir()
        folder.chmod(mode)
    with Recommender.train(ratings_file, folder, tune=False) as films:
        films.rate("ada", "1", 5)
        assert modes(folder) == expected


@pytest.fixture
def open_place():
    """A folder that any user can reach."""
    if os.geteuid():
        pytest.skip("only root can act as another user")
    with tempfile.TemporaryDirectory() as place:
        Path(place).chmod(0o755)
        yield Path(place)


@contextmanager
def as_service_user():
    os.seteuid(SERVICE_USER)
    try:
        yield
    finally:
        os.seteuid(0)


def test_another_user_is_told_the_way_on(open_place):
    folder = ModelFolder(open_place / "model", "classifier")
    folder.publish(CONTENTS)
    with as_service_user():
        with pytest.raises(PermissionDenied, match="share it with a group"):
            folder.current()
        with pytest.raises(PermissionDenied, match="cannot write to"):
            ModelFolder(open_place / "new", "classifier").check_writable()


def test_root_trains_for_the_folders_owner(open_place):
    os.chown(open_place, SERVICE_USER, SERVICE_USER)
    folder = ModelFolder(open_place, "classifier")
    folder.publish(CONTENTS)
    with as_service_user():
        assert folder.current().load().source == "test"
        assert folder.publish(CONTENTS).name == "v2"


def test_a_full_disk_is_named_and_changes_nothing(tmp_path):
    train_classifier("iris", tmp_path)
    before = sorted(tmp_path.rglob("*"))
    done = subprocess.run(
        [*NEARKIN, "retrain", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
    )
    assert f"cannot write to {tmp_path}: File too large; make room" in done.stderr
    assert (done.returncode, sorted(tmp_path.rglob("*"))) == (1, before)


def copies(worker):
    """The files in memory that a worker has open."""
    links = Path(f"/proc/{worker.pid}/fd").iterdir()
    return {link.stat().st_ino for link in links if "memfd:nearkin" in os.path.realpath(link)}


@pytest.mark.parametrize("workers", [1, 2] if hasattr(os, "memfd_create") else [1])
def test_a_folder_can_be_copied_over_while_it_is_served(tmp_path, workers):
    prod, build = tmp_path / "prod", tmp_path / "build"
    train_classifier("iris", prod)
    shutil.copytree(prod, build)
    other = train_classifier("iris", tmp_path / "other", k=7).load()
    ModelFolder(build).replace("v1", other)  # the same model id and version name
    with (
        serve("classifier", prod, "--workers", workers) as server,
        Classifier(server.address) as iris,
    ):
        if workers > 1:
            first, second = map(copies, server.workers())
            assert first == second != set()
        for file in filter(Path.is_file, prod.rglob("*")):
            file.write_bytes(b"")  # as `cp` leaves each for a moment
        eventually(lambda: server.events("refused a model version"))
        assert iris.classify(SETOSA).label == "setosa"
        subprocess.run(["cp", "-r", f"{build}/.", prod], check=True)
        eventually(lambda: len(server.events("loaded a model version")) == 2 * workers)
        assert iris.info().k == 7
        assert not server.events("replacing a worker that ended")
