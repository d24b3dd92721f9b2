"""MLflow's UI on a search folder, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NoReturn

import psutil

from pairsmith.core._utils.errors import InputError, SearchError
from pairsmith.search.execution.environment import QUIET_MLFLOW, Signals, variables
from pairsmith.search.execution.ray.janitor import swept_folder
from pairsmith.search.state.folder import distinct_names, is_running, require_self_contained
from pairsmith.search.state.history import EXPERIMENT
from pairsmith.search.state.mlflow_internals import ARTIFACTS, DATABASE
from pairsmith.search.state.record import Record
from pairsmith.search.tracking.process import SILENT, Follower
from pairsmith.search.tracking.store import open_store, sqlite_uri

HOST = "127.0.0.1"
USUAL_PORT = 5000
SECONDS_BETWEEN_COPIES = 3.0
TEMPORARY = (
    "This shows a temporary copy. Notes, tags and registered models that you make in it are lost when it stops, and "
    "those in the folders' own stores are not shown.\nTo keep them, open one folder that you can write to, or copy "
    "each search into one store: pairsmith sync DIR --tracking-uri sqlite:///study.db"
)


def _free_port(wanted: int | None) -> int:
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError, OverflowError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise InputError(f"Port {wanted} is not free. Choose another --port, or leave it out.")


def _answers(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=2)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def serve(
    folders: Sequence[Path], port: int | None, announce: Callable[[str, str], None], warn: Callable[[str], None]
) -> None:
    """Serve until a signal comes. `announce` gets the addresses of the pairs and the trials once they can be seen."""
    port, folders = _free_port(port), list({folder.resolve(): folder for folder in folders}.values())
    for folder in folders:
        require_self_contained(folder)
    records = [Record(folder) for folder in folders]
    metric = records[0].history.plan.measure.key
    with variables(QUIET_MLFLOW | SILENT), warnings.catch_warnings(action="ignore"):
        from pairsmith.search.tracking.experiment import pages

        def serve_from(home: Path, experiment: str, refresh: Callable[[], object] = lambda: None) -> NoReturn:
            addresses = [f"http://{HOST}:{port}/{page}" for page in pages(experiment, metric).values()]
            _serve(home, port, lambda: announce(*addresses), refresh)

        if not folders[1:] and os.access(folders[0], os.W_OK):
            serve_from(folders[0], _own_experiment(records[0]))
        warn(TEMPORARY)
        with swept_folder() as together:
            copies = [
                _Copy(record, Path(together), name)
                for record, name in zip(records, distinct_names(folders), strict=True)
            ]

            def refresh() -> None:
                for copy in copies:
                    copy.refresh()

            serve_from(Path(together), copies[0].mirror.experiment, refresh)


def _own_experiment(record: Record) -> str:
    """The search's experiment in its folder's store. A running search keeps that up to date itself."""
    from mlflow import MlflowClient

    folder = record.path.parent
    if not is_running(folder):
        return Follower(folder).finish()
    client = MlflowClient(sqlite_uri(folder / DATABASE)) if (folder / DATABASE).exists() else None
    if not (found := client and client.get_experiment_by_name(record.history.experiment)):
        raise InputError(f"The search in '{folder}' is still starting. Try again in a few seconds.")
    return str(found.experiment_id)


class _Copy:
    """One search in the temporary store of `home`."""

    def __init__(self, record: Record, home: Path, name: str) -> None:
        from pairsmith.search.tracking.mirror import Mirror

        self._record, self._folder = record, record.path.parent
        self.mirror = Mirror(record.history, self._folder, open_store(home), home / ARTIFACTS, EXPERIMENT, name)
        self._seen: object = None
        self.refresh()

    def refresh(self) -> None:
        # A folder that is taken away meanwhile stays as it was last seen.
        with suppress(FileNotFoundError):
            alive = is_running(self._folder)
            self._record.refresh()
            if self._seen != (now := (alive, self._record.history.updated)):
                self.mirror.sync(alive)
                self._seen = now


def _serve(folder: Path, port: int, announce: Callable[[], None], refresh: Callable[[], object]) -> NoReturn:
    options = {
        "--backend-store-uri": sqlite_uri(folder / DATABASE),
        "--default-artifact-root": (folder / ARTIFACTS).resolve().as_uri(),
        "--host": HOST,
        "--port": str(port),
        "--workers": "1",
    }
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--no-serve-artifacts"]
    environment = {**os.environ, **QUIET_MLFLOW, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    signals = Signals()
    # The server imports from its working directory, whatever it is told, so it gets an empty one.
    with signals.caught(), swept_folder() as empty, tempfile.TemporaryFile("w+", errors="replace") as log:
        server = subprocess.Popen(
            [*command, *(word for option in options.items() for word in option)],
            stdout=log,
            stderr=log,
            env=environment,
            cwd=empty,
        )
        try:
            announced, copied = False, time.monotonic()
            while server.poll() is None and not signals.received:
                if not announced and (announced := _answers(port)):
                    announce()
                if time.monotonic() - copied > SECONDS_BETWEEN_COPIES:
                    refresh()
                    copied = time.monotonic()
                time.sleep(0.2)
        finally:
            _end(server)
        signals.check()
        log.seek(0)
        raise SearchError(f"MLflow's server stopped: {log.read().strip()[-600:]}")


def _end(server: "subprocess.Popen[bytes]") -> None:
    """End the server and the workers that it started."""
    family = []
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(server.pid)
        family = [parent, *parent.children(recursive=True)]
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGTERM)
    for process in psutil.wait_procs(family, timeout=5)[1]:
        process.kill()
    server.wait()
