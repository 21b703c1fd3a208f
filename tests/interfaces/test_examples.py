import subprocess
import sys

import httpx
import pytest

from nearkin import Recommender
from tests.conftest import missing
from tests.interfaces.conftest import ROOT, addresses, on_path
from tests.servers import eventually, free_address

EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(iris_server, films_server):
    env = addresses(iris_server.address, films_server.address) | {"NEARKIN_TOKEN": "not needed"}
    return lambda *command: subprocess.check_output(command, env=env, text=True, timeout=60)


@pytest.fixture
def films(films_server):
    with Recommender(films_server.address) as client:
        yield client


def test_grpcurl(run, films):
    on_path("grpcurl")
    printed = run(EXAMPLES / "grpcurl.sh")
    top = films.recommend("9").items[0]
    for shown in ("repeated double values", '"label": "setosa"', "predict_proba", "SERVING"):
        assert shown in printed
    assert f'"id": "{top.id}"' in printed


def test_node(run, films):
    if not (EXAMPLES / "node" / "node_modules").exists():
        missing("the Node example's packages are not installed: run `make test-tools`")
    vote, after, *picks, error = run(on_path("node"), EXAMPLES / "node" / "client.js").splitlines()
    assert vote.startswith("setosa, by the vote of rows 1, ")
    assert after == "After Godfather, The (1972):"
    assert picks == [f"  {item.title}" for item in films.recommend(history={"1": 5}, n=3).items]
    assert error.startswith("INVALID_ARGUMENT: row 1 has 1 values")


@pytest.mark.parametrize("recommending", [True, False])
def test_a_service_that_calls_both(iris_server, films_server, films, recommending):
    address = free_address()
    command = ["uvicorn", "--app-dir", EXAMPLES, "service:app", "--port", address.split(":")[1]]
    env = addresses(iris_server.address, films_server.address if recommending else free_address())

    def welcome(flower):
        try:
            return httpx.get(f"http://{address}/welcome/9?flower={flower}", trust_env=False).json()
        except httpx.ConnectError:
            return None

    with subprocess.Popen([sys.executable, "-m", *command], env=env) as service:
        try:
            answer = eventually(lambda: welcome("5.1,3.5,1.4,0.2"))
            assert "not a number" in welcome("5.1,3.5,1.4,wide")["error"]
        finally:
            service.terminate()
    titles = [item.title for item in films.recommend("9", n=3).items]
    assert answer == {"species": "setosa", "films": titles if recommending else []}
