"""Errors as gRPC statuses, and back."""

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from nearkin import errors
from nearkin.errors import NearkinError
from nearkin.transport.tls import Tls, failure_cause

DOMAIN = "nearkin"

_CODES: dict[type[NearkinError], grpc.StatusCode] = {
    errors.InvalidInput: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.Unsupported: grpc.StatusCode.FAILED_PRECONDITION,
    errors.DamagedModel: grpc.StatusCode.DATA_LOSS,
    errors.Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    errors.PermissionDenied: grpc.StatusCode.PERMISSION_DENIED,
    errors.Overloaded: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.DeadlineExceeded: grpc.StatusCode.DEADLINE_EXCEEDED,
}
_ERRORS = {code: kind for kind, code in _CODES.items()}

# The message travels twice in metadata, escaped. From 8 KB on, gRPC sends its own error instead.
_MESSAGE_BYTES = 1_000
_VALUE_BYTES = 200


def code_of(error: NearkinError) -> grpc.StatusCode:
    codes = (code for kind, code in _CODES.items() if isinstance(error, kind))
    return next(codes, grpc.StatusCode.INTERNAL)


def to_status(error: NearkinError) -> grpc.Status:
    status = status_pb2.Status(
        code=code_of(error).value[0], message=_cut(str(error), _MESSAGE_BYTES)
    )
    metadata = {key: _cut(value, _VALUE_BYTES) for key, value in error.metadata.items()}
    info = error_details_pb2.ErrorInfo(domain=DOMAIN, reason=error.reason, metadata=metadata)
    status.details.add().Pack(info)
    return rpc_status.to_status(status)


def from_status(
    failure: grpc.RpcError, service: str, address: str, tls: Tls | None
) -> NearkinError:
    """What the server raised or, where gRPC itself ended the call, what that means."""
    code, text = failure.code(), failure.details() or ""
    kind = _ERRORS.get(code, NearkinError)
    for key, value in failure.trailing_metadata() or ():  # type: ignore[misc]
        if key == rpc_status.GRPC_DETAILS_METADATA_KEY:  # type: ignore[attr-defined,has-type]
            info = error_details_pb2.ErrorInfo()
            if any(detail.Unpack(info) for detail in status_pb2.Status.FromString(value).details):  # type: ignore[has-type]
                return kind(text, reason=info.reason, **info.metadata)
    match code:
        case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.CANCELLED:
            said = text.removesuffix(": OK").rpartition(": ")[2]
            start = f"({said}); if it is not running, start it with: nearkin serve {service}"
            place = f"cannot reach the {service} at {address}"
            cause = failure_cause(text, tls)
            return errors.Unavailable(
                f"{place}: {cause}" if cause else f"{place} {start}", reason="UNREACHABLE"
            )
        case grpc.StatusCode.UNIMPLEMENTED:
            return errors.Unsupported(
                f"the server at {address} is not a Nearkin {service}, or is too old for this call",
                reason="WRONG_SERVER",
            )
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            return kind(f"the {service} at {address} did not answer in time")
        case grpc.StatusCode.RESOURCE_EXHAUSTED if "larger than max" in text:
            return errors.InvalidInput(f"the request is too large: {text}", reason="TOO_LARGE")
    return kind(f"the {service} at {address} answered {code.name}: {text}")


def _cut(text: str, size: int) -> str:
    encoded = text.encode(errors="backslashreplace")
    return encoded[:size].decode(errors="ignore") + ("…" if len(encoded) > size else "")
