"""A search in MLflow and its UI, after its folder has been sent to someone else."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import numpy as np
import pytest
from helpers import ROOT, SMALL, browser_page, cli, mlflow_runs, search_here, shown, views_data
from playwright.sync_api import expect

import pairsmith as ps
from pairsmith.search.results.markup import markdown_text
from pairsmith.search.results.publishing import publish
from pairsmith.search.state.folder import claim
from pairsmith.search.state.planning import make_plan
from pairsmith.search.state.record import Record
from pairsmith.search.tracking.mirror import Mirror
from pairsmith.search.tracking.store import open_store

pytestmark = pytest.mark.slow
TASK = "<i>(it's,*[a]*"


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A finished search that nothing has opened since its move."""
    root, space = tmp_path_factory.mktemp("mlflow"), ps.Space({TASK: "masked"}, "kl,l1", params=SMALL)
    options = {"trials": 2, "steps": 10, "confirm_seeds": 2, "tags": {"study": "<b>first</b>"}}
    ps.tune(views_data(), space, out=root / "before", backend="local", **options)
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


def test_the_snippet_of_the_docs_loads_the_winner(moved, tmp_path):
    shutil.copytree(moved, tmp_path / "runs" / "mine")
    codes = ps.Result(tmp_path / "runs" / "mine").best.load().encode(np.eye(6))
    (snippet,) = re.findall(r"```py\n(import mlflow.*?)```", (ROOT / "docs" / "results.md").read_text(), re.DOTALL)
    script = f"import numpy; x = numpy.eye(6)\n{snippet}print(codes.tolist())"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(json.loads(done.stdout), codes, atol=1e-5)


def test_pairs_baselines_and_the_model_agree_with_the_table(sent):
    summary, (client, runs) = shown(sent), mlflow_runs(sent, kinds=("pair", "baseline", "upper-bound"))
    for row in summary["pairs"]:
        run = runs[f"pair {TASK} × {row['constraint']}"].data
        logged = [run.metrics[key] for key in ("rank", "test_mcc", "test_mcc_low", "test_mcc_high", "lambda")]
        assert logged == [row["rank"], row["test_mcc"], *row["interval"], row["params"][f"{row['constraint']}.weight"]]
        assert run.params.items() >= {key: str(value) for key, value in row["params"].items()}.items()
        assert run.tags["study"] == "<b>first</b>"
    assert runs["baseline: PCA"].data.metrics["test_mcc"] == summary["floors"]["pca"]
    assert runs["supervised upper bound"].data.metrics["test_mcc"] == summary["ceiling"]
    for trial in summary["trials"]:
        run = mlflow_runs(sent)[1][f"trial-{trial['number']}"].data
        assert run.metrics["best_validation_mcc"] == trial["score"] and "score" not in run.metrics
        assert run.params["readout.kind"] == trial["params"]["readout.kind"]
    (model,), config = client.search_logged_models(["1"]), ps.Result(sent).best.config
    scores = {each.key: each.value for each in model.metrics}
    assert model.name == f"before - {config.label}".replace("'", "_") and model.params["seed"] == str(config.seed)
    assert (scores["test_mcc"], scores["mean_test_mcc"]) == (config.scores["test"]["mcc"], summary["best"]["test_mcc"])
    (stored,) = (sent / "mlflow-artifacts").rglob("config.json")
    assert json.loads(stored.read_text()) == config.model_dump(mode="json")


def mirrored(folder):
    history = Record(folder).history
    Mirror(
        history, folder, open_store(folder, history.experiment), folder / "mlflow-artifacts", history.experiment
    ).sync(False)


def test_an_extended_search_keeps_one_model_and_the_users_notes(sent, data):
    client, before = mlflow_runs(sent, kinds=["pair"])
    for run in before.values():
        client.set_tag(run.info.run_id, "mlflow.note.content", "mine")
    history = search_here(sent, data, ps.Space({TASK: "masked"}, "kl,l1", params=SMALL), trials=7, seeds=2).history
    publish(history, sent, result := ps.Result(sent), pytest.fail)
    mirrored(sent)
    after = mlflow_runs(sent, kinds=["pair"])[1]
    assert {run.info.run_id for run in after.values()} != {run.info.run_id for run in before.values()}
    for row in shown(sent)["pairs"]:
        run = after[f"pair {TASK} × {row['constraint']}"].data
        assert (run.params["trial"], run.metrics["test_mcc"]) == (str(row["trial"]), row["test_mcc"])
        assert run.tags["mlflow.note.content"] == "mine"
    (model,) = client.search_logged_models(["1"])
    assert model.params["optimizer.lr"] == str(result.best.params["optimizer.lr"])


def test_a_promoted_trial_shows_its_whole_curve_and_its_final_readout(tmp_path, data):
    plan, (pair,) = make_plan(data, ps.Space("masked", "kl"), steps=10)
    record, trial = Record.create(tmp_path, plan), {"run": "trial-0", "seconds": 1.0}
    config = pair.config({"kl.weight": 0.5}, 0, 10).model_dump()
    record.append("labelled", experiment="/Users/me/it's", tags={})
    record.append("proposed", run="trial-0", kind="trial", number=0, is_default=False, config=config)
    for state, step, readout in (("pruned", 2, "ica"), ("complete", 10, "promax")):
        point = {"step": step, "score": step / 20, "terms": {}, "readouts": {readout: step / 20, "none": 0.0}}
        record.append("reported", **trial, state=state, points=[point])
        mirrored(tmp_path)
        client, runs = mlflow_runs(tmp_path, experiment="/Users/me/it's")
        run = runs["trial-0"]
        assert (run.data.params["readout.kind"], run.data.tags["state"]) == (readout, state)
        record.append("promoted", run="trial-0")
    assert run.data.tags["promoted"] == "true" and run.data.metrics["best_validation_mcc"] == 0.5
    assert [each.step for each in client.get_metric_history(run.info.run_id, "validation_mcc")] == [2, 10]


