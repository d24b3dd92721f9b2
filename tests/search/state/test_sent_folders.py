"""A search folder that came from someone else."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from helpers import SMALL, cli, search_here, views_data

import pairsmith as ps
from pairsmith.search.state.folder import LOCK

SPACE = ps.Space("masked", "kl", params=SMALL)
FOLDERS = ["figures", "weights", "checkpoints", "mlflow-artifacts", "mlflow-artifacts/models/inner"]
FILES = ["record.jsonl", "report.html", "figures/graph.svg", "weights/trial-0.safetensors", LOCK]
FILES += ["mlflow.db", "mlflow.db-journal", "mlflow.db-wal", "MLflow.db-shm", ".mlflow-e3b0c442.lock"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    search_here(folder, views_data(), SPACE, trials=1, seeds=0, steps=2)
    return folder


@pytest.fixture
def sent(original, tmp_path):
    return shutil.copytree(original, tmp_path / "sent")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.slow
@pytest.mark.parametrize("name", FOLDERS + FILES)
def test_a_link_is_read_but_never_written_through(sent, tmp_path, data, name):
    link, target = sent / name, tmp_path / "outside" / "target"
    for path in (link, target):
        path.parent.mkdir(parents=True, exist_ok=True)
    if link.exists():
        link.rename(target)
    if name in FOLDERS:
        target.mkdir(exist_ok=True)
        for leftover in ("graph.svg", ".a.1.draft", "old.pt2"):
            (target / leftover).write_text("mine")
    link.symlink_to(target)
    before = contents(target.parent)

    for command in ("report", "sync", "ui"):
        done = cli(command, sent)
        assert done.exit_code == 2 and f"'{link}' is a link" in done.stderr
    with pytest.raises(ps.InputError, match="is a link"):
        ps.tune(data, SPACE, out=sent, trials=2, steps=2, backend="local")
    assert ps.Result(sent).best.load().encode(data.x[:2, 0]).shape == (2, 3)
    assert contents(target.parent) == before


@pytest.mark.slow
def test_a_pipe_is_refused_and_a_link_of_the_users_own_is_not(sent, original, data):
    (sent / "data").symlink_to(original)
    assert len(search_here(sent, data, SPACE, trials=2, seeds=0, steps=2).history.trials) == 2
    os.mkfifo(sent / "report.html")
    assert "is a device or pipe" in cli("sync", sent).stderr


def test_showing_a_folder_changes_no_store_outside_it(sent, tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as theirs, theirs:
        for table, columns in {
            "experiments": "name, artifact_location",
            "runs": "artifact_uri",
            "logged_models": "artifact_location",
            "model_versions": "source, storage_location",
        }.items():
            theirs.execute(f"CREATE TABLE {table} (experiment_id, {columns})")
        theirs.execute("INSERT INTO experiments VALUES (1, 'pairsmith', '/elsewhere')")
    before = (tmp_path / "theirs.db").read_bytes()
    (sent / "mlflow.db").symlink_to(tmp_path / "theirs.db")
    assert cli("show", sent).exit_code == 0 and (tmp_path / "theirs.db").read_bytes() == before
    (tmp_path / "theirs.db").replace(sent / "mlflow.db")
    assert cli("show", sent).exit_code == 0 and b"sent/mlflow-artifacts" in (sent / "mlflow.db").read_bytes()
