"""Starting or joining Ray. This is the one place that reaches into Ray's private parts."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import ray
from ray._private import ray_constants, services, utils, worker
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled

from pairsmith.core.errors import InputError
from pairsmith.search.environment import output_discarded, silenced, variables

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
# Ray's sockets lie in its temporary folder, and a socket's path holds 107 bytes.
LONGEST_TEMP_PATH = 25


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
def local_ray(cpus: int | None = None, gpus: int | None = None) -> Iterator[None]:
    """A private Ray on loopback, which contacts nothing outside this machine."""
    with _connection(LOOPBACK_ONLY) as stack:
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        parent = os.environ.get("RAY_TMPDIR", tempfile.gettempdir())
        folder = tempfile.mkdtemp(prefix="ps", dir=parent if len(parent.encode()) <= LONGEST_TEMP_PATH else "/tmp")
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        # Ray's C++ side announces a new token past all logging settings.
        with output_discarded():
            ensure_token_if_auth_enabled()
        # The dashboard's process starts even when it is not wanted, and probes cloud metadata addresses.
        with patch.object(services, "start_api_server", lambda *args, **kwargs: ("", None)):
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.CRITICAL,
                _temp_dir=folder,
            )
        node = worker._global_node
        assert node is not None
        pids = [str(info.process.pid) for infos in node.all_processes.values() for info in infos]
        janitor = subprocess.Popen(
            [sys.executable, "-P", "-m", "pairsmith.search.janitor", folder, *pids],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        stack.callback(janitor.communicate, b"\n")
        yield


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """The Ray that this process already has, else the cluster at `address`, else a private local one."""
    address = address or os.environ.get("RAY_ADDRESS")
    if ray.is_initialized():
        yield
    elif address and address != "local":
        with _connection({}):
            try:
                ray.init(address=address, log_to_driver=False, logging_level=logging.CRITICAL)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise InputError(f"Cannot join the Ray cluster at '{address}': {error}") from None
            yield
    else:
        with local_ray():
            yield
