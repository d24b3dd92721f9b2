"""Starting or joining Ray."""

import logging
import os
import secrets
import signal
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import ray

from pairsmith.core._utils.errors import InputError
from pairsmith.search.execution.environment import Interrupted, handlers_kept, sigterm_blocked, silenced, variables
from pairsmith.search.execution.ray import internals
from pairsmith.search.execution.ray.cleanup import temporary_folder
from pairsmith.search.state.record import RECORD

# What Ray read as it was imported into this process is patched as well: see `internals`.
EVERY_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # The default of newer releases. Older ones announce it unless it is set.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
OWN_RAY = {
    **EVERY_RAY,
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # At Ray's usual priority, workers starve beside any other work.
    "RAY_worker_niceness": "0",
    # Tune's actors have an environment of their own, so they never get a worker that was started ahead.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_preload_python_modules": "pairsmith.search.execution.ray.preload",
}
if int(ray.__version__.split(".")[1]) < 61:
    # Older releases print an error when nothing collects their metrics. Newer ones would announce this setting.
    OWN_RAY["RAY_BACKEND_LOG_LEVEL"] = "fatal"
# One for the process, since Ray keeps the first token that it reads.
SPARE_TOKEN = secrets.token_hex(32)
SECONDS_TO_CONNECT = 5.0


def _authentication() -> dict[str, str]:
    """Ray would announce a new token past all logging settings, and fail where it cannot store one."""
    settings = {"RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token")}
    if os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH"):
        return settings
    with suppress(OSError, RuntimeError):
        usual = Path.home() / ".ray" / "auth_token"
        if not usual.exists():
            usual.parent.mkdir(0o700, exist_ok=True)
            usual.touch(0o600, exist_ok=False)
            usual.write_text(SPARE_TOKEN)
        if usual.read_bytes().strip():
            return settings
    return settings | {"RAY_AUTH_TOKEN": SPARE_TOKEN}


def _init(**options: Any) -> None:
    # Workers import from the driver's working directory, and a search folder may hold someone else's files.
    with handlers_kept(), chdir(os.sep) if Path(RECORD).exists() else nullcontext():
        try:
            ray.init(log_to_driver=False, logging_level=logging.CRITICAL, **options)
        except SystemExit:
            # From Ray's own SIGTERM handler, which lasts only as long as this call.
            raise Interrupted(signal.SIGTERM) from None


def usable_cpus() -> int:
    """Return how many CPUs this process may use. Ray would count all of the machine's, even in a Slurm job."""
    allowed = int(joblib.cpu_count())
    # Not every Slurm binds a job to the CPUs that it was given.
    given = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return min(allowed, int(given)) if given.isdigit() else allowed


@contextmanager
def local_ray(cpus: int | None = None, gpus: int | None = None) -> Iterator[None]:
    """A private Ray on loopback, which contacts nothing outside this machine."""
    with internals.patched(internals.OWN_RAY), silenced("ray"), ExitStack() as stack:
        stack.callback(internals.reread_settings)
        stack.enter_context(variables(OWN_RAY | _authentication()))
        internals.reread_settings()
        folder = stack.enter_context(temporary_folder())
        stack.callback(ray.shutdown)
        with ThreadPoolExecutor(1) as meanwhile:
            # Most of the time that Tune takes to load, spent while Ray waits for its processes.
            meanwhile.submit(import_module, "pandas")
            # Slurm and `timeout` signal Ray's processes too. If those ended first, this one would wait for them.
            with sigterm_blocked():
                cpus = cpus or usable_cpus()
                _init(address="local", num_cpus=cpus, num_gpus=gpus, include_dashboard=False, _temp_dir=folder)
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


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """The Ray that this process already has, else the cluster at `address`, else a private local one."""
    if ray.is_initialized():
        yield
    elif address:
        _require_reachable(address)
        with internals.patched(internals.EVERY_RAY), silenced("ray"), variables(EVERY_RAY), ExitStack() as stack:
            stack.callback(ray.shutdown)
            try:
                _init(address=address)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise InputError(f"Cannot join the Ray cluster at '{address}': {error}") from None
            yield
    else:
        # Ray would count Apple's GPU, on which trials cannot run.
        with local_ray(gpus=0 if sys.platform == "darwin" else None):
            yield
