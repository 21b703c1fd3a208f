import json
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nearkin import Classifier, InvalidInput, NotFound, Unauthenticated
from nearkin.transport.remote import Remote
from nearkin_classifier.api.open_inference import open_inference_pb2 as pb
from nearkin_classifier.api.open_inference.options import InferenceOptions
from nearkin_classifier.api.open_inference.replies import Outputs
from nearkin_classifier.api.open_inference.service import InferenceService
from tests.interfaces.conftest import READ_TOKEN, tool
from tests.training import train_classifier

BOTH = [{"name": "predict"}, {"name": "predict_proba"}]


def connect(server, token=None):
    service = pb.DESCRIPTOR.services_by_name["GRPCInferenceService"]
    return Remote("classifier", service, server.address, timeout=30, token=token, tls=False)


@pytest.fixture(scope="module")
def iris(iris_server):
    remote = connect(iris_server)
    yield remote
    remote.close()


def request(values=(5, 3, 1, 0), shape=(1, 4), datatype="FP64", raw=None, **fields):
    contents = None if raw is not None else {"fp64_contents": values}
    tensor = {"name": "x", "shape": shape, "datatype": datatype, "contents": contents}
    given = {"model_name": "iris", "inputs": [tensor]} | fields
    return pb.ModelInferRequest(**given, raw_input_contents=[] if raw is None else [raw])


def run_client(name, *servers):
    script = Path(__file__).parent / "clients" / f"with_{name}.py"
    command = [tool(name), script, *(server.address for server in servers), READ_TOKEN]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def test_tritonclient(iris_server, parcels_server):
    seen = run_client("tritonclient", iris_server, parcels_server)
    assert seen.pop("ready") == [True] * 3
    assert seen.pop("inputs") == [{"name": "input-0", "datatype": "FP64", "shape": ["-1", "4"]}]
    assert seen.pop("parcels") == [[[10], [2]], [[0, 0, 1], [0, 1, 0]]]
    assert seen.pop("refusal") == str(grpc.StatusCode.INVALID_ARGUMENT)
    assert list(seen.values()) == [[["setosa", "virginica"], [[1, 0, 0], [0, 0, 1]]]] * 11


def test_kserve(iris_server, parcels_server):
    assert run_client("kserve", iris_server, parcels_server) == {
        "ready": [True] * 3,
        "typed": ["setosa", "virginica"],
        "raw": ["setosa", "virginica"],
        "parcels": [10, 2],
    }


