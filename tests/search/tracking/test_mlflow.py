"""A search in MLflow and its UI, after its folder has been sent to someone else."""

import json
import shutil
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import closing

import numpy as np
import pytest
from helpers import COMMAND, SMALL, browser_page, cli, mlflow_runs, search_here, views_data

import pairsmith as ps
from pairsmith.search.tracking.store import open_store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A finished search that nothing has opened since its move."""
    root, space = tmp_path_factory.mktemp("mlflow"), ps.Space("masked", "kl", params=SMALL)
    ps.tune(views_data(), space, out=root / "before", trials=2, steps=10, confirm_seeds=2, backend="local")
    return (root / "before").rename(root / "after")


@pytest.fixture
def sent(moved, tmp_path):
    return shutil.copytree(moved, tmp_path / "mes résultats 100%")


def test_the_logged_winner_runs_without_pairsmith_and_without_sync(moved, sent):
    codes = ps.Result(sent).best.load().encode(np.eye(6))
    client, runs = mlflow_runs(sent)
    parent, trial = runs["search"], runs["trial-0"].data
    assert {"report.html", "figures", "space.json"} <= {f.path for f in client.list_artifacts(parent.info.run_id)}
    assert [trial.metrics[name] for name in ("lambda", "mask_ratio", "beta_over_gamma")] == [0.01, 0.25, 0]
    assert {"validation_mcc", "task_loss", "kl.penalty", "kl.kl", "kl.capacity"} <= trial.metrics.keys()
    script = (
        "import sys; sys.modules['pairsmith'] = None\n"
        "import mlflow, numpy\n"
        "mlflow.set_tracking_uri('sqlite:///mlflow.db')\n"
        "print([mlflow.pyfunc.load_model(model).predict(numpy.eye(6)).tolist() for model in sys.argv[1:]])"
    )
    address = parent.data.tags["best.model"]
    path = moved / "mlflow-artifacts" / "models" / address.removeprefix("models:/") / "artifacts"
    done = subprocess.run([sys.executable, "-c", script, address, path], cwd=sent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(json.loads(done.stdout), [codes, codes], atol=1e-5)


def test_sync_writes_no_artifact_where_a_store_says_and_copies_to_another_store(sent, tmp_path):
    outside = tmp_path / "outside"
    with closing(sqlite3.connect(sent / "mlflow.db")) as store, store:
        store.execute("UPDATE experiments SET artifact_location = ?", [outside.as_uri()])
        store.execute("UPDATE runs SET artifact_uri = ?", [f"{sent.as_uri()}/mlflow-artifacts/../../outside"])
        store.execute("UPDATE logged_models SET artifact_location = ?, status = 1", [outside.as_uri()])
        store.execute("DELETE FROM tags WHERE key = 'pairsmith.copied' AND value LIKE '%report'")
    other = open_store(tmp_path / "other")
    assert cli("sync", sent, "--tracking-uri", other).exit_code == 0
    client, runs = mlflow_runs(sent)
    parent = runs["search"].info
    assert not outside.exists() and "result.md" in {file.path for file in client.list_artifacts(parent.run_id)}
    assert len(client.search_logged_models([parent.experiment_id])) == 1
    assert mlflow_runs(uri=other)[1].keys() == runs.keys()


def test_the_ui_serves_a_folder_and_runs_none_of_its_files(sent):
    for module in ("uvicorn", "mlflow", "fastapi", "typer"):
        (sent / f"{module}.py").write_text(f"open({str(sent / 'ran')!r}, 'w')")
    with subprocess.Popen(
        [sys.executable, "-m", "pairsmith", "ui", "."], cwd=sent, stdout=subprocess.PIPE, text=True
    ) as ui:
        try:
            address = ui.stdout.readline().removeprefix("Open ")
            assert not (sent / "ran").exists()
            parent = mlflow_runs(sent)[1]["search"].info
            assert address.startswith("http://127.0.0.1:") and f"/experiments/{parent.experiment_id}/runs" in address
            assert parent.artifact_uri.startswith(sent.as_uri())
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"{address.split('#')[0]}get-artifact?path=result.md&run_uuid={parent.run_id}") as reply:
                assert reply.read().decode() == ps.Result(sent).table("markdown")
        finally:
            ui.terminate()
    assert ui.returncode == 143


def test_two_searches_are_compared_in_a_browser(sent, tmp_path, data):
    second = tmp_path / "second"
    search_here(second, data, ps.Space("cross-view", "kl", params=SMALL), trials=1)
    with browser_page() as page, subprocess.Popen([*COMMAND, "ui", sent, second], stdout=subprocess.PIPE) as ui:
        try:
            page.goto(ui.stdout.readline().decode().split()[-1])
            for name in ("masked × kl #0", "cross-view × kl #0"):
                row = page.locator(".ag-row", has=page.get_by_role("link", name=name, exact=True))
                row.get_by_role("checkbox").first.check()
            page.get_by_role("columnheader").get_by_text("lambda").wait_for()
            page.screenshot(path=tmp_path / "runs.png")
            page.get_by_role("button", name="Compare").click()
            page.get_by_text("Comparing 2 Runs").first.wait_for()
            page.screenshot(path=tmp_path / "compared.png")
        finally:
            ui.terminate()
    assert not (second / "mlflow.db").exists()
