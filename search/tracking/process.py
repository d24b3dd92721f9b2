"""Starting and ending the processes that write to MLflow.

In a process of its own, MLflow cannot slow or stop a search, or touch the user's own runs and settings.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shlex import quote
from urllib.parse import quote as quote_url
from urllib.parse import unquote

from pairsmith.core._utils.errors import InputError, SearchError
from pairsmith.search.execution.environment import QUIET_MLFLOW
from pairsmith.search.state.folder import is_running, require_self_contained, search_folder
from pairsmith.search.state.mlflow_internals import DATABASE
from pairsmith.search.tracking.labels import checked_experiment

DESTINATION = "PAIRSMITH_MLFLOW_DESTINATION"
OTHER_EXPERIMENT = "PAIRSMITH_MLFLOW_EXPERIMENT"
SILENT = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# MLflow's own retries hold on to a dead server for minutes.
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
SECONDS_FOR_A_SERVER = 60.0
SECONDS_AFTER_A_STOP = 10.0


def without_credentials(uri: str) -> str:
    """Return `uri` without a user, a password or a query, which may hold a token."""
    return re.sub(r"(?<=://).*@", "", uri, flags=re.DOTALL).partition("?")[0]


def _without_secrets(text: str, server: str) -> str:
    """Return `text` without any piece of the credentials in `server`, which a confused parser quotes in pieces."""
    user = re.search(r"://(.*)@", server, re.DOTALL)
    password = user[1].split(":", 1)[-1] if user else ""
    query = [entry.partition("=")[2] for entry in server.rpartition("@")[2].partition("?")[2].split("&")]
    whole = [form for secret in (password, *query) for form in (secret, unquote(secret), quote_url(secret))]
    pieces = {*whole, *(piece for secret in whole for piece in re.split(r"[/@:?#]", secret) if len(piece) > 2)}
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    for piece in sorted(filter(None, pieces), key=len, reverse=True):
        text = text.replace(piece, "***")
    return text


class Follower:
    """Copies a search into its folder's store, or to `server`; by default in the experiment that it names."""

    def __init__(self, folder: Path, server: str = "", experiment: str = "") -> None:
        self.server, where = server, {DESTINATION: server, OTHER_EXPERIMENT: experiment}
        self._output = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            # -P keeps the user's own modules in the working directory from shadowing any import.
            [sys.executable, "-P", "-m", "pairsmith.search.tracking.follow", str(folder.resolve())],
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            env={**os.environ, **QUIET_MLFLOW, **IMPATIENT, **SILENT, **where},
            start_new_session=True,
        )

    def finish(self, seconds: float | None = None) -> str:
        """Wait for the last copy, and return the experiment's id."""
        where = f"the MLflow server {without_credentials(self.server)}" if self.server else "the folder's mlflow.db"
        assert self._process.stdin is not None
        with self._output:
            try:
                # A byte as well as the close: a process forked meanwhile may hold the pipe open too.
                with suppress(BrokenPipeError), self._process.stdin as pipe:
                    pipe.write(b"\n")
                self._process.wait(seconds)
            except subprocess.TimeoutExpired:
                raise SearchError(f"Could not log everything to {where}, which is slow or does not answer.") from None
            finally:
                self._process.kill()
                self._process.wait()
            self._output.seek(0)
            last = ["it does not answer", *self._output.read().strip().splitlines()][-1]
        if self._process.returncode:
            raise SearchError(f"Could not log to {where}: {_without_secrets(last, self.server)[:300]}")
        return last


def configured_server(tracking_uri: str | None) -> str:
    return tracking_uri or os.environ.get("MLFLOW_TRACKING_URI", "")


@contextmanager
def tracked(folder: Path, server: str, warn: Callable[[str], None]) -> Iterator[Callable[[], None]]:
    """Copy the search to MLflow: always into its folder, and to `server` too if there is one.

    That begins when the yielded function is first called, so that loading MLflow need not delay the first trials.
    """
    followers: list[Follower] = []
    waiting = ["", server] if server else [""]

    def missed(reason: object, destination: str) -> None:
        again = f"pairsmith sync {quote(str(folder))}{' --tracking-uri URI' if destination else ''}"
        warn(f"{reason}\nThe record is whole; `{again}` fills MLflow in.")

    def follow() -> None:
        while waiting:
            destination = waiting.pop(0)
            try:
                followers.append(Follower(folder, destination))
            except OSError as error:
                missed(f"Could not start logging to MLflow: {error}", destination)

    patience: float | None = SECONDS_AFTER_A_STOP
    try:
        yield follow
        patience = None
    finally:
        for follower in followers:
            try:
                follower.finish(patience or (SECONDS_FOR_A_SERVER if follower.server else None))
            except SearchError as error:
                missed(error, follower.server)


def sync(location: str, tracking_uri: str | None = None, experiment: str | None = None) -> list[str]:
    """Bring the folder's store, and any server, up to date with the record. Returns where it wrote.

    `experiment` is the one on the server.
    """
    folder, server = search_folder(location), configured_server(tracking_uri)
    if checked_experiment(experiment) and not server:
        raise InputError("--experiment names the experiment on a server. Give --tracking-uri too.")
    require_self_contained(folder)
    if is_running(folder):
        raise InputError(f"The search in '{folder}' is running, and logs as it goes. Sync when it has ended.")
    Follower(folder).finish()
    if server:
        Follower(folder, server, experiment or "").finish()
    return [str(folder / DATABASE), *([without_credentials(server)] if server else [])]
