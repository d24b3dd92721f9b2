"""Starting and ending the processes that write to MLflow.

In a process of its own, MLflow cannot slow or stop a search, or touch the user's own runs and settings.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shlex import quote

from pairsmith.core.errors import InputError, SearchError
from pairsmith.search.environment import QUIET_MLFLOW
from pairsmith.search.folder import is_running, search_folder
from pairsmith.search.tracking.store import DATABASE

DESTINATION = "PAIRSMITH_MLFLOW_DESTINATION"
# MLflow's own retries hold on to a dead server for minutes.
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
SECONDS_FOR_A_SERVER = 15.0
SECONDS_AFTER_A_STOP = 20.0


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _without_secret(text: str, server: str) -> str:
    secret = re.search(r"://[^/:]*:([^/]+)@", server)
    return without_credentials(text).replace(secret[1], "***") if secret else without_credentials(text)


class Follower:
    """Mirrors a search into its folder's store, or to `server`."""

    def __init__(self, folder: Path, server: str = "") -> None:
        self.server = server
        self._output = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        quiet = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true", "MLFLOW_LOGGING_LEVEL": "ERROR"}
        self._process = subprocess.Popen(
            # -P keeps the user's own modules in the working directory from shadowing any import.
            [sys.executable, "-P", "-m", "pairsmith.search.tracking.follow", str(folder.resolve())],
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            env={**os.environ, **QUIET_MLFLOW, **IMPATIENT, **quiet, DESTINATION: server},
            start_new_session=True,
        )

    def finish(self, seconds: float | None = None) -> str:
        """Wait for the last copy, and return the experiment's id."""
        where = f"the MLflow server {without_credentials(self.server)}" if self.server else "the folder's mlflow.db"
        with self._output:
            try:
                # A byte as well as the close: a process forked meanwhile may hold the pipe open too.
                self._process.communicate(b"\n", timeout=seconds)
            except subprocess.TimeoutExpired:
                raise SearchError(f"Could not log everything to {where} in {seconds:.0f} s.") from None
            finally:
                self._process.kill()
                self._process.wait()
            self._output.seek(0)
            last = ["", *self._output.read().strip().splitlines()][-1]
        if self._process.returncode:
            raise SearchError(f"Could not log to {where}: {_without_secret(last, self.server)[:300]}")
        return last


def configured_server(tracking_uri: str | None) -> str:
    return tracking_uri or os.environ.get("MLFLOW_TRACKING_URI", "")


@contextmanager
def tracked(folder: Path, server: str, warn: Callable[[str], None]) -> Iterator[None]:
    """Mirror the search while the block runs: always into its folder, and to `server` too if there is one."""
    followers = [Follower(folder), *([Follower(folder, server)] if server else [])]
    patience: float | None = SECONDS_AFTER_A_STOP
    try:
        yield
        patience = None
    finally:
        for follower in followers:
            try:
                follower.finish(SECONDS_FOR_A_SERVER if follower.server else patience)
            except SearchError as error:
                warn(f"{error}\nThe record is whole; `pairsmith sync {quote(str(folder))}` fills MLflow in.")


def sync(location: str, tracking_uri: str | None = None) -> list[str]:
    """Bring the folder's store, and any server, up to date with the record. Returns where it wrote."""
    folder, server = search_folder(location), configured_server(tracking_uri)
    if is_running(folder):
        raise InputError(f"The search in '{folder}' is running, and logs as it goes. Sync when it has ended.")
    Follower(folder).finish()
    if server:
        Follower(folder, server).finish()
    return [str(folder / DATABASE), *([without_credentials(server)] if server else [])]
