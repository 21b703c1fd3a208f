"""Traces."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from nearkin.v1.classifier_pb2 import ClassifyRequest
from tests.load import RPCS, channel, outcome
from tests.servers import serve

SETOSA = [5.1, 3.5, 1.4, 0.2]


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans, self.services = [], set()

    def Export(self, request, context):  # noqa: N802
        for resource in request.resource_spans:
            names = (a for a in resource.resource.attributes if a.key == "service.name")
            self.services |= {name.value.string_value for name in names}
            self.spans += [span for scope in resource.scope_spans for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()


@pytest.mark.parametrize("name", ["", "flowers"])
def test_a_call_is_a_span_in_its_callers_trace(iris_model, name):
    collector, receiver = Collector(), grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, receiver)
    url = f"http://127.0.0.1:{receiver.add_insecure_port('127.0.0.1:0')}"
    receiver.start()
    parent = [("traceparent", f"00-{'ab' * 16}-{'cd' * 8}-01")]
    env = {"OTEL_SERVICE_NAME": name}
    fault = "from nearkin_classifier import model\nmodel.check_k = None"  # for a call with a k
    try:
        with (
            serve("classifier", iris_model, "--traces", url, env=env, patch=fault) as server,
            channel(server.address) as c,
        ):
            for row, k in (SETOSA, None), ([1], None), (SETOSA, 3):
                payload = ClassifyRequest(values=row, k=k).SerializeToString()
                outcome(c.unary_unary(RPCS[ClassifyRequest].path), payload, metadata=parent)
    finally:
        receiver.stop(0)
    assert {(span.name, span.trace_id.hex()) for span in collector.spans} == {
        ("nearkin.v1.ClassifierService/Classify", "ab" * 16)
    }
    is_error = {
        attribute.value.string_value: span.status.code == span.status.STATUS_CODE_ERROR
        for span in collector.spans
        for attribute in span.attributes
        if attribute.key == "rpc.response.status_code"
    }
    assert is_error == {"OK": False, "INVALID_ARGUMENT": False, "INTERNAL": True}
    assert collector.services == {name or "nearkin-classifier"}
