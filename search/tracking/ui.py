"""MLflow's UI on search folders, on loopback."""

import hashlib
import json
import os
import socket
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pairsmith.core._utils.errors import InputError, SearchError
from pairsmith.search.execution.environment import QUIET_MLFLOW, Signals, variables
from pairsmith.search.state.folder import distinct_names, is_running, require_self_contained
from pairsmith.search.state.history import EXPERIMENT
from pairsmith.search.state.mlflow_internals import ARTIFACTS, DATABASE
from pairsmith.search.state.record import Record
from pairsmith.search.tracking.process import SILENT, Follower
from pairsmith.search.tracking.store import open_store, sqlite_uri

HOST = "127.0.0.1"
USUAL_PORT = 5000
SECONDS_BETWEEN_COPIES = 3.0
# MLflow forgets the columns of a saved view on a reload, or on the way back from a run, and takes the browser's own.
KEEP_COLUMNS = """<script>{{
const key = 'MLflowLocalStorage-1.1-ExperimentPage-["{experiment}"]-ReactComponentState', ours = {layout};
const kept = JSON.parse(localStorage.getItem(key) || '{{}}');
if (!ours.selectedColumns.some(column => kept.selectedColumns?.includes(column) && column.includes('validation')))
  localStorage.setItem(key, JSON.stringify({{...kept, ...ours}}));
}}</script>"""


def _listening(wanted: int | None) -> socket.socket:
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError, OverflowError):
            return socket.create_server((HOST, port))
    raise InputError(f"Port {wanted} is not free. Choose another --port, or leave it out.")


def _joint_home(folders: Sequence[Path]) -> Path:
    """Return where the store of these folders lies. It holds the user's notes, so it is not in the cache."""
    paths = "\0".join(sorted(str(folder.resolve()) for folder in folders))
    root = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser()
    return root / "pairsmith" / "ui" / hashlib.sha256(os.fsencode(paths)).hexdigest()[:16]


def _own_experiment(record: Record) -> str:
    """Return the search's experiment in its folder's store. A running search keeps that up to date itself."""
    from mlflow import MlflowClient

    folder = record.path.parent
    if not is_running(folder):
        return Follower(folder).finish()
    client = MlflowClient(sqlite_uri(folder / DATABASE)) if (folder / DATABASE).exists() else None
    if not (found := client and client.get_experiment_by_name(record.history.experiment)):
        raise InputError(f"The search in '{folder}' is still starting. Try again in a few seconds.")
    return str(found.experiment_id)


class _Copy:
    """One search in the joint store of `home`."""

    def __init__(self, record: Record, home: Path, name: str) -> None:
        from pairsmith.search.tracking.copier import Copier

        self._record, self._folder = record, record.path.parent
        self.copier = Copier(record.history, self._folder, open_store(home), home / ARTIFACTS, EXPERIMENT, name)
        self._seen: object = None
        self.refresh()

    def refresh(self) -> None:
        # A folder that is taken away meanwhile stays as it was last seen.
        with suppress(FileNotFoundError):
            alive = is_running(self._folder)
            self._record.refresh()
            if self._seen != (now := (alive, self._record.history.updated)):
                self.copier.sync(alive)
                self._seen = now


def _server(home: Path, experiment: str, metric: str) -> Any:
    """Return a uvicorn server of MLflow's app on the store in `home`, with a front page that keeps our columns."""
    import uvicorn
    from mlflow import server
    from starlette.responses import HTMLResponse
    from starlette.routing import Route

    from pairsmith.search.tracking.experiment import layout

    os.environ[server.BACKEND_STORE_URI_ENV_VAR] = sqlite_uri(home / DATABASE)
    os.environ[server.ARTIFACT_ROOT_ENV_VAR] = (home / ARTIFACTS).resolve().as_uri()
    from mlflow.server.fastapi_app import app

    script = KEEP_COLUMNS.format(experiment=int(experiment), layout=json.dumps(layout(metric)).replace("<", "\\u003c"))
    page = Path(str(server.app.static_folder), "index.html").read_text("utf-8").replace("</head>", f"{script}</head>")
    app.router.routes.insert(0, Route("/", lambda _: HTMLResponse(page)))
    return uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=2))


def serve(
    folders: Sequence[Path], port: int | None, announce: Callable[[str, str], None], say: Callable[[str], None]
) -> None:
    """Serve until a signal comes. `announce` gets the addresses of the pairs and the trials."""
    folders = list({folder.resolve(): folder for folder in folders}.values())
    for folder in folders:
        require_self_contained(folder)
    records = [Record(folder) for folder in folders]
    metric, copies, signals = records[0].history.plan.measure.key, [], Signals()
    settings = QUIET_MLFLOW | SILENT | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with _listening(port) as listener, variables(settings), warnings.catch_warnings(action="ignore"):
        from pairsmith.search.tracking.experiment import pages

        if len(folders) == 1 and os.access(folders[0], os.W_OK):
            home, experiment = folders[0], _own_experiment(records[0])
        else:
            home = _joint_home(folders)
            say(f"This shows a copy in {home}, which keeps your notes for the next time that you open these folders.")
            copies = [_Copy(record, home, name) for record, name in zip(records, distinct_names(folders), strict=True)]
            experiment = copies[0].copier.experiment
        server = _server(home, experiment, metric)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        with signals.caught():
            thread.start()
            address, copied = f"http://{HOST}:{listener.getsockname()[1]}", time.monotonic()
            announce(*(f"{address}/{page}" for page in pages(experiment, metric).values()))
            while thread.is_alive() and not signals.received:
                time.sleep(0.2)
                if time.monotonic() - copied > SECONDS_BETWEEN_COPIES:
                    for copy in copies:
                        copy.refresh()
                    copied = time.monotonic()
            server.should_exit = True
            thread.join()
    raise SearchError("MLflow's server stopped.")
