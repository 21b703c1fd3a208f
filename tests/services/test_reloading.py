"""New model versions under a running server."""

import json
import shutil

import pytest

from nearkin import Classifier
from nearkin.v1.classifier_pb2 import ClassifyRequest
from nearkin.v1.recommender_pb2 import RecommendRequest
from nearkin_common.registry import ModelFolder
from tests.faults import swap_under_load
from tests.servers import eventually, nearkin, serve

SETOSA = [5.1, 3.5, 1.4, 0.2]


@pytest.mark.parametrize(
    ("service", "folder", "call"),
    [
        ("classifier", "iris_folder", ClassifyRequest(values=SETOSA)),
        ("recommender", "films_folder", RecommendRequest(user_id="9")),
    ],
)
def test_swaps_under_load_fail_no_call(service, folder, call, request):
    folder = request.getfixturevalue(folder)
    with serve(service, folder) as server:
        statuses, versions = swap_under_load(server, folder, call, swaps=8)
    assert set(statuses) == {"OK"}
    assert versions == {f"v{number}" for number in range(1, 10)}


def test_rolling_back_and_forth(iris_folder):
    with serve("classifier", iris_folder) as server, Classifier(server.address) as iris:
        nearkin("train", "classifier", "-k", 7, "--out", iris_folder)
        eventually(lambda: iris.info().k == 7)
        nearkin("rollback", iris_folder)
        eventually(lambda: iris.classify(SETOSA).model_version == "v1")
        listed = json.loads(nearkin("versions", iris_folder, "--json").stdout)
        assert [(v["version"], v["current"]) for v in listed] == [("v1", True), ("v2", False)]
        nearkin("rollback", iris_folder, "v2")
        eventually(lambda: iris.info().k == 7)


def flip_a_byte(version):
    array = max(version.glob("*.npy"), key=lambda file: file.stat().st_size)
    content = bytearray(array.read_bytes())
    content[-1] ^= 1
    array.write_bytes(content)


def lose_a_file(version):
    min(version.glob("*.npy")).unlink()


def come_from_the_future(version):
    manifest = version / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))


def test_a_bad_version_is_refused_while_the_old_one_serves(iris_folder):
    versions, pointer = iris_folder / "versions", iris_folder / "nearkin.json"
    faults = {flip_a_byte: "checksum", lose_a_file: "No such file", come_from_the_future: "upgrade"}
    with serve("classifier", iris_folder) as server, Classifier(server.address) as iris:
        for number, (spoil, cause) in enumerate(faults.items(), 2):
            spoil(shutil.copytree(versions / "v1", versions / f"v{number}"))
            draft = pointer.with_suffix(".draft")
            draft.write_text(
                json.dumps(json.loads(pointer.read_text()) | {"current": f"v{number}"})
            )
            draft.replace(pointer)
            eventually(
                lambda number=number: len(server.events("refused a model version")) == number - 1
            )
            assert cause in server.events("refused a model version")[-1]["cause"]
            assert iris.classify(SETOSA).model_version == "v1"
        assert "damaged" in nearkin("rollback", iris_folder, "v2", status=1).stderr

        with serve("classifier", iris_folder) as restarted, Classifier(restarted.address) as other:
            assert other.classify(SETOSA).model_version == "v1"
            assert restarted.events("refused a model version")

        folder = ModelFolder(iris_folder)
        folder.publish(folder.version("v1").load())
        eventually(lambda: iris.classify(SETOSA).model_version == "v5")


@pytest.mark.parametrize("fault", ["damaged", "other kind"])
def test_a_server_with_nothing_to_serve_says_why(iris_folder, fault):
    flip_a_byte(iris_folder / "versions" / "v1")
    service, cause = ("classifier", "damaged") if fault == "damaged" else ("recommender", "holds a")
    done = nearkin("serve", service, iris_folder, "--listen", "127.0.0.1:0", status=1)
    assert cause in done.stderr
