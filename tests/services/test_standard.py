"""Health, reflection and error details, as other gRPC tools see them."""

import grpc
import pytest
from google.protobuf import descriptor_pb2
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2
from grpc_status import rpc_status

from nearkin.v1 import classifier_pb2
from tests.load import RPCS, channel, outcome


@pytest.fixture(
    params=[("iris_server", "ClassifierService"), ("films_server", "RecommenderService")]
)
def served(request):
    server, service = request.param
    with channel(request.getfixturevalue(server).address) as connection:
        yield connection, f"nearkin.v1.{service}"


def test_health(served):
    connection, service = served
    health = health_pb2_grpc.HealthStub(connection)
    for name in ("", service):
        request = health_pb2.HealthCheckRequest(service=name)
        assert health.Check(request, timeout=60).status == health_pb2.HealthCheckResponse.SERVING
        assert (
            next(health.Watch(request, timeout=60)).status == health_pb2.HealthCheckResponse.SERVING
        )
    check = connection.unary_unary("/grpc.health.v1.Health/Check")
    assert outcome(check, b"\x0a\x01?")[0] == "NOT_FOUND"
    assert outcome(check, b"\xff")[0] == "INVALID_ARGUMENT"


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection(served, version):
    connection, service = served
    ask = reflection_pb2.ServerReflectionRequest
    call = connection.stream_stream(
        f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
        ask.SerializeToString,
        reflection_pb2.ServerReflectionResponse.FromString,
    )
    listed, found = call(
        iter([ask(list_services=""), ask(file_containing_symbol=service)]), timeout=60
    )
    assert service in [each.name for each in listed.list_services_response.service]
    file = found.file_descriptor_response.file_descriptor_proto[0]
    assert service.endswith(descriptor_pb2.FileDescriptorProto.FromString(file).service[0].name)


def test_an_error_carries_its_reason_and_facts(iris_server):
    request = classifier_pb2.ClassifyBatchRequest(row_count=100_001)
    with channel(iris_server.address) as connection:
        call = connection.unary_unary(RPCS[type(request)].path)
        _, error = outcome(call, request.SerializeToString())
        too_large, _ = outcome(call, bytes(17 * 2**20))
    info = error_details_pb2.ErrorInfo()
    assert rpc_status.from_call(error).details[0].Unpack(info)
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert (info.domain, info.reason) == ("nearkin", "BATCH_TOO_LARGE")
    assert 0 < int(info.metadata["max_rows"]) <= 100_000
    assert too_large == "RESOURCE_EXHAUSTED"
