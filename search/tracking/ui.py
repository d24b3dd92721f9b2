"""MLflow's UI on a search folder, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NoReturn

import psutil

from pairsmith.core._utils.errors import InputError, SearchError
from pairsmith.search.execution.environment import QUIET_MLFLOW, Signals
from pairsmith.search.execution.ray.janitor import swept_folder
from pairsmith.search.state.folder import is_running, require_self_contained
from pairsmith.search.state.mlflow_internals import ARTIFACTS, DATABASE, runs_page
from pairsmith.search.tracking.process import Follower
from pairsmith.search.tracking.store import open_store, sqlite_uri

HOST = "127.0.0.1"
USUAL_PORT = 5000
# The search's experiment is the first one made after MLflow's own default.
FIRST_EXPERIMENT = "1"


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


def serve(folders: Sequence[Path], port: int | None, announce: Callable[[str], None]) -> None:
    """Serve until a signal comes. `announce` gets the address of the runs once they can be seen."""
    port, (folder, *others) = _free_port(port), folders
    for each in folders:
        require_self_contained(each)
    if not others and os.access(folder, os.W_OK):
        experiment = FIRST_EXPERIMENT if is_running(folder) else Follower(folder).finish()
        if not (folder / DATABASE).exists():
            raise InputError(f"The search in '{folder}' is still starting. Try again in a few seconds.")
        _serve(folder, experiment, port, announce)
    with swept_folder() as together:
        store = open_store(Path(together))
        experiments = [Follower(each, store, private=True).finish() for each in folders]
        _serve(Path(together), experiments[0], port, announce)


def _serve(folder: Path, experiment: str, port: int, announce: Callable[[str], None]) -> NoReturn:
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
            announced = False
            while server.poll() is None and not signals.received:
                if not announced and _answers(port):
                    announce(f"http://{HOST}:{port}/{runs_page(experiment)}")
                    announced = True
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