@contextmanager
def served(*folders, **options):
    command = [sys.executable, "-m", "pairsmith", "ui", *folders]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options) as ui:
        try:
            said = ""
            while not (line := ui.stdout.readline()).startswith("Open "):
                assert line, said
                said += line
            yield line.split()[-1], said
        finally:
            ui.terminate()
    assert ui.returncode == 143


def follow(page, link):
    """In the same tab, where a click would open another."""
    page.goto(page.url.split("#")[0] + page.get_by_role("link", name=link, exact=True).get_attribute("href"))


def test_the_ui_opens_on_the_winner_and_runs_none_of_a_folders_files(sent):
    for module in ("uvicorn", "mlflow", "fastapi", "typer"):
        (sent / f"{module}.py").write_text(f"open({str(sent / 'ran')!r}, 'w')")
    best = ps.Result(sent).best
    with browser_page() as page, served(".", cwd=sent) as (address, said):
        assert not (sent / "ran").exists() and address.startswith("http://127.0.0.1:") and "temporary" not in said
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(address)
        top = page.locator(".ag-row[row-index='0']")
        expect(top.get_by_role("link")).to_have_text(best.config.label, timeout=60_000)
        for column, value in (("test_mcc", best.test_mcc), ("lambda", best.params[f"{best.constraint}.weight"])):
            cell = top.locator(f"[col-id='metrics.`{column}`']")
            expect(cell).to_be_in_viewport(ratio=1)
            assert float(cell.inner_text()) == pytest.approx(value)
        expect(page.get_by_role("link", name="baseline: PCA")).to_be_attached()
        follow(page, "trials")
        page.get_by_role("link", name=f"{TASK} × kl #0").wait_for()
        page.get_by_role("columnheader").get_by_text("best_validation_mcc").wait_for()
        expect(page.get_by_text("Tables show its last step, which need not be its best")).to_be_attached()

        page.goto(address)
        top.get_by_role("link").click()
        follow(page, "This pair's trials and fresh seeds")
        page.get_by_role("link", name=f"{best.config.label} confirm").first.wait_for()
        expect(page.get_by_role("link", name=f"× {'l1' if best.constraint == 'kl' else 'kl'}")).to_have_count(0)

        page.goto(address.replace("/runs?", "/models?").partition("&")[0])
        page.get_by_role("link", name=f"before - {best.config.label}".replace("'", "_")).click()
        for shown_there in ("optimizer.lr", "mean_test_mcc"):
            page.get_by_text(shown_there, exact=True).first.wait_for()
        page.get_by_text("Artifacts", exact=True).click()
        page.get_by_text("config.json").wait_for()

        parent = mlflow_runs(sent)[1]["search"].info
        reply = page.request.get(f"{address.split('#')[0]}get-artifact?path=result.md&run_uuid={parent.run_id}")
        assert parent.artifact_uri.startswith(sent.as_uri())
        assert reply.text().startswith(f"Best: {markdown_text(best.config.label)}")
        page.request.post(f"{address.split('#')[0]}api/2.0/mlflow/registered-models/create", data={"name": "kept"})
    assert [model.name for model in mlflow_runs(sent)[0].search_registered_models()] == ["kept"]


def test_copies_of_one_name_stay_apart_and_live_in_a_browser(moved, tmp_path):
    first, second = (shutil.copytree(moved, tmp_path / name / "run") for name in "ab")
    (first / "mlflow.db").unlink()
    with claim(second, None) as record:
        config = record.history.trials[0].config.model_dump()
        record.append("proposed", run="trial-2", kind="trial", number=2, is_default=False, config=config)
        with browser_page() as page, served(first, second, second) as (address, said):
            assert "lost when it stops" in said
            point = {"step": 1, "score": 0.1, "terms": {}}
            record.append("reported", run="trial-2", state="running", points=[point], seconds=1.0)
            page.goto(address)
            for name in (f"a/run: {TASK} × kl", f"b/run: {TASK} × kl"):
                row = page.locator(".ag-row", has=page.get_by_role("link", name=name, exact=True))
                row.get_by_role("checkbox").first.check()
            page.get_by_role("button", name="Compare").click()
            page.get_by_text("Comparing 2 Runs").first.wait_for()
            query = {"experiment_ids": ["1"], "filter": "attributes.status = 'RUNNING' and tags.kind = 'trial'"}
            for _ in range(30):
                if found := page.request.post(f"{address.split('#')[0]}api/2.0/mlflow/runs/search", data=query).json():
                    break
                page.wait_for_timeout(1000)
            assert [run["info"]["run_name"] for run in found["runs"]] == [f"b/run: {TASK} × kl #2"]
    assert not (first / "mlflow.db").exists()
