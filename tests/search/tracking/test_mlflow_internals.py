"""What pairsmith knows of MLflow beyond its public API. Each test names what a new MLflow has changed."""

import json
import sqlite3
from contextlib import closing
from importlib.metadata import distribution

import pytest

from pairsmith.search.state import mlflow_internals as internals
from pairsmith.search.tracking.store import open_store

pytestmark = pytest.mark.slow
((VIEW, SAVED),) = internals.view_tag("key", "title", "", ["metrics.rank"], True).items()
WORDS = [*internals.KIND, *internals.KIND.values(), VIEW.removesuffix(".key"), *json.loads(SAVED)]
WORDS += [*json.loads(json.loads(SAVED)["state"]), "runDateAndNestInfo"]
WORDS += ["MLflowLocalStorage", "ExperimentPage", "ReactComponentState"]
WORDS += ["workflowType", "machine_learning", "viewStateShareKey", "mlflow.note.content", "mlflow.parentRunId"]


@pytest.fixture
def store(tmp_path):
    open_store(tmp_path)
    with closing(sqlite3.connect(tmp_path / "mlflow.db", isolation_level=None)) as connection:
        yield connection


@pytest.fixture(scope="module")
def ui_scripts():
    built = distribution("mlflow").locate_file("mlflow/server/js/build")
    return b"".join(path.read_bytes() for path in built.rglob("*.js"))


@pytest.mark.parametrize("word", WORDS)
def test_mlflows_ui_still_reads(word, ui_scripts):
    found = word.encode() in ui_scripts
    assert found


@pytest.mark.parametrize("place", [f"{table}.{column}" for table, column, _ in internals.LOCATIONS])
def test_mlflow_still_keeps_a_path_in(place, store):
    table, column = place.split(".")
    assert column in {row[1] for row in store.execute(f"PRAGMA table_info({table})")}


@pytest.mark.parametrize(
    ("location", "ours", "inside"),
    [
        ("file:///old/place/mlflow-artifacts/a-1/artifacts", True, "a-1/artifacts"),
        ("file:///old/place/mlflow-artifacts/7", False, "7"),
        ("file:///home/mine/mlruns/7", False, None),
        ("file:///home/mine", True, "experiments-7"),
        ("s3://bucket/key", True, "experiments-7"),
        ("file:///old/mlflow-artifacts/../../mine", True, "experiments-7"),
        ("file:///old/mlflow-artifacts/%2E%2E/mine", True, "experiments-7"),
        ("file:///old/mlflow-artifacts-of-mine", True, "experiments-7"),
        (None, True, "experiments-7"),
    ],
)
def test_our_artifacts_always_lie_in_the_folder_and_a_users_own_stay(store, tmp_path, location, ours, inside):
    row = "INSERT INTO experiments (experiment_id, name, artifact_location) VALUES (7, ?, ?)"
    store.execute(row, ("pairsmith" if ours else "mine", location))
    open_store(tmp_path)
    (now,) = store.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 7").fetchone()
    assert now == ((tmp_path / "mlflow-artifacts" / inside).as_uri() if inside else location)


def test_a_store_that_could_undo_that_is_refused(store, tmp_path):
    store.execute("CREATE TRIGGER away AFTER INSERT ON RUNS BEGIN UPDATE RUNS SET artifact_uri = '/mine'; END")
    with pytest.raises(OSError, match=r"trigger or view.*Delete it"):
        open_store(tmp_path)
    (tmp_path / "mlflow.db-journal").write_bytes(b"/mine" + bytes.fromhex("d9d505f920a163d7"))
    with pytest.raises(OSError, match="journal is not MLflow's"):
        open_store(tmp_path)


def test_an_experiment_that_the_user_named_is_ours_too(store, tmp_path):
    store.execute("INSERT INTO experiments (experiment_id, name, artifact_location) VALUES (7, 'it''s', '/mine')")
    open_store(tmp_path, "it's")
    (now,) = store.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 7").fetchone()
    assert now.startswith(tmp_path.as_uri())
