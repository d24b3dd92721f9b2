"""The process that follows a record and copies it to MLflow: `python -m pairsmith.search.tracking.follow DIR`.

It ends, after one last copy, when its standard input closes. That happens even if the search is killed.
"""

import hashlib
import os
import sys
import threading
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any

from filelock import FileLock
from urllib3 import Retry

from pairsmith.search.state.record import Record
from pairsmith.search.tracking.copier import Copier
from pairsmith.search.tracking.process import DESTINATION, OTHER_EXPERIMENT, without_credentials
from pairsmith.search.tracking.store import artifact_root, open_store

SECONDS_BETWEEN_COPIES = 3.0
SECONDS_BETWEEN_ATTEMPTS = 30.0
SECONDS_TO_GIVE_UP = 120.0


def _wait_when_asked_to() -> None:
    """Send a request again after the Retry-After of an HTTP 429. MLflow can only retry all failures or none."""
    increment = Retry.increment

    def unless_limited(self: Retry, *request: Any, response: Any = None, **rest: Any) -> Retry:
        if response is None or response.status != HTTPStatus.TOO_MANY_REQUESTS:
            return increment(self, *request, response=response, **rest)  # type: ignore[misc]
        if not self.get_retry_after(response):
            time.sleep(1)
        return self

    Retry.increment = unless_limited  # type: ignore[method-assign, assignment]


def follow(folder: Path, server: str, experiment: str, ended: threading.Event) -> str:
    """Copy until `ended`, then return the experiment's id. A server that fails is tried again."""
    record, copier = Record(folder), None
    while True:
        last = ended.is_set()
        try:
            record.refresh()
            name = experiment or record.history.experiment
            copier = copier or Copier(
                record.history, folder, server or open_store(folder, name), artifact_root(folder, server), name
            )
            copier.sync(alive=not last)
        except Exception:
            if last:
                raise
            copier = None
        if last and copier:
            return copier.experiment
        ended.wait(SECONDS_BETWEEN_COPIES if copier else SECONDS_BETWEEN_ATTEMPTS)


def main() -> None:
    folder, server = Path(sys.argv[1]).resolve(), os.environ.get(DESTINATION, "")
    ended = threading.Event()

    def wait_for_end() -> None:
        search_was_killed = not os.read(sys.stdin.fileno(), 1)
        ended.set()
        # A database server that hangs has no time limit of its own, and nobody is left to end this.
        if server and search_was_killed:
            time.sleep(SECONDS_TO_GIVE_UP)
            os._exit(1)

    threading.Thread(target=wait_for_end, daemon=True).start()
    _wait_when_asked_to()
    if hasattr(os, "nice"):
        os.nice(5)
    destination = hashlib.sha256(without_credentials(server).encode()).hexdigest()[:8]
    try:
        with FileLock(folder / f".mlflow-{destination}.lock"):
            print(follow(folder, server, os.environ.get(OTHER_EXPERIMENT, ""), ended))
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))


if __name__ == "__main__":
    main()
