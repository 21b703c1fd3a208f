"""Live examples through real servers and commands."""

import asyncio
import json

import pytest

from nearkin import AsyncClassifier, Classifier, InvalidInput, PermissionDenied
from nearkin.options import ReadOptions
from nearkin.plugins import plugin
from nearkin_classifier.api.open_inference import open_inference_pb2 as inference
from tests.faults import kill_during_teaching
from tests.load import channel
from tests.servers import eventually, nearkin, serve

FOX = {"size": 12.5, "coat": "long"}


def inferred(address):
    request = inference.ModelInferRequest(model_name="pets", outputs=[{"name": "predict"}])
    request.inputs.add(name="size", datatype="FP64", shape=[1, 1]).contents.fp64_contents.append(
        12.5
    )
    request.inputs.add(name="coat", datatype="BYTES", shape=[1, 1]).contents.bytes_contents.append(
        b"long"
    )
    with channel(address) as connection:
        call = connection.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        reply = call(request.SerializeToString(), metadata=[("authorization", "Bearer read")])
    return inference.ModelInferResponse.FromString(reply).outputs[0].contents.bytes_contents[0]


def test_a_first_write_reaches_other_servers_and_needs_the_full_token(folder, pets, tmp_path):
    other = folder.train(pets)
    tokens = {"NEARKIN_TOKEN": "full", "NEARKIN_READ_TOKEN": "read"}
    with serve("classifier", folder.path, "--model-name", "pets", env=tokens) as server:
        with Classifier(server.address, token="read") as reader:
            assert (reader.info().model.store, inferred(server.address)) == (None, b"cat")
            for call in reader.list_examples, lambda: reader.add_examples(pets):
                with pytest.raises(PermissionDenied):
                    call()
            # A caller who names a write sees it at once, though this server has had no store.
            reader._transport._note_write(other.add_examples(FOX | {"id": "f", "kind": "fox"}))
            assert (reader.classify(FOX).label, inferred(server.address)) == ("fox", b"fox")

        async def correct():
            async with AsyncClassifier(server.address, token="full") as model:
                await model.add_examples({"id": "f", "kind": "dog"})
                return [(each.id, each.label) for each in await model.list_examples(live_only=True)]

        assert asyncio.run(correct()) == [("f", "dog")]
        eventually(lambda: other.classify(FOX).label == "dog")

        env, file = tokens | {"NEARKIN_CLASSIFIER": server.address}, tmp_path / "examples.csv"
        nearkin("examples", "list", "--out", file, env=env)
        file.write_text(file.read_text().replace("f,dog", "f,fox") + ",cat,0.5,long\n")
        said = nearkin("examples", "add", "--file", file, env=env).stdout
        assert said == "Examples added: 1; corrected: 1; unchanged: 12\nNew classes: 'fox'\n"
        said = nearkin("examples", "remove", "f", "nobody", env=env, status=1)
        assert (said.stdout, said.stderr) == (
            "Examples removed: 1\n",
            "error: the model has no example 'nobody'\n",
        )
        listed = json.loads(nearkin("examples", "list", "--live", "--json", env=env).stdout)
        assert [each["features"]["size"] for each in listed] == [0.5]


def test_a_model_that_is_open_finds_the_store_that_another_begins(folder, pets):
    first, second = folder.train(pets), folder.load()
    second.add_examples(FOX | {"kind": "fox"})
    eventually(lambda: first.classify(FOX).label == "fox")


def test_kill_9_loses_no_acknowledged_example(folder):
    folder.train("iris", label=None)
    acknowledged, lost = kill_during_teaching(folder.path, None, rounds=1)
    assert acknowledged
    assert not lost


@pytest.mark.parametrize(
    "text",
    [
        "size,coat,kind\n12.5,long,cat\n12.5,long,cat\n",
        '\ufeffKind;Notes;Coat;Size\r\ncat;a;long;12,5\r\n;b;short;1,5\r\ncat ;c;long;"12,50"\r\n',
        "12.5,long,cat\n12.5,long,cat\n",
    ],
)
def test_a_file_with_no_ids_can_be_added_twice_however_it_is_saved(untouched, save, text):
    def read(content):
        return list(
            plugin("classifier").read_examples(save(content), untouched.info(), ReadOptions())
        )

    first, second = read(text)
    assert first["id"] != second["id"]
    assert [first, second] == read("size,coat,kind\n" + "12.5,long,cat\n" * 2)
    assert first == FOX | {"kind": "cat", "id": first["id"]}


def test_a_file_has_all_the_features_or_none(untouched, save):
    def read(content):
        return list(
            plugin("classifier").read_examples(save(content), untouched.info(), ReadOptions())
        )

    assert read("ID,kind,suggested\n17.0,cat,dog\n") == [{"id": "17", "kind": "cat"}]
    with pytest.raises(InvalidInput, match="no column for 'coat'"):
        read("id,kind,size\n17,cat,3\n")
    with pytest.raises(InvalidInput, match="no column 'kind' for the labels"):
        read("id,suggested\n17,cat\n")
