"""All that pairsmith knows of MLflow beyond its public API: where it stores artifact paths, and what its UI reads.

MLflow itself is not imported, so that opening a folder stays quick.
"""

import json
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"
EXPERIMENT = "pairsmith"

_OURS = f"experiment_id IN (SELECT experiment_id FROM experiments WHERE name IN ('{EXPERIMENT}', 'Default'))"
#: Table, column, and the rows that pairsmith made. A user may have logged others, with artifacts anywhere.
LOCATIONS = (
    ("experiments", "artifact_location", _OURS),
    ("runs", "artifact_uri", _OURS),
    ("logged_models", "artifact_location", _OURS),
    ("model_versions", "source", "0"),
    ("model_versions", "storage_location", "0"),
)
# A journal that ends so names another file, which SQLite deletes as it recovers. MLflow writes none.
_NAMES_A_FILE = bytes.fromhex("d9d505f920a163d7")
_VIEW = "pairsmith"


def point_at_artifacts(folder: Path, seconds: float = 60) -> None:
    """Make the store's artifact paths lead into `folder`, wherever they led. MLflow has no call that changes them."""
    root = (folder / ARTIFACTS).resolve().as_uri()
    with suppress(FileNotFoundError):
        if (folder / f"{DATABASE}-journal").read_bytes().endswith(_NAMES_A_FILE):
            raise sqlite3.DatabaseError(f"{DATABASE}-journal is not MLflow's, so delete that too")
    with closing(sqlite3.connect(folder / DATABASE, timeout=seconds)) as connection, connection:
        programs = connection.execute("SELECT sql FROM sqlite_master WHERE lower(type) NOT IN ('table', 'index')")
        if any(table in str(sql).lower() for (sql,) in programs.fetchall() for table, _, _ in LOCATIONS):
            raise sqlite3.DatabaseError("it has a trigger or view that is not MLflow's")
        for table, column, made_here in LOCATIONS:
            for row, path, ours in connection.execute(f"SELECT rowid, {column}, {made_here} FROM {table}").fetchall():
                inside = re.fullmatch(rf".*/{ARTIFACTS}((/[\w-][\w.-]*)*)", str(path))
                wanted = root + inside[1] if inside else f"{root}/{table}-{row}" if ours else path
                if wanted != path:
                    connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (wanted, row))


def experiment_tags(
    order_by: str, metrics: Sequence[str], params: Sequence[str], tags: Sequence[str]
) -> dict[str, str]:
    """Tags that make `runs_page` show these columns, with the highest value of the metric `order_by` first."""
    columns = {"metrics": metrics, "params": params, "tags": tags}
    state = {
        "orderByKey": f"metrics.`{order_by}`",
        "orderByAsc": False,
        "searchFilter": "",
        "startTime": "ALL",
        "lifecycleFilter": "Active",
        "modelVersionFilter": "All Runs",
        "datasetsFilter": [],
        "selectedColumns": [f"{kind}.`{name}`" for kind, names in columns.items() for name in names],
    }
    # Without a kind, the UI opens the experiment in its GenAI view.
    return {"mlflow.experimentKind": "custom_model_development", f"mlflow.sharedViewState.{_VIEW}": json.dumps(state)}


def runs_page(experiment: str) -> str:
    return f"#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={_VIEW}"
