"""CPU quotas, and systems other than Linux."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from nearkin.errors import Unsupported
from nearkin_common.machine import core_count
from nearkin_common.serving.options import ServerOptions
from nearkin_common.serving.supervisor import serve
from tests.servers import needs_linux

THREADS = """
import json, numpy
from nearkin_common.kernels import thread_count
import faiss, pyarrow, scipy.linalg, threadpoolctl
pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
print(json.dumps([thread_count(), pyarrow.cpu_count(), faiss.omp_get_max_threads(), *pools]))
"""
# A mount namespace of the test's own shows the file that a container's runtime would.
QUOTA = 'mount -t tmpfs x /sys/fs/cgroup && echo "100000 100000" > /sys/fs/cgroup/cpu.max && "$@"'
CONTAINER = ["unshare", "--mount", "--map-root-user", "sh", "-c", QUOTA, "-"]


@needs_linux
def test_threads_follow_the_cpu_quota():
    if not shutil.which("unshare") or subprocess.call([*CONTAINER, "true"]) or core_count() == 1:
        pytest.skip("this needs two cores, and leave to make a mount namespace")
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    counts = json.loads(
        subprocess.check_output([*CONTAINER, sys.executable, "-c", THREADS], env=env)
    )
    assert len(counts) >= 5
    assert set(counts) == {1}


def test_workers_are_refused_where_a_port_cannot_be_shared(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Unsupported, match="--workers needs Linux"):
        serve("classifier", None, ServerOptions(workers=2), print)


def test_on_windows_the_client_loads_and_the_rest_names_the_way_on():
    program = """
import signal, sys
import nearkin.cli.main, nearkin.lifecycle
from nearkin import Classifier
sys.platform, sys.modules["fcntl"], sys.modules["resource"] = "win32", None, None
del signal.SIGHUP
nearkin.lifecycle.StopRequest(), nearkin.lifecycle.allow_open_files(), Classifier().close()
sys.argv[1:] = ["serve", "classifier"]
nearkin.cli.main.main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.startswith("error: ")
    assert "WSL" in done.stderr
