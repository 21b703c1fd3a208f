import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from nearkin import DamagedModel, InvalidInput, NotFound
from nearkin_common.registry import Contents, ModelFolder
from nearkin_common.registry.folder import KEPT_VERSIONS


def contents(number):
    arrays = {"numbers": np.full(3, number), "empty": np.empty((0, 2))}
    return Contents("test", {"number": number}, arrays=arrays, texts={"ids": ["007", "é", ""]})


def test_what_is_stored_comes_back(tmp_path):
    loaded = ModelFolder(tmp_path, "classifier").publish(contents(7)).load()
    assert (loaded.parameters, loaded.texts) == ({"number": 7}, {"ids": ["007", "é", ""]})
    assert (loaded.arrays["numbers"].tolist(), loaded.arrays["empty"].shape) == ([7] * 3, (0, 2))


def test_another_folder_is_never_written_to(tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    for path in (tmp_path, tmp_path / "thesis.txt"):
        with pytest.raises(InvalidInput, match="not a model folder"):
            ModelFolder(path, "classifier").publish(contents(1))
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_another_kind_of_model_is_never_replaced(tmp_path):
    ModelFolder(tmp_path, "classifier").publish(contents(1))
    with pytest.raises(InvalidInput, match="holds a classifier"):
        ModelFolder(tmp_path, "recommender").publish(contents(2))


def test_old_versions_are_pruned_but_not_the_one_just_replaced(tmp_path):
    folder = ModelFolder(tmp_path, "classifier")
    for number in range(1, 11):
        folder.publish(contents(number))
    assert folder.version_names() == [f"v{number}" for number in range(11 - KEPT_VERSIONS, 11)]
    oldest = folder.roll_back(folder.version_names()[0]).name
    with pytest.raises(NotFound):
        folder.roll_back()
    assert folder.publish(contents(11)).name == "v11"
    assert oldest in folder.version_names()


def test_an_edited_manifest_is_damage(tmp_path):
    folder = ModelFolder(tmp_path, "classifier")
    manifest = folder.publish(contents(1)).path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"number": 1', '"number": 2'))
    with pytest.raises(DamagedModel, match="checksum"):
        folder.current()


def test_writers_at_once_each_get_a_version(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        versions = pool.map(
            lambda n: ModelFolder(tmp_path, "classifier").publish(contents(n)), range(4)
        )
    assert sorted(version.name for version in versions) == ["v1", "v2", "v3", "v4"]


def files_with(folder, number):
    return [file for file in folder.path.rglob("*.npy") if number in np.load(file)]


def test_a_replaced_version_keeps_its_time_state_and_recipe(tmp_path):
    folder = ModelFolder(tmp_path, "classifier")
    folder.publish(contents(1))
    old = folder.publish(contents(2), {"source": "a.csv"}, lambda: "too small")
    new = folder.replace("v2", contents(3))
    assert (new.created, new.manifest["recipe"]) == (old.created, {"source": "a.csv"})
    assert new.checksum != old.checksum
    assert (folder.current_name(), folder.held_back()) == ("v1", {"v2": "too small"})
    assert (len(files_with(folder, 2)), len(files_with(folder, 3))) == (0, 1)


def test_a_removed_version_is_gone_and_its_name_stays_unused(tmp_path):
    folder = ModelFolder(tmp_path, "classifier")
    folder.publish(contents(1))
    folder.publish(contents(2))
    with pytest.raises(InvalidInput, match="current"):
        folder.remove("v2")
    folder.roll_back()
    folder.remove("v2")
    assert not files_with(folder, 2)
    assert folder.publish(contents(3)).name == "v3"


def test_a_copy_has_the_versions_and_their_states_but_no_other_file(tmp_path):
    folder = ModelFolder(tmp_path / "model", "classifier")
    folder.publish(contents(1))
    folder.publish(contents(2), objection=lambda: "too small")
    folder.write_file("store.json", b"{}")
    copy = folder.copy_to(tmp_path / "copy")
    assert (copy.id, copy.held_back()) == (folder.id, {"v2": "too small"})
    assert copy.current().load().parameters == {"number": 1}
    assert {path.name for path in copy.path.iterdir()} == {"nearkin.json", "versions"}
    with pytest.raises(InvalidInput, match="new or empty"):
        folder.copy_to(copy.path)


WRITES = {
    "publish": lambda folder: folder.publish(contents(2)),
    "replace": lambda folder: folder.replace(folder.current_name(), contents(2)),
}


def write_until_step(write, folder, last):
    """Write, but die without any clean-up before the `last` change to the disk."""
    steps = iter(range(last))

    def hook(event, arguments):
        changes = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod")
        if changes and next(steps, None) is None:
            os._exit(9)

    sys.addaudithook(hook)
    write(folder)


def kill_at_every_step(write, root):
    """Run in a fresh process, where forking is safe. Returns the model after each kill."""
    left, start = [], ModelFolder(root / "start", "classifier")
    for _ in range(KEPT_VERSIONS):
        start.publish(contents(1))
    for step in range(200):
        folder = ModelFolder(shutil.copytree(start.path, root / str(step)), "classifier")
        writer = multiprocessing.get_context("fork").Process(
            target=write_until_step, args=(write, folder, step)
        )
        writer.start()
        writer.join()
        left.append(folder.current().load().arrays["numbers"].item(0))
        assert all(folder.version(name).load() for name in folder.version_names())
        folder.remove("v3")
        assert [path.name for path in folder.path.rglob(".*")] in ([], [".nearkin.lock"])
        assert folder.current().load().arrays["numbers"].item(0) == left[-1]
        if writer.exitcode == 0:
            return left
    raise AssertionError("writing never ended")


@pytest.mark.parametrize("write", WRITES)
def test_a_writer_killed_at_any_step_leaves_a_whole_model(tmp_path, write):
    command = [sys.executable, __file__, write, tmp_path]
    left = subprocess.check_output(command, text=True, timeout=300).split()
    assert left == sorted(left)
    assert set(left) == {"1", "2"}


if __name__ == "__main__":
    print(*kill_at_every_step(WRITES[sys.argv[1]], Path(sys.argv[2])))
