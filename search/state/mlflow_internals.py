"""All that pairsmith knows of MLflow beyond its public API: where it stores artifact paths, and what its UI reads.

MLflow itself is not imported, so that opening a folder stays quick.
"""

import json
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote, urlencode

from pairsmith.search.state.history import EXPERIMENT

DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"

_OURS = (
    f"experiment_id IN (SELECT experiment_id FROM experiments WHERE name IN ('{EXPERIMENT}', 'Default', :experiment))"
)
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
#: Without a kind, the UI opens an experiment in its GenAI view.
KIND = {"mlflow.experimentKind": "custom_model_development"}


def point_at_artifacts(folder: Path, experiment: str = EXPERIMENT, seconds: float = 60) -> None:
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
            rows = connection.execute(f"SELECT rowid, {column}, {made_here} FROM {table}", {"experiment": experiment})
            for row, path, ours in rows.fetchall():
                inside = re.fullmatch(rf".*/{ARTIFACTS}((/[\w-][\w.-]*)*)", str(path))
                wanted = root + inside[1] if inside else f"{root}/{table}-{row}" if ours else path
                if wanted != path:
                    connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (wanted, row))


def view_key(name: str, metric: str) -> str:
    return f"pairsmith-{name}-{quote(metric, safe='').replace('%', '')}"


def view_tag(key: str, title: str, search_filter: str, columns: Sequence[str], ascending: bool) -> dict[str, str]:
    """An experiment's tag that saves a view of `columns`, such as "metrics.rank", sorted by the first."""
    ids = ["{}.`{}`".format(*column.split(".", 1)) for column in columns]
    name, date = "attributes.`Run Name`", "runDateAndNestInfo"
    widths = {each: max(95, 40 + 7 * len(each.split("`")[1])) for each in ids} | {
        name: 250,
        date: 50,
        "metrics.`rank`": 70,
    }
    state = {
        "orderByKey": ids[0],
        "orderByAsc": ascending,
        "searchFilter": search_filter,
        "startTime": "ALL",
        "lifecycleFilter": "Active",
        "modelVersionFilter": "All Runs",
        "datasetsFilter": [],
        "selectedColumns": ids,
        "columnOrder": [name, date, *ids, "duration"],
        "columnWidths": widths,
    }
    return {f"mlflow.sharedViewState.{key}": json.dumps({"name": title, "createdAt": 0, "state": json.dumps(state)})}


def runs_page(experiment: str, **query: str) -> str:
    return (
        f"#/experiments/{experiment}/runs?{urlencode({'workflowType': 'machine_learning', **query}, quote_via=quote)}"
    )


def view_page(experiment: str, key: str) -> str:
    return runs_page(experiment, viewStateShareKey=key)


def filtered_page(experiment: str, search_filter: str, best_by: str) -> str:
    return runs_page(experiment, searchFilter=search_filter, orderByKey=f"metrics.`{best_by}`", orderByAsc="false")
