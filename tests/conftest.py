import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.browser", "tests.fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def missing(what):
    """Skip a test for want of something optional. CI has everything, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(what)
    pytest.skip(what)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = os.environ.get("NEARKIN_TEST_DATA")
    if not folder:
        missing("NEARKIN_TEST_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep tests away from the developer's own models, servers and tokens."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("NEARKIN_") and not name.startswith("NEARKIN_TEST_"):
                patch.delenv(name)
        patch.setenv("NEARKIN_HOME", str(tmp_path_factory.mktemp("home")))
        yield
