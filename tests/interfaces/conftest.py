import os
import shutil
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

from tests.conftest import missing
from tests.servers import Server, serve
from tests.services.conftest import (  # noqa: F401
    films_server,
    iris_model,
    iris_server,
)
from tests.training import train_classifier

ROOT = Path(__file__).parents[2]
TOKEN, READ_TOKEN, PUBLIC_TOKEN = "full-secret", "read-secret", "public-secret"
PUBLIC_NAME = "shop.test:8443"
MARKUP = "<img src=x onerror=alert(1)>"


def tool(name, program="python"):
    """A program in the environment that `make test-tools` made for another project's tool."""
    path = ROOT / ".venv" / "tools" / name / "bin" / program
    if not path.exists():
        missing(f"{name} is not set up: run `make test-tools`")
    return path


def on_path(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(f"no {names[0]} on PATH")


def gateway_for(classifier, recommender, *arguments, **options):
    servers = ["--classifier", classifier, "--recommender", recommender]
    return Server("gateway", *servers, *arguments, **options)


def client_of(gateway):
    return httpx.Client(base_url=f"http://{gateway.address}", trust_env=False, timeout=30)


def addresses(classifier, recommender):
    """The environment in which clients find these servers."""
    return os.environ | {"NEARKIN_CLASSIFIER": classifier, "NEARKIN_RECOMMENDER": recommender}


@pytest.fixture(scope="session")
def gateway(iris_server, films_server):  # noqa: F811
    options = ["--metrics", "127.0.0.1:0", "--path-prefix", "kept/", "--allow-host", PUBLIC_NAME]
    with gateway_for(iris_server.address, films_server.address, *options) as server:
        yield server


@pytest.fixture(scope="session")
def http(gateway):
    with client_of(gateway) as client:
        yield client


@pytest.fixture(scope="session")
def parcels():
    """Features: a number with gaps, a text and a boolean. The labels sort differently as text."""
    random = np.random.default_rng(0)
    kind = random.integers(3, size=90)
    table = pd.DataFrame(
        {
            "weight": (10 * kind + random.normal(size=90)).round(2),
            "colour": np.array(["red", "grün", MARKUP])[kind],
            "fragile": kind == 1,
            "depot": np.array([10, 2, -1])[kind],
        }
    )
    table.loc[:2, "weight"] = np.nan
    return table


@pytest.fixture(scope="session")
def parcels_server(parcels, tmp_path_factory):
    """It needs a token, and stands in for a KServe model."""
    folder = tmp_path_factory.mktemp("parcels")
    train_classifier(parcels, folder, label="depot", k=3, scale="standard")
    names = ["--model-name", "parcels", "--model-version", "v0.1.0", "--default-output", "output-0"]
    tokens = {"NEARKIN_TOKEN": TOKEN, "NEARKIN_READ_TOKEN": READ_TOKEN}
    tokens["NEARKIN_PUBLIC_TOKEN"] = PUBLIC_TOKEN
    with serve("classifier", folder, *names, env=tokens) as server:
        yield server
