"""Real processes for tests and benchmarks: the `nearkin` command, its servers, and PostgreSQL."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

NEARKIN = [sys.executable, "-m", "nearkin"]
START_SECONDS = 240  # a first start compiles the kernels

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


def nearkin(*arguments, env=None, status=0):
    """Run a command to its end, and check its exit status."""
    done = subprocess.run(
        [*NEARKIN, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=START_SECONDS,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def eventually(condition, seconds=120):
    """Wait until `condition()` is true, and return its value. The limit only ends a hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Server:
    """`nearkin ARGUMENTS` on a loopback port, from when it answers until the block ends.

    `patch` is Python that runs first in its process, as to shorten a time limit.
    """

    def __init__(self, *arguments, listen="127.0.0.1:0", env=None, prefix=(), patch=""):
        patched = [sys.executable, "-c", f"{patch}\nfrom nearkin.cli.main import main\nmain()"]
        self._log = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        own = ["--listen", listen, "--parent", str(os.getpid())]
        self.process = subprocess.Popen(
            [*prefix, *(patched if patch else NEARKIN), *map(str, arguments), *own],
            env=os.environ | {"NEARKIN_LOG_FORMAT": "json"} | (env or {}),
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        printed = select.select([self.process.stdout], [], [], START_SECONDS)[0]
        line = self.process.stdout.readline() if printed else ""
        if not line:
            self.kill()
            if "needs Linux" in self.log:
                pytest.skip(self.log)
            raise RuntimeError(f"the server did not start:\n{self.log}")
        self.address = line.split()[-1]

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def events(self, event):
        lines = (json.loads(line) for line in self.log.splitlines() if line.startswith("{"))
        return [line for line in lines if line["event"] == event]

    def metrics(self):
        with urllib.request.urlopen(self.events("serving metrics")[0]["url"]) as page:
            return page.read().decode()

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        alive = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
        return [child for child in alive if "spawn_main" in " ".join(child.cmdline())]

    def memory(self):
        """The bytes that the server's processes hold, with shared pages counted once."""
        main = psutil.Process(self.process.pid)
        sizes = [process.memory_full_info() for process in [main, *main.children()]]
        return sum(getattr(size, "pss", size.uss) for size in sizes)  # only Linux splits pages

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Stop it gracefully, and return its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(40)
        finally:
            self.kill()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        self.process.stdout.close()


def serve(service, *arguments, **options):
    return Server("serve", service, *arguments, **options)


def postgres_programs():
    """The folder of PostgreSQL's server programs, or None."""
    on_path = shutil.which("pg_ctl")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    return found[-1].parent if found else None


class Postgres:
    """A PostgreSQL server of its own on a loopback port, which asks for a password."""

    PASSWORD = "kept-out-of-logs"

    def __init__(self):
        self.address = free_address()
        self._user = "postgres" if os.geteuid() == 0 else None  # it will not run as root
        self._folder = Path(tempfile.mkdtemp(prefix="nearkin-postgres-"))
        self._databases = 0
        (self._folder / "password").write_text(self.PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb",
            "-Ddata",
            "-Unearkin",
            "-Ascram-sha-256",
            "--pwfile=password",
            "-EUTF8",
            "--no-sync",
        )
        self.start()

    def new_database(self, settings=""):
        """The URL of an empty database."""
        self._databases += 1
        server = f"postgresql://nearkin:{self.PASSWORD}@{self.address}"
        self.run(f"{server}/postgres", f"CREATE DATABASE ratings{self._databases} {settings}")
        return f"{server}/ratings{self._databases}"

    @staticmethod
    def run(url, statement):
        import psycopg

        with psycopg.connect(url, autocommit=True, client_encoding="utf8") as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def files_of(self, url):
        """The folder of that database's tables, with all that it holds written out."""
        self.run(url, "CHECKPOINT")
        [(number,)] = self.run(
            url, "SELECT oid FROM pg_database WHERE datname = current_database()"
        )
        return self._folder / "data" / "base" / str(number)

    @contextmanager
    def frozen(self):
        """Its processes stand still, and its connections stay open."""
        main = psutil.Process(
            int((self._folder / "data" / "postmaster.pid").read_text().split()[0])
        )
        main.suspend()
        processes = main.children()
        for process in processes:
            process.suspend()
        try:
            yield
        finally:
            for process in [*processes, main]:
                process.resume()

    def start(self):
        host, port = self.address.split(":")
        settings = f"-h {host} -p {port} -k ''"
        self._run("pg_ctl", "start", "-Ddata", "--wait", "--log=log", "-o", settings)

    def stop(self):
        """Stop it as a crash would."""
        self._run("pg_ctl", "stop", "-Ddata", "--wait", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)


@contextmanager
def pgbouncer(postgres, url):
    """Yields the URL of that database behind a pooler that has one connection for all clients."""
    address, (host, port) = free_address(), postgres.address.split(":")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"nearkin" "{postgres.PASSWORD}"\n')
        (folder / "settings.ini").write_text(
            f"[databases]\n* = host={host} port={port}\n[pgbouncer]\nlisten_addr = {host}\n"
            f"listen_port = {address.split(':')[1]}\nunix_socket_dir =\nauth_type = scram-sha-256\n"
            f"auth_file = {folder}/users\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        program = shutil.which("pgbouncer", path="/usr/sbin:" + os.environ["PATH"])
        user = "postgres" if os.geteuid() == 0 else None
        with subprocess.Popen([program, "-q", folder / "settings.ini"], user=user) as process:
            try:
                eventually(psutil.Process(process.pid).net_connections)
                yield url.replace(postgres.address, address)
            finally:
                process.kill()
