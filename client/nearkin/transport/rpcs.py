"""The RPCs of a service, read from its proto definition."""

import re
from typing import NamedTuple

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from nearkin.v1 import bundle_pb2

Metadata = tuple[tuple[str, str], ...]

REVISION_KEY = "nearkin-revision"  # metadata: the caller's last write, which the answer must see
BEHIND = "BEHIND"  # the error's reason when a server has not yet seen that write


class Rpc(NamedTuple):
    path: str  # as in "/nearkin.v1.ClassifierService/ClassifyBatch"
    name: str  # the servicer's method, as in "classify_batch"
    request: type[Message]
    response: type[Message]
    writes: bool

    @property
    def may_bundle(self) -> bool:
        """Whether it is one of the small reads that callers make in great numbers."""
        return self.name in (
            "classify",
            "recommend",
            "list_similar_items",
            "predict",
            "search_items",
        )


def rpcs_of(service: ServiceDescriptor) -> list[Rpc]:
    return [
        Rpc(
            path=f"/{service.full_name}/{method.name}",
            name=re.sub(r"(?<=.)(?=[A-Z])", "_", method.name).lower(),
            request=GetMessageClass(method.input_type),
            response=GetMessageClass(method.output_type),
            writes=method.GetOptions().idempotency_level != method.GetOptions().NO_SIDE_EFFECTS,
        )
        for method in service.methods
    ]


(BUNDLE,) = rpcs_of(bundle_pb2.DESCRIPTOR.services_by_name["BundleService"])
