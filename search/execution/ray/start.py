"""Starting or joining Ray. This is the one place that reaches into Ray's private parts."""

import logging
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants, services, utils
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node

from pairsmith.core._utils.errors import InputError
from pairsmith.search.execution.environment import output_discarded, silenced, variables
from pairsmith.search.execution.ray.janitor import swept_folder

EVERY_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # Ray's crash handler takes SIGTERM too, and aborts.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
    # Under `uv run`, Ray would otherwise build each worker a new environment.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Ray otherwise finds its own address by way of a public DNS server, and listens on it.
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Tune's actors have an environment of their own, so they never get a worker that was started ahead.
OWN_WORKERS = {
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_preload_python_modules": "pairsmith.search.execution.ray.preload",
}
SECONDS_TO_CONNECT = 5.0


@contextmanager
def _connection(environment: dict[str, str]) -> Iterator[ExitStack]:
    with ExitStack() as stack:
        stack.enter_context(variables(EVERY_RAY | environment))
        stack.enter_context(silenced("ray"))
        # Ray read these when it was imported.
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        stack.enter_context(patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
        # Ray's own handler would exit at once, with the wrong status.
        stack.enter_context(patch.object(utils, "set_sigterm_handler", lambda handler: None))
        stack.enter_context(patch.object(sys, "excepthook", sys.excepthook))
        try:
            yield stack
        finally:
            ray.shutdown()


@contextmanager
def _lean_start(meanwhile: Callable[[], object]) -> Iterator[None]:
    """Leave out the processes that a search does not need, and call `meanwhile` where Ray would sleep."""
    wait_for_node = services.get_node
    faults: list[BaseException] = []

    def get_node(*arguments: Any) -> Any:
        try:
            if not faults:
                meanwhile()
        except BaseException as fault:
            # Raised here, it would leave a half-started Ray that nothing can shut down.
            faults.append(fault)
        return wait_for_node(*arguments)

    with (
        # The dashboard's process starts even when it is not wanted, and probes cloud metadata addresses.
        patch.object(services, "start_api_server", lambda *args, **kwargs: ("", None)),
        # Then the node's agent collects no metrics, as under an install of Ray without its dashboard.
        patch.object(utils, "get_dashboard_dependency_error", ImportError),
        patch.object(Node, "start_monitor"),
        patch.object(Node, "start_log_monitor"),
        patch.object(services, "get_node", get_node),
    ):
        yield
    if faults:
        raise faults[0]


@contextmanager
def local_ray(
    cpus: int | None = None, gpus: int | None = None, meanwhile: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """A private Ray on loopback, which contacts nothing outside this machine."""
    with swept_folder() as folder, _connection(LOOPBACK_ONLY | OWN_WORKERS) as stack:
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # Ray's C++ side announces a new token past all logging settings.
        with output_discarded():
            ensure_token_if_auth_enabled()
        with _lean_start(meanwhile):
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.CRITICAL,
                _temp_dir=folder,
            )
        yield


def _require_reachable(address: str) -> None:
    """Ray would try an address that does not answer for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "/" in address or not port.isdigit():
        raise InputError(
            f"Cannot join '{address}'. Run this on one of the cluster's nodes, with the head's HOST:PORT or 'auto'."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), SECONDS_TO_CONNECT).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"No Ray cluster answers at '{address}' ({error}). Check it with `ray status`.") from None


def live_nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """The Ray that this process already has, else the cluster at `address`, else a private local one."""
    if ray.is_initialized():
        yield
    elif address:
        _require_reachable(address)
        with _connection({}):
            try:
                ray.init(address=address, log_to_driver=False, logging_level=logging.CRITICAL)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise InputError(f"Cannot join the Ray cluster at '{address}': {error}") from None
            yield
    else:
        with local_ray(meanwhile=lambda: import_module("pairsmith.search.execution.ray.loop")):
            yield
