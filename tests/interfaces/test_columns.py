"""Dates, free text and vectors through a real server, by each of its interfaces."""

import asyncio

import numpy as np
import pytest

from nearkin import AsyncClassifier, InvalidInput
from nearkin_classifier.api.open_inference import open_inference_pb2 as pb
from nearkin_classifier.api.open_inference.options import InferenceOptions
from nearkin_classifier.api.open_inference.service import InferenceService
from tests.classifier.test_columns import TABLES, tickets
from tests.interfaces.conftest import client_of, gateway_for
from tests.interfaces.test_inference import connect, request
from tests.servers import serve
from tests.training import train_classifier

TABLE = tickets()[["id", "opened", "text", "vector", "label"]]
LABELS = ["card", "loan", "app"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tickets")
    train_classifier(TABLE, folder, k=5, scale="standard")
    with serve("classifier", folder, "--model-name", "tickets") as server:
        yield server


def test_the_asyncio_client(server):
    async def ask():
        async with AsyncClassifier(server.address) as model:
            return await model.classify(TABLE.iloc[1]), await model.classify_batch(TABLE[:3])

    one, batch = asyncio.run(ask())
    assert (one.label, batch.labels) == ("loan", LABELS)


def test_the_gateway(server):
    features = [
        {"name": "opened", "text": "2024-05-01T09:30:00Z"},
        {"name": "text", "text": "why is my mortgage interest not paid"},
        {"name": "vector", "vector": {"values": [0, 1, 0, 0, 0]}},
    ]
    batch = {
        "row_count": 2,
        "text_columns": [
            {"position": 0, "values": ["2024-05-01", "2024-05-02"]},
            {"position": 1, "values": ["my card pin", "app login password"]},
        ],
        "vector_columns": [{"position": 2, "values": [1, 0, 0, 0, 0, *[None] * 5]}],
    }
    with gateway_for(server.address, server.address) as gateway, client_of(gateway) as http:
        one = http.post("/v1/classifier/classify", json={"features": features, "explain": True})
        many = http.post("/v1/classifier/classify-batch", json=batch).json()
    nearest = one.json()["neighbors"][0]
    assert one.json()["label"] == "loan"
    assert nearest["features"][1]["text"] == TABLE.text[nearest["row"] - 1]
    assert [many["classes"][label] for label in many["labels"]] == ["card", "app"]


def test_the_inference_protocol(server):
    def texts(name):
        contents = {"bytes_contents": [str(cell).encode() for cell in TABLE[name][:3]]}
        return {"name": name, "datatype": "BYTES", "shape": [3], "contents": contents}

    def vectors(array):
        contents = {"fp32_contents": array.ravel()}
        return {"name": "vector", "datatype": "FP32", "shape": array.shape, "contents": contents}

    remote, others = connect(server), [texts("text"), texts("id"), texts("opened")]
    inputs = remote.send(pb.ModelMetadataRequest(name="tickets")).inputs
    assert [(each.datatype, each.shape[1]) for each in inputs] == [*[("BYTES", 1)] * 2, ("FP64", 5)]
    given = np.eye(5)[:3]
    given[2] = np.nan
    reply = remote.send(request(model_name="tickets", inputs=[vectors(given), *others]))
    assert [label.decode() for label in reply.outputs[0].contents.bytes_contents] == LABELS
    assert reply.parameters["filled_rows"].string_param == "[2]"
    with pytest.raises(InvalidInput, match=r"needs \[rows, 5\]"):
        remote.send(request(model_name="tickets", inputs=[vectors(np.eye(3)), *others]))
    remote.close()


def test_one_matrix_holds_a_models_only_vector(tmp_path):
    version = train_classifier(TABLES / "embedding.parquet", tmp_path)
    service = InferenceService(tmp_path, InferenceOptions(model_name="iris"), hide_rows=False)
    reply = service.load(version).answer(request([9, 1, 1, 9], shape=[2, 2]))
    assert reply.outputs[0].contents.bytes_contents == [b"a", b"b"]
