"""A real Dask cluster on loopback, for tests and benchmarks."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from distributed import Client

from tests.servers import eventually, free_address

# Left to itself, Dask listens everywhere and finds its own address by way of an outside one.
LOOPBACK = ["--host", "127.0.0.1"]
NO_DASHBOARD = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster:
    """`dask scheduler` and some `dask worker`s of one thread each, until the block ends."""

    def __init__(self, workers=2, memory="2GB"):
        self.address, self._memory, self._count = f"tcp://{free_address()}", memory, workers
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._log = Path(self._folder.name, "log")
        self._processes, self.client = [], None

    def __enter__(self):
        port = self.address.rpartition(":")[2]
        try:
            self.scheduler = self._start("scheduler", *LOOPBACK, "--port", port)
            for _ in range(self._count):
                self.add_worker()
            self.client = Client(self.address, timeout=60, set_as_default=False)
            self.wait_for(self._count)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.client:
            self.client.close()
        for process in self._processes:
            self.kill(process)
        self._folder.cleanup()

    def add_worker(self, env=None, addresses=LOOPBACK):
        """Start a worker, under a nanny that enforces its memory limit. Return the nanny."""
        options = ["--nthreads", "1", "--memory-limit", self._memory]
        options += ["--local-directory", self._folder.name]
        return self._start("worker", self.address, *addresses, *options, env=env)

    def wait_for(self, workers):
        eventually(lambda: len(self.client.nthreads()) == workers, seconds=90)

    def workers(self):
        """The processes that do the work."""
        return [psutil.Process(pid) for pid in self.client.run(os.getpid).values()]

    def log(self):
        return self._log.read_text()

    def kill(self, process):
        """End one of the cluster's processes at once, with its children."""
        if process.poll() is None:
            for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()

    def _start(self, *arguments, env=None):
        with self._log.open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *NO_DASHBOARD],
                env=os.environ | {"NUMBA_NUM_THREADS": "1"} | (env or {}),
                cwd=self._folder.name,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process
