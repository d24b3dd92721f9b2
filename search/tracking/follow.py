"""The process that follows a record and mirrors it: `python -m pairsmith.search.tracking.follow DIR`.

It ends, after one last copy, when its standard input closes. That happens even if the search is killed.
"""

import hashlib
import os
import sys
import threading
from pathlib import Path

from filelock import FileLock

from pairsmith.search.record import Record
from pairsmith.search.tracking.mirror import Mirror
from pairsmith.search.tracking.process import DESTINATION
from pairsmith.search.tracking.store import artifact_root, open_store

SECONDS_BETWEEN_COPIES = 3.0
SECONDS_BETWEEN_ATTEMPTS = 30.0


def follow(folder: Path, server: str, ended: threading.Event) -> str:
    """Mirror until `ended`, then return the experiment's id. A server that fails is tried again."""
    record, mirror = Record(folder), None
    while True:
        last = ended.is_set()
        try:
            record.refresh()
            mirror = mirror or Mirror(
                record.history,
                folder.name,
                server or open_store(folder),
                artifact_root(folder, server),
            )
            mirror.sync(alive=not last)
        except Exception:
            if last:
                raise
            mirror = None
        if last and mirror:
            return mirror.experiment
        ended.wait(SECONDS_BETWEEN_COPIES if mirror else SECONDS_BETWEEN_ATTEMPTS)


def main() -> None:
    folder, server = Path(sys.argv[1]).resolve(), os.environ.get(DESTINATION, "")
    ended = threading.Event()

    def wait_for_end() -> None:
        os.read(sys.stdin.fileno(), 1)
        ended.set()

    threading.Thread(target=wait_for_end, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)
    destination = hashlib.sha256(server.rpartition("@")[2].encode()).hexdigest()[:8]
    try:
        with FileLock(folder / f".mlflow-{destination}.lock"):
            print(follow(folder, server, ended))
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))


if __name__ == "__main__":
    main()
