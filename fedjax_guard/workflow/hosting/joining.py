"""Joins the processes of several hosts into one run, through `jax.distributed`."""

import contextlib
import dataclasses
import functools
import ipaddress
import os
import re
import socket
import sys
import time
from typing import Any

from fedjax_guard.errors import InputError
from fedjax_guard.workflow.hosting import lifelines
from fedjax_guard.workflow.options import Kind, option, read_fields, whole

_CONNECTING_SECONDS, _PARTING_SECONDS = 60, 5


def _read_address(value: Any) -> str:
    found = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:]+\]):(\d+)", value)
    if not found or not 0 < int(found[1]) < 2**16:
        raise ValueError
    return re.sub(r"(?i)^localhost:", "127.0.0.1:", value)


@dataclasses.dataclass(frozen=True, kw_only=True)
class HostOptions:
    """Several hosts."""

    coordinator: str | None = option(
        None, Kind("ADDRESS:PORT", _read_address), "Where host 0 listens for the others."
    )
    hosts: int = option(1, whole(1, 10**4), "How many hosts run this command.")
    host: int | None = option(None, whole(0, 10**4), "Which of them this is, from 0.")

    def __post_init__(self) -> None:
        read_fields(self)
        if self.coordinator and self.hosts == 1:
            raise InputError(f"--coordinator={self.coordinator}: say how many join, with --hosts.")
        if self.hosts > 1 and (self.coordinator is None or self.host is None):
            raise InputError(f"--hosts={self.hosts} needs --coordinator=ADDRESS:PORT and --host.")
        if (self.host or 0) >= self.hosts:
            raise InputError(f"--host={self.host}: must be below --hosts={self.hosts}.")


def join_hosts(coordinator: str | None = None, hosts: int = 1, host: int | None = None) -> None:
    """Waits for the other hosts, and makes their devices one mesh. Call it before JAX computes.

    Host 0 listens only at `coordinator`. If that is a loopback address, so is all else that
    listens. No cluster is detected, so no metadata server is asked.
    """
    options = HostOptions(coordinator=coordinator, hosts=hosts, host=host)
    if options.coordinator is None:
        return

    import jax  # here, so that `--help` need not wait for it

    name, _, port = options.coordinator.rpartition(":")
    name = name.strip("[]")
    if options.host == 0:
        _listener(name, int(port)).close()  # JAX would crash on an address that it cannot have
    print(
        f"Host {options.host} of {options.hosts} joins at {options.coordinator}.", file=sys.stderr
    )
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.distributed.initialize(
        options.coordinator,
        options.hosts,
        options.host,
        cluster_detection_method="deactivate",
        coordinator_bind_address=options.coordinator,
    )
    if _is_loopback(name):
        _bind_cpu_collectives(name)
    lifelines.watch(_connect(name, options))

    from fedjax_guard.workflow.hosting.hosts import greet

    greet()


def leave(status: int) -> None:
    """After a failure, ends the process unless all hosts failed: JAX would wait for the rest."""
    if not _has_joined():
        return
    sys.stdout.flush()
    with contextlib.suppress(RuntimeError):
        _client().wait_at_barrier("failed", 1000 * _PARTING_SECONDS)
        return
    os._exit(status)


def await_news() -> None:
    """Lets a lost host be reported as that, and not as the broken collective that it causes."""
    if _has_joined():
        time.sleep(_PARTING_SECONDS)


def _has_joined() -> bool:
    return "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized()


def _listener(name: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in name else socket.AF_INET
        return socket.create_server((name, port), family=family)
    except OSError as error:
        raise InputError(
            f"--coordinator: host 0 cannot listen at {name}, port {port} ({error.strerror})."
        ) from error


def _connect(name: str, options: HostOptions) -> list[socket.socket]:
    """Connects host 0 with each of the others, on a port that is open only until they are."""
    from fedjax_guard.workflow.hosting.hosts import gather

    if options.host:
        port, *_ = gather(0)
        return [socket.create_connection((name, port), _CONNECTING_SECONDS)]
    with _listener(name, 0) as listener:
        listener.settimeout(_CONNECTING_SECONDS)
        gather(listener.getsockname()[1])
        return [listener.accept()[0] for _ in range(1, options.hosts)]


def _is_loopback(name: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return False


def _client() -> Any:
    """Gives JAX's private link to the coordinator. No public barrier has a time limit."""
    from jax._src import distributed

    return distributed.global_state.client


def _bind_cpu_collectives(address: str) -> None:
    """Gloo would listen at the address of this machine's name, and JAX has no public setting."""
    from jax._src.xla_bridge import make_cpu_client
    from jax.extend.backend import register_backend_factory
    from jaxlib import _jax

    gloo = _jax.make_gloo_tcp_collectives(_client(), hostname=address)
    register_backend_factory("cpu", functools.partial(make_cpu_client, gloo), fail_quietly=False)
