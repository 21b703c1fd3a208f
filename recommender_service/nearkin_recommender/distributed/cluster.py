"""The connection to a Dask cluster: checks it, hands it work, and says what went wrong there."""
# mypy: allow-untyped-calls

import asyncio
import logging
import pkgutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

import dask
from distributed import Client, Future, KilledWorker, Security
from distributed.comm.addressing import get_address_host_port
from distributed.comm.core import connect

from nearkin.errors import InvalidInput, NearkinError, Unavailable, Unsupported, quoted
from nearkin_recommender.distributed import shipping

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 60  # with no worker at all, or with one that has paused for lack of memory

Held: TypeAlias = "Future[Any]"  # a value on a worker
Shipped: TypeAlias = "bytes | Held"

_SMALL_BYTES = 2**15
_MORE_MEMORY = "give the workers more memory or fewer threads, or cut the data into smaller parts"


class Cluster:
    """Work goes in lanes, one for each worker there at the start.

    A lane is a preference. If its worker dies, Dask redoes what was lost on the others.
    """

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._last_sound = time.monotonic()
        self._reached: set[str] = set()
        while not (workers := self._watch()):
            time.sleep(0.2)
        self._workers = sorted(workers)
        self.lanes = len(workers)
        limits = [worker["memory_limit"] / worker["nthreads"] for worker in workers.values()]
        self.task_bytes: float = min(filter(None, limits), default=float("inf"))

    def ship(self, function: Callable[..., Any]) -> Shipped:
        """`function`, ready to `call`. A large one is fetched once by each worker."""
        packed = shipping.Packed.of(function).data
        return packed if len(packed) < _SMALL_BYTES else self.pick(0, bytes, packed)

    def call(self, place: int, function: Shipped, *arguments: Any) -> Held:
        """Run `function` in the lane of the part or block number `place`."""
        return self._submit(place, shipping.call, function, *arguments)

    def pick(self, place: int, getter: Callable[[Any], Any], value: Any) -> Held:
        """Take something out of `value` before any other work, while that is still in memory."""
        return self._submit(place, getter, value, priority=1)

    def _submit(self, place: int, *task: Any, priority: int = 0) -> Held:
        lane = [self._workers[place % self.lanes]]
        held: Held = self._client.submit(
            *task, workers=lane, allow_other_workers=True, priority=priority, pure=False
        )
        return held

    def fetch(self, held: Held) -> Any:
        self._last_sound = time.monotonic()
        while True:
            with suppress(TimeoutError):
                return held.result(timeout=2)
            if held.status == "error":
                return held.result()  # the task's own TimeoutError
            self._watch()

    def check_installations(self) -> None:
        """The scheduler unpickles tasks too, so it needs Nearkin as the workers do."""
        probe = pkgutil.resolve_name, f"{shipping.__name__}:INSTALLED"
        found = {
            f"the worker {address}": answer
            for address, answer in self._client.run(*probe, on_error="return").items()
        }
        try:
            found[f"the scheduler {self._address}"] = self._client.run_on_scheduler(*probe)
        except ImportError as error:
            found[f"the scheduler {self._address}"] = error
        for who, answer in found.items():
            if isinstance(answer, OSError) or answer == shipping.INSTALLED:
                continue  # a worker that has just died is no obstacle
            has = f"has {answer}" if isinstance(answer, str) else f"cannot load Nearkin ({answer})"
            raise Unsupported(
                f"{who} {has}, and this machine has {shipping.INSTALLED}; install the same, "
                "with the 'dask' extra, on the scheduler and every worker",
                reason="UNLIKE_CLUSTER",
            )

    def _listed(self) -> dict[str, dict[str, Any]]:
        workers: dict[str, dict[str, Any]] = self._client.scheduler_info(-1)["workers"]
        return workers

    def _check_addresses(self, workers: dict[str, dict[str, Any]]) -> None:
        """Dask would try for ever to fetch results from a worker that gave it a wrong address."""
        everyone, start = sorted(workers), time.monotonic()
        probe = shipping.unanswered, everyone, CONNECT_SECONDS
        silent: dict[str, Any] = {}
        with suppress(ImportError):  # `check_installations` reports that
            silent = {"the scheduler": self._client.run_on_scheduler(*probe)}
        if not any(silent.values()):
            answers = self._client.run(*probe, workers=everyone, on_error="ignore")
            silent = {f"the worker {asker}": answer for asker, answer in answers.items()}
        if any(silent.values()):
            time.sleep(max(0, start + CONNECT_SECONDS - time.monotonic()))  # for its heartbeats
        now = self._listed()
        for asker, addresses in silent.items():
            for address in now.keys() & addresses:
                if now[address]["last_seen"] > workers[address]["last_seen"] + CONNECT_SECONDS / 2:
                    raise Unavailable(  # it is neither dead nor too busy to answer
                        f"the worker {address} runs, but {asker} cannot reach it at that address; "
                        "check its --contact-address or --host, and any firewall between them",
                        reason="WORKER_UNREACHABLE",
                    )
        self._reached = workers.keys() - set().union(*silent.values())

    def _watch(self) -> dict[str, dict[str, Any]]:
        """The workers. Dask would wait for ever on none, or on one that stays paused."""
        workers = self._listed()
        if workers.keys() - self._reached:
            self._check_addresses(workers)
        paused = [
            address
            for address, worker in workers.items()
            if worker["status"] == "paused"
            and not worker["metrics"]["task_counts"].get("executing")
        ]
        if workers and not paused:
            self._last_sound = time.monotonic()
        if time.monotonic() - self._last_sound < PATIENCE_SECONDS:
            return workers
        if paused:
            raise Unavailable(
                f"the worker {paused[0]} has paused for lack of memory; {_MORE_MEMORY}",
                reason="WORKER_MEMORY",
            )
        raise Unavailable(
            f"the Dask scheduler at {self._address} has had no worker for {PATIENCE_SECONDS} s; "
            f"start some with: dask worker {self._address}",
            reason="NO_WORKERS",
        )


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    settings = {
        "distributed.admin.large-graph-warning-threshold": "1 TB",  # functions carry item tables
        "distributed.comm.timeouts.connect": f"{CONNECT_SECONDS}s",
    }
    with dask.config.set(settings), _quiet(), _client(address) as client:
        try:
            cluster = Cluster(client, address)
            cluster.check_installations()
            try:
                yield cluster
            except (ImportError, AttributeError, TypeError, RuntimeError, KilledWorker):
                cluster.check_installations()  # a worker that joined later may be the cause
                raise
            cluster.check_installations()
        except KilledWorker as error:
            raise Unavailable(
                f"workers keep dying, {error.last_worker.address} the last; if their logs show "
                f"that memory ran out, {_MORE_MEMORY}",
                reason="WORKER_MEMORY",
            ) from error
        except (Exception, CancelledError) as error:
            is_lost = client.status != "running" or isinstance(error, CancelledError)
            if isinstance(error, NearkinError) or not is_lost:
                raise
            raise Unavailable(
                f"lost the Dask scheduler at {address}; no model was written",
                reason="SCHEDULER_LOST",
            ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep Dask from logging, with tracebacks, the failures that are raised here."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _client(address: str) -> Client:
    try:
        get_address_host_port(address)
    except ValueError as error:
        raise InvalidInput(
            f"--scheduler: {quoted(address)} is no address such as tcp://10.0.0.5:8786"
        ) from error
    try:
        with ThreadPoolExecutor(1) as thread:  # this one may have an event loop already
            thread.submit(asyncio.run, _greet(address)).result()
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="nearkin")
    except Exception as error:
        raise Unavailable(
            f"no Dask scheduler answers at {quoted(address)}; give the address that "
            "`dask scheduler` prints when it starts",
            reason="NO_SCHEDULER",
        ) from error


async def _greet(address: str) -> None:
    """A Client would wait for ever on a port that accepts the connection and stays silent."""
    async with asyncio.timeout(CONNECT_SECONDS):
        comm = await connect(address, **Security().get_connection_args("client"))
        await comm.close()
