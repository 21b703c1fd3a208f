"""Opens gRPC channels with Nearkin's retries, balancing and TLS."""

import json
import os
import socket
from collections.abc import Sequence
from typing import Any

import grpc

from nearkin.addresses import Address
from nearkin.errors import Unavailable
from nearkin.limits import MAX_REPLY_BYTES
from nearkin.transport.tls import Tls as Tls

KEEPALIVE_MS = 4_000  # a silent server is pinged this often; servers must allow it
_PING_TIMEOUT_MS = 6_000  # then it counts as dead, and its calls are tried elsewhere

# Every RPC is safe to repeat. Proxies answer CANCELLED for a server that went away.
_RETRY_POLICY = {
    "maxAttempts": 5,
    "initialBackoff": "0.05s",
    "maxBackoff": "1s",
    "backoffMultiplier": 2.5,
    "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED"],
}


def proxy_option() -> tuple[str, Any]:
    """gRPC would also go through `http_proxy`, which is meant for the web."""
    return "grpc.enable_http_proxy", bool(os.environ.get("grpc_proxy"))  # noqa: SIM112


def open_channel(api: Any, addresses: Sequence[Address], tls: Tls | None) -> Any:
    """A channel of `api`, which is `grpc` or `grpc.aio`, that spreads calls over the replicas."""
    config: dict[str, Any] = {"methodConfig": [{"name": [{}], "retryPolicy": _RETRY_POLICY}]}
    if len(addresses) > 1 or addresses[0].ip is None:
        config["loadBalancingConfig"] = [{"round_robin": {}}]
        config["healthCheckConfig"] = {"serviceName": ""}  # leave a replica as it starts to drain
    options: dict[str, int | str] = {
        "grpc.service_config": json.dumps(config),
        "grpc.service_config_disable_resolution": 1,
        "grpc.max_receive_message_length": 4 * MAX_REPLY_BYTES,
        "grpc.per_rpc_retry_buffer_size": MAX_REPLY_BYTES,  # a larger request is not retried
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 1_000,
        "grpc.dns_min_time_between_resolutions_ms": 1_000,
        "grpc.keepalive_time_ms": KEEPALIVE_MS,
        "grpc.http2.ping_timeout_ms": _PING_TIMEOUT_MS,
        "grpc.use_local_subchannel_pool": 1,  # its own connection, so clients spread over workers
    }
    name, is_allowed = proxy_option()
    options[name] = is_allowed and not all(address.is_loopback for address in addresses)
    target = _target(addresses)
    if tls is None:
        return api.insecure_channel(target, list(options.items()))
    options["grpc.ssl_target_name_override"] = tls.server_name or addresses[0].host
    files = tls.read()
    files.check(tls.ca, tls.key, tls.cert)
    return api.secure_channel(target, grpc.ssl_channel_credentials(*files), list(options.items()))


def _target(addresses: Sequence[Address]) -> str:
    """gRPC follows one name as its addresses change, but takes a list only as IP addresses."""
    if len(addresses) == 1:
        return f"dns:///{addresses[0]}"
    if all(address.ip and address.ip.version == 6 for address in addresses):
        return "ipv6:" + ",".join(map(str, addresses))
    return "ipv4:" + ",".join(f"{_look_up(host)}:{port}" for host, port in addresses)


def _look_up(host: str) -> str:
    try:
        return socket.gethostbyname(host)
    except OSError as error:
        raise Unavailable(f"cannot find the host {host}: {error}", reason="UNREACHABLE") from error
