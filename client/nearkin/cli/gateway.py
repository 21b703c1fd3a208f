"""`nearkin gateway`."""

from nearkin.addresses import Address
from nearkin.cli.options import option_groups
from nearkin.cli.output import say
from nearkin.errors import InvalidInput
from nearkin.gateway.options import GatewayOptions
from nearkin.gateway.server import serve
from nearkin.logs import start_logging


@option_groups
def gateway(options: GatewayOptions) -> None:
    """Offer both services over HTTP and JSON, with a page for trying them.

    It holds no token: each caller's Authorization header goes on to the server.
    """
    address = Address.parse(options.listen)
    if not (address.is_loopback or options.allow_remote):
        raise InvalidInput(
            f"anyone who can reach {address} could call the servers through this gateway, in "
            "plain HTTP; give the servers a token, and say --allow-remote",
            reason="OPEN_TO_NETWORK",
        )
    start_logging("gateway", options.log_format, "info")
    serve(options, lambda bound: say(f"The gateway is serving on {bound}"))
