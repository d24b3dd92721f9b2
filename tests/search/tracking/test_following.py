"""Logging that fails, and never takes the search with it."""

import socket

import pytest
from helpers import cli, mlflow_runs, search_here

import pairsmith as ps
from pairsmith.search.tracking import process


def test_mlflow_starts_once_and_its_failure_to_start_is_only_a_warning(tmp_path, monkeypatch):
    def refuse(folder, server):
        raise OSError("no more processes")

    monkeypatch.setattr(process, "Follower", refuse)
    warned = []
    with process.tracked(tmp_path, "http://127.0.0.1:1", warned.append):
        pass
    with process.tracked(tmp_path, "http://127.0.0.1:1", warned.append) as follow:
        assert not warned
        follow()
        follow()
    assert ["--tracking-uri" in text for text in warned] == [False, True]
    assert all("no more processes" in text and "pairsmith sync" in text for text in warned)


@pytest.mark.slow
@pytest.mark.parametrize("hangs", [False, True])
def test_a_server_that_fails_costs_a_warning_without_its_password(tmp_path, data, space, hangs):
    search_here(tmp_path, data, space, trials=1, seeds=0)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if hangs:
            server.listen()
        follower = process.Follower(tmp_path, f"http://ada:hunter2@127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(ps.SearchError, match="does not answer" if hangs else "Could not log") as raised:
            follower.finish(3 if hangs else process.SECONDS_FOR_A_SERVER)
    assert "hunter2" not in str(raised.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize(
    "uri", ["https://u:s3c%2Fret@h/", "postgresql://u:s3c/ret@h/db", "https://s3cret@h", "https://h?token=s3cret"]
)
def test_no_form_of_credentials_is_shown(uri):
    said = process.without_credentials(uri) + process._without_secrets(f"Cannot parse {uri}", uri)
    assert "s3c" not in said and "ret" not in said


@pytest.mark.slow
def test_a_damaged_store_is_named_and_rebuilt(tmp_path, data, space):
    search_here(tmp_path, data, space, trials=1, seeds=0)
    (tmp_path / "mlflow.db").write_bytes(b"junk" * 100)
    assert "Delete it: it is rebuilt" in cli("sync", tmp_path).stderr
    (tmp_path / "mlflow.db").unlink()
    assert cli("sync", tmp_path).exit_code == 0 and len(mlflow_runs(tmp_path)[1]) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--tag", "study"], "KEY=VALUE"),
        (["--tag", "a(b)=c"], "cannot take the tag"),
        (["--tag", "kind=mine"], "sets the tag 'kind' itself"),
        (["--experiment", " "], "must be a name"),
    ],
)
def test_a_label_that_mlflow_would_refuse_is_refused_first(tmp_path, flags, message):
    assert message in cli("run", "--out", tmp_path / "out", *flags).stderr and not (tmp_path / "out").exists()
