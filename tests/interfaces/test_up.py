"""`nearkin up` with certificates."""

import os
import subprocess
from contextlib import contextmanager

import httpx
import pytest
import trustme

from nearkin.cli.up import _can_run_gateway
from nearkin.own_servers import client_variables
from tests.deploy.test_files import health
from tests.servers import NEARKIN, eventually, free_address

CLASSIFY, FLOWER = "/v1/classifier/classify", {"values": [5.1, 3.5, 1.4, 0.2]}


def issue(folder, name):
    """Variables for mutual TLS, with new files. They name no authority for the server."""
    servers, clients = trustme.CA(), trustme.CA()
    server, client = servers.issue_cert(name), clients.issue_cert("gateway")
    files = {
        "KEY": server.private_key_pem,
        "CERT": server.cert_chain_pems[0],
        "CLIENT_CA": clients.cert_pem,
        "CLIENT_KEY": client.private_key_pem,
        "CLIENT_CERT": client.cert_chain_pems[0],
    }
    for part, content in files.items():
        content.write_to_path(folder / part)
    return {f"NEARKIN_TLS_{part}": str(folder / part) for part in files}


@contextmanager
def up(*arguments, env):
    with subprocess.Popen([*NEARKIN, "up", *arguments], env=env, stdout=subprocess.PIPE) as process:
        try:
            assert any(b"Ctrl-C" in line for line in process.stdout)
            yield
        finally:
            process.terminate()


def test_the_gateway_reaches_servers_that_want_mutual_tls(iris_model, films_folder, tmp_path):
    env = {f"NEARKIN_{name}": free_address() for name in ("CLASSIFIER", "RECOMMENDER", "GATEWAY")}
    env |= os.environ | issue(tmp_path, "*.shop.test")
    with (
        up("--table", iris_model, "--ratings", films_folder, env=env),
        httpx.Client(base_url=f"http://{env['NEARKIN_GATEWAY']}", trust_env=False) as http,
    ):
        issue(tmp_path, "*.shop.test")  # the gateway has read the old files, and not yet connected
        for server in "CLASSIFIER", "RECOMMENDER":
            eventually(lambda: health(env[f"NEARKIN_{server}"], env) == 0)  # noqa: B023
        eventually(lambda: http.get("/readyz").status_code == 200)
        assert http.post(CLASSIFY, json=FLOWER).json()["label"] == "setosa"


@pytest.mark.parametrize("name", ["models.test", "127.0.0.1"])
def test_what_the_user_has_not_said_comes_from_the_certificate(tmp_path, name):
    given = issue(tmp_path, name)
    trust = {"NEARKIN_TLS_CA": given["NEARKIN_TLS_CERT"], "NEARKIN_TLS_SERVER_NAME": name}
    assert client_variables(given) == trust
    assert client_variables(given | dict.fromkeys(trust, "mine")) == client_variables({}) == {}


def test_a_gateway_with_no_client_certificate_is_left_out(capsys):
    assert not _can_run_gateway({"NEARKIN_TLS_CLIENT_CA": "clients.pem"})
    assert "NEARKIN_TLS_CLIENT_CERT" in capsys.readouterr().out
