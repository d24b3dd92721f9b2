"""Every private name of Ray that pairsmith relies on. `make test-ray` tries them on another release of Ray."""

import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import ray

from pairsmith.core._utils.errors import SearchError


def _find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(f"ray.{name}")
    except (ImportError, AttributeError):
        return None


@dataclass(frozen=True)
class Patch:
    """A value that stands in for one of Ray's while a search runs. Names are below `ray.`."""

    name: str
    value: object
    #: The function in which it must take effect for a search to stay local. Other patches apply where they can.
    read_by: str | None = None

    def fits(self) -> bool:
        if _find(self.name) is None:
            return False
        code = self.read_by and getattr(_find(self.read_by), "__code__", None)
        return not self.read_by or self.name.rpartition(".")[2] in getattr(code, "co_names", ())


def _kill_at_once(kill_all_processes: Any) -> Any:
    return lambda node, **options: kill_all_processes(node, **options | {"allow_graceful": False})


# The constants follow environment variables, but as they were when Ray was imported.
EVERY_RAY = (
    # Under `uv run`, Ray would download a new environment for each worker.
    Patch("_private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False, "_private.worker._maybe_modify_runtime_env"),
    # Ray's crash handler takes SIGTERM too, and aborts.
    Patch("_private.ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
)
OWN_RAY = (
    *EVERY_RAY,
    # Ray would find its own address by way of a public DNS server, and listen on it.
    Patch("_private.ray_constants.ENABLE_RAY_CLUSTER", False, "_private.services.get_node_ip_address"),
    # The dashboard's process starts even when it is not wanted, and probes cloud metadata addresses.
    Patch("_private.services.start_api_server", lambda *_, **__: ("", None), "_private.node.Node.start_api_server"),
    # Where the dashboard is installed, the node's agent would run its web server and its exporters of metrics.
    Patch("_private.utils.get_dashboard_dependency_error", ImportError, "_private.services.start_raylet"),
    # The autoscaler and the log monitor have nothing to do, yet each takes a core-second and 80 MB to start.
    Patch("_private.node.Node.start_monitor", lambda node: None),
    Patch("_private.node.Node.start_log_monitor", lambda node: None),
    # Ray's processes are deaf to SIGTERM (see `start`), so it would wait a second for each before it killed them.
    Patch("_private.node.Node.kill_all_processes", _kill_at_once(_find("_private.node.Node.kill_all_processes"))),
)


def _misfit(name: str) -> SearchError:
    return SearchError(
        f"Ray {ray.__version__} has changed ray.{name}, so it might contact addresses outside this machine, and was "
        'not started. Use --backend local (backend="local" in Python), or reinstall pairsmith to get a Ray that fits.'
    )


@contextmanager
def patched(patches: Sequence[Patch]) -> Iterator[None]:
    with ExitStack() as undo:
        for patch in patches:
            if patch.fits():
                owner, _, attribute = patch.name.rpartition(".")
                undo.callback(setattr, _find(owner), attribute, _find(patch.name))
                setattr(_find(owner), attribute, patch.value)
            elif patch.read_by:
                raise _misfit(patch.name)
        yield


def reread_settings() -> None:
    """Make Ray's C++ side read the environment again, and so whether to ask for a token."""
    if not (initialize := _find("_raylet.Config.initialize")):
        raise _misfit("_raylet.Config")
    initialize("")
