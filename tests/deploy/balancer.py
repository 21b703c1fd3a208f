"""Runs nginx on loopback."""

import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from nearkin.addresses import Address
from tests.conftest import missing
from tests.servers import eventually, free_address

CONFIGURATION = Path(__file__).parents[2] / "deploy" / "nginx.conf"


@contextmanager
def balancer(replicas, folder):
    """The address of an nginx in front of `replicas`. Only its addresses and folder are changed."""
    address, text = free_address(), CONFIGURATION.read_text()
    settings = text.partition("server replica:50052 resolve")[2].partition(";")[0]
    for old, new in {
        "listen 50052;\n        http2 on;": f"listen {address} http2;",  # also before nginx 1.25
        f"server replica:50052 resolve{settings};": "".join(
            f"server {replica}{settings};" for replica in replicas
        ),
    }.items():
        assert old in text
        text = text.replace(old, new)
    with nginx(text, address, folder):
        yield address


@contextmanager
def nginx(configuration, address, folder):
    """Runs from when it listens on `address`. `folder` takes the place of /tmp."""
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if not program:
        missing("nginx is not installed")
    (folder / "nginx.conf").write_text(configuration.replace("/tmp/", f"{folder}/"))
    command = [program, "-e", "stderr", "-c", folder / "nginx.conf", "-g", "daemon off;"]
    with subprocess.Popen(command) as process:
        try:
            eventually(lambda: process.poll() is not None or _listens(address))
            assert process.poll() is None
            yield
        finally:
            process.terminate()


def _listens(address):
    with socket.socket() as probe:
        return probe.connect_ex(Address.parse(address)) == 0
