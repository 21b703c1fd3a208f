"""Runs a service: takes its port, and keeps its workers going."""

import dataclasses
import functools
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from nearkin.addresses import DEFAULT_ADDRESSES, Address
from nearkin.errors import NearkinError, Unavailable, Unsupported
from nearkin.lifecycle import GRACE_SECONDS, StopRequest, cannot_listen, end_with
from nearkin.logs import log, start_logging
from nearkin_common.monitoring.ledger import Ledger
from nearkin_common.service import Service
from nearkin_common.serving import metrics
from nearkin_common.serving.access import check_access
from nearkin_common.serving.growth import Growth
from nearkin_common.serving.options import ServerOptions
from nearkin_common.serving.worker import run_worker

_RESTART_SECONDS = 1.0  # the least time between two starts of a worker


def serve(
    kind: str, create: Callable[[], Service], options: ServerOptions, say: Callable[[str], None]
) -> None:
    """Serve until SIGTERM or Ctrl-C. `create` may train, so the options are checked first.

    Once calls are answered, `say` gets one line that ends with the address.
    """
    end_with(options.parent)
    address = Address.parse(options.listen or DEFAULT_ADDRESSES[kind])
    check_access(address, options)
    if (options.workers or 1) > 1 and sys.platform != "linux":
        raise Unsupported(
            "--workers needs Linux, which spreads one port's connections over several processes; "
            "here, start several servers and give the client all their addresses",
            reason="UNSUPPORTED_SYSTEM",
        )
    start_logging(kind, options.log_format, options.log_level)
    with ExitStack() as cleanup:
        reservation = cleanup.enter_context(reserve(address))
        address = address._replace(port=reservation.getsockname()[1])
        ledger = Ledger()
        if options.metrics:
            exporting = metrics.exporting(Address.parse(options.metrics), ledger)
            exported = cleanup.enter_context(exporting)
            log.info("serving metrics", extra={"url": f"http://{exported}/metrics"})
        service = create()
        service.ledger = ledger

        def announce() -> None:
            say(f"The {kind} is serving on {address}")

        children = _Children(service, address, options)
        cleanup.callback(children.wait)
        if (options.workers or 1) == 1:
            run_worker(service, address, options, announce, cleanup, reservation.close, children)
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        _supervise(children, service.kind, options, announce)


def reserve(address: Address) -> socket.socket:
    """A socket that holds the address against other servers, without listening on it."""
    try:
        family, _, _, _, sockaddr = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)[0]
        reservation = socket.socket(family)
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # despite TIME_WAIT
        reservation.bind(sockaddr)
        with ExitStack() as listening:
            if sys.platform == "linux":  # it lets such sockets share a port until one has listened
                taken = reservation.getsockname()
                listening.enter_context(socket.create_server(taken, family=family))
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
    except OSError as error:
        raise cannot_listen(address, error) from error
    return reservation


class _Worker:
    """A worker process. It is spawned, because gRPC does not survive a fork."""

    def __init__(self, service: Service, address: Address, options: ServerOptions) -> None:
        context = multiprocessing.get_context("spawn")
        self.started = time.monotonic()
        self.ready = context.RawValue("b")
        with service.for_worker() as own:
            self.process = context.Process(target=self._run, args=(own, address, options))
            self.process.start()

    def _run(self, service: Service, address: Address, options: ServerOptions) -> None:
        end_with(options.parent)
        start_logging(service.kind, options.log_format, options.log_level)
        try:
            run_worker(
                service, address, options, lambda: setattr(self.ready, "value", 1), ExitStack()
            )
        except NearkinError as error:
            log.error("a worker could not start", extra={"cause": str(error)})
            sys.exit(1)
        except KeyboardInterrupt:
            pass


class _Children:
    """The workers that run beside this process, whether or not it is one itself."""

    def __init__(self, service: Service, address: Address, options: ServerOptions) -> None:
        self.workers: list[_Worker] = []
        self._has_metrics = bool(options.metrics)
        own = dataclasses.replace(options, parent=os.getpid(), workers=options.workers or 2)
        self._start = functools.partial(_Worker, service, address, own)
        may_grow = options.workers is None and sys.platform == "linux"
        self._growth = Growth(address.port) if may_grow else None

    def add(self) -> None:
        self.workers.append(self._start())

    def tend(self, calls_wait: bool = False) -> None:
        """Replace any that have ended, and add one if the load asks for it."""
        for index, worker in enumerate(self.workers):
            process = worker.process
            if not process.is_alive() and time.monotonic() > worker.started + _RESTART_SECONDS:
                facts = {"worker": process.pid, "exit_code": process.exitcode}
                log.warning("replacing a worker that ended", extra=facts)
                if self._has_metrics and process.pid:
                    metrics.drop_gauges(process.pid)
                self.workers[index] = self._start()
        ready = self._ready()
        if (
            self._growth
            and len(ready) == len(self.workers)
            and self._growth.is_due(calls_wait, ready)
        ):
            log.info("adding a worker for the load", extra={"workers": len(ready) + 2})
            self._growth.share_port()
            self.add()

    def hang_up(self) -> None:
        for pid in self._ready():
            os.kill(pid, signal.SIGHUP)

    def terminate(self) -> None:
        for worker in self.workers:
            worker.process.terminate()

    def wait(self) -> None:
        """Stop them, and give them the time to drain."""
        self.terminate()
        deadline = time.monotonic() + GRACE_SECONDS + 3
        for worker in self.workers:
            worker.process.join(max(0, deadline - time.monotonic()))
            worker.process.kill()

    def _ready(self) -> list[int]:
        alive = (each.process for each in self.workers if each.ready.value)
        return [process.pid for process in alive if process.is_alive() and process.pid]


def _supervise(
    children: _Children, kind: str, options: ServerOptions, on_ready: Callable[[], None]
) -> None:
    stop = StopRequest(options.parent, on_hangup=children.hang_up)
    for _ in range(options.workers or 1):
        children.add()
    while not all(worker.ready.value for worker in children.workers):
        if stop.wait(0.02):
            return
        if not all(worker.process.is_alive() for worker in children.workers):
            raise Unavailable(f"the {kind} could not start; see the log above")
    on_ready()
    while not stop.wait():
        children.tend()