def test_a_model_loads_beside_tritonclient(iris_model):
    (packages,) = tool("tritonclient").parents[1].glob("lib/*/site-packages")
    script = f"""
import sys; sys.path.append({str(packages)!r})
import tritonclient.grpc, nearkin
print(nearkin.Classifier.load({str(iris_model)!r}).classify([5, 3, 1, 0]).label)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "setosa\n"


def test_answers_are_those_of_the_native_api(iris, iris_server):
    rows = np.random.default_rng(0).uniform(0, 8, (2_000, 4))
    with Classifier(iris_server.address) as native:
        expected = list(native.classify_batch(rows, k=7).labels)
    common = {"shape": rows.shape, "outputs": BOTH, "parameters": {"k": {"int64_param": 7}}}
    typed = iris.send(request(rows.ravel(), id="é", **common))
    raw = iris.send(request(raw=rows.tobytes(), **common))
    assert [label.decode() for label in typed.outputs[0].contents.bytes_contents] == expected
    shares = np.frombuffer(raw.raw_output_contents[1])
    assert shares.tolist() == typed.outputs[1].contents.fp64_contents
    assert np.allclose(shares * 7, np.round(shares * 7))
    assert (typed.id, typed.model_name, typed.model_version) == ("é", "iris", "v1")


@pytest.mark.parametrize(
    "sent",
    [
        request(shape=[4]),
        request(model_version="1"),
        request(datatype="BF16", raw=np.array([5, 3, 1, 0], "<f4").view("<u2")[1::2].tobytes()),
        request(datatype="BYTES", raw=b"".join(b"\1\0\0\0%d" % n for n in (5, 3, 1, 0))),
    ],
)
def test_other_forms_of_one_row(iris, sent):
    reply = iris.send(sent)
    assert [(output.name, output.shape) for output in reply.outputs] == [("predict", [1, 1])]
    assert b"setosa" in reply.SerializeToString()


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (request([5, 1e308, 1, 0]), "OUT_OF_RANGE"),
        (request([5, 3, 1], shape=[1, 3]), "WRONG_SHAPE"),
        (request(shape=[2, 4]), "WRONG_SHAPE"),
        (request(shape=[-1, 4]), "WRONG_SHAPE"),
        (request([], shape=[0, 4]), "EMPTY_BATCH"),
        (request(shape=[2**62, 4]), "BATCH_TOO_LARGE"),
        (request(raw=bytes(31)), "WRONG_SHAPE"),
        (request(datatype="FP32"), "WRONG_SHAPE"),
        (request(datatype="FP16"), "WRONG_TYPE"),
        (request(datatype="float"), "WRONG_TYPE"),
        (request(datatype="BYTES", raw=b"\xff\xff\xff\xff"), "WRONG_SHAPE"),
        (request(datatype="BYTES", raw=b"\1\0\0\0\xff" * 4), "WRONG_TYPE"),
        (request(inputs=[]), "WRONG_SHAPE"),
        (request(outputs=[{"name": "transform"}]), "UNKNOWN_OUTPUT"),
        (request(outputs=BOTH * 2), "UNKNOWN_OUTPUT"),
        (request(parameters={"k": {"int64_param": 0}}), "OUT_OF_RANGE"),
        (request(parameters={"k": {"string_param": "3"}}), "WRONG_TYPE"),
        (request(id="x" * 20_000), "OUT_OF_RANGE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tensors_are_refused(iris, sent, reason):
    with pytest.raises(InvalidInput) as refusal:
        iris.send(sent)
    assert refusal.value.reason == reason


def test_other_models_and_versions_are_not_found(iris):
    for sent in (request(model_name="wine"), request(model_version="2"), pb.ModelMetadataRequest()):
        with pytest.raises(NotFound, match="has the model 'iris'"):
            iris.send(sent)
    assert not iris.send(pb.ModelReadyRequest(name="wine")).ready


def test_a_new_version_does_not_rename_the_model(parcels, tmp_path):
    folder = tmp_path / "depots"
    train_classifier(parcels, folder, label="depot", k=3, scale="standard")
    service = InferenceService(folder, InferenceOptions(), hide_rows=False)
    ready = service.load(train_classifier("iris", folder, force=True)).answer
    assert ready(pb.ModelReadyRequest(name="depots", version="v2")).ready


def test_only_probes_need_no_token(parcels_server):
    anyone, reader = connect(parcels_server), connect(parcels_server, READ_TOKEN)
    assert anyone.send(pb.ServerLiveRequest()).live
    assert anyone.send(pb.ServerReadyRequest()).ready
    assert anyone.send(pb.ModelReadyRequest(name="parcels", version="v0.1.0")).ready
    for sent in (pb.ServerMetadataRequest(), pb.ModelMetadataRequest(name="parcels"), request()):
        with pytest.raises(Unauthenticated):
            anyone.send(sent)
    about = reader.send(pb.ModelMetadataRequest(name="parcels"))
    assert [(each.name, each.datatype) for each in (*about.inputs, about.outputs[0])] == [
        ("weight", "FP64"),
        ("colour", "BYTES"),
        ("fragile", "BYTES"),
        ("predict", "INT64"),
    ]
    assert json.loads(about.properties["classes"]) == ["-1", "2", "10"]


@pytest.mark.parametrize(
    ("classes", "datatype", "order"),
    [
        (["10", "2", "-1"], "INT64", ["-1", "2", "10"]),
        (["10.0", "2.0"], "FP64", ["2.0", "10.0"]),
        (["1", "2", "0.50"], "FP64", ["0.50", "1", "2"]),
        (["2.5e+20", "1e-7"], "FP64", ["1e-7", "2.5e+20"]),
        (["TRUE", "FALSE"], "BOOL", ["FALSE", "TRUE"]),
        (["true", "True"], "BYTES", ["True", "true"]),
        (["1.1", "1.10"], "BYTES", ["1.1", "1.10"]),
        (["1e+999", "2"], "BYTES", ["1e+999", "2"]),
        (["1", "01"], "BYTES", ["01", "1"]),
        (["1.0", "nan"], "BYTES", ["1.0", "nan"]),
        (["2", str(2**64)], "BYTES", [str(2**64), "2"]),
        (["été", "b", "Z"], "BYTES", ["Z", "b", "été"]),
    ],
)
def test_labels_are_numbers_only_where_that_loses_nothing(classes, datatype, order):
    outputs = Outputs(classes)
    assert (outputs.label_type, outputs.classes) == (datatype, order)


@pytest.mark.parametrize(
    ("labels", "datatype", "layout"), [([True, False], "BOOL", "?"), ([1.0, 0.0], "FP64", "<f8")]
)
def test_labels_keep_the_type_of_their_column(tmp_path, labels, datatype, layout):
    table = pd.DataFrame({"x": [0.5, 9.5, 0.7, 9.7], "y": labels * 2})
    version = train_classifier(table, tmp_path, label="y", k=1, scale="none")
    service = InferenceService(tmp_path, InferenceOptions(model_name="iris"), hide_rows=False)
    answer, rows = service.load(version).answer, np.array([0.0, 9.0])
    raw, [typed] = (
        answer(request(shape=[2], raw=rows.tobytes())),
        answer(request(rows, [2])).outputs,
    )
    assert raw.outputs[0].datatype == typed.datatype == datatype
    assert np.frombuffer(raw.raw_output_contents[0], layout).tolist() == labels
    assert getattr(typed.contents, f"{datatype.lower()}_contents") == labels


@pytest.fixture(scope="module")
def infer(iris_model):
    service = InferenceService(iris_model, InferenceOptions(), hide_rows=False)
    return service.load(service.folder.current()).answer


@settings(max_examples=300)
@given(
    shape=st.just([1, 4]) | st.lists(st.sampled_from([-1, 0, 1, 2, 4, 2**62]), max_size=3),
    datatype=st.sampled_from(["BOOL", "INT8", "UINT64", "FP16", "BF16", "FP32", "FP64", "BYTES"]),
    raw=st.sampled_from([0, 4, 8, 16, 32]).flatmap(lambda n: st.binary(min_size=n, max_size=n)),
)
@example(shape=[1, 4], datatype="INT8", raw=bytes([5, 3, 1, 0]))
def test_any_tensor_is_answered_or_refused(infer, shape, datatype, raw):
    try:
        reply = infer(request(shape=shape, datatype=datatype, raw=raw, outputs=BOTH))
    except InvalidInput:
        return
    shares = np.frombuffer(reply.raw_output_contents[1]).reshape(-1, 3)
    assert shares.sum(axis=1).tolist() == pytest.approx([1] * (np.prod(shape) // 4))
