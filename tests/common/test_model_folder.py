import multiprocessing
import os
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


def publish_until_line(path, last):
    """Publish, but die without any clean-up at the `last` line that the model store runs."""
    lines = iter(range(last))

    def trace(frame, event, argument):
        if "nearkin_common/models" not in frame.f_code.co_filename:
            return None
        if event == "line" and next(lines, None) is None:
            os._exit(9)
        return trace

    sys.settrace(trace)
    ModelFolder(path, "classifier").publish(contents(2))


def kill_at_every_line(root):
    """Run in a fresh process, where forking is safe. Returns the model after each kill."""
    left = []
    for line in range(2_000):
        folder = ModelFolder(root / str(line), "classifier")
        for _ in range(KEPT_VERSIONS):
            folder.publish(contents(1))
        writer = multiprocessing.get_context("fork").Process(
            target=publish_until_line, args=(folder.path, line)
        )
        writer.start()
        writer.join()
        left.append(folder.current().load().arrays["numbers"].item(0))
        assert all(folder.version(name).load() for name in folder.version_names())
        assert folder.publish(contents(3)).load().parameters == {"number": 3}
        if writer.exitcode == 0:
            return left
    raise AssertionError("publishing never ended")


def test_a_writer_killed_at_any_line_leaves_a_whole_model(tmp_path):
    printed = subprocess.check_output([sys.executable, __file__, tmp_path], text=True, timeout=300)
    left = printed.split()
    assert left == sorted(left)
    assert set(left) == {"1", "2"}


if __name__ == "__main__":
    print(*kill_at_every_line(Path(sys.argv[1])))
