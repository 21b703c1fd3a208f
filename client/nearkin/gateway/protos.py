"""What the gateway takes from the proto files: a route for each RPC, and the comments."""

import functools
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.timestamp_pb2 import Timestamp

from nearkin.transport.rpcs import Rpc, rpcs_of
from nearkin.v1 import classifier_pb2, recommender_pb2

SERVICES = {
    "classifier": classifier_pb2.DESCRIPTOR.services_by_name["ClassifierService"],
    "recommender": recommender_pb2.DESCRIPTOR.services_by_name["RecommenderService"],
}
TIMESTAMP = Timestamp.DESCRIPTOR


class Route(NamedTuple):
    service: str
    rpc: Rpc
    descriptor: MethodDescriptor

    @property
    def path(self) -> str:
        return f"/v1/{self.service}/{self.rpc.name.replace('_', '-')}"

    @property
    def methods(self) -> list[str]:
        """POST, and also GET for a read whose request fits in a query string, less its `where`."""
        fields = (field for field in self.descriptor.input_type.fields if field.name != "where")
        flat = not any(field.is_repeated or field.message_type for field in fields)
        return ["POST", "GET"] if flat and not self.rpc.writes else ["POST"]


ROUTES = [
    Route(name, rpc, descriptor)
    for name, service in SERVICES.items()
    for rpc, descriptor in zip(rpcs_of(service), service.methods, strict=True)
]


@functools.cache
def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def is_well_known(message: Any) -> bool:
    """Whether it is one of protobuf's own, such as a time, which have JSON forms of their own."""
    return bool(message.file.package == "google.protobuf")


@functools.cache
def is_nested(field: Any) -> bool:
    """Whether the field holds messages that are written as objects."""
    return bool(field.message_type) and not (is_map(field) or is_well_known(field.message_type))


def comment(descriptor: Any) -> str:
    """The comment on a service, RPC, message or field."""
    return _comments().get(descriptor.full_name, "")


@functools.cache
def _comments() -> dict[str, str]:
    """Generated code drops the comments, so `make protos` keeps them in a file."""
    return dict(_read(files(__package__).joinpath("comments.binpb").read_bytes()))


def _read(descriptor_set: bytes) -> Iterator[tuple[str, str]]:
    for file in FileDescriptorSet.FromString(descriptor_set).file:
        for location in file.source_code_info.location:
            if location.leading_comments and len(location.path) % 2 == 0:
                # A path alternates a repeated field's number and an index into that field.
                names, node = [file.package], file
                for number, index in zip(location.path[::2], location.path[1::2], strict=True):
                    node = getattr(node, node.DESCRIPTOR.fields_by_number[number].name)[index]
                    names.append(node.name)
                paragraphs = location.leading_comments.split("\n\n")
                yield ".".join(names), "\n\n".join(" ".join(text.split()) for text in paragraphs)
